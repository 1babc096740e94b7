"""Assertions and branches."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tenon._torch.checks import require
from tenon._torch.decompositions.table import WRAPPERS, decomposes
from tenon._torch.recording import Recording, UnsupportedError


@decomposes("_assert_async _assert_async.msg", widens=False)
def assertion(condition: Tensor, message: str = "") -> None:
    require(condition, message or "the assertion has failed")


@decomposes("_assert_scalar")
def scalar_assertion(condition: Any, message: str) -> None:
    if condition is not True:
        require(condition, message)


@decomposes("_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size")
def known_already(*args: Any, **kwargs: Any) -> None:
    """Running these on fake tensors has checked them, or has added guards that do."""


def with_effects(
    recording: Recording, apply: Any, token: Tensor, op: Any, *args: Any, **kwargs: Any
) -> Any:
    """The token orders ops that have effects, and a program keeps its checks in order anyway."""
    results = apply(op, args, kwargs)
    return token, *(results if isinstance(results, tuple) else [results])


def cond(
    recording: Recording,
    apply: Any,
    condition: Any,
    on_true: torch.fx.GraphModule,
    on_false: torch.fx.GraphModule,
    operands: Sequence[Any],
) -> Any:
    """Computes both branches, whose only effects are checks, and keeps the results of one."""
    outer = recording.is_reached

    def run(branch: torch.fx.GraphModule, is_taken: Tensor) -> Any:
        recording.is_reached = is_taken if outer is None else outer & is_taken
        try:
            return _Branch(branch, apply).run(*operands)
        finally:
            recording.is_reached = outer

    with recording:
        is_tensor = isinstance(condition, Tensor)
        condition = condition.reshape(()).bool() if is_tensor else torch.full((), condition)
        pairs = list(zip(run(on_true, condition), run(on_false, ~condition), strict=True))
        if not all(isinstance(x, Tensor) and x.shape == y.shape for x, y in pairs):
            raise UnsupportedError("the shape of its result depends on values")
        return [torch.where(condition, *pair) for pair in pairs]


class _Branch(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: torch.fx.GraphModule, apply: Any) -> None:
        super().__init__(module)
        self._apply = apply

    def call_function(self, op: Any, args: Any, kwargs: Any) -> Any:
        with torch.utils._python_dispatch._pop_mode_temporarily():
            return self._apply(op, args, kwargs)


WRAPPERS[torch.ops.higher_order.with_effects] = with_effects
WRAPPERS[torch.ops.higher_order.cond] = cond
