import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.algorithms.xmotifs import discretise_width
from boldtile.engine.core.model import Scan
from tests.numeric import naive


@given(st.integers(3, 140), st.integers(4, 140), st.integers(2, 6), st.integers(1, 3), st.sampled_from([None, 4]))
def test_the_search_equals_the_reference_on_the_same_random_numbers(n, m, alphabet, set_size, window):
    symbols = np.random.default_rng(n * m).integers(alphabet, size=(n, m))
    symbols[:, :2] = [0, 1]  # no constant row
    settings = {"seeds": 3, "sets": 2, "set_size": set_size, "min_columns": 3}
    result = naive.find_biclusters(
        "xmotifs", symbols, discretisation="none", repeats=1, min_rows=2, window=window, **settings
    )
    expected = naive.run_xmotifs(symbols, np.random.default_rng(0), window=window or m, **settings)
    assert naive.to_pairs(result.biclusters) == sorted(expected, key=lambda motif: -len(motif[0]) * len(motif[1]))


def test_equal_width_bins_span_the_matrix_and_include_their_upper_edge():
    assert discretise_width(np.array([[0, 1, 2], [2.1, 4, 6]]), 3).tolist() == [[0, 0, 0], [1, 1, 2]]


def test_repeats_add_motifs_without_duplicates():
    data, _ = naive.make_planted_blocks()
    once, pooled = (
        naive.to_pairs(naive.find_biclusters("xmotifs", data, repeats=count).biclusters) for count in (1, 10)
    )
    assert all(motif in pooled for motif in once) and len(pooled) > len(once)
    assert all(pooled.count(motif) == 1 for motif in pooled)


def test_no_difference_crosses_a_run_boundary():
    data = np.random.default_rng(0).standard_normal((6, 20))
    data[:, 2:10] = np.arange(8)
    data[:, 10:12] = [20, -20]
    scan = Scan.from_array(data, run_starts=(0, 10))
    rows, columns = naive.to_pairs(
        naive.find_biclusters("xmotifs", scan, discretisation="variation", symbols=2).biclusters
    )[0]
    assert len(rows) == 6 and set(range(2, 10)) <= set(columns) and 10 not in columns


def test_the_motif_limit_is_reported():
    result = naive.find_biclusters("xmotifs", naive.make_planted_blocks()[0], motifs=2, repeats=1)
    assert len(result.biclusters) == 2 and not result.complete
