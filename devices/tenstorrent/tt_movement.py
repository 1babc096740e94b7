# Data movement. The `exact_` functions are for the workaround `narrowing-layouts`: they move
# 32-bit elements as rows of ui32, which keep every bit.
import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch
    from tt_tensors import WORKAROUNDS, Shape, Tensor, reinterpret, rows, tiles, upload

    import ttnn


def would_narrow(x: Tensor) -> bool:
    return "narrowing-layouts" in WORKAROUNDS and x.dtype != ttnn.bfloat16


def to_words(x: Tensor) -> Tensor:
    return rows(reinterpret(x, ttnn.uint32))


def from_words(words: Tensor, shape: Shape, like: Tensor) -> Tensor:
    return reinterpret(tiles(words, shape), like.dtype)


def around(words: Tensor, shape: Shape, dim: int) -> Tensor:
    """As [before, `dim`, after]. Only the last dimension of rows cannot be joined or reordered."""
    return ttnn.reshape(words, [math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :])])


def reshape(x: Tensor, shape: Shape) -> Tensor:
    if list(x.shape) == shape:
        return x
    if would_narrow(x) and x.dtype == ttnn.int32:
        return reinterpret(ttnn.reshape(reinterpret(x, ttnn.uint32), shape), ttnn.int32)
    return ttnn.reshape(x, shape)


def broadcast(x: Tensor, shape: Shape) -> Tensor:
    own = [1] * (len(shape) - len(x.shape)) + list(x.shape)
    x = reshape(x, own)
    counts = [size // own_size for size, own_size in zip(shape, own, strict=True)]
    if own == shape:
        return x
    if would_narrow(x):
        return from_words(ttnn.repeat(to_words(x), counts), shape, x)
    return ttnn.repeat(x, counts)


def pad(x: Tensor, padding: list[list[int]], value: float) -> Tensor:
    if would_narrow(x):
        return exact_pad(x, padding, value)
    shape = [low + size + high for size, (low, high) in zip(list(x.shape), padding, strict=True)]
    return tiles(ttnn.pad(rows(x), [tuple(edges) for edges in padding], value), shape)


def exact_pad(x: Tensor, padding: list[list[int]], value: float) -> Tensor:
    dtype = {ttnn.float32: torch.float32, ttnn.int32: torch.int32}.get(x.dtype, torch.uint32)
    filler = to_words(upload(torch.tensor([[[value]]], dtype=dtype), x.device()))
    words, shape = to_words(x), list(x.shape)
    for dim, (low, high) in enumerate(padding):
        if low or high:
            middle = around(words, shape, dim)
            before, _, after = middle.shape
            lows, highs = (
                [ttnn.repeat(filler, [before, n, after])] if n else [] for n in (low, high)
            )
            words = ttnn.concat([*lows, middle, *highs], 1)
            shape[dim] += low + high
    return from_words(words, shape, x)


def exact_concat(parts: list[Tensor], dim: int) -> Tensor:
    shape = list(parts[0].shape)
    shape[dim] = sum(part.shape[dim] for part in parts)
    words = ttnn.concat([around(to_words(part), list(part.shape), dim) for part in parts], 1)
    return from_words(words, shape, parts[0])


def exact_permute(x: Tensor, order: list[int]) -> Tensor:
    words, shape = to_words(x), [x.shape[dim] for dim in order]
    if order[-1] != len(order) - 1:
        words, order = ttnn.reshape(words, [*x.shape, 1]), [*order, len(order)]
    return from_words(ttnn.permute(words, order), shape, x)


def exact_slice(x: Tensor, begins: Shape, ends: Shape, steps: Shape) -> Tensor:
    """Each of `ends` is just after the last element."""

    def cut(words: Tensor, begins: Shape, ends: Shape) -> Tensor:
        return ttnn.slice(words, begins, ends, [1] * len(begins))

    words = cut(to_words(x), begins, ends)
    shape = list(words.shape)
    for dim, step in enumerate(steps):
        if step > 1 and shape[dim] > 1:
            # All elements but the last begin a whole step.
            words = around(words, shape, dim)
            before, size, after = words.shape
            count = (size - 1) // step
            strides = cut(words, [0, 0, 0], [before, size - 1, after])
            strides = ttnn.reshape(strides, [before, count, step * after])
            firsts = cut(strides, [0, 0, 0], [before, count, after])
            words = ttnn.concat([firsts, cut(words, [0, size - 1, 0], [before, size, after])], 1)
            shape[dim] = count + 1
    return from_words(words, shape, x)
