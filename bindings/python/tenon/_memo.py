"""A dict of things that are slow to build, for several threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

# A lock for each value that is being built. A child of fork lacks the threads that hold them.
_building: dict[tuple[int, Hashable], threading.RLock] = {}
os.register_at_fork(after_in_child=_building.clear)


class Memo(dict[Key, Value]):
    def build_once(self, key: Key, build: Callable[[], Value]) -> Value:
        """The value of `key`. Threads that want it at once share one call of `build`."""
        slot = id(self), key
        with _building.setdefault(slot, threading.RLock()):
            try:
                return self[key] if key in self else self.setdefault(key, build())
            finally:
                _building.pop(slot, None)
