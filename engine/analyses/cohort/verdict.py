"""Format a cohort's verdict: the evidence for subtypes, their stability, and the detectable effect."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boldtile.engine.analyses.cohort.gaps import AFFECTED_FRACTION, ALPHA, MAX_EFFECT, MIN_TEST_SUBJECTS, POWER
from boldtile.engine.analyses.common.p_values import format_p
from boldtile.engine.core.formatting import format_count
from boldtile.engine.export.region_descriptions import join_with_and
from boldtile.engine.stats.clustering import MIN_CLUSTER_SIZE, SUBSAMPLE

MIN_STABILITY = 0.75
"""The minimum mean adjusted Rand index over subsamples for groups to count as stable."""

Result = Mapping[str, Any]


def _classify_result(result: Result) -> tuple[str, str]:
    p, n, view = result["subtype_p"], len(result["subjects"]), result["views"][0]
    if np.isnan(p):
        return "untested", f"{n} subjects are too few to test for subtypes: it takes {MIN_TEST_SUBJECTS}."
    if p > ALPHA:
        finding = f"the {n:,} subjects have no clearer gaps than one population"
        return "none", f"No evidence of subtypes: {finding} ({format_p(p)})."
    if confounds := [row["name"] for row in view["confounds"] if row["explains"]]:
        finding = f"The cohort has gaps ({format_p(p)}), but the groups follow {join_with_and(confounds)}"
        return "confounded", f"{finding}, so they are no evidence of subtypes. Regress that out and look again."
    if result["parameters"]["subject_clusters"] != "auto":
        return "subtypes", f"Evidence of subtypes: the {n:,} subjects have gaps between them ({format_p(p)})."
    counts = [sum(size >= MIN_CLUSTER_SIZE for size in entry["sizes"]) for entry in result["views"]]
    if counts[0] < 2:
        finding = f"the model found no two groups of {MIN_CLUSTER_SIZE} or more"
        return "none", f"The cohort has gaps ({format_p(p)}), but {finding}."
    labels = [str(n_groups) for n_groups in counts if n_groups > 1]
    views = ", in different views," * (len(labels) > 1)
    return "subtypes", f"Evidence of {' and '.join(labels)} subtypes{views} among {n:,} subjects ({format_p(p)})."


def _describe_groups(result: Result, state: str) -> list[str]:
    view, choice = result["views"][0], result["parameters"]["subject_clusters"]
    groups, has_groups, lines = format_count(len(view["sizes"]), "group"), len(view["sizes"]) > 1, []
    if choice != "auto":
        origin = f"You asked for {groups}" if choice != "free" else f"The model's bound chose {groups}"
        caution = "their number is no evidence" if state == "subtypes" else "clustering cuts any cohort into pieces"
        lines.append(f"{origin}; {caution}.")
    if n_small := sum(size < MIN_CLUSTER_SIZE for size in view["sizes"]):
        small_groups = format_count(n_small, "group")
        lines.append(f"Too small to be a subtype, with fewer than {MIN_CLUSTER_SIZE} subjects: {small_groups}.")
    if not np.isnan(agreement := view["stability"]):
        subject = "The groups are" if has_groups else f"The best split, into {max(view['best_split']) + 1} groups, is"
        caveat = " A smooth spread also gives stable splits." * (agreement >= MIN_STABILITY and state == "none")
        lines.append(
            f"{subject} {'stable' if agreement >= MIN_STABILITY else 'not stable'}: clustering {SUBSAMPLE:.0%} of the "
            f"subjects anew gives an agreement of {agreement:.2f}, where 1 is perfect.{caveat}"
        )
    if associated := [row["name"] for row in view["confounds"] if row["follows"]]:
        lines.append(f"{'The groups differ' if has_groups else 'That split differs'} in {join_with_and(associated)}.")
    if removed := [row["name"] for row in view["confounds"] if row["follows_unadjusted"] and not row["follows"]]:
        lines.append(f"With nothing regressed out, groups would follow {join_with_and(removed)}.")
    return lines


def _is_undefined(number: float | None) -> bool:
    """An undefined value is NaN in memory, and None after a round trip through JSON."""
    return number is None or bool(np.isnan(number))


def describe_power(result: Result) -> list[str]:
    """Return a sentence on the detectable effect, or an empty list if the gap test did not run."""
    if _is_undefined(result["subtype_p"]):
        return []
    effect, scope = result["detectable_effect"], f"{AFFECTED_FRACTION:.0%} of the {result['noun']}s"
    if _is_undefined(effect):
        return [f"Even subtypes that differ by {MAX_EFFECT:g} SD in {scope} would often be missed in this cohort."]
    return [
        f"This cohort would show, {POWER:.0%} of the time, two equal subtypes that each differ by {effect:.2g} SD in "
        f"{scope}. Weaker ones may be missed."
    ]


def describe_score(result: Result) -> str:
    tests = [test for test in result["associations"] if not _is_undefined(test["r"])]
    score = f"The score ({result['score']})"
    if not tests:
        return f"{score} could not be tested: it does not vary, or too few subjects have it."
    best, noun = max(tests, key=lambda test: abs(test["r"])), f"{result['noun']} cluster"
    statistics = f"number {best['cluster'] + 1}, r = {best['r']:.2f}, corrected {format_p(best['p_corrected'])}"
    if n_related := sum(test["p_corrected"] <= ALPHA for test in tests):
        return f"{score} is related to {n_related} of {format_count(len(tests), noun)} (strongest: {statistics})."
    return f"{score} is related to none of {format_count(len(tests), noun)} (closest: {statistics})."


def describe_outcome(result: Result, view: int) -> str:
    outcome = result["views"][view]["outcome"]
    if _is_undefined(outcome["p"]):
        return f"There are no groups to compare in {result['score']}."
    differ = "differ" if outcome["p"] <= ALPHA else "do not differ beyond chance"
    statistics = f"{outcome['share']:.0%} of its variance, {format_p(outcome['p'])}"
    return f"The groups {differ} in {result['score']} ({statistics})."


def build_verdict(result: Result) -> dict[str, Any]:
    """`state` is subtypes, none, confounded or untested; `sentence` is the first of `lines`."""
    state, sentence = _classify_result(result)
    score_lines = [describe_score(result)] if result["score"] else []
    lines = [sentence, *_describe_groups(result, state), *describe_power(result), *score_lines]
    if result["preset"] == "study":
        lines.append("These are the published settings, under the same test as any others.")
    return {"state": state, "sentence": sentence, "lines": lines}
