"""Self-checking programs under `tenon check`: the project's own, and a sample of a corpus."""

import os
import random
from pathlib import Path

import pytest

from elements import ROOT

CORPUS = Path(os.environ.get("CORPUS", ROOT.parent / "shared/conformance"))


def check(cli, files, target):
    assert files
    output = cli("check", *files, "--target", target).stdout
    assert output.splitlines()[-1] == f"{len(files)} passed, 0 failed"


def test_numerics(cli, target):
    check(cli, sorted((ROOT / "tests/numerics").glob("*.mlir")), target)


@pytest.mark.skipif(not CORPUS.is_dir(), reason="no corpus; CORPUS names its folder")
def test_sample_of_the_corpus(cli, target):
    files = random.Random(0).sample(sorted((CORPUS / "stablehlo/testdata").glob("*.mlir")), 60)
    check(cli, [file for file in files if "RUN-DISABLED" not in file.read_text()], target)
