"""`torch.compile` raises where eager PyTorch does."""

import numpy as np
import pytest
import torch
from torch import nn, tensor
from torch.nn import functional as F
from torch.testing import assert_close

import tenon
from torch_helpers import compiled, forget_graphs, grid  # noqa: F401

X = grid(4, 4)
CUBE = grid(16, 4).view(4, 4, 4)
# Each takes a vector of one integer. Eager PyTorch decides which are bad.
FUNCTIONS = {
    "embedding": lambda i: F.embedding(i, X),
    "index": lambda i: CUBE[:, i, i * 0],
    "index_put": lambda i: X.index_put((i,), X[0], accumulate=True),
    "index_select": lambda i: X.index_select(0, i.int()),
    "index_select_columns": lambda i: X.index_select(-1, i),
    "index_add": lambda i: X.index_add(0, i, X[:1]),
    "index_add_inside": lambda i: CUBE.index_add(1, i, CUBE[:, :1]),
    "index_copy": lambda i: X.index_copy(1, i, X[:, :1]),
    "index_fill": lambda i: X.index_fill(0, i, 9),
    "gather": lambda i: X.gather(1, i[None]),
    "scatter": lambda i: X.scatter(1, i[None], 9),
    "scatter_add": lambda i: X.scatter_add(1, i[None], X),
    "take": lambda i: X[0].take(i),
    "max_unpool": lambda i: F.max_unpool2d(X[None, :1, 1:2], i[None, None], 2),
    "masked_scatter": lambda i: X[0].masked_scatter(X[0] < i, X[1, :3]),
    "repeat_interleave": lambda i: X[0, :2].repeat_interleave(i.repeat(2), output_size=6),
    "one_hot": lambda i: F.one_hot(i, 4),
    "cross_entropy": lambda i: F.cross_entropy(X[:1], i, reduction="sum", ignore_index=-4),
    "cross_entropy_of_pixels": lambda i: F.cross_entropy(CUBE[None, :, :1, :1], i[None, None]),
    "multi_margin": lambda i: F.multi_margin_loss(X[:1], i),
    "multilabel_margin": lambda i: F.multilabel_margin_loss(X[0], i.expand(4)),
    "probability": lambda i: F.binary_cross_entropy(i / 3, tensor([0.5])),
    "bernoulli": lambda i: torch.bernoulli(i / 3) >= 0,
    "floor_divide": lambda i: 7 // i,
    "divide": lambda i: torch.div(i + 7, i, rounding_mode="trunc"),
    "remainder": lambda i: (i + 7) % i,
    "fmod": lambda i: (i + 7).byte().fmod(i.byte()),
    "assertion": lambda i: (torch._assert_async(i[0]), i + 1)[1],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_bad_value_raises_eagers_class(name):
    function = FUNCTIONS[name]
    fast, failures = compiled(function), 0
    for value in -5, -4, -1, 0, 3, 4:
        try:
            expected = function(tensor([value]))
        except (IndexError, RuntimeError) as error:
            failures += 1
            with pytest.raises(type(error), match=r"test_torch_checks.py:\d+") as raised:
                fast(tensor([value]))
            assert isinstance(raised.value, tenon.Error)
        else:
            assert_close(fast(tensor([value])), expected)
    assert failures


def test_an_index_is_not_wrapped_to_32_bits():
    with pytest.raises(IndexError, match="index 4294967297 is out of bounds for size 4"):
        compiled(lambda i: X[i])(tensor([1, 2**32 + 1]))


def test_a_constant_is_checked_too():
    def positions(x):
        return x + X[torch.arange(len(x))]

    line = positions.__code__.co_firstlineno + 1
    with pytest.raises(IndexError, match=f"py:{line}.* index 4 is out of bounds") as raised:
        compiled(positions)(grid(5, 4))
    assert isinstance(raised.value, tenon.Error)
    with pytest.raises(RuntimeError, match="divided by zero"):
        compiled(lambda i: i // 0)(tensor([1]))


def test_an_assertions_message_stays_text():
    message = 'a "quote", {0}, \\n and stablehlo.compare x,  SIGNED : é'
    with pytest.raises(RuntimeError) as raised:
        compiled(lambda x: torch._assert_async(x > 0, message))(tensor(-1))
    assert str(raised.value).endswith(message)


def test_a_failed_call_writes_no_input():
    def step(cache, count, at):
        count.add_(1)
        cache.index_copy_(0, at, X[:2])
        return X[at + 2]

    fast, cache, count = compiled(step), torch.zeros(4, 4), torch.zeros(6)[::2]
    for at in [0, 4], [0, 3]:
        with pytest.raises(IndexError):
            fast(cache, count, tensor(at))
        assert not cache.any() and not count.any()


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(5, 3)

    def forward(self, tokens, labels):
        return F.cross_entropy(self.table(tokens), labels)


def test_a_training_step_raises_before_its_backward_pass():
    fast = compiled(Classifier())
    fast(tensor([4]), tensor([2])).backward()
    with pytest.raises(IndexError, match="index 5 is out of bounds for size 5"):
        fast(tensor([5]), tensor([2]))
    with pytest.raises(IndexError, match="target 3 is out of bounds for 3 classes"):
        fast(tensor([4]), tensor([3]))


def test_a_backward_pass_raises():
    class Reorder(torch.autograd.Function):
        @staticmethod
        def forward(context, x, order):
            context.save_for_backward(order)
            return x * 2

        @staticmethod
        def backward(context, grad):
            return grad[context.saved_tensors[0]], None

    y = compiled(lambda *inputs: Reorder.apply(*inputs))(grid().requires_grad_(), tensor([0, 2]))
    with pytest.raises(IndexError, match="index 2 is out of bounds for size 2"):
        y.sum().backward()


def test_a_saved_program_keeps_its_checks(tmp_path):
    model = Classifier()
    tenon.export(model, (tensor([0]), tensor([0]))).save(tmp_path / "m.tenon")
    program = tenon.load(tmp_path / "m.tenon")
    expected = model(tensor([4]), tensor([2])).item()
    assert program(np.int64([4]), np.int64([2])) == pytest.approx(expected)
    for token, label, message in (5, 2, "index 5"), (4, -1, "target -1"):
        with pytest.raises(tenon.CheckError, match=rf"test_torch_checks.py:\d+.* {message} is out"):
            program(np.int64([token]), np.int64([label]))
