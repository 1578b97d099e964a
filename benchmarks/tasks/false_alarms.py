"""How often an invented design gives any significant task test on a real resting scan, with all of alpha.

Each collection's scans are also reported in two halves. Tuning used other designs.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchmarks.tasks.designs import DESIGN_KINDS, invent_design
from benchmarks.tasks.scans import REST_COLLECTIONS, load_rest_scans
from boldtile.engine.analyses.common.pipeline import RunSettings, find_biclusters
from boldtile.engine.core.model import Biclusters, Kind, Scan
from boldtile.engine.evaluation.task.statistics import compute_task_statistics
from boldtile.engine.evaluation.verdicts import ALPHA

SETTINGS = {
    Kind.ACTIVATION: RunSettings("activations"),
    Kind.STEADY: RunSettings("episodes"),
    Kind.EPISODE: RunSettings("episodes"),
    Kind.STATE: RunSettings("states", values={"n_states": 4}),
}
"""The state count is fixed, because most resting scans would otherwise have no state to test."""


def find_kind(scan: Scan, kind: Kind) -> Biclusters:
    biclusters = find_biclusters(scan, SETTINGS[kind])[0]
    return biclusters.take(biclusters.kinds == kind)


def run_null_trials(scans: Sequence[Scan], kind: Kind, design_count: int, seed: int) -> NDArray[np.float64]:
    """Return, for each design that gave a test, its scan's index, its index in `DESIGN_KINDS` and the smallest p."""
    biclusters, rng, trials = [find_kind(scan, kind) for scan in scans], np.random.default_rng(seed), []
    for trial in range(design_count):
        index, design = trial // len(DESIGN_KINDS) % len(scans), trial % len(DESIGN_KINDS)
        scan = scans[index]
        events, contrasts = invent_design(DESIGN_KINDS[design], scan.n_volumes * (scan.tr or 1), rng)
        statistics, _ = compute_task_statistics(replace(scan, events=events), biclusters[index], contrasts, seed=trial)
        trials += [(index, design, statistics.p_corrected.min())] if statistics else []
    return np.array(trials).reshape(-1, 3)


def format_rate(trials: NDArray) -> str:
    return f"{np.mean(trials[:, 2] <= ALPHA):.1%}" if len(trials) else "n/a"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=400, help="for each collection and kind")
    parser.add_argument("--kinds", nargs="+", default=[kind.name.lower() for kind in SETTINGS])
    parser.add_argument("--collections", nargs="+", choices=REST_COLLECTIONS, default=REST_COLLECTIONS)
    parser.add_argument("--seed", type=int, default=1000)
    args = parser.parse_args()
    for name in args.kinds:
        first, second = [], []
        for offset, collection in enumerate(args.collections):
            scans = load_rest_scans(collection)
            trials = run_null_trials(scans, Kind[name.upper()], args.designs, args.seed + offset)
            first.append(trials[trials[:, 0] < len(scans) / 2])
            second.append(trials[trials[:, 0] >= len(scans) / 2])
            print(f"{name}, {collection}: {format_rate(trials)} of {len(trials)}", flush=True)
        trials = np.vstack(first + second)
        halves = f"first half {format_rate(np.vstack(first))}, second half {format_rate(np.vstack(second))}"
        print(f"{name}, all: {format_rate(trials)} ({halves}); p <= 0.001 in {np.mean(trials[:, 2] <= 0.001):.2%}")
        print(
            "  " + ", ".join(f"{kind} {format_rate(trials[trials[:, 1] == i])}" for i, kind in enumerate(DESIGN_KINDS))
        )


if __name__ == "__main__":
    main()
