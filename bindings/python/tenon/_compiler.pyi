from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from tenon._runtime import Image

class StoredWeights: ...

class Options:
    def __init__(self, given: dict[str, object], /) -> None: ...

def compile(
    model: bytes,
    file_name: str,
    options: Options,
    weights: dict[str, ArrayLike],
    stored: StoredWeights,
    entry: str,
    donate: list[str],
    shapes: dict[str, Sequence[int]],
    values: dict[str, ArrayLike],
    local_shards: bool,
    keeps_shapes_open: bool,
) -> Image | tuple[str, list[tuple[str, str]], list[str]]: ...
def aten_ops() -> list[str]: ...
def onnx_ops() -> list[str]: ...
def is_onnx(contents: bytes, /) -> bool: ...
def describe_onnx(contents: bytes, file_name: str, /) -> dict[str, Any]: ...
def other_files(model: bytes, file_name: str, /) -> list[Path]: ...
def is_torch_archive(contents: bytes, /) -> bool: ...
def read_weights(path: str | PathLike[str]) -> StoredWeights: ...
