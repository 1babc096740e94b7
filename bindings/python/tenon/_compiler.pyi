from collections.abc import Sequence
from os import PathLike

from numpy.typing import ArrayLike

from tenon._runtime import Image

class StoredWeights: ...

def compile(
    model: bytes,
    file_name: str,
    weights: dict[str, ArrayLike],
    stored: StoredWeights,
    target: str,
    cpu: str,
    exact: bool,
    entry: str,
    donate: list[str],
    shapes: dict[str, Sequence[int]],
    tosa_cast: str,
    weight_type: str,
    local_shards: bool,
) -> Image | list[tuple[str, str]]: ...
def read_weights(path: str | PathLike[str]) -> StoredWeights: ...
