"""k-means for points with hundreds to millions of coordinates, under three distances.

`engine.stats.kmeans` vectorises over points, which suits a few coordinates. This vectorises over coordinates, and skips
the points whose nearest centre cannot have changed.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.state_baselines.common import Fit
from boldtile.engine.core.jit import kernel

type Distance = Literal["euclidean", "cosine", "manhattan"]
"""`cosine` needs points of unit norm."""

MAX_ITERATIONS = 100
SIMD_WIDTH = 32
"""Points are padded with zeros to a multiple of this, so that the distance loop has no scalar remainder."""


@kernel(fastmath={"reassoc", "contract"}, forceinline=True)
def _compute_distance(a: NDArray[np.float32], i: int, b: NDArray[np.float32], k: int, is_manhattan: bool) -> float:
    """Return the distance between row `i` of `a` and row `k` of `b`."""
    total = np.float32(0)
    if is_manhattan:
        for j in range(a.shape[1]):
            total += abs(a[i, j] - b[k, j])
        return float(total)
    for j in range(a.shape[1]):
        total += (a[i, j] - b[k, j]) * (a[i, j] - b[k, j])
    return np.sqrt(total)


@kernel
def _assign_points(
    points: NDArray, centres: NDArray, is_manhattan: bool, labels: NDArray, margins: NDArray, sums: NDArray
) -> NDArray[np.float64]:
    """Move each point whose margin is not positive to its nearest centre, and update the clusters' `sums`, if any.

    `margins` bound from below the distance to the second nearest centre minus that to the nearest. Returns the distance
    to the nearest centre, or 0 for a point that was skipped.
    """
    distances = np.zeros(len(points))
    for i in range(len(points)):
        if margins[i] > 0:
            continue
        label, nearest, second = 0, np.inf, np.inf
        for k in range(len(centres)):
            distance = _compute_distance(points, i, centres, k, is_manhattan)
            if distance < nearest:
                label, nearest, second = k, distance, nearest
            elif distance < second:
                second = distance
        previous = labels[i]
        if label != previous and len(sums):
            for j in range(points.shape[1]):
                sums[label, j] += points[i, j]
            if previous >= 0:
                for j in range(points.shape[1]):
                    sums[previous, j] -= points[i, j]
        labels[i], margins[i], distances[i] = label, second - nearest, nearest
    return distances


@kernel(fastmath={"reassoc"})
def _update_means(sums: NDArray, labels: NDArray, is_cosine: bool, centres: NDArray) -> None:
    """Set the centre of each non-empty cluster to its mean, or for `is_cosine` to its mean direction."""
    sizes = np.zeros(len(sums))
    for label in labels:
        sizes[label] += 1
    for k in range(len(sums)):
        if sizes[k]:
            square = 1e-40
            for j in range(sums.shape[1]):
                square += sums[k, j] * sums[k, j]
            scale = 1 / (np.sqrt(square) if is_cosine else sizes[k])
            for j in range(sums.shape[1]):
                centres[k, j] = sums[k, j] * scale


@kernel
def _reduce_margins(previous: NDArray, centres: NDArray, is_manhattan: bool, labels: NDArray, margins: NDArray) -> bool:
    """Reduce `margins` by the triangle inequality. Return whether any of `centres` differs from `previous`."""
    shifts, largest_shift = np.zeros(len(centres)), 0.0
    for k in range(len(centres)):
        shifts[k] = _compute_distance(previous, k, centres, k, is_manhattan)
        largest_shift = max(largest_shift, shifts[k])
    for i in range(len(labels)):
        margins[i] -= shifts[labels[i]] + largest_shift
    return largest_shift > 0


def find_nearest_centres(points: NDArray, centres: NDArray, distance: Distance) -> tuple[NDArray, NDArray[np.float64]]:
    """Return each point's nearest centre, and its cost: the distance to that centre, squared unless Manhattan."""
    labels, margins, is_manhattan = np.full(len(points), -1), np.zeros(len(points)), distance == "manhattan"
    distances = _assign_points(points, centres, is_manhattan, labels, margins, np.empty((0, 0)))
    return labels, distances if is_manhattan else distances**2


def normalise_rows(points: NDArray) -> NDArray:
    """Scale each row to unit norm. A row of zeros is unchanged."""
    return points / np.maximum(np.sqrt(np.einsum("ij,ij->i", points, points)), 1e-20)[:, None]


def compute_centres(points: NDArray, labels: NDArray, distance: Distance) -> NDArray[np.float32]:
    """Return the centre of each non-empty cluster."""
    average = np.median if distance == "manhattan" else np.mean
    centres = np.array([average(points[labels == label], axis=0) for label in np.unique(labels)])
    return normalise_rows(centres) if distance == "cosine" else centres


def draw_centres(points: NDArray, count: int, distance: Distance, rng: np.random.Generator) -> NDArray[np.float32]:
    """Draw up to `count` distinct points by k-means++."""
    indices, costs = [int(rng.integers(len(points)))], np.full(len(points), np.inf)
    for draw in rng.random(count - 1):
        costs = np.minimum(costs, find_nearest_centres(points, points[indices[-1:]], distance)[1])
        totals = costs.cumsum()
        if totals[-1] == 0:
            break
        indices.append(int(np.searchsorted(totals, draw * totals[-1], side="right")))
    return points[indices]


def run_lloyd(points: NDArray[np.float32], centres: NDArray[np.float32], distance: Distance) -> tuple[NDArray, NDArray]:
    """Iterate from `centres` until no label changes. Return the labels of the rows of `points`, and the centres."""
    is_manhattan = distance == "manhattan"
    labels, margins = np.full(len(points), -1), np.zeros(len(points))
    sums = np.zeros((0, 0) if is_manhattan else centres.shape)
    for _ in range(MAX_ITERATIONS):
        _assign_points(points, centres, is_manhattan, labels, margins, sums)
        previous, centres = centres, centres.copy()
        if is_manhattan:
            centres[np.unique(labels)] = compute_centres(points, labels, distance)
        else:
            _update_means(sums, labels, distance == "cosine", centres)
        if not _reduce_margins(previous, centres, is_manhattan, labels, margins):
            break
    return labels, centres


def iterate_kmeans(points: NDArray, count: int, distance: Distance, starts: int, seed: int) -> Iterator[Fit]:
    """Yield the clustering of the rows of `points` into at most `count` clusters from `starts` random starts."""
    padded = np.zeros((len(points), -(-points.shape[1] // SIMD_WIDTH) * SIMD_WIDTH), np.float32)
    padded[:, : points.shape[1]] = points
    rng = np.random.default_rng(seed)
    for _ in range(starts):
        labels, centres = run_lloyd(padded, draw_centres(padded, count, distance, rng), distance)
        yield Fit(labels, float(find_nearest_centres(padded, centres, distance)[1].sum()))
