"""The four metrics and the overlap filter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.cases import load_input_matrix
from boldtile.engine.core.model import Biclusters
from boldtile.engine.evaluation.metrics import NAMES, compute_metrics
from boldtile.engine.evaluation.overlap import select_distinct
from boldtile.engine.preprocessing.scaling import compute_z_scores
from tests.patterns import naive
from tests.patterns.helpers import list_blocks, load_reference, seeds


def compute_block_metrics(block):
    block = np.asarray(block, float)
    scores = compute_metrics(block, Biclusters.from_lists([range(block.shape[0])], [range(block.shape[1])]))
    return {name: values[0] for name, values in scores.items()}


def draw_members(rng, population, count):
    return [np.sort(rng.choice(population, rng.integers(2, population + 1), replace=False)) for _ in range(count)]


@pytest.mark.parametrize(
    ("second_row", "expected"),
    [
        ([3, 4, 5], [1.666667, 0, 0.016276, 0]),
        ([2, 4, 6], [2.666667, 0.166667, 0, 0]),
        ([2, 6, 4], [2.666667, 0.5, 0.030028, 0.408248]),
    ],
)
def test_the_worked_examples(second_row, expected):
    assert list(compute_block_metrics([[1, 2, 3], second_row]).values()) == pytest.approx(expected, abs=1e-6)


@given(seeds, st.booleans(), st.booleans(), st.sampled_from([(0, 1), (1e4, 1), (0, 1e-13)]))
def test_they_match_the_naive_implementation_with_signs_and_lags(seed, signed, lagged, units):
    rng = np.random.default_rng(seed)
    data = units[0] + units[1] * rng.standard_normal((40, 23))
    rows, columns = draw_members(rng, 40, 8), draw_members(rng, 20, 8)
    signs = [rng.choice([-1, 1], len(indices)) for indices in rows] if signed else None
    lags = [rng.integers(0, 4, len(indices)) for indices in rows] if lagged else None
    biclusters = Biclusters.from_lists(rows, columns, signs, lags)
    actual = compute_metrics(data, biclusters)
    for k in range(len(biclusters)):
        expected = naive.compute_metrics(biclusters.get_block(k, data))
        if signed and units[0]:  # opposite signs cancel the offset, so the columns count as centred
            del expected["smsr"]
        for name, value in expected.items():
            assert actual[name][k] == pytest.approx(value, rel=1e-6, abs=1e-9 * (name == "ve"))


@pytest.mark.parametrize("name", ["second001", "third1"])
def test_they_match_the_code_of_the_study(shared, name):
    expected = load_reference(shared, "metrics")[name]
    biclusters = Biclusters.from_lists(
        *([entry[axis] for entry in expected["biclusters"]] for axis in ("rows", "cols"))
    )
    for metric, values in compute_metrics(np.array(expected["matrix"]), biclusters).items():
        assert values == pytest.approx([entry[metric.upper()] for entry in expected["biclusters"]], rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "round_trip", [np.copy, np.float32, lambda values: values.round(4)], ids=["exact", "f32", "text"]
)
@pytest.mark.parametrize("axis", [0, 1])
def test_smsr_is_undefined_for_centred_rows_or_columns(round_trip, axis):
    scores = compute_block_metrics(
        round_trip(compute_z_scores(np.random.default_rng(0).standard_normal((30, 50)), axis))
    )
    assert [name for name in NAMES if np.isnan(scores[name])] == ["smsr"]


@pytest.mark.parametrize("name", ["001", "sub1"])
def test_smsr_is_undefined_over_all_volumes_of_the_scans_of_the_study(shared, name):
    assert np.isnan(compute_block_metrics(load_input_matrix(name)[:2])["smsr"])


def test_one_mean_of_zero_makes_smsr_undefined_and_a_small_one_does_not():
    assert np.isnan(compute_block_metrics([[0.1, 0.2, -0.3], [1, 2, 4]])["smsr"])
    block = np.array([[0.1, 0.2, -0.3000001], [1, 2, 4]])
    assert compute_block_metrics(block)["smsr"] == pytest.approx(naive.compute_metrics(block)["smsr"])


def test_ve_is_undefined_with_a_constant_row():
    scores = compute_block_metrics([[0.1, 0.1, 0.1], [1, 2, 4]])
    assert [name for name in NAMES if np.isnan(scores[name])] == ["ve"]


def test_no_biclusters_have_no_metrics_and_no_overlap():
    empty = Biclusters.from_lists()
    assert [len(values) for values in compute_metrics(np.eye(3), empty).values()] == [0] * 4
    assert len(select_distinct(empty)) == 0


@given(seeds, st.sampled_from([0, 0.1, 0.25, 0.5, 1]), st.sampled_from([None, 1, 3, 100]))
def test_the_overlap_filter_matches_the_naive_implementation(seed, max_jaccard, limit):
    rng = np.random.default_rng(seed)
    biclusters = Biclusters.from_lists(draw_members(rng, 9, 40), draw_members(rng, 12, 40))
    assert (
        select_distinct(biclusters, max_jaccard, limit).tolist()
        == naive.select_distinct(list_blocks(biclusters), max_jaccard)[:limit]
    )
