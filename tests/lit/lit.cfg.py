"""Runs each .mlir file under this folder with the tools in build/bin and LLVM's own."""

import os
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
build = here.parents[1] / "build"

config.name = "tenon"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), "/usr/lib/llvm-22/bin", os.environ["PATH"]]
)
