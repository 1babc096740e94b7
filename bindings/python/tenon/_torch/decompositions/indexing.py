"""Ops that read or write elements by their places, or by their places in memory."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import is_non_overlapping_and_dense_or_false

from tenon._torch.arrays import memory_order
from tenon._torch.decompositions.table import aten, decomposes
from tenon._torch.recording import Recording, UnsupportedError
from tenon._torch.symbols import example_of


def _memory_of(x: Tensor) -> Tensor:
    """All the elements of the tensor that `x` is a view of, in the order in which they lie."""
    recording = Recording.current()
    owner, node = recording.owner_of(x)
    if node in recording.partial_inputs:
        raise UnsupportedError("it reads the memory around an input's elements")
    if not is_non_overlapping_and_dense_or_false(owner) or owner.storage_offset() != 0:
        raise UnsupportedError("its result has gaps in memory, which a later op reads", node)
    shape, strides = ([example_of(x) for x in sizes] for sizes in (owner.shape, owner.stride()))
    return owner.permute(memory_order(shape, strides)).reshape(-1).view(x.dtype)


@decomposes("as_strided", widens=False)
def as_strided(x: Tensor, shape: Sequence[int], strides: Sequence[int], offset: Any = None) -> Any:
    return aten.as_strided(
        _memory_of(x), shape, strides, x.storage_offset() if offset is None else offset
    )


@decomposes("as_strided_scatter", widens=False)
def as_strided_scatter(
    x: Tensor, source: Tensor, shape: Sequence[int], strides: Sequence[int], offset: Any = None
) -> Any:
    offset = x.storage_offset() if offset is None else offset
    memory = aten.as_strided_scatter(_memory_of(x), source, shape, strides, offset)
    return memory.as_strided(x.shape, x.stride(), x.storage_offset())


@decomposes("diagonal_scatter", widens=False)
def diagonal_scatter(
    x: Tensor, source: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Any:
    steps = torch.arange(source.shape[-1])
    places = steps + max(-offset, 0), steps + max(offset, 0)
    matrices = x.movedim((dim1, dim2), (0, 1))
    return matrices.index_put(places, source.movedim(-1, 0).to(x.dtype)).movedim(
        (0, 1), (dim1, dim2)
    )


@decomposes("index_put _unsafe_index_put", widens=False)
def index_put(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Any:
    """`x[mask] = value` needs no count of what the mask selects."""
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if not any(index.dtype in (torch.bool, torch.uint8) for _, index in given):
        return NotImplemented
    dim, mask = given[0]
    after = x.ndim - dim - mask.ndim
    if len(given) != 1 or any(size != 1 for size in values.shape[: max(values.ndim - after, 0)]):
        raise UnsupportedError("the shape of what its mask selects depends on values")
    values = values.reshape(values.shape[max(values.ndim - after, 0) :]).to(x.dtype)
    return torch.where(
        mask.bool().reshape(*mask.shape, *[1] * after), x + values if accumulate else values, x
    )


@decomposes("index_copy", widens=False)
def index_copy(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Any:
    rows = torch.atleast_1d(x)
    return aten.index_put(rows, [*[None] * (dim % rows.ndim), index.reshape(-1)], source)


@decomposes("take", widens=False)
def take(x: Tensor, index: Tensor) -> Any:
    return aten.index(x.reshape(-1), [index])


@decomposes("roll", widens=False)
def roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    if not dims or x.ndim == 0:
        return roll(x.reshape(-1), shifts, [0]).reshape(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        size = x.shape[dim]
        if size != 0:
            x = x.index_select(dim, (torch.arange(size) - shift) % size)
    return x


@decomposes("put", widens=False)
def put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Any:
    return (
        x.reshape(-1)
        .index_put((index.reshape(-1),), source.reshape(-1), accumulate)
        .reshape(x.shape)
    )


@decomposes("index_reduce")
def index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> Any:
    rows, updates = (torch.atleast_1d(t).movedim(dim, -1) for t in (x, source))
    places = index.long().expand(updates.shape)
    return rows.scatter_reduce(-1, places, updates, reduce, include_self=include_self).movedim(
        -1, dim
    )


@decomposes("masked_scatter_backward")
def masked_scatter_backward(grad: Tensor, mask: Tensor, shape: Sequence[int]) -> Any:
    flat = grad.new_zeros(shape).reshape(-1)
    mask = mask.expand(grad.shape).reshape(-1)
    # What the mask leaves out goes past the end, where a scatter skips it.
    places = torch.where(mask, mask.cumsum(0) - 1, flat.shape[0])
    return flat.scatter(0, places, grad.reshape(-1)).reshape(shape)


@decomposes("repeat_interleave.Tensor")
def repeat_interleave(repeats: Tensor, output_size: int) -> Any:
    return torch.searchsorted(repeats.cumsum(0), torch.arange(output_size), right=True)


@decomposes("nonzero_static", widens=False)
def nonzero_static(x: Tensor, size: int, fill_value: int = -1) -> Any:
    if x.numel() == 0 or x.ndim == 0:
        return torch.full((size, x.ndim), fill_value)
    places = torch.searchsorted((x != 0).reshape(-1).cumsum(0), torch.arange(size), right=True)
    is_found, coordinates = places < x.numel(), list[Tensor]()
    for length in reversed(x.shape):
        coordinates.insert(0, places % length)
        places = places // length
    return torch.stack(coordinates, 1).where(is_found[:, None], fill_value)


@decomposes("slice_backward", widens=False)
def slice_backward(
    grad: Tensor, shape: Sequence[int], dim: int, start: int, end: int, step: int
) -> Any:
    """A padding fuses with the ops around it, where a scatter is a kernel of its own."""
    if step != 1 or grad.shape[dim] == 0:
        return NotImplemented
    before = torch.sym_max(start + shape[dim], 0) if start < 0 else start
    after = shape[dim] - before - grad.shape[dim]
    return aten.constant_pad_nd(grad, [0, 0] * (grad.ndim - 1 - dim % grad.ndim) + [before, after])
