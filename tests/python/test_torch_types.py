"""Values in every type under `torch.compile`, against eager PyTorch."""

import pytest
import torch
from torch import tensor
from torch.nn import functional as F
from torch.testing import assert_close

from torch_helpers import compiled, forget_graphs  # noqa: F401

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
NARROW_FLOATS = [torch.float16, torch.bfloat16]


def agree(function, *inputs, **tolerance):
    assert_close(compiled(function)(*inputs), function(*inputs), equal_nan=True, **tolerance)


def edges(dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    return tensor(
        [[1, 2, 3, 7], [high, high // 2 + 6, low + 1, low // 2 + 130 % high]], dtype=dtype
    )


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS])
def test_extremes_and_order(dtype):
    def function(x):
        return (
            [x.max(), x.min(), x.amax(1), x.amin(0), *x.max(1), *x.aminmax(dim=1)],
            [*x.sort(stable=True), x.maximum(x.flip(0)), x.cumsum(1), x.sum(1, dtype=torch.int8)],
            [] if dtype == torch.bool else [F.max_pool2d(x[None], 2, 1, 1), x.clamp(-300, 300)],
        )

    agree(
        function, tensor([[0, 0], [0, 1], [1, 1]]).bool() if dtype == torch.bool else edges(dtype)
    )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_is_exact(dtype):
    def function(x, y):
        return (
            [x // 3, x // -3, x // y, x.div(y, rounding_mode="trunc"), x % y, x.fmod(y), x % 300],
            [x.bitwise_left_shift(y[0]), x.bitwise_right_shift(y[0]), x * y, -x, x.abs()],
            [x > -1, x == 256, x < 2.5, x / y, torch.zeros_like(x), F.threshold(x, 2, -3)],
        )

    agree(function, edges(dtype), edges(dtype).flip(0))


def test_conversions_and_python_numbers():
    def function(x):
        small, flags = torch.zeros(4, dtype=torch.int8), torch.zeros(4, dtype=torch.bool)
        small[:], flags[:2] = x, 0.1
        half = x.half()
        return (
            [x.byte(), small, flags, 0.1 - x, half - 0.1, half % 0.1, half == 0.1, half * 1e-5],
            [torch.linspace(0, 7, 50, dtype=torch.int64), (x * 2).to(torch.float8_e4m3fn).float()],
        )

    agree(function, tensor([0.1, -2.5, 200, 300], dtype=torch.float64), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:std")
def test_scalars_and_empty_tensors():
    def function(scalar, empty):
        return (
            [scalar.amax(0, True), scalar.softmax(0), scalar.cumsum(0), *scalar.sort()],
            [empty.std(), empty.sum(0), *empty.sort(), empty.T @ empty, empty.cumprod(0)],
        )

    agree(function, tensor(2.5), torch.ones(0, 3))


# Each has a sum or a product on the way that 16 bits cannot hold.
WITH_LARGE_STEPS = {
    "normalize": lambda x: F.normalize(x * 300),
    "average": lambda x: F.avg_pool2d(x.abs()[None] * 1000, 16),
    "adaptive": lambda x: F.adaptive_avg_pool2d(x.abs()[None] * 1000, 1),
    "attention": lambda x: F.scaled_dot_product_attention(*[x[None, None] * 40] * 3),
    "small_attention": lambda x: F.scaled_dot_product_attention(
        *[x[None, None] / 4 + 3] * 2, x[None, None]
    ),
    "softmax": lambda x: (x * 4).log_softmax(-1),
    "variance": lambda x: (x * 30).var(),
    "cumsum": lambda x: x.abs().flatten().cumsum(0),
}


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_narrow_floats_are_as_near_to_f64_as_in_eager(dtype):
    def everything(x):
        return [function(x) for function in WITH_LARGE_STEPS.values()]

    x = torch.randn(16, 64).to(dtype)
    results = compiled(everything)(x), everything(x), everything(x.double())
    for name, ours, eager, exact in zip(WITH_LARGE_STEPS, *results, strict=True):
        error, eagers = ((y - exact).abs().max() / exact.abs().max() for y in (ours, eager))
        assert ours.dtype == dtype and error <= 2 * max(eagers, torch.finfo(dtype).eps), name
