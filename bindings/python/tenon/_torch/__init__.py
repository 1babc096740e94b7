"""PyTorch's graphs, written as ATen ops for the compiler and run on its tensors."""

import importlib.util
from typing import TYPE_CHECKING

from tenon._runtime import Error

if TYPE_CHECKING:
    from tenon._torch.export import Model


def require_torch(purpose: str) -> None:
    if not importlib.util.find_spec("torch"):
        raise Error(f"{purpose} needs PyTorch: pip install 'tenon-mlir[torch]'")


def read_archive(contents: bytes, file_name: str) -> "Model":
    """Reads a .pt2 file, and imports PyTorch only then."""
    require_torch(f"{file_name}: reading an archive from torch.export")
    from tenon._torch.archive import exported_from
    from tenon._torch.export import to_model

    try:
        return to_model(exported_from(contents))
    except Error as error:
        raise Error(f"{file_name}: {error}") from None
    except Exception as error:  # Any part of the file may be missing, or not what PyTorch expects.
        cause = f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
        raise Error(
            f"{file_name}: the archive is damaged, or of another version ({cause})"
        ) from error
