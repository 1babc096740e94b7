"""Layers of well-known networks, at small sizes. Each gives a function of JAX and its inputs."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from programs import F32, values


def initialised(module, *inputs):
    """Biases and scales begin as 0 and 1, which would hide them, so all parameters get noise."""
    dtype = inputs[0].dtype
    wide = [x.astype(F32) if x.dtype == dtype else x for x in inputs]
    parameters = module.init(jax.random.key(0), *wide)
    noisy = jax.tree.map(lambda p: (p + values(dtype, *p.shape) / 16).astype(dtype), parameters)
    return lambda *inputs: module.apply(noisy, *inputs), inputs


class InvertedResiduals(nn.Module):
    @nn.compact
    def __call__(self, x):
        def convolve(x, channels, size, **window):
            y = nn.Conv(channels, (size, size), use_bias=False, **window)(x)
            return nn.BatchNorm(use_running_average=True)(y)

        for channels, stride in (16, 1), (24, 2):
            wide = 6 * x.shape[-1]
            y = nn.relu6(convolve(x, wide, 1))
            y = nn.relu6(convolve(y, wide, 3, strides=stride, padding=1, feature_group_count=wide))
            y = convolve(y, channels, 1)
            x = x + y if x.shape == y.shape else y
        return x


def mobilenet_blocks(dtype):
    """One block of MobileNetV2 with a residual and one with a stride. Both ends of ReLU6 bind."""
    return initialised(InvertedResiduals(), values(dtype, 1, 8, 8, 16, low=-8, high=8))


class BertLayer(nn.Module):
    @nn.compact
    def __call__(self, x, is_token):
        attended = nn.MultiHeadDotProductAttention(2)(x, mask=is_token[:, None, None])
        x = nn.LayerNorm()(x + attended)
        hidden = nn.gelu(nn.Dense(128)(x), approximate=False)
        return nn.LayerNorm()(x + nn.Dense(64)(hidden))


def bert_layer(dtype):
    is_token = np.arange(32) < np.array([[32], [20]])
    return initialised(BertLayer(), values(dtype, 2, 32, 64), is_token)


class LlamaDecodeLayer(nn.Module):
    @nn.compact
    def __call__(self, x, keys, cached_values, position):
        def project(x, *features):
            return nn.DenseGeneral(features, use_bias=False)(x)

        def rotate(x):
            angles = position * 10000.0 ** -(np.arange(16) / 16)
            cos, sin = (f(angles).astype(x.dtype) for f in (jnp.cos, jnp.sin))
            first, second = jnp.split(x, 2, -1)
            return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)

        y = nn.RMSNorm()(x)
        query, key, value = rotate(project(y, 4, 32)), rotate(project(y, 2, 32)), project(y, 2, 32)
        keys = jax.lax.dynamic_update_slice_in_dim(keys, key, position, 1)
        cached_values = jax.lax.dynamic_update_slice_in_dim(cached_values, value, position, 1)
        is_past = (jnp.arange(keys.shape[1]) <= position)[None, None, None]
        attended = jax.nn.dot_product_attention(query, keys, cached_values, mask=is_past)
        x = x + project(attended.reshape(x.shape), 128)
        y = nn.RMSNorm()(x)
        return x + project(nn.silu(project(y, 192)) * project(y, 192), 128), keys, cached_values


def llama_decode_layer(dtype):
    """One new token, with grouped-query attention to a cache that it also updates."""
    keys, cached_values = values(dtype, 2, 1, 64, 2, 32)
    x, position = values(dtype, 1, 1, 128), np.array(5, np.int32)
    return initialised(LlamaDecodeLayer(), x, keys, cached_values, position)


def standardized(x):
    centered = x - x.mean(-1, keepdims=True)
    return centered / jnp.sqrt((centered**2).mean(-1, keepdims=True) + 1e-5)


# Each is one of the functions that TT-NN has whole, and the shapes of its inputs.
LAYERS = {
    "Softmax": (jax.nn.softmax, [(2, 5, 40)]),
    "Softmax-rank-5": (jax.nn.softmax, [(2, 2, 2, 3, 8)]),
    "LayerNorm": (lambda x, w, b: standardized(x) * w + b, [(5, 64), (64,), (64,)]),
    "LayerNorm-part-of-a-tile": (standardized, [(2, 5, 40)]),
    "RmsNorm": (
        lambda x, w: w * (x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)),
        [(5, 64), (64,)],
    ),
    "Gelu": (lambda x: jax.nn.gelu(x, approximate=False), [(5, 40)]),
    "GeluByTanh": (jax.nn.gelu, [(5, 40)]),
    "Silu": (jax.nn.silu, [(5, 40)]),
    "Linear": (lambda x, w, b: x @ w + b, [(2, 5, 40), (40, 7), (7,)]),
    "Linear-transposed": (
        lambda x, w, b: jnp.einsum("mk,nk->mn", x, w) + b,
        [(5, 40), (7, 40), (7,)],
    ),
    "Attention": (
        lambda q, k, v: jax.nn.dot_product_attention(q, k, v, scale=1 / 16, is_causal=True),
        [(1, 5, 4, 32), (1, 5, 2, 32), (1, 5, 2, 32)],
    ),
    "Attention-biased": (
        lambda q, k, v, bias: jax.nn.softmax(q @ k / 16 + bias) @ v,
        [(2, 5, 32), (2, 32, 40), (2, 40, 32), (2, 1, 40)],
    ),
}
