from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from boldtile.components.figures import heatmap, marks
from boldtile.components.pages.explore import overview, selection
from boldtile.components.pages.explore.state import ExploreState
from boldtile.engine.core.model import Biclusters, Event, Result, Scan
from boldtile.engine.evaluation.hrf import compute_hrf
from boldtile.engine.workspace.store import Item
from tests.explore.factories import get_member_rows, make_small_result, make_small_scan

RUN = Item("local", "run", "run", Path(), {})
KEYS = ("b", "pin", "region", "moment", "verdict", "min_rows", "low", "overlap", "sort", "volumes", "offset", "width")


def make_state(scan, result, **query):
    return ExploreState({key: str(value) for key, value in query.items()}, RUN, scan, result)


@pytest.mark.parametrize("value", ["", "-1", "nan", "x", "99999", "9" * 30, "²", "5,2", "0"])
def test_an_invalid_query_value_still_renders_every_view(value):
    scan = make_small_scan()
    result = make_small_result(scan)
    for key in KEYS:
        state = make_state(scan, result, **{"b": 0, key: value})
        page = overview.list_biclusters(state)
        assert page["rows"] or page["message"]
        assert selection.describe_selection(state)["courses"]["layout"]
        assert heatmap.plot_signal(scan, state.view)["data"]


def test_lengths_are_filtered_in_seconds_with_both_ends_included():
    scan = replace(make_small_scan(), tr=0.72)
    assert make_state(scan, make_small_result(scan), min_time=7.2, max_time=14.4).indices.tolist() == [0, 1]


def test_a_task_locked_network_sorts_first_within_its_verdict():
    rng = np.random.default_rng(0)
    onsets = np.sort(rng.choice(190, 14, replace=False))
    data = rng.standard_normal((4, 200))
    response = np.convolve(np.isin(np.arange(200), onsets), compute_hrf(2.0))[:200]
    data[2:] += 3 * response / response.std()
    scan = Scan.from_array(data, tr=2.0, events=tuple(Event(2.0 * t, 2, "tone") for t in onsets))
    biclusters = Biclusters.from_lists([[0, 1], [2, 3]], [range(200)] * 2, steady=[1, 1], p_coupled=[0.01, 0.01])
    listing = overview.list_biclusters(make_state(scan, Result("episodes", {}, 0, biclusters, 2)))
    assert [(row["k"], row["task"]) for row in listing["rows"]] == [(1, "follows tone"), (0, "")]


def test_negative_members_have_a_separate_colour_and_shared_members_both_pin_colours():
    scan = make_small_scan()
    result = make_small_result(scan)
    signs = np.ones(len(result.biclusters.rows), np.int8)
    signs[0] = -1
    result = replace(result, biclusters=replace(result.biclusters, signs=signs))
    colours = selection.describe_selection(make_state(scan, result, b=0))["paint"]["colours"]
    assert [colours[str(row)] == [marks.OPPOSITE_COLOUR] for row in get_member_rows(scan, 0)] == [True, False, False]
    both = selection.describe_selection(make_state(scan, result, pin="0,2"))["paint"]["colours"]
    assert both[str(scan.names.index("Precentral_L"))] == list(marks.PIN_COLOURS[:2])
