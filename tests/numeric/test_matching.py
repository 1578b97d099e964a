from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.core.model import Biclusters
from boldtile.engine.evaluation import matching
from tests.numeric import naive

members = st.sets(st.integers(0, 5), min_size=1).map(sorted)
sets = st.lists(st.tuples(members, members), min_size=1, max_size=5).map(
    lambda pairs: Biclusters.from_lists(*zip(*pairs, strict=True))
)


def test_a_worked_example():
    truth, predicted = Biclusters.from_lists([[0, 1]], [[0, 1]]), Biclusters.from_lists([[0, 1, 2]], [[0, 1]])
    assert matching.compute_clustering_error(predicted, truth) == pytest.approx(1 / 3)


@given(sets, sets)
def test_every_score_equals_its_definition_on_sets_of_cells(predicted, truth):
    predicted_cells, true_cells = naive.to_cell_sets(predicted), naive.to_cell_sets(truth)
    shared = np.array([[len(a & b) for b in true_cells] for a in predicted_cells])
    jaccard = np.array([[len(a & b) / len(a | b) for b in true_cells] for a in predicted_cells])
    covers = [Counter(cell for block in blocks for cell in block) for blocks in (predicted_cells, true_cells)]
    assert matching.count_shared_cells(predicted, truth) == pytest.approx(shared)
    assert matching.compute_recovery(predicted, truth) == pytest.approx(jaccard.max(axis=0).mean())
    assert matching.compute_relevance(predicted, truth) == pytest.approx(jaccard.max(axis=1).mean())
    union = (covers[0] | covers[1]).total()
    assert matching.compute_clustering_error(predicted, truth) == pytest.approx(
        1 - naive.compute_best_matching(shared) / union
    )


def test_batched_matching_equals_the_optimal_assignment(monkeypatch):
    from scipy.optimize import linear_sum_assignment

    rng = np.random.default_rng(0)
    many, few = (Biclusters.from_masks(*(rng.random((2, count, 20)) < 0.5)) for count in (500, 7))
    weights = matching.count_shared_cells(many, few)
    monkeypatch.setattr(matching, "PAIRS_PER_BATCH", 100)
    expected = weights[linear_sum_assignment(weights, maximize=True)].sum()
    assert matching._solve_assignment(many, few) == pytest.approx(expected)


def test_empty_sets():
    empty, single = Biclusters.from_lists(), Biclusters.from_lists([[0, 1]], [[0, 1]])
    assert (matching.compute_recovery(empty, single), matching.compute_clustering_error(empty, single)) == (0, 1)
    assert matching.count_shared_cells(empty, single).shape == (0, 1)
    assert np.isnan([matching.compute_relevance(empty, single), matching.compute_clustering_error(empty, empty)]).all()
