"""One `.tenon` file for every size, from the command, Python and C."""

import ctypes
import json
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import tenon
from elements import ROOT
from test_c_api import Buffer
from test_open_sizes import WEIGHT, attention, exported, normal


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("open") / "model.mlir"
    path.write_text(exported(attention, "batch, length, 40"))
    return path


@pytest.fixture(scope="module")
def file(model, cli):
    cli("compile", model, "-o", model.with_suffix(".tenon"))
    return model.with_suffix(".tenon")


def assert_is_attention(result, x):
    np.testing.assert_allclose(result, attention(x), atol=1e-3, strict=True)


def test_the_command_runs_any_size(file, cli, tmp_path):
    for shape in (1, 1, 40), (3, 53, 40):
        np.save(tmp_path / "x.npy", x := normal(*shape))
        cli("run", file, "--input", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
        assert_is_attention(np.load(tmp_path / "y.npy"), x)
    assert "tensor<2x3x56xf32>" in cli("run", file, "--random", "--shape", "arg0=2x3x40").stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "arg0 (x) is tensor<[batch]x[length]x40xf32> and needs a shape"),
        (["--shape", "arg0=2x3x41"], "expected tensor<[batch]x[length]x40xf32>, given"),
        (["--shape", "y=2x3x40"], "`y` is not an input of the program"),
        (["--shape", "x=1x9000x40", "--max-memory", "3MB"], "limit on its memory"),
        (["--shape", "x=9999999999x9999999999x40"], "too large for the arithmetic"),
    ],
)
def test_bad_shapes(file, cli, flags, cause):
    assert cause in cli("run", file, "--random", *flags, status=1).stderr


def test_inspect_shows_symbols_and_their_values(model, file, cli, tmp_path):
    for path in model, file:
        about = json.loads(cli("inspect", "--json", path).stdout)
        assert [symbol["name"] for symbol in about["symbols"]] == ["batch", "length"]
        assert {"holds": "length - 1 >= 0", "assumed": False} in about["constraints"]
        assert about["results"][0]["type"] == "tensor<[batch]x[length]x56xf32>"
        assert about["arena_bytes"] == "?"

    def at(shape):
        return json.loads(cli("inspect", "--json", file, "--shape", f"x={shape}x40").stdout)

    small, large = at("1x2"), at("4x4099")
    assert large["results"][0]["type"] == "tensor<4x4099x56xf32>"
    assert {command["tasks"] for command in small["commands"]} == {1}
    assert max(command["tasks"] for command in large["commands"]) > 100
    # The scores of 20 heads would take 1.3 GB, and a mask takes 17 MB.
    assert small["arena_bytes"] < large["arena_bytes"] < 40e6

    cli("inspect", file, "--graph", tmp_path / "graph.dot")
    assert "[batch]×[length]×56 f32" in (tmp_path / "graph.dot").read_text()  # noqa: RUF001


def test_bench_and_profile_take_shapes(file, cli):
    flags = "--random", "--shape", "x=2x11x40", "--runs", 3, "--json"
    assert json.loads(cli("bench", file, *flags).stdout)["runs"] == 3
    rows = json.loads(cli("profile", file, *flags).stdout)
    (last,) = (row for row in rows if row["ops"] == "dot_general")
    assert last["gflops"] * last["ms"] * 1e6 == pytest.approx(2 * 2 * 11 * WEIGHT.size)


@pytest.mark.parametrize("command", [["compile", "-o", "never.tenon"], ["inspect"]])
def test_the_commands_name_the_op_that_needs_a_fixed_size(command, cli, tmp_path):
    text = exported(lambda x: jax.lax.top_k(x, x.shape[0] // 2)[0], "n")
    (tmp_path / "m.mlir").write_text(text)
    message = cli(*command, "m.mlir", status=1, cwd=tmp_path).stderr
    assert "arg0 (x) is tensor<?xf32> and needs a shape" in message
    assert "'stablehlo.custom_call' op needs a fixed size in place of floordiv(n, 2)" in message
    cli(*command, "m.mlir", "--shape", "x=6", cwd=tmp_path)


def test_python_loads_it_without_llvm(file):
    script = f"""
import numpy, tenon
program = tenon.load({str(file)!r}, mmap=True)
print(program.inputs[0].shape, program(numpy.ones((2, 5, 40), "f4")).shape)
print(tenon.compile_count(), "LLVM" in open("/proc/self/maps").read())"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert lines == ["('batch', 'length', 40) (2, 5, 56)", "0 False"]


def test_a_specialised_program_takes_one_shape_also_from_its_file(model, tmp_path):
    x = normal(2, 9, 40)
    special = tenon.compile(model).specialize(x)
    special.save(tmp_path / "one.tenon")
    for program in special, tenon.load(tmp_path / "one.tenon"):
        assert (program.inputs[0].shape, program.results[0].shape) == ((2, 9, 40), (2, 9, 56))
        assert_is_attention(program(x), x)
        with pytest.raises(tenon.Error, match="expected tensor<2x9x40xf32>, given"):
            program(x[:1])


def test_the_limit_on_memory_holds_for_each_call(file):
    program, x = tenon.load(file, max_memory=3_000_000), normal(1, 9, 40)
    with pytest.raises(tenon.Error, match=r"the limit on its memory \(--max-memory\) is 3000000"):
        program(normal(1, 9000, 40))
    assert_is_attention(program(x), x)


def test_sizes_that_take_turns_touch_no_new_memory(file):
    program = tenon.load(file)
    calls = [(np.empty((4, n, 56), "f4"), normal(4, n, 40)) for n in (700, 31, 411)]

    def faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for result, x in calls:
            program.call_into([result], x)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    assert faults() > 0 == min(faults() for _ in range(5))


def test_threads_mix_sizes(file):
    program = tenon.load(file)
    inputs = [normal(1 + n % 3, n, 40) for n in range(1, 300)]
    expected = [program(x).tobytes() for x in inputs]
    with ThreadPoolExecutor(8) as threads:
        assert [y.tobytes() for y in threads.map(program, inputs * 2)] == expected * 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_char_p),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_size_t),
        ("bytes", ctypes.c_size_t),
        ("donated", ctypes.c_int),
        ("dimensions", ctypes.POINTER(ctypes.c_char_p)),
    )


def test_c_specialises_and_runs(file):
    c = ctypes.CDLL(ROOT / "build/lib/libtenon.so")
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    c.tenon_error.restype = ctypes.c_char_p
    c.tenon_load.restype = c.tenon_specialize.restype = pointer
    c.tenon_result.restype = ctypes.POINTER(Tensor)
    c.tenon_load.argtypes = ctypes.c_char_p, ctypes.c_uint, ctypes.c_uint64

    def specialize(*shape):
        sizes = (ctypes.c_int64 * 3)(*shape)
        return pointer(c.tenon_specialize(general, (pointer * 1)(ctypes.addressof(sizes)), size(1)))

    def run(program, x, y):
        given, result = (ctypes.byref(Buffer(each.ctypes.data, each.nbytes)) for each in (x, y))
        return c.tenon_run(program, given, size(1), result, size(1))

    general = pointer(c.tenon_load(bytes(file), 0, 0))
    result = c.tenon_result(general, size(0)).contents
    assert (result.shape[:3], result.dimensions[:3]) == ([-1, -1, 56], [b"batch", b"length", None])
    x, y = normal(2, 13, 40), np.empty((2, 13, 56), "f4")
    assert run(general, x, y) == 1 and b"tenon_specialize" in c.tenon_error()
    assert not specialize(2, -1, 40) and b"expected tensor<[batch]" in c.tenon_error()

    sized = specialize(*x.shape)
    c.tenon_free(general)
    assert c.tenon_result(sized, size(0)).contents.bytes == y.nbytes
    assert run(sized, x, y) == 0
    assert_is_attention(y, x)
    c.tenon_free(sized)


def test_a_dump_with_symbols_goes_through_the_tools(cli, tmp_path):
    tenon.compile(exported(jax.nn.softmax, "batch, length, 40"), dump_ir=str(tmp_path))
    dump = next(tmp_path.glob("*-simplify.mlir"))
    commands = cli("--ttir-to-cpu-pipeline", dump, tool="tenon-opt").stdout
    flags = "--program-to-flatbuffer", "-o", tmp_path / "m.tenon"
    cli(*flags, tool="tenon-translate", input=commands)
    program, x = tenon.load(tmp_path / "m.tenon"), normal(2, 19, 40)
    np.testing.assert_allclose(program(x), jax.nn.softmax(x), atol=1e-6)
    with pytest.raises(tenon.Error, match="Expected value >= 1 for dimension variable 'batch'"):
        program(x[:0])
