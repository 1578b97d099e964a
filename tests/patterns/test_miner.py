"""The closed-pattern miner, and the merging, filtering and ranking of its patterns."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from boldtile.engine.algorithms.patterns.bitsets import Patterns
from boldtile.engine.algorithms.patterns.itemsets import Items
from boldtile.engine.algorithms.patterns.merging import filter_patterns, merge_patterns
from boldtile.engine.algorithms.patterns.miner import Miner, Orders, compute_support_levels
from boldtile.engine.algorithms.patterns.ranking import compute_log_tails, order_by_score
from boldtile.engine.core.bits import pack_bits
from boldtile.engine.stats.combinatorics import compute_log_factorials
from tests.patterns import naive
from tests.patterns.helpers import filter_blocks, list_blocks, make_search_without_deadline, seeds

overlap_thresholds = st.sampled_from([0.5, 0.6, 0.7, 0.9])


def to_blocks(patterns):
    return list_blocks(patterns.to_biclusters(np.arange(len(patterns)), make_search_without_deadline()))


def make_items(active):
    return Items(pack_bits(active.T), np.arange(active.shape[1], dtype=np.int32))


def make_miner(active, min_shape=(2, 2), capacity=10_000, max_work=10**9):
    return Miner(make_search_without_deadline(), active.shape, min_shape, capacity, max_work)


@st.composite
def draw_binary_matrix(draw):
    """Draw row counts that fill part of a word, whole words, and more words than `count_lanes` unrolls."""
    rng = np.random.default_rng(draw(seeds))
    return rng.random((rng.choice([5, 20, 64, 65, 130, 600]), 7)) < rng.uniform(0.2, 1.05, 7)


@given(draw_binary_matrix(), st.integers(1, 4), st.integers(1, 3), st.booleans())
def test_every_closed_pattern_is_enumerated_once(active, min_rows, min_columns, transposed):
    expected = filter_blocks(naive.find_bimax(active), min_rows, min_columns)
    if transposed:
        actual = make_miner(active.T, (min_columns, min_rows)).mine_all(make_items(active.T)).patterns.transposed
    else:
        actual = make_miner(active, (min_rows, min_columns)).mine_all(make_items(active)).patterns
    assert sorted(to_blocks(actual)) == expected


@given(draw_binary_matrix(), st.lists(st.integers(1, 100), min_size=3, max_size=3))
def test_the_support_falls_to_min_patterns_regardless_of_earlier_requests(active, requests):
    all_blocks, mining = naive.find_bimax(active), make_miner(active)
    for min_patterns in requests:
        levels = (filter_blocks(all_blocks, support, 2) for support in compute_support_levels(len(active), 2))
        expected = next((level for level in levels if len(level) >= min_patterns), filter_blocks(all_blocks, 2, 2))
        assert sorted(to_blocks(mining.mine_frequent(make_items(active), min_patterns).patterns)) == expected


def test_the_support_falls_by_a_tenth():
    assert compute_support_levels(100, 60) == [100, 91, 83, 76, 69, 63, 60]


@given(draw_binary_matrix())
def test_greedy_paths_add_the_item_that_keeps_the_most_rows(active):
    expected = []
    for column in range(active.shape[1]):
        rows = active[:, column]
        while rows.sum() > 1:
            has_all = active[rows].all(axis=0)
            expected.append((tuple(np.flatnonzero(rows).tolist()), tuple(np.flatnonzero(has_all).tolist())))
            rows = rows & active[:, np.where(has_all, -1, active[rows].sum(axis=0)).argmax()] & ~has_all.all()
    assert sorted(to_blocks(make_miner(active).mine_greedy(make_items(active), 7).patterns)) == filter_blocks(
        expected, 2, 2
    )


@given(seeds)
def test_greedy_orders_are_closed_and_one_starts_at_each_attribute(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 9, (rng.choice([12, 70]), 5)).astype(float)
    values[rng.random(values.shape) < 0.05] = np.nan
    actual = set(to_blocks(make_miner(values).mine_greedy(Orders(values), 5).patterns))
    assert actual <= naive.find_order_preserving(values)
    assert {column for _, columns in actual for column in columns} == set(range(5))


@pytest.mark.parametrize("limit", [{"capacity": 50}, {"max_work": 2_000}], ids=str)
def test_a_cap_is_reported(limit):
    active = ~np.eye(12, dtype=bool)
    result = make_miner(active, **limit).mine_all(make_items(active))
    assert result.capped and 0 < len(result.patterns) < 100
    assert not make_miner(active).mine_all(make_items(active)).capped


@st.composite
def draw_overlapping_patterns(draw):
    """Draw variants of a few patterns, from 2 attributes to more than `MAX_PAIRED_WIDTH`."""
    rng = np.random.default_rng(draw(seeds))
    labels, masks = rng.integers(0, 4, 50), []
    for size in rng.choice([4, 8, 30, 70, 150], 2):
        models = rng.random((4, size)) < rng.uniform(0.05, 0.7, (4, 1))
        mask = models[labels] ^ (rng.random((50, size)) < rng.uniform(0, 0.15, (50, 1)))
        mask[mask.sum(axis=1) < 2, :2] = True
        masks.append(pack_bits(mask))
    return Patterns(*masks)


@given(draw_overlapping_patterns(), overlap_thresholds)
def test_filtering_matches_the_naive_implementation(patterns, min_overlap):
    assert filter_patterns(patterns, min_overlap, make_search_without_deadline()).tolist() == sorted(
        set(naive.assign_leaders(to_blocks(patterns), min_overlap))
    )


@given(draw_overlapping_patterns(), overlap_thresholds)
def test_merging_matches_the_naive_implementation(patterns, min_overlap):
    expected = naive.merge_blocks(to_blocks(patterns), min_overlap)
    assert to_blocks(merge_patterns(patterns, min_overlap, make_search_without_deadline())[0]) == expected


@given(draw_overlapping_patterns())
def test_the_first_occurrence_of_a_duplicate_is_kept(patterns):
    twice = Patterns.concatenate([patterns, patterns])
    assert to_blocks(twice[twice.find_unique()]) == list(dict.fromkeys(to_blocks(patterns)))


@given(st.integers(1, 2_000), st.floats(1e-9, 1))
def test_binomial_tails_equal_scipy(n, probability):
    successes = np.arange(n + 1)
    actual = compute_log_tails(successes, np.full(n + 1, math.log(probability)), compute_log_factorials(n))
    assert np.isfinite(actual).all()
    assert np.exp(actual) == pytest.approx(binom.sf(successes - 1, n, probability), rel=1e-7, abs=1e-250)


@given(st.lists(st.integers(-20, 20), max_size=60))
def test_order_by_score_is_a_stable_sort(numbers):
    scores = np.array(numbers) / 7
    assert order_by_score(scores).tolist() == np.argsort(scores, kind="stable").tolist()
