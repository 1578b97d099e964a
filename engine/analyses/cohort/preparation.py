"""Build the matrix that is clustered from a cohort, and describe the preprocessing."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
from boldtile.engine.analyses.cohort import adjustment
from boldtile.engine.analyses.cohort.adjustment import MIN_CONTROLS, Regression, Scale
from boldtile.engine.analyses.cohort.settings import CohortParameters
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Note, Step
from boldtile.engine.io.participants import Variable
from boldtile.engine.stats import clustering

MIN_CLUSTERED = 4


@dataclass(frozen=True, eq=False)
class PreparedCohort:
    cohort: Cohort
    """Without the excluded subjects; includes the controls."""
    rows: NDArray[np.intp]
    """Indices of the clustered subjects in `cohort`."""
    variables: dict[str, Variable]
    """The variables of the clustered subjects."""
    level: NDArray
    """Each clustered subject's mean over the standardised features."""
    scale: Scale
    roles: list[str]
    """The variables that were regressed out."""
    mean_removed: bool
    regression: Regression
    data: FeatureMatrix
    """The matrix that is clustered."""
    test_scores: NDArray
    """The component scores for the gap test: whitened by the controls, and never with a global effect of `level`."""
    tested_as_clustered: bool
    unadjusted_scores: NDArray
    """The component scores with nothing regressed out."""
    reference: str
    """The subjects that define the standard deviation: "controls" or "cohort"."""

    @property
    def level_name(self) -> str:
        return "mean connectivity" if self.cohort.regions else "mean of the features"

    @property
    def regressed(self) -> list[str]:
        return [*self.roles, *[self.level_name] * self.mean_removed]

    @property
    def covariates(self) -> NDArray:
        return adjustment.build_design(self.variables, self.roles, self.level if self.mean_removed else None)


def _select_clustered_rows(cohort: Cohort) -> NDArray[np.intp]:
    rows = np.flatnonzero(~cohort.is_control)
    if len(rows) < MIN_CLUSTERED:
        reasons = "".join(f" {entry.id} was excluded: {entry.reason}" for entry in cohort.excluded[:2])
        n_controls = int(cohort.is_control.sum())
        controls = f", beside {format_count(n_controls, 'control')}" if n_controls else ""
        raise InputError(f"A cohort needs {MIN_CLUSTERED} subjects to cluster, and has {len(rows)}{controls}.{reasons}")
    return rows


def _fit_reference_scale(cohort: Cohort, rows: NDArray) -> tuple[Scale, str, list[Note]]:
    controls, notes = np.flatnonzero(cohort.is_control), []
    if 0 < len(controls) < MIN_CONTROLS:
        control_count = format_count(len(controls), "control")
        text = f"With only {control_count}, too few to set the scale, the clustered subjects set it."
        controls, notes = controls[:0], [Note(text, "warning")]
    scale = adjustment.fit_scale(cohort.values, controls if len(controls) else rows, rows)
    if len(scale.features) < 2:
        raise InputError(f"Fewer than two {cohort.noun}s differ between the subjects and are present in most of them.")
    if n_dropped := cohort.values.shape[1] - len(scale.features):
        names = f": {format_list(np.delete(cohort.columns, scale.features), 12)}" if cohort.columns else ""
        text = f"Left out as constant or mostly missing: {format_count(n_dropped, cohort.noun)}{names}."
        notes.append(Note(text, "warning"))
    if cohort.columns and not len(controls):
        scale = scale.to_pooled_if_similar()
    return scale, "controls" if len(controls) else "cohort", notes


def _adjust_cohort(cohort: Cohort, roles: list[str], parameters: CohortParameters) -> PreparedCohort:
    rows = _select_clustered_rows(cohort)
    scale, reference, notes = _fit_reference_scale(cohort, rows)
    variables = {role: variable.select_rows(rows) for role, variable in cohort.variables.items()}
    scaled = scale.apply(cohort.values, rows)
    level, data = adjustment.compute_levels(scaled), FeatureMatrix(scaled)
    unadjusted, is_global = data.scores, adjustment.has_global_effect(cohort, scaled, level)
    removed = is_global if parameters.mean_removed is None else parameters.mean_removed

    def adjust(values: NDArray[np.float32], with_level: bool) -> Regression:
        covariates = adjustment.build_design(variables, roles, level if with_level else None)
        regression = adjustment.fit_regression(values, covariates)
        regression.apply(values, covariates)
        return regression

    regression, as_clustered = adjust(scaled, removed), removed or not is_global
    data = FeatureMatrix(scaled) if regression.means.size else data
    if as_clustered and reference != "controls":
        tested = data.scores
    else:
        copy = scale.apply(cohort.values, rows)
        adjust(copy, removed or is_global)
        if reference == "controls":
            controls = scale.apply(cohort.values, np.flatnonzero(cohort.is_control))
            adjustment.whiten_by_controls(copy, controls, removed or is_global)
        tested = FeatureMatrix(copy).scores
    if as_clustered:
        data.scores = tested  # initialises the search
    cohort, scores = replace(cohort, notes=(*cohort.notes, *notes)), (tested, as_clustered, unadjusted)
    return PreparedCohort(cohort, rows, variables, level, scale, roles, removed, regression, data, *scores, reference)


def prepare_cohort(cohort: Cohort, parameters: CohortParameters) -> PreparedCohort:
    """Outliers are detected in the prepared matrix, which is then rebuilt without them."""
    roles = adjustment.resolve_covariates(cohort, parameters)
    _select_clustered_rows(cohort)
    cohort = adjustment.filter_subjects(cohort, roles, parameters.max_missing)
    prepared = _adjust_cohort(cohort, roles, parameters)
    outliers = clustering.find_outliers(prepared.test_scores) if parameters.outliers == "exclude" else {}
    reasons = {
        int(prepared.rows[i]): f"An outlier, {ratio:.1f} times as far from the most similar subjects as is usual. "
        "Check their data, or keep them (outliers)."
        for i, ratio in outliers.items()
    }
    if not reasons:
        return prepared
    del prepared
    return _adjust_cohort(cohort.exclude(reasons), roles, parameters)


def describe_preparation(prepared: PreparedCohort) -> Step:
    cohort, n_controls = prepared.cohort, int(prepared.cohort.is_control.sum())
    reference = format_count(n_controls, "control") if prepared.reference == "controls" else "same subjects"
    statistics = f"{'the pooled' if prepared.scale.pooled else 'its'} mean and standard deviation"
    excluded = f" ({len(cohort.excluded):,} excluded)" if cohort.excluded else ""
    regressed = f", and {format_list(prepared.regressed)} regressed out" if prepared.regressed else ""
    return Step(
        f"In {format_count(len(prepared.rows), 'subject')}{excluded}, each {cohort.noun} was standardised by "
        f"{statistics} in the {reference}{regressed}."
    )
