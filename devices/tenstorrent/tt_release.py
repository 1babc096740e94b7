"""Says which release of TT-NN this Python has, without the seconds that importing it takes."""

import sys
from importlib import metadata
from pathlib import Path


def installed_release() -> str:
    """Such as `0.81.1`. It is empty if there is none."""
    # conda-forge's package calls itself 0.0.0.
    for record in Path(sys.prefix).glob("conda-meta/tt-metalium-[0-9]*.json"):
        return record.name.split("-")[2]
    return next((each.version for each in metadata.distributions(name="ttnn")), "")
