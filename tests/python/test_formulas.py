"""The shared formulas, in the forms that no front end's op has, against PyTorch."""

import pytest
import torch
from torch.nn import functional as F

import tenon
from elements import tensor

GENERATOR = torch.Generator().manual_seed(0)
WINDOW = {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}


def randn(*shape):
    return torch.randn(shape, generator=GENERATOR)


def pool(name, pick=lambda y: y, **options):
    def reference(x):
        function = getattr(F, f"{name}{x.ndim - 2}d")
        return pick(function(x.movedim(-1, 1), **WINDOW, **options)).movedim(1, -1)

    return reference


def causal_attention(query, key, value, mask):
    future = torch.full(mask.shape, -torch.inf).triu(1)
    return F.scaled_dot_product_attention(query, key, value, mask + future, enable_gqa=True)


POOLS = {
    "max_pool": pool("max_pool"),
    "max_pool_indices": pool("max_pool", lambda y: y[1].int(), return_indices=True),
    "average_pool": pool("avg_pool", count_include_pad=False),
    "padded_average_pool": pool("avg_pool", count_include_pad=True),
}
CASES = [
    ("log_softmax", [randn(3, 5) * 100], lambda x: x.log_softmax(-1)),
    ("log_softmax", [randn(3, 5).half()], lambda x: x.log_softmax(-1)),
    (
        "layer_norm",
        [randn(3, 5).half(), randn(5).half(), randn(5).half()],
        lambda x, w, b: F.layer_norm(x, (5,), w, b),
    ),
    ("batch_norm", [randn(2, 3, 4), randn(3), randn(3).abs()], F.batch_norm),
    *(
        (name, [x], reference)
        for name, reference in POOLS.items()
        for x in (randn(2, 8, 3), randn(1, 4, 5, 6, 2))
    ),
    *(("resize_nearest", [randn(2, 3, size)], lambda x: F.interpolate(x, 7)) for size in (3, 10)),
    *(
        ("resize_linear", [randn(2, 3, size)], lambda x: F.interpolate(x, 7, mode="linear"))
        for size in (3, 10)
    ),
    (
        "causal_attention",
        [randn(1, 4, 3, 8), randn(1, 2, 5, 8), randn(1, 2, 5, 6), randn(3, 5).half()],
        causal_attention,
    ),
]


def build(cli, name, operands, **options):
    return cli(name, *(tensor(x.numpy()) for x in operands), tool="tenon-formula", **options)


@pytest.mark.parametrize(("name", "operands", "reference"), CASES, ids=[c[0] for c in CASES])
def test_formula(cli, target, name, operands, reference):
    program = tenon.compile(build(cli, name, operands).stdout, target=target)
    ours = torch.from_numpy(program(*(x.numpy() for x in operands)))
    torch.testing.assert_close(ours, reference(*(x.float() for x in operands)))


@pytest.mark.parametrize(
    ("operands", "cause"),
    [
        ([randn(2), randn(2).half()], "needs operands of one element type, but has f32 and f16"),
        ([randn(2), randn(3)], "needs operands that broadcast, not [2] and [3]"),
    ],
)
def test_operands_that_do_not_fit_are_errors(cli, operands, cause):
    assert cause in build(cli, "add", operands, status=1).stderr
