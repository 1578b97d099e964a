"""Bursts: factors confined to one interval of the scan. Modelled as steady, they would mask the strongest episodes."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.evaluation.normalisation import orthonormalise_columns

N_CHUNKS = 24
WIDTHS = (1, 2, 3, 5, 8)
"""Candidate window widths, in chunks."""
MIN_RATIO = 4.0
"""The minimum ratio of a burst's variance to that of the same factor in the rest of the scan."""
MIN_EVIDENCE, EVIDENCE_PER_FACTOR = 15.0, 4.0
"""In nats. Per factor, noise gives about 1.5, and the ordinary variance fluctuations of a real scan nearly 4."""


def _compute_evidence(energy: NDArray | float, time: NDArray | float) -> NDArray:
    """Compute the log-likelihood ratio per scan volume of the fraction `energy` falling in the fraction `time`."""
    energy = np.clip(energy, time, 1 - 1e-6)
    return -0.5 * (time * np.log(energy / time) + (1 - time) * np.log((1 - energy) / (1 - time)))


@lru_cache(maxsize=4)
def _list_windows(n_chunks: int) -> NDArray[np.intp]:
    return np.array([(i, i + width) for width in WIDTHS if width <= n_chunks / 3 for i in range(n_chunks - width + 1)])


def _find_window(courses: NDArray[np.float32]) -> slice:
    """Find the window in which a mixture of the orthonormal `courses` (volumes x factors) is most concentrated."""
    (n_volumes, n_factors), n_chunks = courses.shape, min(N_CHUNKS, len(courses) // 6)
    length = -(-n_volumes // n_chunks)
    n_chunks = -(-n_volumes // length)
    chunks = np.zeros((n_chunks + 1, length, n_factors), np.float32)
    chunks[1:].reshape(-1, n_factors)[:n_volumes] = courses
    sums, windows = (chunks.transpose(0, 2, 1) @ chunks).cumsum(axis=0), _list_windows(n_chunks)
    grams = sums[windows[:, 1]] - sums[windows[:, 0]]
    fourth = np.linalg.matrix_power(grams, 4)  # approximates the leading eigenvector, at a tenth of the cost
    energy = np.einsum("wij,wij->w", fourth, fourth @ grams) / (np.einsum("wij,wij->w", fourth, fourth) + 1e-30)
    edges = np.minimum(windows * length, n_volumes)
    return slice(*edges[np.argmax(_compute_evidence(energy, (edges[:, 1] - edges[:, 0]) / n_volumes))])


def _fit_mixture(courses: NDArray[np.float32], window: slice) -> tuple[NDArray[np.float32], float, float]:
    """Return the mixture with the most energy in `window`, its inside/outside variance ratio, and the evidence."""
    energies, mixtures = np.linalg.eigh(courses[window].T @ courses[window])
    time = (window.stop - window.start) / len(courses)
    energy = min(max(float(energies[-1]), time), 1 - 1e-6)
    return courses @ mixtures[:, -1], energy / time * (1 - time) / (1 - energy), float(_compute_evidence(energy, time))


def _refine_window(course: NDArray[np.float32], window: slice, ratio: float) -> slice:
    """Find the interval in which `course` most likely has the variance that it has in `window`."""
    inside = np.mean(course[window] ** 2)
    gains = np.r_[0, np.cumsum(course**2 * (ratio - 1) / inside - np.log(ratio))]
    stop = int(np.argmax(gains - np.minimum.accumulate(gains)))
    start = int(np.argmin(gains[: stop + 1]))
    return slice(start, stop) if 6 <= stop - start <= len(course) / 2 else window


def suppress_burst(values: NDArray[np.float32], filters: NDArray, n_samples: float) -> NDArray[np.float32] | None:
    """Scale the strongest burst in `values` (regions x volumes) to its factor's baseline; return None if none exists.

    `filters` (regions x factors) maps `values` to the factors' time courses.
    """
    if not filters.size or values.shape[1] < 24:
        return None
    courses = orthonormalise_columns(values.T @ filters)
    window = _find_window(courses)
    course, ratio, _ = _fit_mixture(courses, window)
    window = _refine_window(course, window, ratio)
    course, ratio, evidence = _fit_mixture(courses, window)
    if ratio < MIN_RATIO or n_samples * evidence < MIN_EVIDENCE + EVIDENCE_PER_FACTOR * filters.shape[1]:
        return None
    values, burst = values.copy(), course[window]
    values[:, window] -= np.outer(values[:, window] @ burst / (burst @ burst), burst * (1 - ratio**-0.5))
    return values
