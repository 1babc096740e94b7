"""Neural-network layers for JAX and PyTorch behind one interface.

A workload is written once against `Layers`. Both frameworks draw the same seeded weights, and
each uses its own fastest idiom. Images enter as NHWC.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any
Layer = Callable[[Array], Array]


class Layers:
    """Owns the weights. Layers refer to them by index, so a tracer can stand in for them."""

    def __init__(self) -> None:
        self.weights: list[Array] = []
        self._rng = np.random.default_rng(0)

    def _draw(self, shape: tuple[int, ...], std: float, mean: float = 0.0) -> np.ndarray:
        return self._rng.standard_normal(shape, np.float32) * np.float32(std) + np.float32(mean)

    def _keep(self, value: Array) -> int:
        self.weights.append(value)
        return len(self.weights) - 1

    def _draw_conv(self, cin: int, cout: int, size: int, groups: int) -> list[np.ndarray]:
        """An HWIO kernel, then batch-norm scale, bias, mean and variance."""
        fan_in = size * size * cin // groups
        kernel = self._draw((size, size, cin // groups, cout), fan_in**-0.5)
        return [kernel] + [self._draw((cout,), 0.05, mean) for mean in (1, 0, 0, 1)]

    def _draw_lstm(self, cin: int, width: int) -> list[np.ndarray]:
        """Weights for the input and the state, and a bias; the gates are i, f, g and o."""
        matrices = [self._draw((rows, 4 * width), rows**-0.5) for rows in (cin, width)]
        return [*matrices, self._draw((4 * width,), 0.05)]


class JaxLayers(Layers):
    def __init__(self) -> None:
        import jax

        super().__init__()
        self.jax, self.xp = jax, jax.numpy
        self.relu, self.silu, self.sigmoid = jax.nn.relu, jax.nn.silu, jax.nn.sigmoid
        self.softmax, self.permute = jax.nn.softmax, jax.numpy.transpose

    def conv_bn(
        self, cin: int, cout: int, size: int, stride: int = 1, groups: int = 1, nchw: bool = False
    ) -> Layer:
        kernel, *norm = self._draw_conv(cin, cout, size, groups)
        if nchw:
            kernel, norm = kernel.transpose(3, 2, 0, 1).copy(), [x[:, None, None] for x in norm]
        slots = [self._keep(w) for w in (kernel, *norm)]

        def apply(x: Array) -> Array:
            kernel, scale, bias, mean, variance = (self.weights[i] for i in slots)
            y = self.jax.lax.conv_general_dilated(
                x,
                kernel,
                (stride, stride),
                [(size // 2, size // 2)] * 2,
                dimension_numbers=("NCHW", "OIHW", "NCHW") if nchw else ("NHWC", "HWIO", "NHWC"),
                feature_group_count=groups,
            )
            return (y - mean) * (scale * self.jax.lax.rsqrt(variance + 1e-5)) + bias

        return apply

    def linear(self, cin: int, cout: int) -> Layer:
        w, b = self._keep(self._draw((cin, cout), cin**-0.5)), self._keep(self._draw((cout,), 0.05))
        return lambda x: x @ self.weights[w] + self.weights[b]

    def embedding(self, rows: int, width: int) -> Layer:
        table = self._keep(self._draw((rows, width), 1.0))
        return lambda ids: self.xp.take(self.weights[table], ids, axis=0, mode="clip")

    def layer_norm(self, width: int) -> Layer:
        g, b = self._keep(self._draw((width,), 0.05, 1)), self._keep(self._draw((width,), 0.05))

        def apply(x: Array) -> Array:
            centred = x - x.mean(-1, keepdims=True)
            inverse = self.jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
            return centred * inverse * self.weights[g] + self.weights[b]

        return apply

    def lstm(self, cin: int, width: int) -> Layer:
        slots = [self._keep(w) for w in self._draw_lstm(cin, width)]

        def apply(sequence: Array) -> Array:
            w, u, bias = (self.weights[i] for i in slots)

            def cell(state: tuple[Array, Array], driven: Array) -> tuple[Any, Array]:
                i, f, g, o = self.xp.split(driven + state[0] @ u, 4, -1)
                c = self.sigmoid(f) * state[1] + self.sigmoid(i) * self.xp.tanh(g)
                h = self.sigmoid(o) * self.xp.tanh(c)
                return (h, c), h

            zeros = self.xp.zeros((sequence.shape[1], width))
            return self.jax.lax.scan(cell, (zeros, zeros), sequence @ w + bias)[1]

        return apply

    def attention(self, q: Array, k: Array, v: Array) -> Array:
        return self.softmax(q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])) @ v

    def gelu(self, x: Array) -> Array:
        return self.jax.nn.gelu(x, approximate=False)

    def image(self, x: Array) -> Array:
        return x

    def max_pool(self, x: Array) -> Array:
        padding = [(0, 0), (1, 1), (1, 1), (0, 0)]
        lax = self.jax.lax
        return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)

    def global_pool(self, x: Array) -> Array:
        return x.mean((1, 2))

    def clamp(self, x: Array, low: float, high: float) -> Array:
        return self.jax.lax.clamp(float(low), x, float(high))

    def to_int8(self, x: Array) -> Array:
        return x.astype(np.int8)


class TorchLayers(Layers):
    def __init__(self) -> None:
        import torch

        super().__init__()
        self.xp, self.f = torch, torch.nn.functional
        self.relu, self.silu, self.sigmoid = torch.relu, self.f.silu, torch.sigmoid
        self.gelu, self.permute = self.f.gelu, torch.permute
        self.attention = self.f.scaled_dot_product_attention

    def _tensor(self, value: np.ndarray) -> Array:
        return self.xp.from_numpy(np.ascontiguousarray(value))

    def conv_bn(
        self, cin: int, cout: int, size: int, stride: int = 1, groups: int = 1, nchw: bool = False
    ) -> Layer:
        """Folds the batch norm into the kernel, as anyone deploying a PyTorch model does."""
        kernel, scale, bias, mean, variance = self._draw_conv(cin, cout, size, groups)
        factor = scale / np.sqrt(variance + np.float32(1e-5))
        w = self._tensor((kernel * factor).transpose(3, 2, 0, 1))
        w = w if nchw else w.contiguous(memory_format=self.xp.channels_last)
        b = self._tensor(bias - mean * factor)
        return lambda x: self.f.conv2d(x, w, b, stride, size // 2, 1, groups)

    def linear(self, cin: int, cout: int) -> Layer:
        w = self._tensor(self._draw((cin, cout), cin**-0.5).T)
        b = self._tensor(self._draw((cout,), 0.05))
        return lambda x: self.f.linear(x, w, b)

    def embedding(self, rows: int, width: int) -> Layer:
        table = self._tensor(self._draw((rows, width), 1.0))
        return lambda ids: self.f.embedding(ids, table)

    def layer_norm(self, width: int) -> Layer:
        g, b = self._tensor(self._draw((width,), 0.05, 1)), self._tensor(self._draw((width,), 0.05))
        return lambda x: self.f.layer_norm(x, (width,), g, b)

    def lstm(self, cin: int, width: int) -> Layer:
        w, u, bias = self._draw_lstm(cin, width)
        weights = [self._tensor(x) for x in (w.T, u.T, bias, 0 * bias)]

        def apply(sequence: Array) -> Array:
            state = [self.xp.zeros(1, sequence.shape[1], width)] * 2
            return self.xp.lstm(sequence, state, weights, True, 1, 0.0, False, False, False)[0]

        return apply

    def softmax(self, x: Array) -> Array:
        return self.xp.softmax(x, -1)

    def image(self, x: Array) -> Array:
        return x.permute(0, 3, 1, 2)

    def max_pool(self, x: Array) -> Array:
        return self.f.max_pool2d(x, 3, 2, 1)

    def global_pool(self, x: Array) -> Array:
        return self.f.adaptive_avg_pool2d(x, 1).flatten(1)

    def clamp(self, x: Array, low: float, high: float) -> Array:
        return self.xp.clamp(x, float(low), float(high))

    def to_int8(self, x: Array) -> Array:
        return x.to(self.xp.int8)
