from dataclasses import replace

import numpy as np
import pytest

from boldtile.engine.analyses.common import execution, pipeline
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.jobs.queue import Job
from boldtile.engine.storage import serialization
from boldtile.engine.tasks import examples, runs
from tests.support.inputs import make_planted_series

SETTINGS = RunSettings("ccc", surrogates=19, keep=5)


@pytest.fixture
def scan(space):
    made = Scan.from_array(make_planted_series())
    with space.create_item("scan", "s", "A scan") as directory:
        serialization.save_scan(directory / "scan.npz", made)
    return made


def load_stored_result(space, id):
    return serialization.load_run(space.get_owned_item("run", id).directory)[1]


def assert_same_result(a, b):
    for name in ("ve", "p_coupled", "p_transient"):
        np.testing.assert_array_equal(a.biclusters.get_field(name), b.biclusters.get_field(name))
    assert (a.null, a.notes, a.steps) == (b.null, b.notes, b.steps)


def test_a_stored_run_is_the_pipelines_and_a_repeat_is_free(space, scan, monkeypatch):
    id = runs.ensure_run(space, "s", SETTINGS)
    assert_same_result(load_stored_result(space, id), pipeline.run_pipeline(scan, SETTINGS))
    monkeypatch.setattr(pipeline, "find_biclusters", None)
    assert (
        runs.ensure_run(space, "s", replace(SETTINGS, values={"min_rows": SETTINGS.resolve_parameters().min_rows}))
        == id
    )


def test_other_settings_or_other_data_make_another_run_and_leave_the_first(space, scan):
    first = runs.ensure_run(space, "s", SETTINGS)
    changes = [{}, {"seed": 1}, {"surrogates": 0}, {"keep": None}, {"values": {"min_rows": 7}}, {"algorithm": "isa"}]
    assert len({runs.compute_run_id(space, "s", replace(SETTINGS, **change)) for change in changes}) == len(changes)
    serialization.save_scan(
        space.get_owned_item("scan", "s").directory / "scan.npz", Scan.from_array(make_planted_series(1))
    )
    assert runs.compute_run_id(space, "s", SETTINGS) != first
    np.testing.assert_array_equal(
        serialization.load_run(space.get_owned_item("run", first).directory)[0].data, scan.data
    )


def test_biclusters_are_shown_first_and_a_slow_test_waits_for_the_user(space, scan):
    id = runs.ensure_run(space, "s", SETTINGS, max_estimate=0)
    assert space.get_owned_item("run", id).meta["chance"] == "pending"
    assert (
        len(load_stored_result(space, id).biclusters) == 5
        and np.isnan(load_stored_result(space, id).biclusters.get_field("p_coupled")).all()
    )
    runs.compute_run_significance(Job(space, "j"), id)
    assert space.get_owned_item("run", id).meta["chance"] == "done"
    assert_same_result(load_stored_result(space, id), pipeline.run_pipeline(scan, SETTINGS))


def test_a_test_that_was_interrupted_ends_as_if_it_had_not_been(space, scan, monkeypatch):
    monkeypatch.setattr(execution, "REFRESH_SECONDS", -1)

    def interrupt(id):
        if load_stored_result(space, id).n_surrogates:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runs.ensure_run(space, "s", SETTINGS, on_change=interrupt)
    assert_same_result(
        load_stored_result(space, runs.ensure_run(space, "s", SETTINGS)), pipeline.run_pipeline(scan, SETTINGS)
    )


def test_of_many_runs_one_that_fails_does_not_stop_the_rest(space, scan):
    outcomes = dict(runs.ensure_runs(Job(space, "j"), [("gone", SETTINGS), ("s", SETTINGS)]))
    assert isinstance(outcomes[0], InputError) and outcomes[1] == runs.compute_run_id(space, "s", SETTINGS)


def test_every_user_gets_a_finished_copy_of_the_example(workspace):
    made = examples.ensure_example(examples.get_template())
    for space in (workspace.get_space("one"), workspace.get_space("two")):
        assert examples.find_example(space) == made
        assert space.get_owned_item("scan", "example").meta["example"]
        assert (load_stored_result(space, made).biclusters.get_field("p_transient") <= 0.05).any()
