"""An ONNX file that may have to be compiled again, for other shapes or values."""

import os
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

from tenon._runtime import Error

if TYPE_CHECKING:
    from tenon._compiler import Contents


class ChangedModelError(Error):
    """A later compile has found other files than the first one did."""


class KeptFile:
    """It holds the model's weights, so it is kept open and not in memory.

    The descriptor outlives the file's name, and a change of the working directory.
    """

    def __init__(self, file_name: str) -> None:
        self.name = file_name
        self._descriptor = os.open(file_name, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._first_state: object = None

    @classmethod
    def if_onnx(cls, source: object) -> "KeptFile | None":
        from tenon import _compiler

        if not isinstance(source, os.PathLike) or not os.access(source, os.R_OK):
            return None
        if not Path(source).is_file():
            return None
        file = cls(os.fspath(source))
        return file if _compiler.is_onnx(os.pread(file._descriptor, 4096, 0)) else None

    def read(self) -> "Contents":
        """A compile frees them once it has the weights."""
        from tenon import _compiler

        contents = _compiler.Contents(f"/proc/self/fd/{self._descriptor}")
        statuses = [path.stat() for path in _compiler.other_files(contents, self.name)]
        stamps = [(each.st_dev, each.st_ino, each.st_size, each.st_mtime_ns) for each in statuses]
        state = contents.checksum(), stamps
        self._first_state = self._first_state or state
        if state != self._first_state:
            raise ChangedModelError(
                f"{self.name} has changed since it was loaded, and these inputs need it "
                "to be compiled again; load it anew"
            )
        return contents
