"""Every row of elementwise.toml, for every element type that it takes."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest

from elements import (
    BITS,
    CLASS,
    NAMES,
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
from references import (
    EXACT,
    INTEGER,
    PREDICATES,
    ROUNDED_IF_COMPLEX,
    SPECIAL_FUNCTIONS,
    TABLE,
    TRANSCENDENTAL,
    arity,
)

COUNT = 1543  # A prime, so every vector width leaves a tail.
COMMON = ["i1", "i8", "ui8", "i32", "i64", "ui64", "f8E4M3FN", "bf16", "f16", "f32", "f64"]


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
    known = PREDICATES | (INTEGER if CLASS[dtype] in "bsu" else EXACT | TRANSCENDENTAL)
    assert name in known, f"references.py lacks {name} of {NAMES[dtype]}"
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
    """The cases of one row, as TTIR, for one type."""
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
        values = [a, b, np.roll(a, 7)][: arity(name)]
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


def source_cases(is_wanted):
    """Each row's case in f32, or else in i32, with the op that it comes from."""
    by_name = {case.name: case for name in ("i32", "f32") for case in cases(TYPES[name])}
    for name, row in TABLE.items():
        if name in by_name and "source" in row and is_wanted(name, row):
            yield by_name[name], row["source"].partition(".")[2]


def test_each_binary_row_has_a_broadcasting_op():
    chosen = source_cases(lambda name, _: arity(name) == 2)
    Suite.of_ops(replace(case, op=f"chlo.broadcast_{op}") for case, op in chosen).check("ttnn")


def test_each_chlo_row_is_a_custom_call():
    chosen = source_cases(lambda _, row: row["source"].startswith("chlo."))
    Suite.of_ops(
        replace(case, op="stablehlo.custom_call", attributes=f'{{call_target_name = "mhlo.{op}"}}')
        for case, op in chosen
    ).check("ttnn")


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
