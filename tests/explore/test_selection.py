import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.core.model import Biclusters, Kind
from boldtile.engine.evaluation import selection, verdicts
from boldtile.engine.evaluation.selection import Query

ROWS, COLUMNS = 6, 10
seeds = st.integers(0, 10**6)


def make_random_biclusters(seed):
    """Use few distinct values, so that there are ties and NaNs."""
    rng = np.random.default_rng(seed)
    n = rng.integers(0, 14)
    rows = [np.sort(rng.choice(ROWS, rng.integers(1, 5), replace=False)) for _ in range(n)]
    columns = [np.sort(rng.choice(COLUMNS - 2, rng.integers(1, 6), replace=False)) for _ in range(n)]
    lags = [rng.integers(0, 3, len(members)) for members in rows] if seed % 2 else None
    fields = {name: rng.choice([0.01, 0.3, 0.9, np.nan], n) for name in ("score", "p_transient", "p_coupled")}
    fields |= {"state": rng.choice([0, np.nan, np.nan], n), "activation": rng.integers(0, 2, n)}
    return Biclusters.from_lists(
        rows, columns, lags=lags, steady=rng.integers(0, 2, n), quiet=rng.random(n) < 0.4, **fields
    )


def get_cells(biclusters, k):
    return {
        (r, c + lag)
        for r, lag in zip(biclusters.get_rows(k), biclusters.get_lags(k), strict=True)
        for c in biclusters.get_columns(k)
    }


def get_measure(biclusters, k, name):
    return {
        "rank": k,
        "rows": len(biclusters.get_rows(k)),
        "columns": len(biclusters.get_columns(k)),
        "start": biclusters.get_columns(k)[0],
        "verdict": verdicts.RANKED[::-1].index(verdicts.classify_biclusters(biclusters)[k]),
        "score": biclusters.get_field("score")[k],
    }[name]


def list_naively(biclusters, query):
    def is_match(k):
        members = get_cells(biclusters, k) if query.row is not None else {(None, c) for c in biclusters.get_columns(k)}
        return (
            any(query.row == r and query.column in (None, c) for r, c in members)
            and all(low <= get_measure(biclusters, k, name) <= high for name, low, high in query.ranges)
            and (not query.verdicts or verdicts.classify_biclusters(biclusters)[k] in query.verdicts)
            and query.kind in (None, biclusters.kinds[k])
        )

    def get_sort_key(k):
        value = get_measure(biclusters, k, query.sort)
        priority = query.tie_order.index(k) if k in query.tie_order else math.inf
        return (math.inf if math.isnan(value) else -value if query.descending else value), priority, k

    return sorted(filter(is_match, range(len(biclusters))), key=get_sort_key)


measures = st.sampled_from(["rank", "rows", "columns", "start", "verdict", "score"])
queries = st.builds(
    Query,
    ranges=st.lists(st.tuples(measures, st.integers(0, 2), st.integers(1, 9)), max_size=1).map(tuple),
    verdicts=st.lists(st.integers(0, 5), max_size=2).map(tuple),
    kind=st.none() | st.sampled_from(Kind),
    sort=measures,
    descending=st.booleans(),
    tie_order=st.lists(st.integers(0, 9), max_size=3).map(tuple),
)


@given(seeds, queries)
def test_filtering_and_sorting_match_a_naive_loop(seed, query):
    biclusters = make_random_biclusters(seed)
    assert selection.run_query(biclusters, query).tolist() == list_naively(biclusters, query)


@given(seeds)
def test_a_lookup_finds_the_biclusters_that_contain_a_row_a_column_or_a_cell(seed):
    biclusters = make_random_biclusters(seed)
    for row in (None, *range(ROWS)):
        for column in (None, *range(COLUMNS)):
            query = Query(row=row, column=column)
            assert selection.run_query(biclusters, query).tolist() == list_naively(biclusters, query)


@given(seeds, st.sampled_from([0.0, 0.1, 0.5]))
def test_the_overlap_filter_follows_the_sort_order(seed, max_overlap):
    biclusters, expected = make_random_biclusters(2 * seed), []
    for k in list_naively(biclusters, Query(sort="rows", descending=True)):
        candidate = get_cells(biclusters, k)
        if all(
            len(candidate & get_cells(biclusters, j)) / len(candidate | get_cells(biclusters, j)) <= max_overlap
            for j in expected
        ):
            expected.append(k)
    assert (
        selection.run_query(biclusters, Query(max_overlap=max_overlap, sort="rows", descending=True)).tolist()
        == expected
    )


@given(seeds)
def test_counts_cover_the_listed_biclusters_only(seed):
    biclusters = make_random_biclusters(seed)
    indices = np.arange(len(biclusters))[::-2]
    regions = [sum(row in biclusters.get_rows(k) for k in indices) for row in range(ROWS)]
    volumes = [sum(column in biclusters.get_columns(k) for k in indices) for column in range(COLUMNS)]
    assert selection.count_per_region(biclusters, ROWS, indices).tolist() == regions
    assert selection.count_per_volume(biclusters, COLUMNS, indices).tolist() == volumes


def test_the_best_match_shares_cells_within_a_scan_and_regions_between_scans():
    biclusters = Biclusters.from_lists([[0, 1, 2], [0, 1]], [[7, 8], [1, 2]])
    assert selection.find_best_match(biclusters, [2, 1, 0], np.array([1, 2])) == (1, pytest.approx(4 / 6))
    assert selection.find_best_match(biclusters, [2, 1, 0], None) == (0, 1.0)
    assert selection.find_best_match(biclusters, [5], None) is None
    assert selection.find_best_match(Biclusters.from_lists(), [5], None) is None


def test_preferred_indices_break_ties_in_their_order():
    identical = Biclusters.from_lists([[0, 1]] * 4, [[0, 1]] * 4)
    assert selection.run_query(identical, selection.Query(sort="verdict", tie_order=(3, 1))).tolist() == [3, 1, 0, 2]
