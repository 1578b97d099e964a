import json

import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import make_first_level_design_matrix

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Event
from boldtile.engine.evaluation.hrf import compute_hrf
from boldtile.engine.evaluation.task.design import MAX_CONDITIONS, build_design, build_regressor, get_frame_times
from boldtile.engine.io.loading import read_scan
from boldtile.engine.storage import serialization
from tests.support.inputs import write_table
from tests.task.factories import EVENTS, make_events, make_scan


def write_run(directory, run, events, **sidecar):
    stem = f"sub-01_task-x_run-{run}"
    lines = ["onset\tduration\ttrial_type", *(f"{e.onset}\t{e.duration}\t{e.condition}" for e in events)]
    (directory / f"{stem}_events.tsv").write_text("\n".join(lines))
    (directory / f"{stem}_timeseries.json").write_text(json.dumps({"RepetitionTime": 2, **sidecar}))
    return write_table(directory / f"{stem}_timeseries.tsv", run, 6, 60)


def list_contrasts(design):
    return [contrast.name for contrast in design.contrasts]


@pytest.mark.parametrize("start_time", [0, 1])
def test_regressors_match_nilearns_design_matrix(start_time):
    table = pd.DataFrame(map(vars, EVENTS)).rename(columns={"condition": "trial_type"})
    expected = make_first_level_design_matrix(start_time + 2.0 * np.arange(150), table, "spm", None)
    actual = build_design(make_scan(EVENTS, start_times=(start_time,))).regressors
    assert np.allclose(actual, expected[["faces", "words"]].T, atol=0.02)


def test_start_time_is_read_for_each_run_and_stored(tmp_path):
    paths = [write_run(tmp_path, 1, EVENTS[:1], StartTime=1), write_run(tmp_path, 2, EVENTS[:1])]
    serialization.save_scan(tmp_path / "scan.npz", read_scan(paths))
    times = get_frame_times(serialization.load_scan(tmp_path / "scan.npz"))
    assert times[:3].tolist() == [1, 3, 5] and times[60:62].tolist() == [120, 122]


def test_a_start_time_beyond_the_tr_is_ignored_with_a_warning(tmp_path):
    scan = read_scan([write_run(tmp_path, 1, EVENTS[:1], StartTime=900)])
    assert not scan.start_times and any("StartTime" in n.text and n.level == "warning" for n in scan.notes)


def test_conditions_are_matched_by_name_if_a_run_lacks_one(tmp_path):
    paths = [write_run(tmp_path, 1, make_events(a=[10], b=[50])), write_run(tmp_path, 2, make_events(b=[10], c=[50]))]
    design = build_design(read_scan(paths), ["b - c"])
    a, b, c = design.regressors
    assert list_contrasts(design) == ["a", "b", "c", "any event", "b - c"]
    assert design.contrasts[-1].weights == (0, 1, -1)
    assert not a[60:].any() and not c[:60].any()
    assert np.allclose(b[60:], a[:60]) and np.allclose(b[:60], c[60:])


def test_no_event_or_response_spills_into_another_run(tmp_path):
    first, second = make_events(a=[112, 130]), make_events(b=[-30, -4])
    scan = read_scan([write_run(tmp_path, 1, first), write_run(tmp_path, 2, second)])
    assert scan.events == (Event(112, 12, "a"), Event(120, 8, "b"))
    assert any("Left out 2 events" in note.text for note in scan.notes)
    a, b = build_design(scan).regressors
    assert a[59] > 0.1 and not a[60:].any() and not b[:60].any()


def test_the_regressor_of_overlapping_events_returns_to_zero():
    events = [Event(10, 6, "a"), Event(14, 2, "a")]
    scan = make_scan(events)
    regressor = build_regressor(scan, events)
    assert np.allclose(regressor[25:], 0)
    assert np.allclose(regressor, sum(build_regressor(scan, [event]) for event in events))


@pytest.mark.parametrize("tr", [0.7, 2, 3])
def test_events_of_zero_duration_are_impulses_of_unit_area(tr):
    events = make_events(0.0, tone=np.arange(10) * 21.3)
    scan = make_scan(events, round(260 / tr), tr=tr)
    delays = get_frame_times(scan) - np.array([[event.onset] for event in events])
    expected = np.interp(delays, np.arange(3201) / 100, 100 * compute_hrf(0.01), 0, 0).sum(axis=0)
    assert np.allclose(build_regressor(scan, events), expected, atol=0.01)


def test_a_rank_deficient_design_rejects_only_what_it_cannot_estimate():
    scan = make_scan(make_events(A=(10, 100), B=(10, 100), C=(50, 200)))
    with pytest.raises(InputError, match="'A - B' cannot be estimated"):
        build_design(scan, ["A - B"])
    design = build_design(scan, ["A + B - C"])
    assert list_contrasts(design) == ["C", "any event", "A + B - C"]
    assert design.notes[0].text.endswith("A, B.")


def test_conditions_that_tile_the_scan_are_compared_with_each_other():
    design = build_design(make_scan(make_events(48.0, a=(0, 150), b=(50, 200), c=(100, 250))))
    assert np.array_equal(design.weights, 1.5 * np.eye(3) - 0.5)


def test_wildcards_pool_conditions_beyond_the_limit():
    scan = make_scan((Event(7.0 * i, 1, f"{'ab'[i % 2]}{i}") for i in range(80)), 300)
    design = build_design(scan, ["a* - b*"])
    assert len(design.regressors) == MAX_CONDITIONS + 2
    assert np.allclose(design.weights[-1, -2:], [25 / 40, -25 / 40]) and len(design.contrasts[-1].positive) == 40
