"""The speed and memory of the co-clustering model, on one thread.

python -m benchmarks.cohort_speed [study] [ar1] [large] [abide]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

os.environ["BOLDTILE_THREADS"] = "1"

import numpy as np

from benchmarks.unit import measure_cpu_seconds, measure_time_unit
from boldtile.engine import algorithms
from boldtile.engine.analyses.cohort.analysis import fit_cohort, precompile_cohort_kernels
from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.core.model import Scan
from boldtile.engine.datasets import cohort as simulate
from tests.support.harness import BOLDTILE
from tests.support.inputs import SHARED, simulate_ar1

AUTHORS_UNITS = 59
"""One restart of the authors' code on the AR(1) input, under Octave."""


def _print_timing(label: str, seconds: float, suffix: str = "") -> None:
    print(f"{label}: {seconds:.2f} CPU s, {seconds / measure_time_unit():.1f} U{suffix}", flush=True)


def _time_analysis(cohort: Cohort, repeats: int = 3, **values: object) -> float:
    return measure_cpu_seconds(lambda: fit_cohort(cohort, CohortSettings(values=values)), repeats)


def benchmark_study() -> None:
    """Time the full analysis of 59 x 9,730 with five restarts, including the significance tests."""
    rng = np.random.default_rng(0)
    for count in (1, 3):
        cohort = simulate.make_connectivity_cohort(rng, count)[0]
        _print_timing(f"connectivity, {count} subtypes", _time_analysis(cohort))
    for signal in (0.2, 0.5):
        cohort = simulate.make_block_cohort(rng, signal, [4])[0]
        _print_timing(f"blocks, signal {signal}", _time_analysis(cohort, subject_clusters="free"))
    views = simulate.make_block_cohort(rng, 0.5, [2, 3, 4])[0]
    _print_timing("blocks, three views", _time_analysis(views, subject_clusters="free", model="multiple-co-clustering"))


def benchmark_ar1() -> None:
    algorithm, scan = algorithms.get_algorithm("coclustering"), Scan.from_array(simulate_ar1())
    seconds = measure_cpu_seconds(lambda: algorithm.find(scan, algorithm.parameters.resolve({"restarts": 1})))
    speedup = AUTHORS_UNITS * measure_time_unit() / seconds
    _print_timing("AR(1) 1000 x 1200, one restart", seconds, f", {speedup:.0f}x the authors' code")


def benchmark_large() -> None:
    """Time the full analysis with one restart."""
    rng = np.random.default_rng(0)
    for name, values in (("connectivity", {}), ("blocks", {"subject_clusters": "free"})):
        if name == "blocks":
            cohort = simulate.make_block_cohort(rng, 0.5, [4], (1000, 79_800))[0]
        else:
            cohort = simulate.make_connectivity_cohort(rng, 3, regions=400, size=(1000, 0))[0]
        seconds = _time_analysis(cohort, 1, restarts=1, **values)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        _print_timing(f"{name}, 1,000 x 79,800", seconds, f", peak so far {peak:.2f} GB")
        del cohort


def benchmark_abide() -> None:
    """Time the command from the zip file to the result, including start-up."""
    data = SHARED / "data/cohort"
    options = ["--participants", data / "participants.tsv", "--controls", "group=control", "--score", "srs_raw_total"]
    with tempfile.TemporaryDirectory() as output_directory:
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        command = [*BOLDTILE, "cohort", data / "abide_cc200_timeseries.zip", *options, "--out", output_directory]
        subprocess.run(list(map(str, command)), check=True)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    _print_timing("ABIDE", cpu, f", {wall:.1f} s wall")


CASES = {"study": benchmark_study, "ar1": benchmark_ar1, "large": benchmark_large, "abide": benchmark_abide}

if __name__ == "__main__":
    precompile_cohort_kernels()
    for case in sys.argv[1:] or CASES:
        CASES[case]()
