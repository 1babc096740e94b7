"""Starts the command of a wheel that has this script's name.

It is installed beside the package, since importing the package would first load NumPy.
"""

import os
import sys
from pathlib import Path


def main() -> None:
    try:
        os.execv(Path(__file__).parent / "tenon/bin" / Path(sys.argv[0]).name, sys.argv)
    except OSError as error:
        # The installation is at fault, not the input.
        print(f"tenon: internal error: {error}", file=sys.stderr)
        sys.exit(os.EX_SOFTWARE)
