"""Spectral's normalisations, and the leading singular vectors of the result."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.preprocessing.scaling import compute_z_scores

MAX_RESCALINGS = 1000
DENSE_LIMIT = 150
"""Up to this size, a full eigendecomposition is faster than Lanczos iteration."""
GRAM_LIMIT = 2000
"""Up to this size, forming the Gram matrix is faster than multiplying by its two factors in turn."""


def _compute_inverse_sqrt(sums: NDArray) -> NDArray:
    return 1 / np.sqrt(np.where(sums > 0, sums, np.inf))


def _rescale_sums(values: NDArray, max_iterations: int) -> NDArray:
    """Shift to non-negative values, then divide by the square roots of the row and column sums until convergence."""
    shifted = values + abs(values.min())
    rows, columns = np.ones(len(values)), np.ones(values.shape[1])
    row_step = rows
    for _ in range(max_iterations):
        previous_step = row_step
        row_step = _compute_inverse_sqrt(rows * (shifted @ columns))
        columns = columns * _compute_inverse_sqrt(columns * (rows @ shifted))
        rows = rows * row_step
        if np.abs(row_step - previous_step).max() < 1e-7:
            break
        # The row and column scales diverge unless the matrix is square.
        drift = np.sqrt(rows.max() / columns.max())
        rows, columns = rows / drift, columns * drift
    return shifted * rows[:, None] * columns


def normalise_matrix(values: NDArray[np.float64], method: str) -> NDArray[np.float64]:
    if method == "z-score":
        return compute_z_scores(values)
    if method == "log":
        logs = np.log(values - values.min() + 1 if values.min() < 1 else values)
        logs -= logs.mean(axis=1, keepdims=True)
        logs -= logs.mean(axis=0)
        return logs
    return _rescale_sums(values, 1 if method == "irrc" else MAX_RESCALINGS)


def _compute_eigenvectors(matrix: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Return the `count` largest eigenvalues of `matrix @ matrix.T`, ascending, and eigenvectors in columns."""
    size = len(matrix)
    if not matrix.any():
        return np.zeros(1), np.zeros((size, 1))
    if size <= max(DENSE_LIMIT, 4 * count):
        values, vectors = np.linalg.eigh(matrix @ matrix.T)
        return values[-count:], vectors[:, -count:]
    from scipy.sparse.linalg import aslinearoperator, eigsh

    gram = matrix @ matrix.T if size <= GRAM_LIMIT else aslinearoperator(matrix) @ aslinearoperator(matrix.T)
    return eigsh(gram, count, which="LA", v0=np.random.default_rng(0).standard_normal(size), tol=1e-6)


def compute_projections(matrix: NDArray[np.float64], count: int, skip: int) -> tuple[NDArray, NDArray]:
    """Project rows and columns on up to `count` singular vectors (as the rank allows) after the first `skip`.

    Returns two arrays of vectors x points.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return compute_projections(matrix.T, count, skip)[::-1]
    values, vectors = _compute_eigenvectors(matrix, count + skip)
    indices = np.flatnonzero(values > 1e-13 * values[-1])[::-1][skip:]
    left = vectors[:, indices].T
    return left * np.sqrt(values[indices, None]), left @ matrix
