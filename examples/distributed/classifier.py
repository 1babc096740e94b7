"""`mpirun -n N python classifier.py`: data-parallel training on scikit-learn's digits.

Each rank takes its rows of every batch, and the gradients are averaged. The result is checked
against the same training in JAX, in one process.
"""

import itertools
import sys
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh
from jax.sharding import PartitionSpec as P

import tenon

STEPS, BATCH, RATE, TOLERANCE = 100, 128, 0.3, 1e-4


def initial(widths: list[int]) -> list[Any]:
    rng = np.random.default_rng(0)
    return [rng.normal(0, m**-0.5, (m, n)).astype("f4") for m, n in itertools.pairwise(widths)]


def logits(weights: list[Any], x: Any) -> Any:
    for w in weights[:-1]:
        x = jax.nn.tanh(x @ w)
    return x @ weights[-1]


def loss(weights: list[Any], x: Any, labels: Any) -> Any:
    scores = jax.nn.log_softmax(logits(weights, x))
    return -(scores * jax.nn.one_hot(labels, scores.shape[1])).sum(1).mean()


def step(weights: list[Any], x: Any, labels: Any, loss: Any = loss) -> list[Any]:
    gradients = jax.grad(loss)(weights, x, labels)
    return [w - RATE * gradient for w, gradient in zip(weights, gradients, strict=True)]


def compile_step(weights: list[Any], x: Any, labels: Any) -> Any:
    """The step for as many ranks as were started. It takes the whole batch."""

    def mean_loss(*arguments: Any) -> Any:
        return jax.lax.pmean(loss(*arguments), "data")

    parallel = jax.shard_map(
        lambda *arguments: step(*arguments, loss=mean_loss),  # type: ignore[misc]
        mesh=AbstractMesh((tenon.rank_count(),), ("data",)),
        in_specs=(P(), P("data"), P("data")),
        out_specs=P(),
    )
    return tenon.compile(jax.export.export(jax.jit(parallel))(weights, x, labels).serialize())


def main() -> None:
    from sklearn.datasets import load_digits

    digits = load_digits()
    images, labels = digits.data.astype("f4") / 16, digits.target.astype("i4")
    batches = np.random.default_rng(0).integers(1500, size=(STEPS, BATCH))
    weights = expected = initial([64, 256, 10])
    program = compile_step(weights, images[:BATCH], labels[:BATCH])
    for batch in batches:
        weights = program(*weights, images[batch], labels[batch])

    if tenon.rank() == 0:
        for batch in batches:
            expected = jax.jit(step)(expected, images[batch], labels[batch])
        error = max(abs(a - b).max() / abs(b).max() for a, b in zip(weights, expected, strict=True))
        accuracy = (logits(weights, images[1500:]).argmax(1) == labels[1500:]).mean()
        print(f"{program.ranks} ranks: accuracy {accuracy:.3f}, {error:.1e} from JAX's weights")
        sys.exit(not error <= TOLERANCE)


if __name__ == "__main__":
    main()
