"""Tensors as the NumPy arrays that a program takes, without a trace on the tensor."""

import ctypes
from typing import Any

import ml_dtypes  # noqa: F401  It teaches NumPy names such as bfloat16.
import numpy as np
import torch
from numpy.typing import NDArray

from tenon._runtime import Error


class Layout:
    """A dense arrangement of a tensor's elements, as near to that of `like` as can be.

    A program sees the axes in the order that they have in memory. So a `channels_last` image
    crosses as an NHWC array, with no copy.
    """

    def __init__(self, like: torch.Tensor) -> None:
        require_cpu_memory(like)
        self.dtype, self.shape, self.nbytes = like.dtype, tuple(like.shape), like.nbytes
        self.strides = torch.empty_like(like, device="meta").stride()
        self.order = list(range(like.ndim))
        if not like.is_contiguous():
            self.order.sort(key=lambda axis: -self.strides[axis])
        self._array_shape = tuple(self.shape[axis] for axis in self.order)
        self._array_dtype = _numpy_dtype(like.dtype)
        self._bytes = ctypes.c_char * self.nbytes

    def to_memory_order(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor if self.order == sorted(self.order) else tensor.permute(self.order)

    def from_memory_order(self, tensor: torch.Tensor) -> torch.Tensor:
        inverse = [self.order.index(axis) for axis in range(len(self.order))]
        return tensor if self.order == sorted(self.order) else tensor.permute(inverse)

    def allocate(self) -> torch.Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device="cpu")

    def copy(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.allocate().copy_(tensor.detach())

    def holds(self, tensor: torch.Tensor) -> bool:
        """Whether the tensor's memory can be used as it is."""
        address = tensor.const_data_ptr()
        return bool(
            tensor.stride() == self.strides
            and address
            and address % tensor.itemsize == 0
            and not (tensor.is_neg() or tensor.is_conj())
        )

    def array_at(self, address: int) -> NDArray[Any]:
        """The caller keeps the memory alive. `Tensor.numpy` would forbid resizing it for good."""
        return np.ndarray(self._array_shape, self._array_dtype, self._bytes.from_address(address))

    def tensor_of(self, array: NDArray[Any]) -> torch.Tensor:
        """A tensor on the memory of an array that a program gave."""
        elements = torch.from_numpy(array.reshape(-1).view(np.uint8)).view(self.dtype)
        return elements.as_strided(self.shape, self.strides)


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


def _numpy_dtype(dtype: torch.dtype) -> np.dtype[Any]:
    try:
        return np.dtype(str(dtype).removeprefix("torch."))
    except TypeError:
        raise Error(f"Tenon has no type for {dtype}") from None
