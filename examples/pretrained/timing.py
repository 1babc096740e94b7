"""Times eager PyTorch and Tenon in turns, so that both meet the same machine."""

import statistics
import time
from collections.abc import Callable


def print_times(rounds: int = 9, **engines: Callable[[], object]) -> None:
    times: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(rounds):
        for name, run in engines.items():
            time.sleep(0.05)  # The other engine's threads stop spinning.
            run()
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in medians.items():
        print(f"{name:>8}: {seconds * 1e3:8.1f} ms, {seconds / medians['eager']:.2f} of eager")
