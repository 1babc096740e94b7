"""Programs for other CPUs. `make test-aarch64` builds the runtime that qemu-user runs."""

import platform
import shutil
import subprocess

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tenon
from elements import ROOT, TYPES
from engines import lower, name_arguments
from harness import Suite
from references import quantized_rows
from test_attention import attention, operands
from test_elementwise import cases
from traits import WORKLOADS

RUNNER = ROOT / "build/aarch64/bin/tenon-run"
emulated = pytest.mark.skipif(
    not (RUNNER.exists() and shutil.which("qemu-aarch64")), reason="run `make test-aarch64`"
)


def on_aarch64(folder, source, inputs, cpu="neoverse-n1", **options):
    tenon.compile(source, cpu=cpu, **options).save(folder / "m.tenon")
    save_file(name_arguments(inputs), folder / "in")
    command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", RUNNER, "m.tenon", "in", "out"]
    subprocess.run(command, cwd=folder, check=True)
    results = load_file(folder / "out")
    return [results[f"result{i}"] for i in range(len(results))]


@emulated
@pytest.mark.parametrize("name", ["lstm", "channels_37"])
def test_models_on_aarch64(tmp_path, name):
    lowered, inputs, weights = lower(WORKLOADS[name])
    expected = np.asarray(lowered.compile()(*inputs, *weights))
    named = name_arguments(weights, len(inputs))
    (result,) = on_aarch64(tmp_path, lowered.as_text(), inputs, weights=named)
    assert abs(result - expected).max() < 1e-4 * abs(expected).max()


@emulated
@pytest.mark.parametrize("type_name", ["i8", "i32", "ui64", "f16", "f32", "f64"])
def test_elementwise_ops_on_aarch64(tmp_path, type_name):
    def is_native(case):  # The types that safetensors has.
        return case.expected.dtype.isbuiltin == 1 and case.expected.dtype.kind != "c"

    suite = Suite.of_ops(filter(is_native, cases(TYPES[type_name])))
    results = on_aarch64(tmp_path, suite.source, suite.operands, exact=True)
    assert not list(filter(None, map(lambda case, x: case.fault(x), suite.cases, results)))


@emulated
@pytest.mark.parametrize("rows", [1, 13])
@pytest.mark.parametrize("weight_type", ["int8", "int4"])
@pytest.mark.parametrize(
    ("cpu", "instruction"), [("neoverse-n1", "sdot"), ("neoverse-v1", "smmla")]
)
def test_integer_products_on_aarch64(tmp_path, rng, cpu, instruction, weight_type, rows):
    x, w = rng.standard_normal((rows, 100), np.float32), rng.standard_normal((100, 21), np.float32)
    multiply = tenon.jit(lambda x: x @ w, weight_type=weight_type, exact=True)
    stored = multiply(np.eye(100, dtype=np.float32))
    source = jax.jit(lambda x: x @ w).lower(x).as_text()
    dump = tmp_path / "dump"
    (result,) = on_aarch64(tmp_path, source, [x], cpu, weight_type=weight_type, dump_ir=dump)
    np.testing.assert_allclose(result, quantized_rows(x) @ stored, atol=1e-4)
    assembly = "".join(path.read_text() for path in dump.glob("*.s"))
    assert (instruction if rows > 1 else "sdot") in assembly


@emulated
@pytest.mark.parametrize("queries", [2, 31])
def test_attention_on_aarch64(tmp_path, rng, queries):
    inputs = [*operands(rng, queries, 333, 18, 64, np.float16), np.array(300, np.int32)]
    source = jax.jit(attention("soft_cap", jax.numpy)).lower(*inputs).as_text()
    expected = attention("soft_cap", np)(inputs[0].astype(float), *inputs[1:])
    np.testing.assert_allclose(on_aarch64(tmp_path, source, inputs)[0], expected, atol=2e-5)


@pytest.mark.parametrize("cpu", ["alderlake", "cascadelake", "znver4"])
@pytest.mark.parametrize("weight_type", ["int8", "int4"])
def test_a_cpu_with_vnni_gets_its_instruction(tmp_path, rng, cpu, weight_type):
    w = rng.standard_normal((64, 40), np.float32)
    source = jax.jit(lambda x: x @ w).lower(np.ones((7, 64), np.float32)).as_text()
    tenon.compile(source, cpu=cpu, weight_type=weight_type, dump_ir=tmp_path)
    assert "vpdpbusd" in "".join(path.read_text() for path in tmp_path.glob("*.s"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a CPU without NEON")
def test_a_missing_feature_is_named():
    source = jax.jit(lambda x: x + 1).lower(np.float32(1)).as_text()
    with pytest.raises(tenon.Error, match="neoverse-n1 and needs neon"):
        tenon.compile(source, cpu="neoverse-n1")(np.float32(1))
