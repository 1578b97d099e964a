"""How often planted episodes and steady networks are significant in the default run. An interrupted run resumes."""

from typing import Any

import numpy as np

from benchmarks.chance.scans import compute_overlaps, simulate_planted
from benchmarks.chance.trial_cache import TrialCache
from benchmarks.chance.trials import create_parser
from boldtile.engine.analyses.common.pipeline import RunSettings, run_pipeline
from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.verdicts import ALPHA, Verdict, classify_biclusters

STRENGTH = 0.6
MIN_JACCARD = 0.5
"""The minimum cell Jaccard index at which a detected episode matches a planted one."""


def run_episode_trial(connected: bool, seed: int, surrogates: int) -> dict[str, Any]:
    """Report whether each planted episode has a significant match, and each significant one overlaps a planted one."""
    data, truth = simulate_planted(seed, STRENGTH, connected)
    biclusters = run_pipeline(Scan.from_array(data), RunSettings(seed=seed, surrogates=surrogates)).biclusters
    verdicts = classify_biclusters(biclusters)
    overlap = compute_overlaps(truth, biclusters.take(verdicts == Verdict.TRANSIENT))
    return {
        "detected": (overlap >= MIN_JACCARD).any(axis=1).tolist(),
        "real": (overlap > 0.1).any(axis=0).tolist(),
        **{verdict.name: bool((verdicts == verdict).any()) for verdict in (Verdict.STEADY, Verdict.STATE)},
    }


def _format_proportion(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.0%})"


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    seeds, cache = range(args.first_seed, args.first_seed + args.seeds), TrialCache("power")
    for connected, name in enumerate(("independent", "connected")):
        trials = [cache.run_trial(run_episode_trial, bool(connected), seed, args.surrogates) for seed in seeds]
        detected, real = ([flag for trial in trials for flag in trial[key]] for key in ("detected", "real"))
        power = _format_proportion(detected)
        print(f"{name}: planted episodes with a shared signal at p_transient <= {ALPHA}: {power}")
        print(f"{name}: significant episodes that overlap a planted one: {_format_proportion(real)}", flush=True)
        for verdict in (Verdict.STEADY, Verdict.STATE):
            print(f"{name}: scans with “{verdict.label}”: {_format_proportion([t[verdict.name] for t in trials])}")


if __name__ == "__main__":
    main()
