"""Runs commands and programs under `mpirun`."""

import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="no mpirun; install openmpi-bin")
MPIRUN = ["mpirun", "--oversubscribe", "--allow-run-as-root", "--timeout", "100"]

CALLER = """
import pathlib, pickle, sys, ml_dtypes, tenon
folder, results = pathlib.Path(sys.argv[1]), []
for number, inputs in enumerate(pickle.loads((folder / "inputs").read_bytes())):
    results.append(tenon.load(folder / str(number))(*inputs[tenon.rank()]))
(folder / f"results{tenon.rank()}").write_bytes(pickle.dumps(results))
"""


def mpirun(count, *command, fails=False):
    words = [*MPIRUN, "-n", str(count), *map(str, command)]
    process = subprocess.run(
        words, capture_output=True, text=True, check=False, stdin=subprocess.DEVNULL
    )
    assert (process.returncode != 0) == fails, process.stdout + process.stderr
    assert "time limit" not in process.stderr
    return process


def call_all(calls):
    """For each program and its ranks' inputs, its ranks' results."""
    (count,) = {program.ranks for program, _ in calls}
    with tempfile.TemporaryDirectory() as folder:
        for number, (program, _) in enumerate(calls):
            program.save(Path(folder, str(number)))
        Path(folder, "inputs").write_bytes(pickle.dumps([inputs for _, inputs in calls]))
        mpirun(count, sys.executable, "-c", CALLER, folder)
        results = [pickle.loads(Path(folder, f"results{r}").read_bytes()) for r in range(count)]
    return list(zip(*results, strict=True))


def call(program, inputs):
    return call_all([(program, inputs)])[0]
