"""Training steps: a loss, its gradient and the new weights. These are for JAX's engines only."""

from collections.abc import Callable
from typing import Any

import numpy as np

from layers import Array
from traits import basic_blocks
from workloads import Model, chain, encoder_layer, normal


def step(nn: Any, model: Callable[[Array], Array], x: np.ndarray, labels: np.ndarray) -> Model:
    """The weights become inputs. The result is the update of them all, end to end."""
    weights, nn.weights = nn.weights, []

    def loss(parameters: list[Array], x: Array, labels: Array) -> Array:
        nn.weights = parameters
        scores = nn.jax.nn.log_softmax(model(x))
        return -nn.xp.take_along_axis(scores, labels[..., None], -1).mean()

    def apply(x: Array, labels: Array, *parameters: Array) -> Array:
        gradients = nn.jax.grad(loss)(list(parameters), x, labels)
        return nn.xp.concat([-0.1 * gradient.ravel() for gradient in gradients])

    return apply, [x, labels, *weights]


def transformer_step(nn: Any) -> Model:
    """Four layers of width 256, on 8 sequences of 64 tokens."""
    layers = [nn.embedding(1000, 256), *(encoder_layer(nn, 256, 4) for _ in range(4))]
    tokens, labels = np.random.default_rng(1).integers(0, 1000, (2, 8, 64), np.int32)
    return step(nn, chain([*layers, nn.linear(256, 1000)]), tokens, labels)


def convnet_step(nn: Any) -> Model:
    """Ten convolutions and a max pool, on 32 images of 32 x 32."""
    layers = [*basic_blocks(nn, [32, 64, 128]), nn.max_pool, nn.conv_bn(128, 128, 1), nn.relu]
    model = chain([*layers, nn.global_pool, nn.linear(128, 10)])
    return step(nn, model, normal(32, 32, 32, 3), np.arange(32, dtype=np.int32) % 10)


WORKLOADS = {build.__name__: build for build in (transformer_step, convnet_step)}
