"""Measures the files of `tenon.export_generator`, each in a fresh process without PyTorch.

Prints one JSON line for each weight type. Exits 1 if one is over its budget for the first token,
for memory, or for what a larger capacity adds to a token.
"""

import argparse
import json
import multiprocessing
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import tenon

TYPES = ["f32", "bf16", "int8", "int4"]
SMALL, LARGE = 256, 8192
PROMPT, LONG_PROMPT, POSITION = 32, 2048, 100
TOKENS = np.random.default_rng(0).integers(1000, size=(1, LONG_PROMPT))

FIRST_TOKEN_SECONDS = 0.5
OVERHEAD_MB = 150  # Beyond the file and the filled part of the cache.
CAPACITY_RATIO = 1.05


def export(name: str, types: list[str], folder: Path) -> int:
    """Gives the bytes of the cache for one token."""
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    for kind in types:
        for capacity in SMALL, LARGE:
            weight_type = None if kind == "f32" else kind
            program = tenon.export_generator(model, capacity, weight_type=weight_type)
            program.save(folder / f"{kind}-{capacity}.tenon")
    config = model.config
    return int(2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * 4)


def peak_mb() -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def first_use(path: Path, mmap: bool) -> dict[str, float]:
    start = time.perf_counter()
    session = tenon.load(path, mmap=mmap).session()
    session(TOKENS[:, :PROMPT])
    seconds = time.perf_counter() - start
    session(TOKENS[:, PROMPT:])
    return {"first_token_s": seconds, "peak_mb": peak_mb()}


def next_tokens(paths: list[Path]) -> list[float]:
    """The milliseconds of a token around `POSITION`, for programs that take turns."""
    sessions = [tenon.load(path).session() for path in paths]
    times: list[list[float]] = [[] for _ in paths]
    for _ in range(5):
        for session in sessions:
            session.reset()
            session(TOKENS[:, : POSITION - 10])
        for _ in range(20):
            for session, own in zip(sessions, times, strict=True):
                start = time.perf_counter()
                session(TOKENS[:, :1])
                own.append(1e3 * (time.perf_counter() - start))
    return list(map(statistics.median, times))


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(kind: str, folder: Path, token_bytes: int) -> bool:
    small, large = (folder / f"{kind}-{capacity}.tenon" for capacity in (SMALL, LARGE))
    large.read_bytes()  # It is timed from the page cache.
    row = apart(first_use, large, False)
    row["first_token_mapped_s"] = apart(first_use, large, True)["first_token_s"]
    row["file_mb"] = large.stat().st_size / 1e6
    row["overhead_mb"] = row["peak_mb"] - row["file_mb"] - LONG_PROMPT * token_bytes / 1e6
    at_small, row["token_ms"] = apart(next_tokens, [small, large])
    row["capacity_ratio"] = row["token_ms"] / at_small
    row["gb_per_s"] = (row["file_mb"] + POSITION * token_bytes / 1e6) / row["token_ms"]
    print(json.dumps({"type": kind} | {key: round(x, 3) for key, x in row.items()}), flush=True)
    return bool(
        row["first_token_s"] <= FIRST_TOKEN_SECONDS
        and row["overhead_mb"] <= OVERHEAD_MB
        and row["capacity_ratio"] <= CAPACITY_RATIO
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*", default=TYPES, help=" ".join(TYPES))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        token_bytes = apart(export, args.model, args.types, Path(folder))
        are_within = [measure(kind, Path(folder), token_bytes) for kind in args.types]
    sys.exit(not all(are_within))


if __name__ == "__main__":
    main()
