"""Under `torch.compile`, a changing size or Python number is an argument, and not a compile."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

import tenon
from torch_helpers import compiled, forget_graphs, grid  # noqa: F401


def check_without_compiles(function, fast, calls, warm_up=1):
    for at, arguments in enumerate(calls):
        if at == warm_up:
            before = tenon.compile_count()
        assert_close(fast(*arguments), function(*arguments), rtol=1e-4, atol=1e-4)
    assert tenon.compile_count() == before


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.LSTM(16, 8, 2, batch_first=True, bidirectional=True)

    def forward(self, x):
        return self.layers(x)


def encoder():
    layer = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


def convolutions():
    return nn.Sequential(
        nn.Unflatten(2, (4, 4)),
        nn.Flatten(1, 2),
        nn.Unflatten(1, (1, -1)),
        nn.Conv2d(1, 4, 3, stride=2, padding=1),
        nn.GroupNorm(2, 4),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.MaxPool2d(2),
    )


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("build", [encoder, convolutions])
@torch.no_grad()
def test_one_program_serves_every_batch_and_length(build, freeze):
    model = build().eval()
    calls = [(torch.randn(*sizes, 16),) for sizes in [(3, 7), (2, 5), (5, 33), (4, 18)]]
    check_without_compiles(model, compiled(model, dynamic=True, freeze=freeze), calls)


def test_an_lstm_gives_eagers_values_and_gradients():
    model = Recurrent()
    fast = compiled(model)
    x = torch.randn(3, 5, 16, requires_grad=True)
    with torch._dynamo.config.patch(allow_rnn=True):
        with torch.no_grad():
            assert_close(fast(x), model(x))
        ours, eagers = (
            torch.autograd.grad(run(x)[0].square().sum(), [x, *model.parameters()])
            for run in (fast, model)
        )
    assert_close(ours, eagers)


FUNCTIONS = {
    "slices": lambda x: x[1:, : x.shape[1] // 2].roll(2, 0),
    "sizes_as_values": lambda x: x / x.shape[0] + torch.arange(x.shape[1]) * x.shape[1] ** -0.5,
    "padding": lambda x: F.pad(x, (0, 2, 1, 0)).flatten().cumsum(0),
    "mask": lambda x: (x @ x.T).masked_fill(torch.ones(len(x), len(x)).triu(1) > 0, -9),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_sizes_are_formulas(name):
    calls = [(torch.randn(sizes),) for sizes in [(5, 8), (7, 6), (9, 31), (12, 12)]]
    check_without_compiles(FUNCTIONS[name], compiled(FUNCTIONS[name], dynamic=True), calls)


def test_python_numbers_are_arguments():
    def function(x, position, temperature):
        return x[position] / temperature + position

    calls = [(grid(9), position, 0.5 + position / 7) for position in range(2, 9)]
    check_without_compiles(function, compiled(function), calls, warm_up=2)


def test_an_op_that_needs_a_fixed_size_is_compiled_for_each():
    fast = compiled(torch.fft.rfft, dynamic=True)
    for length in 6, 9, 6:
        assert_close(fast(grid(3, length)), torch.fft.rfft(grid(3, length)), rtol=1e-5, atol=1e-4)


def test_threads_share_the_compile_of_a_new_layout():
    fast = compiled(lambda x: torch.fft.rfft(x).abs(), dynamic=True)
    fast(grid(3, 4))
    x, before = grid(3, 10), tenon.compile_count()
    with ThreadPoolExecutor(4) as threads:
        assert_close(list(threads.map(fast, [x] * 4)), [torch.fft.rfft(x).abs()] * 4)
    assert tenon.compile_count() - before == 1


def test_threads_that_start_during_a_compile_keep_pytorchs_thread_count():
    fast, counts = compiled(lambda x: x.sin().cos().exp().cumsum(0).tanh()), set()
    with ThreadPoolExecutor(1) as compiling:
        call = compiling.submit(fast, grid(200, 400))
        while not call.done():
            with ThreadPoolExecutor(1) as new:
                counts.add(new.submit(torch.get_num_threads).result())
    call.result()
    assert counts == {torch.get_num_threads()}


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.pad(x, (int((6 - x.shape[0]) / 2), 0)) + 1,
        lambda x: F.pad(x, (0, -int((x.shape[0] - 10) / 2))) + 1,
        lambda x: x[int((x.shape[0] - 10) / 4)] + 1,
    ],
    ids=["pad", "negated", "index"],
)
def test_a_negative_quotient_of_sizes_is_truncated(function):
    fast = compiled(function, dynamic=True)
    for size in 3, 5, 7, 9, 11, 15:
        assert_close(fast(torch.arange(size)), function(torch.arange(size)))


def test_a_number_from_a_tensor_may_be_nan_or_either_zero():
    def function(x):
        return torch.ones(2) / torch.full((2,), x.item())

    fast = compiled(function)
    for number in 2.0, float("nan"), 0.0, -0.0:
        assert_close(fast(torch.tensor(number)), function(torch.tensor(number)), equal_nan=True)


@pytest.mark.parametrize(
    ("function", "bad"), [(torch.pow, -1), (lambda x, n: x.masked_fill(x > 1, n), 300)]
)
def test_a_changing_number_is_checked_as_in_eager(function, bad):
    fast, x = compiled(function), torch.arange(3, dtype=torch.int8)
    for number in 2, 4, 5:
        assert_close(fast(x, number), function(x, number))
    with pytest.raises(RuntimeError):
        fast(x, bad)
