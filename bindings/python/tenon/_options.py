"""The options of a compile. The compiler's own table declares them."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import TYPE_CHECKING

import numpy as np

from tenon._libraries import require_compiler
from tenon._runtime import Error

if TYPE_CHECKING:
    from tenon._compiler import Options

OptionValue = bool | str | PathLike[str]


def parse_options(given: Mapping[str, object]) -> "Options":
    """Raises `tenon.Error` if an option is unknown or cannot have its value."""
    require_compiler()
    from tenon import _compiler

    return _compiler.Options({str(name): _plain(name, value) for name, value in given.items()})


def _plain(name: str, value: object) -> bool | str:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str | PathLike):
        return str(fspath(value))
    raise Error(f"Tenon has no option {name} that takes {type(value).__name__}")
