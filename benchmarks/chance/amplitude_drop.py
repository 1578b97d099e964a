"""How often an amplitude drop is misclassified as a shared signal. An interrupted run resumes."""

import numpy as np

from benchmarks.chance.scans import add_amplitude_drop, simulate_planted
from benchmarks.chance.trial_cache import TrialCache
from benchmarks.chance.trials import create_parser, run_test
from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.verdicts import Verdict, count_verdicts


def run_trial(connected: bool, fraction: float, seed: int, surrogates: int) -> list[bool]:
    """Return whether a scan with an amplitude drop and no episode has a TRANSIENT verdict, and a QUIET one."""
    background = simulate_planted(seed, 0, connected, (100, 200), episodes=0)[0]
    data = add_amplitude_drop(background, np.random.default_rng([seed, 1]), fraction)
    count = count_verdicts(run_test(Scan.from_array(data), "transient", seed, surrogates))
    return [count[Verdict.TRANSIENT] > 0, count[Verdict.QUIET] > 0]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--scans", type=int, default=100)
    args = parser.parse_args()
    seeds, cache = range(args.first_seed, args.first_seed + args.scans), TrialCache("amplitude-drop")
    labels = f"{Verdict.TRANSIENT.label} | {Verdict.QUIET.label}"
    print(f"| background | regions that go quiet | {labels} |\n|---|---|---|---|")
    for connected, name in enumerate(("independent", "connected")):
        for fraction in (1.0, 0.3):
            trials = [cache.run_trial(run_trial, bool(connected), fraction, seed, args.surrogates) for seed in seeds]
            shared, quiet = np.mean(trials, axis=0)
            print(f"| {name} | {fraction:.0%} | {shared:.0%} | {quiet:.0%} |", flush=True)


if __name__ == "__main__":
    main()
