"""How compile time grows with depth, attention's memory with length, and how long a load takes."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

import tenon
from budgets import measure
from engines import Build, lower, name_arguments
from layers import JaxLayers
from workloads import Model, bert_base, chain, encoder_layer, normal


def compiled(build: Build) -> tuple[Any, float]:
    lowered, inputs, weights = lower(build)
    source, start = lowered.as_text(), time.perf_counter()
    program = tenon.compile(source, name_arguments(weights, len(inputs)))
    return program, round(time.perf_counter() - start, 2)


def encoder(layers: int) -> Build:
    def build(nn: Any) -> Model:
        return chain([encoder_layer(nn, 256, 4) for _ in range(layers)]), [normal(1, 128, 256)]

    return build


def attention_megabytes(tokens: int, folder: Path) -> int:
    """The peak of a whole `tenon run`, with 12 heads."""
    x = np.empty((1, 12, tokens, 64), np.float32)
    tenon.compile(jax.jit(JaxLayers().attention).lower(x, x, x).as_text()).save(folder / "a.tenon")
    return round(measure(folder, "run a.tenon --random")[1])


def main() -> None:
    report: dict[str, Any] = {"compile_s": {n: compiled(encoder(n))[1] for n in (12, 120)}}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report["attention_mb"] = {n: attention_megabytes(n, folder) for n in (1024, 2048, 4096)}
        compiled(bert_base)[0].save(folder / "bert.tenon")
        for key, mmap in ("load_bert_ms", False), ("map_bert_ms", True):
            start = time.perf_counter()
            program = tenon.load(folder / "bert.tenon", mmap=mmap)
            report[key] = round(1e3 * (time.perf_counter() - start), 1)
            del program
    print(json.dumps(report))


if __name__ == "__main__":
    main()
