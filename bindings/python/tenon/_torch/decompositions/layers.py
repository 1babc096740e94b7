"""Batch norms, embedding bags, samplers, and the gradients of convolutions and attention."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tenon._torch.checks import require
from tenon._torch.decompositions.table import aten, decomposes, gradients_of
from tenon._torch.recording import UnsupportedError

Ints = Sequence[int]


@decomposes("native_batch_norm")
def batch_norm(
    x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, *rest: Any
) -> Any:
    if training and mean is not None:
        raise UnsupportedError("it writes to its running statistics")
    return batch_norm_and_statistics(x, weight, bias, mean, variance, training, *rest)[:3]


@decomposes("_native_batch_norm_legit_functional")
def batch_norm_and_statistics(
    x: Tensor,
    weight: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    if not training:
        results = aten._native_batch_norm_legit_no_training(
            x, weight, bias, mean, variance, momentum, eps
        )
        return *results, mean, variance
    results = aten._native_batch_norm_legit.no_stats(x, weight, bias, True, momentum, eps)
    if mean is None:
        return results
    own_variance, own_mean = torch.var_mean(x, [0, *range(2, x.ndim)])
    return (
        *results,
        mean.lerp(own_mean.to(mean.dtype), momentum),
        variance.lerp(own_variance.to(variance.dtype), momentum),
    )


@decomposes("_batch_norm_with_update_functional")
def batch_norm_with_update(x: Tensor, weight: Any, bias: Any, *rest: Any) -> Any:
    mean, variance, momentum, eps = rest
    results = batch_norm_and_statistics(x, weight, bias, mean, variance, True, momentum, eps)
    no_workspace = None
    return *results[:3], no_workspace, *results[3:]


def _each(values: Ints, count: int) -> list[int]:
    return list(values) * count if len(values) == 1 else list(values)


@decomposes("convolution_backward")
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
    # The forward pass may have left out as many as `stride - 1` elements at each end.
    extra = [0 if transposed else step - 1 for step in stride]
    none = [0] * len(axes)
    of_x = aten.convolution(
        grad, weight, None, stride, padding, dilation, not transposed, extra, groups
    )
    # The batch becomes the channels that are summed over, and the gradient the kernel.
    image, kernel = (grad, x) if transposed else (x, grad)
    image = image.unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
    of_weight = aten.convolution(
        image, kernel.transpose(0, 1), None, dilation, padding, stride, False, none, groups
    ).transpose(0, 1)
    for axis in axes:
        of_x = of_x.narrow(axis, 0, x.shape[axis])
        of_weight = of_weight.narrow(axis, 0, weight.shape[axis])
    return of_x, of_weight, grad.sum([0, *axes])


def _for_each_query_head(query: Tensor, shared: Tensor) -> Tensor:
    copies = query.shape[1] // shared.shape[1]
    return shared[:, :, None].expand(-1, -1, copies, -1, -1).flatten(1, 2)


@decomposes("_scaled_dot_product_flash_attention_for_cpu_backward", widens=False)
def attention_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    dropout: float,
    is_causal: bool,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    """As in PyTorch's kernel, each factor of a product is rounded to the operands' type."""
    narrow, wide = query.dtype, logsumexp.dtype
    grad, query, key, value, out = (x.to(wide) for x in (grad, query, key, value, out))
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    keys, values = _for_each_query_head(query, key), _for_each_query_head(query, value)
    scores = query @ keys.mT * scale
    if is_causal:
        is_later = torch.arange(key.shape[-2]) > torch.arange(query.shape[-2])[:, None]
        scores = scores.masked_fill(is_later, -math.inf)
    if attn_mask is not None:
        scores = scores + attn_mask
    weights = (scores - logsumexp[..., None]).exp()
    of_scores = weights * (grad @ values.mT - (grad * out).sum(-1, True))
    weights, of_scores = (x.to(narrow).to(wide) for x in (weights, of_scores))
    of_shared = of_scores.mT @ query * scale, weights.mT @ grad
    of_key, of_value = (x.unflatten(1, (key.shape[1], -1)).sum(2) for x in of_shared)
    return of_scores @ keys * scale, of_key, of_value


@decomposes("embedding_renorm")
def limit_norms(table: Tensor, indices: Tensor, most: float, order: float) -> Any:
    """Scales down the rows that are used. A repeated index writes the same row each time."""
    indices = indices.reshape(-1)
    rows = table[indices]
    norms = torch.linalg.vector_norm(rows, order, 1, keepdim=True)
    return table.index_put((indices,), rows.where(~(norms > most), rows * (most / (norms + 1e-7))))


SUM, MEAN, MAX = range(3)


def _bag_of_each(indices: Tensor, offsets: Tensor) -> Tensor:
    return torch.searchsorted(offsets, torch.arange(indices.shape[0]), right=True) - 1


@decomposes("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = SUM,
    sparse: bool = False,
    weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding: int = -1,
) -> Any:
    """Also gives each index's bag, each bag's size, and the rows that its maxima come from."""
    indices, offsets = indices.long(), offsets.long()
    require(
        (indices >= 0) & (indices < table.shape[0]),
        "index {0} is out of bounds for size {1}",
        indices,
        table.shape[0],
    )
    require(offsets[:1] == 0, "the first offset is {0}, and not 0", offsets[:1])
    require(
        offsets <= indices.shape[0],
        "the offset {0} is past the {1} indices",
        offsets,
        indices.shape[0],
    )
    count = offsets.shape[0] - include_last_offset
    bags = _bag_of_each(indices, offsets[:count])
    # Padding goes past the last bag, where a scatter skips it.
    places = bags.where(indices != padding, count)
    rows = aten.embedding(table, indices)
    sizes = torch.zeros_like(offsets).index_add(0, bags, (indices != padding).long())
    zeros = table.new_zeros(count, table.shape[1])
    if mode != MAX:
        sums = zeros.index_add(0, places, rows if weights is None else rows * weights[:, None])
        return sums / sizes[:count, None].clamp(min=1) if mode == MEAN else sums, bags, sizes, sizes

    largest = zeros.index_reduce(0, places, rows, "amax", include_self=False)
    order = torch.arange(indices.shape[0])[:, None].where(rows == largest[bags], indices.shape[0])
    first = zeros.long().index_reduce(0, places, order, "amin", include_self=False)
    return largest, bags, sizes, indices[first].where(sizes[:count, None] > 0, 0)


@decomposes("_embedding_bag_backward")
def embedding_bag_backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    bags: Tensor,
    sizes: Tensor,
    rows_of_maxima: Tensor,
    table_rows: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    padding: int = -1,
) -> Any:
    if mode == MAX:
        shares = grad.where(sizes[: grad.shape[0], None] > 0, 0)
        return grad.new_zeros(table_rows, grad.shape[1]).scatter_add(
            0, rows_of_maxima.long(), shares
        )
    bags = _bag_of_each(indices, offsets[: grad.shape[0]])
    shares = grad[bags] if weights is None else grad[bags] * weights[:, None]
    if mode == MEAN:
        shares = shares / sizes[bags, None].clamp(min=1)
    return aten.embedding_dense_backward(shares, indices, table_rows, padding, scale_grad_by_freq)


@decomposes("_embedding_bag_per_sample_weights_backward")
def embedding_bag_weights_backward(
    grad: Tensor,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    bags: Tensor,
    mode: int,
    padding: int = -1,
) -> Any:
    bags = _bag_of_each(indices, offsets[: grad.shape[0]])
    return (grad[bags] * table[indices]).sum(1).where(indices != padding, 0)


LINEAR, NEAREST, CUBIC = range(3)
ZEROS, BORDER, REFLECTION = range(3)


def _brought_inside(coordinates: Tensor, size: int, padding: int, align_corners: bool) -> Tensor:
    if padding == ZEROS:
        return coordinates
    if padding == REFLECTION:
        start, span = (0, torch.sym_max(size - 1, 1)) if align_corners else (-0.5, size)
        distances = (coordinates - start).abs()
        rest, is_even = distances.fmod(span), (distances / span).floor() % 2 == 0
        coordinates = rest.where(is_even, span - rest) + start
    # A coordinate at the edge has no gradient.
    return coordinates.where(coordinates > 0, 0).where(coordinates < size - 1, size - 1)


def _sampling_taps(
    grid: Tensor, size: int, mode: int, padding: int, align_corners: bool
) -> list[tuple[Tensor, Any]]:
    """The places along one axis that each sample is made of, and their weights."""
    coordinates = (grid + 1) / 2 * (size - 1) if align_corners else ((grid + 1) * size - 1) / 2
    if mode != CUBIC:
        coordinates = _brought_inside(coordinates, size, padding, align_corners)
    if mode == NEAREST:
        return [(coordinates.round(), 1)]
    below = coordinates.floor()
    fraction = coordinates - below
    if mode == LINEAR:
        return [(below, 1 - fraction), (below + 1, fraction)]

    # The kernel of Keys (1981), at distances below 1 and from 1 to 2.
    slope, taps = -0.75, []
    for step, x in enumerate([fraction + 1, fraction, 1 - fraction, 2 - fraction], -1):
        near, far = ((slope + 2) * x - (slope + 3)) * x * x + 1, slope * (((x - 5) * x + 8) * x - 4)
        taps.append(
            (
                _brought_inside(below + step, size, padding, align_corners),
                near if step in (0, 1) else far,
            )
        )
    return taps


@decomposes("grid_sampler_2d grid_sampler_3d")
def grid_sample(image: Tensor, grid: Tensor, *settings: Any) -> Any:
    """The grid's last axis has the coordinates, that of the width first."""
    sizes, points = image.shape[2:], grid.flatten(1, -2).unsqueeze(1)
    axes = [
        _sampling_taps(points[..., -1 - axis], size, *settings) for axis, size in enumerate(sizes)
    ]
    samples = []
    for corner in itertools.product(*axes):
        place, weight, is_inside = (
            torch.zeros((), dtype=torch.int64),
            1,
            torch.ones((), dtype=torch.bool),
        )
        for (along, own_weight), size in zip(corner, sizes, strict=True):
            place, weight = place * size + along.long(), weight * own_weight
            is_inside = is_inside & (along >= 0) & (along < size)
        pixels = image.flatten(2).gather(
            2, place.where(is_inside, 0).expand(-1, image.shape[1], -1)
        )
        samples.append((pixels * weight).where(is_inside, 0))
    return sum(samples[1:], samples[0]).unflatten(2, grid.shape[1:-1])


@decomposes("grid_sampler_2d_backward grid_sampler_3d_backward")
def grid_sample_backward(grad: Tensor, image: Tensor, grid: Tensor, *settings: Any) -> Any:
    *sampling, _wanted = settings
    return gradients_of(lambda *inputs: grid_sample(*inputs, *sampling), [image, grid], grad)
