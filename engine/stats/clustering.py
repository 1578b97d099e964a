"""Clustering of subjects in a few principal components, and measures of cluster quality and agreement.

The metrics equal those of `sklearn.metrics`, whose import would add a third to the CPU time of a small cohort.
"""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.stats.kmeans import fit_kmeans

N_COMPONENTS = 5
MAX_SUBTYPES = 6
TIE_RATIO = 0.85
"""A silhouette of at least this fraction of the best counts as a tie."""
SUBSAMPLE = 0.8
MIN_CLUSTER_SIZE = 3
"""The minimum number of subjects in a subtype."""
OUTLIER_RATIO = 2.5
"""An outlier's distance to its third nearest neighbour exceeds the typical one by this factor."""


def renumber_labels(labels: NDArray) -> NDArray:
    """Renumber `labels` consecutively from 0."""
    return np.unique(labels, return_inverse=True)[1]


def encode_one_hot(labels: NDArray) -> NDArray:
    """Return clusters x members indicators for the non-empty clusters."""
    return (labels == np.unique(labels)[:, None]).astype(np.float64)


def compute_pca_scores(points: NDArray) -> NDArray:
    """Rotate `points` (members x axes) to their principal axes, in descending order of variance."""
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]


def compute_ari(a: NDArray, b: NDArray) -> float:
    """Return the adjusted Rand index: 1 for identical partitions, about 0 for independent ones."""
    table = np.zeros((a.max() + 1, b.max() + 1))
    np.add.at(table, (a, b), 1)
    both, first, second = ((x * (x - 1)).sum() for x in (table, table.sum(axis=1), table.sum(axis=0)))
    expected = first * second / max(len(a) * (len(a) - 1), 1)
    maximum = (first + second) / 2
    return 1.0 if maximum == expected else float((both - expected) / (maximum - expected))


def cluster_points(points: NDArray, count: int, rng: np.random.Generator, starts: int = 1) -> NDArray:
    """Return k-means labels for `points` (members x axes), in at most `count` clusters."""
    return renumber_labels(fit_kmeans(points.T, min(count, len(points)), rng, starts)[0])


def cluster_by_correlation(series: NDArray, max_clusters: int) -> NDArray:
    """Cluster the rows of `series` by absolute correlation, with average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(series) <= max_clusters:
        return np.arange(len(series))
    centred = series - series.mean(axis=1, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
    distances = np.maximum(1 - np.abs(unit @ unit.T), 0)[np.triu_indices(len(unit), 1)]
    return fcluster(linkage(distances, "average"), max_clusters, "maxclust")


def compute_silhouette(distances: NDArray, labels: NDArray) -> float:
    members = labels == np.arange(labels.max() + 1)[:, None]
    sizes, totals = members.sum(axis=1), members @ distances
    if len(sizes) < 2:
        return 0.0
    within = (totals * members).sum(axis=0) / np.maximum(sizes[labels] - 1, 1)
    nearest = np.where(members, np.inf, totals / sizes[:, None]).min(axis=0)
    return float(np.mean((sizes[labels] > 1) * (nearest - within) / np.maximum(np.maximum(within, nearest), 1e-300)))


def _compute_distances(points: NDArray) -> NDArray:
    lengths = (points**2).sum(axis=1)
    squares = lengths[:, None] + lengths - 2 * points @ points.T
    return np.sqrt(squares.clip(0, out=squares), out=squares)


def find_outliers(scores: NDArray) -> dict[int, float]:
    """Map each outlier to its neighbour distance over the typical one. Each would take up a component and a cluster."""
    if len(scores) <= 3 * MIN_CLUSTER_SIZE:
        return {}
    distances = _compute_distances(scores)
    isolation = np.partition(distances, MIN_CLUSTER_SIZE, axis=1)[:, MIN_CLUSTER_SIZE]
    typical = max(np.median(isolation), 0.6 * np.median(distances))  # in few dimensions, all neighbours are close
    indices = np.flatnonzero(isolation > OUTLIER_RATIO * typical) if typical > 1e-6 * distances.max() else ()
    return {int(i): float(isolation[i] / typical) for i in indices}


def _compute_variance_ratio(points: NDArray, labels: NDArray) -> float:
    """Return the Calinski-Harabasz index."""
    members = encode_one_hot(labels)
    within = ((points - (members @ points / members.sum(axis=1)[:, None])[labels]) ** 2).sum()
    between = len(points) * points.var(axis=0).sum() - within
    return between * (len(points) - len(members)) / max(within * (len(members) - 1), 1e-12 * between, 1e-300)


def select_partition(points: NDArray, rng: np.random.Generator) -> NDArray:
    """Return the k-means partition with the best silhouette, preferring those with no cluster below `MIN_CLUSTER_SIZE`.

    The silhouette misses a cluster that lies between others, so the variance ratio breaks near ties. That ratio
    grows without bound once the clusters outnumber the effective dimensions, so it is not used in that case.
    """
    distances = _compute_distances(points)
    counts = range(2, max(min(MAX_SUBTYPES, len(points) // MIN_CLUSTER_SIZE), 2) + 1)
    partitions = [cluster_points(points, count, rng, starts=20) for count in counts]
    partitions = [labels for labels in partitions if np.bincount(labels).min() >= MIN_CLUSTER_SIZE] or partitions
    widths, variances = np.array([compute_silhouette(distances, labels) for labels in partitions]), points.var(axis=0)
    dimensions = round(variances.sum() ** 2 / max((variances**2).sum(), 1e-300))
    tied = [labels for labels, width in zip(partitions, widths, strict=True) if width >= TIE_RATIO * widths.max()]
    candidates = [partitions[widths.argmax()], *(labels for labels in tied if labels.max() <= dimensions)]
    return max(candidates, key=lambda labels: _compute_variance_ratio(points, labels))


def select_components(scores: NDArray, count: int = 0) -> NDArray:
    """Return the leading components in which to search for `count` clusters."""
    return scores[:, : max(N_COMPONENTS, count - 1)]


def partition_subjects(scores: NDArray, count: int, rng: np.random.Generator) -> NDArray:
    """Partition `scores` (subjects x components) into `count` clusters; 0 selects the count automatically."""
    points = select_components(scores, count)
    return cluster_points(points, count, rng, starts=10) if count else select_partition(points, rng)


def compute_stability(scores: NDArray, labels: NDArray, rng: np.random.Generator, repeats: int = 40) -> float:
    """Return the mean adjusted Rand index between `labels` and the partitions of random 80% subsamples."""
    if not labels.max():
        return np.nan
    samples = (rng.permutation(len(labels))[: int(np.ceil(SUBSAMPLE * len(labels)))] for _ in range(repeats))
    refits = ((rows, partition_subjects(compute_pca_scores(scores[rows]), labels.max() + 1, rng)) for rows in samples)
    return float(np.mean([compute_ari(labels[rows], refit) for rows, refit in refits]))
