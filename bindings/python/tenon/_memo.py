"""The latest of some things that are slow to build, for several threads."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

# Each specialisation has its own kernels and arena. This many hold every length of a text encoder.
MOST_KEPT = 512
_clock = itertools.count()

# A lock for each value that is being built. A child of fork lacks the threads that hold them.
_building: dict[tuple[int, Hashable], threading.RLock] = {}
os.register_at_fork(after_in_child=_building.clear)


@dataclass(slots=True)
class _Entry(Generic[Value]):
    value: Value
    last_use: int


class Memo(Generic[Key, Value]):
    """Keeps `MOST_KEPT` values, and drops the one that has been unused for longest."""

    def __init__(self) -> None:
        self._entries: dict[Key, _Entry[Value]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: Key) -> Value | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry.last_use = next(_clock)
        return entry.value

    def put(self, key: Key, value: Value) -> None:
        self._entries[key] = _Entry(value, next(_clock))
        # A copy, since other threads may be adding theirs.
        latest_first = sorted(self._entries.copy().items(), key=lambda item: -item[1].last_use)
        for stale, _ in latest_first[MOST_KEPT:]:
            self.discard(stale)

    def discard(self, key: Key) -> None:
        self._entries.pop(key, None)

    def build_once(self, key: Key, build: Callable[[], Value]) -> Value:
        """The value of `key`. Threads that want it at once share one call of `build`."""
        slot = id(self), key
        with _building.setdefault(slot, threading.RLock()):
            try:
                value = self.get(key)
                if value is None:
                    value = build()
                    self.put(key, value)
                return value
            finally:
                _building.pop(slot, None)
