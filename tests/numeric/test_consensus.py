import numpy as np
import pytest

from boldtile.engine.algorithms.consensus import ConsensusParameters, combine_results
from boldtile.engine.algorithms.ensemble.graph import compute_similarities, detect_communities
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters
from tests.numeric import naive


@pytest.mark.parametrize(
    ("measure", "expected"),
    [("jaccard", 4 / 10), ("overlap", 4 / 6), ("bray-curtis", 4 / 7), ("fowlkes-mallows", 6 / np.sqrt(7 * 12))],
)
def test_similarities_of_six_and_eight_cells_that_share_four(measure, expected):
    biclusters = Biclusters.from_lists([[0, 1, 2], [0, 1]], [[0, 1], [0, 1, 2, 3]])
    assert compute_similarities(biclusters, measure) == pytest.approx(expected * (1 - np.eye(2)))


def test_communities_separate_cliques_joined_by_one_edge():
    truth = np.repeat([0, 1, 2, 3], [5, 4, 6, 1])
    weights = (truth[:, None] == truth) - np.eye(16)
    weights[[0, 5, 6, 9], [5, 0, 9, 6]] = 1
    labels = detect_communities(weights)
    assert np.array_equal(labels[:, None] == labels, truth[:, None] == truth)


def test_single_algorithm_groups_are_dropped_and_members_are_selected_by_vote():
    first = Biclusters.from_lists([range(10), range(30, 40), range(30, 39)], [range(10), range(30, 40), range(30, 40)])
    second, third = Biclusters.from_lists([range(11)], [range(10)]), Biclusters.from_lists([range(10)], [range(9)])
    values = np.random.default_rng(0).standard_normal((60, 60))
    biclusters = combine_results([first, second, third], values, ConsensusParameters.resolve(), seed=0)
    assert naive.to_pairs(biclusters) == [(list(range(10)), list(range(10)))]
    assert biclusters.fields["n_algorithms"].tolist() == [3]


@pytest.mark.parametrize(("names", "message"), [("isa,consensus", "itself"), ("isa", "at least 2"), ("isa,x", "'x'")])
def test_an_invalid_algorithm_list_is_rejected(names, message):
    with pytest.raises(InputError, match=message):
        naive.find_biclusters("consensus", naive.make_planted_blocks()[0], algorithms=names)


def test_one_algorithms_many_fragments_do_not_outvote_the_others():
    whole = Biclusters.from_lists([range(20)], [range(10)])
    fragments = Biclusters.from_lists([[*range(14), 20 + k] for k in range(8)], [range(10)] * 8)
    values = np.random.default_rng(0).standard_normal((60, 60))
    by_algorithm, by_bicluster = (
        combine_results([whole, whole, fragments], values, ConsensusParameters.resolve({"votes": votes}), seed=0)
        for votes in ("algorithms", "biclusters")
    )
    assert naive.to_pairs(by_algorithm) == naive.to_pairs(whole)
    assert by_bicluster.n_rows.tolist() == [14]


def test_negative_signs_of_a_member_are_preserved():
    data, _ = naive.make_planted_blocks()
    data[15:20] *= -1
    biclusters = naive.find_biclusters("consensus", data, algorithms="fabia, ISA").biclusters
    k = [rows for rows, _ in naive.to_pairs(biclusters)].index(list(range(20)))
    assert biclusters.get_signs(k).tolist() == [1] * 15 + [-1] * 5
