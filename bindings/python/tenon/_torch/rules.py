"""Rules for indexing, arithmetic, ordering, random numbers and attention."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tenon._torch.table import aten, replaces


def _wrapped(x: Tensor, indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    if any(i is not None and i.dtype in (torch.bool, torch.uint8) for i in indices):
        raise NotImplementedError("indexing by a mask; use torch.where or masked_fill")
    return [
        None if i is None else torch.where(i < 0, i + size, i).long()
        for i, size in zip(indices, x.shape, strict=False)
    ]


@replaces(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(x: Tensor, indices: Sequence[Tensor | None]) -> Any:
    return aten.index.Tensor(x, _wrapped(x, indices))


@replaces(aten.index_put.default, aten._unsafe_index_put.default)
def index_put(x: Tensor, indices: Sequence[Tensor | None], *rest: Any) -> Any:
    indices = _wrapped(x, indices)
    dims = [dim for dim, i in enumerate(indices) if i is not None]
    if dims[-1] - dims[0] < len(dims):
        return aten.index_put.default(x, indices, *rest)
    front = list(range(len(dims)))
    updated = aten.index_put.default(x.movedim(dims, front), [indices[d] for d in dims], *rest)
    return updated.movedim(front, dims)


@replaces(aten.slice_scatter.default)
def slice_scatter(
    x: Tensor, part: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    """torch-mlir lists every index up to `end`, which is 2^63 for an open slice."""
    return torch.slice_scatter(x, part, dim, *slice(start, end, step).indices(x.shape[dim]))


@replaces(aten.slice_backward.default)
def slice_backward(grad: Tensor, shape: Sequence[int], *where: Any) -> Any:
    return torch.slice_scatter(grad.new_zeros(shape), grad, *where)


def _pair(x: Any, y: Any) -> Any:
    dtype = torch.result_type(x, y)
    return torch.broadcast_tensors(
        *(v.to(dtype) if isinstance(v, Tensor) else torch.full((), v, dtype=dtype) for v in (x, y))
    )


@replaces(aten._to_copy.default)
def convert(x: Tensor, dtype: Any = None, **rest: Any) -> Any:
    """PyTorch differs from StableHLO on values that the type cannot hold."""
    dtype = dtype or x.dtype
    if dtype == torch.float8_e4m3fn != x.dtype:
        x = x.float().clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    if x.is_floating_point() and dtype in (torch.uint8, torch.int8, torch.int16):
        x = torch.ops.prims.convert_element_type(x, torch.int32)
    return x if x.dtype == dtype else torch.ops.prims.convert_element_type(x, dtype)


@replaces(aten.copy.default)
def copy(x: Tensor, source: Tensor, non_blocking: bool = False) -> Any:
    return source.to(x.dtype).expand(x.shape)


@replaces(aten.full_like.default)
def full_like(x: Tensor, value: Any, dtype: Any = None, **rest: Any) -> Any:
    return torch.full(x.shape, value, dtype=dtype or x.dtype)


@replaces(aten.rsub.Scalar)
def subtract_from(x: Tensor, number: Any, alpha: Any = 1) -> Any:
    """torch-mlir would round the number to f32."""
    return torch.sub(*_pair(number, x), alpha=alpha)


@replaces(aten.linspace.Tensor_Tensor, aten.linspace.Tensor_Scalar, aten.linspace.Scalar_Tensor)
def linspace(*args: Any, dtype: Any = None, **rest: Any) -> Any:
    if dtype and not dtype.is_floating_point:
        raise NotImplementedError(
            "PyTorch's formula for integers does not round as its kernel does"
        )
    return torch._refs.linspace(*args, dtype=dtype, **rest)


@replaces(aten.eq.Tensor)
def equal(x: Tensor, y: Tensor) -> Any:
    """torch-mlir folds `x == x`, although it may be NaN."""
    return ~(x != y)


def _rounds_down(rest: Tensor, divisor: Tensor) -> Tensor:
    """Where a quotient's floor is not its truncation, given what truncation leaves."""
    return (rest != 0) & ((rest < 0) ^ (divisor < 0))


@replaces(*(getattr(aten.remainder, name) for name in ("Tensor", "Scalar", "Scalar_Tensor")))
def remainder(x: Any, y: Any) -> Any:
    x, y = _pair(x, y)
    rest = torch.fmod(x, y)
    return torch.where(_rounds_down(rest, y), rest + y, rest)


@replaces(aten.fmod.Tensor, aten.fmod.Scalar)
def fmod(x: Any, y: Any) -> Any:
    return torch.fmod(*_pair(x, y))


@replaces(aten.cumsum.default)
def cumsum(x: Tensor, dim: int, dtype: Any = None) -> Any:
    if x.is_complex():
        raise NotImplementedError("torch-mlir has no StableHLO for it on complex numbers")
    return NotImplemented


@replaces(aten.cumprod.default)
def cumprod(x: Tensor, dim: int, dtype: Any = None) -> Any:
    x = x.to(dtype or (x.dtype if x.is_floating_point() or x.is_complex() else torch.int64))
    size = x.shape[dim] if x.ndim else 1
    for step in (1 << power for power in range(max(size - 1, 0).bit_length())):
        later = x.narrow(dim, step, size - step) * x.narrow(dim, 0, size - step)
        x = torch.cat([x.narrow(dim, 0, step), later], dim)
    return x


@replaces(aten.floor_divide.default)
def floor_divide(x: Any, y: Any) -> Any:
    x, y = _pair(x, y)
    rest = torch.fmod(x, y)
    step = _rounds_down(rest, y).to(x.dtype)
    if not x.is_floating_point():
        return torch.ops.prims.div(x, y) - step
    return torch.where(y == 0, x / y, ((x - rest) / y).round() - step)


@replaces(aten.div.Tensor_mode, aten.div.Scalar_mode)
def divide(x: Any, y: Any, rounding_mode: str | None) -> Any:
    """torch-mlir takes a quotient of integers through floats."""
    x, y = _pair(x, y)
    if rounding_mode == "floor":
        return torch.floor_divide(x, y)
    if rounding_mode is None:
        return x / y
    return (x / y).trunc() if x.is_floating_point() else torch.ops.prims.div(x, y)


def _broadcast_first(op: Any) -> None:
    """torch-mlir ends the process on a shift that broadcasts."""
    replaces(op.Tensor, op.Tensor_Scalar, op.Scalar_Tensor)(lambda x, y: op(*_pair(x, y)))


_broadcast_first(aten.bitwise_left_shift)
_broadcast_first(aten.bitwise_right_shift)


@replaces(aten.digamma.default)
def digamma(x: Tensor) -> Any:
    x = x * 1.0
    return torch.where(x == 0, -1 / x, torch.digamma(x))


@replaces(aten.var_mean.correction)
def var_mean(x: Tensor, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Any:
    """torch-mlir computes this in f64, which two passes have no need of."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    mean = wide.mean(dim, True)
    count = x.numel() // max(mean.numel(), 1) - (1 if correction is None else correction)
    variance = (wide - mean).square().sum(dim, keepdim) / max(count, 0)
    return variance.to(x.dtype), mean.reshape(variance.shape).to(x.dtype)


@replaces(aten.any.dims)
def any_of(x: Tensor, dim: Sequence[int] | None = None, keepdim: bool = False) -> Any:
    return x != 0 if dim == [] else (x != 0).sum(dim, keepdim) > 0


@replaces(aten.clamp.default)
def clamp_by_numbers(x: Tensor, low: Any = None, high: Any = None) -> Any:
    """A bound that an integer type cannot hold is no bound, where torch-mlir wraps it."""
    if x.is_floating_point():
        return NotImplemented
    limits = torch.iinfo(x.dtype)
    low = limits.min if low is None else max(low, limits.min)
    high = limits.max if high is None else min(high, limits.max)
    return torch.clamp(x, low, high)


@replaces(aten.clamp.Tensor, aten.clamp_min.Tensor)
def clamp(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Any:
    x = x if low is None else torch.maximum(x, low)
    return x if high is None else torch.minimum(x, high)


@replaces(aten.clamp_max.Tensor)
def clamp_max(x: Tensor, high: Tensor) -> Any:
    return torch.minimum(x, high)


@replaces(aten.empty.memory_format, aten.empty_strided.default, aten.empty_permuted.default)
def empty(shape: Sequence[int], *layout: Any, dtype: Any = None, **rest: Any) -> Any:
    return torch.zeros(shape, dtype=dtype)


def _extremes(find: Any, position_op: Any, pair_op: Any) -> None:
    """The first NaN, or else the first of the largest or least."""

    @replaces(pair_op)
    def pair(x: Tensor, dim: int, keepdim: bool = False) -> Any:
        if x.ndim == 0:
            return x, torch.zeros((), dtype=torch.int64)
        rows, size = x.movedim(dim, -1), x.shape[dim]
        best = find(rows.int() if x.dtype == torch.bool else rows, -1, True).to(x.dtype)
        first = torch.where((rows == best) | (rows != rows), torch.arange(size), size).amin(
            -1, True
        )
        return tuple(t.movedim(-1, dim) if keepdim else t[..., 0] for t in (best, first))

    @replaces(position_op)
    def position(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is None:
            return pair_op(x.flatten(), 0)[1].reshape([1] * x.ndim * keepdim)
        return pair_op(x, dim, keepdim)[1]


_extremes(torch.amax, aten.argmax.default, aten.max.dim)
_extremes(torch.amin, aten.argmin.default, aten.min.dim)


@replaces(aten.sort.default, aten.sort.stable)
def sort(x: Tensor, dim: int = -1, descending: bool = False, stable: Any = None) -> Any:
    """NaN counts as the largest."""
    if not x.is_floating_point() or x.ndim == 0:
        return torch.sort(x, dim, descending)
    order = torch.sort(x.masked_fill(x.isnan(), math.inf), dim, descending)[1]
    order = order.gather(dim, torch.sort(x.isnan().int().gather(dim, order), dim, descending)[1])
    return x.gather(dim, order), order


@replaces(aten.topk.default)
def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, ordered: bool = True) -> Any:
    return tuple(t.narrow(dim, 0, k) if x.ndim else t for t in torch.sort(x, dim, largest))


# Every random op becomes one of these, which the caller draws from PyTorch's generator.
DRAWS = (aten.rand.default, aten.randn.default)


@replaces(aten.rand_like.default)
def rand_like(x: Tensor, dtype: Any = None, **rest: Any) -> Any:
    return torch.rand(x.shape, dtype=dtype or x.dtype)


@replaces(aten.randn_like.default)
def randn_like(x: Tensor, dtype: Any = None, **rest: Any) -> Any:
    return torch.randn(x.shape, dtype=dtype or x.dtype)


@replaces(aten.bernoulli.default, aten.bernoulli.p, aten.bernoulli.Tensor)
def bernoulli(x: Tensor, chance: Any = None) -> Any:
    return (torch.rand(x.shape) < (x if chance is None else chance)).to(x.dtype)


@replaces(aten.native_dropout.default)
def dropout(x: Tensor, chance: float, train: bool | None) -> Any:
    chance = 0 if train is False else chance
    kept = torch.rand(x.shape) >= chance
    return x * kept * (0 if chance == 1 else 1 / (1 - chance)), kept


def _for_each_query_head(q: Tensor, shared: Tensor) -> Tensor:
    return shared[:, :, None].expand(-1, -1, q.shape[1] // shared.shape[1], -1, -1).flatten(1, 2)


def _scores(q: Tensor, k: Tensor, scale: float, is_causal: bool, mask: Tensor | None) -> Tensor:
    scores = q @ _for_each_query_head(q, k).mT * scale
    if is_causal:
        later = torch.arange(k.shape[-2]) > torch.arange(q.shape[-2])[:, None]
        scores = scores.masked_fill(later, -math.inf)
    return scores if mask is None else scores + mask


@replaces(aten._scaled_dot_product_flash_attention_for_cpu.default)
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: float = 0,
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    """A query that may see no key gives zeros."""
    scores = _scores(q, k, q.shape[-1] ** -0.5 if scale is None else scale, is_causal, attn_mask)
    largest = scores.amax(-1, True)
    largest = largest.masked_fill(largest == -math.inf, 0)
    weights = (scores - largest).exp()
    total = weights.sum(-1, True).clamp(min=1)
    out = weights @ _for_each_query_head(q, v) / total
    return out, (largest + total.log())[..., 0]


@replaces(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def attention_backward(
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    dropout: float,
    is_causal: bool,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    weights = (_scores(q, k, scale, is_causal, attn_mask) - logsumexp[..., None]).exp()
    of_weights = grad @ _for_each_query_head(q, v).mT
    of_scores = weights * (of_weights - (grad * out).sum(-1, True)) * scale
    of_shared = of_scores.mT @ q, weights.mT @ grad
    of_k, of_v = (t.unflatten(1, (k.shape[1], -1)).sum(2) for t in of_shared)
    return of_scores @ _for_each_query_head(q, k), of_k, of_v
