"""How often a scan with no episode gets any p-value of 0.05 or less. An interrupted run resumes."""

from benchmarks.chance.scans import NOISE_KINDS, simulate_noise
from benchmarks.chance.trial_cache import TrialCache
from benchmarks.chance.trials import create_parser, is_significant
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.evaluation.surrogates import Null


def is_false_positive(algorithm: str, null: Null, kind: str, seed: int, surrogates: int) -> bool:
    return is_significant(simulate_noise(kind, seed), null, RunSettings(algorithm, seed=seed, surrogates=surrogates))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--algorithms", nargs="+", default=["episodes", "ccc"])
    parser.add_argument("--noises", nargs="+", choices=NOISE_KINDS, default=NOISE_KINDS)
    parser.add_argument("--scans", type=int, default=200)
    args = parser.parse_args()
    conditions = [("transient", kind) for kind in args.noises]
    if "independent" in args.noises:
        conditions.append(("coupled", "independent"))
    seeds = range(args.first_seed, args.first_seed + args.scans)
    print("| algorithm | p-value | scans with no episode | false alarms | share |\n|---|---|---|---|---|")
    for algorithm in args.algorithms:
        cache = TrialCache(f"false-alarms-{algorithm}")
        for null, kind in conditions:
            trials = [cache.run_trial(is_false_positive, algorithm, null, kind, s, args.surrogates) for s in seeds]
            rate = f"{sum(trials)} of {len(seeds)} | {sum(trials) / len(seeds):.1%}"
            print(f"| {algorithm} | p_{null} | {kind} | {rate} |", flush=True)


if __name__ == "__main__":
    main()
