"""Each workaround gives the host's result, and TT-NN does not without it."""

import subprocess

import numpy as np
import pytest

import mock_device
import tenon
from elements import ROOT
from programs import BF16, BOOL, F32, I32, assert_matches, extremes, inspect, one_op, values

X, ROWS, INTEGERS = values(F32, 3, 34), values(F32, 3, 1), extremes(I32)
FLOATS, HALVES = extremes(F32), extremes(BF16)
POOL = (
    "kernel = [3, 3], stride = [2, 2], padding = [1, 1, 1, 1], dilation = [1, 1], ceil_mode = false"
)
LARGE = "min = -300000001 : i32, max = 300000001 : i32"
# The op, its operands, an array like its result, and its attributes.
CASES = {
    "clamp-nan": ("clamp", [FLOATS], FLOATS, "min = -1.0, max = 1.0"),
    "integer-clamp": ("clamp", [INTEGERS], INTEGERS, LARGE),
    "bf16-nan": ("where", [values(BOOL, 16), HALVES, HALVES[::-1]], HALVES, ""),
    "integer-casts": ("typecast", [FLOATS], np.empty(16, I32), ""),
    "integer-signs": ("neg", [INTEGERS], INTEGERS, ""),
    "integer-ops": ("minimum", [INTEGERS, INTEGERS[::-1]], INTEGERS, ""),
    "subtracting-comparisons": ("eq", [FLOATS, FLOATS], np.empty(16, BOOL), ""),
    "composite-binary": ("cbrt", [X], X, ""),
    "coarse-functions": ("tanh", [X], X, ""),
    "stalled-functions": ("bitwise_not", [INTEGERS], INTEGERS, ""),
    "padded-norms": ("layer_norm", [X + 1], X, "normalized_shape = [34]"),
    "odd-bf16-rows": (
        "broadcast",
        [ROWS.astype(BF16)],
        values(BF16, 3, 5),
        "broadcast_dimensions = [1, 5]",
    ),
    "narrowing-layouts": ("broadcast", [ROWS * 1e6], X, "broadcast_dimensions = [1, 34]"),
    "broadcast": ("div", [X, ROWS + 3], X, ""),
    "legacy-binary": ("subtract", [X, -X], X, ""),
    "separate-bias": ("linear", [X * 1e6, X.T.copy(), ROWS[:, 0]], X[:, :3], ""),
    "coarse-maximum": ("softmax", [X * 0 - 1e9], X, "dimension = 1"),
    "window-padding": ("max_pool2d", [values(BF16, 1, 8, 8, 32)], values(BF16, 1, 4, 4, 32), POOL),
}


def test_each_has_a_case():
    listing = subprocess.check_output([ROOT / "build/bin/tenon", "workarounds"], text=True)
    assert {line for line in listing.splitlines() if not line.startswith(" ")} == CASES.keys()


@pytest.mark.parametrize("name", CASES)
def test_it_hides_a_defect(on_device, name):
    program, operands = one_op(*CASES[name]), CASES[name][1]
    expected = program(*operands)
    assert_matches(on_device(program)(*operands), expected)
    if not any(name in each["workarounds"] for each in inspect(program)["commands"]):
        pytest.skip("this release does not need it")
    if mock_device.is_in_use():
        pytest.skip("a mock cannot show a wrong value")
    without = on_device(program, name)
    with pytest.raises((AssertionError, tenon.Error)) as defect:
        assert_matches(without(*operands), expected)
    assert defect.type is AssertionError or " from <string>:2:16, on the device: " in str(
        defect.value
    )


def test_a_broadcast_operand_may_come_first(on_device):
    """tt-metal's issue 13566, which needs no workaround any more."""
    assert_matches(on_device(one_op("add", [X[:1], X], X), "broadcast")(X[:1], X), X[:1] + X)
