"""Starts the command of a wheel that has this script's name."""

import os
import sys
from pathlib import Path

from tenon._libraries import require_compiler
from tenon._runtime import Error


def main() -> None:
    try:
        require_compiler()
        os.execv(Path(__file__).parent / "bin" / Path(sys.argv[0]).name, sys.argv)
    except (Error, OSError) as error:
        # The installation is at fault, not the input.
        print(f"tenon: internal error: {error}", file=sys.stderr)
        sys.exit(os.EX_SOFTWARE)
