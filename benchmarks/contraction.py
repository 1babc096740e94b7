"""Measures BERT-base's 48 weight products at 128 tokens against the machine's peak."""

import json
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


def measure(cpu: str) -> None:
    weights = [
        [normal(rows, columns, seed=layer) * np.float32(rows**-0.5) for rows, columns in SHAPES]
        for layer in range(LAYERS)
    ]

    def multiply(x: Array) -> list[Array]:
        results = []
        for qkv, out, up, down in weights:
            results.append(x @ qkv)
            x = x @ out @ up @ down
        return [*results, x]

    products, x = tenon.jit(multiply, cpu=cpu.replace("native", "")), normal(TOKENS, WIDTH)
    products(x)
    # The best run, as the peak is.
    seconds = min(timeit.repeat(lambda: products(x), number=1, repeat=15))
    gflops = 2e-9 * TOKENS * LAYERS * sum(rows * columns for rows, columns in SHAPES) / seconds
    lines = subprocess.check_output([f"{LIMITS}-{cpu}"], text=True).splitlines()
    limits = {name: float(value) for name, value in map(str.split, lines)}
    share = round(gflops / limits["peak_gflops"], 2)
    print(json.dumps({"cpu": cpu, "gflops": round(gflops), "share_of_peak": share, **limits}))


if __name__ == "__main__":
    measure("native")
    measure("x86-64-v3")
