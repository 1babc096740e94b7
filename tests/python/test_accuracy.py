"""The kernels' own polynomials, on far more floats than the harness gives them."""

import ctypes
import os

import numpy as np
import pytest

import tenon
from references import TRANSCENDENTAL, arity

FUNCTIONS = {name: function for name, function in TRANSCENDENTAL.items() if arity(name) == 1}
STEP = int(os.environ.get("TENON_FLOAT_STEP", "2039"))


@pytest.mark.parametrize("cpu", ["", "haswell"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_three_ulp(name, cpu):
    x = np.arange(0, 2**32, STEP, dtype=np.uint32).view(np.float32)
    kind = f"tensor<{x.size}xf32>"
    source = f"""func.func @main(%x: {kind}) -> {kind} {{
      %y = "ttir.{name}"(%x) : ({kind}) -> {kind}
      return %y : {kind} }}"""
    assert_close(tenon.compile(source, cpu=cpu)(x), FUNCTIONS[name](x.astype(np.float64)))


@pytest.mark.parametrize("constant", [False, True])
def test_powers_within_three_ulp(constant):
    specials = [0, 1, np.inf, np.nan]
    x = np.arange(0, 2**32, 20 * STEP + 1, dtype=np.uint32).view(np.float32)
    x = np.concatenate(
        [x, specials, np.negative(specials), 1 + np.arange(-99, 99) / 2**23], dtype="f4"
    )
    kind = f"tensor<{x.size}xf32>"
    source = f"""func.func @main(%x: {kind}, %y: tensor<f32>) -> {kind} {{
      %z = "ttir.pow"(%x, %y) : ({kind}, tensor<f32>) -> {kind}
      return %z : {kind} }}"""
    for y in np.outer([*specials, 0.5, 2, 3, 2.4, 37, 2**23 + 1, 1e30], [1, -1]).astype("f4").flat:
        program = tenon.compile(source, {"arg1": y} if constant else {})
        # Against an array of exponents, NumPy takes no short cuts such as a square root.
        true = np.power(x.astype("f8") + -0.0, np.full(x.size, y, "f8"))
        actual = program(x) if constant else program(x, y)
        assert_close(actual, true)


def doubles(seed):
    """Of every magnitude, densely where functions change their formula, and the special ones."""
    rng = np.random.default_rng(seed)
    count = 2**32 // STEP // 100
    anywhere = rng.integers(0, 2**64, count, np.uint64).view(np.float64)
    spread = rng.standard_normal(4 * count) * 10 ** rng.uniform(-2, 3, 4 * count)
    near_one = 1 + rng.standard_normal(count) * 10 ** rng.uniform(-16, 0, count)
    quarter_turns = rng.integers(0, 2**29, count) * (np.pi / 2)
    specials = rng.choice([0, 1, 5e-324, 709.78, 745.1, np.inf, np.nan], count)
    x = np.concatenate([anywhere, spread, near_one, quarter_turns, specials])
    return rng.permutation(x) * rng.choice([-1, 1], x.size)


def in_extended(name, *operands):
    wide = [x.astype(np.longdouble) for x in operands]
    if name not in ("erf", "erfc"):
        return (np.power if name == "pow" else TRANSCENDENTAL[name])(*wide)
    function = getattr(ctypes.CDLL("libm.so.6"), name + "l")
    function.restype = ctypes.c_longdouble  # ctypes rounds it to the nearest double.
    return np.array([function(ctypes.c_longdouble(x)) for x in operands[0]])


@pytest.mark.parametrize("name", TRANSCENDENTAL)
def test_doubles_within_three_ulp(name):
    operands = [doubles(seed) for seed in range(arity(name))]
    if name == "pow":
        operands = [abs(operands[0]), np.fmod(operands[1], 70)]
    kind = f"tensor<{operands[0].size}xf64>"
    names = ["%x", "%y"][: len(operands)]
    source = f"""func.func @main({", ".join(f"{each}: {kind}" for each in names)}) -> {kind} {{
      %z = "ttir.{name}"({", ".join(names)}) : ({", ".join([kind] * len(names))}) -> {kind}
      return %z : {kind} }}"""
    true = in_extended(name, *operands)
    for cpu in "", "haswell":
        assert_close(tenon.compile(source, cpu=cpu)(*operands), true)


def assert_close(actual, true):
    rounded = true.astype(actual.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(actual[finite]), np.signbit(rounded[finite]))
    errors = (abs(actual - true) / np.spacing(abs(rounded)))[finite]
    assert errors.max(initial=0) <= 3
