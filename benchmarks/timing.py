"""Shared by the benchmarks."""

import platform
import statistics
import time
from collections.abc import Callable

import psutil


def race(runners: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Give each runner's median seconds. They take turns, so that noise falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds + 1):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def machine() -> str:
    return f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores"
