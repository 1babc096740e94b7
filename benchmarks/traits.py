"""Models with the traits that the main workloads lack, to show that the speed is general."""

from typing import Any

from layers import Array, Layer
from workloads import Model, chain, encoder_layer, normal


def residual(nn: Any, body: list[Layer]) -> Layer:
    apply = chain(body)
    return lambda x: nn.relu(x + apply(x))


def basic_blocks(nn: Any, widths: list[int], **layout: bool) -> list[Layer]:
    """A stem, and then for each width a strided convolution and a residual pair."""
    layers, cin = [], 3
    for width in widths:
        first, second = (nn.conv_bn(width, width, 3, **layout) for _ in range(2))
        layers += [nn.conv_bn(cin, width, 3, 2, **layout), nn.relu]
        layers.append(residual(nn, [first, nn.relu, second]))
        cin = width
    return layers


def tokens_197(nn: Any) -> Model:
    """Four layers of ViT-S."""
    return chain([encoder_layer(nn, 384, 6) for _ in range(4)]), [normal(1, 197, 384)]


def channels_37(nn: Any) -> Model:
    layers = [nn.image, *basic_blocks(nn, [37, 75, 149]), nn.global_pool, nn.linear(149, 11)]
    return chain(layers), [normal(1, 150, 150, 3)]


def batch_16(nn: Any) -> Model:
    layers = [nn.image, *basic_blocks(nn, [32, 64, 128]), nn.global_pool, nn.linear(128, 10)]
    return chain(layers), [normal(16, 64, 64, 3)]


def kernels_5x5(nn: Any) -> Model:
    """Dense and depthwise."""
    layers = [nn.image, nn.conv_bn(3, 48, 5, 2), nn.relu, nn.conv_bn(48, 64, 5), nn.relu]
    layers += [nn.max_pool, nn.conv_bn(64, 96, 5), nn.relu]
    for _ in range(2):
        wide = [nn.conv_bn(96, 384, 1), nn.silu, nn.conv_bn(384, 384, 5, 1, 384), nn.silu]
        layers.append(residual(nn, [*wide, nn.conv_bn(384, 96, 1)]))
    return chain([*layers, nn.global_pool]), [normal(1, 128, 128, 3)]


def grouped(nn: Any) -> Model:
    """Blocks of ResNeXt, with 8 and with 16 channels to a group."""
    layers, cin = [nn.image], 3
    for width, stride in (256, 4), (512, 2):
        layers += [nn.conv_bn(cin, width, 3, stride), nn.relu]
        for _ in range(2):
            body = [nn.conv_bn(width, width, 1), nn.relu, nn.conv_bn(width, width, 3, 1, 32)]
            layers.append(residual(nn, [*body, nn.relu, nn.conv_bn(width, width, 1)]))
        cin = width
    return chain([*layers, nn.global_pool]), [normal(1, 112, 112, 3)]


def nchw(nn: Any) -> Model:
    """Channels first, in the input, the weights and the result."""
    return chain(basic_blocks(nn, [64, 128, 256], nchw=True)), [normal(1, 3, 128, 128)]


def lstm(nn: Any) -> Model:
    """Two layers, 64 steps, a batch of 8."""
    first, second = nn.lstm(128, 256), nn.lstm(256, 256)

    def apply(x: Array) -> Array:
        return second(first(x))

    return apply, [normal(64, 8, 128)]


WORKLOADS = {
    build.__name__: build
    for build in (tokens_197, channels_37, batch_16, kernels_5x5, grouped, nchw, lstm)
}
