from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.cases import load_input_matrix
from boldtile.engine.algorithms import bimax
from boldtile.engine.tasks.precompilation import precompile_kernels
from tests.patterns import naive
from tests.patterns.helpers import (
    draw_symbol_matrix,
    filter_blocks,
    list_blocks,
    load_reference,
    parse_digits,
    run_algorithm,
)
from tests.support.inputs import simulate_ar1

WORST_CASE = 1 - np.eye(30)


def compute_areas(biclusters):
    return (biclusters.n_rows * biclusters.n_columns).tolist()


def assert_maximal(biclusters, active):
    for rows, columns in list_blocks(biclusters):
        assert tuple(np.flatnonzero(active[:, columns].all(axis=1))) == rows
        assert tuple(np.flatnonzero(active[rows, :].all(axis=0))) == columns


def test_the_worked_example():
    biclusters = run_algorithm("bimax", parse_digits(["1100", "1110", "0110"])).biclusters
    assert sorted(list_blocks(biclusters)) == [((0, 1), (0, 1)), ((1, 2), (1, 2))]


@given(draw_symbol_matrix(max_rows=10, max_columns=8), st.integers(1, 3), st.integers(1, 3))
def test_it_matches_the_naive_implementation_with_the_largest_first(symbols, min_rows, min_columns):
    biclusters = run_algorithm("bimax", symbols, threshold=0.5, min_rows=min_rows, min_columns=min_columns).biclusters
    assert sorted(list_blocks(biclusters)) == filter_blocks(naive.find_bimax(symbols > 0), min_rows, min_columns)
    assert compute_areas(biclusters) == sorted(compute_areas(biclusters), reverse=True)


@pytest.mark.parametrize(
    ("name", "scan", "values"),
    [
        ("second001", "001", {}),
        ("second002", "002", {}),
        ("third1_thr1.5", "sub1", {"threshold": 1.5}),
        ("third2_thr1.5", "sub2", {"threshold": 1.5}),
        ("third1_minrows80", "sub1", {"min_rows": 80}),
        ("third2_minrows80", "sub2", {"min_rows": 80}),
    ],
)
def test_it_returns_the_reference_sets(shared, name, scan, values):
    expected = load_reference(shared, f"bimax_{name}")
    result, active = (
        run_algorithm("bimax", load_input_matrix(scan), "study", **values),
        parse_digits(expected["matrix"]) == 1,
    )
    rows_by_columns = {columns: rows for rows, columns in list_blocks(result.biclusters)}
    assert result.complete and len(result.biclusters) == len(expected["biclusters"])
    for bicluster in expected["biclusters"]:
        assert rows_by_columns[tuple(bicluster["cols"])] == tuple(
            np.flatnonzero(active[:, bicluster["cols"]].all(axis=1)).tolist()
        )


def test_the_default_lists_a_real_scan_in_full(shared):
    result = run_algorithm("bimax", load_input_matrix("sub1"))
    assert result.complete and not result.notes and len(result.biclusters)


@pytest.mark.parametrize("max_enumerated", [bimax.MAX_ENUMERATED, 0], ids=["full enumeration", "local search"])
@pytest.mark.parametrize(("shape", "z", "min_rows"), [((40, 40), -0.3, 2), ((70, 130), 0.6, 2), ((130, 70), 0.4, 9)])
def test_a_cap_keeps_the_largest(max_enumerated, shape, z, min_rows, monkeypatch):
    data = simulate_ar1(*shape)
    complete = run_algorithm("bimax", data, threshold=z, min_rows=min_rows)
    assert complete.complete and len(complete.biclusters) > 2 * bimax.MIN_POOL_SIZE
    monkeypatch.setattr(bimax, "MAX_ENUMERATED", max_enumerated)
    capped = run_algorithm("bimax", data, threshold=z, min_rows=min_rows, max_results=1_000)
    assert compute_areas(capped.biclusters) == compute_areas(complete.biclusters)[:1_000]
    assert len(set(list_blocks(capped.biclusters))) == 1_000
    assert_maximal(capped.biclusters, data > z)
    assert not capped.complete and "largest" in capped.notes[0].text


def test_a_billion_biclusters_stop_at_the_cap_with_the_largest():
    result = run_algorithm("bimax", WORST_CASE)
    assert not result.complete and "cut short" in result.notes[0].text
    assert compute_areas(result.biclusters) == [15 * 15] * bimax.MIN_POOL_SIZE


def test_the_time_limit_stops_it():
    result = run_algorithm("bimax", WORST_CASE, max_results=20_000_000, max_work=10**7, max_seconds=0.001)
    assert not result.complete and "max_seconds" in result.notes[0].text
    assert_maximal(result.biclusters.take(slice(100)), WORST_CASE > 0)


def test_precompilation_runs_the_local_search(monkeypatch):
    monkeypatch.setattr(bimax, "find_largest", spy := Mock(wraps=bimax.find_largest))
    precompile_kernels("bimax")
    spy.assert_called()


def test_one_spike_empties_the_midrange_cut_but_not_the_default():
    data = simulate_ar1(20, 40)
    data[3, 7] = 100
    assert len(run_algorithm("bimax", data, "study").biclusters) == 0 < len(run_algorithm("bimax", data).biclusters)
