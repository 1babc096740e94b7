"""Shapes and entries of a model keep one copy of its weights."""

import gc
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pytest

import tenon

MB = 1 << 20
CPUS = ["x86-64", "haswell", "skylake-avx512"]


def whole_numbers(*shape, seed=0, dtype="f4"):
    """Sums of their products are exact in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def layer(name, k, n):
    x, w, y = f"tensor<?x{k}xf32>", f"tensor<{k}x{n}xf32>", f"tensor<?x{n}xf32>"
    return f"""func.func @{name}(%x: {x}, %w: {w}) -> {y} {{
      %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({x}, {w}) -> {y}
      return %0 : {y} }}"""


def additions(*sizes):
    """A program that adds a weight of each size to its input, and the weights."""
    weights = [whole_numbers(size, seed=size) for size in sizes]
    text = jax.jit(lambda x, *all: [x + w for w in all]).lower(np.float32(0), *weights).as_text()
    return tenon.compile(text, {f"arg{i}": w for i, w in enumerate(weights, 1)}), weights


def check_additions(program, weights):
    for result, w in zip(program(np.float32(1)), weights, strict=True):
        np.testing.assert_array_equal(result, w + 1)


def resident():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TENON_CACHE_MB", "1000")
    return tmp_path / "cache"


def files_of(cache):
    """A compile replaces its entry by a new file."""
    return {path: path.stat().st_ino for path in cache.glob("llvmcache-*")}


def test_all_shapes_share_them_in_memory_and_in_the_cache(cache):
    w = whole_numbers(2048, 4096)
    inputs = [whole_numbers(rows, 2048) for rows in (1, 2, 3, 4, 5, 7, 12, 49)]
    expected = [x @ w for x in inputs]
    files = []
    for _ in range(2):
        program = tenon.compile(layer("main", 2048, 4096), {"arg1": w})
        program(inputs[0])
        before = resident()
        for x, y in zip(inputs, expected, strict=True):
            np.testing.assert_array_equal(program(x), y)
        assert resident() - before < w.nbytes / 2
        files.append(files_of(cache))
    assert files[0] == files[1], "the second program was compiled again"
    assert sum(path.stat().st_size for path in cache.iterdir()) < 1.1 * w.nbytes


def test_small_weights_that_differ_do_not_part_the_large_ones(cache):
    for small in 3, 4, 5:
        check_additions(*additions(5001, small, 7003, small + 10))
    files = files_of(cache)
    assert len(files) == 3 + 2
    check_additions(*additions(5001, 3, 7003, 13))
    assert files_of(cache) == files


def test_saved_entries_share_them_once_loaded(tmp_path):
    w = whole_numbers(2048, 4096)
    text = layer("prefill", 2048, 4096) + layer("decode", 2048, 4096)
    for entry, rows in ("prefill", 24), ("decode", 1):
        program = tenon.compile(text, {"arg1": w}, entry=entry, shapes={"arg0": (rows, 2048)})
        program.save(tmp_path / entry)
    del program
    before = resident()
    prefill, decode = tenon.load(tmp_path / "prefill"), tenon.load(tmp_path / "decode")
    assert resident() - before < 1.5 * w.nbytes

    del prefill
    x = whole_numbers(1, 2048)
    np.testing.assert_array_equal(decode(x), x @ w)
    decode.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "decode").read_bytes()


@pytest.mark.parametrize("cpu", CPUS)
def test_a_file_has_one_layout_of_a_weight_for_any_rows(cpu, cli, tmp_path):
    w = whole_numbers(64, 192)
    inputs = [whole_numbers(rows, 64) for rows in (1, 2, 3, 5, 8, 49)]
    text = jax.jit(lambda w, *all: [x @ w for x in all]).lower(w, *inputs).as_text()
    tenon.compile(text, {"arg0": w}, cpu=cpu).save(tmp_path / "model.tenon")
    description = json.loads(cli("inspect", tmp_path / "model.tenon", "--json").stdout)
    assert description["weights_bytes"] == w.nbytes


@pytest.mark.parametrize("dtype, accumulator", [("f4", "f4"), ("bfloat16", "f4"), ("i1", "i4")])
def test_few_rows_over_two_panels_at_once(dtype, accumulator):
    shapes = [(m, n) for m in (1, 2, 4) for n in (17, 32, 40, 63, 96, 101, 200)]
    inputs = [whole_numbers(2, m, 300, seed=n, dtype=dtype) for m, n in shapes]
    weights = [whole_numbers(2, 300, n, seed=m, dtype=dtype) for m, n in shapes]

    def products(inputs):
        pairs = zip(inputs, weights, strict=True)
        return [jax.numpy.matmul(x, w, preferred_element_type=accumulator) for x, w in pairs]

    for result, x, w in zip(tenon.jit(products)(inputs), inputs, weights, strict=True):
        np.testing.assert_array_equal(result, x.astype(accumulator) @ w.astype(accumulator))


def test_a_shared_weight_keeps_no_other_alive():
    # The sizes are odd, so that neighbours meet inside a page.
    large, _ = additions(8 * MB + 1, 5001, 8 * MB + 3, 7003)
    small, weights = additions(7003, 5001, 9)
    before = resident()
    del large
    assert before - resident() > 60 * MB
    check_additions(small, weights)


def test_a_mapped_file_lends_nothing(tmp_path):
    path = tmp_path / "model.tenon"
    program, weights = additions(6001, 6002)
    program.save(path)
    del program
    mapped = tenon.load(path, mmap=True)
    read = tenon.load(path)
    del mapped
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    check_additions(read, weights)


def test_threads_load_and_drop_programs_with_common_weights(tmp_path):
    models = []
    for number, sizes in enumerate([(5001, 20001, 9000), (20001, 30002), (9000, 30002, 5001)]):
        program, weights = additions(*sizes)
        program.save(tmp_path / str(number))
        models.append((tmp_path / str(number), weights))
    del program

    def serve(number):
        path, weights = models[number % len(models)]
        check_additions(tenon.load(path), weights)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(serve, range(300)))


def test_the_shape_that_was_unused_for_longest_is_dropped(monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "0")
    program = tenon.compile(layer("main", 1, 2), {"arg1": np.ones((1, 2), "f4")}, target="ttnn")

    def compiles(rows):
        before = tenon.compile_count()
        np.testing.assert_array_equal(program(np.ones((rows, 1), "f4")), np.ones((rows, 2)))
        return tenon.compile_count() - before

    assert sum(map(compiles, range(1, 513))) == 512
    assert [compiles(rows) for rows in (1, 513, 1, 3, 2)] == [0, 1, 0, 0, 1]
