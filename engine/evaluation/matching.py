"""Similarity of two sets of biclusters, by shared cells. Signs and lags are ignored."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.biclusters import Biclusters, compute_offsets
from boldtile.engine.core.jit import kernel

PAIRS_PER_BATCH = 2**21

InvertedIndex = tuple[NDArray[np.int64], NDArray[np.int32]]
"""For each row (or column), the biclusters that contain it, as offsets and a flat list."""


def _build_index(offsets: NDArray, members: NDArray, size: int) -> InvertedIndex:
    owners = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
    return compute_offsets(np.bincount(members, minlength=size)), owners[np.argsort(members, kind="stable")]


@kernel
def _count_shared(members: NDArray, index: InvertedIndex, counts: NDArray) -> None:
    offsets, owners = index
    for k in range(len(counts)):
        counts[k] = 0
    for member in members:
        for position in range(offsets[member], offsets[member + 1]):
            counts[owners[position]] += 1


@kernel
def _compare(many: tuple, by_row: InvertedIndex, by_column: InvertedIndex, areas: NDArray, shared: NDArray) -> tuple:
    """Return the best Jaccard index of each of `many`, and of each indexed bicluster. Fill `shared` if it has rows."""
    row_offsets, rows, column_offsets, columns = many
    best_of_many, best_of_few = np.zeros(len(row_offsets) - 1), np.zeros(len(areas))
    common_rows, common_columns = np.empty(len(areas), np.int64), np.empty(len(areas), np.int64)
    for a in range(len(best_of_many)):
        a_rows = rows[row_offsets[a] : row_offsets[a + 1]]
        a_columns = columns[column_offsets[a] : column_offsets[a + 1]]
        _count_shared(a_rows, by_row, common_rows)
        _count_shared(a_columns, by_column, common_columns)
        for b in range(len(areas)):
            cells = common_rows[b] * common_columns[b]
            if cells:
                jaccard = cells / (len(a_rows) * len(a_columns) + areas[b] - cells)
                best_of_many[a], best_of_few[b] = max(best_of_many[a], jaccard), max(best_of_few[b], jaccard)
                if len(shared):
                    shared[a, b] = cells
    return best_of_many, best_of_few


def _get_shape(a: Biclusters, b: Biclusters) -> tuple[int, int]:
    """Return the shape of the smallest matrix that contains both sets."""
    last_row = max(a.rows.max(initial=0), b.rows.max(initial=0))
    return 1 + int(last_row), 1 + int(max(a.columns.max(initial=0), b.columns.max(initial=0)))


def _compare_sets(many: Biclusters, few: Biclusters, shared: NDArray[np.int32]) -> tuple[NDArray, NDArray]:
    n_rows, n_columns = _get_shape(many, few)
    by_row = _build_index(few.row_offsets, few.rows, n_rows)
    by_column = _build_index(few.column_offsets, few.columns, n_columns)
    lists = many.row_offsets, many.rows, many.column_offsets, many.columns
    return _compare(lists, by_row, by_column, few.n_rows * few.n_columns, shared)


def count_shared_cells(a: Biclusters, b: Biclusters) -> NDArray[np.int32]:
    """Count the cells common to each pair: len(a) x len(b)."""
    if len(a) < len(b):
        return count_shared_cells(b, a).T
    shared = np.zeros((len(a), len(b)), np.int32)
    _compare_sets(a, b, shared)
    return shared


def compute_best_jaccard(a: Biclusters, b: Biclusters) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the best Jaccard index of each of `a` with any of `b`, and vice versa, without storing all pairs."""
    if len(a) < len(b):
        return compute_best_jaccard(b, a)[::-1]
    return _compare_sets(a, b, np.zeros((0, 0), np.int32))


def compute_recovery(predicted: Biclusters, truth: Biclusters) -> float:
    """Average, over `truth`, the best Jaccard index with any of `predicted`. NaN if `truth` is empty."""
    return float(compute_best_jaccard(predicted, truth)[1].mean()) if len(truth) else np.nan


def compute_relevance(predicted: Biclusters, truth: Biclusters) -> float:
    """Average, over `predicted`, the best Jaccard index with any of `truth`. NaN if `predicted` is empty."""
    return compute_recovery(truth, predicted)


def _solve_assignment(a: Biclusters, b: Biclusters) -> float:
    """Return the largest sum of shared cells over one-to-one assignments."""
    from scipy.optimize import linear_sum_assignment

    many, few = (a, b) if len(a) >= len(b) else (b, a)
    if not len(few):
        return 0.0
    # Each of `few` is assigned one of its len(few) best matches, so the others are discarded batch by batch.
    batch_size = max(len(few), PAIRS_PER_BATCH // len(few))
    weights, floor = np.zeros((0, len(few))), np.zeros(len(few))
    for start in range(0, len(many), batch_size):
        shared = count_shared_cells(many.take(slice(start, start + batch_size)), few)
        weights = np.vstack([weights, shared[(shared > floor).any(axis=1)]])
        if len(weights) > len(few):
            best = np.argpartition(-weights, len(few) - 1, axis=0)[: len(few)]
            floor = np.take_along_axis(weights, best, axis=0).min(axis=0)
            weights = weights[np.unique(best)]
    return float(weights[linear_sum_assignment(weights, maximize=True)].sum())


@kernel
def _count_coverage(lists: tuple, shape: tuple[int, int]) -> NDArray[np.int32]:
    """Count the biclusters that contain each cell. `shape` must be large enough for all of them."""
    (row_offsets, rows, column_offsets, columns), counts = lists, np.zeros(shape, np.int32)
    for k in range(len(row_offsets) - 1):
        for row in rows[row_offsets[k] : row_offsets[k + 1]]:
            for column in columns[column_offsets[k] : column_offsets[k + 1]]:
                counts[row, column] += 1
    return counts


def compute_clustering_error(predicted: Biclusters, truth: Biclusters) -> float:
    """Return the fraction of covered cells unmatched by the best one-to-one assignment: 0 is best, 1 worst."""
    shape = _get_shape(predicted, truth)
    counts = [_count_coverage((b.row_offsets, b.rows, b.column_offsets, b.columns), shape) for b in (predicted, truth)]
    union = int(np.maximum(*counts).sum())
    return 1 - _solve_assignment(predicted, truth) / union if union else np.nan
