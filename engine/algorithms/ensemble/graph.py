"""The similarity graph of biclusters, thresholded against random ones, and its Louvain communities."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.biclusters import Biclusters
from boldtile.engine.evaluation.matching import count_shared_cells

N_NULL_SETS = 5
THRESHOLDS = np.arange(1, 101) / 100


def compute_similarities(biclusters: Biclusters, measure: str) -> NDArray[np.float64]:
    """Return the pairwise similarities, from 0 to 1, with 0 on the diagonal."""
    shared = count_shared_cells(biclusters, biclusters).astype(float)
    a = np.diag(shared)[:, None].copy()
    b = a.T
    np.fill_diagonal(shared, 0)
    if measure == "fowlkes-mallows":
        both, only_a, only_b = (cells * (cells - 1) / 2 for cells in (shared, a - shared, b - shared))
        return both / np.sqrt(np.maximum(1, (both + only_a) * (both + only_b)))
    if measure == "jaccard":
        return shared / (a + b - shared)
    return shared / (np.minimum(a, b) if measure == "overlap" else (a + b) / 2)


def _randomise(biclusters: Biclusters, shape: tuple[int, ...], rng: np.random.Generator) -> Biclusters:
    """Return biclusters of the same sizes on random rows and columns."""
    rows = rng.permuted(np.arange(shape[0]) < biclusters.n_rows[:, None], axis=1)
    columns = rng.permuted(np.arange(shape[1]) < biclusters.n_columns[:, None], axis=1)
    return Biclusters.from_masks(rows, columns)


def _count_edges(similarity: NDArray) -> NDArray:
    """Count the pairs at or above each of `THRESHOLDS`."""
    ordered = np.sort(similarity[similarity >= THRESHOLDS[0]])
    return (len(ordered) - np.searchsorted(ordered, THRESHOLDS)) / 2


def build_graph(biclusters: Biclusters, shape: tuple[int, ...], measure: str, rng: np.random.Generator) -> NDArray:
    """Return the similarities, zeroed below the threshold that maximises the ratio of observed to null edges."""
    observed = compute_similarities(biclusters, measure)
    null = [_count_edges(compute_similarities(_randomise(biclusters, shape, rng), measure)) for _ in range(N_NULL_SETS)]
    threshold = THRESHOLDS[np.argmax((_count_edges(observed) + 1) / (np.mean(null, axis=0) + 1))]
    return observed * (observed >= threshold)


def _move_nodes(weights: NDArray) -> NDArray[np.intp]:
    """Move each node to the neighbouring community that raises modularity most, until none moves."""
    labels, degrees = np.arange(len(weights)), weights.sum(axis=1)
    totals, total_degree = degrees.copy(), degrees.sum()
    moved = True
    while moved:
        moved = False
        for node in np.flatnonzero(degrees):
            current = labels[node]
            totals[current] -= degrees[node]
            link_weights = np.bincount(labels, weights[node], len(labels))
            link_weights[current] -= weights[node, node]
            gains = link_weights - totals * (degrees[node] / total_degree)
            best = np.where(link_weights > 0, gains, -np.inf).argmax()
            if link_weights[best] > 0 and gains[best] > gains[current] + 1e-12:
                labels[node], moved = best, True
            totals[labels[node]] += degrees[node]
    return np.unique(labels, return_inverse=True)[1]


def detect_communities(weights: NDArray) -> NDArray[np.intp]:
    """Return the Louvain community of each node of the symmetric matrix `weights`."""
    labels = np.arange(len(weights))
    while len(weights) and (level := _move_nodes(weights)).max() + 1 < len(weights):
        members = (level == np.arange(level.max() + 1)[:, None]).astype(float)
        labels, weights = level[labels], members @ weights @ members.T
    return labels
