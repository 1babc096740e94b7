"""Each workaround gives the host's result, and TT-NN does not without it."""

import subprocess

import numpy as np
import pytest

import tenon
from elements import ROOT
from programs import BF16, F32, I32, assert_matches, one_op, values

X, ROWS = values(F32, 3, 34), values(F32, 3, 1)
BOUNDS = "min = -1.0, max = 1.0"
POOL = (
    "kernel = [3, 3], stride = [2, 2], padding = [1, 1, 1, 1], dilation = [1, 1], ceil_mode = false"
)
LARGE = "min = -300000001 : i32, max = 300000001 : i32"
# The op, its operands, an array like its result, and its attributes.
CASES = {
    "clamp-nan": ("clamp", [np.where(X > 1.5, np.nan, X)], X, BOUNDS),
    "integer-clamp": ("clamp", [values(I32, 3, 34)], values(I32, 3, 34), LARGE),
    "coarse-functions": ("tanh", [X], X, ""),
    "window-padding": ("max_pool2d", [values(BF16, 1, 8, 8, 32)], values(BF16, 1, 4, 4, 32), POOL),
    "broadcast": ("maximum", [X, ROWS], X, ""),
    "legacy-binary": ("subtract", [X, -X], X, ""),
    "composite-binary": ("cbrt", [X], X, ""),
    "odd-bf16-rows": (
        "broadcast",
        [ROWS.astype(BF16)],
        values(BF16, 3, 5),
        "broadcast_dimensions = [1, 5]",
    ),
    "stalled-functions": ("sigmoid", [X], X, ""),
}


def test_each_has_a_case():
    listing = subprocess.check_output([ROOT / "build/bin/tenon", "workarounds"], text=True)
    assert {line for line in listing.splitlines() if not line.startswith(" ")} == CASES.keys()


@pytest.mark.parametrize("name", CASES)
def test_it_hides_a_defect(on_device, name):
    program, operands = one_op(*CASES[name]), CASES[name][1]
    expected = program(*operands)
    assert_matches(on_device(program)(*operands), expected)
    without = on_device(program, name)
    with pytest.raises((AssertionError, tenon.Error)) as defect:
        assert_matches(without(*operands), expected)
    assert defect.type is AssertionError or " from <string>:2:16, on the device: " in str(
        defect.value
    )


def test_a_broadcast_operand_may_come_first(on_device):
    """tt-metal's issue 13566, which needs no workaround any more."""
    assert_matches(on_device(one_op("add", [X[:1], X], X), "broadcast")(X[:1], X), X[:1] + X)
