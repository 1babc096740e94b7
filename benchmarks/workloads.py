"""The benchmark workloads, all f32. Each takes a `Layers` and returns (function, inputs)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from layers import Array, Layer

Model = tuple[Callable[..., Array], list[np.ndarray]]


def normal(*shape: int, seed: int = 1) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def chain(layers: list[Layer]) -> Layer:
    def apply(x: Array) -> Array:
        for layer in layers:
            x = layer(x)
        return x

    return apply


def split_heads(nn: Any, x: Array, heads: int) -> Array:
    return nn.permute(x.reshape(x.shape[0], x.shape[1], heads, -1), (0, 2, 1, 3))


def join_heads(nn: Any, x: Array) -> Array:
    return nn.permute(x, (0, 2, 1, 3)).reshape(x.shape[0], x.shape[2], -1)


def resnet50(nn: Any) -> Model:
    def bottleneck(cin: int, width: int, stride: int) -> Layer:
        cout = 4 * width
        body = chain(
            [
                nn.conv_bn(cin, width, 1),
                nn.relu,
                nn.conv_bn(width, width, 3, stride),
                nn.relu,
                nn.conv_bn(width, cout, 1),
            ]
        )
        skip = nn.conv_bn(cin, cout, 1, stride) if cin != cout else chain([])
        return lambda x: nn.relu(body(x) + skip(x))

    layers, cin = [nn.image, nn.conv_bn(3, 64, 7, 2), nn.relu, nn.max_pool], 64
    for width, blocks, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        for block in range(blocks):
            layers.append(bottleneck(cin, width, stride if block == 0 else 1))
            cin = 4 * width
    return chain([*layers, nn.global_pool, nn.linear(cin, 1000)]), [normal(1, 224, 224, 3)]


def mobilenet_v2(nn: Any) -> Model:
    def relu6(x: Array) -> Array:
        return nn.clamp(x, 0, 6)

    def inverted_residual(cin: int, cout: int, stride: int, expansion: int) -> Layer:
        wide = cin * expansion
        expand = [nn.conv_bn(cin, wide, 1), relu6] if expansion > 1 else []
        body = chain(
            [*expand, nn.conv_bn(wide, wide, 3, stride, wide), relu6, nn.conv_bn(wide, cout, 1)]
        )
        return (lambda x: x + body(x)) if stride == 1 and cin == cout else body

    layers, cin = [nn.image, nn.conv_bn(3, 32, 3, 2), relu6], 32
    for expansion, cout, blocks, stride in (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ):
        for block in range(blocks):
            layers.append(inverted_residual(cin, cout, stride if block == 0 else 1, expansion))
            cin = cout
    layers += [nn.conv_bn(cin, 1280, 1), relu6, nn.global_pool, nn.linear(1280, 1000)]
    return chain(layers), [normal(1, 224, 224, 3)]


def encoder_layer(nn: Any, width: int, heads: int) -> Layer:
    q, k, v, out = (nn.linear(width, width) for _ in range(4))
    mlp = chain([nn.linear(width, 4 * width), nn.gelu, nn.linear(4 * width, width)])
    norm1, norm2 = nn.layer_norm(width), nn.layer_norm(width)

    def apply(x: Array) -> Array:
        mixed = nn.attention(*(split_heads(nn, project(x), heads) for project in (q, k, v)))
        x = norm1(x + out(join_heads(nn, mixed)))
        return norm2(x + mlp(x))

    return apply


def bert_base(nn: Any) -> Model:
    """Batch 1, 128 tokens."""
    layers = [nn.embedding(30522, 768), nn.layer_norm(768)]
    layers += [encoder_layer(nn, 768, 12) for _ in range(12)]
    return chain(layers), [np.random.default_rng(1).integers(0, 30522, (1, 128), np.int32)]


def gpt2_decode(nn: Any) -> Model:
    """One token of GPT-2 small against 255 cached positions. Bound by memory bandwidth."""

    def decoder_layer() -> Callable[[Array, Array, Array], Array]:
        norm, qkv, out = nn.layer_norm(768), nn.linear(768, 2304), nn.linear(768, 768)
        mlp = chain([nn.layer_norm(768), nn.linear(768, 3072), nn.gelu, nn.linear(3072, 768)])

        def apply(x: Array, keys: Array, values: Array) -> Array:
            packed = qkv(norm(x))
            q, k, v = (split_heads(nn, packed[..., i : i + 768], 12) for i in (0, 768, 1536))
            mixed = nn.attention(
                q, nn.xp.concat([keys, k], axis=2), nn.xp.concat([values, v], axis=2)
            )
            x = x + out(join_heads(nn, mixed))
            return x + mlp(x)

        return apply

    embed, layers = nn.embedding(50257, 768), [decoder_layer() for _ in range(12)]
    head = chain([nn.layer_norm(768), nn.linear(768, 50257)])

    def apply(token: Array, *cache: Array) -> Array:
        x = embed(token)
        for i, layer in enumerate(layers):
            x = layer(x, cache[2 * i], cache[2 * i + 1])
        return head(x)

    cache = [normal(1, 12, 255, 64, seed=i) for i in range(24)]
    return apply, [np.array([[42]], np.int32), *cache]


def matmul(nn: Any) -> Model:
    """1024 x 1024 x 1024, neither side constant."""
    return (lambda a, b: a @ b), [normal(1024, 1024), normal(1024, 1024, seed=2)]


def quantize(nn: Any) -> Model:
    """Scale, round, clamp and cast 16 Mi elements to int8."""
    return (lambda x: nn.to_int8(nn.clamp(nn.xp.round(x * 50.0), -128, 127))), [normal(4096, 4096)]


def norm_gelu_softmax(nn: Any) -> Model:
    """Row reductions around transcendentals, 512 x 1024."""
    return chain([nn.layer_norm(1024), nn.gelu, nn.softmax]), [normal(512, 1024)]


def tiny_mlp(nn: Any) -> Model:
    """Measures the cost of a call."""
    layers = [nn.linear(64, 64), nn.relu, nn.linear(64, 64), nn.relu, nn.linear(64, 10), nn.softmax]
    return chain(layers), [normal(1, 64)]


WORKLOADS = {
    build.__name__: build
    for build in (
        resnet50,
        mobilenet_v2,
        bert_base,
        gpt2_decode,
        matmul,
        quantize,
        norm_gelu_softmax,
        tiny_mlp,
    )
}
