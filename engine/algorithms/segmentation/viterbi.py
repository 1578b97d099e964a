"""Decoding of the best state sequence under a constant switch penalty."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel


@kernel
def decode_labels(scores: NDArray[np.float64], penalties: NDArray[np.float64]) -> tuple[NDArray[np.int64], float]:
    """Maximise the sum of `scores[t, label]` (volumes x states), less `penalties[t]` for a switch into volume t."""
    n_volumes, n_states = scores.shape
    totals, previous = np.zeros(n_states), np.empty((n_volumes, n_states), np.int16)
    best = 0
    for t in range(n_volumes):
        leader, switched = best, totals[best] - penalties[t]
        for k in range(n_states):
            previous[t, k] = k if totals[k] >= switched else leader
            totals[k] = max(totals[k], switched) + scores[t, k]
            if k == 0 or totals[k] > totals[best]:
                best = k
    labels, total = np.empty(n_volumes, np.int64), totals[best]
    for t in range(n_volumes - 1, -1, -1):
        labels[t] = best
        best = previous[t, best]
    return labels, total
