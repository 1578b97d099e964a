"""Row normalisation to the unit variance and normal distribution that the likelihood assumes."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel

MAX_KURTOSIS = 3.25
"""The kurtosis above which values are replaced by the normal scores of their ranks."""
KURTOSIS_SPAN = 31
"""Kurtosis is relative to the variance of this many surrounding volumes, so an amplitude change is no heavy tail."""


def normalise_rows(values: NDArray[np.float32], n_volumes: float) -> NDArray[np.float32]:
    """Scale each non-zero row to a sum of squares of `n_volumes`."""
    power = np.vecdot(values, values)[..., None] / np.float32(n_volumes)
    return values / np.sqrt(np.maximum(power, np.float32(1e-12)))


def orthonormalise_columns(columns: NDArray) -> NDArray[np.float32]:
    """Return the Q of a QR decomposition, from a Cholesky factor in double precision."""
    columns = columns.astype(float)
    gram = columns.T @ columns
    gram += (1e-12 * gram.trace() + 1e-30) * np.eye(len(gram))
    return (columns @ np.linalg.inv(np.linalg.cholesky(gram)).T).astype(np.float32)


def select_volumes(values: NDArray, mask: NDArray[np.bool_]) -> NDArray:
    """Return the columns of `values` in `mask`, without a copy if it selects all."""
    return values if mask.all() else values.compress(mask, axis=1)


def compute_running_mean(values: NDArray, usable: NDArray[np.bool_], span: int) -> NDArray[np.float64]:
    """Average the `usable` ones among the `span` volumes around each volume. The other `values` must be 0."""
    ones, centre = np.ones(span), slice(span // 2, span // 2 + len(values))
    return np.convolve(values, ones)[centre] / np.maximum(np.convolve(usable, ones)[centre], 1)


@lru_cache(maxsize=8)
def _compute_normal_scores(count: int) -> NDArray[np.float32]:
    scores = np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)], np.float32)
    return normalise_rows(scores, count)


@kernel(fastmath=True)
def _sum_moments(values: NDArray) -> tuple[NDArray, NDArray]:
    """Return 2 x volumes, the sums of the second and fourth powers; and each row's sum of squares."""
    moments, powers = np.zeros((2, values.shape[1]), np.float32), np.empty(len(values), np.float32)
    for j in range(len(values)):
        power = np.float32(0)
        for t in range(values.shape[1]):
            square = values[j, t] * values[j, t]
            moments[0, t] += square
            moments[1, t] += square * square
            power += square
        powers[j] = power
    return moments, powers


def normalise_tails(values: NDArray[np.float32], usable: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Rank-normalise `values` (unit variance over `usable`, 0 elsewhere) in place if their tails are heavy.

    Rows with many ties are unchanged: ties are ranked by time, which would create a shared ramp.
    """
    (second, fourth), powers = _sum_moments(values)
    varying, columns = np.flatnonzero(powers), np.flatnonzero(usable)
    variance = compute_running_mean(second, usable, KURTOSIS_SPAN) / max(len(varying), 1) + 1e-9
    if fourth @ variance**-2 <= MAX_KURTOSIS * len(varying) * len(columns):
        return values
    cells = values[np.ix_(varying, columns)]
    order = cells.argsort()
    distinct = (np.diff(np.take_along_axis(cells, order, axis=1)) > 0).mean(axis=1) > 0.9
    values[varying[distinct, None], columns[order[distinct]]] = _compute_normal_scores(len(columns))
    return values
