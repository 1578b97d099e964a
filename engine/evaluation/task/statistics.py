"""Tests of a scan's biclusters against each condition and contrast, corrected over all of them."""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters, Kind, Note, Result, Scan, Step, TaskStatistics
from boldtile.engine.evaluation.task.corrections import compute_holm_p, compute_step_down_p
from boldtile.engine.evaluation.task.courses import compute_mean_course
from boldtile.engine.evaluation.task.design import Design, build_design, remove_drift
from boldtile.engine.evaluation.task.presence import MIN_DRAWS, fit_presence
from boldtile.engine.evaluation.task.regression import fit_courses

MAX_TESTED = 50
"""The number of top-ranked biclusters of each kind that are tested."""
PRIMARY_WEIGHT = 16
"""The kinds of a result divide alpha. The one that suits the design has this weight, and each other kind 1."""
LONG_BLOCK_SECONDS = 90.0
"""States suit a design whose median event lasts at least this long, and activations any other."""
REQUESTED_FRACTION = 0.9
"""The fraction of alpha for the user's contrasts, if there are any. The conditions have the rest."""
_PRESENCE_KINDS = (Kind.EPISODE, Kind.STATE)


def is_steady(scan: Scan, biclusters: Biclusters) -> NDArray[np.bool_]:
    """Return a mask of the biclusters that are flagged `steady` or span the whole scan."""
    return (biclusters.get_field("steady") == 1) | (biclusters.n_columns >= np.count_nonzero(~scan.censored))


def _divide_alpha(scan: Scan, kinds: Collection[Kind]) -> dict[Kind, float]:
    """Return the fraction of alpha for each of `kinds`. It depends on the events' durations, never on a test."""
    has_long_blocks = np.median([event.duration for event in scan.events]) >= LONG_BLOCK_SECONDS
    primary = Kind.STATE if has_long_blocks and Kind.STATE in kinds else Kind.ACTIVATION
    weights = {kind: PRIMARY_WEIGHT if kind == primary else 1 for kind in kinds}
    return {kind: weight / sum(weights.values()) for kind, weight in weights.items()}


def _list_families(design: Design) -> list[tuple[NDArray[np.bool_], float]]:
    """Return a mask of the contrasts of each family, with its fraction of alpha."""
    is_requested = np.array([contrast.is_requested for contrast in design.contrasts])
    if is_requested.all() or not is_requested.any():
        return [(np.ones_like(is_requested), 1.0)]
    return [(is_requested, REQUESTED_FRACTION), (~is_requested, 1 - REQUESTED_FRACTION)]


def _compute_partial_correlations(scan: Scan, courses: NDArray, design: Design) -> NDArray[np.float64]:
    """Return courses x contrasts: the correlation with each contrast, given the drift and the rest of the design."""
    regressors, courses = remove_drift(scan, design.regressors), remove_drift(scan, courses)
    estimator = np.linalg.pinv(regressors.T, 1e-7)
    directions = design.weights @ estimator
    projections = courses @ directions.T / np.linalg.norm(directions, axis=1)
    residual_squares = ((courses - courses @ estimator.T @ regressors) ** 2).sum(axis=1, keepdims=True)
    return projections / np.sqrt(np.maximum(projections**2 + residual_squares, 1e-12))


def _test_courses(scan: Scan, courses: NDArray, design: Design) -> dict[str, NDArray]:
    from scipy.special import stdtr

    fit = fit_courses(scan, courses, design.regressors, design.weights)
    p = np.where(fit.dof > 0, 2 * stdtr(fit.dof, -np.abs(fit.t)), 1)
    for mask, fraction in _list_families(design):
        p[:, mask] = compute_holm_p(p[:, mask]) / fraction
    effects, r = fit.coefficients @ design.weights.T, _compute_partial_correlations(scan, courses, design)
    return {"coefficients": fit.coefficients, "effects": effects, "t": fit.t, "dof": fit.dof, "r": r, "p_corrected": p}


def _test_presence(scan: Scan, biclusters: Biclusters, design: Design, rng: np.random.Generator) -> dict[str, NDArray]:
    """A condition is tested for presence above chance; a contrast with negative weights in both directions."""
    contrasts, weights = design.contrasts, design.weights
    is_two_sided = np.array([bool(contrast.negative) and not contrast.is_condition for contrast in contrasts])
    weights = np.where(is_two_sided[:, None], weights, weights > 0)
    fit = fit_presence(scan, biclusters.to_masks(*scan.data.shape)[1], weights @ design.regressors, rng)
    r = fit.correlations[:, 0].astype(float)
    p = np.empty_like(r)
    for mask, fraction in _list_families(design):
        draws = fit.correlations[:, :, mask].transpose(0, 2, 1)
        draws = np.where(is_two_sided[mask, None], np.abs(draws), draws).round(5).reshape(-1, draws.shape[2])
        p[:, mask] = compute_step_down_p(draws).reshape(len(r), -1) / fraction
    effects = fit.slopes * np.where(is_two_sided, (weights**2).sum(axis=1), 1)
    t = r / np.maximum(fit.correlations.std(axis=1), 1e-6)
    return {"effects": effects, "t": t, "dof": np.full_like(r, np.nan), "r": r, "p_corrected": p}


def compute_task_statistics(
    scan: Scan, biclusters: Biclusters, contrasts: Sequence[str] = (), alpha_fraction: float = 1.0, seed: int = 0
) -> tuple[TaskStatistics | None, tuple[Note, ...]]:
    """Test the first `MAX_TESTED` biclusters of each kind, and return notes on what was left out.

    The statistics are None if there is nothing to test. Corrected p-values are divided by `alpha_fraction`, for a
    caller that spends the rest of alpha on other tests. Raise InputError if one of `contrasts` is invalid.
    """
    if not (scan.events and scan.tr and len(biclusters)) or scan.censored.all():
        return None, ()
    design = build_design(scan, contrasts)
    if not design.contrasts:
        return None, design.notes
    kinds = np.where(is_steady(scan, biclusters), Kind.STEADY, biclusters.kinds)
    by_kind = {kind: np.flatnonzero(kinds == kind)[:MAX_TESTED] for kind in Kind if (kinds == kind).any()}
    fractions, parts = _divide_alpha(scan, by_kind), []
    for kind, indices in by_kind.items():
        part = _test_courses(scan, np.array([compute_mean_course(scan, biclusters, k) for k in indices]), design)
        if kind in _PRESENCE_KINDS:
            part |= _test_presence(scan, biclusters.take(indices), design, np.random.default_rng([seed, kind]))
        part["p_corrected"] = np.minimum(part["p_corrected"] / (fractions[kind] * alpha_fraction), 1)
        parts.append(part | {"indices": indices, "uses_presence": np.full(len(indices), kind in _PRESENCE_KINDS)})
    order = np.argsort(np.concatenate(list(by_kind.values())))
    arrays = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
    notes = list(design.notes)
    if len(order) < len(biclusters):
        notes.append(Note(f"Only the first {MAX_TESTED} biclusters of each kind were tested against the task."))
    return TaskStatistics(design.contrasts, alpha_fraction, design.regressors, **arrays), tuple(notes)


def compute_p_task(statistics: TaskStatistics, bicluster_count: int) -> NDArray[np.float64]:
    """Return the field `p_task`: each bicluster's smallest corrected p-value, or NaN if it is untested."""
    p = np.full(bicluster_count, np.nan)
    p[statistics.indices] = statistics.p_corrected.min(axis=1)
    return p


@lru_cache(maxsize=8)
def _compute_missing_statistics(scan: Scan, biclusters: Biclusters, seed: int) -> TaskStatistics | None:
    return compute_task_statistics(scan, biclusters, seed=seed)[0]


def get_task_statistics(scan: Scan, result: Result) -> TaskStatistics | None:
    """Return `result.task`. It is computed, and cached, for results of earlier versions and of Compare and Group."""
    return result.task or _compute_missing_statistics(scan, result.biclusters, result.seed)


def describe_task_test(statistics: TaskStatistics) -> Step:
    """Return the sentences of the methods paragraph."""
    requested = "; ".join(contrast.name for contrast in statistics.contrasts if contrast.is_requested)
    sentences = [
        "Each condition's events, which the search did not use, were convolved with SPM's haemodynamic response "
        f"(nilearn). The first {MAX_TESTED} biclusters of each kind were tested against each condition"
        + (f" and the contrasts {requested}." if requested else ".")
    ]
    references = ["Abraham et al. (2014). Frontiers in Neuroinformatics 8, 14."]
    if not statistics.uses_presence.all():
        sentences.append(
            "Mean time courses were fitted by a general linear model with a linear trend for each run and AR(1) "
            "prewhitening; the variance of each contrast came from the smoothed residual spectrum at its frequencies, "
            "with Satterthwaite's degrees of freedom, and two-sided p-values were corrected by Holm's method."
        )
    if statistics.uses_presence.any():
        sentences.append(
            f"The presence of states and episodes was correlated with the expected response, in at least {MIN_DRAWS:,} "
            "draws that rescaled the gaps between visits and shifted each run circularly; p-values were corrected by "
            "the step-down maximum statistic."
        )
        references.append("Westfall PH, Young SS (1993). Resampling-Based Multiple Testing. Wiley, New York.")
    level = "" if statistics.alpha_fraction == 1 else f", with {statistics.alpha_fraction:.0%} of the run's alpha"
    sentences.append(f"The correction covers all tested biclusters and contrasts{level}.")
    return Step(" ".join(sentences), tuple(references))
