"""Prints docs/ops.md, from elementwise.toml, the TableGen files and the rules. Needs a build."""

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
ELEMENTWISE = (
    "Operands broadcast as in NumPy. The result has their type, or the one in the table. An op has "
    "a TTNN name if Tenstorrent's TT-NN has it. The last column gives the types that Tenon calls "
    "it for, unless a [workaround](tenstorrent.md#workarounds) leaves it to the host."
)
ATEN = (
    "ATen is the library of ops that PyTorch's graphs are made of. An op either has a rule, which "
    "converts it to TTIR, or is decomposed into ops that do. Beside the ops below, Tenon compiles "
    "those that PyTorch itself decomposes into them. [PyTorch runs the "
    "rest](pytorch.md#ops-that-pytorch-runs)."
)
# The folder of the compiler, the prefix of its ops, and its section.
DIALECTS = [
    ("ttir", "ttir.", "Other TTIR ops", "Every front end converts to these."),
    (
        "targets/ttnn",
        "ttnn.",
        "Other TTNN ops",
        "The dialect `ttnn` has only ops that TT-NN has. Each is written to the file as the "
        "program's command of the same name.",
    ),
    (
        "program",
        "program.",
        "A program's commands",
        "The dialect `program` is what every target ends in, and what a `.tenon` file holds.",
    ),
]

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


def device_types(row: dict[str, Any]) -> str:
    return ", ".join(name for call in row.get("device", []) for name in call["types"].split())


def elementwise_row(name: str, row: dict[str, Any]) -> list[str]:
    sources = [row["source"]] if "source" in row else []
    sources += [f"tosa.{operator}" for operator in row.get("tosa", [])]
    return [
        code([name]),
        code(sources),
        "all" if len(row["types"]) == len(CLASSES) else ", ".join(CLASSES[c] for c in row["types"]),
        row.get("result", ""),
        code([row.get("ttnn", name)]) if "device" in row else "",
        device_types(row),
    ]


def op_row(name: str, op: Op) -> list[str]:
    arguments = (argument for _, argument in op["arguments"]["args"] if argument)
    return [code([name.split(".", 1)[1]]), code(arguments), " ".join(op["summary"].split())]


def aten_section() -> Iterator[str]:
    import torch

    from tenon._torch.decompositions.table import OWN
    from tenon._torch.recording import ops_with_rules

    with_rules = {name.partition(".")[0] for name in ops_with_rules()}
    # The others are Tenon's own, for sizes and checks.
    with_rules = {name for name in with_rules if hasattr(torch.ops.aten, name)} - {"size"}
    rewritten = {op._opname for op in OWN} - with_rules
    yield "## ATen"
    yield textwrap.fill(ATEN, 100)
    for names, kind in (with_rules, "have a rule"), (rewritten, "are decomposed by Tenon"):
        yield textwrap.fill(f"{len(names)} ops {kind}: {code(sorted(names))}.", 100)


def onnx_section() -> Iterator[str]:
    from tenon._compiler import onnx_ops

    yield "## ONNX"
    yield "[The page on ONNX](onnx.md) gives the opsets and the limits."
    domains: dict[str, list[str]] = {"ai.onnx": [], "com.microsoft": []}
    for op in sorted(onnx_ops()):
        domain, _, name = op.rpartition(".")
        domains[domain or "ai.onnx"].append(name)
    for domain, names in domains.items():
        yield textwrap.fill(f"{len(names)} ops of the domain `{domain}`: {code(names)}.", 100)


def sections() -> Iterator[str]:
    rows = tomllib.loads((ROOT / "format/elementwise.toml").read_text())
    yield "# Ops"
    yield "`make docs` generates this page from the compiler's tables, rules and `.td` files."

    front = definitions("frontends/stablehlo")
    for dialect, title in ("stablehlo", "StableHLO"), ("chlo", "CHLO"):
        names = [name.split(".", 1)[1] for name in front if name.startswith(f"{dialect}.")]
        yield f"## {title}"
        yield textwrap.fill(f"{len(names)} ops: {code(names)}.", 100)

    yield from aten_section()
    yield from onnx_section()

    yield "## Elementwise ops"
    yield textwrap.fill(ELEMENTWISE, 100)
    header = ["TTIR", "From", "Operand types", "Result", "TTNN", "Types in TT-NN"]
    yield table(header, (elementwise_row(name, row) for name, row in rows.items()))

    listed = {f"ttir.{name}" for name in rows}
    listed |= {f"ttnn.{row.get('ttnn', name)}" for name, row in rows.items()}
    for folder, dialect, title, introduction in DIALECTS:
        # A folder's files may include those of another dialect.
        ops = {name: op for name, op in definitions(folder).items() if name.startswith(dialect)}
        yield f"## {title}"
        yield textwrap.fill(introduction, 100)
        header = ["Op", "Operands and attributes", "Notes"]
        yield table(header, (op_row(name, op) for name, op in ops.items() if name not in listed))


if __name__ == "__main__":
    print(*sections(), sep="\n\n")
