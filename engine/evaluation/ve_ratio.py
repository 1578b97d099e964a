"""Size-adjusted virtual error: each bicluster's VE divided by the median VE of random blocks of its shape."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.biclusters import compute_offsets
from boldtile.engine.core.jit import kernel
from boldtile.engine.core.model import Biclusters, Scan
from boldtile.engine.evaluation.metrics import compute_metrics

MAX_EXACT_SIDE = 32
"""Longer sides are rounded down to steps of 10%, over which the VE of random blocks hardly changes."""
CELLS_PER_SHAPE = 8_000
MIN_DRAWS, MAX_DRAWS = 5, 101


def _round_sides(sides: NDArray[np.int64]) -> NDArray[np.int64]:
    steps = np.unique(np.r_[np.arange(MAX_EXACT_SIDE), (MAX_EXACT_SIDE * 1.1 ** np.arange(120)).astype(np.int64)])
    return steps[np.searchsorted(steps, sides, side="right") - 1]


@kernel
def _sample_indices(n_choices: int, offsets: NDArray, consecutive: NDArray, uniform: NDArray) -> NDArray:
    """Sample concatenated lists of distinct indices below `n_choices`, using one `uniform` value per index."""
    indices, pool = np.empty(offsets[-1], np.int32), np.arange(n_choices)
    for k in range(len(consecutive)):
        start, size = offsets[k], offsets[k + 1] - offsets[k]
        for i in range(size):
            if consecutive[k]:
                indices[start + i] = int(uniform[start] * (n_choices - size + 1)) + i
            else:
                other = i + int(uniform[start + i] * (n_choices - i))
                pool[i], pool[other] = pool[other], pool[i]
                indices[start + i] = pool[i]
    return indices


def compute_ve_ratios(scan: Scan, biclusters: Biclusters, seed: int) -> NDArray[np.float64]:
    """Compute the ratios, NaN where the median is 0. Random blocks are consecutive in time if the bicluster is."""
    volumes = np.flatnonzero(~scan.censored)
    varying = np.flatnonzero(np.ptp(scan.data, axis=1) > 0)
    if not (len(biclusters) and len(volumes) and len(varying)):
        return np.full(len(biclusters), np.nan)
    ve = biclusters.fields["ve"] if "ve" in biclusters.fields else compute_metrics(scan.data, biclusters)["ve"]
    offsets = biclusters.column_offsets
    consecutive = biclusters.columns[offsets[1:] - 1] - biclusters.columns[offsets[:-1]] < biclusters.n_columns
    heights = _round_sides(np.minimum(biclusters.n_rows, len(varying)))
    widths = _round_sides(np.minimum(biclusters.n_columns, len(volumes)))
    keys, shape_indices = np.unique((heights << 32) + (widths << 1) + consecutive, return_inverse=True)
    heights, widths = keys >> 32, (keys & 0xFFFFFFFF) >> 1
    draws = np.clip(CELLS_PER_SHAPE // (heights * widths), MIN_DRAWS, MAX_DRAWS) | 1

    rng = np.random.default_rng(seed)
    row_offsets, column_offsets = compute_offsets(heights.repeat(draws)), compute_offsets(widths.repeat(draws))
    rows = _sample_indices(len(varying), row_offsets, np.zeros(draws.sum(), bool), rng.random(row_offsets[-1]))
    is_consecutive = (keys % 2 == 1).repeat(draws)
    columns = _sample_indices(len(volumes), column_offsets, is_consecutive, rng.random(column_offsets[-1]))
    blocks = Biclusters(row_offsets, varying[rows], column_offsets, volumes[columns])
    random_ve = compute_metrics(scan.data, blocks)["ve"]
    sorted_ve = random_ve[np.lexsort((random_ve, np.arange(len(keys)).repeat(draws)))]
    medians = sorted_ve[compute_offsets(draws)[:-1] + draws // 2]
    return ve / np.where(medians > 1e-9, medians, np.nan)[shape_indices]
