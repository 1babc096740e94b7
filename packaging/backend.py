"""The build back end: scikit-build-core's, followed by `auditwheel repair`.

The repair bundles the libraries that manylinux does not promise, such as libzip, and gives the
wheel its tag. Since it happens here, `pip install` from the source is self-contained too.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core import build

build_sdist = build.build_sdist
get_requires_for_build_sdist = build.get_requires_for_build_sdist
get_requires_for_build_wheel = build.get_requires_for_build_wheel
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, build.build_wheel(folder, config_settings, metadata_directory))
        output = Path(folder, "repaired")
        repair = [sys.executable, "-m", "auditwheel", "repair"]
        subprocess.run([*repair, "--wheel-dir", str(output), str(plain)], check=True)
        (repaired,) = output.iterdir()
        shutil.copy(repaired, wheel_directory)
        return repaired.name
