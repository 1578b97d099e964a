"""Bicluster coherence on the original values: the four measures of Castanho et al. (2022)."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.biclusters import Biclusters
from boldtile.engine.core.jit import kernel

NAMES = ("var", "msr", "smsr", "ve")

ZERO_TOLERANCE = 1e-12
"""A mean counts as zero below this many standard deviations of the block."""
CENTRED_TOLERANCE = 1e-4
"""The same for the RMS of all row or all column means: such data were centred, then saved with few digits."""


@kernel(inline="always")
def _has_zero_mean(means: NDArray, count: np.uint64, variance: float) -> bool:
    minimum, total = np.inf, 0.0
    for i in range(count):
        minimum, total = min(minimum, means[i] ** 2), total + means[i] ** 2
    return minimum <= ZERO_TOLERANCE**2 * variance or total <= CENTRED_TOLERANCE**2 * variance * float(count)


@kernel(fastmath={"contract"})
def _fill_metrics(data: NDArray, lists: tuple, signs: NDArray, lags: NDArray, cells: NDArray, table: NDArray) -> None:
    """Fill `table`, 4 x biclusters. `signs` and `lags` may be empty; `cells` is a buffer for the largest bicluster."""
    row_offsets, rows, column_offsets, columns = lists
    row_mean, row_scale = np.empty(data.shape[0]), np.empty(data.shape[0])
    column_mean, column_ratio, pattern = np.empty(data.shape[1]), np.empty(data.shape[1]), np.empty(data.shape[1])
    for k in range(table.shape[1]):
        top, left = np.uint64(row_offsets[k]), np.uint64(column_offsets[k])  # unsigned indices need no wrapping
        height, width = np.uint64(row_offsets[k + 1]) - top, np.uint64(column_offsets[k + 1]) - left
        for i in range(height):
            row = np.uint64(rows[top + i])
            sign, lag = signs[top + i] if len(signs) else 1, lags[top + i] if len(lags) else 0
            for j in range(width):
                cells[i * width + j] = sign * data[row, np.uint64(columns[left + j] + lag)]

        grand_mean = 0.0
        for j in range(width):
            column_mean[j] = pattern[j] = 0.0
        for i in range(height):
            total, constant = 0.0, True
            for j in range(width):
                total += cells[i * width + j]
                constant &= cells[i * width + j] == cells[i * width]
            mean, squares = total / width, 0.0
            for j in range(width):
                squares += (cells[i * width + j] - mean) ** 2
            scale = np.nan if constant else np.sqrt(width / squares)
            for j in range(width):
                column_mean[j] += cells[i * width + j]
                pattern[j] += (cells[i * width + j] - mean) * scale
            row_mean[i], row_scale[i] = mean, scale
            grand_mean += mean
        grand_mean /= height
        for j in range(width):
            column_mean[j] /= height
            pattern[j] /= height
            column_ratio[j] = grand_mean / column_mean[j]

        var = msr = smsr = ve = 0.0
        for i in range(height):
            mean, scale, inverse = row_mean[i], row_scale[i], 1.0 / row_mean[i]
            for j in range(width):
                cell = cells[i * width + j]
                var += (cell - grand_mean) ** 2
                msr += (cell - mean - (column_mean[j] - grand_mean)) ** 2
                smsr += (1.0 - cell * inverse * column_ratio[j]) ** 2
                ve += abs((cell - mean) * scale - pattern[j])
        weight = 1.0 / (height * width)
        if _has_zero_mean(row_mean, height, var * weight) or _has_zero_mean(column_mean, width, var * weight):
            smsr = np.nan
        table[0, k], table[1, k], table[2, k], table[3, k] = var * weight, msr * weight, smsr * weight, ve * weight


def compute_metrics(data: NDArray[np.float64], biclusters: Biclusters) -> dict[str, NDArray[np.float64]]:
    """Compute each bicluster's variance, mean squared residue, scaling mean squared residue and virtual error.

    `data` is regions x volumes; signs and lags are applied first. SMSR is NaN where a row's or a column's mean is
    zero up to rounding, as for centred regions over all volumes, and VE is NaN where a row is constant.
    """
    table = np.empty((len(NAMES), len(biclusters)))
    lists = biclusters.row_offsets, biclusters.rows, biclusters.column_offsets, biclusters.columns
    signs = np.empty(0, np.int8) if biclusters.signs is None else biclusters.signs
    lags = np.empty(0, np.int32) if biclusters.lags is None else biclusters.lags
    cells = np.empty((biclusters.n_rows * biclusters.n_columns).max(initial=0))
    _fill_metrics(np.ascontiguousarray(data, np.float64), lists, signs, lags, cells, table)
    table[np.isinf(table)] = np.nan
    return dict(zip(NAMES, table, strict=True))
