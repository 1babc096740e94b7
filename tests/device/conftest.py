"""Tests on real TT-NN, with a card or a simulator. They skip if neither opens.

With `--mock-device` they need neither, and check all but the values.
"""

import gc
import os
import tempfile
from pathlib import Path

import pytest

import mock_device
import tenon

os.environ["TENON_CACHE_MB"] = "0"
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ.setdefault("TENON_DEVICE_TIMEOUT", "120")

# The device stays open for as long as a program is on it.
latest = []


def pytest_addoption(parser):
    parser.addoption("--mock-device", action="store_true", help="use TT-NN's mock of a card")


@pytest.fixture(scope="session")
def on_device(request):
    """`on_device(program)` is the same program on the device."""
    with tempfile.TemporaryDirectory() as folder:
        if request.config.getoption("--mock-device"):
            os.environ.update(mock_device.prepare(Path(folder)))

        def load(program, *disabled):
            path = Path(folder, "program.tenon")
            program.save(path)
            latest[:] = [tenon.load(path, device="tenstorrent", disable_workarounds=disabled)]
            return latest[0]

        try:
            load(tenon.compile("func.func @main() { return }", target="ttnn"))
        except tenon.Error as error:
            if mock_device.is_in_use():
                raise
            pytest.skip(str(error))
        yield load
        latest.clear()


@pytest.fixture
def no_program_holds_the_device(on_device):
    latest.clear()
    gc.collect()


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("passed", []):
        for unit, figure in report.user_properties:
            terminalreporter.write_line(f"{figure:9} {unit}  {report.head_line}")
