"""Recovery of a planted activation by effect size and scan length, with censored volumes and two runs."""

import argparse
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchmarks.tasks.trials import compute_block_mcc, search_and_test, select_first_finding
from boldtile.engine.core.model import Event, Scan
from boldtile.engine.datasets.episodes import make_ar1_noise
from boldtile.engine.evaluation.hrf import compute_hrf
from boldtile.engine.evaluation.task.design import DELAY
from boldtile.engine.evaluation.verdicts import ALPHA

REGION_COUNT = 100
PLANTED_COUNT = 8
BLOCK_SECONDS = 20.0
CENSORED_FRACTION = 0.05
MIN_JACCARD = 0.5
MIN_SUCCESS = 0.8
EFFECTS = (0.5, 0.75, 1.0, 1.25, 1.5, 2.0)
DURATIONS = (90, 120, 180, 240, 360, 480, 600)


def simulate_background(rng: np.random.Generator, n_volumes: int, tr: float) -> NDArray[np.float64]:
    """Return noise of unit variance: 10% global, 25% in one of ten networks, 35% local, all slow, and 30% white."""
    slow = make_ar1_noise(rng, (11 + REGION_COUNT, n_volumes), np.exp(-tr / 4))
    shared = np.sqrt(0.1) * slow[0] + np.sqrt(0.25) * slow[1 + np.arange(REGION_COUNT) % 10]
    return shared + np.sqrt(0.35) * slow[11:] + np.sqrt(0.3) * rng.standard_normal((REGION_COUNT, n_volumes))


def simulate_activation(seed: int, tr: float, seconds: float, effect: float) -> tuple[Scan, NDArray[np.intp]]:
    """Return a scan of two runs, and the regions, drawn from any networks, that rise by `effect` in its blocks.

    The response peaks up to a second earlier or later than the model's. Each run has its own offsets and trends, and
    censored volumes hold spikes.
    """
    rng, run_length = np.random.default_rng(seed), round(seconds / tr / 2)
    rows, peak = np.sort(rng.choice(REGION_COUNT, PLANTED_COUNT, replace=False)), rng.uniform(5, 7)
    runs, events, times = [], [], np.arange(0, run_length * tr + 1, 0.1)
    for run in range(2):
        onsets = np.cumsum(BLOCK_SECONDS + rng.uniform(15, 25, run_length)) - BLOCK_SECONDS - 10
        onsets = onsets[onsets < run_length * tr - 10]
        boxcar = ((times >= onsets[:, None]) & (times < onsets[:, None] + BLOCK_SECONDS)).any(axis=0)
        response = np.convolve(boxcar, compute_hrf(0.1, peak))[: len(times)]
        data = simulate_background(rng, run_length, tr)
        data[rows] += effect * np.interp(tr * np.arange(run_length), times, response)
        runs.append(data + rng.normal(size=(REGION_COUNT, 2)) @ np.vander(np.linspace(-1, 1, run_length), 2).T)
        events += [Event(float(onset + run * run_length * tr), BLOCK_SECONDS, "task") for onset in onsets]
    censored = rng.random(2 * run_length) < CENSORED_FRACTION
    scan = Scan.from_array(np.hstack(runs) + 20 * censored, tr=tr, censored=censored, run_starts=(0, run_length))
    return replace(scan, events=tuple(events)), rows


def run_planted_trial(seed: int, tr: float, seconds: float, effect: float) -> tuple[bool, float, float]:
    """Return whether the first finding is significant and has the planted regions, its Jaccard index and its MCC."""
    scan, rows = simulate_activation(seed, tr, seconds, effect)
    biclusters, statistics = search_and_test(scan)
    assert statistics
    cell = select_first_finding(biclusters, statistics)
    k = int(statistics.indices[cell[0]])
    jaccard = len(np.intersect1d(rows, biclusters.get_rows(k))) / len(np.union1d(rows, biclusters.get_rows(k)))
    is_found = statistics.p_corrected[cell] <= ALPHA and statistics.t[cell] > 0 and jaccard >= MIN_JACCARD
    return bool(is_found), jaccard, compute_block_mcc(scan, biclusters, k, DELAY)


def report_threshold(title: str, cells: dict[float, tuple[float, float, float]], seeds: range) -> None:
    """Print the means of `cells` (label: TR, seconds, effect), and the first label from which all succeed."""
    means = {
        label: np.mean([run_planted_trial(seed, *cell) for seed in seeds], axis=0) for label, cell in cells.items()
    }
    working = [label for label in means if all(means[other][0] >= MIN_SUCCESS for other in means if other >= label)]
    print(f"{title}: works from {min(working, default='none of these')}")
    for label, (success, jaccard, mcc) in means.items():
        print(f"  {label:g}: found in {success:.0%}, Jaccard {jaccard:.2f}, MCC {mcc:.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1000, help="lower seeds were used for tuning")
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + args.scans)
    for tr in (0.7, 2.0, 3.0):
        report_threshold(f"TR {tr:g} s, effect in 600 s", {effect: (tr, 600, effect) for effect in EFFECTS}, seeds)
        report_threshold(f"TR {tr:g} s, seconds at effect 2", {length: (tr, length, 2) for length in DURATIONS}, seeds)


if __name__ == "__main__":
    main()
