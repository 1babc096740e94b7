"""The kernels' own polynomials, on far more floats than the harness gives them."""

import os

import numpy as np
import pytest
from scipy import special

import tenon

FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "expm1": np.expm1,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "erf": special.erf,
    "erfc": special.erfc,
}
STEP = int(os.environ.get("TENON_FLOAT_STEP", "2039"))


@pytest.mark.parametrize("cpu", ["", "haswell"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_three_ulp(name, cpu):
    x = np.arange(0, 2**32, STEP, dtype=np.uint32).view(np.float32)
    kind = f"tensor<{x.size}xf32>"
    source = f"""func.func @main(%x: {kind}) -> {kind} {{
      %y = "ttir.{name}"(%x) : ({kind}) -> {kind}
      return %y : {kind} }}"""
    actual, true = tenon.compile(source, cpu=cpu)(x), FUNCTIONS[name](x.astype(np.float64))
    rounded = true.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    assert (abs(actual - true) / np.spacing(abs(rounded)))[finite].max() <= 3
