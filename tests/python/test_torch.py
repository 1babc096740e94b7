"""`torch.compile(backend="tenon")`, against eager PyTorch."""

import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from elements import ROOT
from torch_helpers import compiled, forget_graphs  # noqa: F401

torch.manual_seed(0)
IMAGE, ROWS = torch.randn(2, 4, 7, 8), torch.tensor([2, -1, 0])
ODD = torch.tensor(
    [[1.5, torch.nan, -2, torch.inf], [0, -torch.inf, 3, 3], [-7, 2, torch.nan, 0.5]]
)


WITH_GRADIENTS = {
    "convolution": lambda x: F.conv2d(
        x, x[:, :2, :3, :2], x[:, 0, 0, 0], (2, 3), (1, 2), (2, 1), 2
    ),
    "transposed": lambda x: F.conv_transpose2d(x, x[0, :, None, :3, :3], None, 2, 1, 1),
    "conv1d": lambda x: F.conv1d(x[0], x[1, :, :, :3], padding=2, dilation=2),
    "max_pool": lambda x: [F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, 3, 1, 2, ceil_mode=True)],
    "avg_pool": lambda x: [
        F.avg_pool2d(x, 3, 2, 1, ceil, pad) for ceil in (False, True) for pad in (False, True)
    ],
    "adaptive": lambda x: F.adaptive_avg_pool2d(x, (3, 5)),
    "attention": lambda x: F.scaled_dot_product_attention(
        x, x[:, :2] * 2, x[:, 2:], None, 0, True, enable_gqa=True
    ),
    "masked": lambda x: F.scaled_dot_product_attention(
        x, x * 2, x + 1, IMAGE[0, 0, :, :7].tril(-1) > 0
    ),
    "norms": lambda x: [
        F.layer_norm(x, (8,)),
        F.group_norm(x, 2),
        F.batch_norm(x, None, None, training=True),
    ],
    "indexing": lambda x: [x[:, ROWS], x[1, ROWS, :, ROWS], x[0].index_put((ROWS,), x[1, :3])],
    "math": lambda x: [F.gelu(x), x.erfc(), x.tanh().erfinv(), x.exp().lgamma(), x.asinh()],
    "products": lambda x: x.cumprod(-1),
    "loss": lambda x: F.cross_entropy(F.embedding(ROWS % 4, x[0, 0]), ROWS % 8),
}
ON_ODD_VALUES = {
    "comparisons": lambda x: [
        x == x,
        x.isfinite(),
        (x > 0) > (x < 2),
        x.nan_to_num(),
        (x > 0).all(),
    ],
    "division": lambda x: [x % -0.4, x.fmod(2), x // 0.3, ROWS % -2, ROWS.fmod(2), ROWS // -2],
    "extremes": lambda x: [x.argmax(1), x.argmin(), *x.max(0), *x.min(1, True)],
    "order": lambda x: [*x.sort(stable=True), *x.sort(dim=0, descending=True), x.topk(2)[0]],
    "halves": lambda x: [
        x.half() * 2**-12 * 2**16,
        x.half() / 1e5,
        x[1, 2:].half().expand(40000, 2).mean(),
    ],
    "types": lambda x: [x.bfloat16() * 3, x.half(), x.double() / 3, ROWS.byte() + 200],
}


@pytest.mark.parametrize("name", WITH_GRADIENTS)
def test_values_and_gradients(name):
    def run(function):
        x = IMAGE.clone().requires_grad_()
        results = torch.utils._pytree.tree_leaves(function(x))
        return results, torch.autograd.grad(results, x, [y.detach().cos() for y in results])

    function = WITH_GRADIENTS[name]
    assert_close(run(compiled(function)), run(function), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ON_ODD_VALUES)
def test_nan_infinities_and_signs(name):
    assert_close(compiled(ON_ODD_VALUES[name])(ODD), ON_ODD_VALUES[name](ODD), equal_nan=True)


def convnet():
    torch.manual_seed(1)
    return nn.Sequential(
        nn.Conv2d(4, 6, 3, bias=False),
        nn.BatchNorm2d(6),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(180, 3),
    )


def test_training_updates_weights_and_statistics():
    def train(wrap):
        model = convnet()
        run, optimizer = wrap(model), torch.optim.SGD(model.parameters(), 0.01)
        for step in range(3):
            optimizer.zero_grad()
            run(IMAGE + step).square().mean().backward()
            optimizer.step()
        return model.state_dict()

    assert_close(train(compiled), train(lambda model: model))


@pytest.mark.parametrize("freeze", [False, True])
@torch.no_grad()
def test_new_shapes_strides_and_weights_are_followed(freeze):
    model = convnet().eval()
    run = compiled(model, freeze=freeze)
    for x in IMAGE, IMAGE.repeat(2, 1, 1, 1), IMAGE.repeat(3, 1, 1, 1), IMAGE.mT.contiguous().mT:
        assert_close(run(x), model(x))
        model[0].weight.mul_(2 / 3)
        model[4].bias = nn.Parameter(model[4].bias + 1)
        assert_close(run(x), model(x))


def test_an_input_is_updated_where_it_lies():
    def step(cache, row, at):
        before = cache.index_copy(0, at, -row)
        cache.index_copy_(0, at, row)
        return before

    cache, row, at = torch.zeros(3, 2), torch.ones(1, 2), torch.tensor([1])
    assert compiled(step)(cache, row, at).tolist() == [[0, 0], [-1, -1], [0, 0]]
    assert cache.tolist() == [[0, 0], [1, 1], [0, 0]]

    update = compiled(lambda cache, row, at: cache.index_copy_(0, at, row).sum())
    update(cache, row, at)
    at += 1
    with torch.profiler.profile() as profile:
        total = update(cache, row, at)
    assert total == 4 and cache[2].tolist() == [1, 1]
    assert not {"aten::copy_", "aten::clone"} & {event.name for event in profile.events()}


def test_the_smallest_pretrained_example():
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    except Exception as error:
        pytest.skip(f"the Hugging Face hub cannot be reached: {error}")
    report = subprocess.check_output([sys.executable, ROOT / "examples/pretrained/sentences.py"])
    assert b"The least cosine with PyTorch's embeddings is" in report
