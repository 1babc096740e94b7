"""Uses the memory of large results again, once nothing refers to them.

Only a tensor from PyTorch's allocator can be resized, so results come from there. But it gives
large blocks back to the system, and touching new pages takes longer than most kernels do.
"""

import sys
from collections import defaultdict, deque

import torch

from tenon._torch.arrays import Layout

# Below this, malloc reuses memory by itself.
SMALLEST_BYTES = 1 << 20
MOST_BYTES = 1 << 30


class _Loan:
    def __init__(self, storage: torch.UntypedStorage) -> None:
        self.storage, self.size = storage, storage.nbytes()

    def is_over(self) -> bool:
        """No tensor has the storage, and only `self` and `getrefcount` have its Python object."""
        is_unused = torch._C._storage_Use_Count(self.storage._cdata) == 1
        return bool(is_unused and sys.getrefcount(self.storage) == 2)

    def is_as_lent(self) -> bool:
        storage = self.storage
        return bool(
            storage.nbytes() == self.size and storage.resizable() and not storage.is_shared()
        )


class _Pool:
    """A thread owns the loan that it has popped from a queue, so there is no lock."""

    def __init__(self) -> None:
        self._loans: defaultdict[int, deque[_Loan]] = defaultdict(deque)
        self._peak = 0

    def lend(self, size: int) -> torch.UntypedStorage:
        # A new storage, so that weak references to the old one expire.
        storage = torch.UntypedStorage(0, device="cpu")
        if (loan := self._pop_finished(size)) and loan.is_as_lent():
            storage._swap_data_ptr_(loan.storage)
        else:
            storage.resize_(size)
            if not self._make_room(size):
                return storage
        self._loans[size].append(_Loan(storage))
        return storage

    def _pop_finished(self, size: int) -> _Loan | None:
        loans = self._loans[size]
        for _ in range(len(loans)):
            try:
                loan = loans.popleft()
            except IndexError:  # Another thread has taken the last.
                break
            if loan.is_over():
                return loan
            loans.append(loan)
        return None

    def _make_room(self, size: int) -> bool:
        """What is kept never takes the total past twice the most that was in use at once."""
        loans = [loan for queue in list(self._loans.values()) for loan in queue.copy()]
        total = size + sum(loan.size for loan in loans)
        finished = [loan.size for loan in loans if loan.is_over()]
        self._peak = max(self._peak, total - sum(finished))
        limit = min(2 * self._peak, MOST_BYTES)
        for finished_size in finished:
            if total > limit and self._pop_finished(finished_size):
                total -= finished_size
        return total <= limit


_pool = _Pool()


def allocate(layout: Layout) -> torch.Tensor:
    if layout.nbytes < SMALLEST_BYTES:
        return layout.allocate()
    tensor = torch.empty(0, dtype=layout.dtype, device="cpu")
    # `set_` counts as a write, and a new tensor has had none.
    return tensor.set_(_pool.lend(layout.nbytes), 0, layout.shape, layout.strides).data
