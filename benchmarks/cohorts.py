"""The accuracy of the cohort analysis on simulated cohorts with known ground truth.

python -m benchmarks.cohorts [blocks] [subtypes] [none] [level] [--cohorts N] [--seed N]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.cohort.analysis import fit_cohort
from boldtile.engine.analyses.cohort.gaps import ALPHA
from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.datasets import cohort as simulate
from boldtile.engine.stats.clustering import compute_ari


def _analyse_cohort(cohort: Cohort, **values: str) -> dict[str, Any]:
    return fit_cohort(cohort, CohortSettings(values=values)).result


def compute_recovery(truth: NDArray, result: dict[str, Any]) -> float:
    """Return the adjusted Rand index of the best-matching view."""
    included = truth[np.isin(simulate.make_subject_ids(len(truth)), result["subjects"])]
    return max(compute_ari(included, np.array(view["subject_clusters"])) for view in result["views"])


def _format_share(flags: list[bool]) -> str:
    return f"{sum(flags)}/{len(flags)} ({np.mean(flags):.1%})"


def check_blocks(rngs: list[np.random.Generator]) -> Iterator[str]:
    """Data sampled from the model, with the bound selecting the number of groups."""
    for signal, groups, model in ((0.2, [4], "co-clustering"), (0.5, [2, 3, 4], "multiple-co-clustering")):
        indices, views = [], []
        for rng in rngs:
            cohort, truth = simulate.make_block_cohort(rng, signal, groups)
            result = _analyse_cohort(cohort, subject_clusters="free", model=model)
            indices.append(float(np.mean([compute_recovery(value, result) for value in truth])))
            views.append(sum(len(view["sizes"]) > 1 for view in result["views"]) == len(groups))
        yield (
            f"{len(groups)} views, signal {signal}: mean ARI {np.mean(indices):.3f}, lowest {min(indices):.2f}, at "
            f"least 0.95 in {_format_share([value >= 0.95 for value in indices])}; "
            f"right number of views {_format_share(views)}"
        )


def check_subtypes(rngs: list[np.random.Generator]) -> Iterator[str]:
    """Connectivity with subtypes, under the default settings."""
    for count in (2, 3, 4):
        detected, correct, indices = [], [], []
        for rng in rngs:
            cohort, truth = simulate.make_connectivity_cohort(rng, count)
            result = _analyse_cohort(cohort)
            detected.append(result["subtype_p"] <= ALPHA)
            correct.append(len(result["views"][0]["sizes"]) == count)
            indices.append(compute_recovery(truth, result))
        yield (
            f"{count} subtypes: found {_format_share(detected)}; right number {_format_share(correct)}; "
            f"mean ARI {np.mean(indices):.3f}"
        )


def check_null(rngs: list[np.random.Generator]) -> Iterator[str]:
    """Connectivity of one population, and an independent score."""
    for spread in (0.25, 0.5):
        false_positives, related, uncorrected, excluding = [], [], [], []
        for rng in rngs:
            result = _analyse_cohort(simulate.make_connectivity_cohort(rng, 1, spread=spread)[0])
            false_positives.append(result["subtype_p"] <= ALPHA)
            excluding.append(bool(result["excluded"]))
            related.append(any(test["p_corrected"] <= ALPHA for test in result["associations"]))
            uncorrected.append(any(test["p"] <= ALPHA for test in result["associations"]))
        yield (
            f"no subtypes, spread {spread}: false subtypes {_format_share(false_positives)}; "
            f"score related {_format_share(related)}, and without correction {_format_share(uncorrected)}; "
            f"someone excluded as an outlier {_format_share(excluding)}"
        )


def check_level(rngs: list[np.random.Generator]) -> Iterator[str]:
    """One population, half with a strong global signal: two levels of mean connectivity must not count as subtypes."""
    false_positives = []
    for rng in rngs:
        cohort, _ = simulate.make_connectivity_cohort(rng, 1)
        added = 1.5 * (simulate.assign_random_groups(rng, len(cohort.ids), 2) * ~cohort.is_control)[:, None]
        values = np.arctanh((np.tanh(cohort.values) + added) / (1 + added)).astype(np.float32)
        result = _analyse_cohort(replace(cohort, values=values))
        false_positives.append(result["verdict"]["state"] == "subtypes")
    yield f"two levels of mean connectivity: false subtypes {_format_share(false_positives)}"


CHECKS = {"blocks": check_blocks, "subtypes": check_subtypes, "none": check_null, "level": check_level}
DEFAULT_COHORT_COUNTS = {"blocks": 40, "subtypes": 100, "none": 200, "level": 100}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(CHECKS), help=", ".join(CHECKS))
    parser.add_argument("--cohorts", type=int)
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    for name in arguments.checks:
        rngs = np.random.default_rng(arguments.seed).spawn(arguments.cohorts or DEFAULT_COHORT_COUNTS[name])
        for line in CHECKS[name](rngs):
            print(line, flush=True)


if __name__ == "__main__":
    main()
