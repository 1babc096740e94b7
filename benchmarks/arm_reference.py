"""Runs a TOSA program on Arm's reference model, which `make test` puts into .venv/tosa."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

TOOLS = Path(__file__).resolve().parents[1] / ".venv/tosa/tosa_tools/bin"


def output_of(command: Sequence[str | Path], given: bytes = b"") -> bytes:
    process = subprocess.run(command, input=given, capture_output=True, check=False)
    if process.returncode != 0:
        raise RuntimeError((process.stdout[-2000:] + process.stderr[:4000]).decode())
    return process.stdout


def reference(
    source: str, inputs: Sequence[np.ndarray], results: Sequence[np.ndarray], precise: bool = False
) -> list[np.ndarray]:
    """`source` is in MLIR's generic form, and `results` are of the types that it gives.

    With `precise`, floats are computed and given in f64.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = folder / "model.tosa"
        output_of([TOOLS / "tosa-translate", "--serialize", "-o", model], source.encode())
        flags = [f"--tosa_file={model}", f"--flatbuffer_dir={folder}", f"--output_dir={folder}"]
        for flag, stem, count in ("ifm", "Input", len(inputs)), ("ofm", "Output", len(results)):
            names = ",".join(f"Tosa{stem}_{i}" for i in range(count))
            flags += [f"--{flag}_name={names}", f"--{flag}_file={names}"]
        for i, x in enumerate(inputs):
            with open(folder / f"TosaInput_{i}", "wb") as file:
                np.save(file, x.view("u1") if x.dtype.name == "float8_e5m2" else x)
        output_of([TOOLS / "tosa_reference_model", *flags, f"--precise_mode={int(precise)}"])
        outputs = [np.load(folder / f"TosaOutput_{i}") for i in range(len(results))]
    return [
        x.view(like.dtype) if x.dtype.kind in "Vu" else x
        for x, like in zip(outputs, results, strict=True)
    ]
