from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.cases import load_input_matrix
from boldtile.engine.algorithms.contiguous import enumeration
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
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

VARIANTS = [{}, {"sign_changes": True}, {"max_lag": 2}, {"sign_changes": True, "max_lag": 1}, {"errors": 1}]
WORKED_EXAMPLE = parse_digits(["12021", "02020", "11121", "22022"])  # NUDUN, DUDUD, NNNUN, UUDUU
min_shapes = st.tuples(st.integers(2, 3), st.integers(1, 3))


def run_ccc(symbols, min_shape=(2, 1), **values):
    return run_algorithm(
        "ccc", symbols, discretisation="none", min_rows=min_shape[0], min_columns=min_shape[1], **values
    ).biclusters


def get_p_values(biclusters):
    return 10 ** biclusters.fields[enumeration.P_VALUE]


def test_the_worked_example():
    biclusters = run_ccc(WORKED_EXAMPLE)
    expected = {
        ((0, 2), (0,)): 0.875,
        ((0, 1, 3), (1, 2, 3)): 0.84375,
        ((0, 1, 2, 3), (3,)): 1,
        ((0, 2), (3, 4)): 0.875,
    }
    assert dict(zip(list_blocks(biclusters), get_p_values(biclusters), strict=True)) == pytest.approx(expected)
    assert set(list_blocks(run_ccc(WORKED_EXAMPLE, sign_changes=True))) == {*expected, ((1, 3), (0,)), ((1, 3), (4,))}


@given(draw_symbol_matrix(), min_shapes, st.booleans())
def test_exact_and_mirrored_patterns_match_the_naive_implementation(symbols, min_shape, mirrored):
    biclusters = run_ccc(symbols, min_shape, sign_changes=mirrored)
    assert sorted(list_blocks(biclusters)) == filter_blocks(
        naive.find_ccc(symbols, symbols.max() if mirrored else None), *min_shape
    )


@settings(max_examples=100)
@given(draw_symbol_matrix(), min_shapes, st.integers(1, 3), st.booleans())
def test_lagged_patterns_match_the_naive_implementation(symbols, min_shape, max_lag, mirrored):
    biclusters = run_ccc(symbols, min_shape, max_lag=max_lag, sign_changes=mirrored)
    actual = [(*block, tuple(biclusters.get_lags(k).tolist())) for k, block in enumerate(list_blocks(biclusters))]
    assert sorted(actual) == filter_blocks(
        naive.find_lagged_ccc(symbols, max_lag, symbols.max() if mirrored else None), *min_shape
    )


@given(draw_symbol_matrix(max_columns=6, max_symbols=3), min_shapes)
def test_tolerant_patterns_match_the_naive_implementation(symbols, min_shape):
    assert sorted(list_blocks(run_ccc(symbols, min_shape, errors=1))) == filter_blocks(
        naive.find_tolerant_ccc(symbols, symbols.max() + 1), *min_shape
    )


@given(draw_symbol_matrix(), st.integers(0, 2), st.booleans())
def test_signs_and_lags_align_the_rows_and_the_p_value_sums_over_them(symbols, max_lag, mirrored):
    biclusters, max_symbol, expected = run_ccc(symbols, max_lag=max_lag, sign_changes=mirrored), symbols.max(), []
    for k in range(len(biclusters)):
        block = biclusters.get_block(k, symbols - max_symbol / 2)
        assert (block == block[0]).all()
        strings = {tuple(max_symbol / 2 + sign * block[0]) for sign in ((1, -1) if mirrored else (1,))}
        starts = biclusters.get_columns(k)[0] + np.arange(max_lag + 1)
        probability = sum(
            naive.compute_markov_probability(symbols, start, string) for start, string in product(starts, strings)
        )
        expected.append(naive.compute_markov_p(symbols, len(block), probability))
    assert get_p_values(biclusters) == pytest.approx(expected)
    assert (np.diff(get_p_values(biclusters)) > -1e-6).all()


@settings(max_examples=15)
@given(draw_symbol_matrix(max_columns=5, max_symbols=3))
def test_the_tolerant_p_value_sums_over_the_strings_near_the_first_model_that_fits(symbols):
    biclusters, expected = run_ccc(symbols, errors=1), []
    for rows, columns in list_blocks(biclusters):
        strings = np.array(list(product(range(symbols.max() + 1), repeat=len(columns))))
        model = next(string for string in strings if (symbols[np.ix_(rows, columns)] != string).sum(axis=1).max() <= 1)
        neighbours = strings[(strings != model).sum(axis=1) <= 1]
        probability = sum(naive.compute_markov_probability(symbols, columns[0], string) for string in neighbours)
        expected.append(naive.compute_markov_p(symbols, len(rows), probability))
    assert get_p_values(biclusters) == pytest.approx(expected)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_the_p_value_of_a_long_pattern_does_not_underflow(variant):
    data = np.random.default_rng(0).standard_normal((40, 700))
    data[1] = data[0]
    biclusters = run_algorithm("ccc", data, min_columns=30, **variant).biclusters
    assert list_blocks(biclusters) == [((0, 1), tuple(range(700)))]
    assert -600 < biclusters.fields[enumeration.P_VALUE][0] < -200


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("discretisation", ["levels", "variation"])
def test_no_pattern_crosses_a_censored_volume_or_a_run_boundary(variant, discretisation):
    data = simulate_ar1(8, 30)
    data[1:3] = data[0]
    scan = Scan.from_array(data, censored=np.isin(np.arange(30), [9, 10]), run_starts=(0, 20))
    biclusters = run_algorithm("ccc", scan, discretisation=discretisation, **variant).biclusters
    segments = [set(range(9)), set(range(11, 20)), set(range(20, 30))]
    for k in range(len(biclusters)):
        used = set((biclusters.get_columns(k) + biclusters.get_lags(k)[:, None]).ravel().tolist())
        assert any(used <= segment for segment in segments)
    assert all(segment in [set(columns) for _, columns in list_blocks(biclusters)] for segment in segments)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_batch_size_has_no_effect_and_max_results_keeps_the_lowest_p_values(variant, monkeypatch):
    data = simulate_ar1(20, 40)
    complete = run_algorithm("ccc", data, **variant).biclusters
    monkeypatch.setattr(enumeration, "BATCH_SIZE", 4)
    assert list_blocks(run_algorithm("ccc", data, **variant).biclusters) == list_blocks(complete)
    capped = run_algorithm("ccc", data, max_results=10, **variant)
    assert list_blocks(capped.biclusters) == list_blocks(complete)[:10]
    assert not capped.complete


def test_memory_and_time_limits_are_enforced_and_reported(monkeypatch):
    timed_out = run_algorithm("ccc", simulate_ar1(300, 300), errors=1, max_seconds=0.001)
    assert not timed_out.complete and "max_seconds" in timed_out.notes[0].text
    monkeypatch.setattr(enumeration, "MAX_MEMBERS", 1_000)
    memory_limited = run_algorithm("ccc", simulate_ar1(40, 60))
    assert 400 < len(memory_limited.biclusters.rows) + len(memory_limited.biclusters.columns) <= 500
    assert not memory_limited.complete and "memory" in memory_limited.notes[0].text


@pytest.mark.parametrize("max_results", [10**6, 100])
def test_bonferroni_counts_every_pattern_tested(max_results):
    data = simulate_ar1(40, 60)
    data[:8, 10:30] = data[0, 10:30]
    unfiltered = run_algorithm("ccc", data).biclusters
    significant = run_algorithm("ccc", data, max_p=0.05, max_results=max_results).biclusters
    assert 0 < len(significant) < 100 < len(unfiltered)
    assert list_blocks(significant) == list_blocks(unfiltered.take(get_p_values(unfiltered) * len(unfiltered) < 0.05))


def test_an_error_does_not_combine_with_lags():
    with pytest.raises(InputError, match="cannot be combined"):
        run_ccc(WORKED_EXAMPLE, errors=1, max_lag=1)


@pytest.mark.parametrize(
    ("name", "scan"), [("second001", "001"), ("second002", "002"), ("third1", "sub1"), ("third2", "sub2")]
)
@pytest.mark.parametrize(("discretisation", "symbols"), [("levels", 5), ("variation", 3)])
def test_it_returns_the_reference_sets(shared, name, scan, discretisation, symbols):
    on_steps = discretisation == "variation"
    expected = [
        (tuple(entry["rows"]), tuple(range(entry["first"], entry["last"] + 1 + on_steps)))
        for entry in load_reference(shared, f"ccc_{name}_{discretisation}{symbols}")["biclusters"]
    ]
    result = run_algorithm("ccc", load_input_matrix(scan), discretisation=discretisation, min_columns=1)
    assert result.complete and sorted(list_blocks(result.biclusters)) == sorted(expected)


def test_it_finds_the_published_example(shared):
    example = (8, 225, 236, 276, 283, 393, 400, 452, 456, 461), tuple(range(16, 26))
    assert example in list_blocks(
        run_algorithm("ccc", load_input_matrix("sub1"), discretisation="variation").biclusters
    )
