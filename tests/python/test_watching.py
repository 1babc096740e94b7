"""Watching a compile, and its options, from every entry point."""

import os
import pty
import re
import subprocess
import sys

import jax
import numpy as np
import pytest

import tenon

MODEL = """
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = stablehlo.tanh %x : tensor<64xf32>
  return %y : tensor<64xf32>
}"""
PHASES = [
    "read",
    "convert",
    "simplify",
    "fold",
    "prepare",
    "fuse",
    "emit",
    "link",
    "commands",
    "write",
]

# Each computes tanh(x) with OPTIONS, and leaves it in y.
ENTRY_POINTS = {
    "compile": f"y = tenon.compile({MODEL!r}, **OPTIONS)(x)",
    "jit": "import jax; y = tenon.jit(jax.numpy.tanh, **OPTIONS)(x)",
    "device": "import jax; y = jax.jit(jax.numpy.tanh, compiler_options=OPTIONS)(x)",
    "torch": "import torch; f = torch.compile(torch.tanh, backend='tenon', options=OPTIONS); "
    "y = f(torch.from_numpy(x))",
    "export": "import torch; y = tenon.export(torch.nn.Tanh(), torch.from_numpy(x), **OPTIONS)(x)",
}


def python(entry_point, options, **environment):
    script = f"""
import numpy as np, tenon
OPTIONS, x = {options!r}, np.linspace(-2, 2, 64, dtype=np.float32)
{ENTRY_POINTS[entry_point]}
np.testing.assert_allclose(y, np.tanh(x), atol=1e-6)
"""
    platform = "tenon" if entry_point == "device" else "cpu"
    environment = os.environ | {"JAX_PLATFORMS": platform} | environment
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.mlir").write_text(MODEL)
    return "m.mlir"


def test_the_dump_has_each_phase_and_leaves_the_program_as_it_is(cli, model, tmp_path):
    cli("compile", model, "-o", "plain.tenon", "--cpu", "haswell")
    cli("compile", model, "-o", "m.tenon", "--cpu", "haswell", "--dump-ir", "a/b")
    assert (tmp_path / "m.tenon").read_bytes() == (tmp_path / "plain.tenon").read_bytes()

    dump = {path.name: path.read_text() for path in (tmp_path / "a/b").iterdir()}
    names = [f"001.{number:02}-{phase}.mlir" for number, phase in enumerate(PHASES, 1)]
    assert dump.keys() == {"001.00-model", *names, "001.08-link.1.ll", "001.08-link.1.s"}
    assert dump["001.00-model"] == MODEL
    assert "stablehlo.tanh" in dump["001.01-read.mlir"]
    assert "ttir.tanh" in dump["001.02-convert.mlir"]
    assert "vector<" in dump["001.07-emit.mlir"]
    assert "define void @kernel0" in dump["001.08-link.1.ll"]
    assert "%ymm" in dump["001.08-link.1.s"]
    assert "program.kernel" in dump["001.09-commands.mlir"]
    assert 'place = ["Result 0"]' in dump["001.10-write.mlir"]
    assert not any("ttnn" in text for text in dump.values())
    cli("a/b/001.04-fold.mlir", "--ttir-to-cpu-pipeline", tool="tenon-opt")
    cli("a/b/001.07-emit.mlir", "--cpu-link", tool="tenon-opt")


def test_a_dump_with_small_weights_can_be_compiled_on(cli, model, tmp_path):
    x, w = np.ones((2, 128), np.float32), np.arange(16384, dtype=np.float32).reshape(128, 128) % 7
    source = jax.jit(jax.numpy.matmul).lower(x, w).as_text()
    tenon.compile(source, {"arg1": w}, dump_ir=".")
    pipeline = "--ttir-to-cpu-pipeline=weight-type=bf16 exact"
    cli("001.04-fold.mlir", pipeline, "-o", "program.mlir", tool="tenon-opt")
    assert "xbf16>" in (tmp_path / "program.mlir").read_text()
    cli("program.mlir", "--program-to-flatbuffer", "-o", "m.tenon", tool="tenon-translate")
    np.testing.assert_array_equal(tenon.load("m.tenon")(x), x @ w)


def test_tenon_opt_reads_the_bools_that_jax_writes(cli, model, tmp_path):
    mask = np.tril(np.ones((16, 16), bool))
    (tmp_path / model).write_text(jax.jit(lambda x: x & mask).lower(mask).as_text())
    cli(model, "--stablehlo-to-ttir-pipeline", "-o", "ttir.mlir", tool="tenon-opt")
    np.testing.assert_array_equal(tenon.compile(tmp_path / "ttir.mlir")(mask | True), mask)


def test_a_back_end_refuses_what_is_not_ttir(cli, model):
    failed = cli(model, "--ttir-to-cpu-pipeline", tool="tenon-opt", status=1)
    assert "takes TTIR, but this is StableHLO" in failed.stderr


def test_later_compiles_keep_the_files_of_earlier_ones(cli, model, tmp_path):
    cli("run", model, "--random", "--dump-ir", "dump")
    (tmp_path / "dump/001.00-model").unlink()
    cli("run", model, "--random", "--dump-ir", "dump", "--target", "ttnn")
    assert "ttir.tanh" in (tmp_path / "dump/001.05-prepare.mlir").read_text()
    assert "ttnn.tanh" in (tmp_path / "dump/002.05-ttnn.mlir").read_text()


def test_a_failed_phase_is_dumped(cli, model, tmp_path):
    failed = cli("run", model, "--random", "--dump-ir", "dump", "--cpu", "z80", status=1)
    assert "unknown CPU" in failed.stderr
    assert max(os.listdir(tmp_path / "dump")) == "001.05-prepare.failed.mlir"


def test_a_model_that_cannot_be_read_is_dumped_as_it_is(tmp_path):
    with pytest.raises(tenon.Error):
        tenon.compile(b"func.func \xff", dump_ir=tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"func.func \xff"]


def test_a_flag_is_not_taken_for_a_forgotten_value(cli, model):
    failed = cli("compile", model, "-o", "m.tenon", "--dump-ir", "--exact", status=2)
    assert "--dump-ir: needs a value, but --exact follows" in failed.stderr


def test_none_is_the_default():
    x = np.linspace(-2, 2, 64, dtype=np.float32)
    program = tenon.compile(MODEL, weight_type=None, cpu=None, dump_ir=None)
    np.testing.assert_allclose(program(x), np.tanh(x), atol=1e-6)
    with pytest.raises(tenon.Error, match="no option exakt"):
        tenon.compile(MODEL, exakt=None)


def test_large_weights_are_left_out(tmp_path):
    source = MODEL.replace("64", "100000")
    tenon.compile(source, {"arg0": np.arange(100000, dtype=np.float32)}, dump_ir=tmp_path)
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 5000


def test_a_folder_that_cannot_be_written_is_named(cli, model):
    failed = cli("run", model, "--random", "--dump-ir", f"{model}/dump", status=1)
    assert "cannot dump the IR in m.mlir/dump: Not a directory" in failed.stderr


def test_a_watched_compile_is_not_taken_from_the_cache(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("TENON_CACHE_MB", "10")
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    tenon.compile(MODEL)
    assert os.listdir(tmp_path / "cache")
    tenon.compile(MODEL, time_passes=True)
    assert "cpu-link" in capfd.readouterr().err
    monkeypatch.setenv("TENON_DUMP_IR", str(tmp_path / "dump"))
    tenon.compile(MODEL)
    assert (tmp_path / "dump/001.08-link.1.s").exists()


def test_time_passes_lists_the_phases_with_their_passes(cli, model):
    report = cli("compile", model, "-o", "m.tenon", "--time-passes").stderr
    phases = re.findall(r"^ +[\d.]+ \( *[\d.]+%\)  ([a-z]+)$", report, re.MULTILINE)
    assert phases == PHASES
    assert re.search(r"  link\n.*%\)    cpu-link\n", report)


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_every_entry_point_takes_the_options(entry_point, tmp_path):
    options = {"target": "ttnn", "time_passes": True}
    process = python(entry_point, options, TENON_DUMP_IR=str(tmp_path))
    assert process.returncode == 0, process.stderr
    assert "Execution time report" in process.stderr
    assert any("ttnn.tanh" in path.read_text() for path in tmp_path.glob("*.mlir"))


BAD_OPTIONS = [
    ({"exakt": True}, "no option exakt; its options are target, cpu, exact"),
    ({"exact": "no"}, "the option exact must be True or False"),
    ({"weight_type": True}, "the option weight_type must be a string"),
    ({"target": "gpu"}, "unknown target `gpu`; the choices are cpu and ttnn"),
    ({"cpu": 4}, "the option cpu must be a string"),
    ({"exakt": 3}, "no option exakt; its options are"),
]


@pytest.mark.parametrize(("options", "message"), BAD_OPTIONS)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.compile(MODEL, **options)
    with pytest.raises(tenon.Error, match=message):
        tenon.jit(abs, **options)
    assert message in python("device", options).stderr


def test_an_option_of_xla_warns_on_the_device():
    process = python("device", {"xla_embed_ir_in_executable": True})
    assert process.returncode == 0, process.stderr
    assert "xla_embed_ir_in_executable has no effect" in process.stderr


@pytest.mark.parametrize(
    "command",
    [
        ["tenon", "compile", "m.mlir", "-o", "m.tenon"],
        [sys.executable, "-c", "import tenon; tenon.compile(open('m.mlir').read())"],
    ],
    ids=["command", "python"],
)
def test_a_long_compile_shows_progress_on_a_terminal(command, tmp_path):
    # Equal stretches would share a kernel. The compile is ended as soon as it shows anything.
    ops = np.random.default_rng(0).choice(["tanh", "sine"], 40000)
    steps = "".join(
        f"%{i + 1} = stablehlo.{op} %{i} : tensor<99xf32>\n" for i, op in enumerate(ops)
    )
    head = "func.func @main(%0: tensor<99xf32>) -> tensor<99xf32> {"
    (tmp_path / "m.mlir").write_text(f"{head}{steps}return %{len(ops)} : tensor<99xf32> }}")
    reader, terminal = pty.openpty()
    with subprocess.Popen(command, stderr=terminal, cwd=tmp_path) as run:
        os.close(terminal)
        shown = os.read(reader, 1000).decode()
        run.kill()
    os.close(reader)
    phase, seconds = re.search(r"compiling: (\w+) \((\d+) s\)", shown).groups()
    assert phase in PHASES and int(seconds) >= 2
