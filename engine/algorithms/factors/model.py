"""Variational EM for X = loadings @ factors + noise, with sparse loadings and Laplace factors.

Each volume j has its own prior precisions w_j, so the exact E-step inverts M + diag(w_j) for every volume, where
M = loadings' noise^-1 loadings. Here one matrix is inverted, that of the mean precisions, and each volume's
deviation from them is applied factor by factor with the Sherman-Morrison formula. A precision grows only as the
square root of its factor's inverse variance, so the deviations are small relative to the matrix that they perturb.
"""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.factors.products import multiply_scan, multiply_scan_transposed
from boldtile.engine.core.jit import kernel

EPSILON = 1e-3
INITIAL_NOISE = 0.2
REFINEMENTS = 1
"""Iterations that correct the posterior means for interactions between the factors' deviations."""

_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}


@kernel(fastmath=_FASTMATH)
def _invert(matrix: NDArray) -> None:
    """Invert a positive definite matrix in place, by Gauss-Jordan elimination."""
    size = len(matrix)
    pivot_row = np.empty(size)
    for k in range(size):
        scale = 1 / matrix[k, k]
        matrix[k, k] = 1
        for j in range(size):
            pivot_row[j] = matrix[k, j] * scale
        for i in range(size):
            multiplier = matrix[i, k]
            matrix[i, k] = 0
            for j in range(size):
                matrix[i, j] -= multiplier * pivot_row[j]
        for j in range(size):
            matrix[k, j] = pivot_row[j]


@kernel(fastmath=_FASTMATH)
def compute_posterior(
    x: NDArray, loadings: NDArray, noise: NDArray, precisions: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Run the E-step: return the factor means and variances (each factors x volumes), and the summed covariances.

    `x` is regions x volumes (single precision), `loadings` factors x regions, `noise` a variance for each region,
    and `precisions` factors x volumes.
    """
    (p, m), n = precisions.shape, len(noise)
    weighted = np.empty((p, n))
    for k in range(p):
        for i in range(n):
            weighted[k, i] = loadings[k, i] / noise[i]
    covariance, centre = np.dot(weighted, loadings.T), np.zeros(p)
    for k in range(p):
        for j in range(m):
            centre[k] += precisions[k, j] / m
        covariance[k, k] += centre[k]
    _invert(covariance)

    gains, work, summed, squared = np.empty((p, m)), np.empty((p, m)), np.empty((p, p)), np.empty((p, p))
    initial_means = np.dot(covariance, multiply_scan(weighted, x))
    for k in range(p):
        total, diagonal, base = 0.0, covariance[k, k], centre[k]
        for j in range(m):
            deviation = precisions[k, j] - base
            gains[k, j] = deviation / (1 + deviation * diagonal)
            total += gains[k, j]
        for j in range(m):
            work[k, j] = gains[k, j] * initial_means[k, j]
        for j in range(p):
            summed[k, j] = -total * covariance[k, j]
            squared[k, j] = -covariance[k, j] * covariance[k, j]
        summed[k, k] += m
    means = np.dot(covariance, work)
    for _ in range(REFINEMENTS):
        for k in range(p):
            diagonal = covariance[k, k]
            for j in range(m):
                work[k, j] = gains[k, j] * (initial_means[k, j] - means[k, j] + diagonal * work[k, j])
        means = np.dot(covariance, work)
    variances = np.dot(squared, gains)
    for k in range(p):
        diagonal = covariance[k, k]
        for j in range(m):
            means[k, j] = initial_means[k, j] - means[k, j]
            variances[k, j] = max(0.0, diagonal + variances[k, j])
    return means, variances, np.dot(covariance, summed)


@kernel(fastmath=_FASTMATH)
def run_em_cycles(
    x: NDArray, power: NDArray, loadings: NDArray, noise: NDArray, precisions: NDArray, alpha: float, n_cycles: int
) -> float:
    """Run `n_cycles` cycles of EM in place. `power` is each region's mean square.

    Returns the sum of the squared changes of the loadings in the last cycle.
    """
    (p, m), n = precisions.shape, len(noise)
    change = 0.0
    for _ in range(n_cycles):
        means, variances, moments = compute_posterior(x, loadings, noise, precisions)
        for k in range(p):
            for j in range(m):
                precisions[k, j] = max(1.0, 1 / np.sqrt(EPSILON + variances[k, j] + means[k, j] * means[k, j]))
        cross, outer = multiply_scan_transposed(means, x), np.dot(means, means.T)
        for k in range(p):
            for j in range(p):
                moments[k, j] += outer[k, j]
            moments[k, k] += EPSILON
        _invert(moments)
        fitted, explained, change = np.dot(moments, cross), np.zeros(n), 0.0
        for k in range(p):
            for i in range(n):
                shrunk = np.copysign(max(0.0, abs(fitted[k, i]) - alpha * noise[i]), fitted[k, i])
                change += (shrunk - loadings[k, i]) ** 2
                loadings[k, i] = shrunk
                explained[i] += shrunk * cross[k, i]
        for i in range(n):
            noise[i] = max(EPSILON, power[i] - explained[i] / m)
    return change
