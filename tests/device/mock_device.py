"""Sets up TT-NN's mock of a card, which checks each call and lays out its program, but runs none.

The mock still calls the kernel compiler, SFPI, which no package has. So a stand-in gives an empty
kernel for every source.
"""

import os
import subprocess
from pathlib import Path

LLVM = Path("/usr/lib/llvm-22/bin")
ONE_WORMHOLE_CHIP = """
arch: {0: wormhole_b0}
chips: {0: [0, 0, 0, 0]}
ethernet_connections: []
chips_with_mmio: [{0: 0}]
harvesting: {0: {noc_translation: true, harvest_mask: 1}}
boards: [[{board_id: 0x100018611902010}, {board_type: n150}, {chips: [0]}]]
"""
# The package has firmware that was built by its own release of SFPI, and finds it by this name.
COMPILER = """#!/bin/sh
[ "$1" = --version ] && exec echo "riscv-tt-elf-g++ (tenstorrent/sfpi:7.89.0[1050]) 15.1.0"
while [ $# -gt 0 ]; do
  case $1 in -o) output=$2 ;; -MF) dependencies=$2 ;; esac
  shift
done
[ -z "$dependencies" ] || echo "$output: $0" > "$dependencies"
cp "$TT_METAL_RUNTIME_ROOT/empty.elf" "$output"
"""


def is_in_use():
    return "TT_METAL_MOCK_CLUSTER_DESC_PATH" in os.environ


def build_empty_kernel(folder):
    # TT-NN's loader wants a relocation.
    (folder / "empty.s").write_text(".globl _start\n_start: call _start\n")
    for tool, flags in (
        ("llvm-mc", "-triple=riscv32 -filetype=obj empty.s -o empty.o"),
        ("ld.lld", "--emit-relocs --nmagic --image-base=0 -Ttext=0x4000 empty.o -o empty.elf"),
    ):
        subprocess.run([LLVM / tool, *flags.split()], cwd=folder, check=True)


def prepare(folder):
    """Gives the environment variables that choose the mock."""
    find = "import importlib.util; print(importlib.util.find_spec('ttnn').origin)"
    python = os.environ.get("TENON_TTNN_PYTHON", "python3")
    package = Path(subprocess.check_output([python, "-I", "-c", find], text=True).strip()).parent
    compiler = folder / "runtime/sfpi/compiler/bin/riscv-tt-elf-g++"
    compiler.parent.mkdir(parents=True)
    compiler.write_text(COMPILER)
    compiler.chmod(0o755)
    for name in "tt_metal", "ttnn", "runtime/hw":
        (folder / name).symlink_to(package / name)
    build_empty_kernel(folder)
    (folder / "cluster.yaml").write_text(ONE_WORMHOLE_CHIP)
    return {
        "TT_METAL_MOCK_CLUSTER_DESC_PATH": str(folder / "cluster.yaml"),
        "TT_METAL_RUNTIME_ROOT": str(folder),
        # Empty kernels must not reach the cache that a card uses.
        "TT_METAL_CACHE": str(folder / "cache"),
        "TT_METAL_LOGS_PATH": str(folder),
    }
