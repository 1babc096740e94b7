"""Times each row of elementwise.toml on a million elements, beside XLA where it has the op."""

import argparse
import json
import timeit
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.extend.backend
import numpy as np
from jaxlib import xla_client

import tenon

TABLE = tomllib.loads((Path(__file__).resolve().parents[1] / "format/elementwise.toml").read_text())
SIZE = 2**20
ARITY = {"una": 1, "bin": 2, "ter": 3}
NAMES = {"float32": "f32", "int32": "i32", "bool": "i1"}
RESULTS = {"bool": "i1", "complex": "complex<f32>", "any": "i32"}
# The rows that no one StableHLO op of the usual syntax stands for.
BY_JAX: dict[str, Callable[..., Any]] = {
    name: getattr(jax.lax, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
} | {
    "clamp": lambda x: jax.lax.clamp(0.25, x, 0.75),
    "where": jax.lax.select,
    "bitcast_convert": lambda x: jax.lax.bitcast_convert_type(x, np.int32),
}
# These are newer than the JAX of requirements.txt.
UNKNOWN_TO_XLA = {"exp2", "log2", "fma"}


def operands_of(name: str) -> list[np.ndarray]:
    rng, row = np.random.default_rng(0), TABLE[name]
    count = ARITY[row["family"][:3]]
    if "f" not in row["types"]:
        return list(rng.integers(1, 30, (count, SIZE), np.int32))
    low, high = row.get("domain", (0.1, 0.9))
    values = list(rng.uniform(low, high, (count, SIZE)).astype(np.float32))
    return [values[0] > 0.5, *values[1:]] if name == "where" else values


def source_of(name: str, operands: list[np.ndarray]) -> str:
    if name in BY_JAX:
        return str(jax.jit(BY_JAX[name]).lower(*operands).as_text())
    types = [f"tensor<{SIZE}x{NAMES[x.dtype.name]}>" for x in operands]
    element = RESULTS.get(TABLE[name].get("result"), NAMES[operands[0].dtype.name])
    result, op = f"tensor<{SIZE}x{element}>", TABLE[name].get("source", f"ttir.{name}")
    arguments = [f"%x{i}" for i in range(len(types))]
    return f"""func.func @main({", ".join(map(": ".join, zip(arguments, types, strict=True)))})
        -> {result} {{
      %y = "{op}"({", ".join(arguments)}) : ({", ".join(types)}) -> {result}
      return %y : {result} }}"""


def milliseconds(run: Callable[[], Any]) -> float:
    return round(1e3 * min(timeit.repeat(run, number=1, repeat=7)), 3)


def measure(name: str) -> dict[str, Any]:
    operands = operands_of(name)
    source = source_of(name, operands)
    program = tenon.compile(source)
    row: dict[str, Any] = {"op": name, "tenon_ms": milliseconds(lambda: program(*operands))}
    if "ttir." not in source and name not in UNKNOWN_TO_XLA:
        backend = jax.extend.backend.get_backend()
        devices = xla_client.DeviceList(tuple(backend.local_devices()[:1]))
        peer = backend.compile_and_load(source, devices, xla_client.CompileOptions())
        arrays = jax.device_put(operands)
        row["xla_ms"] = milliseconds(lambda: peer.execute(arrays)[0].block_until_ready())
        row["ratio"] = round(row["tenon_ms"] / row["xla_ms"], 2)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=list(TABLE), help="default: all")
    for name in parser.parse_args().ops:
        print(json.dumps(measure(name)), flush=True)


if __name__ == "__main__":
    main()
