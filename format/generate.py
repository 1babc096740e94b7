"""Expands elementwise.toml into the schema's enum, a C++ table and each dialect's ops."""

import sys
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

ARITY = {"unary": 1, "binary": 2, "ternary": 3}
DIALECTS = {"stablehlo": "StableHLO", "chlo": "CHLO", "ttir": "TTIR", "ttnn": "TTNN"}


def camel(name: str) -> str:
    return name.title().replace("_", "")


def expand(table: dict[str, dict[str, Any]]) -> dict[str, list[str]]:
    """The lines of each generated file."""
    files: dict[str, list[str]] = defaultdict(list)
    kinds = {name: row.get("kind", camel(name)) for name, row in table.items()}
    for name, row in table.items():
        kind, arity = kinds[name], ARITY[row["family"].removesuffix("_composite")]
        ttnn = row.get("ttnn", name)
        files["Elementwise.inc"].append(
            f'{{EltwiseOpType::{kind}, "{name}", "{ttnn}", EltwiseFamily::{camel(row["family"])}, '
            f'{arity}, "{row["types"]}", EltwiseResult::{camel(row.get("result", "same"))}, '
            f"{str(row.get('device', True)).lower()}}},"
        )
        on_device = row.get("device", True) and f"ttnn.{ttnn}"
        ops = [] if row.get("params") else [f"ttir.{name}", on_device, row.get("source")]
        for op in filter(None, ops):
            dialect, mnemonic = op.split(".")
            prefix = DIALECTS[dialect]
            files[f"{prefix}Elementwise.td"].append(
                f"def {prefix}_{camel(mnemonic)}Op : "
                f'{prefix}_ElementwiseOp<"{mnemonic}", "{kind}", {arity}>;'
            )
    enum = ", ".join(kinds.values())
    files["elementwise.fbs"] = ["namespace tenon.fb;", f"enum EltwiseOpType : ushort {{ {enum} }}"]
    return files


def main(table: Path, folder: Path) -> None:
    for name, lines in expand(tomllib.loads(table.read_text())).items():
        (folder / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
