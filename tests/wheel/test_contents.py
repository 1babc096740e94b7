"""What the wheel holds, and what it says of itself."""

import email
import json
import re
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def member(wheel, pattern):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = [name for name in archive.namelist() if re.search(pattern, name)]
        return archive.read(name).decode()


def test_it_takes_at_most_80_mb(wheel):
    assert wheel.stat().st_size <= 80e6


def test_it_earns_its_tag(wheel, run):
    (tag,) = re.findall(r"-cp311-abi3-(manylinux\w+)\.whl", wheel.name)
    report = " ".join(run("auditwheel", "show", wheel).split())
    assert f'is consistent with the following platform tag: "{tag}"' in report


def test_it_has_a_readme_and_extras(wheel):
    metadata = email.message_from_string(member(wheel, "/METADATA$"))
    assert metadata.get_payload().strip() == (ROOT / "README.md").read_text().strip()
    assert metadata.get_all("Provides-Extra") == ["jax", "torch"]


def test_all_that_it_holds_has_a_notice(wheel):
    notices = member(wheel, "/licenses/THIRD_PARTY_NOTICES.txt$")
    parts = json.loads(member(wheel, "/sboms/auditwheel"))["components"]
    bundled = {part["name"] for part in parts if part["purl"].startswith("pkg:deb/")}
    assert "libzip4" in bundled
    linked = {"llvm-22-dev", "libmlir-22-dev", "liblld-22-dev", "libeigen3-dev", "nanobind"}
    assert bundled | linked <= set(re.findall(r"^\w+ package (\S+) ", notices, re.MULTILINE))
    assert "LLVM Exceptions to the Apache 2.0 License" in notices
    assert "TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION" in notices


def test_the_compiler_neither_shows_nor_asks_for_symbols_of_llvm(environment, run):
    (library,) = environment.glob("lib/*/site-packages/tenon/lib/libtenon-compiler.so")
    symbols = ["nm", "--dynamic", "--demangle", "--just-symbols", library]
    shown = run(*symbols, "--defined-only").splitlines()
    assert shown and all(name.startswith("tenon") for name in shown)
    assert not re.findall("llvm|mlir|lld::", run(*symbols, "--undefined-only"), re.IGNORECASE)
