"""Every row of elementwise.toml, for every element type that it takes."""

import functools
import itertools
import math
import operator
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from elements import (
    BITS,
    CLASS,
    NAMES,
    ROOT,
    TYPES,
    from_integers,
    integer_range,
    literal,
    random_bits,
    random_values,
    round_to,
    special_values,
    widen,
)
from harness import MODES, Case, Suite

TABLE = tomllib.loads((ROOT / "format/elementwise.toml").read_text())
COUNT = 1543  # A prime, so every vector width leaves a tail.
COMMON = ["i1", "i8", "ui8", "i32", "i64", "ui64", "f8E4M3FN", "bf16", "f16", "f32", "f64"]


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
    "expm1": np.expm1,
    "log": np.log,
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


@functools.cache
def operands(dtype):
    """Each pair of special values, each value of a small type, and then random ones."""
    rng = np.random.default_rng(0)
    special = special_values(dtype)

    def complete(start):
        pieces = [start]
        if BITS[dtype] <= 8:
            pieces.append(rng.permutation(2 ** BITS[dtype]).astype(np.uint8).view(dtype))
        if CLASS[dtype] != "c":
            pieces += [
                random_bits(rng, dtype, 150),
                rng.uniform(-100, 100, 100).astype(np.float32).astype(dtype)
                if CLASS[dtype] == "f"
                else from_integers(rng.integers(-9, 70, 100), dtype),
            ]
        return np.concatenate([*pieces, random_values(rng, dtype, COUNT)])[:COUNT]

    return complete(np.repeat(special, len(special))), complete(np.tile(special, len(special)))


def cast(x, dtype):
    wide = widen(x)
    if dtype == np.bool_:
        return wide != 0
    if CLASS[dtype] in "fc":
        return round_to(wide if CLASS[dtype] == "c" else wide.real, dtype)
    if CLASS[x.dtype] in "fc":
        wide = np.clip(
            np.where(np.isnan(wide.real), 0, wide.real), *map(np.longdouble, integer_range(dtype))
        )
    return from_integers(map(int, wide), dtype)


def arithmetic(name, values):
    """The keywords of the case that applies a row to its operands."""
    dtype = values[0].dtype
    if name in PREDICATES:
        return {"expected": PREDICATES[name](*map(widen, values))}
    if CLASS[dtype] in "bsu":
        rows = zip(*(map(int, widen(x)) for x in values), strict=True)
        return {
            "expected": from_integers((INTEGER[name](*row, BITS[dtype]) for row in rows), dtype)
        }
    result = values[0].real.dtype if TABLE[name].get("result") == "real" else dtype
    if CLASS[dtype] == "c" and (name in TRANSCENDENTAL or name in ROUNDED_IF_COMPLEX):
        wide = (EXACT | TRANSCENDENTAL)[name](*map(widen, values))
        return {"expected": wide.astype(result), "bound": 3 * np.finfo(dtype).eps * abs(wide)}
    if name in TRANSCENDENTAL:
        wide = TRANSCENDENTAL[name](*map(widen, values))
        return {"expected": round_to(wide, dtype), "ulps": 3 if BITS[dtype] >= 32 else 1}
    native = dtype if BITS[dtype] >= 32 else np.float32
    return {"expected": round_to(EXACT[name](*(x.astype(native) for x in values)), result)}


def row_cases(name, dtype):
    """The cases of one row, as TTIR, for one type. A row without a reference fails here."""
    a, b = operands(dtype)
    op = f"ttir.{name}"
    if name == "typecast":
        for to in TYPES.values():
            yield Case(f"typecast to {NAMES[to]}", op, [a], cast(a, to))
    elif name == "bitcast_convert":
        for to in TYPES.values():
            if BITS[to] == BITS[dtype] and (CLASS[to] == "c") == (CLASS[dtype] == "c"):
                yield Case(f"bitcast to {NAMES[to]}", op, [a], a.view(to))
    elif name == "complex":
        if BITS[dtype] >= 32:
            yield Case(name, op, [a, b], np.stack([a, b], -1).view(f"c{2 * a.itemsize}")[:, 0])
    elif name == "where":
        condition = np.random.default_rng(1).random(COUNT) < 0.5
        yield Case(name, op, [condition, a, b], np.where(condition, a, b))
    elif name == "clamp":
        inner = np.unique(a[np.isfinite(widen(a))])
        low, high = inner[len(inner) // 3], inner[2 * len(inner) // 3]
        suffix = "" if dtype == np.bool_ else f" : {NAMES[dtype]}"
        attributes = f"<{{min = {literal(low)}{suffix}, max = {literal(high)}{suffix}}}>"
        raised = np.ma.getdata(arithmetic("maximum", [a, np.full_like(a, low)])["expected"])
        yield Case(
            name,
            op,
            [a],
            attributes=attributes,
            **arithmetic("minimum", [raised, np.full_like(a, high)]),
        )
    else:
        values = {"una": [a], "bin": [a, b], "ter": [a, b, np.roll(a, 7)]}[
            TABLE[name]["family"][:3]
        ]
        yield Case(name, op, values, **arithmetic(name, values))


@functools.cache
def cases(dtype):
    rows = [name for name, row in TABLE.items() if CLASS[dtype] in row["types"]]
    return [
        case for name in rows if name not in SPECIAL_FUNCTIONS for case in row_cases(name, dtype)
    ]


@pytest.mark.parametrize(
    ("type_name", "mode"),
    [(name, mode) for name in TYPES for mode in MODES if mode != "avx2" or name in COMMON],
)
def test_every_op(type_name, mode):
    Suite.of_ops(cases(TYPES[type_name])).check(mode)


@pytest.mark.parametrize("type_name", ["i32", "f32", "complex<f32>"])
def test_each_row_means_its_stablehlo_op(type_name):
    named = [(case, TABLE.get(case.name, {}).get("source")) for case in cases(TYPES[type_name])]
    Suite.of_ops(replace(case, op=source) for case, source in named if source).check("ttnn")


@pytest.mark.parametrize("mode", MODES)
def test_shapes_and_implicit_broadcasts(mode, rng):
    pairs = [((n,), (n,)) for n in (1, 2, 7, 15, 16, 17, 63, 65, 200_003)]
    pairs += [((), ()), ((0, 3), (3,)), ((5, 19), ()), ((5, 19), (19,)), ((5, 1), (1, 19))]
    pairs += [((3, 1, 5), (7, 1)), ((301, 401), (301, 1)), ((20_011, 3), (3,))]

    def case(dtype, shapes):
        a, b = (random_values(rng, dtype, shape) for shape in shapes)
        return Case(f"{a.dtype} {shapes}", "ttir.subtract", [a, b], np.asarray(a - b))

    Suite.of_ops(itertools.starmap(case, itertools.product([np.int8, np.float32], pairs))).check(
        mode
    )
