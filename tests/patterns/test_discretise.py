import numpy as np
import pytest

from benchmarks.cases import load_input_matrix
from boldtile.engine.core.errors import InputError
from boldtile.engine.preprocessing.discretisation import compute_gaussian_cuts, discretise, infer_alphabet
from tests.patterns.helpers import load_reference, parse_digits


def compute_symbols(values, method, n_symbols=0):
    return discretise(np.array(values, float), method, n_symbols)[0].tolist()


def test_the_cuts_are_the_published_ones():
    assert compute_gaussian_cuts(5) == [-0.84, -0.25, 0.25, 0.84]
    assert compute_gaussian_cuts(3) == [-0.43, 0.43]


def test_ties_round_up_for_levels_and_down_for_width():
    assert compute_symbols([[10, 20, 30]], "levels", 2) == [[0, 1, 1]]
    assert compute_symbols([[0, 1, 2], [3, 4, 2]], "width", 2) == [[0, 0, 0], [1, 1, 0]]


def test_a_step_counts_if_it_is_as_large_as_the_z_score_it_starts_from():
    values = [[-2, -1.5, 1, 3, 2, -2.5]]
    assert compute_symbols(values, "variation", 3) == [[1, 2, 2, 1, 0]]
    assert compute_symbols(values, "variation", 2) == [[1, 1, 1, 0, 0]]


def test_a_zero_step_is_flat_even_at_the_mean():
    assert compute_symbols([[-1, 0, 0, 1]], "variation", 3) == [[2, 1, 2]]


@pytest.mark.parametrize(
    ("values", "alphabet"),
    [([1, 4], [1, 2, 3, 4]), ([-1, 2], [-2, -1, 0, 1, 2]), ([0.5, 7], [0.5, 7]), ([0, 1000], [0, 1000])],
)
def test_values_taken_as_symbols_keep_their_mirror_images(values, alphabet):
    assert infer_alphabet(np.array([values], float)).tolist() == alphabet


def test_invalid_symbol_counts_are_rejected():
    with pytest.raises(InputError, match="has 100"):
        compute_symbols([np.arange(100)], "none")
    with pytest.raises(InputError, match="2 or 3, not 5"):
        compute_symbols([[1, 2, 3]], "variation", 5)


@pytest.mark.parametrize(("method", "n_symbols"), [("levels", 5), ("variation", 3)])
def test_the_symbols_equal_the_reference(shared, method, n_symbols):
    expected = parse_digits(load_reference(shared, f"ccc_third1_{method}{n_symbols}")["matrix"])
    assert compute_symbols(load_input_matrix("sub1"), method, n_symbols) == expected.tolist()
