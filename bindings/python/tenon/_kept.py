"""A model that may have to be compiled again, for other shapes or values."""

import os
import weakref
from pathlib import Path

import numpy as np

from tenon._runtime import Error, checksum


class ChangedModelError(Error):
    """A later compile has found other files than the first one did."""


class KeptModel:
    """An ONNX file holds its weights, so it is kept open and not in memory."""

    def __init__(self, contents: bytes, file_name: str, is_onnx_file: bool) -> None:
        from tenon import _compiler

        self._contents: bytes | None = contents
        self._file_name, self._is_onnx_file = file_name, is_onnx_file
        self._others = _compiler.other_files(contents, file_name) if is_onnx_file else []
        self._stamps = self._stamp_others()

    def _stamp_others(self) -> list[tuple[int, int, int]]:
        statuses = [path.stat() for path in self._others if path.exists()]
        return [(each.st_ino, each.st_size, each.st_mtime_ns) for each in statuses]

    def set_aside(self) -> None:
        """Frees the memory that it can."""
        if self._contents is None or not self._is_onnx_file or not Path(self._file_name).is_file():
            return
        # The descriptor outlives the file's name, and a change of the working directory.
        self._descriptor = os.open(self._file_name, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._size, self._checksum = len(self._contents), _checksum_of(self._contents)
        self._contents = None

    def read(self) -> bytes:
        from tenon import _compiler

        if self._contents is not None:
            return self._contents
        contents = os.pread(self._descriptor, self._size, 0)
        if (
            _checksum_of(contents) != self._checksum
            or self._stamp_others() != self._stamps
            or _compiler.other_files(contents, self._file_name) != self._others
        ):
            raise ChangedModelError(
                f"{self._file_name} has changed since it was loaded, and these inputs need it "
                "to be compiled again; load it anew"
            )
        return contents


def _checksum_of(contents: bytes) -> int:
    return checksum(np.frombuffer(contents, np.uint8))
