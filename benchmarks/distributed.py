"""Times all_reduce beside MPI's own, and training on two single-threaded ranks beside one."""

import ctypes
import json
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jax.sharding import AbstractMesh, PartitionSpec

import tenon

ROUNDS, BYTES, WIDTHS, BATCH = 5, 64 << 20, [784, 1024, 512, 10], 4096


def milliseconds(function: Callable[[], object]) -> float:
    return 1e3 * statistics.median(timeit.repeat(function, number=1, repeat=11))


def all_reduce() -> dict[str, float]:
    mesh, whole = AbstractMesh((tenon.rank_count(),), ("i",)), PartitionSpec()
    x = np.random.default_rng(tenon.rank()).random(BYTES // 4, np.float32)
    total = jax.shard_map(
        lambda x: jax.lax.psum(x, "i"), mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False
    )
    program = tenon.compile(jax.export.export(jax.jit(total))(x).serialize())
    expected = np.empty_like(x)

    mpi = ctypes.CDLL("libmpi.so")
    handles = [
        ctypes.byref(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{name}"))
        for name in ("float", "op_sum", "comm_world")
    ]
    buffers = [ctypes.c_void_p(array.ctypes.data) for array in (x, expected)]
    # Tenon's comes first, and starts MPI.
    ways = {
        "tenon": lambda: program(x),
        "mpi": lambda: mpi.MPI_Allreduce(*buffers, x.size, *handles),
    }
    rounds = [{name: milliseconds(way) for name, way in ways.items()} for _ in range(ROUNDS)]
    np.testing.assert_allclose(program(x), expected, rtol=1e-6)
    return {name: statistics.median(times[name] for times in rounds) for name in ways}


def training() -> dict[str, float]:
    sys.path.append(str(Path(__file__).parents[1] / "examples/distributed"))
    import classifier

    rng, weights = np.random.default_rng(0), classifier.initial(WIDTHS)
    batch = rng.random((BATCH, WIDTHS[0]), np.float32), rng.integers(10, size=BATCH, dtype="i4")
    program = classifier.compile_step(weights, *batch)

    def step() -> None:
        weights[:] = program(*weights, *batch)

    return {"ms": milliseconds(step), "parameters": sum(w.size for w in weights)}


def launch(ranks: int, part: str) -> dict[str, float]:
    command = ["mpirun", "-n", str(ranks), sys.executable, __file__, part]
    return dict(json.loads(subprocess.check_output(command)))


def main() -> None:
    if len(sys.argv) > 1:
        tenon.set_thread_count(1)
        figures = {"all_reduce": all_reduce, "training": training}[sys.argv[1]]()
        if tenon.rank() == 0:
            print(json.dumps(figures))
        return
    ms = launch(2, "all_reduce")
    print(json.dumps({"all_reduce_ms": ms, "ratio": ms["tenon"] / ms["mpi"]}))
    rounds = [[launch(ranks, "training") for ranks in (1, 2)] for _ in range(ROUNDS)]
    one, two = (statistics.median(pair[i]["ms"] for pair in rounds) for i in (0, 1))
    parameters = rounds[0][0]["parameters"]
    print(json.dumps({"parameters": parameters, "step_ms": [one, two], "speed_up": one / two}))


if __name__ == "__main__":
    main()
