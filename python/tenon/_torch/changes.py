"""Tells whether a weight's memory has been written, mostly without reading it.

A tensor's version cannot tell: it misses `.data`, fused optimizers, a batch norm's statistics and
all of inference mode. So each storage gets a guard, which may raise a false alarm but misses no
write. What is computed from a storage, such as a checksum, is remembered while its guard holds.
"""

import itertools
import mmap
import resource
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from tenon._runtime import checksum
from tenon._torch.arrays import bytes_of

T = TypeVar("T")


class Guard:
    """For memory that can change unnoticed, such as a NumPy array's or another process's."""

    # How often any guard has been reset. A watch may have missed the alarm that another one saw.
    resets = 0

    def __init__(self, tensor: torch.Tensor) -> None:
        self.base = torch._C._data_address(tensor)
        self.remembered: dict[tuple[Any, ...], Any] = {}

    def holds(self, tensor: torch.Tensor, faults: int) -> bool:
        """Whether nothing can have been written since `reset`. `faults` is `page_faults()`."""
        return False

    def reset(self, tensor: torch.Tensor) -> None:
        self.remembered = {}
        Guard.resets += 1


class CopyOnWriteGuard(Guard):
    """For PyTorch's own memory.

    A lazy clone marks a storage as copy-on-write, and the first request for a mutable pointer takes
    the mark off. With the clone gone by then, nothing is copied and the address stays.
    """

    # The weight, and the storage's Python object.
    FEWEST_OWNERS = 2

    def __init__(self, tensor: torch.Tensor) -> None:
        super().__init__(tensor)
        self.first_owners = _count_owners(tensor)
        self.is_set = False

    def holds(self, tensor: torch.Tensor, faults: int) -> bool:
        return self.is_set and torch._C._is_cow_tensor(tensor)

    def reset(self, tensor: torch.Tensor) -> None:
        super().reset(tensor)
        # A NumPy or DLPack view keeps its pointer, and an owner of the storage with it. NumPy's
        # also makes the storage not resizable.
        may_be_in_numpy = not tensor.untyped_storage().resizable()
        most_owners = self.FEWEST_OWNERS if may_be_in_numpy else self.first_owners
        self.is_set = _count_owners(tensor) <= most_owners
        if self.is_set:
            torch._lazy_clone(tensor)


class PageGuard(Guard):
    """For a private mapping of a file, which is how safetensors loads a checkpoint.

    The first write to a page faults, and Linux replaces the file's page by an anonymous one.
    """

    # The top bits of an entry of /proc/self/pagemap, which proc(5) describes.
    PRESENT, SWAPPED, OF_FILE = 1 << 63, 1 << 62, 1 << 61

    def __init__(self, tensor: torch.Tensor) -> None:
        super().__init__(tensor)
        self.first_page = self.base // mmap.PAGESIZE
        end = self.base + tensor.untyped_storage().nbytes()
        self.page_count = -(-end // mmap.PAGESIZE) - self.first_page
        self.is_clean, self.faults = True, -1

    def holds(self, tensor: torch.Tensor, faults: int) -> bool:
        if self.is_clean and faults != self.faults:
            self.is_clean = not self._has_anonymous_page()
            self.faults = faults
        return self.is_clean

    def _has_anonymous_page(self) -> bool:
        with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
            pagemap.seek(8 * self.first_page)
            entries = np.frombuffer(pagemap.read(8 * self.page_count), np.uint64)
        exists = entries & (self.PRESENT | self.SWAPPED) != 0
        return bool((exists & (entries & self.OF_FILE == 0)).any())


_guards: weakref.WeakKeyDictionary[torch.UntypedStorage, Guard] = weakref.WeakKeyDictionary()


def page_faults() -> int:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_minflt + usage.ru_majflt


def remember(compute: Callable[[torch.Tensor], T], tensor: torch.Tensor, faults: int) -> T:
    """`compute(tensor)`, which is done again only if the tensor may have been written."""
    storage = tensor.untyped_storage()
    guard = _guards.get(storage)
    if guard is None or guard.base != torch._C._data_address(tensor):
        guard = _guards[storage] = _choose_guard(tensor)
    if not guard.holds(tensor, faults):
        guard.reset(tensor)
    remembered = guard.remembered
    key = compute, tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype
    value: T | None = remembered.get(key)
    if value is None:
        value = remembered[key] = compute(tensor)
    return value


class Watch:
    """Tells whether tensors still have the contents that they had at first.

    `on_free` is called when the memory of one of them is freed, which the watch does not put off.
    """

    def __init__(self, tensors: Sequence[torch.Tensor], on_free: Callable[[Any], object]) -> None:
        self._references = [weakref.ref(x.untyped_storage(), on_free) for x in tensors]
        self._checksums = _checksums(tensors)
        guards = [_guards[tensor.untyped_storage()] for tensor in tensors]
        self._are_marked = [isinstance(guard, CopyOnWriteGuard) for guard in guards]
        self._has_pages = not all(self._are_marked)
        # The counts of resets and of page faults when all guards last held.
        self._counts: tuple[int, int] | None = None

    def is_unchanged(self, tensors: Sequence[torch.Tensor]) -> bool:
        """The tensors must have the same addresses as at first."""
        faults = page_faults() if self._has_pages else 0
        counts = Guard.resets, faults
        marked = itertools.compress(tensors, self._are_marked)
        if counts == self._counts and all(map(torch._C._is_cow_tensor, marked)):
            return True
        if _checksums(tensors) != self._checksums:
            return False
        # A guard that did not hold has been reset since `counts`, so the next call looks again.
        self._counts = counts
        return True


def _checksums(tensors: Sequence[torch.Tensor]) -> list[int]:
    faults = page_faults()
    return [remember(_checksum, tensor, faults) for tensor in tensors]


def _checksum(tensor: torch.Tensor) -> int:
    return checksum(bytes_of(tensor))


def _count_owners(tensor: torch.Tensor) -> int:
    return int(torch._C._storage_Use_Count(tensor.untyped_storage()._cdata))


def _choose_guard(tensor: torch.Tensor) -> Guard:
    try:
        torch._lazy_clone(tensor)
    except RuntimeError:  # The memory is not from PyTorch's allocator.
        return PageGuard(tensor) if _is_mapped_privately(tensor) else Guard(tensor)
    return CopyOnWriteGuard(tensor)


def _is_mapped_privately(tensor: torch.Tensor) -> bool:
    """Also false where a sandbox has no page map."""
    if not Path("/proc/self/pagemap").exists():
        return False
    start = torch._C._data_address(tensor)
    end = start + tensor.untyped_storage().nbytes()
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, _ = line.split(maxsplit=2)
        low, high = (int(address, 16) for address in addresses.split(b"-"))
        if low <= start and end <= high:
            return permissions.endswith(b"p")
    return False
