"""Builds small TTIR programs, and holds the device to its tolerance."""

import json
import subprocess
import tempfile

import numpy as np

import tenon
from elements import ROOT, TYPES, tensor

# Of the largest magnitude in a float result. Integers and bools must be equal.
TOLERANCE = 2**-5
F32, BF16, I32 = TYPES["f32"], TYPES["bf16"], TYPES["i32"]


def values(dtype, *shape, low=-2, high=2):
    generator = np.random.default_rng([*shape, int(low * 10) % 100])
    if dtype == I32:
        return generator.integers(-(2**29), 2**29, shape, I32)
    numbers = generator.uniform(low, high, shape)
    return np.asarray(numbers > (low + high) / 2 if dtype == np.bool_ else numbers).astype(dtype)


def one_op(name, operands, result, attributes=""):
    """`result` is an array of the result's type."""
    names, types = [f"%x{i}" for i in range(len(operands))], [tensor(x) for x in operands]
    arguments = ", ".join(map(": ".join, zip(names, types, strict=True)))
    return tenon.compile(
        f"""func.func @main({arguments}) -> {tensor(result)} {{
          %y = "ttir.{name}"({", ".join(names)}) {{{attributes}}}
              : ({", ".join(types)}) -> {tensor(result)}
          return %y : {tensor(result)} }}""",
        target="ttnn",
    )


def on_host(program):
    """Why each command that the device does not take runs on the host."""
    with tempfile.NamedTemporaryFile() as file:
        program.save(file.name)
        text = subprocess.check_output([ROOT / "build/bin/tenon", "inspect", "--json", file.name])
    return [each["because"] for each in json.loads(text)["commands"] if each["runs_on"] == "host"]


def assert_matches(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype in (F32, BF16):
        actual, expected = actual.astype(F32), expected.astype(F32)
        np.testing.assert_allclose(actual, expected, 0, TOLERANCE * np.nanmax(abs(expected)))
    else:
        np.testing.assert_array_equal(actual, expected)
