"""Vectorised filtering, sorting and lookup of biclusters."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.biclusters import Biclusters, Kind
from boldtile.engine.core.errors import InputError
from boldtile.engine.evaluation import verdicts
from boldtile.engine.evaluation.matching import compute_best_jaccard
from boldtile.engine.evaluation.overlap import select_distinct

METRICS = ("score", "p_transient", "p_coupled", "ve_ratio", "ve", "msr", "smsr", "var")
MEASURES = ("rank", "rows", "columns", "start", "verdict", "p", "p_task", "coupling_change", *METRICS)
MAX_DISTINCT = 200
"""The overlap filter stops at this count, because it compares each candidate with all earlier selections."""


@dataclass(frozen=True)
class Query:
    """Filter and sort criteria for biclusters."""

    ranges: tuple[tuple[str, float, float], ...] = ()
    """(measure, minimum, maximum), inclusive. NaN is in no range."""
    verdicts: tuple[int, ...] = ()
    """`Verdict` codes; empty selects all."""
    kind: Kind | None = None
    row: int | None = None
    column: int | None = None
    """Together with `row`, specifies a cell."""
    max_overlap: float | None = None
    """The maximum cell Jaccard index between a bicluster and any listed before it."""
    sort: str = "rank"
    descending: bool = False
    tie_order: tuple[int, ...] = ()
    """Indices that come first among ties, in this order."""


def get_measure(biclusters: Biclusters, name: str) -> NDArray:
    """Return measure `name` for each bicluster. `rows`, `columns` and `start` are in regions and volumes."""
    match name:
        case "rank":
            return np.arange(len(biclusters))
        case "rows":
            return biclusters.n_rows
        case "columns":
            return biclusters.n_columns
        case "start":
            return biclusters.columns[biclusters.column_offsets[:-1]]
        case "verdict":
            return verdicts.rank_verdicts(get_verdict_codes(biclusters))
        case "p":
            return _get_deciding_p(biclusters)
    if name not in MEASURES:
        raise InputError(f"There is no measure {name!r}. Choose one of {', '.join(MEASURES)}.")
    return biclusters.get_field(name)


@lru_cache(maxsize=4)
def _get_deciding_p(biclusters: Biclusters) -> NDArray[np.float64]:
    """Return the p-value on which each verdict rests; NaN for a state that follows head motion."""
    transient, coupled, task = map(biclusters.get_field, ("p_transient", "p_coupled", "p_task"))
    codes, kinds = get_verdict_codes(biclusters), biclusters.kinds
    uses_task = (codes == verdicts.Verdict.TASK) | (kinds == Kind.ACTIVATION)
    conditions = [codes == verdicts.Verdict.MOTION, uses_task, np.isnan(transient)]
    return np.select(conditions, [np.nan, task, coupled], transient)


@lru_cache(maxsize=4)
def get_verdict_codes(biclusters: Biclusters) -> NDArray:
    return verdicts.classify_biclusters(biclusters)


def _find_owners(offsets: NDArray, positions: NDArray) -> NDArray[np.intp]:
    return np.searchsorted(offsets, positions, side="right") - 1


def _mask_containing(offsets: NDArray, members: NDArray, index: int) -> NDArray[np.bool_]:
    mask = np.zeros(len(offsets) - 1, bool)
    mask[_find_owners(offsets, np.flatnonzero(members == index))] = True
    return mask


def mask_containing(biclusters: Biclusters, row: int | None = None, column: int | None = None) -> NDArray[np.bool_]:
    """Return a mask of the biclusters that contain region `row`, volume `column` or, given both, that cell.

    A row's lag shifts its cells, but not the bicluster's window, which is used if only `column` is given.
    """
    if row is None and column is None:
        return np.ones(len(biclusters), bool)
    if column is None:
        return _mask_containing(biclusters.row_offsets, biclusters.rows, row or 0)
    if row is None:
        return _mask_containing(biclusters.column_offsets, biclusters.columns, column)
    positions = np.flatnonzero(biclusters.rows == row)
    owners = _find_owners(biclusters.row_offsets, positions)
    lags = np.zeros(len(positions), int) if biclusters.lags is None else biclusters.lags[positions]
    mask = np.zeros(len(biclusters), bool)
    for lag in np.unique(lags).tolist():
        lagged = owners[lags == lag]
        mask[lagged] = mask_containing(biclusters, column=column - lag)[lagged]
    return mask


def _apply_filters(biclusters: Biclusters, query: Query) -> NDArray[np.bool_]:
    mask = mask_containing(biclusters, query.row, query.column)
    for name, minimum, maximum in query.ranges:
        values = get_measure(biclusters, name)
        mask &= (values >= minimum) & (values <= maximum)
    if query.verdicts:
        mask &= np.isin(get_verdict_codes(biclusters), query.verdicts)
    if query.kind is not None:
        mask &= biclusters.kinds == query.kind
    return mask


def _sort_indices(values: NDArray) -> NDArray[np.intp]:
    """Stable argsort with NaN last. Two unstable sorts are several times faster than numpy's stable one."""
    values = np.where(np.isnan(values), np.inf, values)
    order = np.argsort(values)
    ranked = values[order]
    ties = np.cumsum(np.r_[False, ranked[1:] != ranked[:-1]][: len(order)])
    return np.sort(ties << 32 | order) & 0xFFFFFFFF


def _drop_overlapping(biclusters: Biclusters, order: NDArray, max_overlap: float) -> NDArray:
    """Filter growing prefixes of `order`: the first few thousand biclusters usually suffice."""
    count = 10 * MAX_DISTINCT
    while True:
        selected = select_distinct(biclusters.take(order[:count]), max_overlap, MAX_DISTINCT)
        if len(selected) == MAX_DISTINCT or count >= len(order):
            return order[selected]
        count *= 8


@lru_cache(maxsize=4)
def run_query(biclusters: Biclusters, query: Query) -> NDArray[np.intp]:
    """Return the indices matching `query` in its order, ties by rank and NaN last. Cached: do not modify."""
    order = np.flatnonzero(_apply_filters(biclusters, query))
    if query.tie_order:
        leading = np.array([*dict.fromkeys(query.tie_order)], np.intp)
        order = np.r_[leading[np.isin(leading, order)], order[~np.isin(order, leading)]]
    if query.sort != "rank" or query.descending or query.tie_order:
        values = get_measure(biclusters, query.sort)[order].astype(float)
        order = order[_sort_indices(-values if query.descending else values)]
    return order if query.max_overlap is None else _drop_overlapping(biclusters, order, query.max_overlap)


@lru_cache(maxsize=4)
def _count_members(biclusters: Biclusters, of_rows: bool, length: int, mask_bytes: bytes) -> NDArray[np.intp]:
    """Cached, because every change of selection repeats the call."""
    offsets = biclusters.row_offsets if of_rows else biclusters.column_offsets
    members, sizes = biclusters.rows if of_rows else biclusters.columns, np.diff(offsets)
    mask, first, stop = np.frombuffer(mask_bytes, bool), members[offsets[:-1]], members[offsets[1:] - 1] + 1
    # A contiguous range is counted from its two ends.
    contiguous, sparse = mask & (stop - first == sizes), mask & (stop - first != sizes)
    changes = np.bincount(first[contiguous], minlength=length + 1) - np.bincount(stop[contiguous], minlength=length + 1)
    counts = np.cumsum(changes[:length])
    if sparse.any():
        counts += np.bincount(members[np.repeat(sparse, sizes)], minlength=length)
    return counts


def _encode_mask(biclusters: Biclusters, among: NDArray | None) -> bytes:
    mask = np.zeros(len(biclusters), bool)
    mask[slice(None) if among is None else among] = True
    return mask.tobytes()


def count_per_region(biclusters: Biclusters, n_regions: int, among: NDArray | None = None) -> NDArray[np.intp]:
    """Count the biclusters (all, or the indices `among`) that contain each region. Cached: do not modify."""
    return _count_members(biclusters, True, n_regions, _encode_mask(biclusters, among))


def count_per_volume(biclusters: Biclusters, n_volumes: int, among: NDArray | None = None) -> NDArray[np.intp]:
    """As `count_per_region`, for each volume."""
    return _count_members(biclusters, False, n_volumes, _encode_mask(biclusters, among))


def find_best_match(biclusters: Biclusters, rows: list[int], columns: NDArray | None) -> tuple[int, float] | None:
    """Return the closest bicluster's index and Jaccard index: over cells, or over `rows` if `columns` is None."""
    if columns is None:
        n = len(biclusters)
        biclusters = replace(biclusters, column_offsets=np.arange(n + 1), columns=np.zeros(n, np.int32))
    block = Biclusters.from_lists([sorted(rows)], [[0] if columns is None else columns])
    jaccard = compute_best_jaccard(biclusters, block)[0]
    return (int(jaccard.argmax()), float(jaccard.max())) if jaccard.any() else None
