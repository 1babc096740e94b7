"""`mpirun -n N python mlp.py`: a tensor-parallel MLP, checked against JAX in one process.

A rank's program holds only its columns of the first matrix and its rows of the second, and one
all_reduce sums the partial products.
"""

import sys
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh
from jax.sharding import PartitionSpec as P

import tenon

TOKENS, WIDTH, HIDDEN, TOLERANCE = 64, 512, 2048, 1e-5


def mlp(x: Any, up: Any, down: Any) -> Any:
    return jax.nn.gelu(x @ up) @ down


def main() -> None:
    rank, ranks, rng = tenon.rank(), tenon.rank_count(), np.random.default_rng(0)
    shapes = (TOKENS, WIDTH), (WIDTH, HIDDEN), (HIDDEN, WIDTH)
    x, up, down = (rng.normal(0, shape[0] ** -0.5, shape).astype("f4") for shape in shapes)

    parallel = jax.shard_map(
        lambda *shards: jax.lax.psum(mlp(*shards), "model"),
        mesh=AbstractMesh((ranks,), ("model",)),
        in_specs=(P(), P(None, "model"), P("model")),
        out_specs=P(),
    )
    exported = jax.export.export(jax.jit(parallel))(x, up, down)
    program = tenon.compile(exported.serialize(), local_shards=True)
    y = program(x, np.split(up, ranks, axis=1)[rank], np.split(down, ranks)[rank])

    expected = mlp(x, up, down)
    error = abs(y - expected).max() / abs(expected).max()
    print(f"rank {rank} of {ranks}: {error:.1e} from JAX's result")
    sys.exit(not error <= TOLERANCE)


if __name__ == "__main__":
    main()
