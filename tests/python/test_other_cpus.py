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
from test_elementwise import cases
from traits import WORKLOADS

RUNNER = ROOT / "build/aarch64/bin/tenon-run"
emulated = pytest.mark.skipif(
    not (RUNNER.exists() and shutil.which("qemu-aarch64")), reason="run `make test-aarch64`"
)


def on_aarch64(folder, source, inputs, **options):
    tenon.compile(source, cpu="neoverse-n1", **options).save(folder / "m.tenon")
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


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a CPU without NEON")
def test_a_missing_feature_is_named():
    source = jax.jit(lambda x: x + 1).lower(np.float32(1)).as_text()
    with pytest.raises(tenon.Error, match="neoverse-n1 and needs neon"):
        tenon.compile(source, cpu="neoverse-n1")(np.float32(1))
