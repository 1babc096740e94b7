"""Order statistics, histograms and reductions of segments."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tenon._torch.checks import require
from tenon._torch.decompositions.table import decomposes


def _sorted_rows(x: Tensor, dim: int) -> Any:
    """NaN comes last."""
    return torch.atleast_1d(x).movedim(dim, -1).sort(dim=-1, stable=True)


def _pick(rows: Sequence[Tensor], rank: Tensor, dim: int) -> Any:
    rank = rank.expand(*rows[0].shape[:-1], 1)
    return [each.gather(-1, rank).movedim(-1, dim) for each in rows]


@decomposes("kthvalue")
def kth_value(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    return _pick(_sorted_rows(x, dim), torch.full((), k - 1), dim)


def _median(x: Tensor, dim: int, ignores_nan: bool) -> Any:
    """The lower of two middle elements, or else the first NaN."""
    rows = _sorted_rows(x, dim)
    length = rows.values.shape[-1]
    numbers = (~rows.values.isnan()).sum(-1, keepdim=True)
    middle = (numbers - 1).clamp(min=0) // 2
    return _pick(rows, middle if ignores_nan else middle.where(numbers == length, numbers), dim)


@decomposes("median.dim")
def median_along(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    return _median(x, dim, ignores_nan=False)


@decomposes("nanmedian.dim")
def nanmedian_along(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    return _median(x, dim, ignores_nan=True)


@decomposes("median")
def median(x: Tensor) -> Any:
    return median_along(x.reshape(-1), 0)[0] if x.numel() != 0 else torch.full((), math.nan)


@decomposes("nanmedian")
def nanmedian(x: Tensor) -> Any:
    return nanmedian_along(x.reshape(-1), 0)[0] if x.numel() != 0 else torch.full((), math.nan)


@decomposes("mode")
def mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """The least of the commonest values, at the end of its run."""
    rows = _sorted_rows(x, dim)
    ranks = torch.arange(rows.values.shape[-1])
    run_starts = torch.where(rows.values != rows.values.roll(1, -1), ranks, 0).cummax(-1).values
    return _pick(rows, (ranks - run_starts).argmax(-1, keepdim=True), dim)


def _bin_edges(x: Tensor, count: int, limits: Sequence[float] | None) -> Tensor:
    """Without `limits`, the bins span the elements. A span of nothing is widened to 1."""
    if limits or x.numel() == 0:
        low, high = (torch.full((), limit, dtype=torch.float64) for limit in limits or (0, 1))
    else:
        low, high = x.min().double(), x.max().double()
    require(low.isfinite() & high.isfinite(), "the range [{0}, {1}] is not finite", low, high)
    require(low <= high, "the range [{0}, {1}] ends before it begins", low, high)
    margin = (low == high) * 0.5
    return torch.linspace(low - margin, high + margin, count + 1, dtype=x.dtype)


@decomposes("histc")
def histc(x: Tensor, bins: int = 100, min: Any = 0, max: Any = 0) -> Any:
    x = x.reshape(-1)
    if x.numel() == 0:
        return x.new_zeros(bins)
    low, high = (x.min(), x.max()) if min == max else (x.new_full((), min), x.new_full((), max))
    require(low.isfinite() & high.isfinite(), "the range [{0}, {1}] is not finite", low, high)
    require(low <= high, "the range [{0}, {1}] ends before it begins", low, high)
    margin = (low == high).to(x.dtype)
    low, high = low - margin, high + margin
    places = ((x - low) * bins / (high - low)).long().clamp(0, bins - 1)
    return x.new_zeros(bins).index_add(0, places, ((x >= low) & (x <= high)).to(x.dtype))


@decomposes("_histogramdd_bin_edges")
def edges_of_each_axis(x: Tensor, bins: Sequence[int], range: Any = None, **unused: Any) -> Any:
    limits = [range and range[2 * axis : 2 * axis + 2] for axis, _ in enumerate(bins)]
    return [_bin_edges(x[..., axis], count, limits[axis]) for axis, count in enumerate(bins)]


@decomposes("_histogramdd_from_bin_tensors")
def histogram_of_points(
    x: Tensor, bins: Sequence[Tensor], weight: Tensor | None = None, density: bool = False
) -> Any:
    """A bin holds its lower edge, and the last one its upper edge too."""
    points = x.reshape(math.prod(x.shape[:-1]), len(bins))
    weights = points.new_ones(points.shape[0]) if weight is None else weight.reshape(-1)
    places, volumes = [], x.new_ones(())
    for coordinates, edges in zip(points.unbind(1), bins, strict=True):
        places.append(torch.bucketize(coordinates, edges[1:-1], right=True))
        weights = weights.where((coordinates >= edges[0]) & (coordinates <= edges[-1]), 0)
        volumes = volumes[..., None] * edges.diff()
    counts = torch.zeros_like(volumes).index_put(tuple(places), weights, accumulate=True)
    return counts / counts.sum() / volumes if density else counts


@decomposes("_histogramdd_from_bin_cts")
def histogram_of_points_in_even_bins(
    x: Tensor, bins: Sequence[int], range: Any = None, **options: Any
) -> Any:
    return histogram_of_points(x, edges_of_each_axis(x, bins, range), **options)


@decomposes("histogram.bins_tensor histogram.bin_ct")
def histogram(x: Tensor, bins: Any = 100, range: Any = None, **options: Any) -> Any:
    edges = bins if isinstance(bins, Tensor) else _bin_edges(x, bins, range)
    return histogram_of_points(x[..., None], [edges], **options), edges


def _segments(
    data: Tensor, axis: int, lengths: Tensor | None, offsets: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The segment of each element, and each segment's length, shaped like `data`.

    An element in no segment gets the number after the last.
    """
    if offsets is None:
        assert lengths is not None
        offsets = torch.nn.functional.pad(lengths.cumsum(-1), (1, 0))
    lengths, after = offsets.diff(), [1] * (data.ndim - axis - 1)
    places = torch.arange(data.shape[axis]).expand(data.shape[: axis + 1])
    numbers = torch.searchsorted(offsets, places, right=True) - 1
    numbers = numbers.where(numbers >= 0, lengths.shape[-1]).reshape(*numbers.shape, *after)
    return numbers.expand(data.shape), lengths.reshape(*lengths.shape, *after)


@decomposes("segment_reduce")
def segment_reduce(
    data: Tensor,
    reduce: str,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Any:
    axis %= data.ndim
    if lengths is not None and not unsafe:
        require(lengths >= 0, "a segment cannot have the length {0}", lengths)
        total = lengths.sum(-1)
        require(
            total == data.shape[axis], "the lengths add up to {0}, not {1}", total, data.shape[axis]
        )
    numbers, counts = _segments(data, axis, lengths, offsets)
    identities = {"max": -math.inf, "min": math.inf, "prod": 1, "sum": 0, "mean": 0}
    shape = (*counts.shape[: axis + 1], *data.shape[axis + 1 :])
    start = data.new_full(shape, identities[reduce] if initial is None else initial)
    combiner = {"max": "amax", "min": "amin", "mean": "sum"}.get(reduce, reduce)
    totals = start.scatter_reduce(axis, numbers, data, combiner)
    if reduce != "mean":
        return totals
    return totals / (counts if initial is None else counts.clamp(min=1))


@decomposes("_segment_reduce_backward")
def segment_reduce_backward(
    grad: Tensor,
    totals: Tensor,
    data: Tensor,
    reduce: str,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    initial: float | None = None,
) -> Any:
    axis %= data.ndim
    numbers, counts = _segments(data, axis, lengths, offsets)

    def own(of_segments: Tensor) -> Tensor:
        return of_segments.expand(totals.shape).gather(axis, numbers)

    def combined(terms: Tensor, combiner: str, start: float) -> Tensor:
        return own(
            torch.full_like(totals, start).scatter_reduce(
                axis, numbers, terms.to(totals.dtype), combiner
            )
        )

    shares = own(grad)
    if reduce == "mean":
        shares = shares / own(counts)
    elif reduce in ("max", "min"):
        # PyTorch divides only a positive gradient among equal elements.
        is_chosen = (data == own(totals)) | data.isnan()
        shares = shares.where(shares <= 0, shares / combined(is_chosen, "sum", 0)).where(
            is_chosen, 0
        )
    elif reduce == "prod":
        is_zero, factors = data == 0, data.where(data != 0, 1)
        others = combined(factors, "prod", 1 if initial is None else initial) / factors
        shares = shares * others.where(combined(is_zero, "sum", 0) == is_zero, 0)
    return shares.where(numbers < totals.shape[axis], 0)
