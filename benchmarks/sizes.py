"""Serves BERT-base and ResNet-50 at changing sizes, from one compile of each.

The peers are Tenon's own compile for each fixed shape, and ONNX Runtime with dynamic axes. Each
engine has a process of its own, which is suspended while another is timed. In each round, fresh
processes load the two files and meet every shape for the first time. A figure is the median over
the rounds. Prints a JSON line for each shape and one for each model, and exits 1 if a result is
wrong or a measure is over its limit.
"""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from compare import TOLERANCE, relative_error
from engines import lower, name_arguments, torch_module
from suspended import SPAWN, Server
from workloads import WORKLOADS, normal

Shape = tuple[int, ...]
Serve = Callable[[np.ndarray], np.ndarray]
SHAPES = 12
LATER_SECONDS = 0.5
LIMITS = {
    "compiles": 1,
    "compile_s": 10,
    "over_static": 1.10,
    "worst_over_static": 1.25,
    "over_onnxruntime": 0.90,
    "worst_first_call": 1.10,
    "memory_over_onnxruntime": 1,
}


@dataclass
class Model:
    # The least and the most of each symbol. They are the input's first dimensions.
    ranges: dict[str, tuple[int, int]]
    make_input: Callable[[Shape], np.ndarray]

    def shapes(self) -> list[Shape]:
        """Both ends of the ranges, and seeded sizes between them, of which half are prime."""
        rng = np.random.default_rng(0)
        batches, *others = self.ranges.values()
        shapes = list(zip(batches, *others, strict=True))
        while len(shapes) < SHAPES:
            shape = [int(rng.integers(batches[0], batches[1] + 1))]
            for least, most in others:
                sizes = range(least, most + 1)
                primes = [n for n in sizes if all(n % factor for factor in range(2, n))]
                shape.append(int(rng.choice(primes if len(shapes) % 2 else sizes)))
            shapes.append(tuple(shape))
        return [shapes[index] for index in rng.permutation(SHAPES)]


MODELS = {
    "bert_base": Model(
        {"batch": (1, 8), "length": (5, 384)},
        lambda shape: np.random.default_rng(1).integers(0, 30522, shape, np.int32),
    ),
    "resnet50": Model(
        {"batch": (1, 4), "height": (160, 320), "width": (160, 320)},
        lambda shape: normal(*shape, 3),
    ),
}


def export_tenon(name: str, folder: Path) -> dict[str, float]:
    import tenon

    os.environ["TENON_CACHE_MB"] = "0"
    exported, _, weights = lower(WORKLOADS[name], symbols=list(MODELS[name].ranges))
    text = exported.mlir_module()
    start = time.perf_counter()
    program = tenon.compile(text, name_arguments(weights, 1))
    seconds = time.perf_counter() - start
    program.save(folder / "model.tenon")
    return {"compiles": tenon.compile_count(), "compile_s": round(seconds, 1)}


def export_onnx(name: str, folder: Path) -> None:
    import torch

    module, inputs = torch_module(WORKLOADS[name])
    axes = {"x": dict(enumerate(MODELS[name].ranges))}
    options = {"input_names": ["x"], "dynamic_axes": axes, "opset_version": 20, "dynamo": False}
    torch.onnx.export(module, inputs, str(folder / "model.onnx"), **options)


def symbolic(name: str, folder: Path) -> Serve:
    import tenon

    return tenon.load(folder / "model.tenon")


def static(name: str, folder: Path) -> Serve:
    import tenon

    os.environ["TENON_CACHE_MB"] = "0"
    exported, _, weights = lower(WORKLOADS[name], symbols=list(MODELS[name].ranges))
    text, named = exported.mlir_module(), name_arguments(weights, 1)
    programs: dict[Shape, Serve] = {}

    def run(x: np.ndarray) -> np.ndarray:
        if x.shape not in programs:
            programs[x.shape] = tenon.compile(text, named, shapes={"arg0": x.shape})
        return programs[x.shape](x)

    return run


def onnxruntime(name: str, folder: Path) -> Serve:
    import onnxruntime

    path = str(folder / "model.onnx")
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"x": x})[0]


def serve(engine: Callable[[str, Path], Serve], name: str, folder: Path, pipe: Connection) -> None:
    model, run = MODELS[name], engine(name, folder)

    def timed(x: np.ndarray) -> tuple[float, np.ndarray]:
        start = time.perf_counter()
        result = run(x)
        return time.perf_counter() - start, result

    # Threads start and kernels load at the first call of all, whatever its size. So that is made
    # here, at a size below those that are measured.
    known = model.make_input(tuple(max(least - 1, 1) for least, _ in model.ranges.values()))
    run(known)
    pipe.send(None)
    while shape := pipe.recv():
        x = model.make_input(shape)
        # The first call after a suspension is slow at any size, as caches and threads are cold.
        run(known)
        first, result = timed(x)
        later: list[float] = []
        while len(later) < 2 or sum(later) < LATER_SECONDS:
            later.append(timed(x)[0])
        peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        pipe.send((first, statistics.median(later), int(peak) * 1024 / 1e6, result))


def run_rounds(name: str, folder: Path, rounds: int) -> dict[tuple[Any, ...], list[float]]:
    """The samples of each measure, by its name and perhaps an engine and a shape."""
    samples: dict[tuple[Any, ...], list[float]] = defaultdict(list)
    servers = {"static": Server(serve, static, name, folder)}
    try:
        for _ in range(rounds):
            for engine in symbolic, onnxruntime:
                servers[engine.__name__] = Server(serve, engine, name, folder)
            for shape in MODELS[name].shapes():
                results = {}
                for key, server in servers.items():
                    first, later, peak, results[key] = server.ask(shape)
                    samples["seconds", key, shape].append(later)
                    samples["first_call", key, shape].append((first - 1e-3) / later)
                    samples["peak_mb", key].append(peak)
                samples["error",].append(
                    relative_error(results["symbolic"], results["onnxruntime"])
                )
            for key in "symbolic", "onnxruntime":
                servers.pop(key).process.kill()
    finally:
        for server in servers.values():
            server.process.kill()
    return samples


def measure(name: str, folder: Path, rounds: int) -> dict[str, Any]:
    with ProcessPoolExecutor(1, SPAWN, max_tasks_per_child=1) as exporters:
        summary: dict[str, Any] = exporters.submit(export_tenon, name, folder).result()
        exporters.submit(export_onnx, name, folder).result()
    samples = run_rounds(name, folder, rounds)

    rows: list[dict[str, Any]] = []
    for shape in sorted(MODELS[name].shapes()):
        engines = "symbolic", "static", "onnxruntime"
        ms = {key: 1e3 * statistics.median(samples["seconds", key, shape]) for key in engines}
        first_call = statistics.median(samples["first_call", "symbolic", shape])
        rows.append({"shape": shape, "first_call": round(first_call, 2)} | ms)
        rounded = {key: round(value, 2) for key, value in ms.items()}
        print(json.dumps({"model": name} | rows[-1] | rounded), flush=True)

    over_static = [row["symbolic"] / row["static"] for row in rows]
    peaks = {key: max(samples["peak_mb", key]) for key in ("symbolic", "onnxruntime")}
    ratios = {
        "over_static": statistics.geometric_mean(over_static),
        "worst_over_static": max(over_static),
        "over_onnxruntime": statistics.geometric_mean(
            row["symbolic"] / row["onnxruntime"] for row in rows
        ),
        "worst_first_call": max(row["first_call"] for row in rows),
        "memory_over_onnxruntime": peaks["symbolic"] / peaks["onnxruntime"],
    }
    summary |= {key: round(ratio, 3) for key, ratio in ratios.items()}
    error = max(samples["error",])
    over = [key for key, limit in LIMITS.items() if summary[key] > limit]
    return summary | {
        "peak_mb": {key: round(peak) for key, peak in peaks.items()},
        "error": float(f"{error:.1e}"),
        "over": over + ([] if error <= TOLERANCE else ["error"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="default: both")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    is_over = False
    for name in args.models or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            summary = measure(name, Path(folder), args.rounds)
        print(json.dumps({"model": name} | summary), flush=True)
        is_over |= bool(summary["over"])
    sys.exit(is_over)


if __name__ == "__main__":
    main()
