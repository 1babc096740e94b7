"""Prints docs/ops.md, from elementwise.toml and each dialect's TableGen files. Needs a build."""

import json
import subprocess
import textwrap
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
LLVM = Path("/usr/lib/llvm-22")
CLASSES = {"b": "bool", "s": "signed", "u": "unsigned", "f": "float", "c": "complex"}

Op = dict[str, Any]


def definitions(stage: str) -> dict[str, Op]:
    """The ops that a folder of the compiler defines, by their full names."""
    files = sorted((ROOT / "compiler" / stage).rglob("*.td"))
    includes = [f"-I{folder}" for folder in (ROOT, ROOT / "build/generated", LLVM / "include")]
    ops = {}
    for file in files:
        dump = subprocess.check_output([LLVM / "bin/llvm-tblgen", "--dump-json", *includes, file])
        records = json.loads(dump)
        for op in map(records.get, records["!instanceof"].get("Op", [])):
            ops[f"{records[op['opDialect']['def']]['name']}.{op['opName']}"] = op
    return dict(sorted(ops.items()))


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |" for line in lines
    )


def elementwise_row(name: str, row: dict[str, Any]) -> list[str]:
    return [
        code([name]),
        code([row["source"]]) if "source" in row else "",
        code([row.get("ttnn", name)]),
        "all" if len(row["types"]) == len(CLASSES) else ", ".join(CLASSES[c] for c in row["types"]),
        row.get("result", ""),
        "yes" if row.get("device", True) else "no",
    ]


def op_row(name: str, op: Op) -> list[str]:
    arguments = (argument for _, argument in op["arguments"]["args"] if argument)
    return [code([name.split(".", 1)[1]]), code(arguments), " ".join(op["summary"].split())]


def sections() -> Iterator[str]:
    rows = tomllib.loads((ROOT / "format/elementwise.toml").read_text())
    yield "# Ops"
    yield "`make docs` generates this page from `format/elementwise.toml` and the `.td` files."

    front = definitions("stablehlo")
    for dialect, title in ("stablehlo", "StableHLO"), ("chlo", "CHLO"):
        names = [name.split(".", 1)[1] for name in front if name.startswith(f"{dialect}.")]
        yield f"## {title}"
        yield textwrap.fill(f"{len(names)} ops: {code(names)}.", 100)

    yield "## Elementwise ops of TTIR and TTNN"
    yield "Operands broadcast as in NumPy. The result has their type, or the one in the table."
    header = ["TTIR", "From", "TTNN", "Operand types", "Result", "In Tenstorrent's TT-NN"]
    yield table(header, (elementwise_row(name, row) for name, row in rows.items()))

    for stage in "ttir", "ttnn":
        listed = {f"{stage}.{row.get(stage, name)}" for name, row in rows.items()}
        ops = definitions(stage).items()
        yield f"## Other {stage.upper()} ops"
        header = ["Op", "Operands and attributes", "Notes"]
        yield table(header, (op_row(name, op) for name, op in ops if name not in listed))


if __name__ == "__main__":
    print(*sections(), sep="\n\n")
