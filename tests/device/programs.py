"""Builds small TTIR programs, and holds the device to its tolerance."""

import json
import subprocess
import tempfile

import jax
import numpy as np

import mock_device
import tenon
from elements import ROOT, TYPES, tensor

# Of the largest magnitude in a float result. Integers and bools must be equal.
TOLERANCE = 2**-5
F32, BF16, I32, U32 = (TYPES[name] for name in ("f32", "bf16", "i32", "ui32"))
BOOL = np.dtype(bool)


def values(dtype, *shape, low=-2, high=2):
    generator = np.random.default_rng([*shape, int(low * 10) % 100])
    if dtype in (I32, U32):
        return generator.integers(0, 2**32, shape, U32).astype(dtype)
    numbers = generator.uniform(low, high, shape)
    return np.asarray(numbers > (low + high) / 2 if dtype == np.bool_ else numbers).astype(dtype)


def extremes(dtype):
    """The values at which ops go wrong, but for subnormals, which the device flushes."""
    if dtype in (I32, U32):
        near_zero = [-(2**24) - 1, -2, -1, 0, 1, 2**24, 2**24 + 1]
        return np.array([-(2**31), 1 - 2**31, *near_zero, 2**31 - 2, 2**31 - 1]).astype(dtype)
    sizes = np.array([np.nan, np.inf, 3.3e38, 2.0**31, 1.2345679, 1.2345678, 1e-30, 0])
    return np.concatenate([sizes, -sizes]).astype(dtype)


def compiled(function, *inputs):
    return tenon.compile(jax.jit(function).lower(*inputs).as_text(), target="ttnn")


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


def inspect(program, *flags):
    with tempfile.NamedTemporaryFile() as file:
        program.save(file.name)
        command = [ROOT / "build/bin/tenon", "inspect", "--json", *flags, file.name]
        return json.loads(subprocess.check_output(command))


def commands_run(commands):
    """With its body in place of each composite that the device declines."""
    for command in commands:
        if command["runs_on"] == "parts":
            yield from commands_run(command["blocks"][0])
        else:
            yield command


def on_host(program):
    """Why each command that the device does not take runs on the host."""
    commands = commands_run(inspect(program)["commands"])
    return [each["because"] for each in commands if each["runs_on"] == "host"]


def assert_matches(actual, expected, exactly=False):
    """A mock gives only zeros, of the right type and shape."""
    if isinstance(expected, tuple | list):
        for each, its_expected in zip(actual, expected, strict=True):
            assert_matches(each, its_expected, exactly)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if mock_device.is_in_use():
        return
    if expected.dtype in (F32, BF16):
        actual, expected = actual.astype(F32), expected.astype(F32)
        largest = abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, 0, 0 if exactly else TOLERANCE * largest)
    else:
        np.testing.assert_array_equal(actual, expected)
