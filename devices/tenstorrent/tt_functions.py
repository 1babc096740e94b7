# Formulas, in f32, for the functions that a release has only coarsely or cannot run.
import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tt_bits import Array, bits, choose, from_bits, is_less

    import ttnn


def where_less(lhs: Array, rhs: "Array | float", on_true: Array, on_false: Array) -> Array:
    mask = is_less(lhs.tensor, (rhs if isinstance(rhs, Array) else lhs.full(rhs)).tensor)
    return Array(from_bits(choose(mask, bits(on_true.tensor), bits(on_false.tensor)), ttnn.float32))


def sigmoid(x: Array) -> Array:
    return ((-x).map(ttnn.exp) + 1).map(ttnn.reciprocal)


def tanh(x: Array) -> Array:
    """Lambert's continued fraction, which reaches 1 just below 5."""
    x = x.map(ttnn.clamp, -5.0, 5.0)
    square = x * x
    numerator = ((square + 378) * square + 17325) * square + 135135
    denominator = ((square * 28 + 3150) * square + 62370) * square + 135135
    return (x * numerator / denominator).map(ttnn.clamp, -1.0, 1.0)


def expm1(x: Array) -> Array:
    half = tanh(x * 0.5)
    return where_less(x, 1, half * 2 / (-half + 1), x.map(ttnn.exp) - 1)


def sinh(x: Array) -> Array:
    return (expm1(x) - expm1(-x)) * 0.5


def cosh(x: Array) -> Array:
    return (x.map(ttnn.exp) + (-x).map(ttnn.exp)) * 0.5


def asinh(x: Array) -> Array:
    size = x.map(ttnn.abs)
    # Above 2^12 the 1 is lost, and further up the square would overflow.
    hypotenuse = where_less(size, 2.0**12, (size * size + 1).map(ttnn.sqrt), size)
    return x.map(ttnn.sign) * (size + hypotenuse).map(ttnn.log)


def acosh(x: Array) -> Array:
    return (x + (x - 1).map(ttnn.sqrt) * (x + 1).map(ttnn.sqrt)).map(ttnn.log)


def atanh(x: Array) -> Array:
    return (x.map(ttnn.log1p) - (-x).map(ttnn.log1p)) * 0.5


def cbrt(x: Array) -> Array:
    return x.map(ttnn.sign) * (x.map(ttnn.abs).map(ttnn.log) * (1 / 3)).map(ttnn.exp)


def atan2(y: Array, x: Array) -> Array:
    height, width = y.map(ttnn.abs), x.map(ttnn.abs)
    longer = height.combine(ttnn.maximum, width).combine(ttnn.maximum, 2.0**-126)
    angle = (height.combine(ttnn.minimum, width) / longer).map(ttnn.atan)
    angle = where_less(width, height, -angle + math.pi / 2, angle)
    angle = where_less(x, 0, -angle + math.pi, angle)
    return where_less(y, 0, -angle, angle)
