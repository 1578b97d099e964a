"""The routines that take linear time in the number of volumes, against their dense equivalents."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.algorithms.episode_search import local_search, redundancy
from boldtile.engine.algorithms.episode_search.local_search import BUCKET_VOLUMES, Episodes
from boldtile.engine.evaluation import whitening
from tests.chance import naive
from tests.chance.factories import make_connected

any_seed = st.integers(0, 10**6)


def make_episodes(seed, count):
    rng = np.random.default_rng(seed)
    signs, starts = rng.integers(-1, 2, (count, 11), np.int8), rng.integers(0, 100, count)
    signs[:, 0] = 1
    states = np.column_stack([starts, starts + rng.integers(1, 50, count), np.zeros(count, int)])
    return Episodes(signs, states, rng.choice([5.0, 20.0, 200.0], count) + rng.random(count))


def measure_overlaps(episodes):
    """Return the fraction of each episode's members, and its number of volumes, in each other episode."""
    members, (starts, stops, _) = np.abs(episodes.signs).astype(np.float32), episodes.states.T
    n_shared = np.minimum.outer(stops, stops) - np.maximum.outer(starts, starts)
    return members @ members.T / members.sum(axis=1, keepdims=True), n_shared


@given(any_seed, st.integers(0, 12))
def test_redundancy_matches_a_comparison_of_all_pairs(seed, count):
    episodes = make_episodes(seed, count)
    scores, (overlap, n_shared) = episodes.scores, measure_overlaps(episodes)
    strong = scores > redundancy.STRONG_SCORE
    covered = (overlap * n_shared.clip(0) * strong).sum(axis=1) >= redundancy.CELL_OVERLAP * n_shared.diagonal()
    dominated = scores > redundancy.SCORE_RATIO * scores.clip(redundancy.STRONG_SCORE)[:, None]
    expected = (~strong & covered) | (dominated & (overlap >= redundancy.MEMBER_OVERLAP) & (n_shared >= 0)).any(axis=1)
    assert redundancy.find_redundant_episodes(episodes).tolist() == expected.tolist()


@given(any_seed)
def test_the_index_finds_the_same_duplicates_as_a_comparison_of_all_pairs(seed):
    episodes, heads, links = make_episodes(seed, 30), np.full(150 // BUCKET_VOLUMES + 1, -1), np.full(30, -1)
    overlap, n_shared = measure_overlaps(episodes)
    lengths = n_shared.diagonal()
    contained = (overlap > local_search.DUPLICATE_OVERLAP) & (2 * n_shared > lengths[:, None])
    expected = np.tril(contained & (episodes.scores > episodes.scores[:, None])).any(axis=1)
    for k, bucket in enumerate(episodes.states[:, 0] // BUCKET_VOLUMES):
        assert local_search._is_duplicate(episodes, k, heads, links, lengths[:k].max(initial=0)) == expected[k]
        links[k], heads[bucket] = heads[bucket], k


@given(any_seed, st.integers(0, 4), st.integers(2, 40), st.floats(0, 0.9))
def test_imputed_volumes_minimise_the_prediction_error(seed, order, n_volumes, missing_fraction):
    rng = np.random.default_rng(seed)
    usable = (rng.random(n_volumes) > missing_fraction) & (np.arange(n_volumes) != seed % n_volumes)
    series = (rng.standard_normal((3, n_volumes)) * usable).astype(np.float32)
    filters = whitening._fit_filters(np.cos(0.6 * np.arange(order + 1)) * 0.8 ** np.arange(order + 1), 10**6)
    matrix, expected = naive.apply_filter(np.eye(n_volumes), filters), series.copy()
    expected[:, ~usable] = -np.linalg.lstsq(matrix[~usable].T, (series @ matrix).T)[0].T
    whitening._fill_gaps(whitening.Run(slice(None), series, usable, *[np.empty(0)] * 3), filters)
    assert series == pytest.approx(expected, abs=1e-3)


@given(any_seed, st.sampled_from([0, 5]), st.integers(0, 4))
def test_detrending_matches_a_regression_on_drift_terms_and_steps(seed, slope, n_steps):
    rng = np.random.default_rng(seed)
    data, usable = 1000 + rng.standard_normal((6, 150)) + slope * np.linspace(-1, 1, 150), rng.random(150) > 0.1
    data[5] = 0.1
    steps = np.sort(rng.choice(np.flatnonzero(usable)[1:], n_steps, replace=False))
    run = whitening._detrend_run(slice(None), data, usable, steps.tolist())
    design = np.vstack([run.drift_terms, np.arange(150) >= steps[:, None]])
    ridge = 0.01 * np.eye(len(design))[1 : len(run.drift_terms)]
    targets = np.vstack([data[:, usable].T, np.zeros((len(ridge), len(data)))])
    weights = np.linalg.lstsq(np.vstack([design[:, usable].T, ridge]), targets)[0].T
    assert run.scale * run.series == pytest.approx((data - weights @ design) * usable, abs=1e-4)
    assert run.drift_weights == pytest.approx(weights[:, : len(run.drift_terms)], abs=1e-4)
    assert np.square(run.series[:5, usable]).mean(axis=1) == pytest.approx(1, 1e-4) and not run.series[5].any()
    assert len(run.drift_terms) > 1 or not slope


def test_memory_is_not_quadratic_in_the_number_of_censored_volumes():
    data, censored = make_connected(0, 12, 8000), np.arange(8000) % 3 == 1
    whitening.whiten(data[:, :100], ~censored[:100], [slice(0, 100)])  # loads the kernels and libraries
    tracemalloc.start()
    whitening.whiten(data, ~censored, [slice(0, 8000)])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * censored.sum() ** 2 / 2
