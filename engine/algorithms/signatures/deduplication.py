"""Deduplication of ISA results by the correlation of their scores."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.preprocessing.scaling import compute_z_scores

BATCH_SIZE = 256


def find_unique_signatures(row_scores: NDArray, column_scores: NDArray, limit: float) -> NDArray[np.bool_]:
    """Mask the results with no earlier one, retained or not, whose row and column |correlations| reach `limit`."""
    vectors = [compute_z_scores(scores) for scores in (row_scores, column_scores)]
    is_unique = np.ones(len(row_scores), bool)
    for start in range(0, len(is_unique), BATCH_SIZE):
        stop = start + BATCH_SIZE
        rows, columns = (np.abs(z[start:stop] @ z[:stop].T) >= (limit - 1e-5) * z.shape[1] for z in vectors)
        is_unique[start:stop] = ~np.tril(rows & columns, start - 1).any(axis=1)
    return is_unique
