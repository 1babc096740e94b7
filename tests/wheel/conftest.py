"""Installs a wheel in a new environment, and runs commands where the system has no LLVM."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--wheel", help="the wheel to test, or a git URL")
    parser.addoption("--python", default=sys.executable, help="the Python to install it for")


@pytest.fixture(scope="session")
def wheel(request, tmp_path_factory):
    """pip builds a wheel from a URL as `pip install` does, and copies one that is built."""
    folder = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder]
    subprocess.run([*pip, request.config.getoption("--wheel")], check=True)
    (path,) = folder.iterdir()
    return path


@pytest.fixture(scope="session")
def environment(request, wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([request.config.getoption("--python"), "-m", "venv", folder], check=True)
    install = [folder / "bin/pip", "install", "--no-compile"]
    subprocess.run([*install, f"{wheel}[jax]", "auditwheel", "llvmlite"], check=True)
    return folder


def hiding(libraries):
    """A command prefix that hides the checkout, LLVM's folders and these system libraries."""
    words = ["bwrap", "--dev-bind", "/", "/"]
    for name in libraries:
        for file in {path.resolve() for path in Path("/usr/lib").glob(f"*/lib{name}*.so*")}:
            words += ["--ro-bind", "/dev/null", file]
    for folder in [ROOT, *Path("/usr/lib").glob("llvm-*")]:
        words += ["--tmpfs", folder]
    return words


@pytest.fixture
def run(environment, tmp_path, monkeypatch):
    """Runs a command of the environment in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*command, hidden=("LLVM", "MLIR", "zip", "mpi", "pmix"), status=0, **variables):
        path = f"{environment / 'bin'}{os.pathsep}{os.defpath}"
        variables |= {"PATH": path, "HOME": str(tmp_path), "TENON_CACHE_MB": "0"}
        words = [*(hiding(hidden) if hidden else []), *command]
        process = subprocess.run(
            words, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert process.returncode == status, process.stdout + process.stderr
        return process.stdout + process.stderr

    return run
