"""The options of a compile. The compiler's own table declares them."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import TYPE_CHECKING

import numpy as np

from tenon._libraries import require_compiler

if TYPE_CHECKING:
    from tenon._compiler import Options

OptionValue = bool | str | PathLike[str] | None


def parse_options(given: Mapping[str, object]) -> "Options":
    """Raises `tenon.Error` if an option is unknown or cannot have its value."""
    require_compiler()
    from tenon import _compiler

    return _compiler.Options({str(name): _plain(value) for name, value in given.items()})


def _plain(value: object) -> object:
    """NumPy's bools and paths as the built-in types that they stand for."""
    if isinstance(value, np.bool_):
        return bool(value)
    return str(fspath(value)) if isinstance(value, str | PathLike) else value
