"""`tenon-pt2 FOLDER NAME`, which the `tenon` command runs to read an archive from torch.export.

It turns FOLDER/model.pt2 into model.mlir and weights.safetensors, or else writes the file `error`.
"""

import json
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tenon._runtime import Error
from tenon._torch import read_archive

# How the names of safetensors' types begin, where NumPy's begin otherwise.
STEMS = {"bfloat": "BF", "float8_": "F8_", "float": "F", "uint": "U", "int": "I", "complex": "C"}


def main() -> None:
    folder, name = Path(sys.argv[1]), sys.argv[2]
    warnings.simplefilter("ignore")  # PyTorch's, about its own internals.
    try:
        text, weights, _ = read_archive((folder / "model.pt2").read_bytes(), name)
    except Error as error:
        (folder / "error").write_text(str(error), errors="replace")
        sys.exit(1)
    (folder / "model.mlir").write_text(text)
    _write_safetensors(folder / "weights.safetensors", weights)


def _write_safetensors(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    entries, end = {}, 0
    for name, array in arrays.items():
        dtype = array.dtype.name.removesuffix("fn")
        stem = next((stem for stem in STEMS if dtype.startswith(stem)), "")
        dtype = STEMS.get(stem, "") + dtype.removeprefix(stem).upper()
        entries[name] = {
            "dtype": dtype,
            "shape": array.shape,
            "data_offsets": [end, end + array.nbytes],
        }
        end += array.nbytes
    header = json.dumps(entries).encode()
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for array in arrays.values():
            array.tofile(file)
