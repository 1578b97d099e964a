"""Ranking by agreement with the task."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from boldtile import compare_algorithms
from boldtile.components.figures.compare.catalogue import list_charts
from boldtile.components.report_content import load_content
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.compare.persistence import read_summary
from boldtile.engine.analyses.compare.plan import TASK_ALGORITHMS, list_default_algorithms, make_plan
from boldtile.engine.analyses.compare.tables import list_tables
from boldtile.engine.analyses.compare.task import build_targets, compute_task_agreement
from boldtile.engine.analyses.replay import replay_analysis
from boldtile.engine.core.model import Biclusters, Event, Scan
from boldtile.engine.storage import atomic_files
from tests.support.inputs import encode_table

N_VOLUMES, TR, LAG = 240, 2.5, 2
BLOCKS = tuple(Event(onset, 50.0, "listening") for onset in (50.0, 150.0, 300.0, 475.0))


def make_scan(events, **fields):
    return Scan.from_array(np.zeros((2, N_VOLUMES)), **{"tr": TR, "events": tuple(events)} | fields)


def mask_delayed(events):
    times = TR * (np.arange(N_VOLUMES) - LAG)
    return np.any([(times >= event.onset) & (times < event.onset + event.duration) for event in events], axis=0)


def score_masks(scan, masks):
    masks = np.array(masks, bool).reshape(-1, N_VOLUMES) & ~scan.censored
    return compute_task_agreement(scan, Biclusters.from_masks(np.ones((len(masks), 2), bool), masks))


def test_an_activation_its_complement_and_two_states_agree_equally_with_one_condition():
    scan, inside = make_scan(BLOCKS, censored=np.arange(N_VOLUMES) % 17 == 0), mask_delayed(BLOCKS)
    for masks in ([inside], [~inside], [inside, ~inside]):
        assert score_masks(scan, masks) == pytest.approx(1, abs=1e-5)
    assert score_masks(scan, [inside & (np.arange(N_VOLUMES) < 50)]) < score_masks(scan, [np.roll(inside, -LAG)]) < 0.9


def test_separating_the_conditions_scores_higher_than_merging_them():
    events = [Event(100.0 * index - 5, 95.0, "abc"[index % 3]) for index in range(6)]
    scan, (a, b, c) = make_scan(events), (mask_delayed(events[index::3]) for index in range(3))
    assert score_masks(scan, [a, b, c]) == pytest.approx(1, abs=1e-5)
    assert 0.2 < score_masks(scan, [a, b | c]) < 0.7


def test_a_condition_may_be_a_whole_run():
    scan = make_scan([Event(0, 300, "rest"), Event(300, 300, "film")], run_starts=(0, 120))
    assert score_masks(scan, [np.arange(N_VOLUMES) < 120]) == pytest.approx(1, abs=1e-5)


def test_an_impulse_covers_the_peak_of_its_response():
    _, targets, weights = build_targets(make_scan([Event(10, 0, "tone"), Event(40, 2, "face")], tr=1.0))
    assert [np.flatnonzero(target).tolist() for target in targets[:2]] == [[13, 14, 15, 16, 17], [44, 45, 46, 47, 48]]
    assert np.array_equal(targets[2], ~targets[:2].any(axis=0)) and weights.tolist() == [5, 5, 10]


@pytest.mark.parametrize(("count", "dwell"), [(1, 30), (30, 30), (30, 3)])
def test_random_biclusters_score_zero_whatever_their_number_and_dwell_time(count, dwell):
    rng, scan = np.random.default_rng(0), make_scan(BLOCKS)
    draws = ((rng.random((count, N_VOLUMES)) < 1 / dwell).cumsum(axis=1) % 2 for _ in range(8))
    assert abs(np.mean([score_masks(scan, masks) for masks in draws])) < 0.08


def test_the_score_is_zero_without_timing_and_missing_without_a_task():
    assert score_masks(make_scan(BLOCKS), []) == score_masks(make_scan(BLOCKS), [np.ones(N_VOLUMES)]) == 0
    for scan in (make_scan([]), make_scan(BLOCKS, tr=None), make_scan([Event(9999, 10, "late")])):
        assert score_masks(scan, [mask_delayed(BLOCKS)]) is None


def test_events_extend_only_the_default_list():
    def list_algorithms(has_events, *arguments, **keywords):
        plan = make_plan(*arguments, **keywords).resolve_inputs(1, has_events)
        return list(dict.fromkeys(entry.algorithm for entry in plan.entries))

    assert list_algorithms(False) == list_default_algorithms("default") and "episodes" in list_algorithms(False)
    assert (
        list_algorithms(True) == list_default_algorithms("default", True) == [*list_algorithms(False), *TASK_ALGORITHMS]
    )
    assert list_algorithms(False, values={"n_states": 3}) == list_algorithms(True)
    assert list_algorithms(True, ["ccc"]) == ["ccc"]
    assert list_algorithms(True, preset="study") == list_algorithms(False, preset="study")


def simulate_task_scan(seed):
    data = np.random.default_rng(seed).standard_normal((12, N_VOLUMES))
    data[:4] += 2.5 * mask_delayed(BLOCKS)
    return Scan.from_array(data, f"s{seed}", tr=TR, events=BLOCKS)


@pytest.fixture
def comparison(tmp_path):
    scans = [simulate_task_scan(0), simulate_task_scan(1), replace(simulate_task_scan(2), events=())]
    names = ["ward-regions", "sliding-window", "activations"]
    return compare_algorithms(scans, names, n_surrogates=0, output_directory=tmp_path / "comparison")


def test_the_ranking_reaches_the_api_the_tables_the_chart_the_report_and_a_replay(comparison, tmp_path):
    table, runs = comparison.to_frame().set_index("algorithm"), comparison.to_frame("runs")
    assert table.task_rank["activations"] == 1 and table.task_agreement["activations"] > 0.9
    assert table.task_agreement["ward-regions"] == 0 and runs.task_agreement.isna().tolist() == [False, False, True] * 3
    means = runs.groupby("algorithm").task_agreement.mean().sort_values(ascending=False)
    summary = comparison.to_dict()
    assert summary["task"]["ranking"] == list(means.index) == list(table.task_rank.sort_values().index)
    traces = list_charts(comparison.directory, summary)["task"].make()["data"]
    np.testing.assert_allclose(next(trace["x"] for trace in traces if trace["name"] == "value"), means)
    assert f"in 2 of 3 scans (0 is chance, 1 is perfect): Activations {means.iloc[0]:.2f};" in comparison.summary
    assert "task" in [slide.key for slide in load_content(comparison.directory).slides if slide.shown]
    replay_analysis(comparison.directory, OutputOptions(tmp_path / "replay"))
    assert read_summary(tmp_path / "replay")["task"] == summary["task"]


def test_a_comparison_stored_without_the_ranking_opens(comparison):
    summary = comparison.to_dict()
    del summary["task"]
    for entry in summary["algorithms"]:
        for record in (entry, *entry["runs"]):
            del record["task_agreement"]
    atomic_files.write_json(comparison.directory / "result.json", summary)
    assert "task" not in [figure.key for figure in load_content(comparison.directory).figures]
    assert [[row[-1] for row in table.rows()] for table in list_tables(comparison.directory)[:2]] == [
        [None] * 3,
        [None] * 9,
    ]


def test_the_command_prints_the_ranking(boldtile, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scan.tsv").write_bytes(encode_table(simulate_task_scan(0).data))
    events = [(event.onset, event.duration, event.condition) for event in BLOCKS]
    pd.DataFrame(events, columns=["onset", "duration", "trial_type"]).to_csv("blocks.tsv", sep="\t", index=False)
    options = f"--tr {TR} --events blocks.tsv --algorithms leida,activations --surrogates 0"
    status, stdout, _ = boldtile(f"compare scan.tsv {options} --out out")
    assert status == 0 and "Best agreement with the task (0 is chance, 1 is perfect): Activations " in stdout
