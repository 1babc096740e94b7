"""Each limit is named when a model passes it, and sizes beyond 32 bits work."""

import os
import subprocess

import numpy as np
import pytest
from safetensors.numpy import save_file

import tenon

large = pytest.mark.skipif(not os.getenv("TENON_EXHAUSTIVE"), reason="run `make test-large`")
T = "tensor<f32>"


def negation(shape):
    t = f"tensor<{''.join(f'{size}x' for size in shape)}f32>"
    return f"func.func @main(%x: {t}) -> {t} {{ %y = stablehlo.negate %x : {t} return %y : {t} }}"


def calls(depth, width):
    """Functions that each call the next `width` times."""
    text = negation([]).replace("@main", f"private @f{depth}")
    for level in range(depth):
        body = "".join(
            f"%{i + 1} = call @f{level + 1}(%{i}) : ({T}) -> {T}\n" for i in range(width)
        )
        name = f"private @f{level}" if level else "@main"
        text += f"func.func {name}(%0: {T}) -> {T} {{ {body} return %{width} : {T} }}\n"
    return text


def aliases(depth, width):
    text = "#a0 = 1\n" + "".join(
        f"#a{i + 1} = [{', '.join([f'#a{i}'] * width)}]\n" for i in range(depth)
    )
    return text + f"func.func @main() attributes {{x.y = #a{depth}}} {{ return }}"


def nested_reductions(depth):
    """Each is the body of the next."""
    body = f"%y0 = stablehlo.add %p0, %q0 : {T}"
    for i in range(1, depth + 1):
        body = f"""%w{i} = stablehlo.broadcast_in_dim %p{i}, dims = [] : ({T}) -> tensor<2xf32>
          %y{i} = "stablehlo.reduce"(%w{i}, %q{i}) ({{ ^bb0(%p{i - 1}: {T}, %q{i - 1}: {T}):
            {body}
            stablehlo.return %y{i - 1} : {T}
          }}) {{dimensions = array<i64: 0>}} : (tensor<2xf32>, {T}) -> {T}"""
    return f"func.func @main(%p{i}: {T}, %q{i}: {T}) -> {T} {{ {body} return %y{i} : {T} }}"


def one_op_on_each(op, types):
    arguments = ", ".join(f"%x{i}: {t}" for i, t in enumerate(types))
    body = "".join(f"%y{i} = stablehlo.{op} %x{i} : {t}\n" for i, t in enumerate(types))
    results, listed = ", ".join(f"%y{i}" for i in range(len(types))), ", ".join(types)
    return f"func.func @main({arguments}) -> ({listed}) {{ {body} return {results} : {listed} }}"


def distinct_tangents(count):
    return one_op_on_each("tan", [f"tensor<{size + 100}xf32>" for size in range(count)])


LONG_SHAPE = """func.func @main() -> tensor<?xi32> {
  %i = stablehlo.iota dim = 0 : tensor<4000000000xi32>
  %0 = stablehlo.constant dense<0> : tensor<i32>
  %m = stablehlo.reduce(%i init: %0) applies stablehlo.maximum across dimensions = [0]
      : (tensor<4000000000xi32>, tensor<i32>) -> tensor<i32>
  %s = stablehlo.reshape %m : (tensor<i32>) -> tensor<1xi32>
  %y = stablehlo.dynamic_iota %s, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}"""
PAST = {
    "rank, 65, is above 64": negation([1] * 65),
    r"reaches 2\^56": negation([2**28, 2**28]),
    "brackets are nested more than 200": "module {" * 100_000,
    "calls nest more than 200": calls(5000, 1),
    "inlined, the model has more than 1000000 ops": calls(6, 11),
    "expanded, the model has more than 1000000 ops": nested_reductions(40),
    "kernels have more than 2000000 instructions": distinct_tangents(9000),
    "nests more than 4000": aliases(20_000, 1),
    "more than 4194304 parts": aliases(60, 2),
    "more than 1048576 results": f"func.func @main() -> {T} {{ return %x#4000000000 : {T} }}",
    "folded constant of more than 16777216": LONG_SHAPE,
}


@pytest.mark.parametrize("message", PAST)
def test_a_limit_is_named(message):
    with pytest.raises(tenon.Error, match=f"{message}.*which is the limit"):
        tenon.compile(PAST[message])


def test_models_within_the_limits_run(target):
    assert tenon.compile(negation([1] * 64), target=target)(np.ones([1] * 64, "f4")).item() == -1
    assert tenon.compile(calls(190, 1), target=target)(np.float32(2)) == -2


def test_memory_is_linear_in_the_number_of_arguments(tmp_path):
    (tmp_path / "m.mlir").write_text(one_op_on_each("negate", [T] * 20_000))
    command = ["tenon", "compile", tmp_path / "m.mlir", "-o", tmp_path / "m.tenon"]
    # A list of all arguments for each argument would take 3.2 GB.
    subprocess.run(["prlimit", f"--as={2**30}", *command], check=True)
    inputs = np.arange(20_000, dtype="f4")
    np.testing.assert_array_equal(tenon.load(tmp_path / "m.tenon")(*inputs), -inputs)


def test_a_vast_constant_is_left_to_the_run_and_its_memory_limit(target):
    t = f"tensor<{2**45}xi32>"
    model = f"func.func @main() -> {t} {{ %y = stablehlo.iota dim = 0 : {t} return %y : {t} }}"
    program = tenon.compile(model, target=target)
    with pytest.raises(tenon.Error, match=r"needs 1407\d{11} bytes.*--max-memory"):
        program()


def test_max_memory(cli, tmp_path):
    tenon.compile(negation([250_000])).save(path := tmp_path / "m.tenon")
    cli("run", path, "--random", "--max-memory", "3MB")
    assert "--max-memory" in cli("run", path, "--random", "--max-memory", "1MB", status=1).stderr
    with pytest.raises(tenon.Error, match="is 2000000"):
        tenon.load(path, max_memory=2_000_000)


@large
def test_a_tensor_of_more_than_2_to_the_31_elements(target):
    count = 2**31 + 1001
    t = f"tensor<{count}xi8>"
    model = f"""func.func @main(%x: {t}) -> ({t}, tensor<i8>) {{
      %r = stablehlo.reverse %x, dims = [0] : {t}
      %y = stablehlo.subtract %x, %r : {t}
      %0 = stablehlo.constant dense<0> : tensor<i8>
      %s = stablehlo.reduce(%x init: %0) applies stablehlo.add across dimensions = [0]
          : ({t}, tensor<i8>) -> tensor<i8>
      return %y, %s : {t}, tensor<i8> }}"""
    x = np.zeros(count, "i1")
    x[[3, -1]] = 5, 9
    y, total = tenon.compile(model, target=target)(x)
    assert (y[[0, 3, -4, -1]].tolist(), np.count_nonzero(y), total) == ([-9, 5, -5, 9], 4, 14)


@large
def test_more_than_4_gb_of_weights(target, cli, tmp_path):
    rows, columns = 16384, 24576
    x, w, y = f"tensor<1x{rows}xf32>", f"tensor<{rows}x{columns}xf32>", f"tensor<1x{columns}xf32>"
    body = "".join(
        f"%y{i} = stablehlo.dot_general %x, %w{i}, contracting_dims = [1] x [0]"
        f" : ({x}, {w}) -> {y}\n"
        for i in range(3)
    )
    (tmp_path / "m.mlir").write_text(
        f"""func.func @main(%x: {x}, %w0: {w}, %w1: {w}, %w2: {w}) -> ({y}, {y}, {y}) {{
        {body} return %y0, %y1, %y2 : {y}, {y}, {y} }}"""
    )
    weights = {f"arg{i}": np.zeros((rows, columns), "f4") for i in (1, 2, 3)}
    for number, weight in enumerate(weights.values()):
        weight[-1] = np.arange(columns) + number
    save_file(weights, tmp_path / "w")
    del weights, weight
    cli("compile", "m.mlir", "--weights", "w", "--target", target, "-o", "m.tenon", cwd=tmp_path)
    (tmp_path / "w").unlink()
    assert (tmp_path / "m.tenon").stat().st_size > 2**32
    program = tenon.load(tmp_path / "m.tenon", verify=True)
    (tmp_path / "m.tenon").unlink()
    for number, result in enumerate(program(np.ones((1, rows), "f4"))):
        np.testing.assert_array_equal(result[0], np.arange(columns) + number)


@large
def test_more_than_4_gb_in_an_npz_file(cli, tmp_path):
    x = np.zeros(1_100_000_000, "i4")
    x[-1] = 7
    np.savez_compressed(tmp_path / "x.npz", x)
    kind = f"tensor<{x.size}xi32>"
    model = f"func.func @main(%x: {kind}) -> {kind} {{ return %x : {kind} }}"
    cli("run", "-", "--input", "x.npz", "-o", "y.npz", input=model, cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "y.npz")["result0"], x)
    (tmp_path / "y.npz").unlink()
