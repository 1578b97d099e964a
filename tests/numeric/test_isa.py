import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.algorithms import isa
from boldtile.engine.algorithms.isa import _normalise_axes
from boldtile.engine.algorithms.signatures import deduplication
from boldtile.engine.algorithms.signatures.iteration import DIRECTIONS, iterate_signatures
from boldtile.engine.core.errors import InputError
from tests.numeric import naive

directions, thresholds = st.sampled_from(list(DIRECTIONS)), st.sampled_from([0.5, 1.0, 2.0])


@given(st.integers(0, 999), st.tuples(thresholds, thresholds), st.tuples(directions, directions))
def test_the_iteration_equals_the_dense_one(seed, levels, sides):
    rng = np.random.default_rng(seed)
    data = rng.standard_normal(rng.integers(10, 40, 2))
    starts = np.array([rng.choice(len(data), 2, replace=False) for _ in range(3)])
    rules = [(level, *DIRECTIONS[side]) for level, side in zip(levels, sides, strict=True)]
    for start, *result in zip(
        starts, *iterate_signatures(*_normalise_axes(data.astype(np.float32)), starts, *rules), strict=True
    ):
        expected = naive.run_isa(data, start, levels, sides)
        assert np.isnan(result[2]) == (expected is None)
        for actual, reference in zip(result, expected or (), strict=False):
            assert actual == pytest.approx(reference, abs=1e-3)


def test_a_result_is_dropped_only_if_both_vectors_duplicate_any_earlier_result(monkeypatch):
    rng = np.random.default_rng(0)
    rows, columns = rng.standard_normal((2, 200, 4))
    is_duplicate = np.minimum(abs(np.corrcoef(rows)), abs(np.corrcoef(columns))) >= 0.7
    expected = [not is_duplicate[k, :k].any() for k in range(200)]
    monkeypatch.setattr(deduplication, "BATCH_SIZE", 32)
    assert deduplication.find_unique_signatures(rows, columns, 0.7).tolist() == expected


def test_the_robustness_filter_removes_most_results_in_noise():
    noise = np.random.default_rng(0).standard_normal((100, 60))
    filtered, unfiltered = (naive.find_biclusters("isa", noise, robustness=on).biclusters for on in (True, False))
    assert len(filtered) < len(unfiltered) / 5


def test_anticorrelated_regions_are_included_with_negative_signs():
    data, _ = naive.make_planted_blocks()
    data[15:20] *= -1
    result = naive.find_biclusters("isa", data, row_direction="both", lowest_threshold=1.5).biclusters
    k = [rows for rows, _ in naive.to_pairs(result)].index(list(range(20)))
    assert result.get_signs(k).tolist() == [1] * 15 + [-1] * 5


def test_a_reversed_grid_is_rejected():
    with pytest.raises(InputError, match="highest_threshold"):
        naive.find_biclusters("isa", naive.make_planted_blocks()[0], lowest_threshold=3)


def test_deadline_checks_between_starts_do_not_change_the_result(monkeypatch):
    data, _ = naive.make_planted_blocks()
    expected = naive.to_pairs(naive.find_biclusters("isa", data).biclusters)
    monkeypatch.setattr(isa, "WORK_BETWEEN_CHECKS", 7 * data.size)
    assert naive.to_pairs(naive.find_biclusters("isa", data).biclusters) == expected


def test_the_memory_limit_is_reported(monkeypatch):
    monkeypatch.setattr(isa, "MAX_SCORES", 1)
    result = naive.find_biclusters("isa", naive.make_planted_blocks()[0])
    assert len(result.biclusters) and not result.complete and "memory" in result.notes[0].text
