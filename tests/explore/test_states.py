"""States and activations in the figures and in the data of the Explore page."""

import base64
import io
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from boldtile.components.figures import heatmap, marks, responses, state_matrices, states, strips, style
from boldtile.components.figures.significance import compute_threshold
from boldtile.components.pages.explore import overview, selection
from boldtile.engine.algorithms.segmentation.measures import measure_states
from boldtile.engine.analyses.common.pipeline import add_task_statistics
from boldtile.engine.core.model import Biclusters, Event, Result, Scan, States
from boldtile.engine.evaluation.significance import compute_p_values
from boldtile.engine.evaluation.state_connectivity import iterate_connectivity_differences
from boldtile.engine.storage import atomic_files
from tests.explore.factories import make_state_run
from tests.explore.test_address import make_state
from tests.explore.test_figures import HOSTILE, make_noise

PLOTS = (states.plot_state_timeline, states.plot_state_matrices, states.plot_state_overview, states.plot_state_dynamics)


def make_states(labels, count):
    kept = labels[labels >= 0]
    measures = measure_states(kept, count, np.zeros(len(kept)), np.ones(len(kept)), None)
    return States(labels.astype(np.int16), count, measures=measures)


def list_texts(figure):
    return [text for trace in figure["data"] if trace.get("mode") == "text" for text in trace["text"]]


def get_box_spans(trace):
    return np.reshape(trace["x"], (-1, 6))[:, :2]


@given(st.integers(0, 10**6))
def test_connectivity_differences_match_numpy(seed):
    rng = np.random.default_rng(seed)
    labels, data = rng.choice([-1, 0, 1, 2], 80, p=[0.1, 0.45, 0.4, 0.05]), rng.standard_normal((5, 80))
    data[1] += 3 * (labels == 0)
    standardised = np.hstack(
        [(run - run[:, kept].mean(1, keepdims=True)) / run[:, kept].std(1, keepdims=True)
         for run, kept in zip(np.split(data, 2, axis=1), np.split(labels >= 0, 2), strict=True)]
    )  # fmt: skip
    data[:, 40:] = 1000 + 50 * data[:, 40:]
    data[:, labels < 0], data[4] = 1e6, 7
    partition = make_states(labels, 3)
    actual = dict(
        iterate_connectivity_differences(Scan.from_array(data, censored=labels < 0, run_starts=(0, 40)), partition)
    )
    assert list(actual) == [state for state in range(3) if not partition.measures[state].is_empty]
    for state, matrix in actual.items():
        inside, outside = standardised[:4, labels == state], standardised[:4, (labels != state) & (labels >= 0)]
        np.testing.assert_allclose(matrix[:4, :4], np.corrcoef(inside) - np.corrcoef(outside), atol=1e-3)
        assert not matrix[4].any()


def test_events_of_zero_duration_are_drawn():
    onsets = 100.0 * np.arange(1, 11)
    scan = Scan.from_array(make_noise(3, 600), tr=2.0, events=tuple(Event(onset, 0, "face") for onset in onsets))
    result = Result("states", {}, 0, Biclusters.from_lists(), 0, states=make_states(np.arange(600) // 300, 2))
    pixel_seconds = 1200 / 600
    for figure in heatmap.plot_signal(scan, heatmap.View(600)), states.plot_state_timeline(scan, result, (600, 200)):
        [trace] = [trace for trace in figure["data"] if trace.get("fillcolor") == marks.PIN_COLOURS[0]]
        starts, stops = get_box_spans(trace).T
        assert (starts == onsets).all() and (stops - starts >= pixel_seconds).all()


def test_the_state_strip_shares_the_heatmaps_time_axis_and_skips_censored_volumes():
    scan, result = make_state_run()
    figure = heatmap.plot_signal(scan, heatmap.View(), result)
    [trace] = [trace for trace in figure["data"] if trace.get("fillcolor") == style.STATES[1]]
    assert get_box_spans(trace)[1:4].tolist() == [[88, 120], [180, 200], [208, 220]] and "xaxis" not in trace
    assert "3 (motion)" in list_texts(figure) and figure["layout"]["meta"]["states"]["biclusters"] == [0, 1, 2, None]


def test_a_matrix_is_ordered_by_network_and_red_where_the_state_is_coupled():
    scan, result = make_state_run()
    differences = state_matrices.get_state_differences(scan, result.states)
    figure = states.plot_state_matrix(scan, result.states, 1, (400, 300))
    pixels = np.asarray(
        Image.open(io.BytesIO(base64.b64decode(figure["data"][0]["source"].split(",")[1]))).convert("RGBA")
    )
    redness = (pixels[..., 0] > pixels[..., 2]) * pixels[..., 3]
    assert (
        max(differences.networks, key=lambda band: redness[band[1] : band[2], band[1] : band[2]].mean())[0] == "Frontal"
    )
    assert "Frontal" in list_texts(figure)
    overlay = selection.describe_selection(make_state(scan, result, b=1, view="states"))["paint"]
    colours = {(scan.names[a][:7], scan.names[b][:7]): colour for a, b, colour, _ in overlay["links"]}
    assert colours["Frontal", "Frontal"] == state_matrices.STRONGER_COLOUR
    assert colours["Occipit", "Occipit"] == state_matrices.WEAKER_COLOUR


def test_without_networks_coupled_regions_are_adjacent_and_a_large_scan_is_sampled(monkeypatch):
    monkeypatch.setattr(state_matrices, "MAX_ROWS", 20)
    data, labels = make_noise(39, 400), np.arange(400) // 200
    data[::4] += 2 * (labels == 0) * np.random.default_rng(1).standard_normal(400)
    difference = state_matrices.get_state_differences(Scan.from_array(data), make_states(labels, 2)).by_state[0]
    coupled = np.flatnonzero(np.asarray(difference.image).max(axis=1) > 0.5)
    assert len(coupled) == 10 and np.ptp(coupled) == 9 and np.isfinite(difference.region_means).sum() == 20


def test_a_state_keeps_its_colour_when_selected_or_pinned():
    scan, result = make_state_run()
    state = make_state(scan, result, b=1, pin="2,3")
    assert state.highlights == {1: style.STATES[1], 2: style.STATES[2], 3: marks.PIN_COLOURS[1]}
    rows = {row["k"]: row["colour"] for row in overview.list_biclusters(state)["rows"]}
    assert rows == {0: style.STATES[0], 1: style.STATES[1], 2: style.STATES[2], 3: None, 4: None}


def test_motion_and_empty_states_are_flagged_and_are_not_findings():
    scan, result = make_state_run()
    data = selection.describe_selection(make_state(scan, result, b=2))
    assert {"17%, motion", "1%, empty"} <= set(list_texts(data["courses"]))
    assert data["details"]["verdict"]["tone"] == "chance"
    assert "State 4" not in " ".join(list_texts(states.plot_state_matrices(scan, result, (700, 400))))


@pytest.mark.parametrize(("kind", "expected"), [("state", [0, 1, 2]), ("activation", [3, 4]), ("episode", [])])
def test_the_kind_filter(kind, expected):
    assert make_state(*make_state_run(), kind=kind).indices.tolist() == expected


def test_the_list_has_the_p_value_behind_each_verdict_instead_of_a_score():
    scan, result = make_state_run()
    listing = overview.list_biclusters(make_state(scan, result))
    cells = {row["k"]: row["cells"][1:] for row in listing["rows"]}
    assert listing["metric"]["title"] == "p"
    assert [cells[0], cells[2], cells[3][1]] == [["state 1", "0.03"], ["state 3", "–"], "<0.001"]


def test_an_activation_has_a_response_a_task_table_and_its_algorithm():
    data = selection.describe_selection(make_state(*make_state_run(), b=3))
    first = data["details"]["task"]["rows"][0]
    assert first["cells"][0] == "tone - memory" and first["is_significant"]
    assert data["details"]["lines"][-1] == "Found by Activations."
    hover = " ".join(trace.get("hovertemplate", "") for trace in go.Figure(data["courses"]).to_dict()["data"])
    assert all(name in hover for name in ("Fitted response", "Mean of 11 × tone", "Mean of 6 × memory"))


@pytest.mark.parametrize("size", [(300, 120), (1200, 700)])
@pytest.mark.parametrize("count", [1, 2, 100])
@pytest.mark.parametrize("tr", [None, 2.0])
def test_state_figures_are_valid_for_any_count_and_size(size, count, tr):
    scan = Scan.from_array(make_noise(2, 120), tr=tr, events=(Event(0, 200, "a"),))
    result = Result(
        "hmm", {}, 0, Biclusters.from_lists(), 0, states=make_states(np.arange(120) % min(count, 19), count)
    )
    for plot in PLOTS:
        figure = plot(scan, result, size)
        assert atomic_files.to_json(figure) and bool(figure["data"]) == (count > 1)
        assert all(0 <= x <= size[0] for trace in figure["data"] if "textposition" in trace for x in trace["x"])


def test_condition_and_network_names_are_escaped():
    scan, result = make_state_run()
    regions = tuple(replace(region, group=HOSTILE + region.group) for region in scan.regions)
    scan = replace(scan, regions=regions, events=(Event(0, 200, HOSTILE), Event(300, 150, HOSTILE)))
    result = add_task_statistics(scan, result, ())
    figures = [plot(scan, result, (900, 500)) for plot in PLOTS]
    figures += [
        responses.plot_response(scan, result, {3: style.ACCENT}),
        states.plot_state_matrix(scan, result.states, 0, (400, 300)),
    ]
    text = atomic_files.to_json(figures).decode()
    assert strips.can_label_blocks(scan, 0.6) and "&lt;img" in text and "<img" not in text and "%{x}" not in text


def test_the_chance_threshold_allows_for_the_algorithms_share_of_alpha():
    null = make_noise(1, 199)[0].tolist()
    limit = compute_threshold(null, 1 / 3)
    at, above = 3 * compute_p_values(np.array([limit, limit + 1e-9]), null, 199)
    assert above <= 0.05 < at
