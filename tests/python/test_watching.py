"""Watching a compile, and its options, from every entry point."""

import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest

import tenon

MODEL = """
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = stablehlo.tanh %x : tensor<64xf32>
  return %y : tensor<64xf32>
}"""
PHASES = ["read", "convert", "simplify", "fold", "prepare", "fuse", "emit", "link", "commands"]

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
    assert dump.keys() == {*names, "001.08-link.1.ll", "001.08-link.1.s"}
    assert "stablehlo.tanh" in dump["001.01-read.mlir"]
    assert "ttir.tanh" in dump["001.02-convert.mlir"]
    assert "vector<" in dump["001.07-emit.mlir"]
    assert "define void @kernel0" in dump["001.08-link.1.ll"]
    assert "%ymm" in dump["001.08-link.1.s"]
    assert "program.kernel" in dump["001.09-commands.mlir"]
    assert not any("ttnn" in text for text in dump.values())
    cli("a/b/001.04-fold.mlir", "--ttir-to-cpu-pipeline", tool="tenon-opt")


def test_later_compiles_keep_the_files_of_earlier_ones(cli, model, tmp_path):
    cli("run", model, "--random", "--dump-ir", "dump")
    cli("run", model, "--random", "--dump-ir", "dump", "--target", "ttnn")
    assert "ttir.tanh" in (tmp_path / "dump/001.05-prepare.mlir").read_text()
    assert "ttnn.tanh" in (tmp_path / "dump/002.05-ttnn.mlir").read_text()


def test_a_failed_phase_is_dumped(cli, model, tmp_path):
    failed = cli("run", model, "--random", "--dump-ir", "dump", "--cpu", "z80", status=1)
    assert "unknown CPU" in failed.stderr
    assert max(os.listdir(tmp_path / "dump")) == "001.05-prepare.failed.mlir"


def test_weights_are_left_out(tmp_path):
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
    assert phases == [*PHASES, "write"]
    assert re.search(r"  link\n.*%\)    cpu-link\n", report)


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_every_entry_point_takes_the_options(entry_point, tmp_path):
    options = {"target": "ttnn", "time_passes": True}
    process = python(entry_point, options, TENON_DUMP_IR=str(tmp_path))
    assert process.returncode == 0, process.stderr
    assert "Execution time report" in process.stderr
    assert any("ttnn.tanh" in path.read_text() for path in tmp_path.iterdir())


BAD_OPTIONS = [
    ({"exakt": True}, "no option exakt; its options are target, cpu, exact"),
    ({"exact": "no"}, "the option exact must be True or False"),
    ({"weight_type": True}, "the option weight_type must be a string"),
    ({"target": "gpu"}, "unknown target `gpu`; the choices are cpu and ttnn"),
    ({"cpu": 4}, "no option cpu that takes"),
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
