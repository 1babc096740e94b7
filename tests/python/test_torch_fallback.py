"""PyTorch runs the ops that Tenon has no rule for, between two programs."""

import warnings

import pytest
import torch
from torch.testing import assert_close

import tenon
from torch_helpers import compiled, forget_graphs, grid  # noqa: F401


@torch.library.custom_op("tenon_tests::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(x.detach().numpy() / 2)


halve.register_fake(torch.empty_like)
halve.register_autograd(lambda context, grad: grad / 2)


@torch.library.custom_op("tenon_tests::count", mutates_args=["counter"])
def count(counter: torch.Tensor) -> None:
    counter.add_(1)


def counted(x):
    counter = x * 2
    count(counter)
    return counter.sin()


FUNCTIONS = {
    "tenon_tests.halve": lambda x: halve(x.sin()).cos(),
    "aten.nonzero": lambda x: (x.sin() > 0).nonzero().sum(0) * 2,
    "aten.index": lambda x: x[x.sin() > 0].cumsum(0),
}


def warnings_of(function, calls, **settings):
    fast = torch.compile(function, backend="tenon", **settings)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for x in calls:
            assert_close(fast(x), function(x))
    return [str(each.message) for each in caught if "PyTorch runs" in str(each.message)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_warning_names_the_op_and_its_line(name):
    function, before = FUNCTIONS[name], tenon.compile_count()
    calls = [grid(3, 5), grid(3, 5) + 1, grid(6, 7)]
    (message,) = warnings_of(function, calls, fullgraph=True, dynamic=True)
    assert f"py:{function.__code__.co_firstlineno}: PyTorch runs {name}" in message
    assert tenon.compile_count() - before >= 2


@pytest.mark.parametrize("name", FUNCTIONS)
def test_without_fallback_the_op_is_an_error(name):
    line = FUNCTIONS[name].__code__.co_firstlineno
    with pytest.raises(tenon.Error, match=f"fallback.py:{line}: cannot compile {name}"):
        compiled(FUNCTIONS[name])(grid())


def test_a_custom_op_may_write_to_its_operand():
    (message,) = warnings_of(counted, [grid()], fullgraph=True)
    assert "tenon_tests.count" in message


@pytest.mark.filterwarnings("ignore:.*PyTorch runs")
def test_gradients_pass_through_pytorchs_op():
    x = grid().requires_grad_()
    compiled(FUNCTIONS["tenon_tests.halve"], fallback=True)(x).sum().backward()
    assert_close(x.grad, -(x.sin() / 2).sin() * x.cos() / 2)


def test_a_graph_break_is_reported_or_refused():
    def branches(x):
        return x + 1 if x.sum() > 0 else x - 1

    (message,) = warnings_of(branches, [grid(), -grid()])
    assert f"py:{branches.__code__.co_firstlineno + 1}: PyTorch runs this line itself" in message
    torch.compiler.reset()
    with pytest.raises(Exception, match="cannot compile this line"):
        torch.compile(branches, backend="tenon", options={"fallback": False})(grid())


def test_a_break_before_any_op_is_reported():
    (message,) = warnings_of(lambda x: x.nonzero() + 1, [grid()])
    assert "nonzero" in message


def test_a_branch_is_compiled_and_checks_only_the_side_that_is_taken():
    def function(x, at):
        return torch.cond(at < len(x), lambda: x[at], lambda: -x[at * 0])

    fast = compiled(function)
    assert_close(fast(grid(), torch.tensor([1])), grid()[1:])
    assert_close(fast(grid(), torch.tensor([7])), -grid()[:1])
    with pytest.raises(IndexError, match="index -7 is out of bounds"):
        fast(grid(), torch.tensor([-7]))


def test_the_option_is_a_switch():
    with pytest.raises(Exception, match="fallback is True or False, not 'no'"):
        compiled(torch.sin, fallback="no")(grid())


@pytest.mark.filterwarnings("ignore:.*PyTorch runs")
def test_inputs_that_come_to_overlap_are_noticed_across_programs():
    fast = torch.compile(lambda a, b: (a.add_(1) * 2, halve(b * 2)), backend="tenon")
    fast(torch.zeros(4), torch.zeros(4))
    both = torch.zeros(5)
    with pytest.raises(tenon.Error, match="shares memory"):
        fast(both[:4], both[1:])


def test_a_type_that_eagers_kernel_lacks_raises_its_error():
    with pytest.raises(NotImplementedError, match=r"fallback.py:\d+: .*not implemented for 'Long'"):
        torch.compile(lambda x: x.softmax(0), backend="tenon")(torch.arange(3))
