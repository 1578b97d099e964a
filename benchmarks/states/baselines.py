"""Accuracy of the published state methods on the multitask scans, with four states and the events unseen.

The score is the adjusted Rand index over the volumes of the eight task blocks, undelayed. The best settings are
selected on the first seven subjects, and the other seven are held out.
"""

import argparse
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.chance.scans import load_multitask
from boldtile.engine import algorithms
from boldtile.engine.core.model import Scan
from boldtile.engine.stats.clustering import compute_ari
from tests.support.inputs import SHARED

N_STATES, TUNING_COUNT = 4, 7
GRIDS: dict[str, dict[str, Sequence[Any]]] = {
    "sliding-window": {"regress_global": (False, True), "window_seconds": (44, 60, 90, 120), "taper_seconds": (0, 6)},
    "hmm": {"regress_global": (False, True), "n_components": (10, 20, 30), "covariance_only": (False, True)},
    "leida": {"regress_global": (False, True), "high_hz": (0, 0.07), "distance": ("euclidean", "cosine")},
    "caps": {"regress_global": (False, True), "distance": ("correlation", "euclidean")},
}


def load_task_labels(scan: Scan) -> NDArray[np.int64]:
    """Return the index of each volume's task, or -1 between blocks."""
    events = np.genfromtxt(SHARED / "data/task/multitask/events.tsv", names=True, dtype=None, encoding="utf-8")
    times, labels = np.arange(scan.n_volumes) * (scan.tr or 0), np.full(scan.n_volumes, -1)
    for event, index in zip(events, np.unique(events["trial_type"], return_inverse=True)[1], strict=True):
        labels[(times >= event["onset"]) & (times < event["onset"] + event["duration"])] = index
    return labels


def score_labels(labels: NDArray, tasks: NDArray) -> float:
    return compute_ari(labels[tasks >= 0], tasks[tasks >= 0])


def compute_mean_ari(name: str, values: dict[str, Any], scans: Sequence[Scan]) -> float:
    algorithm, tasks = algorithms.get_algorithm(name), load_task_labels(scans[0])
    parameters = algorithm.parameters.resolve(values | {"n_states": N_STATES})
    partitions = (algorithm.find(scan, parameters).states for scan in scans)
    return float(np.mean([score_labels(states.labels, tasks) if states else 0 for states in partitions]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(GRIDS), help="default: all")
    scans = list(load_multitask().values())
    tuning, held_out = scans[:TUNING_COUNT], scans[TUNING_COUNT:]
    print("| algorithm | settings | tuning | held out |\n| --- | --- | --- | --- |")
    for name in parser.parse_args().names or GRIDS:
        grid = [dict(zip(GRIDS[name], values, strict=True)) for values in product(*GRIDS[name].values())]
        best = max(grid, key=lambda values: compute_mean_ari(name, values, tuning))
        for values in ({}, best):
            label = " ".join(f"{key}={value}".lower() for key, value in values.items()) or "default"
            scores = " | ".join(f"{compute_mean_ari(name, values, half):.3f}" for half in (tuning, held_out))
            print(f"| {name} | {label} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
