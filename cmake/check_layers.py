"""Fails if a file includes one of a layer that its own layer does not link. See Layers.cmake.

Each argument is a layer's folder and the folders that it may include, joined by commas.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^#?include "([^"]+)"', re.MULTILINE)
SOURCE_SUFFIXES = {".cpp", ".h", ".td"}


def violations(visible: dict[Path, set[Path]]) -> Iterator[str]:
    def layer_of(file: Path) -> Path | None:
        return next((folder for folder in file.parents if folder in visible), None)

    for layer, allowed in visible.items():
        for file in sorted(layer.rglob("*")):
            if file.suffix not in SOURCE_SUFFIXES or layer_of(file) != layer:
                continue
            for included in INCLUDE.findall(file.read_text()):
                other = layer_of(Path(included))
                if other and other not in allowed:
                    yield f"{file}: error: includes {included}, but {layer} does not link {other}"


def main(arguments: list[str]) -> None:
    rows = [[Path(folder) for folder in argument.split(",")] for argument in arguments]
    errors = list(violations({row[0]: set(row) for row in rows}))
    if errors:
        sys.exit("\n".join(errors))


if __name__ == "__main__":
    main(sys.argv[1:])
