"""Measures BERT-base's 48 weight products at 128 tokens against the machine's peak."""

import json
import statistics
import subprocess
import timeit
from pathlib import Path

import numpy as np

import tenon
from layers import Array
from workloads import normal

LIMITS = Path(__file__).resolve().parents[1] / "build/bin/tenon-limits"
TOKENS, WIDTH, LAYERS = 128, 768, 12
SHAPES = [(WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)]


def main() -> None:
    weights = [
        [normal(rows, columns, seed=layer) * np.float32(rows**-0.5) for rows, columns in SHAPES]
        for layer in range(LAYERS)
    ]

    @tenon.jit
    def products(x: Array) -> list[Array]:
        results = []
        for qkv, out, up, down in weights:
            results.append(x @ qkv)
            x = x @ out @ up @ down
        return [*results, x]

    x = normal(TOKENS, WIDTH)
    products(x)
    seconds = statistics.median(timeit.repeat(lambda: products(x), number=1, repeat=15))
    gflops = 2e-9 * TOKENS * LAYERS * sum(rows * columns for rows, columns in SHAPES) / seconds
    lines = subprocess.check_output([LIMITS], text=True).splitlines()
    limits = {name: float(value) for name, value in map(str.split, lines)}
    share = round(gflops / limits["peak_gflops"], 2)
    print(json.dumps({"gflops": round(gflops), "share_of_peak": share, **limits}))


if __name__ == "__main__":
    main()
