"""The seed kernels against dense Gram matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.algorithms.episode_search import seeds
from boldtile.engine.evaluation.simd import LANES, transpose_rows
from tests.chance.factories import add_episode, compute_overlap, make_connected, run_pipeline

any_seed = st.integers(0, 10**6)


def make_window(values, marginal):
    series = transpose_rows(values, np.arange(len(values)))
    window = seeds.create_window(*series.shape)
    seeds._fill_window(window, series, len(values), marginal)
    return window


@given(any_seed, st.integers(2, 70), st.integers(2, 30), st.integers(1, 3), st.booleans())
def test_hub_scores_match_the_dense_gram_matrix(seed, n_regions, length, n_subsets, marginal):
    rng = np.random.default_rng(seed)
    values, loadings = rng.standard_normal((n_regions, length), "f"), 0.2 * rng.standard_normal((n_regions, 4), "f")
    if marginal:
        distances = np.square(values[:, None] - values).mean(axis=2)
        links = (1 - distances / (2 - 2 * loadings @ loadings.T).clip(0.05)).clip(0) ** 4
    else:
        unit = values / np.linalg.norm(values, axis=1, keepdims=True)
        links = (np.maximum(unit @ unit.T, -seeds.NEGATIVE_WEIGHT * unit @ unit.T) - 0.2).clip(0) ** 2
    window, parts = make_window(values, marginal), []
    for subset in range(n_subsets):
        anchors = seeds._create_anchors(loadings, subset, n_subsets, marginal)
        parts.append(np.empty(anchors.stop - anchors.first, "f"))
        seeds._score_anchors(window, anchors, np.float32(0.2), np.empty((len(parts[-1]), LANES), "f"), parts[-1])
    scores = np.concatenate(parts)
    assert scores[:n_regions] == pytest.approx(links.sum(axis=1), 1e-3) and not scores[n_regions:].any()


@given(any_seed, st.integers(1, 400), st.sampled_from([0.0, 0.5, 1.0]), st.sampled_from([1, 6]))
def test_the_strongest_correlations_are_selected_in_stable_order(seed, n_regions, floor, decimals):
    correlations = np.random.default_rng(seed).uniform(-1, 1, n_regions).round(decimals).astype("f")
    window = make_window(np.zeros((n_regions, 2), "f"), False)
    window.correlations[:n_regions] = correlations
    members, weights = np.full(24, 99, np.int32), np.zeros(24, "f")
    size = seeds._select_strongest(window, n_regions, floor, members, weights)
    strengths = np.maximum(correlations, -seeds.NEGATIVE_WEIGHT * correlations)
    rows = np.argsort(-strengths, kind="stable")[: min(24, np.count_nonzero(strengths > floor))]
    assert members[:size].tolist() == ((rows + 1) * np.sign(correlations[rows])).tolist()
    assert weights[:size].tolist() == strengths[rows].tolist() and not members[size:].any()


@given(any_seed)
def test_correlations_leave_each_member_out(seed):
    rng = np.random.default_rng(seed)
    window, rows, weights = (
        make_window(rng.standard_normal((30, 13), "f"), False),
        rng.permutation(30)[:5],
        rng.random(5),
    )
    seeds._correlate(window, 30, (rows + 1).astype(np.int32), weights.astype("f"))
    for j in range(30):
        course = window.cells[:, rows] @ (weights * (rows != j))
        assert window.correlations[j] == pytest.approx(window.cells[:, j] @ course / np.linalg.norm(course), abs=1e-3)


@given(st.lists(st.integers(1, 300), max_size=5), st.integers(2, 40), st.integers(2, 3), st.booleans())
def test_windows_are_evenly_spaced_in_each_segment(lengths, length, overlap, keep_short):
    stops = np.cumsum(lengths, dtype=np.int64)
    segments, expected = np.column_stack([stops - np.array(lengths, np.int64), stops]), []
    for start, stop in segments:
        if keep_short or stop - start >= length:
            slack = max(stop - start - length, 0)
            starts = start + np.linspace(0, slack, 1 + int(np.ceil(slack * overlap / length))).astype(int)
            expected += [[first, min(first + length, stop)] for first in starts]
    assert seeds._make_windows(segments, length, overlap, keep_short).tolist() == expected


def test_an_episode_is_found_with_subsets_of_anchors():
    assert seeds.is_large_scan(500, 600) and not seeds.is_large_scan(300, 20_000)
    assert compute_overlap(run_pipeline(add_episode(make_connected(0, 500, 600)), surrogates=0).biclusters) > 0.9
