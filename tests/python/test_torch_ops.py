"""A seeded sample of `make conformance-torch`, and values that a sample may miss."""

import re
import subprocess
import sys

import torch

from elements import ROOT
from torch_helpers import compiled, forget_graphs  # noqa: F401

CASES = 150


def test_a_sample_of_pytorchs_own_tests_passes():
    command = [sys.executable, ROOT / "tests/torch_ops.py", "--sample", str(CASES)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = re.search(r"(\d+) passed, (\d+) refused, 0 wrong\n$", done.stdout)
    passed, refused = map(int, counts.groups())
    assert passed > CASES / 2 and passed >= 0.97 * (passed + refused), done.stdout


def test_the_poles_of_polygamma_and_zeta_have_eagers_signs():
    def poles(x):
        orders = [torch.polygamma(order, x) for order in (2, 3)]
        return *orders, torch.special.zeta(3, x), torch.special.zeta(2.5, x)

    x = torch.tensor([0.0, -2.0, 1.0])
    torch.testing.assert_close(compiled(poles)(x), poles(x))
