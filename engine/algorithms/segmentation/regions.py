"""The regions whose coupling distinguishes a state from the rest of the scan."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.stats.components import compute_principal_axes

MAX_COMPONENTS = 48
MIN_LOADING = 0.5
"""The minimum loading of a member, relative to the mean of the three largest."""
MIN_GAIN_RATIO = 0.3
"""The regions with stronger coupling are reported if their change is this fraction of that of the weaker ones."""
_EXCLUDED_WEIGHT = 1e-3
"""Scales the loading of a region that becomes a member only if `min_rows` requires it."""


def _compute_difference(scores: NDArray, inside: NDArray, outside: NDArray) -> NDArray:
    first, second = scores[:, inside], scores[:, outside]
    return first @ first.T / len(inside) - second @ second.T / len(outside)


def _compute_mean_correlation(rows: NDArray) -> float:
    centred = rows - rows.mean(axis=1, keepdims=True)
    total = (centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)).sum(axis=0)
    return float((total @ total - len(rows)) / max(len(rows) * (len(rows) - 1), 1))


def compute_coupling_change(series: NDArray, signs: NDArray[np.int8], mask: NDArray[np.bool_]) -> float:
    """Return the members' mean correlation, with their `signs` applied, inside `mask` minus that outside it."""
    rows = signs[signs != 0, None] * series[signs != 0]
    return _compute_mean_correlation(rows[:, mask]) - _compute_mean_correlation(rows[:, ~mask])


def mask_members(loadings: NDArray, min_rows: int) -> NDArray[np.bool_]:
    """Return a mask of the absolute `loadings` that reach `MIN_LOADING`, and at least the `min_rows` largest."""
    ordered = np.sort(np.abs(loadings))[::-1]
    return np.abs(loadings) >= min(MIN_LOADING * ordered[:3].mean(), ordered[:min_rows].min())


def _select_members(series: NDArray, loadings: NDArray, min_rows: int) -> NDArray:
    """Return `loadings` with 0 for non-members. `series` has the volumes in which the members are more coupled.

    Two groups with opposite loadings may only be less correlated there. Unless they are anticorrelated, one is dropped.
    """
    for _ in range(2):
        is_member = mask_members(loadings, min_rows)
        groups = np.array([loadings.clip(0), (-loadings).clip(0)]) * is_member
        first, second = groups @ series
        if first @ second <= 0:
            break
        loadings = loadings * np.where((loadings > 0) == (groups[0].sum() >= groups[1].sum()), 1, _EXCLUDED_WEIGHT)
    return loadings * is_member


def find_state_regions(series: NDArray, masks: NDArray[np.bool_], min_rows: int) -> NDArray[np.int8]:
    """Return states x regions: +1 or -1 for a member, else 0.

    `series` has standardised rows, and `masks` is states x volumes. The members load on an extreme eigenvector of the
    covariance in the state minus that of the other volumes, in both halves of the state.
    """
    axes, _ = compute_principal_axes(series, MAX_COMPONENTS)
    scores, signs = axes.T @ series, np.zeros((len(masks), len(series)), np.int8)
    for k, mask in enumerate(masks):
        inside, outside = (np.array_split(np.flatnonzero(part), 2) for part in (mask, ~mask))
        halves = np.array([_compute_difference(scores, *pair) for pair in zip(inside, outside, strict=True)])
        difference = halves.mean(axis=0)
        vectors, candidates = np.linalg.eigh(difference)[1], []
        for direction, vector, is_coupled in ((1, vectors[:, -1], mask), (-1, vectors[:, 0], ~mask)):
            loadings = axes @ vector
            replicates = (direction * halves @ vector @ axes.T * loadings > 0).all(axis=0)
            loadings = loadings * np.where(replicates, 1, _EXCLUDED_WEIGHT)
            loadings = _select_members(series[:, is_coupled], loadings, min_rows)
            projected = loadings @ axes / (np.linalg.norm(loadings) + 1e-30)
            candidates.append((direction * projected @ difference @ projected, loadings))
        (gain, stronger), (loss, weaker) = candidates
        signs[k] = np.sign(stronger if gain >= MIN_GAIN_RATIO * loss else weaker)
    return signs
