"""The compile cache."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon

MODEL = """func.func @main(%x: tensor<65536xf32>, %w: tensor<65536xf32>) -> tensor<65536xf32> {
  %0 = stablehlo.add %x, %w : tensor<65536xf32>
  return %0 : tensor<65536xf32>
}"""
X = np.arange(65536, dtype="f4")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TENON_CACHE_MB", "1")
    return tmp_path / "cache"


def weights(cache):
    return set(cache.glob("llvmcache-weight-*"))


def entries(cache):
    """A compile replaces its entry by a new file."""
    return {path: path.stat().st_ino for path in set(cache.glob("llvmcache-*")) - weights(cache)}


def add(amount, **options):
    program = tenon.compile(MODEL, {"arg1": X + amount}, **options)
    np.testing.assert_array_equal(program(X), 2 * X + amount)


@pytest.mark.parametrize(
    "script",
    [
        "import jax; assert jax.jit(lambda x: x * 2)(jax.numpy.arange(3))[2] == 4",
        "import torch; assert torch.compile(lambda x: x * 2, backend='tenon')(torch.ones(())) == 2",
        "import tenon; assert tenon.jit(lambda x: x * 2)(3) == 6",
    ],
)
def test_a_second_start_compiles_nothing(cache, script):
    def start():
        subprocess.run(
            [sys.executable, "-c", script], env=os.environ | {"JAX_PLATFORMS": "tenon"}, check=True
        )
        return entries(cache)

    assert start() == start() != {}
    assert cache.stat().st_mode & 0o777 == 0o700


def test_the_count_has_compiles_and_hits_but_no_failures():
    before = tenon.compile_count()
    add(0)
    add(0)
    with pytest.raises(tenon.Error):
        tenon.compile(MODEL, entry="absent")
    dynamic = tenon.compile(MODEL.replace("65536", "?"))
    for size in 3, 4, 3:
        dynamic(X[:size], X[:size])
    assert tenon.compile_count() == before + 3


def test_the_count_has_the_jax_device():
    script = """if True:
        import jax, numpy as np, tenon
        for size in 3, 4, 3:
            jax.lax.neg(np.ones(size, "f4"))
            print(tenon.compile_count())"""
    environment = os.environ | {"JAX_PLATFORMS": "tenon"}
    counts = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert counts.split() == ["1", "2", "2"]


def test_weights_and_options_are_part_of_the_key(cache, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "100")
    settings = [{}, {"exact": True}, {"target": "ttnn"}, {"cpu": "x86-64"}, {"donate": ["arg0"]}]
    for options in settings:
        tenon.compile(MODEL, {"arg1": X}, **options)
    add(1)
    assert len(entries(cache)) == len(settings) + 1
    assert len(weights(cache)) == 2


def test_the_least_recently_used_make_room(cache):
    add(0)
    first = entries(cache).items()
    for amount in range(1, 9):
        add(amount)
        add(0)
    assert first < entries(cache).items()
    assert sum(path.stat().st_size for path in cache.iterdir()) <= 1 << 20


def flipped(whole, at):
    return whole[:at] + bytes([whole[at] ^ 64]) + whole[at + 1 :]


DAMAGE = {
    "first word": lambda whole: flipped(whole, 7),
    "second word": lambda whole: flipped(whole, 8),
    "early": lambda whole: flipped(whole, 100),
    "late": lambda whole: flipped(whole, -100),
    "halved": lambda whole: whole[: len(whole) // 2],
    "longer": lambda whole: whole + bytes(64),
    "empty": lambda whole: b"",
}


@pytest.mark.parametrize("files", [entries, weights])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again(cache, files, damage):
    add(1)
    (path,) = files(cache)
    whole = path.read_bytes()
    path.write_bytes(DAMAGE[damage](whole))
    add(1)
    assert path.read_bytes() == whole


def test_an_entry_whose_weight_was_pruned_is_compiled_again(cache):
    add(1)
    (path,) = weights(cache)
    path.unlink()
    add(1)
    assert path.exists()


def test_processes_share_it_while_they_evict_each_other(cache, cli, tmp_path):
    def run(number):
        path = tmp_path / f"{number}.mlir"
        path.write_text(f"""func.func @main() -> tensor<65536xi32> {{
          %0 = stablehlo.constant dense<"0x{(X + number % 6).astype("i4").tobytes().hex()}"> : tensor<65536xi32>
          return %0 : tensor<65536xi32> }}""")  # noqa: E501
        process = cli("run", "-", input=path.read_text())
        assert f"[{number % 6}, {number % 6 + 1}, " in process.stdout and not process.stderr

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(32)))


def test_a_folder_that_others_can_enter_is_not_used(cache, cli):
    cache.mkdir()
    cache.chmod(0o777)
    assert "closed to others" in cli("run", "-", "--random", input=MODEL).stderr
    assert not entries(cache)


def test_a_bad_size_is_an_error(monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "1GB")
    with pytest.raises(tenon.Error, match="TENON_CACHE_MB must be a whole number"):
        add(1)
