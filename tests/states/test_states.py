"""`states` and `auto` on planted and real scans, and the faults reported for similar tools."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.chance import default_run
from benchmarks.chance.scans import apply_band_pass, load_multitask
from benchmarks.states import planted
from benchmarks.states.baselines import load_task_labels, score_labels
from boldtile.engine.algorithms.segmentation.measures import measure_states
from boldtile.engine.algorithms.segmentation.regions import compute_coupling_change, find_state_regions
from boldtile.engine.algorithms.state_search import similarity
from boldtile.engine.algorithms.states import fit_states
from boldtile.engine.analyses.common.pipeline import RunSettings, run_pipeline
from boldtile.engine.core.model import Event, Kind, Scan
from boldtile.engine.evaluation.verdicts import Verdict, classify_biclusters, mask_findings
from boldtile.engine.export.answer import summarise_result
from boldtile.engine.export.result_document import make_result_document
from boldtile.engine.io.atlases.region_names import parse_region_name
from boldtile.engine.preprocessing.scaling import compute_z_scores
from boldtile.engine.stats.clustering import compute_ari
from boldtile.engine.storage import serialization
from tests.support.inputs import encode_table, simulate_ar1, simulate_state_series

LABELS = np.repeat([0, 1, 2, 1, 0, 2], 40)
TWO_LABELS = np.repeat([0, 1, 0, 1], 50)


def make_scan(labels=LABELS, strength=0.7, **fields):
    return Scan.from_array(simulate_state_series(labels, strength, regions=40)[0], **{"tr": 2.0} | fields)


def run_states(scan, seed=0, **values):
    return run_pipeline(scan, RunSettings("states", values=values, seed=seed))


def test_planted_states_are_recovered_across_censoring_and_runs():
    is_recovered, _, region_jaccard = planted.run_trial(tr=2.0, strength=0.5, minutes=10, seed=1)
    assert is_recovered and region_jaccard > 0.8


def test_the_default_command_writes_states_and_opens_with_them(tmp_path, boldtile, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scan.tsv").write_bytes(encode_table(make_scan(np.r_[LABELS, [1] * 40, [0] * 40, [2] * 40]).data))
    blocks = "".join(f"{onset}\t80\tmemory\n" for onset in (75, 235, 475))
    (tmp_path / "task.tsv").write_text(f"onset\tduration\ttrial_type\n{blocks}")
    status, output, _ = boldtile("run scan.tsv --tr 2 --drop-first 3 --events task.tsv --surrogates 0 --out result")
    document = json.loads((tmp_path / "result/result.json").read_text())
    states, first = document["states"], document["biclusters"][0]
    assert status == 0 and document["algorithm"] == "auto"
    assert document["summary"].startswith("Three states; the second holds during all three “memory” blocks")
    assert "Three states" in output
    assert states["n_states"] == 3 and states["p_value"] <= 0.05 and states["labels"][:4] == [None, None, None, 0]
    assert np.allclose(states["occupancy"], 1 / 3, atol=0.05) and np.allclose(states["dwell_seconds"], 80, atol=10)
    assert states["transitions"] == [[0, 1, 2], [2, 0, 1], [0, 2, 0]] and states["motion"] == [None] * 3
    assert (first["kind"], first["algorithm"], first["verdict"], first["state"]) == ("state", "states", "state", 0)
    assert first["columns"] == [volume for volume, label in enumerate(states["labels"]) if label == 0]
    pairs = {(entry["kind"], entry["algorithm"]) for entry in document["biclusters"]}
    assert pairs >= {("activation", "activations"), ("steady", "episodes")}
    assert {entry["verdict"] for entry in document["biclusters"] if entry["kind"] == "activation"} == {"descriptive"}


def test_states_survive_storage(tmp_path):
    scan = make_scan(motion=np.full(len(LABELS), 0.1))
    serialization.save_result(tmp_path / "result.npz", result := run_states(scan))
    loaded = serialization.load_result(tmp_path / "result.npz")
    assert loaded.states.measures == result.states.measures
    assert make_result_document(scan, loaded)["states"] == make_result_document(scan, result)["states"]


def test_band_passed_noise_rarely_has_states():
    scans = [Scan.from_array(apply_band_pass(simulate_ar1(20, 120, seed)), tr=2.0) for seed in range(10)]
    assert sum(run_states(scan).states.n_states > 1 for scan in scans) <= 2


def test_steady_noise_has_one_state():
    scan = Scan.from_array(simulate_ar1(30, 200), tr=2.0)
    result = run_states(scan)
    assert (result.states.n_states, len(result.biclusters)) == (1, 0) and not result.states.labels.any()
    assert summarise_result(scan, result) == "No evidence of connectivity states."


def test_the_answer_says_when_no_state_recurs():
    scans = make_scan(np.repeat([0, 1], 120)), make_scan()
    answers = [summarise_result(scan, run_states(scan)) for scan in scans]
    assert answers[0].startswith("Two states of connectivity. None recurs")
    assert answers[1] == "Three states of connectivity."


def test_a_fixed_count_in_noise_is_not_a_finding():
    scan = Scan.from_array(simulate_ar1(30, 200), tr=2.0)
    result = run_states(scan, n_states=2)
    assert result.states.n_states == 2 and result.states.p_value > 0.05 and not mask_findings(result.biclusters).any()
    assert len(result.biclusters) == 2
    assert any("the test would have selected 1" in note.text for note in result.notes)


def test_no_visit_or_transition_crosses_censored_volumes_or_a_run_start():
    labels, segments = np.r_[[0] * 30, [1] * 10, [0] * 10], np.r_[[0] * 10, [1] * 10, [2] * 20, [3] * 10]
    first, second, unvisited = measure_states(labels, 3, segments, np.where(labels, 2.0, 1.0), None)
    assert (first.n_visits, first.dwell_volumes, first.transitions) == (4, 10, (0, 1, 0))
    assert second.transitions == (0, 0, 0) and second.global_amplitude == pytest.approx(2 * first.global_amplitude)
    assert (unvisited.occupancy, unvisited.dwell_volumes, unvisited.is_empty) == (0, None, True)


def test_empty_states_are_flagged_and_have_no_bicluster():
    result = run_states(make_scan(TWO_LABELS), n_states=12)
    is_empty = [state.is_empty for state in result.states.measures]
    assert len(is_empty) == 12 and any(is_empty) and is_empty == sorted(is_empty)
    assert result.biclusters.fields["state"].tolist() == list(range(is_empty.index(True)))


def test_five_seeds_give_the_same_numbering():
    partitions = [run_states(make_scan(), seed, n_states=3).states for seed in range(5)]
    assert all(np.mean(states.labels == LABELS) > 0.93 and states.restart_agreement > 0.7 for states in partitions)


def test_a_spike_in_the_last_volume_gives_a_result():
    data = simulate_ar1(20, 100)
    data[:, -1] = 1e9
    assert run_states(Scan.from_array(data), n_states=3).states.labels.min() == 0


def test_a_short_scan_says_why_it_has_no_states():
    result = run_states(Scan.from_array(simulate_ar1(20, 40), tr=2.0))
    assert result.states.p_value is None and any("needs 64 usable volumes" in note.text for note in result.notes)


@pytest.mark.parametrize(("labels", "expected"), [(LABELS, [False, True, False]), (TWO_LABELS, [True, True])])
def test_a_state_that_follows_head_motion_is_not_a_finding(labels, expected):
    motion = np.random.default_rng(0).gamma(4, 0.02, len(labels)) * np.where(labels == 1, 3, 1)
    result = run_states(scan := make_scan(labels, motion=motion))
    assert (classify_biclusters(result.biclusters) == Verdict.MOTION).tolist() == expected
    assert mask_findings(result.biclusters).tolist() == [not flag for flag in expected]
    assert "head motion" in summarise_result(scan, result)


def test_a_long_scan_is_labelled_from_a_subset_of_references(monkeypatch):
    monkeypatch.setattr(similarity, "MAX_REFERENCES", 400)
    labels = np.tile(LABELS, 5)
    assert compute_ari(fit_states(make_scan(labels).data, 2.0, 3), labels) > 0.85


def test_an_activation_that_follows_the_task_comes_first_without_changing_the_search():
    data, names = simulate_ar1(12, 160), ["Temporal_Sup_L", "Temporal_Sup_R", *"abcdefghij"]
    data[:2] += 3 * np.roll(np.arange(160) % 32 >= 16, 2)
    events = tuple(Event(onset, 32, "listening") for onset in range(32, 320, 64))
    scan = Scan.from_array(data, tr=2.0, regions=tuple(map(parse_region_name, names)), events=events)
    result, blind = (run_pipeline(s, RunSettings(surrogates=0)) for s in (scan, replace(scan, events=())))
    assert result.biclusters.kinds[0] == Kind.ACTIVATION and result.biclusters.get_rows(0).tolist() == [0, 1]
    assert np.array_equal(result.task.p_corrected.min(axis=1), result.biclusters.fields["p_task"])
    assert summarise_result(scan, result).startswith("Both superior temporal gyri are active during “listening”")
    assert sorted(result.biclusters.fields["ve"]) == sorted(blind.biclusters.fields["ve"])
    assert "only descriptive" in summarise_result(replace(scan, events=()), blind)


def test_the_answer_covers_each_requested_contrast():
    data, blocks = simulate_ar1(12, 192), np.arange(192) // 16 % 3
    data[:2] += 4 * np.roll(blocks == 0, 2)
    events = tuple(Event(32 * index, 20, "abc"[index % 3]) for index in range(12))
    scan = Scan.from_array(data, tr=2.0, events=events)
    result = run_pipeline(scan, RunSettings("activations", contrasts=("b - a", "b - c")))
    expected = "R1 and R2 are lower for “b - a”. Nothing differs beyond chance for “b - c”."
    assert summarise_result(scan, result).startswith(expected)


def test_two_groups_that_lose_their_correlation_are_not_reported_as_more_coupled():
    rng, is_state = np.random.default_rng(0), np.arange(400) // 100 % 2 == 1
    first, second, shared = rng.standard_normal((3, 400))
    courses = np.where(is_state, [first, second], shared) + 0.5 * shared
    series = compute_z_scores(courses.repeat(10, axis=0) + rng.standard_normal((20, 400)))
    (signs,) = find_state_regions(series, is_state[None], 2)
    assert abs(signs.sum()) == 20 and compute_coupling_change(series, signs, is_state) < -0.1


def test_the_coupling_change_is_the_mean_of_the_members_correlation_differences():
    biclusters = run_states(scan := make_scan()).biclusters
    rows = scan.data[biclusters.get_rows(0)] * biclusters.get_signs(0)[:, None]
    mask = np.isin(np.arange(scan.n_volumes), biclusters.get_columns(0))
    differences = (np.corrcoef(rows[:, mask]) - np.corrcoef(rows[:, ~mask]))[np.triu_indices(len(rows), 1)]
    assert biclusters.fields["coupling_change"][0] == pytest.approx(differences.mean(), abs=1e-4)


def test_auto_corrects_the_p_values_of_episodes_for_its_other_tests():
    data = simulate_ar1(21, 80)
    data[:8, 20:45] = 0.3 * data[:8, 20:45] + data[-1, 20:45]
    scan = Scan.from_array(data[:-1], tr=2.0)
    cases = [("episodes", scan), ("auto", scan), ("auto", replace(scan, events=(Event(100, 20, "a"),)))]
    results = [run_pipeline(scan, RunSettings(name, surrogates=19)) for name, scan in cases]
    p_values = [np.nanmin(result.biclusters.fields["p_transient"]) for result in results]
    assert p_values == pytest.approx([0.05, 0.05 / 0.75, 0.05 / 0.25])
    assert any("fewer than 79 surrogates" in note.text for note in results[2].notes)


def test_the_default_run_has_few_false_alarms(shared):
    trials = [default_run.list_false_alarms(cell, 0, 79) for cell in default_run.CELLS[:-1]]
    assert sum(map(any, trials)) <= 2


def test_four_tasks_are_recovered_from_real_scans(shared):
    scans = list(load_multitask().values())
    tasks = load_task_labels(scans[0])
    assert np.mean([score_labels(fit_states(scan.data, 1.5, 4), tasks) for scan in scans]) >= 0.9
    assert run_states(scans[0]).states.n_states == 4
