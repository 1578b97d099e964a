"""Recovery of three planted states by the default run, by repetition time, strength and scan length.

Each scan has 100 regions, two runs with their own levels and scales, and 5% of its volumes censored.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from boldtile.engine import algorithms
from boldtile.engine.algorithms.auto import ALPHA_FRACTIONS
from boldtile.engine.algorithms.states import StateParameters, search_states
from boldtile.engine.core.model import Scan
from boldtile.engine.stats.clustering import compute_ari
from tests.support.inputs import simulate_state_series

N_STATES, DWELL_SECONDS = 3, 60.0
REPETITION_TIMES = (0.7, 2.0, 3.0)
CONDITIONS = [*((strength, 20) for strength in (0.1, 0.2, 0.3, 0.5)), *((0.5, minutes) for minutes in (5, 7, 10, 15))]
MIN_ARI = 0.7
"""A scan counts as recovered if the state count is right and the adjusted Rand index is at least this."""


def simulate_scan(tr: float, strength: float, minutes: float, seed: int) -> tuple[Scan, NDArray, NDArray[np.bool_]]:
    """Return the scan, each volume's state, and states x regions."""
    rng, n_volumes = np.random.default_rng(seed), round(60 * minutes / tr)
    order = [*rng.permutation(N_STATES)]
    while len(order) < 2 * 60 * minutes / DWELL_SECONDS:
        cycle = rng.permutation(N_STATES)
        order += [*(cycle[::-1] if cycle[0] == order[-1] else cycle)]
    labels = np.repeat(order, (DWELL_SECONDS / tr * rng.uniform(0.7, 1.3, len(order))).astype(int))[:n_volumes]
    data, members = simulate_state_series(labels, strength, tr, seed)
    data[:, n_volumes // 2 :] = 1.5 * data[:, n_volumes // 2 :] + 10 * rng.standard_normal((len(data), 1))
    censored = np.repeat(rng.random(n_volumes) < 0.05, 3)[:n_volumes]
    data[:, censored] = 50
    return Scan.from_array(data, tr=tr, censored=censored, run_starts=(0, n_volumes // 2)), labels, members


def run_trial(tr: float, strength: float, minutes: float, seed: int) -> tuple[bool, float, float]:
    """Return whether the scan is recovered, the adjusted Rand index, and the mean Jaccard index of the regions."""
    scan, labels, members = simulate_scan(tr, strength, minutes, seed)
    algorithm = replace(
        algorithms.get_algorithm("states"), search=partial(search_states, alpha_fraction=ALPHA_FRACTIONS.states)
    )
    output = algorithm.find(scan, StateParameters(), seed)
    assert output.states
    ari = compute_ari(output.states.labels[~scan.censored], labels[~scan.censored])
    rows = output.biclusters.to_masks(*scan.data.shape)[0][:, None]
    jaccard = ((rows & members).sum(axis=2) / (rows | members).sum(axis=2)).max(axis=0, initial=0).mean()
    return output.states.n_states == N_STATES and ari >= MIN_ARI, ari, float(jaccard)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(1000, 1000 + parser.parse_args().seeds)
    print("Each cell: scans recovered, mean ARI, mean Jaccard index of the regions\n")
    print(f"| strength | minutes | {' | '.join(f'TR {tr:g} s' for tr in REPETITION_TIMES)} |\n|---|---|---|---|---|")
    for strength, minutes in CONDITIONS:
        means = [np.mean([run_trial(tr, strength, minutes, seed) for seed in seeds], axis=0) for tr in REPETITION_TIMES]
        cells = [f"{recovered:.0%}, {ari:.2f}, {jaccard:.2f}" for recovered, ari, jaccard in means]
        print(f"| {strength} | {minutes} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
