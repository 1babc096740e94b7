"""Views, strides and shared memory under `torch.compile`, against eager PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import tenon
from torch_helpers import compiled, forget_graphs, grid  # noqa: F401

FUNCTIONS = {
    "views_of_input": lambda x: (x[:, x.shape[1] // 2 :], x * 2, *x.chunk(2, -1), x.t()[1]),
    "views_of_result": lambda x: ((y := x + 1)[1], y, y[:, x.shape[1] - 1], y.t(), y),
    "views_without_their_base": lambda x: ((y := x.t() * 2)[0], y[:, 1:], y[:1].expand(3, -1)),
    "equal_results": lambda x: (x + 1, x + 1, x.clone(), torch.zeros(3), torch.zeros(3)),
    "views_of_written_input": lambda x: (x.add_(1)[:, x.shape[1] // 2 :], x.clone(), x.t()),
    "old_value_of_input": lambda x: (x.clone(), x.mul_(2)[0]),
    "view_as_integers": lambda x: ((y := x + 1), y.view(torch.int32)),
}
INPUTS = [
    lambda: grid(2, 4),
    lambda: grid(6, 3).t(),
    lambda: grid(7, 9)[1::2, 2:6],
]


def observe(function, x):
    """The results and the input, after a write to the first result."""
    results = function(x)
    before = [y.clone() for y in results]
    with torch.no_grad():
        results[0].add_(100)
    return before, results, x, [y.stride() for y in results]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_have_eagers_strides_and_share_its_memory(name):
    function = FUNCTIONS[name]
    fast = compiled(function)
    # Dynamo makes the shapes dynamic from the second on.
    for make in INPUTS:
        assert_close(observe(fast, make()), observe(function, make()))


def test_a_view_follows_its_inputs_offset():
    fast, rows = compiled(lambda x: (x * 2, x[1:])), grid(3, 4)
    for row in rows:
        assert fast(row)[1].data_ptr() == row[1:].data_ptr()


def test_a_cache_is_written_and_sliced_where_it_lies():
    def step(cache, row, n):
        cache[:, n] = row
        return cache[:, : n + 1]

    fast, ours, theirs = compiled(step), torch.zeros(2, 5), torch.zeros(2, 5)
    for n in range(4):
        row = torch.tensor([1.0, 2.0]) + 10 * n
        part = fast(ours, row, n)
        assert_close(part, step(theirs, row, n))
        assert part.data_ptr() == ours.data_ptr()


def test_two_inputs_may_take_each_others_values():
    def exchange(a, b, at):
        for_a, for_b = b.index_fill(0, at, 7), a.index_fill(0, at, 9)
        a.copy_(for_a)
        b.copy_(for_b)

    a, b = torch.zeros(3), torch.ones(3)
    compiled(exchange)(a, b, torch.tensor([1]))
    assert (a.tolist(), b.tolist()) == ([1, 7, 1], [0, 9, 0])


def heads(x, weight):
    projected = (x @ weight).view(x.shape[0], 3, 4)
    return projected[:, 0], projected[:, 1], projected[:, 2]


def written_and_sliced(x, weight):
    return (x.mul_(weight[0, 1])[:, x.shape[0] :],)


@pytest.mark.parametrize("function", [heads, written_and_sliced])
def test_views_in_training(function):
    def run(function, rows):
        weight = grid(4, 12).requires_grad_()
        x = (grid(rows + 1, 4) * weight[0, 2])[1:]
        results = function(x, weight)
        return results, x, torch.autograd.grad(sum(y.sin().sum() for y in results), weight)

    fast = compiled(function)
    for rows in 2, 3:
        assert_close(run(fast, rows), run(function, rows), rtol=1e-4, atol=1e-4)


def test_a_result_can_be_written_before_the_backward_pass():
    model, x = nn.Linear(4, 4), torch.randn(2, 3, 4)
    ours, theirs = (f(x).relu_().sum() for f in (compiled(model), model))
    assert_close(torch.autograd.grad(ours, model.weight), torch.autograd.grad(theirs, model.weight))


def test_gradients_accumulate_in_memory_of_their_own():
    a, b = torch.ones(4, requires_grad=True), torch.ones(1, 4, requires_grad=True)
    fast = compiled(lambda x: ((a.view(2, 2) + b.view(2, 2)) * x).sum())
    for _ in range(2):
        fast(grid(2, 2)).backward()
    assert a.grad.tolist() == b.grad[0].tolist() == [0, 2, 4, 6]


@torch.no_grad()
def test_channels_last_is_kept():
    model = nn.Conv2d(3, 4, 2).to(memory_format=torch.channels_last)
    x = torch.randn(2, 3, 5, 6).to(memory_format=torch.channels_last)
    for freeze in False, True:
        assert_close(compiled(model, freeze=freeze)(x), model(x), check_stride=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_inputs_and_results_stay_resizable(dtype):
    x = grid().to(dtype)
    for tensor in compiled(lambda x: x + 1)(x), x:
        first = tensor[0, 1].item()
        assert tensor.resize_(100)[1] == first


@pytest.mark.parametrize("freeze", [False, True])
@torch.no_grad()
def test_a_misaligned_weight_stays_where_it_is(freeze):
    memory = bytearray(33)
    model = nn.Linear(4, 2, bias=False)
    model.weight = nn.Parameter(torch.frombuffer(memory, dtype=torch.float32, offset=1).view(2, 4))
    fast, address = compiled(model, freeze=freeze), model.weight.data_ptr()
    for value in 1, 2:
        memory[1:] = np.full(8, value, np.float32).tobytes()
        assert fast(torch.ones(4)).tolist() == [4 * value] * 2
    assert model.weight.data_ptr() == address


def test_a_write_to_inputs_that_have_come_to_overlap_is_refused():
    fast = compiled(lambda a, b: (a.add_(1), b * 2)[1])
    fast(grid()[:, 0], grid()[:, 1])
    x = grid(3, 4)
    assert fast(x[:2, 0], x[:2, 1]).tolist() == [2, 10]
    with pytest.raises(tenon.Error, match="shares memory with another input"):
        fast(x[:2, 0], x[1:, 0])
    assert x[:, 0].tolist() == [1, 5, 8]


def test_a_large_results_memory_is_used_again_only_when_nothing_refers_to_it():
    fast, x = compiled(lambda x: x + 1), torch.zeros(1 << 18)
    view, array, storage = fast(x)[5:], fast(x).numpy(), fast(x).untyped_storage()
    fast(x).numpy()
    fast(x).share_memory_()
    fast(x).resize_(1 << 19)
    addresses = set()
    for _ in range(8):
        result = fast(x + 1)
        assert result.untyped_storage().resizable() and not result.is_shared()
        assert result.untyped_storage().nbytes() == x.nbytes and (result == 2).all()
        addresses.add(result.data_ptr())
    assert len(addresses) <= 3
    assert (view == 1).all() and (array == 1).all() and (torch.empty(0).set_(storage) == 1).all()
