"""Assign new subjects to the subtypes of a fitted cohort, without refitting."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
from boldtile.engine.algorithms.bayesian_coclustering.variational import compute_log_weights
from boldtile.engine.analyses.cohort import adjustment
from boldtile.engine.analyses.cohort.adjustment import Regression, Scale
from boldtile.engine.analyses.cohort.analysis import FittedCohort
from boldtile.engine.analyses.common.subjects import Cohort, Exclusion
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_list
from boldtile.engine.io.participants import Participants, Variable
from boldtile.engine.storage import atomic_files

ATYPICAL_RATIO = 1.1
"""A subject is atypical if their distance to the nearest subtype exceeds the fitted maximum by this factor."""


@dataclass(frozen=True, eq=False)
class SubtypeModel:
    """The blocks of one view."""

    weights: NDArray
    """Feature clusters x features."""
    coefficients: NDArray
    """Coefficients of 1, x and x squared in the log density: 3 x subtypes x feature clusters."""
    log_weights: NDArray

    def predict(self, data: FeatureMatrix) -> tuple[NDArray, NDArray]:
        """Return each subject's most probable subtype, and the subtypes x subjects RMS distances to their means."""
        sums = data.sum_over_features(self.weights.astype(np.float64))
        means = -self.coefficients[1] / (2 * self.coefficients[2])
        squares = (means**2 @ sums[0] - 2 * means @ sums[1] + sums[2].sum(axis=0)).clip(0)
        logits = (self.coefficients @ sums).sum(axis=0) + self.log_weights[:, None]
        return logits.argmax(axis=0), np.sqrt(squares / sums[0].sum(axis=0).clip(1e-300))


def save_model(path: Path, analysis: FittedCohort) -> None:
    """Write the scale, regression and subtype parameters that are needed to assign new subjects."""
    prepared, views = analysis.prepared, []
    arrays = {name: getattr(prepared.scale, name) for name in ("features", "centre", "spread")}
    arrays |= vars(prepared.regression)
    for view_index, (grouping, view) in enumerate(zip(analysis.groupings, analysis.result["views"], strict=True)):
        if len(view["sizes"]) > 1:
            fitted = analysis.fit.state.views[grouping.index]
            order = fitted.subjects.weights.argmax(axis=0)[np.unique(grouping.split, return_index=True)[1]]
            coefficients = fitted.prior.compute_coefficients(fitted.statistics)[:, order]
            log_weights = compute_log_weights(fitted.subjects.sizes)[order]
            subtypes = SubtypeModel(fitted.features.weights.astype(np.float32), coefficients, log_weights)
            arrays |= {f"{name}.{view_index}": array for name, array in vars(subtypes).items()}
            views.append({"view": view_index, "furthest": subtypes.predict(prepared.data)[1].min(axis=0).max()})
    regressors = ((role, variable) for role, variable in prepared.variables.items() if role in prepared.roles)
    covariates = {role: {"column": v.column, "levels": v.levels, "seen": np.unique(v.values)} for role, v in regressors}
    header = {"views": views, "columns": prepared.cohort.columns, "mean_removed": prepared.mean_removed}
    atomic_files.write_arrays(path, header | {"roles": prepared.roles, "covariates": covariates}, arrays)


def _align_features(cohort: Cohort, columns: list[str]) -> NDArray[np.float32]:
    """Return `cohort.values` in the order of the fitted `columns`. Connections were aligned when they were read."""
    if bool(columns) != bool(cohort.columns):
        raise InputError(f"Give new subjects as {'a table of features' if columns else 'connections'}, as in the fit.")
    if not columns:
        return cohort.values
    indices = {name: j for j, name in enumerate(cohort.columns)}
    if 2 * len(missing := [name for name in columns if name not in indices]) > len(columns):
        raise InputError(f"{cohort.name} lacks the features that were fitted: {format_list(missing, 5)}.")
    padded = np.hstack([cohort.values, np.full((len(cohort.ids), 1), np.nan, np.float32)])
    return padded[:, [indices.get(name, -1) for name in columns]]


def _encode_covariate(cohort: Cohort, table: Participants | None, role: str, fitted: dict) -> Variable:
    """Encode the covariate `role` as in the fit, with NaN for a category that no fitted subject had."""
    column = table and (table.find_column(fitted["column"]) or table.find_column(role))
    if table and column:
        variable = table.parse_variable(column, category=bool(fitted["levels"]))
        variable = variable.select_rows(table.match_names(cohort.ids).rows)
    elif fitted["column"] == role and role in cohort.variables:
        variable = cohort.variables[role]
    else:
        raise InputError(f"{fitted['column']} was regressed out. Give it for the new subjects too (--participants).")
    if variable.levels and not fitted["levels"]:
        levels = format_list(variable.levels, 3)
        raise InputError(f"{variable.column} was numeric in the fitted cohort, but has {levels}.")
    if not fitted["levels"]:
        return variable
    values = np.full(len(cohort.ids), np.nan)
    for k in map(int, fitted["seen"]):
        values[variable.match_value(fitted["levels"][k])] = k
    return replace(variable, values=values, levels=tuple(fitted["levels"]))


def assign_subjects(
    header: dict, arrays: dict[str, NDArray], cohort: Cohort, table: Participants | None, max_missing: float
) -> tuple[list[str], list[list], list[Exclusion]]:
    """Apply the output of `save_model`. Return a table's header, its rows (1-based labels) and the exclusions."""
    if not header["views"]:
        raise InputError("This cohort has no subtypes to assign to. To force groups, fit it with subject_clusters=N.")
    variables = {role: _encode_covariate(cohort, table, role, fitted) for role, fitted in header["covariates"].items()}
    scale = Scale(arrays["features"], arrays["centre"], arrays["spread"])
    scaled = scale.apply(_align_features(cohort, header["columns"]), np.arange(len(cohort.ids)))
    limit = max(max_missing, 2.001 / len(cohort.regions) if cohort.regions else 0)  # one region, as in the fit
    fractions = enumerate(np.isnan(scaled).mean(axis=1))
    reasons = {i: f"Lacks {share:.0%} of the fitted {cohort.noun}s." for i, share in fractions if share > limit}
    for variable in variables.values():
        reason = f"{variable.column} is missing{', or is one that no fitted subject had' * bool(variable.levels)}."
        reasons |= dict.fromkeys(np.flatnonzero(np.isnan(variable.values)).tolist(), reason)
    level = adjustment.compute_levels(scaled) if header["mean_removed"] else None
    covariates = adjustment.build_design(variables, header["roles"], level)
    Regression(arrays["means"], arrays["slopes"]).apply(scaled, covariates)

    rows = []
    for view in header["views"]:
        subtypes = SubtypeModel(*(arrays[f"{field.name}.{view['view']}"] for field in fields(SubtypeModel)))
        labels, distances = subtypes.predict(FeatureMatrix(scaled))
        for i, (id, label, distance) in enumerate(zip(cohort.ids, labels.tolist(), distances.T, strict=True)):
            if i not in reasons:
                typical = "yes" if distance.min() <= ATYPICAL_RATIO * view["furthest"] else "no"
                rounded = (round(float(x), 4) for x in (distance[label], np.delete(distance, label).min()))
                rows.append([id, label + 1, view["view"] + 1, *rounded, typical])
    names = ["participant_id", "subtype", "view", "distance", "next_distance", "typical"]
    return names, rows, [*cohort.excluded, *(Exclusion(cohort.ids[i], reasons[i]) for i in sorted(reasons))]
