"""Loads the compiler, or says why it cannot."""

import os
import threading

from tenon._runtime import Error

# A child that is forked in the middle of an import would wait for ever for that module's lock.
_importing = threading.RLock()
os.register_at_fork(
    before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
)


def require_compiler() -> None:
    try:
        with _importing:
            from tenon import _compiler  # noqa: F401
    except ImportError as error:
        raise Error(f"cannot load Tenon's compiler: {error}") from None
