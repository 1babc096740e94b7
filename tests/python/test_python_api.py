"""The Python package: compiling, calling, saving, donating and dynamic shapes."""

import gc
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
import safetensors.numpy

import tenon
from elements import TYPES, random_values, tensor


def subtraction(kind="tensor<2x3xf32>"):
    return f"""
    func.func @main(%x: {kind} loc("x"), %y: {kind} loc("y")) -> {kind} {{
      %0 = stablehlo.subtract %x, %y : {kind}
      return %0 : {kind}
    }}"""


X = np.arange(6, dtype=np.float32).reshape(2, 3)
Y = np.float32([[5, 1, 4], [1, 5, 9]])


def assert_same(actual, expected):
    assert type(actual) is np.ndarray
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.fixture(scope="module")
def subtract():
    return tenon.compile(subtraction())


def test_source_is_text_bytes_or_a_path(tmp_path, target):
    path = tmp_path / "model.mlir"
    path.write_text(subtraction())
    for source in path.read_text(), path.read_bytes(), path:
        assert_same(tenon.compile(source, target=target)(X, Y), X - Y)


def test_inputs_by_name(subtract):
    assert_same(subtract(X, arg1=Y), X - Y)
    assert_same(subtract(y=Y, x=X), X - Y)
    described = [(i.label, i.name, i.shape, i.dtype) for i in subtract.inputs]
    assert described == [("arg0", "x", (2, 3), np.float32), ("arg1", "y", (2, 3), np.float32)]


def test_inputs_of_any_layout(subtract):
    misaligned = np.zeros(X.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(X.shape)
    misaligned[...] = X
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for x in np.asfortranarray(X), strided, X.astype(">f4"), misaligned, jax.numpy.asarray(X):
        assert_same(subtract(x, Y), X - Y)
    assert_same(subtract(np.broadcast_to(X[0], X.shape), Y[::-1]), X[0] - Y[::-1])


def test_contiguous_inputs_are_not_copied():
    x = np.ones(2**20, np.float32)
    x.flags.writeable = False
    program = tenon.compile(subtraction(tensor(x)))

    def allocated_by_numpy(*inputs):
        tracemalloc.start()
        program(*inputs)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert allocated_by_numpy(x, x) < x.nbytes <= allocated_by_numpy(x, x[::-1])


def test_every_type_goes_in_and_comes_out(rng):
    arrays = [random_values(rng, dtype, 5) for dtype in TYPES.values()]
    arrays += [np.arange(3, dtype=np.longlong).view(np.longlong)]  # int64 by another name.
    types = [f"tensor<{x.size}x{name}>" for x, name in zip(arrays, [*TYPES, "i64"], strict=True)]
    names = [f"%a{i}" for i in range(len(arrays))]
    program = tenon.compile(f"""
    func.func @main({", ".join(map("{}: {}".format, names, types))}) -> ({", ".join(types)}) {{
      return {", ".join(names)} : {", ".join(types)}
    }}""")
    for result, x in zip(program(*arrays), arrays, strict=True):
        assert (result.dtype, result.tobytes()) == (x.dtype, x.tobytes())
        assert not np.shares_memory(result, x)


def test_no_inputs_and_no_results():
    assert tenon.compile("func.func @main() { return }")() == ()


@pytest.mark.parametrize(
    ("inputs", "named", "message"),
    [
        ([X], {}, "expected 2 inputs, given 1"),
        ([X, Y, Y], {}, "expected 2 inputs, given 3"),
        ([X, Y.T], {}, "arg1.*expected tensor<2x3xf32>, given tensor<3x2xf32>"),
        ([X.astype(np.float64), Y], {}, "arg0.*expected tensor<2x3xf32>, given tensor<2x3xf64>"),
        ([X, Y.astype(np.int32)], {}, "arg1.*given tensor<2x3xi32>"),
        ([X, 1.0], {}, "arg1.*given tensor<f64>"),
        ([X, None], {}, "arg1: expected an array of numbers, given one of dtype object"),
        ([X, [[1], [2, 3]]], {}, "arg1 is not an array"),
        ([X], {"z": Y}, "no input called 'z'"),
        ([X], {"x": Y}, "arg0 is given twice"),
    ],
)
def test_wrong_inputs(subtract, inputs, named, message):
    with pytest.raises(tenon.Error, match=message):
        subtract(*inputs, **named)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (subtraction().replace("subtract", "subtrakt"), {}, "<string>:3:.*stablehlo.subtrakt"),
        ("model.mlir", {}, "pass pathlib.Path"),
        (None, {}, "given NoneType"),
        (subtraction(), {"target": "gpu"}, "gpu"),
        (subtraction(), {"cpu": "z80"}, "z80"),
        (subtraction(), {"entry": "other"}, "other"),
        (subtraction(), {"donate": ["arg2"]}, "arg2"),
        (subtraction(), {"weights": {"arg2": Y}}, "arg2"),
        (subtraction(), {"weights": {"arg1": Y.astype(np.float64)}}, "2x3xf32.*2x3xf64"),
        (subtraction(), {"weights": {"arg1": "text"}}, "weight arg1: expected an array of numbers"),
    ],
)
def test_wrong_models_and_options(source, options, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.compile(source, **options)


def test_missing_and_wrong_files(tmp_path, subtract):
    missing = tmp_path / "nowhere" / "file"
    for use in tenon.compile, tenon.load, subtract.save:
        with pytest.raises(tenon.Error, match="nowhere"):
            use(missing)
    (tmp_path / "text").write_text(subtraction())
    with pytest.raises(tenon.Error, match=r"not a \.tenon file"):
        tenon.load(tmp_path / "text")


def test_weights_are_taken_at_compile_time(tmp_path):
    weight = np.asfortranarray(X)
    program = tenon.compile(subtraction(), weights={"arg0": weight})
    weight[...] = 0
    assert_same(program(Y), X - Y)
    assert_same(program(arg1=Y), X - Y)

    safetensors.numpy.save_file({"y": Y}, tmp_path / "w.safetensors")
    assert_same(tenon.compile(subtraction(), weights=tmp_path / "w.safetensors")(X), X - Y)


def test_a_saved_program_runs_in_a_process_without_llvm(tmp_path):
    tenon.compile(subtraction(), weights={"arg1": Y}).save(tmp_path / "m.tenon")
    script = """
import numpy, tenon
print(tenon.load("m.tenon")(numpy.ones((2, 3), "float32")).tolist())
maps = open("/proc/self/maps").read()
print([name for name in ("_runtime", "LLVM", "MLIR", "jaxlib") if name in maps])
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.splitlines() == [str((1 - Y).tolist()), "['_runtime']"]


def test_results_outlive_later_calls_and_the_program():
    program = tenon.compile(subtraction())
    rows = [program(X * scale, Y)[1] for scale in range(20)]
    del program
    gc.collect()
    assert_same(np.stack(rows), np.stack([(X * scale - Y)[1] for scale in range(20)]))


def test_released_results_are_reused():
    x = np.ones(2**20, np.float32)
    program = tenon.compile(subtraction(tensor(x)))
    assert len({program(x, x).ctypes.data for _ in range(5)}) == 1


def test_threads_share_a_program(rng):
    inputs = rng.integers(-9, 9, (8, 150, 150)).astype(np.float32)
    program = tenon.compile(jax.jit(lambda x: (x @ x) @ x.T).lower(inputs[0]).as_text())
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip([*inputs] * 4, pool.map(program, [*inputs] * 4), strict=True):
            assert_same(result, x @ x @ x.T)


def test_a_call_releases_the_gil():
    x = np.ones(2**20, np.float32)
    program = tenon.compile(subtraction(tensor(x)))
    go, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now the other thread runs only when this one lets it.
    try:
        go.set()
        assert any(program(x, x).size and ran for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_results_into_the_callers_arrays(subtract):
    out = np.empty((2, 2, 3), np.float32)
    subtract.call_into([out[0]], X, Y)
    subtract.call_into([out[1]], y=X, x=Y)
    assert_same(out, np.stack([X - Y, Y - X]))
    for wrong, message in [
        ([], "each of 1 results, given 0"),
        ([out], "result0: expected tensor<2x3xf32>, given tensor<2x2x3xf32>"),
        ([out[:, 0]], "result0 must be a writable, C-contiguous"),
        ([X], "overlaps"),
    ]:
        with pytest.raises(tenon.Error, match=message):
            subtract.call_into(wrong, X, Y)


class TestDonation:
    SOURCE = jax.jit(lambda x, row: (x.at[1].set(row), row)).lower(X, X[0]).as_text()
    UPDATED = np.stack([X[0], Y[0]])

    @pytest.fixture
    def program(self, target):
        return tenon.compile(self.SOURCE, target=target, donate=["arg0"])

    def test_only_a_donated_input_is_written(self, program, target):
        x = X.copy()
        assert_same(tenon.compile(self.SOURCE, target=target)(x, Y[0])[0], self.UPDATED)
        assert_same(x, X)
        assert np.shares_memory(program(x, Y[0])[0], x)
        assert_same(x, self.UPDATED)

    def test_the_model_may_donate(self):
        update = jax.jit(lambda x, row: x.at[1].set(row), donate_argnums=0)
        x = X.copy()
        assert np.shares_memory(tenon.compile(update.lower(x, Y[0]).as_text())(x, Y[0]), x)
        assert_same(x, self.UPDATED)

    def test_results_into_the_callers_arrays(self, program):
        out = [np.empty_like(X), np.empty_like(X[0])]
        program.call_into(out, X.copy(), Y[0])
        assert_same(out[0], self.UPDATED)

    def test_a_result_without_an_array_stays_in_its_input(self, program):
        x, row = X.copy(), np.empty_like(X[0])
        results = program.call_into([None, row], x, Y[0])
        assert np.shares_memory(results[0], x) and results[1] is row
        assert_same(results[0], self.UPDATED)
        assert_same(row, Y[0])

    def test_a_read_only_array_is_copied(self, program):
        x = X.copy()
        x.flags.writeable = False
        assert_same(program(x, Y[0])[0], self.UPDATED)
        assert_same(x, X)

    def test_an_array_that_another_input_overlaps_is_copied(self, program):
        x = X.copy()
        assert_same(program(x, x.reshape(-1)[2:5])[0], np.float32([[0, 1, 2], [2, 3, 4]]))
        assert_same(x, X)


class TestDynamicShapes:
    SOURCE = subtraction("tensor<?x3xf32>")

    def test_each_shape_has_one_program(self, target):
        program = tenon.compile(self.SOURCE, target=target)
        for rows in 2, 1, 0:
            assert_same(program(X[:rows], y=Y[:rows]), (X - Y)[:rows])
        assert program.specialize(X, Y) is program.specialize(Y, X)
        assert program.specialize(X, Y) is not program.specialize(X[:1], Y[:1])

    def test_saving_for_ttnn_needs_shapes(self, tmp_path):
        with pytest.raises(tenon.Error, match="specialize"):
            tenon.compile(self.SOURCE, target="ttnn").save(tmp_path / "m.tenon")
        tenon.compile(self.SOURCE, shapes={"arg0": (2, 3), "y": (2, 3)}).save(tmp_path / "m.tenon")
        assert_same(tenon.load(tmp_path / "m.tenon")(X, Y), X - Y)

    def test_weights_are_taken_at_compile_time(self):
        weight = Y.copy()
        program = tenon.compile(self.SOURCE, weights={"arg1": weight})
        weight[...] = 0
        assert_same(program(X), X - Y)

    @pytest.mark.parametrize(
        ("inputs", "message"),
        [
            ([X], "expected .*inputs.*, given 1"),
            ([X.T, Y.T], r"arg0.*x3xf32.*(\[3, 2\]|3x2)"),
            ([X, Y[:1]], "subtract"),
            ([X, Y.astype(np.float64)], "arg1.*given tensor<2x3xf64>"),
        ],
    )
    def test_wrong_inputs(self, inputs, message, target):
        with pytest.raises(tenon.Error, match=message):
            tenon.compile(self.SOURCE, target=target)(*inputs)
