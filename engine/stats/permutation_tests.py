"""Permutation tests of brain measures against subject variables."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

N_PERMUTATIONS = 4999
_BATCH_SIZE = 500
_TIE_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Associations:
    """One number for each measure; NaN where it is undefined."""

    r: NDArray
    """The correlation with the score, given the covariates."""
    p: NDArray
    p_corrected: NDArray
    """Against the largest |r| of each permutation, which corrects for testing all the measures."""
    low: NDArray
    high: NDArray
    """Simultaneous 95% intervals over all measures: one excludes 0 when `p_corrected` is at most 0.05."""
    n: int
    """The number of subjects with the score and every covariate."""


def _compute_basis(columns: NDArray) -> NDArray:
    """Return an orthonormal basis of the span of `columns`."""
    axes, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return axes[:, lengths > 1e-9 * lengths.max(initial=0)]


def _build_nuisance(covariates: NDArray | None, valid: NDArray) -> NDArray:
    constant = np.ones((int(valid.sum()), 1))
    return _compute_basis(constant if covariates is None else np.hstack([constant, covariates[valid]]))


def _residualise(columns: NDArray, nuisance: NDArray) -> NDArray:
    """Return unit-norm residuals; NaN for a column that `nuisance` explains entirely."""
    residuals = columns - nuisance @ (nuisance.T @ columns)
    lengths = np.linalg.norm(residuals, axis=0)
    return residuals / np.where(lengths > 1e-9 * np.linalg.norm(columns, axis=0), lengths, np.nan)


def generate_permutations(strata: NDArray, count: int, rng: np.random.Generator) -> Iterator[NDArray]:
    """Yield batches of permutations x subjects, each permuting subjects only within their stratum."""
    for start in range(0, count, _BATCH_SIZE):
        orders = np.tile(np.arange(len(strata)), (min(_BATCH_SIZE, count - start), 1))
        for stratum in np.unique(strata):
            orders[:, strata == stratum] = rng.permuted(orders[:, strata == stratum], axis=1)
        yield orders


def _encode_strata(strata: NDArray | None, valid: NDArray) -> NDArray:
    return np.zeros(int(valid.sum()), int) if strata is None else np.unique(strata[valid], return_inverse=True)[1]


def compute_associations(
    measures: NDArray,
    score: NDArray,
    rng: np.random.Generator,
    covariates: NDArray | None = None,
    strata: NDArray | None = None,
    count: int = N_PERMUTATIONS,
) -> Associations:
    """Test subjects x measures against a score, given subjects x covariates, permuting within `strata` (sites).

    The score's residuals are permuted (Freedman and Lane). Subjects with NaN in `score` or `covariates` are excluded.
    """
    valid = np.isfinite(score) & (True if covariates is None else np.isfinite(covariates).all(axis=1))
    r, p, corrected, margin = np.full((4, measures.shape[1]), np.nan)
    if valid.any() and valid.sum() - (nuisance := _build_nuisance(covariates, valid)).shape[1] >= 3:
        predictors = _residualise(measures[valid], nuisance)
        residuals = _residualise(score[valid, None], nuisance)[:, 0]
        r = np.clip(residuals @ predictors, -1, 1)
    if (defined := np.isfinite(r)).any():
        observed, exceedances, maxima = np.abs(r[defined]) - _TIE_TOLERANCE, np.zeros(defined.sum()), []
        for orders in generate_permutations(_encode_strata(strata, valid), count, rng):
            null = np.nan_to_num(np.abs(_residualise(residuals[orders].T, nuisance).T @ predictors[:, defined]))
            exceedances += (null >= observed).sum(axis=0)
            maxima.append(null.max(axis=1))
        largest = np.sort(np.concatenate(maxima))
        p[defined] = (1 + exceedances) / (count + 1)
        corrected[defined] = (1 + count - np.searchsorted(largest, observed)) / (count + 1)
        margin[:] = min(largest[-max(int(0.05 * (count + 1)), 1)], 1 - 1e-9)
    # Adding on Fisher's z scale, written so that r = 1 needs no infinity.
    low, high = (r - margin) / (1 - r * margin), (r + margin) / (1 + r * margin)
    return Associations(r, p, corrected, low, high, int(valid.sum()))


def compute_ranks(values: NDArray) -> NDArray:
    """Return ranks from 1; ties share their mean rank, and NaN stays NaN."""
    ordered = np.sort(values)  # not scipy.stats.rankdata: its import adds a quarter to the CPU time of a small cohort
    mean_ranks = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right") + 1) / 2
    return np.where(np.isnan(values), np.nan, mean_ranks)


def compute_group_difference(
    labels: NDArray,
    columns: NDArray,
    rng: np.random.Generator,
    covariates: NDArray | None = None,
    strata: NDArray | None = None,
    count: int = N_PERMUTATIONS,
) -> tuple[float, float]:
    """Return the fraction of a variable that the groups explain, and its p-value; NaN if either is constant.

    `columns` is subjects x 1 for a number, giving eta squared, or the indicators of a category, giving
    Cramer's V squared. Subjects with NaN are excluded.
    """
    valid = np.isfinite(columns if covariates is None else np.hstack([columns, covariates])).all(axis=1)
    if not valid.any():
        return np.nan, np.nan
    nuisance, present = _build_nuisance(covariates, valid), labels[valid]
    groups, variable = (
        _compute_basis(np.nan_to_num(_residualise(design, nuisance)))
        for design in (1.0 * (present[:, None] == np.unique(present)), columns[valid])
    )
    if not (dimensions := min(groups.shape[1], variable.shape[1])):
        return np.nan, np.nan
    observed, exceedances = ((groups.T @ variable) ** 2).sum(), 0
    for orders in generate_permutations(_encode_strata(strata, valid), count, rng):
        null = sum(((column[orders] @ groups) ** 2).sum(axis=1) for column in variable.T)
        exceedances += int(np.sum(null >= observed - _TIE_TOLERANCE))
    return float(observed / dimensions), (1 + exceedances) / (count + 1)
