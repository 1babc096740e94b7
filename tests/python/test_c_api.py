"""tenon.h, as `cmake --install` leaves it."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon
from elements import ROOT

MODEL = """func.func @main(%x: tensor<2x2xf32> loc("x"), %i: tensor<i32>) -> tensor<2x2xf32> {
  %row = stablehlo.constant dense<[[7.0, 8.0]]> : tensor<1x2xf32>
  %0 = stablehlo.dynamic_update_slice %x, %row, %i, %i
      : (tensor<2x2xf32>, tensor<1x2xf32>, tensor<i32>, tensor<i32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}"""


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t))


@pytest.fixture
def program(tmp_path):
    tenon.compile(MODEL, donate=["x"]).save(tmp_path / "m.tenon")
    return tmp_path / "m.tenon"


def test_the_example_builds_against_an_installation(tmp_path, program):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    run("cmake", "--install", ROOT / "build", "--strip", "--prefix", tmp_path / "usr")
    run("cmake", "-S", ROOT / "examples/c", "-B", "build", "-GNinja", "-DCMAKE_C_COMPILER=clang-22",
        f"-DCMAKE_PREFIX_PATH={tmp_path / 'usr'}")  # fmt: skip
    run("cmake", "--build", "build")
    np.arange(4, dtype="f4").tofile(tmp_path / "x")
    np.int32(1).tofile(tmp_path / "i")
    assert run("build/run-raw", program, "x", "i").splitlines() == [
        "x: float32[2][2]",
        "arg1: int32",
        "result0: float32[2][2]",
        *(f"result0[{index}] = {value}" for index, value in enumerate([0, 1, 7, 8])),
    ]
    libraries = run("ldd", "build/run-raw")
    assert str(tmp_path / "usr/lib/libtenon.so") in libraries and "LLVM" not in libraries
    assert (tmp_path / "usr/lib/libtenon.so").stat().st_size < 10e6
    assert "result0" in run("usr/bin/tenon", "run", program, "--random")


@pytest.fixture
def c():
    c = ctypes.CDLL(ROOT / "build/lib/libtenon.so")
    c.tenon_load.restype, c.tenon_error.restype = ctypes.c_void_p, ctypes.c_char_p
    c.tenon_load.argtypes = ctypes.c_char_p, ctypes.c_uint, ctypes.c_uint64
    return c


def test_weights_are_verified_unless_they_are_only_mapped(c, program):
    verify, mmap = 2, 4
    program.write_bytes(program.read_bytes()[:-1] + b"\1")
    for flags in 0, verify, mmap | verify:
        assert not c.tenon_load(bytes(program), flags, 0)
        assert b"checksum of its weights" in c.tenon_error()
    loaded = c.tenon_load(bytes(program), mmap, 0)
    assert loaded and str(program) in Path("/proc/self/maps").read_text()
    c.tenon_free(ctypes.c_void_p(loaded))


def test_mistakes_are_errors_with_a_cause(c, program):
    for arguments, cause in [
        ((b"absent", 0, 0), b"No such file"),
        ((None, 0, 0), b"null"),
        ((bytes(program), 1, 0), b"native code"),
        ((bytes(program), 0, 10), b"limit on its memory"),
    ]:
        assert not c.tenon_load(*arguments) and cause in c.tenon_error()
    loaded = ctypes.c_void_p(c.tenon_load(bytes(program), 2, 0))

    def run(*arrays):
        buffers = [Buffer(array.ctypes.data, array.nbytes) for array in arrays]
        inputs, count = (Buffer * 2)(*buffers[:-1]), ctypes.c_size_t
        failed = c.tenon_run(
            loaded, inputs, count(len(arrays) - 1), ctypes.byref(buffers[-1]), count(1)
        )
        return c.tenon_error().decode() if failed else ""

    x, i, room = np.zeros(4, "f4"), np.zeros(1, "i4"), np.zeros(8, "f4")
    assert "expected 2 inputs" in run(x, x)
    assert "x: expected 16 bytes, given 32" in run(room, i, x)
    assert "not aligned" in run(room.view("u1")[1:17], i, x)
    assert "overlaps" in run(room[:4], i, room[2:6])
    assert run(x, i, x) == "" and x.tolist() == [7, 8, 0, 0]
    c.tenon_free(loaded)
