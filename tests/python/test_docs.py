"""The docs' examples run, their links lead somewhere, and the generated pages are current.

A block of `sh` or `python` must succeed. In a block of `console`, the lines after a command must be
among what it prints, in order, with `...` for any text. A comment that begins with "Not run"
exempts the block below it.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from elements import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^(<!-- Not run.*\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


def examples(page):
    blocks = BLOCK.findall(page.read_text())
    return [(kind, text) for exempt, kind, text in blocks if kind in RUNNERS and not exempt]


def shell(script):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
    }
    return subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run_sh(script, names):
    process = shell(script)
    assert process.returncode == 0, script + process.stdout


def run_console(transcript, names):
    for step in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        process = shell(command)
        assert shown or process.returncode == 0, command + process.stdout
        printed = iter(process.stdout.splitlines())
        for line in shown:
            if line != "...":
                pattern = ".*".join(map(re.escape, line.split("...")))
                is_found = any(re.fullmatch(pattern, each) for each in printed)
                assert is_found, f"{line}\nis not in\n{process.stdout}"


RUNNERS = {"sh": run_sh, "console": run_console, "python": exec}


def run_page(page, folder, names):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for kind, text in examples(page):
            RUNNERS[kind](text, names)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Its files and its names, which the other pages use."""
    folder, names = tmp_path_factory.mktemp("tutorial"), {"__name__": "tutorial"}
    run_page(ROOT / "docs/tutorial.md", folder, names)
    return folder, names


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, tutorial, tmp_path):
    folder, names = tutorial
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    for name in ".venv", "build", "examples":
        (tmp_path / name).symlink_to(ROOT / name)
    run_page(page, tmp_path, dict(names))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_exist(page):
    prose = BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    folders = "base|benchmarks|bindings|cmake|compiler|devices|examples|format|runtime|tests|tools"
    for path in re.findall(rf"`((?:{folders})/[\w/.*]*)`", prose):
        assert any(ROOT.glob(path.rstrip("/").replace("vN", "v1"))), path


def test_every_option_is_documented(cli):
    flags = set(re.findall(r"--[\w-]+", cli("compile", "--help").stdout.split("Compiling:")[1]))
    options = re.findall(r"^\| `(\w+)`", (ROOT / "docs/options.md").read_text(), re.MULTILINE)
    arguments = re.findall(r"^\| `(--[\w-]+)", (ROOT / "docs/cli.md").read_text(), re.MULTILINE)
    assert flags - set(arguments) == {"--" + name.replace("_", "-") for name in options}


def test_op_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "tools/op_reference.py"], text=True)
    assert (ROOT / "docs/ops.md").read_text() == generated, "run `make docs`"
