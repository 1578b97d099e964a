import json
from dataclasses import replace

import numpy as np
import pytest

import boldtile
from boldtile.cli import commands
from boldtile.engine.algorithms.contract import Algorithm
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.compare.plan import make_plan
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.evaluation.task.design import build_regressor
from boldtile.engine.evaluation.task.statistics import get_task_statistics
from boldtile.engine.storage import serialization
from boldtile.engine.tasks.runs import _hash_run
from tests.support.inputs import encode_table
from tests.task.factories import EVENTS, make_scan

CONTRAST = "f* - words"
SETTINGS = pipeline.RunSettings("activations", surrogates=0)


@pytest.fixture
def scan():
    scan = make_scan(EVENTS)
    scan.data[:3] += 4 * build_regressor(scan, EVENTS[:4])
    return scan


def run_command(*arguments):
    commands.app([*map(str, arguments)], standalone_mode=False)
    return json.loads((arguments[-1] / "result.json").read_text())["biclusters"]


def test_run_replay_score_and_the_estimator_report_the_same_contrast(scan, tmp_path):
    table, events = tmp_path / "scan.tsv", tmp_path / "design.tsv"
    table.write_bytes(encode_table(scan.data))
    events.write_text("onset\tduration\ttrial_type\n" + "".join(f"{e.onset}\t12\t{e.condition}\n" for e in EVENTS))
    options = "--tr", 2, "--events", events, "--contrast", CONTRAST, "--out"
    biclusters = run_command("run", table, "--algorithm", "activations", *options, tmp_path / "run")
    first = biclusters[0]
    assert first["rows"] == [0, 1, 2] and first["p_task"] == min(test["p_corrected"] for test in first["task"])
    assert [test["contrast"] for test in first["task"]] == ["faces", "words", "any event", CONTRAST]
    assert first["task"][-1]["effect"] > 1 and first["task"][-1]["t"] > 5 and first["task"][-1]["p_corrected"] < 0.001
    assert run_command("replay", tmp_path / "run", "--out", tmp_path / "replay") == biclusters
    assert boldtile.load_result(tmp_path / "run").to_dict()["biclusters"] == biclusters
    estimator = boldtile.ActivationBiclustering(contrasts=[CONTRAST]).fit(scan)
    assert estimator.result_.to_dict()["biclusters"][0]["task"][-1] == pytest.approx(first["task"][-1])
    scored = run_command("score", table, tmp_path / "run" / "result.json", *options, tmp_path / "score")
    assert scored[0]["task"][-1] == pytest.approx(first["task"][-1])


@pytest.mark.parametrize(
    ("fields", "message"), [({"events": ()}, "needs events"), ({"tr": None}, "needs the TR"), ({}, "conditions are")]
)
def test_an_invalid_contrast_is_rejected_before_the_search(scan, fields, message, monkeypatch):
    monkeypatch.setattr(Algorithm, "find", lambda *_: pytest.fail("the search started"))
    with pytest.raises(InputError, match=message):
        pipeline.run_search(replace(scan, **fields), replace(SETTINGS, contrasts=("faces - houses",)))


def test_contrasts_are_part_of_a_runs_id():
    assert _hash_run("scan", b"", SETTINGS) != _hash_run("scan", b"", replace(SETTINGS, contrasts=(CONTRAST,)))


def test_statistics_are_stored_and_computed_if_missing(scan, tmp_path):
    serialization.save_result(tmp_path / "result.npz", result := pipeline.run_search(scan, SETTINGS))
    loaded = serialization.load_result(tmp_path / "result.npz")
    for statistics in (loaded.task, get_task_statistics(scan, replace(loaded, task=None))):
        for name in vars(statistics).keys() - {"contrasts"}:
            assert np.allclose(getattr(statistics, name), getattr(result.task, name))
        assert statistics.contrasts == result.task.contrasts


def test_compare_and_group_skip_the_test(scan):
    plan = make_plan(["activations"], "default", {}, 0, 0)
    for settings in (plan.get_run_settings(plan.entries[0]), GroupSettings(algorithm="ward").to_run_settings()):
        assert pipeline.run_search(scan, settings).task is None
