"""k-means for low-dimensional points, where scikit-learn's overhead per call would exceed the computation."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel

MAX_ITERATIONS = 30


@kernel(fastmath={"contract"})
def _assign_points(x: NDArray, centres: NDArray, label: int, nearest: NDArray, labels: NDArray, work: NDArray) -> None:
    """Assign to centre `label` the points `x` that are nearer to it than to their current centre."""
    for i in range(len(work)):
        work[i] = 0
    for axis in range(len(x)):
        centre = centres[label, axis]
        for i in range(len(work)):
            work[i] += (x[axis, i] - centre) ** 2
    for i in range(len(work)):
        nearer = work[i] < nearest[i]
        labels[i] = label if nearer else labels[i]
        nearest[i] = work[i] if nearer else nearest[i]


@kernel(fastmath={"reassoc"})
def _sum_values(values: NDArray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@kernel
def _run_lloyd(points: NDArray, draws: NDArray) -> tuple[NDArray, float]:
    """Run Lloyd's algorithm from a k-means++ initialisation, which uses one of the uniform `draws` per centre."""
    (d, n), k = points.shape, len(draws)
    centres, labels, nearest, work = np.zeros((k, d)), np.zeros(n, np.int64), np.full(n, np.inf), np.empty(n)
    for label in range(k):
        index = int(draws[0] * n)
        if label:
            index, remaining = 0, draws[label] * _sum_values(nearest) - nearest[0]
            while remaining > 0 and index < n - 1:
                index += 1
                remaining -= nearest[index]
        for axis in range(d):
            centres[label, axis] = points[axis, index]
        _assign_points(points, centres, label, nearest, labels, work)
    inertia = _sum_values(nearest)
    for _ in range(MAX_ITERATIONS):
        sums, sizes = np.zeros((k, d)), np.zeros(k)
        for i in range(n):
            sizes[labels[i]] += 1
            nearest[i] = np.inf
            for axis in range(d):
                sums[labels[i], axis] += points[axis, i]
        for label in range(k):
            if sizes[label]:
                for axis in range(d):
                    centres[label, axis] = sums[label, axis] / sizes[label]
                _assign_points(points, centres, label, nearest, labels, work)
        previous, inertia = inertia, _sum_values(nearest)
        if inertia >= previous * (1 - 1e-4):
            break
    return labels, inertia


def fit_kmeans(points: NDArray[np.float64], k: int, rng: np.random.Generator, starts: int = 1) -> tuple[NDArray, float]:
    """Return the labels and inertia of the best of `starts` runs. `points` is coordinates x points."""
    points = np.ascontiguousarray(points)
    return min((_run_lloyd(points, draws) for draws in rng.random((starts, k))), key=lambda run: run[1])


def find_elbow(
    points: NDArray[np.float64], max_k: int, rng: np.random.Generator, starts: int = 1
) -> tuple[NDArray, int]:
    """Return labels and k: the first k >= 2 after which inertia / k falls by less than its mean fall up to `max_k`."""
    labels, inertia = fit_kmeans(points, min(2, max_k), rng, starts)
    if max_k <= 2:
        return labels, max_k
    last = fit_kmeans(points, max_k, rng, starts)
    mean_drop = (inertia / 2 - last[1] / max_k) / (max_k - 2)
    for k in range(2, max_k):
        next_labels, next_inertia = last if k + 1 == max_k else fit_kmeans(points, k + 1, rng, starts)
        if inertia / k - next_inertia / (k + 1) < mean_drop * (1 - 1e-9) or inertia == 0:
            return labels, k
        labels, inertia = next_labels, next_inertia
    return labels, max_k
