"""Default runs on real scans: task scans without their events, and resting state. An interrupted run resumes."""

import argparse
from typing import Any

import numpy as np

from benchmarks.chance.scans import load_memory_mask, load_multitask
from benchmarks.chance.trial_cache import TrialCache
from benchmarks.chance.trials import SURROGATES, run_test
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.verdicts import ALPHA, Verdict, count_verdicts
from tests.support.inputs import load_study_scan

N_TUNING_SUBJECTS = 7
"""The number of initial task subjects used to design the search. The others are held out."""


def run_task_trial(subject: str, surrogates: int) -> dict[str, Any]:
    biclusters = run_test(load_multitask()[subject], "transient", surrogates=surrogates)
    p = biclusters.fields["p_transient"]
    best = biclusters.take(slice(5))
    return {
        "significant": int((p <= ALPHA).sum()),
        "shared": count_verdicts(biclusters)[Verdict.TRANSIENT],
        "p": float(np.nanmin(p)),
        "in_memory": float(load_memory_mask()[best.columns].mean()),
        "quiet": int(best.fields["quiet"].sum()),
    }


def run_rest_trial(name: str, surrogates: int) -> dict[str, Any]:
    scan = Scan.from_array(load_study_scan(name))
    biclusters = pipeline.run_pipeline(scan, pipeline.RunSettings("episodes", surrogates=surrogates)).biclusters
    n, p = count_verdicts(biclusters), float(np.nanmin(biclusters.fields["p_transient"]))
    return {"episodes": n[Verdict.TRANSIENT], "quiet": n[Verdict.QUIET], "p": p, "networks": n[Verdict.STEADY]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("task", "rest"))
    parser.add_argument("--surrogates", type=int, default=SURROGATES)
    args, cache = parser.parse_args(), TrialCache("real")
    if args.only != "rest":
        subjects = []
        for name in load_multitask():
            subjects.append(cache.run_trial(run_task_trial, name, args.surrogates))
            print(name, subjects[-1], flush=True)
        for title, group in (("all", subjects), ("held out", subjects[N_TUNING_SUBJECTS:])):
            fractions = [trial["in_memory"] for trial in group]
            print(
                f"{title}: {sum(trial['significant'] > 0 for trial in group)} of {len(group)} have a significant "
                f"episode; {np.mean(fractions):.0%} of the five best's volumes lie in memory blocks (worst "
                f"{min(fractions):.0%}, chance {load_memory_mask().mean():.0%}); "
                f"{sum(trial['quiet'] for trial in group)} of those {5 * len(group)} are quiet; "
                f"{sum(trial['shared'] > 0 for trial in group)} have a significant shared signal"
            )
    if args.only != "task":
        for number in range(1, 15):
            print(f"sub{number}", cache.run_trial(run_rest_trial, f"sub{number}", args.surrogates), flush=True)


if __name__ == "__main__":
    main()
