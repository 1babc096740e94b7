"""The generated pages say what the sources do, and the README's snippets run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import torch
from safetensors.numpy import save_file

from elements import ROOT


def test_op_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "tools/op_reference.py"], text=True)
    assert (ROOT / "docs/ops.md").read_text() == generated, "run `make docs`"


def test_the_readme_snippets_run(tmp_path):
    first_screen = (ROOT / "README.md").read_text().split("\n## ")[0]
    _, jax_line, torch_line, commands = re.findall(r"```\w+\n(.*?)```", first_screen, re.DOTALL)

    def shell(script):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
        return subprocess.check_output(["sh", "-ec", script], **options)

    (tmp_path / "train.py").write_text("import jax; print(jax.numpy.arange(4).sum().device)")
    assert shell(jax_line) == "tenon:0\n"

    x, w = np.arange(6, dtype="f4").reshape(2, 3), np.ones((3, 4), "f4")
    names = {"torch": torch, "model": lambda x: x @ torch.from_numpy(w)}
    exec(torch_line, names)
    np.testing.assert_array_equal(names["model"](torch.from_numpy(x)), x @ w)

    (tmp_path / "model.mlir").write_text(jax.jit(jax.numpy.matmul).lower(x, w).as_text())
    save_file({"arg1": w}, tmp_path / "weights.safetensors")
    np.save(tmp_path / "x.npy", x)
    shell(commands)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x @ w)
