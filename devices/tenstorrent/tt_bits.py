# Choices, comparisons and integer ops, made of the few ops of i32 that every release gets right:
# `add`, `subtract`, `bitwise_and`, and shifts and `bitwise_or` by a constant.
# A mask is an i32 whose bits are all 1 where something holds, and all 0 elsewhere.
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch
    from tt_movement import broadcast
    from tt_tensors import WORKAROUNDS, Tensor, cast, reinterpret

    import ttnn

LEAST_I32, LARGEST_I32, INFINITY_BITS = -(2**31), 2**31 - 1, 0x7F800000


class Array:
    """A tensor of f32 or i32, with operators that heed the workarounds."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def full(self, number: float) -> "Array":
        if self.tensor.dtype == ttnn.float32:
            return Array(ttnn.fill(self.tensor, number))
        # A number reaches the kernel through f32, which holds either half of an integer.
        high, low = int(number) & ~0xFFFF, int(number) & 0xFFFF
        constant = self & 0
        for half in filter(None, (high, low)):
            constant = constant.map(ttnn.bitwise_or, half)
        return constant

    def map(self, function: Callable[..., Tensor], *parameters: Any) -> "Array":
        return Array(function(self.tensor, *parameters))

    def combine(self, function: Callable[..., Tensor], other: "Array | float") -> "Array":
        # TT-NN would round a number to bf16.
        operands = [self.tensor, (other if isinstance(other, Array) else self.full(other)).tensor]
        if "broadcast" in WORKAROUNDS:
            shape = list(torch.broadcast_shapes(*(list(x.shape) for x in operands)))
            operands = [broadcast(x, shape) for x in operands]
        legacy = {"use_legacy": True} if "legacy-binary" in WORKAROUNDS else {}
        return Array(function(*operands, **legacy))

    def __add__(self, other: "Array | float") -> "Array":
        return self.combine(ttnn.add, other)

    def __sub__(self, other: "Array | float") -> "Array":
        return self.combine(ttnn.subtract, other)

    def __mul__(self, other: "Array | float") -> "Array":
        return self.combine(ttnn.multiply, other)

    def __truediv__(self, other: "Array") -> "Array":
        return self.combine(ttnn.divide, other)

    def __neg__(self) -> "Array":
        return self.full(0) - self

    def __and__(self, other: "Array | int") -> "Array":
        if isinstance(other, int):
            return self.map(ttnn.bitwise_and, other)
        return self.combine(ttnn.bitwise_and, other)

    def __or__(self, other: "Array") -> "Array":
        if "composite-binary" in WORKAROUNDS:
            return self + other - (self & other)
        return self.combine(ttnn.bitwise_or, other)

    def __invert__(self) -> "Array":
        return self.map(ttnn.bitwise_xor, -1)

    def __rshift__(self, count: int) -> "Array":
        return self.map(ttnn.bitwise_right_shift, count)


def bits(x: Tensor) -> Array:
    """As i32. Those of a bf16 are those of the same value in f32."""
    if x.dtype != ttnn.bfloat16:
        return Array(reinterpret(x, ttnn.int32))
    low_half = ttnn.typecast(reinterpret(x, ttnn.uint16), ttnn.uint32)
    return bits(low_half).map(ttnn.bitwise_left_shift, 16)


def without_sign(float_bits: Array) -> Array:
    return float_bits - (float_bits & LEAST_I32)


def is_nan(float_bits: Array) -> Array:
    return (float_bits.full(INFINITY_BITS) - without_sign(float_bits)) >> 31


def with_nan(float_bits: Array, nan: Array, dtype: Any) -> Tensor:
    """The floats, which `dtype` must hold, but NaN where the mask says. All 1s are a NaN."""
    if dtype == ttnn.float32 or "bf16-nan" not in WORKAROUNDS:
        return cast(reinterpret((float_bits | nan).tensor, ttnn.float32), dtype)
    numbers = cast(reinterpret((float_bits & ~nan).tensor, ttnn.float32), dtype)
    short_mask = ttnn.typecast(reinterpret(nan.tensor, ttnn.uint32), ttnn.uint16)
    joined = Array(reinterpret(numbers, ttnn.uint16)) + Array(short_mask)
    return reinterpret(joined.tensor, dtype)


def from_bits(x: Array, dtype: Any) -> Tensor:
    return with_nan(x, is_nan(x), dtype) if dtype == ttnn.bfloat16 else reinterpret(x.tensor, dtype)


def is_float(x: Tensor) -> bool:
    return x.dtype in (ttnn.float32, ttnn.bfloat16)


def keeping_nan(formula: Callable[..., Array], *operands: Tensor) -> Tensor:
    """`formula` of the operands as f32, but NaN where one of them is."""
    all_bits = [bits(x) for x in operands]
    result = formula(*(x.map(reinterpret, ttnn.float32) for x in all_bits))
    nan = is_nan(all_bits[0])
    for other in all_bits[1:]:
        nan |= is_nan(other)
    return with_nan(bits(result.tensor), nan, operands[0].dtype)


def choose(mask: Array, on_true: Array, on_false: Array) -> Array:
    return on_false + ((on_true - on_false) & mask)


def sort_key(x: Tensor) -> Array:
    """Integers in the order of the elements. Both zeros have one key."""
    own = bits(x)
    if is_float(x):
        magnitude = without_sign(own)
        return choose(own >> 31, -magnitude, magnitude)
    return own.map(ttnn.bitwise_xor, LEAST_I32) if x.dtype == ttnn.uint32 else own


def is_below(lhs: Array, rhs: Array) -> Array:
    # Half of the difference cannot overflow.
    borrow = ((lhs & 1) - (rhs & 1)) >> 31
    return ((lhs >> 1) - (rhs >> 1) + borrow) >> 31


def is_less(lhs: Tensor, rhs: Tensor) -> Array:
    """Of values that are not NaN."""
    return is_below(sort_key(lhs), sort_key(rhs))


def to_bool(mask: Array) -> Tensor:
    return ttnn.typecast((mask & 1).tensor, ttnn.bfloat16)


def compare(name: str, lhs: Tensor, rhs: Tensor) -> Tensor:
    left, right = sort_key(lhs), sort_key(rhs)
    if name in ("gt", "le"):
        left, right = right, left
    holds = is_below(left, right)
    if name in ("eq", "ne"):
        holds += is_below(right, left)
    if name not in ("lt", "gt"):
        holds = ~holds
    if is_float(lhs):
        holds &= ~(is_nan(bits(lhs)) | is_nan(bits(rhs)))
    return to_bool(~holds if name == "ne" else holds)


def exact_where(condition: Tensor, on_true: Tensor, on_false: Tensor) -> Tensor:
    mask = -Array(ttnn.typecast(condition, ttnn.int32))
    return from_bits(choose(mask, bits(on_true), bits(on_false)), on_true.dtype)


def exact_maximum(lhs: Tensor, rhs: Tensor) -> Tensor:
    if is_float(lhs):
        return keeping_nan(lambda x, y: x.combine(ttnn.maximum, y), lhs, rhs)
    return from_bits(choose(is_less(lhs, rhs), bits(rhs), bits(lhs)), lhs.dtype)


def exact_minimum(lhs: Tensor, rhs: Tensor) -> Tensor:
    if is_float(lhs):
        return keeping_nan(lambda x, y: x.combine(ttnn.minimum, y), lhs, rhs)
    return from_bits(choose(is_less(lhs, rhs), bits(lhs), bits(rhs)), lhs.dtype)


def exact_clamp(x: Tensor, low: Any, high: Any) -> Tensor:
    if is_float(x):
        return keeping_nan(lambda wide: wide.map(ttnn.clamp, low, high), x)
    # A bound of ui32 is given by its bits.
    signed = [(bound - LEAST_I32) % 2**32 + LEAST_I32 for bound in (low, high)]
    lows, highs = (from_bits(bits(x).full(bound), x.dtype) for bound in signed)
    if "integer-ops" in WORKAROUNDS:
        return exact_minimum(exact_maximum(x, lows), highs)
    return ttnn.minimum(ttnn.maximum(x, lows), highs)


def exact_neg(x: Tensor) -> Tensor:
    return (-Array(x)).tensor


def exact_abs(x: Tensor) -> Tensor:
    return choose(Array(x) >> 31, -Array(x), Array(x)).tensor


def exact_sign(x: Tensor) -> Tensor:
    return ((Array(x) >> 31) - is_below(Array(x).full(0), Array(x))).tensor


def exact_bitwise_not(x: Tensor) -> Tensor:
    return (~Array(x)).tensor


def exact_bitwise_or(lhs: Tensor, rhs: Tensor) -> Tensor:
    return (Array(lhs) | Array(rhs)).tensor


def exact_bitwise_xor(lhs: Tensor, rhs: Tensor) -> Tensor:
    return ((Array(lhs) | Array(rhs)) - (Array(lhs) & Array(rhs))).tensor


def exact_nez(x: Tensor) -> Tensor:
    key = sort_key(x)
    return to_bool((key | -key) >> 31)


def exact_typecast(x: Tensor, dtype: Any) -> Tensor:
    """Between floats and i32, of which TT-NN's cast has no least value and gives none for NaN."""
    if dtype == ttnn.int32:
        whole, wide = Array(ttnn.typecast(x, dtype)), bits(x)
        is_too_low = ~is_below(whole.full(LEAST_I32 + 1), whole)
        return (choose(is_too_low, whole.full(LEAST_I32), whole) & ~is_nan(wide)).tensor
    # The next integer rounds to the same float.
    return ttnn.typecast(exact_clamp(x, LEAST_I32 + 1, LARGEST_I32), dtype)
