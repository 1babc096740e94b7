"""Holds the command line to its budgets for compile time and memory, on the four models.

Prints one JSON line per model and target: the seconds that `tenon compile` takes, the peak
memory of `tenon run` on the saved program, and the error against XLA. Exits 1 if one is over.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from compare import TOLERANCE, relative_error
from engines import lower, name_arguments
from workloads import WORKLOADS

TENON = Path(__file__).resolve().parents[1] / "build/bin/tenon"
MODELS = ["resnet50", "mobilenet_v2", "bert_base", "gpt2_decode"]
COMPILE_SECONDS = 15
OVERHEAD_MB = 150  # Beyond the weights and the inputs.


def measure(folder: Path, command: str) -> tuple[float, float]:
    """The seconds and peak megabytes of a `tenon` command.

    GNU time starts it, because a child of this process would inherit this process's peak.
    """
    timed = ["time", "--format=%e %M", "--output=usage", str(TENON), *command.split()]
    subprocess.run(timed, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    seconds, kibibytes = map(float, (folder / "usage").read_text().split())
    return seconds, kibibytes * 1024 / 1e6


def check(workload: str, target: str, folder: Path) -> dict[str, Any]:
    seconds, _ = measure(
        folder, f"compile model.mlir --weights weights.safetensors --target {target} -o model.tenon"
    )
    _, peak = measure(
        folder, "run model.tenon --inputs inputs.safetensors --output results.safetensors"
    )
    error = relative_error(
        load_file(folder / "results.safetensors")["result0"], np.load(folder / "xla.npy")
    )
    data = sum((folder / f"{name}.safetensors").stat().st_size for name in ("inputs", "weights"))
    allowed = data / 1e6 + OVERHEAD_MB
    within = {
        "compile_s": seconds <= COMPILE_SECONDS,
        "peak_mb": peak <= allowed,
        "error": error <= TOLERANCE,
    }
    return {
        "workload": workload,
        "target": target,
        "compile_s": seconds,
        "peak_mb": round(peak),
        "allowed_mb": round(allowed),
        "error": float(f"{error:.1e}"),
        "over": [name for name, holds in within.items() if not holds],
    }


def export(workload: str, folder: Path) -> None:
    lowered, inputs, weights = lower(WORKLOADS[workload])
    (folder / "model.mlir").write_text(lowered.as_text())
    save_file(name_arguments(inputs), folder / "inputs.safetensors")
    save_file(name_arguments(weights, len(inputs)), folder / "weights.safetensors")
    np.save(folder / "xla.npy", lowered.compile()(*inputs, *weights))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=MODELS, help="default: the four models")
    parser.add_argument("--targets", nargs="+", choices=["cpu", "ttnn"], default=["cpu", "ttnn"])
    args = parser.parse_args()
    over = False
    for workload in args.workloads:
        with tempfile.TemporaryDirectory() as folder:
            export(workload, Path(folder))
            for target in args.targets:
                row = check(workload, target, Path(folder))
                print(json.dumps(row), flush=True)
                over |= bool(row["over"])
    sys.exit(over)


if __name__ == "__main__":
    main()
