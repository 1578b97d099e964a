"""Time the default run: one surrogate, the pipeline, and the whole command with its peak memory."""

import argparse
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.chance.scans import FIRST_SEED, TR, load_multitask, simulate_planted
from benchmarks.timing.commands import time_command
from benchmarks.timing.measure import Measurement
from boldtile.engine import algorithms
from boldtile.engine.algorithms.contract import SurrogateTest
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Scan
from boldtile.engine.core.parallel import get_thread_count, limit_threads
from boldtile.engine.evaluation.significance import iterate_maxima
from boldtile.engine.evaluation.surrogates import Surrogates
from boldtile.engine.io.loading import read_scan
from tests.support.inputs import SHARED, encode_table

SETTINGS = pipeline.RunSettings()
SIZES = ((200, 300), (500, 1200))
REGION_COUNTS, VOLUME_COUNTS = (20, 200), (2_500, 5_000, 10_000, 20_000)
MIN_BLOCK_REGIONS, MAX_BLOCK_REGIONS = 25, 460
"""The simulator's limits: the size of its largest episode, and that of the real scan whose connectivity it copies."""
CENSORED_FRACTION, RUN_VOLUMES = 0.05, 250


def simulate_scan(n_regions: int, n_volumes: int) -> Scan:
    """Simulate significant episodes on a connected background, so that every surrogate is drawn."""
    sizes = [min(n_regions - first, MAX_BLOCK_REGIONS) for first in range(0, n_regions, MAX_BLOCK_REGIONS)]
    blocks = [
        simulate_planted(FIRST_SEED + index, 0.6, True, (max(size, MIN_BLOCK_REGIONS), n_volumes))[0][:size]
        for index, size in enumerate(sizes)
    ]
    return Scan.from_array(np.vstack(blocks), tr=TR)


def iterate_real_scans() -> Iterator[tuple[str, Scan]]:
    directory = SHARED / "data/task"
    yield "lemon_rest", read_scan(list(directory.glob("lemon_rest/*_timeseries.tsv")))
    yield "hcp_movie", Scan.from_array(np.load(min(directory.glob("hcp_movie/movie/*.npy"))).T)
    yield "multitask", load_multitask()["SBJ26"]


def measure_surrogate_milliseconds(scan: Scan, test: SurrogateTest, count: int) -> float:
    """Return the mean CPU time to draw, search and score one of `count` surrogates."""
    maxima = iterate_maxima(
        Surrogates(scan),
        test.null,
        lambda surrogate: pipeline.find_biclusters(surrogate, SETTINGS, test)[0],
        np.inf,
        count + 1,
    )
    with limit_threads():
        next(maxima)  # loads the kernels
        start = time.process_time()
        deque(maxima, maxlen=0)
    return 1000 * (time.process_time() - start) / count


def format_surrogate_times(scan: Scan, count: int) -> str:
    tests = algorithms.get_algorithm(SETTINGS.algorithm).surrogate_tests
    return ", ".join(f"{test.null} {measure_surrogate_milliseconds(scan, test, count):,.1f} ms" for test in tests)


def measure_command(scan: Scan, repeats: int) -> Measurement:
    """Return the run of `boldtile run` with the median wall time, on `scan` as a TSV file."""
    with TemporaryDirectory() as name:
        (Path(name) / "scan.tsv").write_bytes(encode_table(scan.data))
        runs = [time_command(f"run scan.tsv --tr {scan.tr} --out run{index}", Path(name)) for index in range(repeats)]
    return sorted(runs)[repeats // 2]


def benchmark_surrogates() -> Iterator[str]:
    for name, scan in (*(("planted", simulate_scan(*size)) for size in SIZES), *iterate_real_scans()):
        yield f"one surrogate, {name}, {len(scan.data)} x {scan.n_volumes}: {format_surrogate_times(scan, 20)}"


def benchmark_runs() -> Iterator[str]:
    for n_regions, n_volumes in SIZES:
        scan = simulate_scan(n_regions, n_volumes)
        pipeline.run_pipeline(scan, replace(SETTINGS, surrogates=1))  # loads the kernels
        wall, cpu = time.perf_counter(), time.process_time()
        result = pipeline.run_pipeline(scan, SETTINGS)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        counts = " + ".join(str(len(maxima)) for maxima in result.null.values())
        yield f"pipeline, {n_regions} x {n_volumes}, {counts} surrogates: {wall:.2f} s, {cpu:.2f} CPU s"
        yield f"command, {n_regions} x {n_volumes}: {measure_command(scan, 3)}"


def iterate_long_scans() -> Iterator[tuple[str, Scan]]:
    for n_regions in REGION_COUNTS:
        for n_volumes in VOLUME_COUNTS:
            yield f"{n_regions} x {n_volumes:,}", simulate_scan(n_regions, n_volumes)


def benchmark_long_surrogates() -> Iterator[str]:
    for size, scan in iterate_long_scans():
        censored = np.random.default_rng(0).random(scan.n_volumes) < CENSORED_FRACTION
        fragmented = replace(scan, censored=censored, run_starts=tuple(range(0, scan.n_volumes, RUN_VOLUMES)))
        yield f"one surrogate, {size}: {format_surrogate_times(scan, 2)}"
        yield f"  {CENSORED_FRACTION:.0%} censored, runs of {RUN_VOLUMES}: {format_surrogate_times(fragmented, 2)}"


def benchmark_long_runs() -> Iterator[str]:
    for size, scan in iterate_long_scans():
        yield f"command, {size}: {measure_command(scan, 1)}"


PARTS = {
    "surrogates": benchmark_surrogates,
    "runs": benchmark_runs,
    "long-surrogates": benchmark_long_surrogates,
    "long-runs": benchmark_long_runs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    names = parser.parse_args().only
    print(f"{SETTINGS.algorithm} on {get_thread_count()} threads; a surrogate's time is CPU time on one")
    for name in names:
        for line in PARTS[name]():
            print(line, flush=True)


if __name__ == "__main__":
    main()
