"""The `dynamic_axes` of `tenon.jit`."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenon._runtime import Error

DynamicAxes = Mapping[int | str, Mapping[int, str]]
# The shape of each array of a call, with a symbol for each dynamic axis.
OpenShapes = tuple[tuple[int | str, ...], ...]


def check_axes(argument: int | str, symbols: object) -> Mapping[int, str]:
    def is_valid(axis: object, symbol: object) -> bool:
        return isinstance(axis, int) and isinstance(symbol, str) and symbol.isidentifier()

    if not isinstance(symbols, Mapping) or not all(is_valid(*pair) for pair in symbols.items()):
        raise Error(
            f"dynamic_axes[{argument!r}] must map axes to names, as in {{0: 'batch'}}, "
            f"but is {symbols!r}"
        )
    return dict(symbols)


def check_constraints(constraints: Sequence[str], axes: DynamicAxes) -> None:
    import jax

    try:
        jax.export.SymbolicScope(constraints)
    except (TypeError, ValueError) as error:
        raise Error(f"bad constraints: {error}") from None
    symbols = {name for key, each in axes.items() for name in check_axes(key, each).values()}
    # A name before a bracket is a function, such as `mod`.
    named = set(re.findall(r"\b[^\W\d]\w*\b(?!\s*\()", " ".join(constraints)))
    if unknown := sorted(named - symbols):
        raise Error(f"the constraints name {unknown[0]}, which is no symbol of dynamic_axes")


def open_shapes(owners: list[int | str], leaves: list[Any], axes: DynamicAxes) -> OpenShapes | None:
    """`owners` are the arguments that hold `leaves`. None if the call needs fixed shapes."""
    shapes = []
    seen: dict[str, tuple[int, str]] = {}
    for owner, leaf in zip(owners, leaves, strict=True):
        sizes = np.shape(leaf)
        shape: list[int | str] = list(sizes)
        for axis, symbol in axes.get(owner, {}).items():
            place = f"axis {axis} of argument {owner!r}"
            if not -len(sizes) <= axis < len(sizes):
                raise Error(f"dynamic_axes names {place}, which has the shape {sizes}")
            size, first = seen.setdefault(symbol, (sizes[axis], place))
            if size != sizes[axis]:
                raise Error(f"{symbol} is {size} in {first}, but {sizes[axis]} in {place}")
            shape[axis] = symbol
        shapes.append(tuple(shape))
    # JAX traces a symbol as at least 1.
    if not seen or any(size == 0 for size, _ in seen.values()):
        return None
    return tuple(shapes)


def sizes_of_symbols(leaves: list[Any], shapes: OpenShapes) -> dict[str, int]:
    return {
        symbol: size
        for leaf, shape in zip(leaves, shapes, strict=True)
        for symbol, size in zip(shape, np.shape(leaf), strict=True)
        if isinstance(symbol, str)
    }


def describe(leaves: list[Any], shapes: OpenShapes, constraints: Sequence[str]) -> list[Any]:
    """What JAX traces with in place of `leaves`."""
    import jax

    scope = jax.export.SymbolicScope(constraints)
    inputs = []
    for leaf, shape in zip(leaves, shapes, strict=True):
        symbolic = jax.export.symbolic_shape(", ".join(map(str, shape)), scope=scope)
        kind = jax.typeof(leaf)
        inputs.append(jax.ShapeDtypeStruct(symbolic, kind.dtype, weak_type=kind.weak_type))
    return inputs


def warn_of_fixed_shapes(reason: str) -> None:
    warnings.warn(f"tenon.jit compiles the function for each shape: {reason}", stacklevel=2)
