"""The installed wheel at work: without the system's LLVM, and beside other copies of LLVM."""

import textwrap
from pathlib import Path

import numpy as np
import onnx
import pytest

MODEL = """
func.func @main(%x: tensor<3x4xf32>, %w: tensor<4x5xf32>) -> tensor<3x5xf32> {
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<3x4xf32>, tensor<4x5xf32>) -> tensor<3x5xf32>
  %y = stablehlo.tanh %product : tensor<3x5xf32>
  return %y : tensor<3x5xf32>
}"""
SUM_OVER_RANKS = """
func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
  %y = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}"""
X = np.linspace(-1, 1, 12, dtype="float32").reshape(3, 4)
W = np.linspace(2, -1, 20, dtype="float32").reshape(4, 5)
PRELUDE = """
import pathlib, numpy as np
x, w = np.load("x.npy"), np.load("w.npz")["arg1"]
def check(y):
    np.testing.assert_allclose(y, np.tanh(x @ w), atol=1e-6)
def use_tenon():
    import tenon
    check(tenon.compile(pathlib.Path("model.mlir"), weights="w.npz")(x))
"""


@pytest.fixture(autouse=True)
def files(run):
    Path("model.mlir").write_text(MODEL)
    np.save("x.npy", X)
    np.savez_compressed("w.npz", arg1=W)


@pytest.fixture
def python(run):
    return lambda body, **options: run("python", "-c", PRELUDE + textwrap.dedent(body), **options)


def assert_result_in(path):
    np.testing.assert_allclose(np.load(path)["result0"], np.tanh(X @ W), atol=1e-6)


@pytest.mark.parametrize(
    "library", ["libLLVM.so.22.1", "/usr/lib/llvm-22/lib/libMLIR.so", "libzip.so.4"]
)
def test_the_libraries_of_the_system_are_hidden(python, library):
    load = f"import ctypes; ctypes.CDLL('{library}')"
    python(load, hidden=None)
    assert "OSError" in python(load, status=1)


def test_the_command_compiles_and_runs(run):
    run("tenon", "compile", "model.mlir", "--weights", "w.npz", "-o", "model.tenon")
    run("tenon", "run", "model.tenon", "--input", "x.npy", "--output", "y.npz")
    assert_result_in("y.npz")


@pytest.mark.parametrize("cpu, feature", [("x86-64-v3", "avx2"), ("neoverse-n1", "neon")])
def test_the_command_compiles_for_both_architectures(run, cpu, feature):
    run("tenon", "compile", "model.mlir", "--cpu", cpu, "-o", "model.tenon")
    assert feature in run("tenon", "inspect", "model.tenon")


def test_the_stages_run_one_by_one(run):
    pipelines = ["--stablehlo-to-ttir-pipeline", "--ttir-to-ttnn-backend-pipeline=target=cpu"]
    run("tenon-opt", "model.mlir", *pipelines, "-o", "program.mlir")
    run("tenon-translate", "program.mlir", "--ttnn-to-flatbuffer", "-o", "model.tenon")
    np.save("w.npy", W)
    run("tenon", "run", "model.tenon", "--input", "x.npy", "--input", "w.npy", "--output", "y.npz")
    assert_result_in("y.npz")


def test_python_compiles_and_raises_errors(python):
    python(
        """
        import tenon
        use_tenon()
        try:
            tenon.compile("func.func @main(")
        except tenon.Error:
            raise SystemExit(3)
        """,
        status=3,
    )


def test_python_leaves_shapes_open_until_a_call(python):
    Path("model.mlir").write_text(MODEL.replace("3x", "?x"))
    python("use_tenon()")


def test_a_session_runs_an_onnx_file_without_onnxs_packages(python):
    text = """<ir_version: 10, opset_import: ["": 21]>
      layer (float[n, 4] x, float[4, 5] w) => (float[n, 5] y) { p = MatMul(x, w) y = Tanh(p) }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    python(
        """
        import tenon.onnx
        check(*tenon.onnx.InferenceSession("model.onnx").run(None, {"x": x, "w": w}))
        """
    )


def test_loading_a_program_loads_no_compiler(run, python):
    run("tenon", "compile", "model.mlir", "-o", "model.tenon")
    python(
        """
        import tenon
        check(tenon.load("model.tenon")(x, w))
        maps = pathlib.Path("/proc/self/maps").read_text()
        assert "libtenon.so" in maps and "libtenon-compiler.so" not in maps
        """
    )


def test_jax_compiles_and_runs(python):
    python(
        """
        import jax
        y = jax.jit(lambda x, w: jax.numpy.tanh(x @ w))(x, w)
        assert y.device.platform == "tenon"
        check(y)
        """,
        JAX_PLATFORMS="tenon",
    )


def test_ranks_use_the_open_mpi_of_the_system_or_ask_for_it(run, python):
    Path("sum.mlir").write_text(SUM_OVER_RANKS)
    np.save("pair.npy", np.int32([1, 2]))
    mpirun = ["mpirun", "--oversubscribe", "--allow-run-as-root", "--timeout", "60", "-n", "2"]
    command = ["tenon", "run", "sum.mlir", "--input", "pair.npy"]
    assert "[2, 4]" in run(*mpirun, *command, hidden=["LLVM", "MLIR", "zip"])
    refusal = run(*command, status=1, OMPI_COMM_WORLD_SIZE="2")
    assert "several ranks need Open MPI (openmpi-bin)" in refusal


# Each does some work with an LLVM or MLIR of its own.
NEIGHBOURS = {
    "jaxlib": """
        import jax
        check(jax.jit(lambda x, w: jax.numpy.tanh(x @ w), backend="cpu")(x, w))
        """,
    "llvmlite": """
        import ctypes, llvmlite.binding as llvm
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        module = llvm.parse_assembly("define i32 @seven() { ret i32 7 }")
        machine = llvm.Target.from_default_triple().create_target_machine()
        engine = llvm.create_mcjit_compiler(module, machine)
        assert ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address("seven"))() == 7
        """,
    # Its symbols have the very names of Tenon's, and it offers them to every later library.
    "debian": """
        import ctypes
        llvm = ctypes.CDLL("libLLVM.so.22.1", ctypes.RTLD_GLOBAL)
        ctypes.CDLL("/usr/lib/llvm-22/lib/libMLIR.so", ctypes.RTLD_GLOBAL)
        llvm.LLVMInitializeRISCVTargetInfo()
        assert llvm.LLVMGetTargetFromName(b"riscv64")
        assert not llvm.LLVMGetTargetFromName(b"aarch64"), "Tenon registered its back ends here"
        """,
}


@pytest.mark.parametrize("first", ["neighbour", "tenon"])
@pytest.mark.parametrize("name", NEIGHBOURS)
def test_it_works_beside_another_llvm(python, name, first):
    turns = [textwrap.dedent(NEIGHBOURS[name]), "use_tenon()\n"]
    python("".join(2 * (turns if first == "neighbour" else turns[::-1])), hidden=None)
