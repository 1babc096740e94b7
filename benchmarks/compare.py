"""Times workloads on several engines side by side and checks that their results agree.

Each engine lives in a process of its own and is suspended while another is timed, so spinning
thread pools cannot disturb each other. Rounds alternate between the engines, and the figure is
the median over the rounds of each round's median. Results are compared after the timing. Prints one
JSON line per workload, and exits 1 if any result is wrong.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import signal
import statistics
import sys
import time
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from engines import ENGINES

ROUND_SECONDS = 0.4
TOLERANCE = 1e-4  # Of the largest magnitude in the first engine's result.


def relative_error(result: np.ndarray, reference: np.ndarray) -> float:
    reference = np.asarray(reference, np.float64)
    if result.shape != reference.shape:
        return np.inf
    return float(abs(result - reference).max() / abs(reference).max())


def serve(engine: str, module: str, workload: str, pipe: Connection) -> None:
    start = time.perf_counter()
    run = ENGINES[engine](importlib.import_module(module).WORKLOADS[workload])
    run()
    pipe.send(time.perf_counter() - start)
    while pipe.recv():
        run()
        times: list[float] = []
        deadline = time.perf_counter() + ROUND_SECONDS
        while len(times) < 3 or time.perf_counter() < deadline:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        pipe.send((statistics.median(times), np.array(run(), np.float64)))


def compare(module: str, workload: str, engines: list[str], rounds: int) -> dict[str, Any]:
    context = multiprocessing.get_context("spawn")
    workers: dict[str, tuple[Any, Connection]] = {}
    results, setup = {}, {}
    times: dict[str, list[float]] = {engine: [] for engine in engines}
    try:
        for engine in engines:
            pipe, child = context.Pipe()
            process: Any = context.Process(target=serve, args=(engine, module, workload, child))
            process.start()
            child.close()
            workers[engine] = process, pipe
            setup[engine] = pipe.recv()
            os.kill(process.pid, signal.SIGSTOP)
        for _ in range(rounds):
            for engine, (worker, channel) in workers.items():
                os.kill(worker.pid, signal.SIGCONT)
                channel.send(True)
                seconds, results[engine] = channel.recv()
                times[engine].append(seconds)
                os.kill(worker.pid, signal.SIGSTOP)
    finally:
        for worker, _ in workers.values():
            worker.kill()
    error = {e: relative_error(r, results[engines[0]]) for e, r in results.items()}
    return {
        "workload": workload,
        "ms": {e: round(1e3 * statistics.median(t), 4) for e, t in times.items()},
        "setup_s": {e: round(s, 1) for e, s in setup.items()},
        "error": {e: float(f"{error[e]:.1e}") for e in engines[1:]},
        "wrong": {e: x for e, x in error.items() if not x <= TOLERANCE},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="default: all")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=["xla", "tenon"])
    parser.add_argument("--module", default="workloads", help="the module that defines WORKLOADS")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    wrong = False
    for workload in args.workloads or importlib.import_module(args.module).WORKLOADS:
        row = compare(args.module, workload, args.engines, args.rounds)
        print(json.dumps(row), flush=True)
        wrong |= bool(row["wrong"])
    sys.exit(wrong)


if __name__ == "__main__":
    main()
