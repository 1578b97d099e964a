import numpy as np
import pytest

from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Biclusters, Scan
from boldtile.engine.core.simulation_labels import are_simulated
from boldtile.engine.datasets import cohort, group
from boldtile.engine.datasets.episodes import inject_episodes
from boldtile.engine.datasets.example import make_example_episodes, make_example_scan
from boldtile.engine.datasets.oddball import CONDITIONS, simulate_oddball
from boldtile.engine.evaluation.hrf import compute_hrf
from boldtile.engine.evaluation.matching import compute_best_jaccard
from boldtile.engine.evaluation.task.links import get_task_links, list_task_locked


def test_the_response_peaks_after_five_seconds_and_then_undershoots():
    response = compute_hrf(0.1)
    assert (response.argmax(), response.sum()) == (50, pytest.approx(1))
    assert 140 < response.argmin() < 170 and response.min() < 0


def test_the_oddball_has_the_expected_sources_and_condition_frequencies():
    task = simulate_oddball(np.random.default_rng(0), 4000, all_sources=True)
    shares = [sum(event.condition == condition for event in task.events) / 4000 for condition in CONDITIONS]
    assert shares == pytest.approx([0.6, 0.075, 0.075], abs=0.02)
    assert task.courses.shape == (27, 4000) and np.allclose(np.ptp(task.courses, axis=1), 1)
    r = np.corrcoef(task.courses)[task.names.index("auditory left")]
    assert r[task.names.index("auditory right")] > 0.9 and r[task.names.index("default mode")] < -0.4


def test_a_planted_episode_has_the_requested_correlation_and_unchanged_variance():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((4, 6000))
    planted = inject_episodes(data, Biclusters.from_lists([[0, 1]], [range(4000)], [[1, -1]]), 0.6, rng)
    assert np.corrcoef(planted[:2, :4000])[0, 1] == pytest.approx(-0.6, abs=0.04)
    assert planted[:2, :4000].std() == pytest.approx(1, abs=0.04)
    assert np.array_equal(planted[2:], data[2:]) and np.array_equal(planted[:, 4000:], data[:, 4000:])


def test_the_default_search_finds_the_examples_episodes_and_its_auditory_network():
    scan = make_example_scan()
    result = pipeline.run_search(scan, pipeline.RunSettings("episodes"))
    biclusters = result.biclusters
    assert compute_best_jaccard(make_example_episodes(), biclusters.take(slice(3)))[0].min() > 0.6
    locked = {scan.names[row] for k in list_task_locked(get_task_links(scan, result)) for row in biclusters.get_rows(k)}
    assert {"Heschl_L", "Heschl_R"} & locked


def test_the_examples_noise_is_adjustable():
    scans = [make_example_scan(noise) for noise in (0.2, 1, 3)]
    pair = [scans[0].names.index(name) for name in ("Heschl_L", "Heschl_R")]
    low_noise, default_noise, high_noise = (np.corrcoef(scan.data[pair])[0, 1] for scan in scans)
    assert low_noise > default_noise + 0.2 > high_noise + 0.4


def test_every_example_scan_is_labelled_as_simulated():
    scans = [make_example_scan(), next(iter(group.make_example_group()[0])), next(cohort.make_example_scans("none")[1])]
    assert all(are_simulated(scan.steps) for scan in scans)
    assert not are_simulated(Scan.from_array(scans[0].data).steps)
