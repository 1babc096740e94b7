"""Trains a Flax model on scikit-learn's digits. `JAX_PLATFORMS` chooses the device."""

import json
import statistics
import time
from typing import Any

import flax.linen as nn
import jax
import optax
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

EPOCHS, BATCH = 20, 64

model = nn.Sequential(
    [
        nn.Conv(16, (3, 3)),
        nn.relu,
        nn.Conv(32, (3, 3)),
        nn.relu,
        lambda x: nn.avg_pool(x, (2, 2), (2, 2)).reshape(len(x), -1),
        nn.Dense(64),
        nn.relu,
        nn.Dense(10),
    ]
)
optimizer = optax.adam(2e-3)


@jax.jit
def step(params: Any, state: Any, images: Any, labels: Any) -> Any:
    def loss(params: Any) -> Any:
        logits = model.apply(params, images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    updates, state = optimizer.update(jax.grad(loss)(params), state)
    return optax.apply_updates(params, updates), state


def main() -> None:
    digits = load_digits()
    train, test, train_labels, test_labels = train_test_split(
        digits.images[..., None].astype("float32") / 16, digits.target, random_state=0
    )
    key = jax.random.key(0)
    params = model.init(key, train[:1])
    state, seconds = optimizer.init(params), []
    for epoch in range(EPOCHS):
        order = jax.device_get(jax.random.permutation(jax.random.fold_in(key, epoch), len(train)))
        for batch in order[: len(order) // BATCH * BATCH].reshape(-1, BATCH):
            images, labels, start = train[batch], train_labels[batch], time.perf_counter()
            params, state = step(params, state, images, labels)
            jax.tree.leaves(params)[0].block_until_ready()
            seconds.append(time.perf_counter() - start)
    accuracy = (model.apply(params, test).argmax(-1) == test_labels).mean()
    report = {"accuracy": float(accuracy), "step_ms": statistics.median(seconds) * 1e3}
    print(json.dumps({"device": jax.default_backend(), **report}))


if __name__ == "__main__":
    main()
