"""Seeded cases for every TOSA operator, over the types of its profiles and extensions."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from elements import TYPES, integer_range, literal, random_values, special_values

FLOATS, EIGHTS = ["f32", "f16", "bf16"], ["f8E4M3FN", "f8E5M2"]
INTEGERS = ["i8", "i16", "i32"]
NAN_MODES = [f"nan_mode = #tosa.nan_mode<{mode}>" for mode in ("PROPAGATE", "IGNORE")]


@dataclass
class Const:
    value: np.ndarray


@dataclass
class Case:
    op: str
    operands: list  # An array is an input, a Const a constant, and a list a !tosa.shape.
    element: str  # Of the results. An i48, here and among the operands, is held in an i64.
    rank: int
    attributes: str = ""
    results: int = 1
    # Without either, the result is exact. Otherwise it is compared with the reference's in f64.
    ulps: float | None = None
    terms: int | None = None  # Of a sum, whose error may be that many roundings of the magnitudes.


def values(rng, element, *shape, limit=None):
    if limit:
        return rng.integers(-limit, limit, shape).astype(TYPES[element.replace("48", "64")])
    return random_values(rng, TYPES[element], shape)


def awkward(rng, element, *shape):
    """Special values among random ones. TOSA lets an implementation flush subnormals."""
    x, special = values(rng, element, *shape), special_values(TYPES[element])
    if element[0] != "i":
        tiny = abs(special.astype(np.float64))
        special = special[~((tiny > 0) & (tiny < 1e-3))]
    return np.where(rng.random(shape) < 0.4, rng.choice(special, shape), x)


def one(element, value=0):
    return Const(np.array([value]).astype(TYPES[element.replace("48", "64")]))


def zero_point(rng, element):
    return one(element, rng.integers(-128, 128) if element == "i8" else 0)


def ints(**lists):
    return ", ".join(f"{key} = array<i64: {str(list(x))[1:-1]}>" for key, x in lists.items())


def unary(rng):
    for t in FLOATS:
        x = awkward(rng, t, 3, 37)
        for op in "abs", "ceil", "floor":
            yield Case(op, [x], t, 2)
        yield Case("negate", [x, one(t), one(t)], t, 2)
        x = values(rng, t, 3, 37)
        limits = {"exp": 3, "tanh": 3, "erf": 3, "sigmoid": 2, "sin": 1, "cos": 1, "reciprocal": 1}
        for op, ulps in (limits | {"log": 3, "rsqrt": 2}).items():
            yield Case(op, [x if op in limits else abs(x)], t, 2, ulps=ulps if t == "f32" else 1)
    for t in INTEGERS:
        x = np.maximum(awkward(rng, t, 70), integer_range(TYPES[t])[0] + (t == "i32"))
        yield Case("bitwise_not", [x], t, 1)
        yield Case("negate", [x, zero_point(rng, t), zero_point(rng, t)], t, 1)
    yield Case("abs", [x], "i32", 1)
    yield Case("clz", [x >> rng.integers(32, size=70, dtype=np.int32)], "i32", 1)
    yield Case("logical_not", [values(rng, "i1", 19)], "i1", 1)
    for t, mode in product(["i8", "i16", *FLOATS], NAN_MODES):
        low, high = (literal(x) for x in np.sort(values(rng, t, 2).astype(float)).astype(TYPES[t]))
        bounds = f"min_val = {low} : {t}, max_val = {high} : {t}, {mode}"
        yield Case("clamp", [awkward(rng, t, 70)], t, 1, bounds)


def binary(rng):
    def pair(draw, t, **options):
        return [draw(rng, t, 3, 1, 21, **options), draw(rng, t, 1, 5, 21, **options)]

    for t in FLOATS:
        for op in "add", "sub":
            yield Case(op, pair(values, t), t, 3, ulps=0.5)
        yield Case("mul", [*pair(values, t), one("i8")], t, 3, ulps=0.5)
        base, exponent = pair(values, t)
        yield Case("pow", [abs(base), exponent], t, 3, ulps=1)
    for t in ["i32", *FLOATS]:
        for op in "equal", "greater", "greater_equal":
            yield Case(op, pair(awkward, t), "i1", 3)
        for op, mode in product(["maximum", "minimum"], NAN_MODES):
            yield Case(op, pair(awkward, t), t, 3, mode)
    for t in ["i1", *INTEGERS, *FLOATS]:
        yield Case("select", [values(rng, "i1", 3, 5, 1), *pair(values, t)], t, 3)
    for t in INTEGERS:
        for op in "bitwise_and", "bitwise_or", "bitwise_xor":
            yield Case(op, pair(awkward, t), t, 3)
        shifted = [awkward(rng, t, 9, 21), rng.integers(int(t[1:]), size=(9, 21), dtype=TYPES[t])]
        for op in "logical_left_shift", "logical_right_shift":
            yield Case(op, shifted, t, 2)
        for rounds in "true", "false":
            yield Case("arithmetic_right_shift", shifted, t, 2, f"round = {rounds}")
        yield Case("mul", [*pair(awkward, t), one("i8")], "i32", 3)
    for shift, limit in (1, 2**15), (17, 2**23), (32, 2**31), (62, 2**31):
        yield Case("mul", [*pair(values, "i32", limit=limit), one("i8", shift)], "i32", 3)
    for op in "add", "sub":
        yield Case(op, pair(values, "i32", limit=2**30), "i32", 3)
    divisor = values(rng, "i32", 1, 21, limit=99) * 2 + 1
    yield Case("intdiv", [values(rng, "i32", 5, 21, limit=2**30), divisor], "i32", 2)
    for op in "logical_and", "logical_or", "logical_xor":
        yield Case(op, pair(values, "i1"), "i1", 3)


def casts(rng):
    pairs = [(a, b) for a in ["i1", *INTEGERS] for b in ["i1", *INTEGERS] if a != b]
    for a, b in [*product(INTEGERS, FLOATS), *product(EIGHTS, FLOATS), ("f32", "f16")]:
        pairs += [(a, b), (b, a)]
    for a, b in [*pairs, ("f32", "bf16"), ("bf16", "f32")]:
        x = awkward(rng, a, 90)
        if a[0] != "i" and b[0] == "i":
            x = np.where(np.isnan(x), values(rng, a, 90), x)
        yield Case("cast", [x], b, 1)


def scaling(rng):
    def rescale(a, b, scale32, mode, channels, unsigned=""):
        shifts = rng.integers(*(33, 46) if scale32 else (16, 30), channels).astype(np.int8)
        if a in ("i8", "i16") and scale32:
            shifts -= 14
        if a == "i48":
            shifts += 20
        multipliers = rng.integers(2 ** (31 if scale32 else 15), size=channels)
        x = values(rng, a, 11, 19, limit={"i32": 2**19, "i48": 2**40}.get(a))
        flags = {"scale32": scale32, "per_channel": channels > 1}
        flags |= {f"{side}_unsigned": side == unsigned for side in ("input", "output")}
        text = ", ".join(f"{key} = {str(flag).lower()}" for key, flag in flags.items())
        zeros = [
            one(t, -32768) if t == "i16" and side == unsigned else zero_point(rng, t)
            for t, side in ((a, "input"), (b, "output"))
        ]
        scale = [Const(multipliers.astype("i4" if scale32 else "i2")), Const(shifts)]
        mode = f"rounding_mode = #tosa.rounding_mode<{mode}>"
        return Case("rescale", [x, *scale, *zeros], b, 2, f"{text}, {mode}")

    modes = [(True, "SINGLE_ROUND"), (True, "DOUBLE_ROUND"), (False, "SINGLE_ROUND")]
    for a, b, mode, channels in product(INTEGERS, INTEGERS, modes, [1, 19]):
        yield rescale(a, b, *mode, channels)
    for b in INTEGERS:
        yield rescale("i48", b, *modes[2], 19)
    for a, b, side in product(INTEGERS[:2], INTEGERS[:2], ["input", "output"]):
        yield rescale(a, b, *modes[1], 1, side)
    yield Case("table", [awkward(rng, "i8", 300), Const(values(rng, "i8", 256))], "i8", 1)
    table = Const(values(rng, "i16", 513, limit=2**14))
    yield Case("table", [awkward(rng, "i16", 300), table], "i32", 1)


def products(rng):
    # The input, weight, accumulator and result.
    modes = [("i8", "i8", "i32", "i32"), ("i8", "i4", "i32", "i32"), ("i16", "i8", "i48", "i48")]
    modes += [(t, t, "f32", t) for t in FLOATS] + [("f16", "f16", "f16", "f16")]
    modes += [(t, t, "f16", "f16") for t in EIGHTS]
    for (a, w, accumulator, out), variant in product(modes, range(3)):
        if variant and (a != w or a not in ("i8", "f32")):
            continue

        def conv(op, shape, weight, outputs, geometry, a=a, w=w, out=out, variant=variant,
                 accumulator=accumulator):  # fmt: skip
            kernel = values(rng, w, *weight)
            bias = values(rng, out, 1 if variant == 1 else outputs, limit=999 * (out[0] == "i"))
            zeros = [zero_point(rng, a), zero_point(rng, w) if variant == 1 else one(w)]
            operands = [values(rng, a, *shape), kernel if variant == 2 else Const(kernel)]
            attributes = f"{ints(**geometry)}, acc_type = {accumulator}"
            terms = None if out[0] == "i" else kernel.size // outputs + 1
            return Case(
                op, [*operands, Const(bias), *zeros], out, len(shape), attributes, 1, None, terms
            )

        window = {"pad": (1, 2, 0, 1), "stride": (2, 1), "dilation": (1, 2)}
        point = {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 1)}
        for channels, outputs in (3, 21), (8, 2):
            yield conv("conv2d", (2, 8, 7, channels), (outputs, 3, 2, channels), outputs, window)
        yield conv("conv2d", (1, 5, 7, 22), (70, 1, 1, 22), 70, point)
        for channels, multiple in (21, 1), (3, 2):
            weight = (3, 2, channels, multiple)
            yield conv("depthwise_conv2d", (2, 8, 7, channels), weight, channels * multiple, window)
        cube = {"pad": (1, 0, 0, 1, 2, 0), "stride": (1, 2, 1), "dilation": (2, 1, 1)}
        yield conv("conv3d", (1, 4, 5, 4, 3), (5, 2, 2, 3, 3), 5, cube)
        for pad in (0, 1, -1, 0), (-2, 2, 0, -1):
            spread = {"out_pad": pad, "stride": (2, 3)}
            yield conv("transpose_conv2d", (2, 4, 3, 5), (6, 3, 2, 5), 6, spread)

    outputs = {"i8": "i32", "i16": "i48", "bf16": "f32", "f16": "f16", "f32": "f32"}
    for t, out in [*outputs.items(), ("f16", "f32"), *product(EIGHTS, ["f16"])]:
        a, b, terms = (
            values(rng, t, 2, 9, 30),
            values(rng, t, 2, 30, 19),
            30 * (t[0] != "i") or None,
        )
        yield Case("matmul", [a, b, zero_point(rng, t), zero_point(rng, t)], out, 3, terms=terms)
        yield Case("matmul", [a, Const(b), zero_point(rng, t), one(t)], out, 3, terms=terms)


def reductions(rng):
    for axis in 0, 2:
        along = f"axis = {axis} : i32"
        for t, mode in product([*INTEGERS, *FLOATS], NAN_MODES):
            for op in "reduce_max", "reduce_min":
                yield Case(op, [awkward(rng, t, 2, 9, 21)], t, 3, f"{along}, {mode}")
        for t, mode in product(["i8", "i16", *FLOATS, *EIGHTS], NAN_MODES):
            yield Case("argmax", [awkward(rng, t, 2, 9, 21)], "i32", 2, f"{along}, {mode}")
        for op, share in ("reduce_all", 0.9), ("reduce_any", 0.1):
            yield Case(op, [rng.random((3, 9, 7)) < share], "i1", 3, along)
        yield Case("reduce_sum", [values(rng, "i32", 3, 4, 37, limit=2**25)], "i32", 3, along)
        for t in FLOATS:
            yield Case("reduce_sum", [values(rng, t, 3, 4, 37)], t, 3, along, terms=37)
            x = rng.uniform(0.5, 1.5, (3, 4, 7)).astype(TYPES[t])
            yield Case("reduce_product", [x], t, 3, along, terms=7)

    windows = [ints(kernel=(3, 2), stride=(2, 1), pad=(2, 1, 1, 1))]
    windows.append(ints(kernel=(8, 7), stride=(1, 1), pad=(0, 0, 0, 0)))
    for t, window in product(["i8", "i16", *FLOATS, *EIGHTS], windows):
        for mode in NAN_MODES:
            yield Case("max_pool2d", [awkward(rng, t, 2, 8, 7, 5)], t, 4, f"{window}, {mode}")
        accumulator = "i32" if t[0] == "i" else "f16" if t in EIGHTS else "f32"
        operands = [values(rng, t, 2, 8, 7, 19), zero_point(rng, t), zero_point(rng, t)]
        terms = None if t[0] == "i" else 56 if t == "f32" else 2
        yield Case("avg_pool2d", operands, t, 4, f"{window}, acc_type = {accumulator}", terms=terms)


def movement(rng):
    for t in ["i1", *INTEGERS, *FLOATS, *EIGHTS]:
        x = values(rng, t, 3, 4, 5)
        yield Case("concat", [x, values(rng, t, 3, 2, 5), x], t, 3, "axis = 1 : i32")
        yield Case("pad", [x, [1, 0, 0, 0, 2, 3], Const(values(rng, t, 1))], t, 3)
        yield Case("reshape", [x, [10, 6]], t, 2)
        yield Case("reverse", [x], t, 3, "axis = 1 : i32")
        yield Case("slice", [x, [1, 0, 2], [2, 3, 3]], t, 3)
        yield Case("tile", [x, [2, 1, 3]], t, 3)
        yield Case("transpose", [x], t, 3, "perms = array<i32: 2, 0, 1>")
        yield Case("identity", [x], t, 3)
        if t != "i1":
            yield Case("gather", [x, rng.integers(4, size=(3, 7), dtype=np.int32)], t, 3)
            rows = rng.permuted(np.tile(np.arange(4, dtype=np.int32), (3, 1)), axis=1)[:, :3]
            yield Case("scatter", [x, rows.copy(), values(rng, t, 3, 3, 5)], t, 3)


def images(rng):
    # The scale, the offset and the border.
    shapes = [([4, 2, 6, 2], [-1, -2], [1, 2]), ([3, 4, 7, 3], [1, -7], [-3, 0])]
    for t, geometry in product(["i8", "i16", *FLOATS], shapes):
        operands = [values(rng, t, 2, 5, 6, 3), *geometry]
        yield Case("resize", operands, t, 4, "mode = #tosa.resize_mode<NEAREST_NEIGHBOR>")
        out = {"i8": "i32", "i16": "i48"}.get(t, t)
        terms = None if t[0] == "i" else 16
        yield Case("resize", operands, out, 4, "mode = #tosa.resize_mode<BILINEAR>", terms=terms)
    for shape in (2, 8, 16), (1, 1, 4), (1, 2, 1):
        parts, terms = [values(rng, "f32", *shape) for _ in range(2)], shape[1] * shape[2]
        for inverse in "true", "false":
            yield Case("fft2d", parts, "f32", 3, f"inverse = {inverse}", 2, terms=2 * terms)
        yield Case("rfft2d", parts[:1], "f32", 3, "", 2, terms=terms)


FAMILIES = [unary, binary, casts, scaling, products, reductions, movement, images]
