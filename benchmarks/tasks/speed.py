"""CPU seconds of the activation search and of the task tests, on one thread."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.tasks.designs import invent_design
from boldtile.engine.analyses.common.pipeline import RunSettings, find_biclusters
from boldtile.engine.core.model import Scan
from boldtile.engine.datasets.episodes import make_ar1_noise
from boldtile.engine.evaluation.task.statistics import compute_task_statistics
from tests.support.inputs import simulate_ar1


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Time the second call, so that imports and compilation are excluded."""
    function()
    start = time.process_time()
    function()
    return time.process_time() - start


def main() -> None:
    rng = np.random.default_rng(0)
    for n_regions, n_volumes in ((200, 300), (500, 1200), (100, 5000), (100, 20_000)):
        data = simulate_ar1(n_regions, n_volumes) + make_ar1_noise(rng, (10, n_volumes))[np.arange(n_regions) % 10]
        events, contrasts = invent_design("slow events", n_volumes, np.random.default_rng(1))
        scan = Scan.from_array(data, tr=1.0, events=events)
        search = partial(find_biclusters, scan, RunSettings("activations"))
        activations = search()[0]
        calls = {"search": search} | {
            name: partial(compute_task_statistics, scan, biclusters, contrasts)
            for name, biclusters in (("course tests", activations), ("presence tests", replace(activations, fields={})))
        }
        timings = ", ".join(f"{name} {measure_cpu_seconds(call):.2f} s" for name, call in calls.items())
        print(f"{n_regions} x {n_volumes:,}, {len(activations)} biclusters: {timings}")


if __name__ == "__main__":
    main()
