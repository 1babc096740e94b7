"""Expands elementwise.toml into every list of elementwise ops. The table explains its columns."""

import sys
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ARITY = {"unary": 1, "unary_composite": 1, "binary": 2, "binary_composite": 2, "ternary": 3}


def camel(name: str) -> str:
    return name.title().replace("_", "")


@dataclass
class DeviceCall:
    types: str
    function: str = ""
    workarounds: str = ""


@dataclass
class Row:
    name: str
    family: str
    types: str
    kind: str
    ttnn: str
    result: str = "same"
    params: bool = False
    source: str = ""
    accuracy: int = 0
    tosa: list[str] = field(default_factory=list)
    device: list[DeviceCall] | None = None
    domain: list[float] | None = None

    def __post_init__(self) -> None:
        if self.family not in ARITY:
            raise ValueError(f"`family` must be one of {', '.join(ARITY)}")
        if not self.types or not set(self.types) <= set("bsufc"):
            raise ValueError("`types` must be letters of bsufc")
        if self.source and not self.source.startswith(("stablehlo.", "chlo.")):
            raise ValueError("`source` must be an op of stablehlo or chlo")
        if self.accuracy and not self.source.startswith("stablehlo."):
            raise ValueError("`accuracy` needs a `source` in stablehlo")

    @property
    def arity(self) -> int:
        return ARITY[self.family]

    @property
    def mnemonic(self) -> str:
        """The name of the source op without its dialect."""
        return self.source.partition(".")[2]


def read_row(name: str, columns: dict[str, Any]) -> Row:
    columns = {"kind": camel(name), "ttnn": name} | columns
    try:
        if "device" in columns:
            columns["device"] = [DeviceCall(**call) for call in columns["device"]]
        return Row(name, **columns)
    except (TypeError, ValueError) as error:
        sys.exit(f"elementwise.toml: error: in [{name}]: {error}")


def definition(dialect: str, mnemonic: str, row: Row, *more: int) -> str:
    """An op in TableGen, of the class that the dialect has for rows."""
    arguments = ", ".join([f'"{mnemonic}"', f'"{row.kind}"', *map(str, (row.arity, *more))])
    return f"def {dialect}_{camel(mnemonic)}Op : {dialect}_ElementwiseOp<{arguments}>;"


# Each of these gives one row's lines of one file.


def cpp_row(row: Row) -> Iterator[str]:
    on_device = str(row.device is not None).lower()
    yield (
        f'{{EltwiseOpType::{row.kind}, "{row.name}", "{row.ttnn}", '
        f'EltwiseFamily::{camel(row.family)}, {row.arity}, "{row.types}", '
        f"EltwiseResult::{camel(row.result)}, {on_device}}},"
    )


def ttir_op(row: Row) -> Iterator[str]:
    if not row.params:
        yield definition("TTIR", row.name, row)


def ttnn_op(row: Row) -> Iterator[str]:
    if row.device is not None and not row.params:
        yield definition("TTNN", row.ttnn, row)


def stablehlo_op(row: Row) -> Iterator[str]:
    if row.source.startswith("stablehlo."):
        yield definition("StableHLO", row.mnemonic, row, int(row.accuracy > 0))


def chlo_op(row: Row) -> Iterator[str]:
    if row.source.startswith("chlo."):
        yield definition("CHLO", row.mnemonic, row)


def broadcasting_op(row: Row) -> Iterator[str]:
    if row.source and row.arity == 2:
        arguments = f'"{row.mnemonic}", "{row.source}"'
        yield f"def CHLO_Broadcast_{row.mnemonic} : CHLO_BroadcastingOp<{arguments}>;"


def vhlo_attributes(row: Row) -> Iterator[str]:
    if row.accuracy:
        yield f'{{"{row.mnemonic}_v{row.accuracy}", "", "result_accuracy"}},'


def tosa_names(row: Row) -> Iterator[str]:
    for name in row.tosa:
        yield f'{{"{name}", EltwiseOpType::{row.kind}}},'


def device_calls(row: Row) -> Iterator[str]:
    for call in row.device or []:
        function = call.function or row.ttnn
        yield f'{{EltwiseOpType::{row.kind}, "{call.types}", "{function}", "{call.workarounds}"}},'


FILES: dict[str, Callable[[Row], Iterator[str]]] = {
    "Elementwise.inc": cpp_row,
    "TTIRElementwise.td": ttir_op,
    "TTNNElementwise.td": ttnn_op,
    "StableHLOElementwise.td": stablehlo_op,
    "CHLOElementwise.td": chlo_op,
    "BroadcastingElementwise.td": broadcasting_op,
    "VHLOElementwise.inc": vhlo_attributes,
    "TosaElementwise.inc": tosa_names,
    "DeviceElementwise.inc": device_calls,
}


def schema(rows: list[Row]) -> list[str]:
    values = [f"  {row.kind}," for row in rows]
    return ["namespace tenon.fb;", "enum EltwiseOpType : ushort {", *values, "}"]


def write_if_changed(path: Path, lines: list[str]) -> None:
    """A file that keeps its time does not rebuild what includes it."""
    text = "".join(f"{line}\n" for line in lines)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main(table: Path, folder: Path) -> None:
    rows = [read_row(name, columns) for name, columns in tomllib.loads(table.read_text()).items()]
    write_if_changed(folder / "elementwise.fbs", schema(rows))
    for name, lines_of in FILES.items():
        write_if_changed(folder / name, [line for row in rows for line in lines_of(row)])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
