"""Starts the command of a wheel that has this script's name."""

import os
import sys
from pathlib import Path

from tenon._libraries import require_compiler
from tenon._runtime import Error


def main() -> None:
    try:
        require_compiler()
    except Error as error:
        sys.exit(f"tenon: error: {error}")
    os.execv(Path(__file__).parent / "bin" / Path(sys.argv[0]).name, sys.argv)
