"""Clamp keeps its bounds exact, through every layer."""

import numpy as np
import pytest
from jax import lax

from elements import special_values, widen
from harness import MODES, Case, lowered

BOUNDS = {
    "int8": [(-128, 127), (-127, 127), (5, -5)],
    "uint8": [(0, 255), (128, 254)],
    "int32": [(-(2**24) - 1, 2**24 + 1), (-(2**31), 2**31 - 2)],
    "int64": [(-(2**53) - 1, 2**53 + 1), (-(2**63) + 1, 2**63 - 2)],
    "uint64": [(2**63 + 1, 2**64 - 2)],
    "float16": [(-65504, 65504), (-np.inf, np.inf), (0.1, 6)],
    "bfloat16": [(-3.38e38, 3.38e38), (0.1, 6)],
    "float32": [
        (-3.4028235e38, 3.4028235e38),
        (-np.inf, np.inf),
        (-np.inf, 1),
        (2, 1),
        (np.nan, 1),
        (1, np.nan),
        (1e-45, 3e-45),
    ],
    "float64": [(0.1, 0.1 + 2**-55), (-1e300, 1e300), (5e-324, np.inf)],
}


def clamped(x, low, high):
    """Picks elements, so that nothing is rounded."""
    raised = np.where((widen(x) < widen(low)) | np.isnan(widen(low)), low, x)
    return np.where((widen(raised) > widen(high)) | np.isnan(widen(high)), high, raised)


def cases(rng):
    for name, pairs in BOUNDS.items():
        dtype = np.dtype(name)
        for pair in pairs:
            low, high = (np.array(bound, dtype) for bound in pair)
            bounds = np.array([low, high])
            step = bounds.view(f"u{dtype.itemsize}")
            x = np.concatenate(
                [special_values(dtype), bounds, (step + 1).view(dtype), (step - 1).view(dtype)]
            )
            label, expected = f"{name} {pair}", clamped(x, low, high)
            yield Case(
                f"scalar {label}",
                lambda x, low=low, high=high: lax.clamp(low, x, high),
                [x],
                expected,
            )
            yield Case(f"variable {label}", lax.clamp, [low, x, high], expected)

    x = special_values(np.dtype(np.float32))
    for inner, outer in [((1, 2), (3, 4)), ((3, 4), (1, 2)), ((1, 3), (2, 4)), ((1, 4), (2, 3))]:
        (a, b), (c, d) = np.float32([inner, outer])

        def twice(x, a=a, b=b, c=c, d=d):
            return lax.clamp(c, lax.clamp(a, x, b), d)

        yield Case(f"{inner} then {outer}", twice, [x], clamped(clamped(x, a, b), c, d))


@pytest.mark.parametrize("mode", MODES)
def test_clamp(mode):
    lowered(cases).check(mode)
