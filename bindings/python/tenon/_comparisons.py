"""Notices where a function tests a symbolic size with `==` or `!=`.

JAX answers that `batch == 1` is false, and so traces the branch for every other batch. A call whose
sizes would have taken the other branch must not use that trace.
"""

import contextlib
import functools
import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

_differences: ContextVar[list[Any] | None] = ContextVar("differences", default=None)


@contextlib.contextmanager
def assumed_nonzero() -> Iterator[list[Any]]:
    """Collects the difference of each two sizes that the traced code was told are unequal."""
    _watch_sizes()
    differences: list[Any] = []
    token = _differences.set(differences)
    try:
        yield differences
    finally:
        _differences.reset(token)


def are_nonzero(differences: list[Any], sizes: Mapping[str, int]) -> bool:
    return all(difference._evaluate(sizes) != 0 for difference in differences)


@functools.cache
def _watch_sizes() -> None:
    import jax

    size_type: Any = type(jax.export.symbolic_shape("any")[0])
    size_type.__eq__ = _watched(size_type.__eq__)
    size_type.__ne__ = _watched(size_type.__ne__)


def _watched(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def watched(size: Any, other: Any) -> bool:
        differences = _differences.get()
        if differences is not None and _is_comparable(size, other):
            # JAX's own comparisons only choose among ways to the same result.
            caller: Any = inspect.currentframe()
            if not caller.f_back.f_globals.get("__name__", "").startswith(("jax.", "jaxlib.")):
                _note(size - other, differences)
        return compare(size, other)

    return watched


def _is_comparable(size: Any, other: Any) -> bool:
    if isinstance(other, type(size)):
        return other.scope is size.scope
    return isinstance(other, numbers.Integral)


def _note(difference: Any, differences: list[Any]) -> None:
    if hasattr(difference, "scope") and str(difference) not in map(str, differences):
        differences.append(difference)
