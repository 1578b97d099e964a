"""CPU timing, and the machine-relative unit of time, U."""

import statistics
import time
from collections.abc import Callable
from functools import cache

import numpy as np


def measure_cpu_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the median CPU time of `function`. Call it once beforehand if it loads kernels."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return statistics.median(times)


@cache
def measure_time_unit() -> float:
    """Return one U: the CPU seconds that this machine currently takes to sort 20 million random numbers."""
    numbers = np.random.default_rng(0).random(20_000_000)
    return measure_cpu_seconds(lambda: np.sort(numbers))
