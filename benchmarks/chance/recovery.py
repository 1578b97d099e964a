"""Recovery of five planted episodes by the default search: the mean best cell Jaccard among the first ten."""

import argparse

import numpy as np

from benchmarks.chance.scans import FIRST_SEED, apply_band_pass, compute_top_recovery, make_additive, simulate_planted
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Scan

STRENGTHS = (0.8, 0.6, 0.4)
CONDITIONS = [
    *((size, kind) for size in ((200, 300), (100, 150), (400, 1200)) for kind in ("independent", "connected")),
    ((200, 300), "band-passed"),
    ((200, 300), "added"),
]


def measure_recovery(size: tuple[int, int], background: str, strength: float, seed: int) -> float:
    data, truth = simulate_planted(seed, strength, background != "independent", size)
    data = make_additive(data, truth, strength) if background == "added" else data
    scan = Scan.from_array(apply_band_pass(data) if background == "band-passed" else data)
    return compute_top_recovery(truth, pipeline.find_biclusters(scan, pipeline.RunSettings())[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--rows", type=int, default=len(CONDITIONS), help="print only the first rows of the table")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    print("| regions x volumes | background | strength 0.8 | 0.6 | 0.4 |\n|---|---|---|---|---|")
    for size, background in CONDITIONS[: args.rows]:
        recoveries = [[measure_recovery(size, background, strength, seed) for seed in seeds] for strength in STRENGTHS]
        cells = [f"{np.mean(row):.3f} ± {np.std(row, ddof=1) / np.sqrt(len(row)):.3f}" for row in recoveries]
        print(f"| {size[0]} x {size[1]} | {background} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
