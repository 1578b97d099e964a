"""The published state methods: each step against a naive twin, and the faults reported for similar tools."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats
from scipy.spatial.distance import cdist

from benchmarks.chance.scans import load_multitask
from benchmarks.states.baselines import compute_mean_ari
from boldtile.engine import algorithms
from boldtile.engine.algorithms import sliding_window
from boldtile.engine.algorithms.state_baselines import centroids, common, markov, phases, windows
from boldtile.engine.analyses.common.pipeline import RunSettings, run_pipeline
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.preprocessing.scaling import compute_z_scores

NAMES = ["sliding-window", "caps", "leida", "hmm"]
for_each_algorithm = pytest.mark.parametrize("name", NAMES)
seeds = st.integers(0, 2**31)


def simulate_states(name, labels, seed=0, n_regions=16):
    """Plant up to three states of the kind that algorithm `name` models: a level for CAPs, otherwise a coupling."""
    rng, indices = np.random.default_rng(seed), np.arange(n_regions)
    patterns = np.where(indices // 5 == np.arange(3)[:, None], -1.0, 1.0)[labels].T
    course = 1 if name == "caps" else np.sqrt(2) * np.cos(1.9 * np.arange(len(labels)))
    return patterns * course + 0.2 * rng.standard_normal(patterns.shape)


def find_states(name, data, seed=0, values=None, **fields):
    algorithm = algorithms.get_algorithm(name)
    values = ({"window_seconds": 16, "taper_seconds": 0} if name == "sliding-window" else {}) | (values or {})
    return algorithm.find(Scan.from_array(data, **{"tr": 2.0} | fields), algorithm.parameters.resolve(values), seed)


@for_each_algorithm
def test_planted_states_are_recovered_with_the_same_numbers_from_five_seeds(name):
    truth = np.repeat([0, 1, 2, 1, 0, 2], 40)
    data = simulate_states(name, truth)
    results = [find_states(name, data, seed, {"n_states": 3}).states for seed in range(5)]
    for states in results:
        assert np.mean(states.labels == truth) > 0.95
        assert np.mean(states.labels == results[0].labels) > 0.99
        assert 0.5 < states.restart_agreement <= 1


@for_each_algorithm
def test_the_order_of_runs_does_not_change_the_partition(name):
    runs = [simulate_states(name, np.repeat(order, 40), seed) for seed, order in enumerate(([0, 1, 0], [0, 1, 1]))]
    forward, backward = (
        find_states(name, np.hstack(ordered), values={"n_states": 2}, run_starts=(0, 120)).states.labels
        for ordered in (runs, runs[::-1])
    )
    assert np.mean(forward == np.roll(backward, 120)) > 0.99


@for_each_algorithm
def test_no_visit_or_transition_crosses_a_censored_volume_or_the_end_of_a_run(name):
    truth = np.repeat([0, -1, 1, -1, 1, 1, -1, 0], [29, 1, 10, 5, 10, 10, 1, 29])
    data = simulate_states(name, truth)
    data[:, truth < 0] = 1000
    states = find_states(name, data, values={"n_states": 2}, censored=truth < 0, run_starts=(0, 55)).states
    assert np.array_equal(states.labels, truth)
    assert [(state.n_visits, state.dwell_volumes) for state in states.measures] == [(2, 29), (3, 10)]
    assert [state.transitions for state in states.measures] == [(0, 0), (0, 0)]


def test_the_features_of_a_segment_do_not_depend_on_its_neighbours():
    series = np.random.default_rng(0).standard_normal((5, 90)).astype(np.float32)
    segments, changed = np.repeat([0, 1, 2], 30), series.copy()
    changed[:, segments != 1] = 7 * changed[::-1, segments != 1]
    bounds = windows.locate_windows(segments, 10, 1)
    assert (segments[bounds[:, 0]] == segments[bounds[:, 1] - 1]).all()
    first, second = (windows.compute_window_correlations(x, segments, bounds, sigma=3) for x in (series, changed))
    assert np.array_equal((first == second).all(axis=1), segments[bounds[:, 0]] == 1)
    first, second = (phases.compute_leading_eigenvectors(x, segments, 0.02, 0.2) for x in (series, changed))
    assert np.array_equal((first == second).all(axis=1), segments == 1)


@for_each_algorithm
def test_unused_states_are_flagged_and_have_no_bicluster(name):
    """With noise, k-means divides the planted states among all six, so these scans repeat exactly."""
    runs = np.repeat([0, 1], 64)
    course = np.tile([1.0, 1.0, -1.0, -1.0], 32)
    data = np.where(np.arange(12)[:, None] // 4 == runs, -1.0, 1.0) * course
    result = find_states(
        name,
        data,
        values={"n_states": 6, "covariance_only": True} if name == "hmm" else {"n_states": 6},
        run_starts=(0, 64),
    )
    is_empty = [state.is_empty for state in result.states.measures]
    assert is_empty == sorted(is_empty) and 2 <= is_empty.count(False) < 6
    assert result.biclusters.fields["state"].tolist() == list(range(is_empty.count(False)))
    assert (result.states.measures[-1].occupancy, result.states.measures[-1].dwell_volumes) == (0, None)
    assert any("too few volumes" in note.text for note in result.notes)


@for_each_algorithm
def test_an_extreme_spike_in_the_last_volume_gives_a_result(name):
    data = np.random.default_rng(0).standard_normal((12, 100))
    data[:3, -1] = 1e9
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        result = run_pipeline(Scan.from_array(data, tr=2.0), RunSettings(name, surrogates=0))
    assert result.states.labels.min() == 0 and sum(
        state.occupancy for state in result.states.measures
    ) == pytest.approx(1)


def test_a_state_that_is_never_left_has_a_positive_transition_row():
    scores, labels = np.random.default_rng(0).standard_normal((100, 3)), np.arange(100) // 99
    scores[-1] = 1000
    *_, (model, objective) = markov.run_baum_welch(scores, np.arange(100) == 0, labels, 3, False)
    assert np.isfinite(objective) and (model.transitions > 0).all()
    np.testing.assert_allclose(model.transitions.sum(axis=1), 1)


def test_an_hmm_on_400_regions_states_its_dimension_reduction():
    data = np.random.default_rng(0).standard_normal((400, 4000))
    result = find_states("hmm", data, values={"n_states": 8, "starts": 1}, run_starts=tuple(range(0, 4000, 400)))
    fraction = np.linalg.eigvalsh(np.corrcoef(data))[-10:].sum() / 400
    expected = f"400 regions were reduced to 10 principal components (n_components), which hold {fraction:.0%} of the"
    assert result.complete and any(expected in note.text for note in result.notes)


@settings(max_examples=20)
@given(seed=seeds, length=st.integers(4, 20), step=st.integers(1, 5), sigma=st.sampled_from([0, 0.9, 3]))
def test_window_correlations_are_pearsons_r_of_the_windows_own_volumes(seed, length, step, sigma):
    series = (1000 + np.random.default_rng(seed).standard_normal((4, 50))).astype(np.float32)
    segments, radius = np.repeat([0, 1, 2], [30, 12, 8]), int(windows.TAPER_SIGMAS * sigma)
    bounds = windows.locate_windows(segments, length, step)
    features = windows.compute_window_correlations(series, segments, bounds, sigma)
    for (start, stop), row in zip(bounds, features, strict=True):
        offsets = np.arange(50)[:, None] - np.arange(start, stop)
        weights = (stats.norm.pdf(offsets, scale=sigma or 1) * (np.abs(offsets) <= radius)).sum(axis=1)
        covariance = np.cov(series, aweights=weights * (segments == segments[start]))
        expected = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        np.testing.assert_allclose(np.tanh(row), expected[np.triu_indices(4, 1)], atol=2e-4)


def test_a_segment_without_a_window_takes_the_nearest_in_its_run():
    segments, runs = np.repeat([0, 1, 2, 3], [10, 2, 2, 11]), np.repeat([0, 1], [10, 15])
    bounds = windows.locate_windows(segments, 10, 1)
    assert bounds.tolist() == [[0, 10], [14, 24], [15, 25]]
    assert windows.find_nearest_windows(bounds, segments, runs).tolist() == [0] * 10 + [1] * 10 + [2] * 5


def test_departures_from_the_requested_windows_are_noted(monkeypatch):
    data = np.random.default_rng(0).standard_normal((10, 100))
    result = find_states("sliding-window", data, values={"window_seconds": 400}, censored=np.arange(100) == 80)
    assert "from 200 volumes to 80" in result.notes[0].text and result.notes[1].text.startswith("19 of 99 volumes")
    monkeypatch.setattr(sliding_window, "MAX_CORRELATIONS", 45 * 31)
    assert "raised from 1 to 3 volumes" in find_states("sliding-window", data).notes[0].text
    monkeypatch.setattr(sliding_window, "MAX_CORRELATIONS", 45)
    with pytest.raises(InputError, match="12 windows of 10 regions exceed the limit of 45"):
        find_states("sliding-window", data)


@settings(max_examples=30)
@given(seed=seeds, count=st.integers(1, 6), distance=st.sampled_from(["euclidean", "cosine", "manhattan"]))
def test_kmeans_equals_lloyds_algorithm_without_bounds(seed, count, distance):
    rng = np.random.default_rng(seed)
    points = centroids.normalise_rows(rng.standard_normal((80, 7), np.float32))
    centres = initial_centres = centroids.draw_centres(points, count, distance, rng)
    for _ in range(40):
        expected = cdist(points, centres, distance.replace("manhattan", "cityblock")).argmin(axis=1)
        average = np.median if distance == "manhattan" else np.mean
        centres = [average(points[expected == k], axis=0) if k in expected else centres[k] for k in range(count)]
    assert np.array_equal(centroids.run_lloyd(points, initial_centres, distance)[0], expected)


@settings(max_examples=10)
@given(seed=seeds, n_regions=st.integers(3, 9), n_volumes=st.integers(8, 31))
def test_leading_eigenvectors_equal_those_of_the_phase_coherence_matrices(seed, n_regions, n_volumes):
    series = np.random.default_rng(seed).standard_normal((n_regions, n_volumes), np.float32)
    vectors = phases.compute_leading_eigenvectors(series, np.zeros(n_volumes))
    for vector, angles in zip(vectors, np.angle(signal.hilbert(series.astype(float))).T, strict=True):
        coherence = np.cos(angles[:, None] - angles)
        np.testing.assert_allclose(coherence @ vector, np.linalg.eigvalsh(coherence)[-1] * vector, atol=2e-3)
        assert np.linalg.norm(vector) == pytest.approx(1) and (vector > 0).sum() <= n_regions / 2


def test_leida_takes_phases_within_the_band():
    times, pattern = 2.0 * np.arange(200), np.where(np.arange(8) < 3, 1.0, -1.0)[:, None]
    outside = 3 * np.sin(2 * np.pi * 0.005 * times) + 3 * np.sin(2 * np.pi * 0.2 * times)
    series = (pattern * np.sin(2 * np.pi * 0.05 * times) + outside).astype(np.float32)
    assert (np.sign(phases.compute_leading_eigenvectors(series, np.zeros(200), 2 * 0.04, 2 * 0.07)) == pattern.T).all()
    for values, message in (({"low_hz": 0.1, "high_hz": 0.05}, "below high_hz"), ({"low_hz": 0.3}, "Nyquist")):
        with pytest.raises(InputError, match=message):
            find_states("leida", series, values=values)


def test_the_regions_of_caps_and_leida_are_their_own_patterns():
    truth = np.repeat([0, 1, 0, 1], 30)
    caps, leida = (find_states(name, simulate_states(name, truth), values={"n_states": 2}) for name in NAMES[1:3])
    assert [leida.biclusters.get_rows(k).tolist() for k in range(2)] == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    assert [caps.biclusters.get_rows(k).tolist() for k in range(2)] == [list(range(10))] * 2
    assert caps.biclusters.get_signs(0).tolist() == [-1] * 5 + [1] * 5 == (-caps.biclusters.get_signs(1)).tolist()


@settings(max_examples=10)
@given(seed=seeds, n_states=st.integers(1, 3), n_volumes=st.integers(1, 5))
def test_the_hmm_recursions_equal_an_enumeration_of_all_paths(seed, n_states, n_volumes):
    rng = np.random.default_rng(seed)
    likelihoods, transitions = rng.random((n_volumes, n_states)), rng.dirichlet(np.ones(n_states), n_states)
    is_first = np.r_[True, rng.random(n_volumes - 1) < 0.3]
    paths = np.array(list(product(range(n_states), repeat=n_volumes)))
    steps = np.where(is_first, 1 / n_states, transitions[np.roll(paths, 1, axis=1), paths])
    joint = (steps * likelihoods[np.arange(n_volumes), paths]).prod(axis=1)
    indicators, weights = np.eye(n_states)[paths], joint / joint.sum()
    posteriors, counts, log_likelihood = markov.run_forward_backward(likelihoods, transitions, is_first)
    assert log_likelihood == pytest.approx(np.log(joint.sum()))
    np.testing.assert_allclose(posteriors, np.einsum("p,ptk->tk", weights, indicators))
    expected = np.einsum("p,t,pti,ptj->ij", weights, ~is_first, np.roll(indicators, 1, axis=1), indicators)
    np.testing.assert_allclose(counts, expected)
    assert np.array_equal(markov.decode_path(np.log(likelihoods), np.log(transitions), is_first), paths[joint.argmax()])


@pytest.mark.parametrize("covariance_only", [False, True])
def test_baum_welch_never_lowers_the_log_posterior(covariance_only):
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((200, 3)) + np.repeat([1.0, -1.0], 100)[:, None]
    fits = list(markov.run_baum_welch(scores, np.arange(200) % 70 == 0, np.arange(200) // 9 % 3, 3, covariance_only))
    assert len(fits) > 3 and all(after >= before - 1e-9 for (_, before), (_, after) in pairwise(fits))
    model = fits[-1][0]
    assert model.means.any() != covariance_only
    expected = [stats.multivariate_normal(*moments).logpdf(scores) for moments in zip(*model[:2], strict=True)]
    np.testing.assert_allclose(markov.compute_log_densities(scores, model)[0] - 1.5 * np.log(2 * np.pi), expected)


def test_global_signal_regression_is_least_squares_within_each_run():
    rng = np.random.default_rng(0)
    runs = [compute_z_scores(rng.standard_normal((6, 40)) + rng.standard_normal(40)) for _ in range(2)]
    residuals = [run - np.linalg.lstsq(run.mean(axis=0)[:, None], run.T)[0].T * run.mean(axis=0) for run in runs]
    actual = common.regress_global_signal(np.hstack(runs, dtype=np.float32), np.repeat([0, 1], 40))
    np.testing.assert_allclose(actual, np.hstack([stats.zscore(run, axis=1) for run in residuals]), atol=1e-4)


@for_each_algorithm
def test_identical_regions_have_one_state_after_global_signal_regression(name):
    data = np.tile(np.random.default_rng(0).standard_normal(60), (5, 1))
    result = find_states(name, data, values={"regress_global": True})
    assert not result.states.labels.any() and not len(result.biclusters)


def test_sliding_windows_find_the_tasks_of_a_real_scan(shared):
    scans = [load_multitask()["SBJ06"]]
    assert compute_mean_ari("sliding-window", {"regress_global": True, "window_seconds": 90}, scans) > 0.7
