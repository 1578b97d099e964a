"""Results and verdicts of the default search."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.chance import scans
from boldtile.engine.algorithms import episodes
from boldtile.engine.algorithms.episode_search.networks import find_networks
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Biclusters, Scan
from boldtile.engine.datasets.example import make_example_scan
from boldtile.engine.evaluation.background import get_background
from boldtile.engine.evaluation.normalisation import MAX_KURTOSIS, normalise_rows, normalise_tails
from boldtile.engine.evaluation.scores import QUIET, compute_scores
from boldtile.engine.evaluation.verdicts import Verdict, classify_biclusters, count_verdicts
from boldtile.engine.io.loading import read_scan
from tests.chance.factories import EPISODE, ROWS, VOLUMES, add_episode, compute_overlap, make_connected, run_pipeline
from tests.support.inputs import simulate_ar1


@pytest.mark.parametrize("noise", [simulate_ar1(50, 140), make_connected(0)], ids=["independent", "connected"])
def test_the_planted_episode_ranks_first_and_is_the_only_transient_one(noise):
    result = run_pipeline(add_episode(noise))
    assert compute_overlap(result.biclusters) > 0.9
    assert np.flatnonzero(classify_biclusters(result.biclusters) == Verdict.TRANSIENT).tolist() == [0]
    assert not result.notes


def test_anticorrelated_members_get_a_negative_sign():
    signs = np.where(np.arange(len(ROWS)) % 3, 1, -1)
    biclusters = run_pipeline(add_episode(make_connected(1), signs=signs), surrogates=0).biclusters
    assert (biclusters.get_rows(0).tolist(), biclusters.get_signs(0).tolist()) == (ROWS.tolist(), signs.tolist())


def test_an_episode_is_found_in_band_passed_data():
    volumes = np.arange(60, 120)
    biclusters = run_pipeline(
        scans.apply_band_pass(add_episode(make_connected(2, volumes=240), volumes=volumes))
    ).biclusters
    assert (
        compute_overlap(biclusters, volumes=volumes) > 0.75 and classify_biclusters(biclusters)[0] == Verdict.TRANSIENT
    )


def test_values_of_censored_volumes_do_not_affect_the_result():
    data, censored = add_episode(make_connected(3)), np.isin(np.arange(140), [0, 1, 20, 21, 22, 53, 139])
    clean, corrupted = (run_pipeline(values, censored=censored) for values in (data, np.where(censored, 1e4, data)))
    assert compute_overlap(clean.biclusters, volumes=np.arange(54, 80)) > 0.9
    assert clean.biclusters.columns.tolist() == corrupted.biclusters.columns.tolist()
    assert clean.biclusters.fields["score"] == pytest.approx(corrupted.biclusters.fields["score"], abs=0.01)
    assert clean.null["transient"] == pytest.approx(corrupted.null["transient"], abs=0.01)


def test_runs_may_differ_in_level_and_scale():
    data = np.hstack([500 + 20 * make_connected(4)[:, :40], add_episode(make_connected(4))[:, 40:]])
    biclusters = run_pipeline(data, run_starts=(0, 40)).biclusters
    assert compute_overlap(biclusters) > 0.9 and count_verdicts(biclusters)[Verdict.TRANSIENT] == 1


def test_a_group_that_lasts_for_the_whole_scan_is_a_steady_network():
    biclusters = run_pipeline(add_episode(simulate_ar1(50, 140), 0.5, volumes=np.arange(140))).biclusters
    (k,) = np.flatnonzero(classify_biclusters(biclusters) >= Verdict.STEADY)
    assert biclusters.fields["steady"][k] and np.isnan(biclusters.fields["p_transient"][k])
    assert biclusters.get_rows(k).tolist() == ROWS.tolist()


def test_a_large_episode_is_not_split():
    data = simulate_ar1(100, 400)
    data[:40, 100:220] = np.sqrt(0.4) * data[:40, 100:220] + np.sqrt(0.6) * simulate_ar1(1, 120, 5)
    biclusters = run_pipeline(data, surrogates=0).biclusters
    assert biclusters.get_rows(0).max() < 40 and biclusters.n_rows[0] >= 38
    assert biclusters.get_columns(0)[[0, -1]] == pytest.approx([100, 219], abs=2)


@pytest.mark.parametrize("amplitude", [1.5, 2.5])
@pytest.mark.parametrize("connect", [False, True])
def test_an_additive_signal_is_not_modelled_as_a_steady_factor(connect, amplitude):
    results = []
    for seed in range(5):
        data = make_connected(seed, 60, 200) if connect else simulate_ar1(60, 200, seed)
        data[np.ix_(ROWS, VOLUMES)] += amplitude * simulate_ar1(1, len(VOLUMES), 50 + seed)
        results.append(run_pipeline(data).biclusters)
    assert np.mean([compute_overlap(biclusters) for biclusters in results]) > 0.75
    assert all(classify_biclusters(biclusters)[0] == Verdict.TRANSIENT for biclusters in results)


def test_drift_does_not_hide_an_episode():
    biclusters = run_pipeline(
        scans.add_drift(add_episode(make_connected(5)), np.random.default_rng(0)), surrogates=0
    ).biclusters
    assert compute_overlap(biclusters) > 0.85


@pytest.mark.parametrize("rows", [slice(None), slice(20)], ids=["everywhere", "in some regions"])
def test_an_amplitude_drop_is_classified_as_quiet_not_transient(rows):
    datasets = [make_connected(seed) for seed in range(8)]
    for data in datasets:
        data[rows, VOLUMES] *= 0.55
    verdict_counts = [count_verdicts(run_pipeline(data).biclusters) for data in datasets]
    assert sum(count[Verdict.QUIET] > 0 for count in verdict_counts) >= 6
    assert sum(count[Verdict.TRANSIENT] > 0 for count in verdict_counts) <= 1


def test_a_shared_signal_is_detected_during_an_amplitude_drop():
    data = add_episode(make_connected(6))
    data[:, VOLUMES] *= 0.7
    biclusters = run_pipeline(data).biclusters
    assert compute_overlap(biclusters) > 0.75 and classify_biclusters(biclusters)[0] == Verdict.TRANSIENT


def test_regions_with_unchanged_raw_variance_are_not_quiet():
    data = simulate_ar1(50, 140)
    data[ROWS, 50:80] *= 0.4
    background = get_background(Scan.from_array(data))
    unit_variance = background._replace(series=np.ones_like(background.series))
    drop_score, control_score = (
        compute_scores(model, EPISODE, np.zeros(140, bool), True)[0, QUIET] for model in (background, unit_variance)
    )
    assert drop_score > 30 and control_score < 0


def test_non_contiguous_volumes_are_not_an_amplitude_drop():
    data = simulate_ar1(50, 140)
    data[ROWS, 40:100] *= 0.3
    biclusters = Biclusters.from_lists([ROWS] * 2, [range(40, 100), np.r_[40:70, 71:100]])
    contiguous, scattered = compute_scores(
        get_background(Scan.from_array(data)), biclusters, np.zeros(140, bool), True
    )[:, QUIET]
    assert contiguous > 30 and scattered < 0


def test_quiet_episodes_of_a_real_scan_have_reduced_variance(shared):
    scan = scans.load_multitask()["SBJ26"]
    biclusters = pipeline.run_pipeline(scan, pipeline.RunSettings("episodes", surrogates=0)).biclusters
    biclusters, power = (
        biclusters.take(biclusters.fields["quiet"]),
        np.square(scan.data / scan.data.std(axis=1, keepdims=True)),
    )
    assert len(biclusters) > 5
    assert all(
        power[np.ix_(biclusters.get_rows(k), biclusters.get_columns(k))].mean() < 1 for k in range(len(biclusters))
    )


def test_an_amplitude_drop_does_not_trigger_rank_normalisation():
    data = simulate_ar1(50, 400).astype(np.float32)
    data[:, 100:250] *= 0.6
    data = normalise_rows(data, 400)
    assert (data**4).mean() > MAX_KURTOSIS
    assert np.array_equal(normalise_tails(data.copy(), np.ones(400, bool)), data)


def test_a_strong_episode_has_no_redundant_weak_episodes():
    for seed in range(4):
        biclusters = run_pipeline(add_episode(simulate_ar1(50, 140, seed)), surrogates=0).biclusters
        for k in np.flatnonzero(~biclusters.fields["steady"])[1:]:
            assert (
                np.isin(biclusters.get_rows(k), ROWS).mean() * np.isin(biclusters.get_columns(k), VOLUMES).mean() < 0.4
            )


@pytest.mark.parametrize("seed", [32, 64, 156])
def test_the_edge_of_a_strong_episode_is_not_a_second_finding(seed):
    assert count_verdicts(run_pipeline(add_episode(make_connected(seed), seed=seed)).biclusters)[Verdict.TRANSIENT] == 1


def test_the_example_has_its_three_significant_episodes():
    biclusters = pipeline.run_pipeline(make_example_scan(), pipeline.RunSettings("episodes")).biclusters
    assert np.flatnonzero(classify_biclusters(biclusters) == Verdict.TRANSIENT).tolist() == [0, 1, 2]


def test_the_auditory_cortex_of_both_sides_is_a_network_while_listening(shared):
    scan = read_scan([shared / "data/scans/moae/sub-01_task-auditory_space-MNI_bold.nii.gz"])
    biclusters = pipeline.run_pipeline(scan, pipeline.RunSettings("episodes", surrogates=19)).biclusters
    networks = [
        {scan.names[i] for i in biclusters.get_rows(k)}
        for k in np.flatnonzero(classify_biclusters(biclusters) == Verdict.STEADY)
    ]
    assert any({"Temporal_Sup_L", "Temporal_Sup_R"} <= names and len(names) <= 6 for names in networks)


@pytest.mark.parametrize(("is_connected", "min_recovery"), [(False, 0.85), (True, 0.95)])
def test_planted_episodes_are_recovered(shared, is_connected, min_recovery):
    datasets = [scans.simulate_planted(seed, 0.6, is_connected) for seed in range(6)]
    settings = pipeline.RunSettings("episodes")
    assert (
        np.mean(
            [
                scans.compute_top_recovery(truth, pipeline.find_biclusters(Scan.from_array(data), settings)[0])
                for data, truth in datasets
            ]
        )
        > min_recovery
    )


@pytest.mark.parametrize("shape", [(2, 60), (3, 9), (4, 17), (600, 30), (5, 700)], ids=str)
@pytest.mark.parametrize(
    "transform", [np.array, np.sign, np.cumsum, np.exp, lambda x: x[[0] * len(x)], lambda x: 1 * (x > 2)]
)
def test_degenerate_scans_give_finite_scores(shape, transform):
    biclusters = run_pipeline(transform(simulate_ar1(*shape)).reshape(shape), surrogates=1).biclusters
    assert np.isfinite(biclusters.get_field("score")).all()


def test_the_two_searches_together_give_the_whole_result():
    scan, parameters = Scan.from_array(add_episode(make_connected(0))), episodes.EpisodeParameters()
    transient, steady, combined = (
        replace(episodes.ALGORITHM, search=search).find(scan, parameters).biclusters
        for search in (episodes.search_transient_episodes, episodes.search_steady_networks, episodes.search_episodes)
    )
    assert compute_overlap(transient) > 0.9 and not transient.fields["steady"].any()
    assert len(steady) and steady.fields["steady"].all()
    assert combined.rows.tolist() == [*transient.rows, *steady.rows]


def test_the_background_cache_compares_only_usable_volumes():
    data, censored = make_connected(0), np.isin(np.arange(140), [0, 30])
    background = get_background(Scan.from_array(data, censored=censored))
    data[:, 30] = 0
    assert get_background(Scan.from_array(data, censored=censored)) is background
    data[-1, 31] += 1
    assert get_background(Scan.from_array(data, censored=censored)) is not background


def test_networks_in_noise_do_not_depend_on_rounding():
    values = np.random.default_rng(0).standard_normal((60, 1000), np.float32)
    assert np.array_equal(find_networks(values, 1000.0, 3), find_networks(values * np.float32(1.1), 1000.0, 3))


def test_networks_do_not_depend_on_the_block_size(monkeypatch):
    values = make_connected(0).astype(np.float32)
    expected = find_networks(values, 140.0, 3)
    monkeypatch.setattr("boldtile.engine.algorithms.episode_search.networks.BLOCK_ROWS", 16)
    assert np.array_equal(find_networks(values, 140.0, 3), expected)
