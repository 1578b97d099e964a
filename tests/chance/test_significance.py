"""Surrogates, p-values and verdicts."""

import numpy as np
import pytest

from benchmarks.chance import scans
from benchmarks.chance.trials import is_significant
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.model import Biclusters, Scan
from boldtile.engine.evaluation import verdicts
from boldtile.engine.evaluation.metrics import compute_metrics
from boldtile.engine.evaluation.significance import add_scores, compute_p_values
from boldtile.engine.evaluation.surrogates import Surrogates, randomise_phases
from boldtile.engine.evaluation.ve_ratio import compute_ve_ratios
from boldtile.engine.evaluation.verdicts import Verdict
from boldtile.engine.evaluation.whitening import whiten_scan
from tests.chance.factories import EPISODE, ROWS, VOLUMES, add_episode, make_connected, run_pipeline
from tests.support.inputs import simulate_ar1

NAN = np.nan


@pytest.mark.parametrize("volumes", [64, 65])
def test_random_phases_preserve_spectra_and_shared_phases_preserve_correlations(volumes):
    data, rng = make_connected(0, 8, volumes), np.random.default_rng(0)
    shared, independent = (randomise_phases(data, rng, is_shared) for is_shared in (True, False))
    for surrogate in (shared, independent):
        assert np.abs(np.fft.rfft(surrogate)) == pytest.approx(np.abs(np.fft.rfft(data)), abs=1e-4)
        assert np.abs(surrogate - data).mean() > 0.3
    assert np.corrcoef(shared) == pytest.approx(np.corrcoef(data), abs=1e-5)
    assert np.abs(np.corrcoef(independent) - np.corrcoef(data)).max() > 0.3


def test_surrogates_preserve_run_units_and_discrete_values():
    data = np.hstack([make_connected(0), 100 + 10 * make_connected(1)])
    data[0] = np.arange(280) % 3
    surrogate = Surrogates(Scan.from_array(data, run_starts=(0, 140))).draw("transient", 0).data
    assert sorted(surrogate[0]) == sorted(data[0])
    assert [surrogate[1:, 140:].mean(), surrogate[1:, 140:].std()] == pytest.approx(
        [100, data[1:, 140:].std()], rel=0.05
    )
    assert surrogate[1:, :140].std() == pytest.approx(data[1:, :140].std(), rel=0.05)


def test_surrogates_omit_the_level_step_after_a_movement():
    data, pattern = make_connected(0), np.random.default_rng(0).choice([-1, 1], (50, 1))
    data[:, 70:72] += 8 * pattern
    data[:, 72:] += 4 * pattern
    surrogate = Surrogates(Scan.from_array(data)).draw("transient", 0).data
    assert np.abs((pattern * np.diff(surrogate)).mean(axis=0)).max() < 1


def test_p_values_count_exceedances_and_are_nan_until_decided():
    observed, maxima = np.array([9.5, 8.0, 3.0, NAN]), list(np.arange(9.0))
    assert compute_p_values(observed, maxima, 9) == pytest.approx([0.1, 0.2, 0.7, NAN], nan_ok=True)
    assert compute_p_values(observed, maxima, 99) == pytest.approx([NAN, NAN, 6 / 9, NAN], nan_ok=True)


def test_an_early_stopped_p_value_is_never_significant():
    for n_surrogates in range(19, 260):
        for matched in range(1, 15):
            maxima = [2.0] * matched + [0.0] * (n_surrogates - 1 - matched)
            assert not compute_p_values(np.ones(1), maxima, n_surrogates)[0] <= verdicts.ALPHA


def test_sampling_stops_early_only_for_non_significant_scores():
    result = run_pipeline(make_connected(1), surrogates=99)
    assert 5 <= len(result.null["transient"]) < 50 and len(result.null["coupled"]) == 99
    assert not verdicts.count_verdicts(result.biclusters)[Verdict.UNTESTED]


@pytest.mark.parametrize("algorithm", ["episodes", "ccc"])
def test_verdicts_are_the_same_on_one_core_or_two(algorithm, configure):
    results = []
    for threads in (1, 2):
        configure(threads=threads)
        results.append(run_pipeline(add_episode(make_connected(2), 0.95), algorithm))
    assert results[0].null == results[1].null
    for name, values in results[0].biclusters.fields.items():
        assert np.array_equal(values, results[1].biclusters.fields[name], equal_nan=True)
    assert verdicts.count_verdicts(results[0].biclusters)[Verdict.TRANSIENT]


def test_scans_without_episodes_rarely_give_false_positives():
    artefacts, settings = list(scans.ARTEFACTS.values()), pipeline.RunSettings("episodes", surrogates=19)
    datasets = [
        artefacts[seed % len(artefacts)](make_connected(seed, 40, 120), np.random.default_rng(seed))
        for seed in range(60)
    ]
    assert sum(is_significant(Scan.from_array(data), "transient", settings) for data in datasets) <= 7
    assert is_significant(Scan.from_array(add_episode(make_connected(0))), "transient", settings)


@pytest.mark.parametrize("algorithm", ["episodes", "ccc"])
@pytest.mark.parametrize("with_motion", [False, True])
@pytest.mark.parametrize("add_artefact", [scans.add_spikes, scans.add_movement])
def test_a_spike_or_a_movement_is_not_a_transient_finding(add_artefact, with_motion, algorithm):
    for seed in range(3):
        data = add_artefact(make_connected(seed), np.random.default_rng(seed))
        jumps = np.abs(np.diff(data - make_connected(seed), prepend=0)).max(axis=0) > 1e-6
        result = run_pipeline(data, algorithm, motion=np.where(jumps, 1.5, 0.1) if with_motion else None)
        biclusters = result.biclusters.take(verdicts.classify_biclusters(result.biclusters) == Verdict.TRANSIENT)
        assert not jumps[biclusters.columns].any()
        assert any("spike or a head movement" in note.text for note in result.notes)


def test_a_spike_has_a_coupled_score_of_zero():
    data = simulate_ar1(50, 140)
    data[:, 60] += 8
    biclusters = Biclusters.from_lists([range(50)] * 2, [range(57, 65), range(140)])
    assert not add_scores(Scan.from_array(data), biclusters).fields["score_coupled"].any()


def test_high_motion_volumes_do_not_contribute_to_scores():
    data, motion = add_episode(make_connected(0)), np.where(np.isin(np.arange(140), VOLUMES), 0.8, 0.1)
    assert add_scores(Scan.from_array(data), EPISODE).fields["score"][0] > 30
    assert add_scores(Scan.from_array(data, motion=motion), EPISODE).fields["score"][0] == 0


def test_episode_peaks_are_rarely_classified_as_spikes():
    datasets = [Scan.from_array(add_episode(simulate_ar1(100, 140, seed), seed=seed)) for seed in range(20)]
    assert np.mean([whiten_scan(scan).usable[VOLUMES] for scan in datasets]) > 0.98


def test_scores_apply_signs_and_lags():
    data, signs, lags = add_episode(simulate_ar1(50, 140)), np.tile([1, -1], 6), np.repeat([0, 3], 6)
    for row, sign, lag in zip(ROWS, signs, lags, strict=True):
        data[row] = sign * np.roll(data[row], lag)
    biclusters = Biclusters.from_lists([ROWS] * 3, [VOLUMES] * 3, [signs, signs**2, signs], [lags, lags, 0 * lags])
    aligned, unsigned, unlagged = add_scores(Scan.from_array(data), biclusters).fields["score_coupled"]
    assert aligned > 50 and max(unsigned, unlagged) < aligned / 3


def test_the_ve_ratio_is_relative_to_random_blocks_of_the_same_shape():
    data, rng = add_episode(simulate_ar1(50, 140), 0.9), np.random.default_rng(0)
    rows = [np.sort(rng.choice(50, len(ROWS), replace=False)) for _ in range(300)]
    blocks = Biclusters.from_lists(rows, [start + np.arange(30) for start in rng.integers(0, 111, 300)])
    expected = compute_metrics(data, EPISODE)["ve"] / np.median(compute_metrics(data, blocks)["ve"])
    assert compute_ve_ratios(Scan.from_array(data), EPISODE, 0) == pytest.approx(expected, rel=0.05)
    assert expected < 0.6


@pytest.mark.parametrize(
    ("transient", "coupled", "verdict", "sentence"),
    [
        (NAN, NAN, Verdict.UNTESTED, "nothing here is a finding yet"),
        (0.4, NAN, Verdict.CHANCE, "Nothing here is beyond chance"),
        (0.4, 0.06, Verdict.CHANCE, "Nothing here is beyond chance"),
        (NAN, 0.06, Verdict.CHANCE, "Nothing here is beyond chance"),
        (0.06, 0.05, Verdict.COUPLED, "no more than during the rest of the scan"),
        (NAN, 0.01, Verdict.STEADY, "1 steady network is coupled beyond chance"),
        (0.05, 0.3, Verdict.TRANSIENT, "1 episode goes beyond steady connectivity"),
    ],
)
def test_p_values_determine_the_verdict_and_summary(transient, coupled, verdict, sentence):
    biclusters = EPISODE.add_fields(p_transient=np.array([transient]), p_coupled=np.array([coupled]))
    assert verdicts.classify_biclusters(biclusters)[0] == verdict and sentence in verdicts.summarise_verdicts(
        biclusters
    )


def test_quiet_episodes_are_counted_separately():
    biclusters = Biclusters.concatenate([EPISODE] * 4).add_fields(
        p_transient=np.array([0.01, 0.01, 0.5, NAN]), p_coupled=np.full(4, 0.01), quiet=np.array([1, 0, 1, 0], bool)
    )
    assert verdicts.classify_biclusters(biclusters).tolist() == [
        Verdict.QUIET,
        Verdict.TRANSIENT,
        Verdict.COUPLED,
        Verdict.STEADY,
    ]
    assert verdicts.summarise_verdicts(biclusters) == (
        "1 episode goes beyond steady connectivity, 1 episode is quieter than usual, "
        "and 1 steady network is coupled beyond chance."
    )
    assert verdicts.summarise_verdicts(biclusters.take(slice(1))) == "1 episode is quieter than usual."


def test_too_few_surrogates_give_a_warning():
    assert any("fewer than 19 surrogates" in note.text for note in run_pipeline(make_connected(0), surrogates=5).notes)
