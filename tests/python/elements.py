"""Element types for tests: their names, their awkward values, and rounding and comparing them."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np

ROOT = Path(__file__).resolve().parents[2]

_ROWS = re.findall(r'\{"(\S+)", "(\w+)", (\w+), (\d+)', (ROOT / "format/ElementType.h").read_text())
TYPES = {name: np.dtype(numpy) for name, numpy, _, _ in _ROWS}
NAMES = {dtype: name for name, dtype in TYPES.items()}
# The letters of elementwise.toml: bool, signed, unsigned, float, complex.
CLASS = {np.dtype(numpy): kind[0].lower() for _, numpy, kind, _ in _ROWS}
BITS = {np.dtype(numpy): int(bits) for _, numpy, _, bits in _ROWS}


def tensor(array):
    """The array's type as MLIR spells it."""
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{NAMES[array.dtype]}>"


def bits(array):
    return array.view(f"u{array.itemsize}")


def literal(scalar):
    """A real scalar as MLIR spells it exactly."""
    array = np.asarray(scalar)
    if CLASS[array.dtype] == "f":
        return f"0x{int(bits(array)):X}"
    return str(bool(array)).lower() if array.dtype == bool else str(int(array))


def integer_range(dtype):
    if dtype == np.bool_:
        return 0, 1
    return int(ml_dtypes.iinfo(dtype).min), int(ml_dtypes.iinfo(dtype).max)


def from_integers(values, dtype):
    """Python integers, wrapped into an integer type."""
    if dtype == np.bool_:
        return np.array([value != 0 for value in values])
    wrapped = [int(value) % 2 ** BITS[dtype] for value in values]
    return np.array(wrapped, f"u{dtype.itemsize}").view(dtype)


def widen(array):
    """The same numbers in a type that holds those of every other exactly."""
    if CLASS[array.dtype] == "c":
        return array.astype(np.clongdouble)
    through = {"f": np.float64, "s": np.int64}.get(CLASS[array.dtype], np.uint64)
    return array.astype(through).astype(np.longdouble)


def round_to(wide, dtype):
    """Rounds once, to nearest even. What the type has no defined value for is masked."""
    if BITS[dtype] >= 32:
        return np.ma.array(wide.astype(dtype))
    # ml_dtypes rounds through f32. That is harmless once an inexact f32 is made odd.
    single = wide.astype(np.float32)
    inexact = (single != wide) & ~np.isnan(wide)
    truncated = bits(single) - (inexact & (abs(single) > abs(wide)))
    result = (truncated | inexact).view(np.float32).astype(dtype)
    if NAMES[dtype] == "f8E8M0FNU":  # Powers of two alone: no zero, no sign, and no even neighbour.
        undefined = (wide < 2.0**-126) | (np.frexp(wide)[0] == 0.75)
    else:
        undefined = np.isnan(wide) & (BITS[dtype] < 8)
    return np.ma.array(result, mask=undefined)


def special_values(dtype):
    """Where implementations go wrong: the ends of the range, ties, and what f32 cannot hold."""
    if CLASS[dtype] == "c":
        return np.array([1 + 1j, 1 + 2j, 2 + 1j, -1 + 1j, 0.5 - 3j, -2 - 0.25j], dtype)
    if CLASS[dtype] != "f":
        low, high = integer_range(dtype)
        width = BITS[dtype]
        values = [0, 1, 2, 3, -1, -2, -7, low, low + 1, high, high - 1, width - 1, width, width + 1]
        return from_integers([*values, 2**24 + 1, 2**53 + 1, 2**40 + 2**32 + 1], dtype)
    info = ml_dtypes.finfo(dtype)
    ends = [float(x) for x in (info.max, info.smallest_normal, info.smallest_subnormal)]
    below_half = 0.5 - float(info.eps) / 4
    values = np.array(
        [0, 1, 0.5, below_half, 1.5, 2.5, 3, 88.7, 2**23 + 1, 2**31, 2**63, np.inf, *ends]
    )
    return np.array([*values, *-values, np.nan]).astype(dtype)


def random_values(rng, dtype, shape):
    """Moderate floats, and integers from the whole range."""
    dtype = np.dtype(dtype)
    if CLASS[dtype] == "c":
        return np.asarray(rng.standard_normal(shape) + 1j * rng.standard_normal(shape), dtype)
    if CLASS[dtype] == "f":
        return np.asarray(rng.standard_normal(shape)).astype(dtype)
    return random_bits(rng, dtype, shape)


def random_bits(rng, dtype, shape):
    return rng.integers(2 ** BITS[dtype], size=shape, dtype=f"u{dtype.itemsize}").view(dtype)


def ulp_distance(a, b):
    """How many floats apart two arrays are. It is huge where the signs differ."""
    a, b = bits(a), bits(b)
    return np.maximum(a, b) - np.minimum(a, b)
