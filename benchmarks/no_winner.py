"""Measure how often the fair view reports a winner on white noise. The expected rate is at most about 2%."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.compare.digest import Subject
from boldtile.engine.analyses.compare.plan import make_plan
from boldtile.engine.analyses.compare.workflow import run_comparison
from boldtile.engine.core.model import Scan


def find_winner_on_noise(
    seed: int, n_scans: int, shape: tuple[int, int], names: Sequence[str], surrogates: int
) -> str | None:
    noise = np.random.default_rng([7, seed]).standard_normal((n_scans, *shape))
    subjects = ((Subject(f"Noise {number}"), Scan.from_array(data)) for number, data in enumerate(noise))
    with tempfile.TemporaryDirectory() as directory:
        plan = make_plan(names, seed=seed, surrogates=surrogates)
        return run_comparison(subjects, plan, OutputOptions(Path(directory)))["verdict"]["winner"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--scans", type=int, default=2)
    parser.add_argument("--algorithms", default="", help="with commas; default: all of a default comparison")
    arguments = parser.parse_args()
    names = arguments.algorithms.replace(",", " ").split()
    winners = [find_winner_on_noise(seed, arguments.scans, (40, 100), names, 99) for seed in range(arguments.repeats)]
    reported = [name for name in winners if name]
    comparisons = f"{arguments.repeats} comparisons of {arguments.scans} scans of 40 x 100"
    print(f"{len(reported)} of {comparisons} named a winner {reported}")


if __name__ == "__main__":
    main()
