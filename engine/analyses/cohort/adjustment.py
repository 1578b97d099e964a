"""Subject exclusion, feature standardisation and covariate regression."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
from boldtile.engine.analyses.cohort.settings import CohortParameters
from boldtile.engine.analyses.cohort.variables import SCORE
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Note
from boldtile.engine.io.participants import Variable, normalise_header

MIN_CONTROLS = 10
_CHUNK_SIZE = 1 << 19


def _iter_column_chunks(shape: tuple[int, ...]) -> Iterator[slice]:
    width = max(_CHUNK_SIZE // shape[0], 64)
    return (slice(start, start + width) for start in range(0, shape[1], width))


def _compute_mean(values: NDArray, axis: int) -> NDArray:
    """Return the mean along `axis`, ignoring NaN; 0 where all values are NaN."""
    observed = ~np.isnan(values)
    return np.where(observed, values, 0).sum(axis=axis, dtype=np.float64) / np.maximum(observed.sum(axis=axis), 1)


def resolve_covariates(cohort: Cohort, parameters: CohortParameters) -> list[str]:
    """Return the keys of `cohort.variables` named by the `regress` parameter."""
    role_by_name = {normalise_header(variable.column): role for role, variable in cohort.variables.items()}
    role_by_name |= {normalise_header(role): role for role in cohort.variables}
    if unknown := [name for name in parameters.covariates if normalise_header(name) not in role_by_name]:
        remedy = "give a participants table (--participants) with such a column"
        raise InputError(f"{unknown[0]} cannot be regressed out: {remedy}.")
    if SCORE in (roles := list(dict.fromkeys(role_by_name[normalise_header(name)] for name in parameters.covariates))):
        raise InputError("The score cannot also be regressed out.")
    return roles


def _describe_missing(cohort: Cohort, missing: NDArray[np.bool_]) -> tuple[str, bool]:
    """Describe a subject's `missing` features, and return whether they belong to a single region."""
    share = f"{missing.sum():,} of {len(missing):,} {cohort.noun}s ({missing.mean():.1%})"
    n_regions = len(cohort.regions)
    missing_counts = np.bincount(cohort.pairs[:, missing].ravel(), minlength=n_regions) if n_regions else np.zeros(0)
    if names := [cohort.regions[i].name for i in np.flatnonzero(missing_counts == n_regions - 1)]:
        regions = f"{format_count(len(names), 'region')} flat or missing ({format_list(names, 12)})"
        return f"{regions}, which leaves out {share}", missing.sum() == n_regions - 1
    return f"no value for {share}", False


def filter_subjects(cohort: Cohort, roles: list[str], max_missing: float) -> Cohort:
    """Exclude duplicates, subjects above `max_missing`, and subjects who lack a covariate in `roles`."""
    reasons, masked, row_by_hash = {}, [], dict[int, int]()
    usable = ~np.isnan(np.fmax.reduce(cohort.values, axis=0))
    for i, row in enumerate(cohort.values):
        if (missing := np.isnan(row) & usable).any():
            description, is_one_region = _describe_missing(cohort, missing)
            if missing.mean() > max_missing and not is_one_region:
                reasons[i] = f"Has {description}; the limit (max_missing) is {max_missing:.0%}."
            else:
                masked.append(f"{cohort.ids[i]} has {description}")
        if cohort.regions and (first := row_by_hash.setdefault(hash(row.tobytes()), i)) != i:
            reasons[i] = f"The data are the same as those of {cohort.ids[first]}."
    for role in roles:
        for i in np.flatnonzero(np.isnan(cohort.variables[role].values) & ~cohort.is_control).tolist():
            reasons.setdefault(i, f"{cohort.variables[role].column} is missing, and is to be regressed out.")
    if masked:
        suffix = f"; and {len(masked) - 8:,} more" if len(masked) > 8 else ""
        note = Note(f"Kept, with the missing values masked: {'; '.join(masked[:8])}{suffix}.", "warning")
        cohort = replace(cohort, notes=(*cohort.notes, note))
    return cohort.exclude(reasons)


@dataclass(frozen=True, eq=False)
class Scale:
    """Standardises features by the mean and standard deviation of the reference subjects."""

    features: NDArray[np.intp]
    """Indices of the cohort's features that vary and are at least 50% non-missing."""
    centre: NDArray[np.float32]
    spread: NDArray[np.float32]
    pooled: bool = False
    """Whether all features share one centre and spread."""

    def to_pooled_if_similar(self) -> Scale:
        """Pool the centre and spread of features that are already on one scale, as in a table standardised by controls.

        This preserves the differences in mean that separate feature clusters; weak subtypes are missed without them.
        """
        if self.spread.max() / 3 > self.spread.min() or np.ptp(self.centre) / 4 > np.median(self.spread):
            return self
        centre, spread = (np.full_like(array, array.mean()) for array in (self.centre, self.spread))
        return Scale(self.features, centre, spread, pooled=True)

    def apply(self, values: NDArray[np.float32], rows: NDArray) -> NDArray[np.float32]:
        scaled = np.empty((len(rows), len(self.features)), np.float32)
        for target, row in zip(scaled, rows, strict=True):
            np.divide(values[row].take(self.features) - self.centre, self.spread, out=target)
        return scaled


def fit_scale(values: NDArray[np.float32], reference: NDArray, clustered: NDArray) -> Scale:
    """`reference` and `clustered` are row indices into `values`."""
    centre, spread, usable = np.empty(values.shape[1]), np.empty(values.shape[1]), np.ones(values.shape[1], bool)
    for columns in _iter_column_chunks(values.shape):
        chunk = values[reference, columns]
        centre[columns] = _compute_mean(chunk, 0)
        counts = (~np.isnan(chunk)).sum(axis=0)
        spread[columns] = np.sqrt(_compute_mean((chunk - centre[columns]) ** 2, 0) * counts / np.maximum(counts - 1, 1))
        for subset in (chunk, values[clustered, columns]):
            varies = np.fmax.reduce(subset) > np.fmin.reduce(subset)
            usable[columns] &= varies & (np.isnan(subset).mean(axis=0) <= 0.5)
    features = np.flatnonzero(usable)
    return Scale(features, centre[features].astype(np.float32), spread[features].astype(np.float32))


def compute_levels(scaled: NDArray[np.float32]) -> NDArray:
    """Return each subject's level: their mean over all features."""
    return np.array([_compute_mean(row, 0) for row in scaled])


def build_design(variables: Mapping[str, Variable], roles: list[str], level: NDArray | None) -> NDArray:
    """Return the subjects x covariates matrix for `roles`, with `level` as the last column if it is not None."""
    columns = [variables[role].to_design_matrix() for role in roles] + ([] if level is None else [level[:, None]])
    return np.hstack(columns) if columns else np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Regression:
    """Regresses covariates out of every feature. It preserves the cohort mean, so 0 remains the reference mean."""

    means: NDArray
    slopes: NDArray[np.float32]
    """Covariates x features."""

    def apply(self, scaled: NDArray[np.float32], covariates: NDArray) -> None:
        for columns in _iter_column_chunks(scaled.shape) if self.means.size else ():
            scaled[:, columns] -= (covariates - self.means).astype(np.float32) @ self.slopes[:, columns]


def fit_regression(scaled: NDArray[np.float32], covariates: NDArray) -> Regression:
    if not covariates.size:
        return Regression(np.empty(0), np.empty((0, scaled.shape[1]), np.float32))
    centred = covariates - covariates.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    norms[np.ptp(covariates, axis=0) == 0] = np.inf
    if np.linalg.matrix_rank(centred / norms, 1e-8) > len(scaled) - 2:
        raise InputError(f"{len(scaled)} subjects are too few to regress out these covariates. Name fewer (regress).")
    solver = np.linalg.pinv(centred / norms, 1e-8) / norms[:, None]
    slopes = np.empty((len(solver), scaled.shape[1]), np.float32)
    for columns in _iter_column_chunks(scaled.shape):
        slopes[:, columns] = solver @ np.nan_to_num(scaled[:, columns] - _compute_mean(scaled[:, columns], 0))
    return Regression(covariates.mean(axis=0), slopes)


def has_global_effect(cohort: Cohort, scaled: NDArray[np.float32], level: NDArray) -> bool:
    """Return whether all features covary with `level`, as connections do."""
    if cohort.regions or scaled.shape[1] < 45:  # fewer than the connections among ten regions
        return bool(cohort.regions)
    # The slopes on `level` average 1. Their variance is small only if `level` affects all features equally.
    return bool(0 < np.mean(fit_regression(scaled, level[:, None]).slopes ** 2) < 1.7)


def whiten_by_controls(scaled: NDArray[np.float32], controls: NDArray[np.float32], with_level: bool) -> None:
    """Shrink the leading principal axes of `controls` (such as network strength) in `scaled` to the residual variance.

    Otherwise these axes dominate the leading components and mask subtypes. Both arrays are standardised
    subjects x features, and both are modified in place.
    """
    if with_level:
        level = compute_levels(controls)[:, None]
        fit_regression(controls, level).apply(controls, level)
    np.nan_to_num(controls, copy=False)
    controls -= controls.mean(axis=0)
    rank = min(len(controls) - 1, controls.shape[1]) - with_level
    scores = FeatureMatrix(controls).scores[:, : rank // 2]
    variances = (scores**2).sum(axis=0)
    residual = (sum(float(row @ row) for row in controls) - variances.sum()) / (rank - len(variances))
    if len(variances) and residual > 1e-4 * variances[0] > 0:
        axes = (scores / variances).T.astype(np.float32) @ controls
        shrinkage = (1 - np.sqrt(residual / variances)).clip(0).astype(np.float32)
        for row in scaled:
            row -= (shrinkage * (axes @ np.nan_to_num(row))) @ axes
