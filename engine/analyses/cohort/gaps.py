"""The gap test against a single Gaussian population, and the smallest effect that it can detect.

Clustering partitions any distribution, however skewed or elongated. Subtypes differ in having a low-density interval
between the clusters, so the statistic is the depth of the density dips between the branches of Ward's tree.
"""

from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.core.parallel import map_in_threads
from boldtile.engine.stats.clustering import N_COMPONENTS, compute_pca_scores

ALPHA = 0.05
MIN_TEST_SUBJECTS = 10
N_MERGES = 5
N_DIPS = 3
"""The number of deepest dips that the statistic averages: several subtypes produce several shallow gaps."""
BANDWIDTH = 0.15
"""The density kernel's bandwidth, as a fraction of the distance between two branch centroids."""
AFFECTED_FRACTION = 0.05
"""The fraction of features that each planted subtype shifts."""
POWER = 0.8
MAX_EFFECT = 8.0


@kernel(fastmath={"contract"})
def _find_nearest(centres: NDArray, sizes: NDArray, n_active: int, a: int, costs: NDArray) -> int:
    """Fill `costs` with the Ward cost of merging cluster `a` with each other cluster, and return the argmin."""
    for j in range(n_active):
        costs[j] = 0.0
    for axis in range(len(centres)):
        coordinate = centres[axis, a]
        for j in range(n_active):
            costs[j] += (centres[axis, j] - coordinate) ** 2
    size = sizes[a]
    for j in range(n_active):
        costs[j] *= sizes[j] * size / (sizes[j] + size)
    costs[a] = np.inf
    best, min_cost = 0, np.inf
    for j in range(n_active):
        if costs[j] < min_cost:
            best, min_cost = j, costs[j]
    return best


@kernel
def _build_ward_tree(points: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Build Ward's tree of `points` (axes x members) with the nearest-neighbour chain algorithm.

    Returns each merge's cost; its first member and the sizes of its two branches; and each member's successor
    in a linked list in which every branch is contiguous.
    """
    n = points.shape[1]
    centres, sizes, costs, heights = points.copy(), np.ones(n), np.empty(n), np.empty(n - 1)
    first, last, successors, path = np.arange(n), np.arange(n), np.arange(n), np.zeros(n, np.int64)
    merges, depth = np.empty((n - 1, 3), np.int64), 0
    for i in range(n - 1):
        n_active = n - i
        if depth == 0:
            path[0], depth = 0, 1
        while True:
            nearest = _find_nearest(centres, sizes, n_active, path[depth - 1], costs)
            if depth > 1 and costs[path[depth - 2]] <= costs[nearest] * (1 + 1e-12):
                break
            path[depth], depth = nearest, depth + 1
        depth -= 2
        a, b, end = min(path[depth], path[depth + 1]), max(path[depth], path[depth + 1]), n_active - 1
        heights[i] = costs[path[depth]]
        merges[i, 0], merges[i, 1], merges[i, 2] = first[a], int(sizes[a]), int(sizes[b])
        for axis in range(len(centres)):
            centres[axis, a] = (sizes[a] * centres[axis, a] + sizes[b] * centres[axis, b]) / (sizes[a] + sizes[b])
            centres[axis, b] = centres[axis, end]
        successors[last[a]], last[a], sizes[a] = first[b], last[b], sizes[a] + sizes[b]
        first[b], last[b], sizes[b] = first[end], last[end], sizes[end]
        for step in range(depth):
            path[step] = b if path[step] == end else path[step]
    return heights, merges, successors


@kernel
def _compute_dip(points: NDArray, successors: NDArray, first: int, left: int, right: int) -> float:
    """Return the density midway between two branches minus that at the sparser one's centroid, in Poisson SDs."""
    centroids, member = np.zeros((2, len(points))), first
    for i in range(left + right):
        for axis in range(len(points)):
            centroids[int(i >= left), axis] += points[axis, member] / (left if i < left else right)
        member = successors[member]
    density, member = np.zeros(3), first
    for _ in range(left + right):
        projection, squared_length = 0.0, 1e-300
        for axis in range(len(points)):
            projection += (points[axis, member] - centroids[0, axis]) * (centroids[1, axis] - centroids[0, axis])
            squared_length += (centroids[1, axis] - centroids[0, axis]) ** 2
        for point in range(3):
            density[point] += np.exp(-0.5 * ((projection / squared_length - point / 2) / BANDWIDTH) ** 2)
        member = successors[member]
    sparser = min(density[0], density[2])
    return (density[1] - sparser) / np.sqrt(density[1] + sparser + 1)


def compute_dips(points: NDArray) -> list[float]:
    """Return the dips across the last `N_MERGES` merges of `points` (members x axes), lowest (deepest) first."""
    transposed = np.ascontiguousarray(points.T, np.float64)
    heights, merges, successors = _build_ward_tree(transposed)
    last_merges = merges[np.argsort(heights)[-N_MERGES:]].tolist()
    return sorted(_compute_dip(transposed, successors, *merge) for merge in last_merges)


def compute_pairwise_dips(points: NDArray, labels: NDArray) -> dict[tuple[int, int], float]:
    """Return the dip between each pair of groups in `labels`."""
    transposed, dip_by_pair = np.ascontiguousarray(points.T, np.float64), {}
    for pair in combinations(np.unique(labels).tolist(), 2):
        left, right = (np.flatnonzero(labels == label) for label in pair)
        members, successors = np.r_[left, right], np.zeros(len(labels), np.int64)
        successors[members[:-1]] = members[1:]
        dip_by_pair[pair] = _compute_dip(transposed, successors, int(members[0]), len(left), len(right))
    return dip_by_pair


def sample_null_cohorts(scores: NDArray, count: int, rng: Generator) -> NDArray:
    """Sample `count` cohorts from one Gaussian population, each with exactly the covariance of `scores`."""
    noise = rng.standard_normal((count, *scores.shape))
    return np.linalg.qr(noise - noise.mean(axis=1, keepdims=True))[0] * np.linalg.norm(scores, axis=0)


def _compute_cohort_dips(cohorts: NDArray) -> NDArray:
    batch_dips = map_in_threads(lambda batch: list(map(compute_dips, batch)), np.array_split(cohorts, 8))
    return np.array(list(chain(*batch_dips)))


def _average_deepest(dips: NDArray) -> NDArray:
    return dips[:, :N_DIPS].mean(axis=1)


class GapTest(NamedTuple):
    p: float = np.nan
    statistic: float = np.nan
    null: NDArray = np.empty(0)
    critical_dip: float = np.nan
    """The `ALPHA` quantile of the deepest single dip under the null hypothesis."""


def run_gap_test(scores: NDArray, draws: int, rng: Generator) -> GapTest:
    """Test `scores` (subjects x principal components) for gaps, against `draws` null cohorts."""
    if len(scores) < MIN_TEST_SUBJECTS:
        return GapTest()
    leading = scores[:, :N_COMPONENTS]
    dips = _compute_cohort_dips(np.concatenate([leading[None], sample_null_cohorts(leading, draws, rng)]))
    statistics = _average_deepest(dips)
    observed, null = statistics[0], statistics[1:]
    return GapTest(float(np.mean(statistics <= observed)), observed, null, np.quantile(dips[1:, 0], ALPHA))


def estimate_power(scores: NDArray, n_features: int, effect: float, rng: Generator, n_cohorts: int = 60) -> float:
    """Estimate the power to detect two equal subtypes, each shifted by `effect` SD on its own subset of features.

    They are planted in cohorts with the covariance of `scores`, which are in units of the features' SD.
    """
    n = len(scores)
    distance = effect * np.sqrt(2 * AFFECTED_FRACTION * n_features)
    offsets = distance * (np.arange(n) % 2)[:, None] + rng.standard_normal((n_cohorts, n, 1))
    planted = np.concatenate([sample_null_cohorts(scores, n_cohorts, rng), offsets], axis=2)
    leading = np.array([compute_pca_scores(cohort)[:, :N_COMPONENTS] for cohort in planted])
    null = _average_deepest(_compute_cohort_dips(sample_null_cohorts(leading[0], 2 * n_cohorts, rng)))
    return float(np.mean(_average_deepest(_compute_cohort_dips(leading)) < np.quantile(null, ALPHA)))


def find_detectable_effect(scores: NDArray, n_features: int, rng: Generator) -> float:
    """Find by bisection the smallest effect that is detected with `POWER`; NaN if it exceeds `MAX_EFFECT`."""
    if len(scores) < MIN_TEST_SUBJECTS:
        return np.nan
    low, high = MAX_EFFECT / 256, MAX_EFFECT
    for _ in range(6):
        middle = np.sqrt(low * high)
        low, high = (low, middle) if estimate_power(scores, n_features, middle, rng) >= POWER else (middle, high)
    return float(high) if high < MAX_EFFECT else np.nan
