"""Fixtures for all tests. They use the tools and the Python package in build/."""

import functools
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from jax_scripts import run_script

BUILD = Path(__file__).resolve().parents[2] / "build"

os.environ["PATH"] = f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}"
os.environ["PYTHONPATH"] = str(BUILD / "python")
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["TENON_CACHE_MB"] = "0"

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(params=["cpu", "ttnn"])
def target(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def cli():
    """`cli("run", path, status=1)` runs `tenon`, checks its exit status and returns the process."""

    def run(*arguments, status=0, tool="tenon", **options):
        command = [BUILD / "bin" / tool, *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert process.returncode == status, process.stdout + process.stderr
        return process

    return run


@pytest.fixture
def describe(cli, tmp_path):
    """What `tenon inspect` says of a program."""

    def run(program):
        program.save(tmp_path / "described.tenon")
        return json.loads(cli("inspect", tmp_path / "described.tenon", "--json").stdout)

    return run


@pytest.fixture
def script(tmp_path):
    """`script(body, platforms, NAME=value)` runs a JAX script, which must succeed."""
    return functools.partial(run_script, tmp_path)
