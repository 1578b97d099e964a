"""Steady networks: compact groups of regions that covary throughout the scan."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.evaluation.normalisation import normalise_rows

MAX_NETWORKS = 12
CORE_NEIGHBOURS = 2
MIN_CORE_RATIO = 0.7
"""The minimum mean correlation of a new member with its network, relative to that of the network's core."""
BLOCK_ROWS = 512


def _remove_global_signal(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Attenuate the global signal, which would link all networks. With under 40 regions it is itself a network."""
    mean = rows.mean(axis=0)
    projections = rows @ mean
    lower_quartile = np.interp((len(rows) - 1) / 4, np.arange(len(rows)), np.sort(projections))  # np.quantile is slow
    if len(rows) < 40 or lower_quartile < 0.3 * (mean @ mean):
        return rows
    return normalise_rows(rows - np.outer(np.float32(0.9) * projections / max(mean @ mean, 1e-12), mean), 1)


@kernel(fastmath=True)
def _score_hubs(correlations: NDArray, first_row: int) -> NDArray:
    """Sum each row's correlations to the eighth power, so that only its strongest correlations contribute.

    The diagonal is left out: its rounding error would exceed the sum of weak correlations.
    """
    scores = np.empty(len(correlations), np.float32)
    for i in range(len(scores)):
        total = np.float32(0)
        for j in range(correlations.shape[1]):
            total += correlations[i, j] ** 8 if j != first_row + i else np.float32(0)
        scores[i] = total
    return scores


@kernel(fastmath=True)
def _grow_network(
    rows: NDArray, gram: NDArray, hub: int, free: NDArray, min_rows: int, max_rows: int, floor: float, signs: NDArray
) -> None:
    """Grow a network from `hub`, repeatedly adding the `free` region with the highest mean correlation to it.

    `gram` has the first rows of the correlation matrix; the others are computed as needed.
    """
    sums = np.zeros(len(rows), np.float32)
    newest, core = hub, 0.0
    signs[hub] = 1
    for size in range(1, max_rows):
        best, best_sum = -1, 0.0
        for j in range(len(rows)):
            if free[j] and not signs[j]:
                product = gram[newest, j] if newest < len(gram) else np.float32(0)
                for t in range(0 if newest < len(gram) else rows.shape[1]):
                    product += rows[j, t] * rows[newest, t]
                sums[j] += signs[newest] * product
                # Penalise negative correlations: removing the global signal creates many.
                if max(sums[j], -0.85 * sums[j]) > best_sum:
                    best, best_sum = j, max(sums[j], -0.85 * sums[j])
        if size <= CORE_NEIGHBOURS:
            core = best_sum / size if size == 1 else (core + best_sum / size) / 2
        if best < 0 or (size >= min_rows and best_sum / size < max(MIN_CORE_RATIO * core, floor / size**0.5)):
            return
        signs[best], newest = (1 if sums[best] > 0 else -1), best


def find_networks(values: NDArray[np.float32], n_samples: float, min_rows: int) -> NDArray[np.int8]:
    """Return disjoint networks as networks x regions: +1 or -1 for a member, else 0."""
    rows = _remove_global_signal(normalise_rows(values, 1))
    gram = rows[:BLOCK_ROWS] @ rows.T
    blocks = (_score_hubs(rows[i : i + BLOCK_ROWS] @ rows.T, i) for i in range(BLOCK_ROWS, len(rows), BLOCK_ROWS))
    hub_scores = np.concatenate([_score_hubs(gram, 0), *blocks])
    free = np.ones(len(rows), bool)
    networks: list[NDArray[np.int8]] = []
    max_rows = max(min_rows, min(max(12, len(rows) // 6), 60))
    for hub in np.argsort(-hub_scores, kind="stable"):
        if len(networks) == MAX_NETWORKS:
            break
        if free[hub]:
            signs = np.zeros(len(rows), np.int8)
            _grow_network(rows, gram, hub, free, min_rows, max_rows, 3 / max(n_samples, 1) ** 0.5, signs)
            free &= signs == 0
            networks.append(signs)
    return np.array(networks)
