"""Runs real ONNX models on Tenon and on ONNX Runtime, each at three sizes from one session.

Each engine has a process of its own, which is suspended while the other is timed. A time is the
median over the rounds. Prints a JSON line for each model and size, and one for all. Exits 1 if a
result disagrees or a time is over its limit.
"""

import argparse
import importlib
import json
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from onnx_exports import MODELS, Feed, file_of
from suspended import SPAWN, Server

ENGINES = "onnxruntime", "tenon.onnx"
TURN_SECONDS = 0.3
# Of the largest magnitude in ONNX Runtime's output.
TOLERANCE = 1e-3
MEAN_LIMIT, WORST_LIMIT = 0.85, 1.0


def serve(engine: str, path: Path, pipe: Connection) -> None:
    module = importlib.import_module(engine)
    start = time.perf_counter()
    session = module.InferenceSession(path)
    pipe.send(time.perf_counter() - start)
    while feed := pipe.recv():
        outputs = session.run(None, feed)
        seconds: list[float] = []
        while len(seconds) < 2 or sum(seconds) < TURN_SECONDS:
            start = time.perf_counter()
            session.run(None, feed)
            seconds.append(time.perf_counter() - start)
        pipe.send((statistics.median(seconds), outputs))


def distance(outputs: list[np.ndarray], expected: list[np.ndarray]) -> float:
    if [(x.dtype, x.shape) for x in outputs] != [(x.dtype, x.shape) for x in expected]:
        return np.inf
    pairs = zip(outputs, expected, strict=True)
    return float(np.max([abs(x - y).max() / abs(y).max() for x, y in pairs]))


def unoptimized(path: Path, feed: Feed) -> list[np.ndarray]:
    """ONNX Runtime's outputs when it runs each node as the file has it."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return list(onnxruntime.InferenceSession(path, options).run(None, feed))


def measure(name: str, rounds: int) -> list[dict[str, Any]]:
    model = MODELS[name]
    with ProcessPoolExecutor(1, SPAWN) as exporter:
        path = exporter.submit(file_of, name).result()
    rows, servers = [], []
    try:
        for engine in ENGINES:
            servers.append(Server(serve, engine, path))
        for size in model.sizes:
            feed = model.make_feed(*size)
            answers = [[server.ask(feed) for server in servers] for _ in range(rounds)]
            theirs, ours = np.median([[seconds for seconds, _ in turn] for turn in answers], 0)
            expected, outputs = (outputs for _, outputs in answers[0])
            row = {"model": name, "size": size, "ratio": round(ours / theirs, 3)}
            row |= {"tenon_ms": round(1e3 * ours, 2), "onnxruntime_ms": round(1e3 * theirs, 2)}
            row |= {
                "compile_s": round(servers[1].greeting, 1),
                "error": distance(outputs, expected),
            }
            if model.is_quantized:
                row["onnxruntime_own_error"] = distance(unoptimized(path, feed), expected)
            print(json.dumps(row), flush=True)
            rows.append(row)
    finally:
        for server in servers:
            server.process.kill()
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}; by default all")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    ratios, wrong = {}, []
    for name in args.models or MODELS:
        rows = measure(name, args.rounds)
        ratios[name] = [row["ratio"] for row in rows]
        # A quantized model can agree no better than ONNX Runtime does with itself.
        tolerance = max(TOLERANCE, *(2 * row.get("onnxruntime_own_error", 0) for row in rows))
        if not all(row["error"] <= tolerance for row in rows):
            wrong.append(name)
    mean = statistics.geometric_mean(ratio for each in ratios.values() for ratio in each)
    worst = max(map(max, ratios.values()))
    print(json.dumps({"geometric_mean": round(mean, 3), "worst": worst, "wrong": wrong}))
    sys.exit(bool(wrong or mean > MEAN_LIMIT or worst > WORST_LIMIT))


if __name__ == "__main__":
    main()
