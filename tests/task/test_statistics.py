from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks.tasks.designs import DESIGN_KINDS, invent_design
from benchmarks.tasks.planted import simulate_background
from boldtile.engine.core.model import Biclusters, Event, Result, Scan
from boldtile.engine.evaluation.task import courses, presence
from boldtile.engine.evaluation.task.corrections import compute_holm_p
from boldtile.engine.evaluation.task.design import build_design, build_regressor, mask_events
from boldtile.engine.evaluation.task.links import get_task_links
from boldtile.engine.evaluation.task.regression import _estimate_autocorrelation, _fit_model, fit_courses
from boldtile.engine.evaluation.task.statistics import MAX_TESTED, compute_p_task, compute_task_statistics
from tests.task.factories import EVENTS, make_events, make_networks, make_scan

SEEDS = st.integers(0, 2**32 - 1)
BLOCKS = make_events(180.0, rest=(0, 960), memory=(192, 768), video=(384, 1344), math=(576, 1152))


@settings(max_examples=10)
@given(SEEDS)
def test_coefficients_match_dense_generalised_least_squares(seed):
    scan = make_scan(EVENTS, seed=seed, censored=np.random.default_rng(seed).random(150) < 0.1, run_starts=(0, 64))
    design, times = build_design(scan), np.flatnonzero(~scan.censored)
    rho = _estimate_autocorrelation(_fit_model(scan, scan.data, design.regressors, 0)[2])
    run = times >= 64
    precision = np.linalg.inv(rho ** np.abs(times - times[:, None]) * (run == run[:, None]))
    matrix = np.vstack([design.regressors[:, times], run, ~run, times * run, times * ~run])
    expected = np.linalg.solve(matrix @ precision @ matrix.T, matrix @ precision @ scan.data[:, times].T)[:2].T
    assert np.allclose(fit_courses(scan, scan.data, design.regressors, design.weights).coefficients, expected)


def test_p_values_are_uniform_on_slow_noise_under_white_noise():
    """An AR(1) model underestimates the low frequencies of this mixture."""
    rng, p = np.random.default_rng(0), []
    for trial in range(24):
        events, contrasts = invent_design(DESIGN_KINDS[trial % 4], 300, rng)
        data = simulate_background(rng, 400, 0.75)
        scan = Scan.from_array(data, tr=0.75, events=events, censored=rng.random(400) < 0.05, run_starts=(0, 210))
        design = build_design(scan, contrasts)
        fit = fit_courses(scan, data, design.regressors, design.weights)
        p.extend(2 * stats.t.sf(np.abs(fit.t), fit.dof).ravel())
    assert 0.03 < np.mean(np.array(p) <= 0.05) < 0.07
    assert np.mean(np.array(p) <= 0.005) < 0.01


@given(SEEDS)
def test_holm_matches_its_definition(seed):
    p = np.random.default_rng(seed).random((3, 4)) ** 4
    expected = [min(1, max(other * (p >= other).sum() for other in p[p <= value])) for value in p.ravel()]
    assert np.allclose(compute_holm_p(p).ravel(), expected)


@given(st.lists(st.booleans(), min_size=2, max_size=30).filter(lambda values: len(set(values)) == 2), SEEDS)
def test_drawn_visits_keep_their_lengths_and_sum_like_a_naive_loop(values, seed):
    rng, indicator, n = np.random.default_rng(seed), np.array(values), len(values)
    starts, lengths = presence.draw_visits(indicator, np.r_[0, rng.integers(n, size=5)], rng)
    draws = [np.concatenate([(s + np.arange(m)) % n for s, m in zip(row, lengths, strict=True)]) for row in starts]
    assert draws[0].tolist() == np.flatnonzero(indicator).tolist()
    assert all(len(set(draw)) == indicator.sum() for draw in draws)
    series = rng.normal(size=(n, 2))
    integral = np.vstack([[0, 0], series, series]).cumsum(axis=0)
    assert np.allclose(presence._sum_visits(integral, starts, lengths), [series[draw].sum(axis=0) for draw in draws])


def test_periodic_blocks_reach_a_small_p_and_the_planted_effect():
    scan = make_scan(make_events(20.0, task=range(20, 600, 40)), 300)
    scan.data[:2] += build_regressor(scan, scan.events)
    statistics, _ = compute_task_statistics(scan, make_networks(scan))
    assert statistics.p_corrected[0, 0] < 1e-6 < 0.05 < statistics.p_corrected[1:].min()
    assert statistics.effects[0, 0] * scan.data[:2].std() == pytest.approx(1, abs=0.25)
    halved, _ = compute_task_statistics(scan, make_networks(scan), alpha_fraction=0.5)
    assert np.allclose(halved.p_corrected, np.minimum(2 * statistics.p_corrected, 1), atol=0)


@pytest.mark.parametrize(("events", "expected"), [(EVENTS, [16, 1, 1]), (BLOCKS, [1, 16, 1])], ids=["short", "long"])
def test_the_kind_that_suits_the_design_has_most_of_alpha(events, expected):
    scan = make_scan(events, 800)
    response = build_regressor(scan, [event for event in events if event.condition == events[0].condition])
    scan.data[:2] += 4 * response
    high, flags = np.flatnonzero(response > 0.5), {"activation": [1, 0, 0], "state": [-1, 0, -1]}
    mixed = Biclusters.from_lists([[0, 1]] * 3, [high, high, range(800)], **flags)
    alone = np.array([compute_task_statistics(scan, mixed.take([k]))[0].p_corrected[0, 0] for k in range(3)])
    assert np.allclose(alone / compute_task_statistics(scan, mixed)[0].p_corrected[:, 0], np.array(expected) / 18)


def test_a_condition_is_estimated_beside_two_with_the_same_timing():
    scan = make_scan(make_events(A=(10, 100), B=(10, 100), C=(50, 150, 200)))
    scan.data[:2] += 4 * build_regressor(scan, scan.events[4:])
    statistics, notes = compute_task_statistics(scan, make_networks(scan))
    assert statistics.contrasts[0].name == "C" and statistics.p_corrected[0, 0] < 0.001
    assert notes[0].level == "warning"


def test_a_state_that_matches_both_blocks_of_a_tiled_design_is_significant():
    scan = make_scan(BLOCKS, 1017, tr=1.5)
    matched = mask_events(scan, BLOCKS[2:4], 5)
    masks = np.array([matched, np.roll(matched, 60)])
    states = Biclusters.from_masks(np.ones((2, 6), bool), masks, state=np.arange(2))
    statistics, _ = compute_task_statistics(scan, states, ["video - memory"])
    assert statistics.uses_presence.all() and statistics.p_corrected[1].min() > 0.05
    assert statistics.p_corrected[0, 1] < 0.01 and statistics.effects[0, 1] == pytest.approx(1, abs=0.1)
    link = get_task_links(scan, Result("states", {}, 0, states, 2, task=statistics))[0]
    assert (link.description, link.share) == ("during memory", 1)


def test_random_states_are_rarely_significant():
    rng, scan, count = np.random.default_rng(0), make_scan(EVENTS), 0
    for seed in range(40):
        labels = np.cumsum((rng.random(150) < 0.1) * rng.integers(1, 3, 150)) % 3
        masks = labels == np.unique(labels)[:, None]
        states = Biclusters.from_masks(np.ones((len(masks), 6), bool), masks, state=np.arange(len(masks)))
        count += compute_task_statistics(scan, states, seed=seed)[0].p_corrected.min() <= 0.05
    assert count <= 5


def test_a_difference_between_runs_is_no_task_effect():
    scan = make_scan(make_events(20.0, a=range(160, 280, 30)), run_starts=(0, 75))
    scan.data[:, 75:] += 10
    biclusters = Biclusters.from_lists([[0, 1]] * 2, [range(150), range(75, 150)])
    assert compute_task_statistics(scan, biclusters)[0].p_corrected.min() > 0.05


def test_only_the_first_biclusters_of_a_kind_are_tested():
    biclusters = Biclusters.from_lists([[0, 1]] * 61, [*(range(k, k + 9) for k in range(60)), range(150)])
    statistics, notes = compute_task_statistics(make_scan(EVENTS), biclusters)
    assert np.flatnonzero(np.isfinite(compute_p_task(statistics, 61))).tolist() == [*range(MAX_TESTED), 60]
    assert f"first {MAX_TESTED}" in notes[-1].text


@pytest.mark.parametrize(
    "fields",
    [
        {"data": np.zeros((6, 150))},
        {"data": np.tile(np.arange(150.0), (6, 1))},
        {"censored": ~np.isin(np.arange(150), [8, 9, 25, 26, 40])},
        {"events": (Event(-1e15, 2e15, "always"), Event(1e15, 1e-300, "late"), Event(30, 1e-3, "short"))},
    ],
    ids=["constant", "linear", "five volumes", "extreme events"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_input_gives_finite_statistics_and_no_finding(fields):
    scan = replace(make_scan(EVENTS), **fields)
    volumes = np.flatnonzero(~scan.censored)
    statistics, _ = compute_task_statistics(scan, Biclusters.from_lists([[0, 1]] * 2, [volumes, volumes[:2]]))
    assert np.isfinite([statistics.t, statistics.effects, statistics.r]).all() and statistics.p_corrected.min() > 0.05


@pytest.mark.filterwarnings("error")
def test_a_censored_run_and_a_run_of_one_volume_change_nothing():
    scan = make_scan(EVENTS[2:4], censored=np.arange(150) < 50, run_starts=(0, 50, 149))
    alone = Scan.from_array(scan.data[:, 50:149], tr=2.0, events=make_events(faces=(60, 140)))
    actual, expected = (compute_task_statistics(each, make_networks(each))[0] for each in (scan, alone))
    assert np.allclose(actual.t, expected.t) and np.allclose(actual.p_corrected, expected.p_corrected)


def test_the_fitted_response_recovers_a_noiseless_course_with_drift():
    scan = make_scan(EVENTS, censored=np.arange(150) % 20 == 7)
    scan.data[:2] = [2, -1] @ build_design(scan).regressors + np.arange(150) / 50
    networks = make_networks(scan)
    statistics, _ = compute_task_statistics(scan, networks)
    fitted = courses.compute_fitted_response(scan, networks, statistics, 0)
    assert np.allclose(fitted, courses.compute_mean_course(scan, networks, 0), equal_nan=True)
    assert courses.compute_fitted_response(scan, networks, statistics, 3) is None


def test_the_event_average_omits_censored_volumes_and_other_runs():
    events = make_events(0.0, tone=(20, 60.4, 96, 139.2))
    scan = make_scan(events, 100, censored=np.arange(100) == 11, run_starts=(0, 50))
    average = courses.compute_event_average(scan, scan.data[0], ["tone"])
    detrended = courses.remove_drift(scan, scan.data)[0]
    for seconds, volumes in ((0, [10, 30, 48, 70]), (2, [31, 49, 71]), (4, [12, 32, 72])):
        index, sample = average.times.tolist().index(seconds), detrended[volumes]
        assert average.counts[index] == len(volumes) and average.mean[index] == pytest.approx(sample.mean())
        assert np.allclose(
            [average.low[index], average.high[index]], stats.ttest_1samp(sample, 0).confidence_interval()
        )
    assert courses.compute_event_average(scan, scan.data[0], ["other"]) is None
