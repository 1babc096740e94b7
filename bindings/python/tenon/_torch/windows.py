"""Rules for pooling, and for the gradients of convolutions."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from tenon._torch.table import aten, replaces

Ints = Sequence[int]


@replaces(aten.convolution.default)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    extra: Ints,
    groups: int,
) -> Any:
    """torch-mlir mixes up the axes of a transposed convolution's output padding."""
    count = x.ndim - 2
    if not transposed or len(set(extra)) == 1:
        return NotImplemented
    none = [0] * count
    result = aten.convolution(x, weight, None, stride, none, dilation, True, none, groups)
    for axis, (p, more) in enumerate(zip(_each(padding, count), extra, strict=True), 2):
        result = pad(result, [0, 0] * (x.ndim - 1 - axis) + [0, more])
        result = result.narrow(axis, p, result.shape[axis] - 2 * p)
    return result if bias is None else result + bias.reshape(-1, *[1] * count)


@replaces(aten.convolution_backward.default)
def convolution_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: Any,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    wanted: Sequence[bool],
) -> Any:
    axes = range(2, x.ndim)
    stride, padding, dilation = (_each(v, len(axes)) for v in (stride, padding, dilation))
    extra = [
        0 if transposed else (x.shape[a] + 2 * p - d * (weight.shape[a] - 1) - 1) % s
        for a, s, p, d in zip(axes, stride, padding, dilation, strict=True)
    ]
    of_x = aten.convolution(
        grad, weight, None, stride, padding, dilation, not transposed, extra, groups
    )
    # The batch becomes the channels that are summed over, and the gradient the kernel.
    image, kernel = (grad, x) if transposed else (x, grad)
    image = image.unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
    of_weight = aten.convolution(
        image,
        kernel.transpose(0, 1),
        None,
        dilation,
        padding,
        stride,
        False,
        [0] * len(axes),
        groups,
    ).transpose(0, 1)
    for axis in axes:
        of_x = of_x.narrow(axis, 0, x.shape[axis])
        of_weight = of_weight.narrow(axis, 0, weight.shape[axis])
    gradients = of_x, of_weight, grad.sum([0, *axes])
    return tuple(g if is_wanted else None for g, is_wanted in zip(gradients, wanted, strict=True))


def _each(values: int | Ints, count: int = 2) -> list[int]:
    listed = [values] if isinstance(values, int) else list(values)
    return listed * count if len(listed) == 1 else listed


class Windows:
    """Those of a 2-D pooling, with `ceil_mode` as more padding."""

    def __init__(
        self, x: Tensor, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil: bool
    ) -> None:
        self.kernel, self.stride = _each(kernel), _each(stride or kernel)
        self.padding, self.dilation = _each(padding), _each(dilation)
        self.counts: list[int] = []
        self.edges: list[int] = []
        for size, k, s, p, d in zip(
            x.shape[-2:], self.kernel, self.stride, self.padding, self.dilation, strict=True
        ):
            slack = size + 2 * p - d * (k - 1) - 1
            last = -(-slack // s) if ceil and -(-slack // s) * s < size + p else slack // s
            self.counts.append(last + 1)
            self.edges[:0] = [p, p + max(last * s - slack, 0)]

    def taps(self, padded: Tensor) -> list[Tensor]:
        """For each place in the window, its element in every window."""
        rows, columns = (
            [slice(i * d, i * d + (n - 1) * s + 1, s) for i in range(k)]
            for k, s, d, n in zip(self.kernel, self.stride, self.dilation, self.counts, strict=True)
        )
        return [padded[..., row, column] for row, column in itertools.product(rows, columns)]

    def divisors(self, x: Tensor, include_padding: bool, override: int | None) -> Any:
        ones = x.new_ones(x.shape[-2:])
        if override or (include_padding and self.edges[::2] == self.edges[1::2]):
            return override or math.prod(self.kernel)
        if not include_padding:
            return sum(self.taps(pad(ones, self.edges)))
        left, right, top, bottom = self.edges
        ones = pad(ones, [left, left, top, top], value=1.0)
        return sum(self.taps(pad(ones, [0, right - left, 0, bottom - top])))


@replaces(aten.max_pool2d_with_indices.default)
def max_pool2d(
    x: Tensor,
    kernel: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil: bool = False,
) -> Any:
    w = Windows(x, kernel, stride, padding, dilation, ceil)
    padded = pad(x, w.edges, value=-math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min)
    if x.is_floating_point():
        largest = aten.max_pool2d_with_indices(padded, w.kernel, w.stride, [0, 0], w.dilation)[0]
    else:  # torch-mlir crashes on integers.
        largest = functools.reduce(torch.maximum, w.taps(padded))
    positions = torch.arange(x.shape[-2] * x.shape[-1]).reshape(x.shape[-2:])
    chosen = torch.full(largest.shape, -1)
    for value, position in zip(
        w.taps(padded), w.taps(pad(positions, w.edges, value=-1)), strict=True
    ):
        chosen = torch.where(((chosen < 0) & (value == largest)) | value.isnan(), position, chosen)
    return largest, chosen


@replaces(aten.max_pool3d_with_indices.default)
def max_pool3d(
    x: Tensor,
    kernel: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil: bool = False,
) -> Any:
    if ceil or not x.is_floating_point():
        raise NotImplementedError("torch-mlir gets it wrong on integers, and with ceil_mode")
    return NotImplemented


@replaces(aten.max_pool2d_with_indices_backward.default)
def max_pool2d_backward(grad: Tensor, x: Tensor, *rest: Any) -> Any:
    zeros = torch.zeros_like(x).flatten(-2)
    return zeros.scatter_add(-1, rest[-1].flatten(-2), grad.flatten(-2)).reshape(x.shape)


@replaces(aten.avg_pool2d.default)
def avg_pool2d(
    x: Tensor,
    kernel: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil: bool = False,
    include_padding: bool = True,
    override: int | None = None,
) -> Any:
    w = Windows(x, kernel, stride, padding, [1], ceil)
    planes = pad(x, w.edges).flatten(0, -3)[None]
    ones = x.new_ones(planes.shape[1], 1, *w.kernel)
    sums = torch.conv2d(planes, ones, stride=w.stride, groups=planes.shape[1])
    sums, count = sums.reshape(*x.shape[:-2], *w.counts), w.divisors(x, include_padding, override)
    return sums / count if x.is_floating_point() else sums.div(count, rounding_mode="trunc")


@replaces(aten.avg_pool2d_backward.default)
def avg_pool2d_backward(
    grad: Tensor, x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil: bool, *counting: Any
) -> Any:
    w = Windows(x, kernel, stride, padding, [1], ceil)
    shares = (grad / w.divisors(x, *counting)).reshape(-1, 1, *w.counts)
    spread = torch.conv_transpose2d(shares, x.new_ones(1, 1, *w.kernel), stride=w.stride)
    (top, left), (height, width) = w.padding, x.shape[-2:]
    spread = pad(spread, [0, w.stride[1], 0, w.stride[0]])
    return spread[..., top : top + height, left : left + width].reshape(x.shape)


@replaces(aten._adaptive_avg_pool2d_backward.default)
def adaptive_avg_pool2d_backward(grad: Tensor, x: Tensor) -> Any:
    def shares(count: int, size: int) -> Tensor:
        window, at = torch.arange(count)[:, None], torch.arange(size)
        inside = ((at + 1) * count > window * size) & (at * count < (window + 1) * size)
        return inside.to(x.dtype) / inside.sum(1, keepdim=True)

    return shares(grad.shape[-2], x.shape[-2]).T @ grad @ shares(grad.shape[-1], x.shape[-1])
