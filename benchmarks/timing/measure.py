"""Wall time and peak memory of work done by other processes."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil


class Measurement(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 10 else 0}f} s, {self.megabytes:,.0f} MB"


def measure_action(action: Callable[[], object], get_processes: Callable[[], Iterable[psutil.Process]]) -> Measurement:
    """Time `action`. Memory is the peak RSS of any one of `get_processes()`, sampled at 20 Hz."""
    rss_samples, stop_event = [0], threading.Event()

    def sample_memory() -> None:
        while not stop_event.wait(0.05):
            with suppress(psutil.Error):
                rss_samples.extend(process.memory_info().rss for process in get_processes())

    threading.Thread(target=sample_memory).start()
    start = time.perf_counter()
    try:
        action()
        return Measurement(time.perf_counter() - start, max(rss_samples) / 1e6)
    finally:
        stop_event.set()
