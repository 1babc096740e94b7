"""Finds the types and arguments that an eager kernel rejects, and that fake tensors let through."""

import contextlib
import ctypes
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils._pytree import tree_leaves, tree_map_only

from tenon._torch.symbols import Symbolic, example_of

# Kernels take every common type of float, and a large product would take longer than its compile.
MOST_FLOATS = 1 << 18

# Finds the functions of the libraries that PyTorch links.
_libraries = ctypes.CDLL(torch._C.__file__)


class Probe:
    """Runs each distinct op of a trace once, on zeros of the traced call's sizes."""

    def __init__(self) -> None:
        self._accepted: set[str] = set()

    def run(self, op: Any, args: Any, kwargs: Any, results: Any, checks_values: bool) -> None:
        """Raises the kernel's error. An op that `checks_values` may also object to the zeros."""
        # A backward op trusts what its forward op has saved.
        if getattr(op, "namespace", None) != "aten" or op.is_view or "backward" in op._opname:
            return
        operands = tree_map_only(Symbolic.__args__, example_of, (args, kwargs))
        tensors = [x for x in tree_leaves((operands, results)) if isinstance(x, Tensor)]
        key = repr((op, tree_map_only(Tensor, lambda x: (x.dtype, _shape_of(x)), operands)))
        floats = sum(
            math.prod(_shape_of(x)) for x in tensors if x.is_floating_point() or x.is_complex()
        )
        if key in self._accepted or floats > MOST_FLOATS:
            return
        with _real_and_traceless():
            args, kwargs = tree_map_only(Tensor, _zeros_like, operands)
            try:
                op(*args, **kwargs)
            except Exception as error:
                if isinstance(error, NotImplementedError) or not checks_values:
                    raise
        self._accepted.add(key)


def _shape_of(fake: Tensor) -> list[int]:
    return list(map(example_of, fake.shape))


def _zeros_like(fake: Tensor) -> Tensor:
    """NumPy's zeros take no memory until they are written."""
    shape = _shape_of(fake)
    memory = np.zeros(math.prod(shape) + 1, f"V{fake.dtype.itemsize}").view(np.uint8)
    return torch.from_numpy(memory).view(fake.dtype)[:-1].view(shape)


@contextlib.contextmanager
def _real_and_traceless() -> Iterator[None]:
    """It uses up no random numbers, and starts no threads, for which a child of fork would wait."""
    with (
        unset_fake_temporarily(),
        torch._C._DisablePythonDispatcher(),
        torch.random.fork_rng(devices=[]),
        _serial(),
    ):
        yield


@contextlib.contextmanager
def _serial() -> Iterator[None]:
    """For this thread alone. A new thread would keep a count from `torch.set_num_threads`."""
    with contextlib.ExitStack() as undo:
        undo.callback(_libraries.omp_set_num_threads, torch.get_num_threads())
        _libraries.omp_set_num_threads(1)
        if torch.backends.mkl.is_available():
            set_mkl_threads = _libraries.MKL_Set_Num_Threads_Local
            undo.callback(set_mkl_threads, set_mkl_threads(1))
        yield
