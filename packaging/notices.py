"""`notices.py FILE` writes the licences of what a wheel holds, from the installed packages."""

import re
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

BUILD_PACKAGES = (Path(__file__).parents[1] / "packages.txt").read_text().split()
# Their headers or archives are compiled in.
COMPILED = [name for name in BUILD_PACKAGES if name.endswith("-dev")] + ["libstdc++-12-dev"]
# Only where it was installed does the build make the plug-in that includes its headers.
MPI = ["libopenmpi-dev", "libpmix-dev"]
# auditwheel bundles their libraries. `make test-wheel` fails if it bundles any other.
BUNDLED = ["libbz2-1.0", "libssl3", "libzip4", "libzstd1"]
PYTHON_PACKAGES = ["nanobind", "numpy"]

INTRODUCTION = """\
This package holds code of the projects below, each under its own licence. These notices are not
Tenon's licence. The source code of a Debian package is in Debian's source package of the version
given, and that of a Python package is in its source distribution.
"""
# A Debian package refers to the text of a common licence by its path.
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w+-]+(?:\.\d)?")


def copyright_file(package: str) -> Path:
    return Path("/usr/share/doc", package, "copyright")


def debian_notices(packages: list[str]) -> Iterator[tuple[str, str]]:
    """The title and the text of each notice, once for all packages that share it."""
    owners: dict[str, list[str]] = {}
    for package in packages:
        query = ["dpkg-query", "--show", "--showformat=${Package} ${Version}", package]
        title = "Debian package " + subprocess.check_output(query, text=True)
        owners.setdefault(copyright_file(package).read_text(), []).append(title)
    for text, titles in owners.items():
        yield "\n".join(titles), text
    for path in sorted(set(COMMON_LICENCE.findall("".join(owners)))):
        yield path, Path(path).read_text()


def python_notice(package: str) -> tuple[str, str]:
    installed = metadata.distribution(package)
    # The other licence files of NumPy are for parts that its headers do not use.
    (text,) = filter(None, map(installed.read_text, ["licenses/LICENSE", "licenses/LICENSE.txt"]))
    return f"Python package {package} {installed.version}", text


def main(output: Path) -> None:
    mpi = [package for package in MPI if copyright_file(package).exists()]
    notices = [*map(python_notice, PYTHON_PACKAGES), *debian_notices(COMPILED + mpi + BUNDLED)]
    rule = "=" * 80
    sections = [f"{rule}\n{title}\n{rule}\n\n{text}" for title, text in notices]
    output.write_text("\n".join([INTRODUCTION, *sections]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
