"""The generated pages say what the sources do."""

import subprocess
import sys

from elements import ROOT


def test_op_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "tools/op_reference.py"], text=True)
    assert (ROOT / "docs/ops.md").read_text() == generated, "run `make docs`"
