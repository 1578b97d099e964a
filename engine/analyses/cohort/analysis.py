"""The cohort pipeline: the gap test, the co-clustering fit, and tests against the score and the confounds."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
from boldtile.engine.algorithms.bayesian_coclustering.initialisation import FitConfig
from boldtile.engine.algorithms.bayesian_coclustering.search import FitResult, fit_coclustering
from boldtile.engine.analyses.cohort import clusters, confounds, gaps, methods, preparation
from boldtile.engine.analyses.cohort.preparation import PreparedCohort
from boldtile.engine.analyses.cohort.settings import MAX_SUBJECT_CLUSTERS, CohortParameters, CohortSettings
from boldtile.engine.analyses.cohort.variables import SCORE
from boldtile.engine.analyses.cohort.verdict import MIN_STABILITY, build_verdict
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.jit import Stopwatch
from boldtile.engine.core.model import Note
from boldtile.engine.core.parallel import Progress, ignore_progress
from boldtile.engine.stats import clustering
from boldtile.engine.stats.permutation_tests import compute_associations, compute_group_difference
from boldtile.engine.storage import atomic_files


@dataclass(frozen=True, eq=False)
class Grouping:
    """One view of the best restart."""

    index: int
    """Index into the model's views."""
    features: NDArray[np.intp]
    split: NDArray
    """The model's subject clusters, numbered by outcome."""
    gap: float
    """The shallowest dip between two subject clusters, in principal components independent of the fit."""


@dataclass(frozen=True, eq=False)
class FittedCohort:
    prepared: PreparedCohort
    fit: FitResult
    groupings: list[Grouping]
    cluster_of: NDArray
    """The cluster index of each feature in the model, numbered across views."""
    means: NDArray
    """Subjects x clusters."""
    typicality: NDArray
    result: dict[str, Any]
    """The content of `result.json`."""


def build_plan(parameters: CohortParameters) -> FitConfig:
    free = parameters.subject_clusters == "free"
    return FitConfig(
        views=1 if parameters.model == "co-clustering" else parameters.views,
        feature_clusters=1 if parameters.model == "multiple" else parameters.feature_clusters,
        subject_clusters=MAX_SUBJECT_CLUSTERS if free else parameters.n_groups or 0,
        free=free,
        moves=parameters.search == "moves",
    )


def _extract_groupings(prepared: PreparedCohort, fitted: FitResult, view_of: NDArray) -> list[Grouping]:
    """Return the non-empty views, deepest gap first."""
    score, groupings = prepared.variables[SCORE].values if SCORE in prepared.variables else None, []
    points = clustering.select_components(prepared.test_scores)
    for index in np.unique(view_of).tolist():
        split = clusters.sort_labels(fitted.state.views[index].subjects.weights.argmax(axis=0), score)
        gap = max(gaps.compute_pairwise_dips(points, split).values(), default=np.inf)
        groupings.append(Grouping(index, np.flatnonzero(view_of == index), split, gap))
    return sorted(groupings, key=lambda grouping: grouping.gap)


def _relabel_clusters(data: FeatureMatrix, groupings: list[Grouping], local_labels: NDArray) -> NDArray:
    """Number the feature clusters view by view, in descending order of the variance that its groups explain."""
    cluster_of = np.zeros(data.n_features, np.intp)
    for position, grouping in enumerate(groupings):
        cluster_of[grouping.features] = position * (local_labels.max() + 1) + local_labels[grouping.features]
    cluster_of = clustering.renumber_labels(cluster_of)
    means, order = clusters.compute_subject_means(data, cluster_of), []
    for grouping in groupings:
        indices = np.unique(cluster_of[grouping.features])
        explained = clusters.compute_eta_squared(means[:, indices], grouping.split)
        order += indices[np.argsort(-explained, kind="stable")].tolist()
    return np.argsort(order)[cluster_of]


def _build_covariates(prepared: PreparedCohort) -> dict[str, Any]:
    """Return the covariates and strata for tests of the score: all regressors, and the site if there are several."""
    columns, site = [prepared.covariates] if prepared.regressed else [], prepared.variables.get("site")
    if site is None or len(np.unique(site.values[~np.isnan(site.values)])) < 2:
        return {"covariates": np.hstack(columns) if columns else None}
    return {"covariates": np.hstack([*columns, site.to_design_matrix()]), "strata": site.values}


def _summarise_view(prepared: PreparedCohort, grouping: Grouping, is_reported: bool, rng: np.random.Generator) -> dict:
    data, split = prepared.data, grouping.split
    labels, has_all_features = split * is_reported, len(grouping.features) == data.n_features
    scores = data.scores if has_all_features else FeatureMatrix(data.values[:, grouping.features]).scores
    unadjusted, share, p = split, np.nan, np.nan
    if prepared.regressed:
        unadjusted = clustering.partition_subjects(prepared.unadjusted_scores, split.max() + 1, rng)
    if score := prepared.variables.get(SCORE):
        columns = confounds.encode_variable(score)
        share, p = compute_group_difference(labels, columns, rng, **_build_covariates(prepared))
    return {
        "subject_clusters": labels.tolist(),
        "sizes": np.bincount(labels).tolist(),
        "best_split": split.tolist(),
        "n_features": len(grouping.features),
        "stability": clustering.compute_stability(scores, split, rng),
        "outcome": {"share": share, "p": p},
        "confounds": confounds.evaluate_confounds(prepared, split, unadjusted, rng),
    }


def _summarise_clusters(
    groupings: list[Grouping], views: list[dict], cluster_of: NDArray, means: NDArray, factors: clusters.Factors
) -> Iterator[dict[str, Any]]:
    sizes = np.bincount(cluster_of)
    for view_index, (grouping, view) in enumerate(zip(groupings, views, strict=True)):
        for g in np.unique(cluster_of[grouping.features]).tolist():
            block_means = clusters.compute_block_means(means[:, [g]], np.array(view["subject_clusters"]))[:, 0].tolist()
            factor = {name: float(getattr(factors, name)[g]) for name in ("correlation", "loading", "unique_variance")}
            yield {"cluster": g, "view": view_index, "size": int(sizes[g]), "block_means": block_means, **factor}


def _compute_associations(prepared: PreparedCohort, means: NDArray, rng: np.random.Generator) -> list[dict[str, Any]]:
    if SCORE not in prepared.variables:
        return []
    tests = compute_associations(means, prepared.variables[SCORE].values, rng, **_build_covariates(prepared))
    columns = {name: getattr(tests, name) for name in ("r", "p", "p_corrected", "low", "high")}
    rows = ({name: float(column[g]) for name, column in columns.items()} for g in range(means.shape[1]))
    return [{"cluster": g, **row, "n": tests.n} for g, row in enumerate(rows)]


def _select_views(groupings: list[Grouping], scores: NDArray, test: gaps.GapTest) -> list[bool]:
    """Return, for each view, whether its groups are reported as subtypes.

    A view after the first must match an accepted view, or else each of its groups must be separated from another by
    a gap within a group of every accepted view: gaps between those views' groups are already accounted for.
    """
    points, accepted = clustering.select_components(scores), list[Grouping]()

    def has_gaps(split: NDArray, strata: NDArray) -> bool:
        group_dips = (gaps.compute_pairwise_dips(points[strata == k], split[strata == k]) for k in np.unique(strata))
        pairs = [pair for dips in group_dips for pair, dip in dips.items() if dip < test.critical_dip]
        return len(np.unique(pairs)) == split.max() + 1

    for grouping in groupings if test.p <= gaps.ALPHA else ():
        is_duplicate = any(clustering.compute_ari(grouping.split, other.split) >= MIN_STABILITY for other in accepted)
        if is_duplicate or all(has_gaps(grouping.split, other.split) for other in accepted):
            accepted.append(grouping)
    return [grouping in accepted for grouping in groupings]


def _build_metadata(prepared: PreparedCohort, settings: CohortSettings) -> dict[str, Any]:
    cohort, score = prepared.cohort, prepared.variables.get(SCORE)
    return {
        "format": atomic_files.FORMAT,
        "name": cohort.name,
        "simulated": cohort.simulated,
        "preset": settings.preset,
        "parameters": settings.resolve_parameters().model_dump(),
        "seed": settings.seed,
        "subjects": [cohort.ids[i] for i in prepared.rows],
        "controls": [id for id, control in zip(cohort.ids, cohort.is_control, strict=True) if control],
        "excluded": [asdict(exclusion) for exclusion in cohort.excluded],
        "noun": cohort.noun,
        "n_features": prepared.data.n_features,
        "regions": [region.name for region in cohort.regions],
        "standardised_by": prepared.reference,
        "regressed": prepared.regressed,
        "score": score and score.column,
    }


def _collect_notes(prepared: PreparedCohort, views: list[dict[str, Any]], parameters: CohortParameters) -> list[Note]:
    notes, score = list(prepared.cohort.notes), prepared.variables.get(SCORE)
    if score and (n_missing := int(np.isnan(score.values).sum())):
        notes.append(Note(f"Clustered, but left out of the tests of {score.column}, which they lack: {n_missing:,}."))
    if parameters.n_groups and any(len(view["sizes"]) < parameters.n_groups for view in views):
        notes.append(Note(f"The model left some of the {parameters.n_groups} groups empty."))
    if parameters.subject_clusters == "free" and any(len(view["sizes"]) >= MAX_SUBJECT_CLUSTERS for view in views):
        text = f"The bound asked for all of the {MAX_SUBJECT_CLUSTERS} groups allowed, as it does for one population."
        notes.append(Note(text, "warning"))
    return notes


def fit_cohort(cohort: Cohort, settings: CohortSettings, progress: Progress = ignore_progress) -> FittedCohort:
    parameters, stopwatch = settings.resolve_parameters(), Stopwatch()
    test_rng, rng = np.random.default_rng(settings.seed).spawn(2)
    with stopwatch.measure("prepare"):
        progress("Standardising", None)
        prepared = preparation.prepare_cohort(cohort, parameters)
        data = prepared.data
    if (n_groups := parameters.n_groups or 0) > data.n_subjects:
        raise InputError(f"{data.n_subjects} subjects cannot form {n_groups} groups. Lower subject_clusters.")
    with stopwatch.measure("significance"):
        progress("Testing for subtypes", None)
        test = gaps.run_gap_test(prepared.test_scores, parameters.draws, test_rng)
        effect = gaps.find_detectable_effect(prepared.test_scores, data.n_features, test_rng)
    with stopwatch.measure("search"):
        fitted = fit_coclustering(data, build_plan(parameters), parameters.restarts, settings.seed, progress)
    with stopwatch.measure("metrics"):
        progress("Checking the groups", None)
        view_of, local_labels = fitted.state.compute_feature_labels()
        groupings = _extract_groupings(prepared, fitted, view_of)
        forced = parameters.subject_clusters != "auto"
        reported = [True] * len(groupings) if forced else _select_views(groupings, prepared.test_scores, test)
        views = [_summarise_view(prepared, grouping, reported[v], rng) for v, grouping in enumerate(groupings)]
        cluster_of = _relabel_clusters(data, groupings, local_labels)
        means = clusters.compute_subject_means(data, cluster_of)
        factors = clusters.fit_factors(data, cluster_of, means)
        score_tests = _compute_associations(prepared, means, rng)

    best, notes = int(np.argmax([trace[-1] for trace in fitted.traces])), _collect_notes(prepared, views, parameters)
    method_steps = methods.describe_methods(prepared, parameters, settings.seed, bool(test.null.size))
    result = _build_metadata(prepared, settings) | {
        "subtype_p": test.p,
        "gap": float(test.statistic),
        "null_gaps": test.null.round(4).tolist(),
        "detectable_effect": effect,
        "views": views,
        "confounds": views[0]["confounds"],
        "clusters": list(_summarise_clusters(groupings, views, cluster_of, means, factors)),
        "associations": score_tests,
        "bound": fitted.state.bound,
        "bound_trace": fitted.traces[best],
        "restarts": [
            {"bound": trace[-1], "agreement": clustering.compute_ari(labels, fitted.labels[best])}
            for trace, labels in zip(fitted.traces, fitted.labels, strict=True)
        ],
        "notes": [note.text for note in notes],
        "warnings": [note.text for note in notes if note.level == "warning"],
        "steps": [asdict(step) for step in (*cohort.steps, preparation.describe_preparation(prepared), *method_steps)],
        "seconds": stopwatch.seconds,
    }
    result["verdict"] = build_verdict(result)
    return FittedCohort(prepared, fitted, groupings, cluster_of, means, factors.typicality, result)


def precompile_cohort_kernels() -> None:
    """Fit a small cohort that calls every kernel."""
    values = np.random.default_rng(0).standard_normal((12, 6)).astype(np.float32)
    cohort = Cohort("", tuple("abcdefghijkl"), values, columns=tuple("uvwxyz"))
    fit_cohort(cohort, CohortSettings(values={"restarts": 1, "draws": 99}))
