"""The ops that give just what the host does, on every pair of extreme values."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import tenon
from elements import NAMES
from programs import (
    BF16,
    BOOL,
    F32,
    I32,
    U32,
    assert_matches,
    commands_run,
    extremes,
    inspect,
    on_host,
    one_op,
    values,
)

each_type = pytest.mark.parametrize("dtype", [F32, BF16, I32, U32], ids=NAMES.get)


def check(on_device, name, operands, dtype, attributes=""):
    result = np.empty(np.broadcast_shapes(*(x.shape for x in operands)), dtype)
    program = one_op(name, operands, result, attributes)
    assert not on_host(program)
    assert_matches(on_device(program)(*operands), program(*operands), exactly=True)


@each_type
@pytest.mark.parametrize("name", ["maximum", "minimum", "eq", "ne", "lt", "le", "gt", "ge"])
def test_order(on_device, name, dtype):
    x = extremes(dtype)
    check(on_device, name, [x[:, None], x], dtype if name.endswith("mum") else BOOL)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (F32, "-1.2345678 : f32", "6.0 : f32"),
        (F32, "0.0 : f32", "0x7F800000 : f32"),
        (BF16, "0.0 : f32", "6.0 : f32"),
        (BF16, "0xFF800000 : f32", "1.0 : f32"),
        (I32, "-16777217 : i32", "2147483646 : i32"),
        (I32, "-2147483648 : i32", "-2 : i32"),
        (U32, "16777217 : i64", "4294967294 : i64"),
    ],
    ids=str,
)
def test_clamp_to_numbers(on_device, dtype, low, high):
    check(on_device, "clamp", [extremes(dtype)], dtype, f"min = {low}, max = {high}")


@each_type
def test_clamp_to_tensors(on_device, dtype):
    x = extremes(dtype)
    check(on_device, "clamp_tensor", [x, x[:, None], x[:, None, None]], dtype)


@each_type
def test_where(on_device, dtype):
    x = extremes(dtype)
    check(on_device, "where", [values(BOOL, x.size, x.size), x[:, None], x], dtype)


@pytest.mark.parametrize("name", ["neg", "abs", "sign", "bitwise_not"])
def test_a_function_of_one_integer(on_device, name):
    check(on_device, name, [extremes(I32)], I32)


@pytest.mark.parametrize("name", ["add", "subtract", "bitwise_and", "bitwise_or", "bitwise_xor"])
def test_a_function_of_two_integers(on_device, name):
    check(on_device, name, [extremes(I32)[:, None], extremes(I32)], I32)


@pytest.mark.parametrize(
    ("source", "target"),
    [(F32, I32), (BF16, I32), (I32, F32), (I32, BOOL), (F32, BOOL), (BF16, BOOL)],
    ids=NAMES.get,
)
def test_a_cast(on_device, source, target):
    check(on_device, "typecast", [extremes(source)], target)


def test_tanh_reaches_its_limits(on_device):
    x = np.concatenate([extremes(F32), np.linspace(-6, 6, 49, dtype=F32)])
    program = one_op("tanh", [x], x)
    assert not on_host(program)
    assert_matches(on_device(program)(x), np.tanh(x))


CLAMP_PROGRAMS = sorted(Path(os.environ.get("CORPUS", "")).glob("numerics/stablehlo/clamp_*.mlir"))
CONSTANT = re.compile(r"(%\w+) = stablehlo.constant (dense<.*>) : (tensor<.*>)")
CHECK = re.compile(r"check\.\w+ (%\w+), (dense<.*>) : (tensor<.*?>).*")


def value_of(elements, type):
    text = f"""func.func @main() -> {type} {{
        %x = stablehlo.constant {elements} : {type}
        return %x : {type} }}"""
    return tenon.compile(text, target="ttnn")()


@pytest.mark.parametrize("bounds", ["constant", "given"])
@pytest.mark.parametrize("path", CLAMP_PROGRAMS, ids=lambda path: path.stem)
def test_a_clamp_program_of_the_corpus(on_device, path, bounds):
    """Its constants become arguments, which cannot be folded, and its checks become results."""
    body = path.read_text().split("@main() {")[1].split("func.return")[0]
    clamped = set(re.findall(r"stablehlo.clamp %\w+, (%\w+)", body))
    given = [each for each in CONSTANT.findall(body) if bounds == "given" or each[0] in clamped]
    checked = CHECK.findall(body)
    for name, elements, type in given:
        body = body.replace(f"{name} = stablehlo.constant {elements} : {type}", "")
    types = ", ".join(type for _, _, type in checked)
    arguments = ", ".join(f"{name}: {type}" for name, _, type in given)
    program = tenon.compile(
        f"""func.func @main({arguments}) -> ({types}) {{
          {CHECK.sub("", body)}
          return {", ".join(name for name, _, _ in checked)} : {types} }}""",
        target="ttnn",
    )
    assert given and checked
    for command in commands_run(inspect(program)["commands"]):
        has_its_types = not re.search("f16|f64|i64", str(command).replace("bf16", ""))
        assert command["runs_on"] == "device" or not has_its_types
    results = on_device(program)(*(value_of(*each[1:]) for each in given))
    expected = [value_of(*each[1:]) for each in checked]
    results = results if len(checked) > 1 else [results]
    if "bitcast_convert" in body:
        # That shows the sign of a zero, which the device need not keep.
        results, expected = ([x.view(F32) for x in each] for each in (results, expected))
    assert_matches(results, expected, exactly=True)
