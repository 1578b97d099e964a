"""Greedy removal of overlapping biclusters from a ranked list."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.biclusters import Biclusters, compute_offsets
from boldtile.engine.core.jit import kernel


@kernel
def _fill_distinct(lists: tuple, is_member: NDArray, starts: NDArray, max_jaccard: float, selected: NDArray) -> int:
    """Fill `selected` and return the count. Each column lists its selected biclusters from its offset in `starts`."""
    row_offsets, rows, column_offsets, columns = lists
    owners, ends = np.empty(starts[-1], np.int32), starts.copy()
    shared_columns, touched = np.zeros(len(selected), np.int32), np.empty(len(selected), np.int32)
    areas = np.empty(len(selected), np.int64)
    count = 0
    for k in range(len(row_offsets) - 1):
        if count == len(selected):
            break
        n_touched = 0
        for j in range(column_offsets[k], column_offsets[k + 1]):
            for position in range(starts[columns[j]], ends[columns[j]]):
                other = owners[position]
                if shared_columns[other] == 0:
                    touched[n_touched] = other
                    n_touched += 1
                shared_columns[other] += 1

        height = row_offsets[k + 1] - row_offsets[k]
        area = height * (column_offsets[k + 1] - column_offsets[k])
        for i in range(row_offsets[k], row_offsets[k + 1]):
            is_member[rows[i]] = 1
        is_distinct = True
        for other in touched[:n_touched]:
            width, shared_columns[other] = shared_columns[other], 0
            if is_distinct and height * width > max_jaccard * max(area, areas[other]):
                shared = 0
                for i in range(row_offsets[selected[other]], row_offsets[selected[other] + 1]):
                    shared += is_member[rows[i]] * width
                is_distinct = shared <= max_jaccard * (area + areas[other] - shared)
        for i in range(row_offsets[k], row_offsets[k + 1]):
            is_member[rows[i]] = 0

        if is_distinct:
            for j in range(column_offsets[k], column_offsets[k + 1]):
                owners[ends[columns[j]]] = count
                ends[columns[j]] += 1
            selected[count], areas[count] = k, area
            count += 1
    return count


def select_distinct(biclusters: Biclusters, max_jaccard: float = 0.25, limit: int | None = None) -> NDArray[np.int64]:
    """Select, in order, the indices whose cell Jaccard index with every earlier selection is at most `max_jaccard`.

    Stops after `limit` selections. Cells are rows x columns: lags are not applied.
    """
    selected = np.empty(len(biclusters) if limit is None else min(limit, len(biclusters)), np.int64)
    n_columns = biclusters.columns.max(initial=0) + 1
    use_limit = len(selected) * int(n_columns) < len(biclusters.columns)
    capacities = np.full(n_columns, len(selected)) if use_limit else np.bincount(biclusters.columns)
    lists = biclusters.row_offsets, biclusters.rows, biclusters.column_offsets, biclusters.columns
    is_member = np.zeros(biclusters.rows.max(initial=0) + 1, np.int8)
    return selected[: _fill_distinct(lists, is_member, compute_offsets(capacities), float(max_jaccard), selected)]
