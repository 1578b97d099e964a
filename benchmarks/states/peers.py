"""Time the state algorithms against comet, glhmm and neurocaps on the multitask scans (157 x 1017), on one thread.

Every program gets the same series, z-scored and without their global signal, and fits four states. The time is the
median CPU time from the series to a label for each volume. `--python` is an interpreter with the three packages.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.chance.scans import load_multitask
from benchmarks.states import peer_worker
from benchmarks.states.baselines import TUNING_COUNT, load_task_labels, score_labels
from benchmarks.states.peer_worker import KMEANS_STARTS, N_COMPONENTS, N_STATES, WINDOW_VOLUMES, time_fits
from boldtile.engine.algorithms.caps import extract_frames
from boldtile.engine.algorithms.hmm import HmmParameters
from boldtile.engine.algorithms.state_baselines import centroids, common, markov, phases, windows
from boldtile.engine.algorithms.states import fit_states
from boldtile.engine.preprocessing.scaling import compute_z_scores

TR = 1.5


def _standardise(series: NDArray) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return regions x volumes, and the segment of each volume."""
    return compute_z_scores(np.ascontiguousarray(series.T, np.float32)), np.zeros(len(series), np.int32)


def fit_windows(series: NDArray) -> NDArray:
    values, segments = _standardise(series)
    bounds = windows.locate_windows(segments, WINDOW_VOLUMES, step=1)
    features = windows.compute_window_correlations(values, segments, bounds)
    labels = windows.cluster_windows(features, N_STATES, "euclidean", KMEANS_STARTS, seed=0)[0]
    return labels[windows.find_nearest_windows(bounds, segments, segments)]


def fit_hmm(series: NDArray) -> NDArray:
    values, segments = _standardise(series)
    scores, starts = markov.compute_component_scores(values, N_COMPONENTS), HmmParameters.resolve().starts
    return common.collect_fits(markov.iterate_hmm_fits(scores, segments, N_STATES, True, starts, seed=0))[0].labels


def fit_leida(series: NDArray) -> NDArray:
    vectors = phases.compute_leading_eigenvectors(*_standardise(series))
    return common.collect_fits(centroids.iterate_kmeans(vectors, N_STATES, "euclidean", KMEANS_STARTS, 0))[0].labels


def fit_caps(series: NDArray) -> NDArray:
    frames = extract_frames(_standardise(series)[0], by_correlation=False)
    return next(centroids.iterate_kmeans(frames, N_STATES, "euclidean", starts=1, seed=0)).labels


COMPARISONS: dict[str, tuple[str, Callable[[NDArray], NDArray]]] = {
    "sliding-window": ("comet, sliding windows", fit_windows),
    "hmm": ("glhmm", fit_hmm),
    "leida": ("comet, LEiDA", fit_leida),
    "caps": ("neurocaps", fit_caps),
}


def run_peer(python: str, job: str, scans: NDArray) -> tuple[NDArray, NDArray]:
    """Return the CPU seconds and the labels of each scan. `benchmarks/__init__.py` has limited the other libraries."""
    with tempfile.TemporaryDirectory() as directory:
        np.save(Path(directory, "scans.npy"), scans)
        command = [python, "-I", peer_worker.__file__, job, "scans.npy", "output.npz"]
        environment = os.environ | {"NUMBA_NUM_THREADS": "1"}
        process = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, check=False)
        if process.returncode:
            raise RuntimeError(f"The peer of {job} failed: {process.stderr}")
        seconds, labels = np.load(Path(directory, "output.npz")).values()
    return seconds, labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, type=os.path.abspath, help="the path of the peers' interpreter")
    parser.add_argument("--subjects", type=int, default=14, choices=range(1, 15), metavar="N")
    arguments = parser.parse_args()
    subjects = list(load_multitask().values())[: arguments.subjects]
    tasks, runs = load_task_labels(subjects[0]), np.zeros(subjects[0].n_volumes)
    scans = np.array([common.regress_global_signal(compute_z_scores(scan.data), runs).T for scan in subjects])

    def print_row(name: str, seconds: NDArray, labels: NDArray, peer_seconds: dict[str, float]) -> None:
        halves = np.split(np.array([score_labels(row, tasks) for row in labels]), [TUNING_COUNT])
        scores = " | ".join(f"{half.mean():.2f}" if len(half) else "" for half in halves)
        ratios = "; ".join(f"{value / np.median(seconds):.1f}x {peer}" for peer, value in peer_seconds.items())
        print(f"| {name} | {np.median(seconds):.4f} | {ratios} | {scores} |", flush=True)

    print("| program | CPU s | speed-up | ARI, tuning | ARI, held out |\n| --- | --- | --- | --- | --- |")
    medians = {}
    for name, (peer, fit) in COMPARISONS.items():
        seconds, labels = run_peer(arguments.python, name, scans)
        medians[peer] = float(np.median(seconds))
        print_row(peer, seconds, labels, {})
        print_row(f"`{name}`", *time_fits(fit, scans), {peer: medians[peer]})
    rivals = {peer: medians[peer] for peer in (COMPARISONS["sliding-window"][0], COMPARISONS["hmm"][0])}
    print_row("`states`", *time_fits(lambda series: fit_states(series.T.copy(), TR, N_STATES), scans), rivals)


if __name__ == "__main__":
    main()
