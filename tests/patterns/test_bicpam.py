import math
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from benchmarks.agreement import compute_summary, find_discrepancies, read_peer_summaries
from benchmarks.cases import load_input_matrix, load_planted
from benchmarks.cases.patterns import AGREEMENTS
from boldtile.engine.algorithms.bicpam import P_VALUE
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.core.parameters import PRESETS
from boldtile.engine.evaluation.matching import compute_recovery
from boldtile.engine.evaluation.overlap import select_distinct
from tests.patterns import naive
from tests.patterns.helpers import draw_symbol_matrix, filter_blocks, list_blocks, run_algorithm
from tests.support.inputs import simulate_ar1

ON_SYMBOLS = ["constant", "additive", "multiplicative", "symmetric"]
COHERENCES = [*ON_SYMBOLS, "order-preserving"]
UNMERGED = {"discretisation": "none", "merge": 1, "filter": 1, "rounds": 1}


def mine_exact(symbols, coherence, **values):
    return run_algorithm("bicpam", symbols, coherence=coherence, **UNMERGED | values).biclusters


@pytest.mark.parametrize("coherence", COHERENCES)
@settings(max_examples=25)
@given(draw_symbol_matrix(max_columns=5, max_symbols=5), st.integers(2, 3), st.integers(2, 3), st.booleans())
def test_each_coherence_matches_the_naive_implementation(coherence, symbols, min_rows, min_columns, greedy):
    if coherence == "order-preserving":
        expected = naive.find_order_preserving(symbols)
    else:
        expected = naive.find_bicpam(symbols, coherence, symbols.max() / 2)
    mining = "greedy" if greedy else "falling-support"
    biclusters = mine_exact(symbols, coherence, min_rows=min_rows, min_columns=min_columns, mining=mining)
    assert sorted(list_blocks(biclusters)) == filter_blocks(expected, min_rows, min_columns)


@pytest.mark.parametrize("coherence", COHERENCES)
def test_the_other_orientation_mines_the_transpose(coherence):
    symbols = np.random.default_rng(0).integers(0, 4, (9, 12))
    transposed = mine_exact(symbols.T, coherence, orientation="volumes", min_columns=3)
    assert (
        [block[::-1] for block in list_blocks(transposed)]
        == list_blocks(mine_exact(symbols, coherence, min_rows=3))
        != []
    )


@pytest.mark.parametrize(
    ("coherence", "rows"),
    [
        ("additive", [[0, 2, 1], [2, 4, 3]]),
        ("additive", [[0.1, 0.7, 0.2], [0.3, 0.9, 0.4]]),
        ("multiplicative", [[1, 2, 1], [2, 4, 2]]),
        ("multiplicative", [[10, 200, 30], [20, 400, 60]]),
        ("symmetric", [[1, -2, 2], [-1, 2, -2]]),
        ("symmetric", [[1, -2, 2], [-1, 2, -2], [5, 0, 0]]),
        ("order-preserving", [[0, 4, 1], [2, 4, 3]]),
    ],
)
def test_coherences_use_the_values_of_discrete_input(coherence, rows):
    assert list_blocks(mine_exact(rows, coherence)) == [((0, 1), (0, 1, 2))]
    assert list_blocks(mine_exact(rows, "constant")) == []


@given(draw_symbol_matrix(max_symbols=5))
def test_signs_align_the_rows_of_a_symmetric_pattern(symbols):
    biclusters = mine_exact(symbols, "symmetric")
    for k in range(len(biclusters)):
        block = biclusters.get_block(k, symbols - symbols.max() / 2)
        assert (block == block[0]).all()


@pytest.mark.parametrize("coherence", COHERENCES)
def test_the_p_value_is_the_corrected_binomial_tail_of_all_the_strings_that_fit(coherence):
    symbols = np.random.default_rng(0).integers(1, 5, (60, 4))
    symbols[:14] = np.array([[1, 2, 1, 2], [2, 4, 2, 4], [3, 4, 3, 4], [4, 3, 4, 3]])[np.arange(14) % 4]
    symbols[14:44] = 1, 4, 2, 3
    biclusters, expected = mine_exact(symbols, coherence), []
    for rows, columns in list_blocks(biclusters):
        cells, size = symbols[np.ix_(rows, columns)][0].tolist(), len(columns)
        probability, n_strings = 1 / math.factorial(size), math.factorial(size)
        if coherence in ON_SYMBOLS:
            matching = [
                string
                for string in product(range(1, 5), repeat=size)
                if naive.align_cells(coherence, string, string[0], 2.5)
                == naive.align_cells(coherence, cells, cells[0], 2.5)
            ]
            probability, n_strings = (
                sum((symbols[:, columns] == string).mean(axis=0).prod() for string in matching),
                4**size,
            )
        expected.append(min(1, binom.sf(len(rows) - 1, 60, probability) * math.comb(4, size) * n_strings))
    assert 10 ** biclusters.fields[P_VALUE] == pytest.approx(expected, rel=1e-6, abs=0)
    assert min(expected) < 1e-4


def test_a_round_returns_no_overlapping_pair():
    biclusters = list_blocks(run_algorithm("bicpam", simulate_ar1(10, 14), rounds=1).biclusters)
    assert len(biclusters) > 20
    assert all(
        naive.count_shared_cells(a, b) < 0.5 * max(map(naive.compute_area, (a, b)))
        for a, b in combinations(biclusters, 2)
    )


def test_the_second_round_mines_the_unmasked_cells():
    symbols = np.random.default_rng(1).integers(0, 3, (9, 6))
    first, cover = list_blocks(mine_exact(symbols, "constant")), np.zeros(symbols.shape)
    for rows, columns in first:
        cover[np.ix_(rows, columns)] += 1
    masked = np.where(cover >= 0.9 * cover.max(), 10 + np.arange(54).reshape(9, 6), symbols)
    expected = {*first, *naive.find_bicpam(masked, "constant", 1)}
    assert sorted(list_blocks(mine_exact(symbols, "constant", rounds=2, mask=0.9))) == sorted(expected) != sorted(first)


@pytest.mark.parametrize("coherence", COHERENCES)
@pytest.mark.parametrize("orientation", ["regions", "volumes"])
@pytest.mark.parametrize("discretisation", ["levels", "variation"])
def test_results_have_no_duplicates_or_censored_volumes(coherence, orientation, discretisation):
    scan = Scan.from_array(simulate_ar1(10, 70), censored=np.arange(70) == 30)
    values = {"coherence": coherence, "orientation": orientation, "discretisation": discretisation}
    biclusters = run_algorithm("bicpam", scan, min_patterns=50, rounds=3, **values).biclusters
    assert 0 < len(biclusters) == len(set(list_blocks(biclusters)))
    assert 30 not in biclusters.columns and biclusters.columns.max() == 69


def test_a_pattern_of_steps_covers_the_volumes_at_both_ends_of_each():
    data = np.cumsum(np.where(np.arange(70) % 2, 1.0, -1.0) * [[1], [-1]], axis=1)
    data[:, 63:] = [[50, 60, 55, 60, 1, 2, 1], [50, 60, 70, 0, 1, 0, 1]]
    biclusters = run_algorithm("bicpam", data, discretisation="variation", symbols=2, rounds=1).biclusters
    assert list_blocks(biclusters) == [((0, 1), (62, 63, 64))]


@pytest.mark.parametrize("preset", PRESETS)
def test_the_stopping_rule_leaves_the_search_complete(preset):
    result = run_algorithm("bicpam", simulate_ar1(30, 100), preset)
    assert result.complete and [note.level for note in result.notes] == ["info"]


@pytest.mark.parametrize("coherence", ["constant", "order-preserving"])
@pytest.mark.parametrize("limit", [{"max_work": 1}, {"max_seconds": 0.001}], ids=str)
def test_an_exponential_enumeration_stops_at_its_limit(coherence, limit):
    noise = np.random.default_rng(0).standard_normal((30, 200))
    result = run_algorithm("bicpam", noise, coherence=coherence, mining="falling-support", min_patterns=10**7, **limit)
    assert not result.complete
    assert any(note.level == "warning" and next(iter(limit)) in note.text for note in result.notes)


def test_too_many_columns_to_compare_are_rejected():
    with pytest.raises(InputError, match="other orientation"):
        run_algorithm("bicpam", simulate_ar1(3, 12_000), coherence="order-preserving", mining="falling-support")


@pytest.mark.parametrize("name", ["planted_const", "planted_signal"])
def test_the_default_ranks_planted_blocks_first(shared, name):
    data, truth = load_planted(name)
    biclusters = run_algorithm("bicpam", data).biclusters
    assert compute_recovery(biclusters.take(select_distinct(biclusters, limit=4)), truth) > 0.95


def test_greedy_mining_finds_a_long_infrequent_order():
    data = simulate_ar1(100, 60)
    data[20:45, 30:40] = np.random.default_rng(0).permutation(np.linspace(-2, 2, 10)) + 0.01 * data[20:45, 30:40]
    rows, columns = list_blocks(run_algorithm("bicpam", data, coherence="order-preserving").biclusters)[0]
    assert set(rows) >= set(range(20, 45)) and columns == tuple(range(30, 40))


def test_the_study_preset_is_complete_on_a_real_scan(shared):
    assert run_algorithm("bicpam", load_input_matrix("sub1"), "study", rounds=1).complete


@pytest.mark.parametrize("case", [case for case in AGREEMENTS if case.algorithm == "bicpam"])
def test_the_study_preset_agrees_with_the_original(shared, case):
    for name, expected in read_peer_summaries(case).items():
        assert set(find_discrepancies(compute_summary(case, name), expected)) <= (
            {"median_cols"} if name == "first" else set()
        )
