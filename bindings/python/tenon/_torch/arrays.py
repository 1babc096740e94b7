"""Tensors as the memory that a program reads and writes, without a trace on the tensor."""

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes  # noqa: F401  It teaches NumPy names such as bfloat16.
import numpy as np
import torch
from numpy.typing import NDArray

from tenon._runtime import Error

# As MLIR spells them.
ELEMENT_TYPES = {
    torch.bool: "i1",
    **{getattr(torch, f"int{bits}"): f"i{bits}" for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"uint{bits}"): f"ui{bits}" for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"float{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    **{
        getattr(torch, f"float8_{name}"): f"f8{name.upper()}"
        for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")
    },
    torch.bfloat16: "bf16",
    torch.complex64: "complex<f32>",
    torch.complex128: "complex<f64>",
}


class Layout:
    """All that a program needs to know of a tensor, but its address.

    Tensors that are alike share one, so a call's tensors are compared and hashed quickly.
    """

    def __init__(
        self, dtype: torch.dtype, shape: tuple[int, ...], strides: tuple[int, ...], is_lazy: bool
    ) -> None:
        """A tensor `is_lazy` if PyTorch has put off negating or conjugating its elements."""
        self.dtype, self.shape, self.strides, self.is_lazy = dtype, shape, strides, is_lazy
        self.nbytes: int = math.prod(shape) * dtype.itemsize

    def is_dense_in(self, order: Sequence[int]) -> bool:
        steps = zip(self.shape, self.strides, dense_strides(self.shape, order), strict=True)
        is_dense = all(size == 1 or stride == dense for size, stride, dense in steps)
        return not self.is_lazy and (is_dense or self.nbytes == 0)

    def packed_in(self, order: Sequence[int]) -> "Layout":
        if self.is_dense_in(order):
            return self
        return shared_layout(self.dtype, self.shape, dense_strides(self.shape, order), False)

    def allocate(self) -> torch.Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device="cpu")

    def copy(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.allocate().copy_(tensor.detach())


shared_layout = functools.lru_cache(maxsize=1 << 16)(Layout)


def layout_of(tensor: torch.Tensor) -> Layout:
    is_lazy = tensor.is_neg() or tensor.is_conj()
    return shared_layout(tensor.dtype, tensor.shape, tensor.stride(), is_lazy)


def memory_order(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The axes from the outermost in. A program sees them in that order, so that a `channels_last`
    image crosses as an NHWC array, with no copy. One that takes no steps keeps its place.
    """
    moving = [axis for axis, size in enumerate(shape) if size > 1 and strides[axis] > 0]
    ordered = iter(sorted(moving, key=lambda axis: -strides[axis]))
    return [next(ordered) if axis in moving else axis for axis in range(len(shape))]


def dense_strides(shape: Sequence[Any], order: Sequence[int]) -> tuple[Any, ...]:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = step
        step = step * shape[axis]
    return tuple(strides)


def array_of(tensor: torch.Tensor, order: Sequence[int]) -> NDArray[Any]:
    """With its axes in that order. `Tensor.numpy` would forbid resizing the tensor for good."""
    layout = layout_of(tensor)
    if not (layout.is_dense_in(order) and tensor.const_data_ptr()):
        tensor = layout.packed_in(order).copy(tensor)
    memory: Any = (ctypes.c_char * layout.nbytes).from_address(tensor.const_data_ptr())
    memory.owner = tensor
    dtype = np.dtype(str(tensor.dtype).removeprefix("torch."))
    return np.ndarray(
        [tensor.shape[axis] for axis in order], dtype, memory if layout.nbytes else None
    )


def require_cpu_memory(tensor: torch.Tensor) -> None:
    if not tensor.is_cpu or tensor.layout != torch.strided:
        raise Error(f"expected a dense tensor on the CPU, given {tensor.layout} on {tensor.device}")


def span_of(tensor: torch.Tensor) -> int:
    """The number of bytes from the first element's start to the last one's end."""
    if tensor.is_contiguous():
        return int(tensor.nbytes)
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return int((1 + sum((size - 1) * stride for size, stride in steps)) * tensor.itemsize)


def bytes_of(tensor: torch.Tensor) -> NDArray[np.uint8]:
    """All of `span_of(tensor)`, gaps included. The caller keeps the memory alive."""
    memory = (ctypes.c_char * span_of(tensor)).from_address(tensor.const_data_ptr())
    return np.frombuffer(memoryview(memory), np.uint8)


def overlap(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Whether some element is in both. Two columns of one matrix have none."""

    def elements(tensor: torch.Tensor) -> NDArray[Any]:
        strides = [stride * tensor.itemsize for stride in tensor.stride()]
        return np.ndarray(tensor.shape, f"V{tensor.itemsize}", bytes_of(tensor).data, 0, strides)

    return np.shares_memory(elements(first), elements(second))
