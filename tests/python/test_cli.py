"""The `tenon` command: its files, its output and its exit status."""

import json
import os
import subprocess

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

MODEL = """
func.func @main(%x: tensor<2x3xf32>, %w: tensor<3x4xf32> loc("w")) -> (tensor<2x4xf32>, tensor<2x3xf32>) {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %1 = stablehlo.negate %x : tensor<2x3xf32>
  return %0, %1 : tensor<2x4xf32>, tensor<2x3xf32>
}"""  # noqa: E501
X, W = np.arange(6, dtype="f4").reshape(2, 3), np.arange(12, dtype="f4").reshape(3, 4)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    monkeypatch.chdir(folder)
    (folder / "m.mlir").write_text(MODEL)
    np.save("x.npy", X)
    save_file({"w": W}, "w.safetensors", metadata={"format": "np"})
    return folder


def test_compile_then_run(cli, target):
    cli("compile", "m.mlir", "--weights", "w.safetensors", "--target", target, "-o", "m.tenon")
    cli("run", "m.tenon", "--input", "x.npy", "--output", "y.safetensors", "--threads", 1)
    results = load_file("y.safetensors")
    np.testing.assert_array_equal(results["result0"], X @ W)
    np.testing.assert_array_equal(results["result1"], -X)


def test_the_stages_one_by_one(cli):
    passes = "--stablehlo-to-ttir-pipeline", "--ttir-to-ttnn-backend-pipeline"
    cli("m.mlir", *passes, "-o", "ttnn.mlir", tool="tenon-opt")
    cli("--ttnn-to-flatbuffer", "ttnn.mlir", "-o", "m.tenon", tool="tenon-translate")
    save_file({"arg0": X, "arg1": W}, "i.safetensors")
    cli("run", "m.tenon", "--inputs", "i.safetensors", "--output", "y.safetensors")
    np.testing.assert_array_equal(load_file("y.safetensors")["result0"], X @ W)


def test_printing_a_model_from_standard_input(cli):
    output = cli("run", "-", "--input", "x.npy", "--inputs", "w.safetensors", input=MODEL).stdout
    assert "result0: tensor<2x4xf32>" in output
    assert "56, 68, 80, 92" in output


def test_random_inputs_are_seeded(cli):
    first, again, other = (cli("run", "m.mlir", "--random", "--seed", s).stdout for s in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda x: x.astype(">f4")])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_as_numpy_writes_it(cli, layout, version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, layout(X), version)
    cli("run", "m.mlir", "--input", "x.npy", "--random", "--output", "y.safetensors")
    np.testing.assert_array_equal(load_file("y.safetensors")["result1"], -X)


@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_bf16_and_shapes_without_rows(cli, files, shape):
    kind = f"tensor<{''.join(f'{n}x' for n in shape)}bf16>"
    (files / "m.mlir").write_text(
        f"func.func @main(%x: {kind}) -> tensor<{kind[7:-5]}f32> {{"
        f"%0 = stablehlo.convert %x : ({kind}) -> tensor<{kind[7:-5]}f32>\n"
        f"return %0 : tensor<{kind[7:-5]}f32> }}"
    )
    save_file({"arg0": np.full(shape, 1.5, ml_dtypes.bfloat16)}, "i.safetensors")
    cli("run", "m.mlir", "--inputs", "i.safetensors", "--output", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), np.full(shape, 1.5, "f4"), strict=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run m.mlir --input x.npy", "argument arg1, a tensor<3x4xf32>, needs"),
        (
            "run m.mlir --input x.npy --input x.npy",
            "expected tensor<3x4xf32>, given tensor<2x3xf32>",
        ),
        ("run m.mlir --input x.npy --input x.npy --input x.npy", "expected 2 inputs"),
        ("run m.mlir --input f64.npy --random", "given tensor<2x3xf64>"),
        ("run m.mlir --input cut.npy --random", "cut.npy"),
        ("run m.mlir --input m.mlir --random", "not a .npy file"),
        ("run m.mlir --inputs cut.safetensors --random", "cut.safetensors"),
        ("run absent.tenon", "No such file"),
        ("run cut.tenon --random", "truncated"),
        ("run m.tenon --random --exact", "already compiled"),
        ("run m.tenon --random -o out.npy", "there are 2 results"),
        ("compile m.tenon -o out", "a compiled program, not a model"),
        ("compile bad.mlir -o out", "bad.mlir:4:8: 'stablehlo.frobnicate' op is not supported"),
        ("compile m.mlir --cpu z80 -o out", "unknown CPU 'z80'"),
        ("compile m.mlir -o absent/out", "No such file"),
    ],
)
def test_bad_input(cli, files, arguments, message):
    cli("compile", "m.mlir", "-o", "m.tenon")
    np.save("f64.npy", X.astype("f8"))
    for whole in "x.npy", "w.safetensors", "m.tenon":
        (files / f"cut{whole[1:]}").write_bytes((files / whole).read_bytes()[:-5])
    unknown = '"stablehlo.frobnicate"(%x) : (tensor<2x3xf32>) ->'
    (files / "bad.mlir").write_text(MODEL.replace("stablehlo.negate %x :", unknown))
    before = set(files.iterdir())
    lines = cli(*arguments.split(), status=1).stderr.splitlines()
    assert len(lines) == 1
    assert message in lines[0]
    assert set(files.iterdir()) == before


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "compile m.mlir",
        "run m.mlir --target gpu",
        "frob",
        "run m.mlir --seed 1",
        "bench m.mlir --random --runs 1 --seconds 1",
        "inspect m.tenon --graph g.dot --disable-workaround x",
    ],
)
def test_bad_usage(cli, arguments):
    assert cli(*arguments.split(), status=2).stderr


def test_a_failed_write_leaves_the_old_file(files):
    (files / "m.tenon").write_text("old")

    command = "ulimit -f 1; exec tenon compile m.mlir --target=ttnn -o m.tenon"
    assert subprocess.run(["sh", "-c", command], check=False).returncode == 1
    assert (files / "m.tenon").read_text() == "old"


@pytest.mark.parametrize("fault", [None, "is not in its shard", "cannot read", "beside the index"])
def test_sharded_safetensors(cli, files, fault):
    save_file({"arg0": X}, "x 1 of 2.safetensors")
    shard = {
        None: "w.safetensors",
        "is not in its shard": "x 1 of 2.safetensors",
        "cannot read": "gone",
    }
    index = {
        "weight_map": {"arg0": "x 1 of 2.safetensors", "w": shard.get(fault, "../w.safetensors")}
    }
    (files / "index.json").write_text(json.dumps({"metadata": {"total_size": 72}, **index}))
    flags = "--weights", files / "index.json", "--output", files / "y.safetensors"
    errors = cli("run", files / "m.mlir", *flags, cwd="/", status=int(bool(fault))).stderr
    if fault:
        assert fault in errors
    else:
        np.testing.assert_array_equal(load_file("y.safetensors")["result0"], X @ W)


@pytest.mark.parametrize("name", ["m.tenon", "x.npy", "w.safetensors"])
def test_each_file_through_a_pipe(cli, name):
    cli("compile", "m.mlir", "-o", "m.tenon")
    command = "tenon run m.tenon --input x.npy --inputs w.safetensors -o y.safetensors"
    subprocess.run(["sh", "-c", f"cat {name} | {command.replace(name, '-')}"], check=True)
    np.testing.assert_array_equal(load_file("y.safetensors")["result0"], X @ W)


def test_inspect_and_bench(cli):
    cli("compile", "m.mlir", "--weights", "w.safetensors", "--target=ttnn", "-o", "m.tenon")
    description = json.loads(cli("inspect", "m.tenon", "--json").stdout)
    assert [x["type"] for x in description["inputs"]] == ["tensor<2x3xf32>"]
    assert {command["op"] for command in description["commands"]} == {"MatmulOp", "EltwiseOp"}
    assert "location=m.mlir:3:8" in cli("inspect", "m.tenon").stdout
    assert json.loads(cli("bench", "m.tenon", "--random", "--runs=7", "--json").stdout)["runs"] == 7


def test_profile_and_its_trace(cli, files):
    name = 'a "quoted" \\ name.mlir'
    os.rename("m.mlir", name)
    rows = json.loads(cli("profile", name, "--random", "--runs=3", "--json", "--trace=t").stdout)
    assert sum(row["share"] for row in rows) == pytest.approx(1)
    assert {op for row in rows for op in row["ops"].split()} == {"dot_general", "neg"}
    events = json.loads((files / "t").read_text())["traceEvents"]
    assert len(events) == sum(row["calls"] for row in rows)
    assert all(event["args"]["source"].startswith(name) for event in events)


def checked(value, body=""):
    return f"""func.func @main() {{
      %x = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
      %y = {body or "stablehlo.add %x, %x : tensor<2xi32>"}
      check.expect_eq_const %y, dense<{value}> : tensor<2xi32>
      return }}"""


def test_check_counts_files_and_outlives_a_hang(cli, files):
    forever = """stablehlo.while(%i = %x) : tensor<2xi32> cond {
        %t = stablehlo.constant dense<true> : tensor<i1>
        stablehlo.return %t : tensor<i1>
      } do { %j = stablehlo.negate %i : tensor<2xi32>
        stablehlo.return %j : tensor<2xi32> }"""
    (files / "right.mlir").write_text(checked([2, 4]))
    (files / "wrong.mlir").write_text(checked([2, 4]) + "\n// -----\n" + checked([2, 5]))
    (files / "hangs.mlir").write_text(checked([1, 2], forever))
    (files / "reject_nothing.mlir").write_text("// expect-error: x\n" + checked([2, 4]))
    output = cli("check", ".", "--timeout=2", status=1).stdout
    assert (
        "FAIL ./wrong.mlir: line 10: check.expect_eq_const: element [1] is 4, expected 5" in output
    )
    assert "FAIL ./hangs.mlir: timed out" in output
    assert "FAIL ./reject_nothing.mlir: compiled, but should have been refused" in output
    assert output.splitlines()[-1] == "1 passed, 3 failed, 1 skipped"
