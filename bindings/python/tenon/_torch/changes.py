"""Tells whether a weight's memory has been written, mostly without reading it.

A tensor's version alone cannot tell: it misses `.data`, fused optimizers, a batch norm's statistics
and all of inference mode. So each storage gets a guard, which may raise a false alarm. What is
computed from a storage, such as a checksum, is remembered while its guard holds.
"""

import itertools
import mmap
import os
import resource
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from tenon._runtime import checksum
from tenon._torch.arrays import bytes_of

T = TypeVar("T")


class Moment(NamedTuple):
    """What changes whenever a mapped weight does, and more often."""

    page_faults: int
    # The inode, size and time of change of each file that a guard watches.
    files: dict[bytes, tuple[int, int, int] | None]


class Guard:
    """For memory that can change unnoticed, such as a NumPy array's or another process's."""

    # How often any guard has been reset. A watch may have missed the alarm that another one saw.
    resets = 0

    def __init__(self, tensor: torch.Tensor) -> None:
        self.base = torch._C._data_address(tensor)
        self.remembered: dict[tuple[Any, ...], Any] = {}

    def holds(self, tensor: torch.Tensor, moment: Moment) -> bool:
        """Whether nothing can have been written since `reset`."""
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
    OWN_REFERENCES = 2

    def __init__(self, tensor: torch.Tensor) -> None:
        super().__init__(tensor)
        self.is_set, self.version = False, 0

    def holds(self, tensor: torch.Tensor, moment: Moment) -> bool:
        is_marked = self.is_set and torch._C._is_cow_tensor(tensor)
        return is_marked and _version_of(tensor) == self.version

    def reset(self, tensor: torch.Tensor) -> None:
        super().reset(tensor)
        torch._lazy_clone(tensor)
        # The mark misses whoever has a pointer already. An array holds the tensor or another owner
        # of its storage. An op that another thread is running does too, or else raises the version
        # as it ends.
        self.version = _version_of(tensor)
        owners = torch._C._storage_Use_Count(tensor.untyped_storage()._cdata)
        self.is_set = owners <= self.OWN_REFERENCES and tensor._use_count() == 1


class PageGuard(Guard):
    """For a private mapping of a file, which is how safetensors loads a checkpoint.

    The first write to a page faults, and Linux replaces the file's page by an anonymous one. The
    other pages follow the file, if that is written.
    """

    # The top bits of an entry of /proc/self/pagemap, which proc(5) describes.
    PRESENT, SWAPPED, OF_FILE = 1 << 63, 1 << 62, 1 << 61

    def __init__(self, tensor: torch.Tensor, path: bytes) -> None:
        super().__init__(tensor)
        self.first_page = self.base // mmap.PAGESIZE
        end = self.base + tensor.untyped_storage().nbytes()
        self.page_count = -(-end // mmap.PAGESIZE) - self.first_page
        self.is_clean, self.faults = True, -1
        self.file = _mapped_files.setdefault(path, _MappedFile(path))
        self.stamp = self.file.stamp()

    def holds(self, tensor: torch.Tensor, moment: Moment) -> bool:
        if self.is_clean and moment.page_faults != self.faults:
            self.is_clean = not self._has_anonymous_page()
            self.faults = moment.page_faults
        earlier, self.stamp = self.stamp, moment.files.get(self.file.path, self.stamp)
        return self.is_clean and self.stamp == earlier

    def _has_anonymous_page(self) -> bool:
        with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
            pagemap.seek(8 * self.first_page)
            entries = np.frombuffer(pagemap.read(8 * self.page_count), np.uint64)
        exists = entries & (self.PRESENT | self.SWAPPED) != 0
        return bool((exists & (entries & self.OF_FILE == 0)).any())


class _MappedFile:
    def __init__(self, path: bytes) -> None:
        self.path = path

    def stamp(self) -> tuple[int, int, int] | None:
        try:
            status = os.stat(self.path)
        except OSError:  # A deleted file stays mapped.
            return None
        return status.st_ino, status.st_size, status.st_ctime_ns


_guards: weakref.WeakKeyDictionary[torch.UntypedStorage, Guard] = weakref.WeakKeyDictionary()
_mapped_files: weakref.WeakValueDictionary[bytes, _MappedFile] = weakref.WeakValueDictionary()


def now() -> Moment:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    files = [reference() for reference in _mapped_files.valuerefs()]
    stamps = {file.path: file.stamp() for file in files if file}
    return Moment(usage.ru_minflt + usage.ru_majflt, stamps)


def is_mapped(tensor: torch.Tensor) -> bool:
    """Then its guard sees every write, even one through a raw address."""
    return isinstance(_guard_of(tensor), PageGuard)


def remember(compute: Callable[[torch.Tensor], T], tensor: torch.Tensor, moment: Moment) -> T:
    """`compute(tensor)`, which is done again only if the tensor may have been written."""
    guard = _guard_of(tensor)
    if not guard.holds(tensor, moment):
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
        # The count of resets, the versions and the moment when all guards last held.
        self._last: tuple[int, list[int], Moment | None] | None = None

    def is_unchanged(self, tensors: Sequence[torch.Tensor]) -> bool:
        """The tensors must have the same addresses as at first."""
        versions = list(map(_version_of, tensors))
        current = Guard.resets, versions, now() if self._has_pages else None
        marked = itertools.compress(tensors, self._are_marked)
        if current == self._last and all(map(torch._C._is_cow_tensor, marked)):
            return True
        if _checksums(tensors) != self._checksums:
            return False
        # A guard that did not hold has been reset since `current`, so the next call looks again.
        self._last = current
        return True


def _checksums(tensors: Sequence[torch.Tensor]) -> list[int]:
    moment = now()
    return [remember(_checksum, tensor, moment) for tensor in tensors]


def _checksum(tensor: torch.Tensor) -> int:
    return checksum(bytes_of(tensor))


def _version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def _guard_of(tensor: torch.Tensor) -> Guard:
    storage = tensor.untyped_storage()
    guard = _guards.get(storage)
    if guard is None or guard.base != torch._C._data_address(tensor):
        guard = _guards[storage] = _choose_guard(tensor)
    return guard


def _choose_guard(tensor: torch.Tensor) -> Guard:
    try:
        torch._lazy_clone(tensor)
    except RuntimeError:  # The memory is not from PyTorch's allocator.
        path = _privately_mapped_file(tensor)
        return PageGuard(tensor, path) if path else Guard(tensor)
    return CopyOnWriteGuard(tensor)


def _privately_mapped_file(tensor: torch.Tensor) -> bytes | None:
    """Also None where a sandbox has no page map."""
    if not Path("/proc/self/pagemap").exists():
        return None
    start = torch._C._data_address(tensor)
    end = start + tensor.untyped_storage().nbytes()
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, _offset, _device, _inode, *path = line.split(maxsplit=5)
        low, high = (int(address, 16) for address in addresses.split(b"-"))
        if low <= start and end <= high:
            return path[0] if path and permissions.endswith(b"p") else None
    return None
