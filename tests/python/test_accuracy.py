"""The kernels' own polynomials, on far more floats than the harness gives them."""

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


def assert_close(actual, true):
    rounded = true.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(actual[finite]), np.signbit(rounded[finite]))
    errors = (abs(actual - true) / np.spacing(abs(rounded)))[finite]
    assert errors.max(initial=0) <= 3
