"""The rows of elementwise.toml, and what each computes. The tests list no ops of their own."""

import math
import operator
import tomllib
from fractions import Fraction

import numpy as np

from elements import ROOT

TABLE = tomllib.loads((ROOT / "format/elementwise.toml").read_text())


def arity(name):
    return {"unary": 1, "binary": 2, "ternary": 3}[TABLE[name]["family"].removesuffix("_composite")]


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def power(a, b, width):
    if b >= 0:
        return pow(a, b, 2**width)
    return a ** (b % 2) if abs(a) == 1 else 0


def signed(a, width):
    return (a + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def apply_scale(a, b, shift, double_round):
    shift %= 64
    product = signed(a * b, 64)
    nudge = double_round * (shift > 31) * (2**30 if product >= 0 else -(2**30))
    return signed(product + 2**shift // 2 + nudge, 64) >> shift


# On Python's integers, given the width last. The harness wraps the result.
INTEGER = {
    "abs": lambda a, _: abs(a),
    "neg": lambda a, _: -a,
    "sign": lambda a, _: (a > 0) - (a < 0),
    "square": lambda a, _: a * a,
    "bitwise_not": lambda a, width: ~a % 2**width,
    "popcount": lambda a, width: (a % 2**width).bit_count(),
    "leading_zeros": lambda a, width: width - (a % 2**width).bit_length(),
    "add": lambda a, b, _: a + b,
    "subtract": lambda a, b, _: a - b,
    "multiply": lambda a, b, _: a * b,
    "div": lambda a, b, _: quotient(a, b) if b else -1,
    "fmod": lambda a, b, _: a - b * quotient(a, b) if b else a,
    "pow": power,
    "maximum": lambda a, b, _: max(a, b),
    "minimum": lambda a, b, _: min(a, b),
    "bitwise_and": lambda a, b, _: a & b,
    "bitwise_or": lambda a, b, _: a | b,
    "bitwise_xor": lambda a, b, _: a ^ b,
    "logical_left_shift": lambda a, b, width: a << min(b % 2**width, width),
    "logical_right_shift": lambda a, b, width: a % 2**width >> min(b % 2**width, width),
    "apply_scale": lambda a, b, shift, _: apply_scale(a, b, shift, False),
    "apply_scale_double_round": lambda a, b, shift, _: apply_scale(a, b, shift, True),
    "arithmetic_right_shift": lambda a, b, width: signed(a, width) >> min(b % 2**width, width),
}


def maximum(a, b):
    if np.iscomplexobj(a):
        return np.where(a > b, a, b)
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def minimum(a, b):
    return -maximum(-a, -b)


def fma(a, b, c):
    """Rounded to odd in a long double, so that rounding it again gives the correct result."""

    def exactly(a, b, c):
        rough = np.longdouble(a) * b + c
        if not np.isfinite(rough) or not (exact := Fraction(a) * Fraction(b) + Fraction(c)):
            return rough
        exponent = exact.numerator.bit_length() - exact.denominator.bit_length() - 60
        whole, rest = divmod(exact / Fraction(2) ** exponent, 1)
        return np.ldexp(np.longdouble(whole | (rest != 0)), exponent)

    return np.array([exactly(*map(float, row)) for row in zip(a, b, c, strict=True)])


# IEEE 754 defines each of these results, in f32 for the narrower types.
EXACT = {
    "abs": np.abs,
    "neg": np.negative,
    "sign": lambda a: np.where(a == 0, a, np.sign(a)),
    "ceil": np.ceil,
    "floor": np.floor,
    "round": np.rint,
    "round_away": lambda a: np.copysign(abs(np.trunc(a)) + (abs(a - np.trunc(a)) >= 0.5), a),
    "square": np.square,
    "sqrt": np.sqrt,
    "real": np.real,
    "imag": np.imag,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "div": np.divide,
    "fma": fma,
    "fmod": np.fmod,
    "maximum": maximum,
    "minimum": minimum,
}
ROUNDED_IF_COMPLEX = {"abs", "sign", "square", "sqrt", "multiply", "div"}


def atan2(a, b):
    if np.iscomplexobj(a):
        return -1j * np.log((b + 1j * a) / np.sqrt(a * a + b * b))
    return np.arctan2(a, b)


# Computed in extended precision, where the library has it.
TRANSCENDENTAL = {
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "exp": np.exp,
    "exp2": lambda a: np.exp(a * np.log(np.longdouble(2))) if np.iscomplexobj(a) else np.exp2(a),
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log1p": np.log1p,
    "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "erf": lambda a: np.vectorize(math.erf)(a.astype(np.float64)),
    "erfc": lambda a: np.vectorize(math.erfc)(a.astype(np.float64)),
    "cbrt": lambda a: a ** (1 / np.longdouble(3)) if np.iscomplexobj(a) else np.cbrt(a),
    "acos": np.arccos,
    "asin": np.arcsin,
    "atan": np.arctan,
    "cosh": np.cosh,
    "sinh": np.sinh,
    "acosh": np.arccosh,
    "asinh": np.arcsinh,
    "atanh": np.arctanh,
    # glibc's powl(-inf, -2**63) is wrong.
    "pow": lambda a, b: a**b if np.iscomplexobj(a) else np.float64(a) ** np.float64(b),
    "atan2": atan2,
}
# No library has these to 3 ULP on their whole domains; test_chlo.py has their bounds.
SPECIAL_FUNCTIONS = {"lgamma", "digamma", "bessel_i1e", "zeta", "polygamma"}
PREDICATES = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
PREDICATES["isfinite"] = np.isfinite


def in_groups(x):
    """The last axis in groups of 32, padded with zeros, in f64."""
    padding = [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 32)]
    return np.pad(x.astype(np.float64), padding).reshape(*x.shape[:-1], -(-x.shape[-1] // 32), 32)


def quantized_rows(x):
    """What an integer product takes its activations for, as docs/numerics.md says, in f64."""
    groups = in_groups(x).astype(np.float32)
    scales = abs(groups).max(-1, keepdims=True) / np.float32(127)
    values = np.rint(groups / np.where(scales, scales, 1)) * scales.astype(np.float64)
    return values.reshape(*x.shape[:-1], groups.shape[-2] * 32)[..., : x.shape[-1]]
