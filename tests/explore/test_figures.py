import base64
import io
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest
from PIL import Image

from boldtile.components.figures import heatmap, marks, style
from boldtile.components.figures.graph import plot_graph
from boldtile.components.figures.participation import plot_participation
from boldtile.components.figures.significance import compute_threshold, plot_significance
from boldtile.components.figures.time_courses import align_members, plot_time_courses
from boldtile.components.figures.timeline import plot_timeline
from boldtile.engine.core.model import Biclusters, Event, Region, Result, Scan
from boldtile.engine.evaluation.significance import compute_p_values
from boldtile.engine.storage import atomic_files
from tests.explore.factories import make_small_result, make_small_scan

FIGURES = (heatmap.plot_heatmap, plot_time_courses, plot_timeline, plot_participation, plot_graph, plot_significance)
HOSTILE = "<img src=x>%{x}"


def make_noise(rows, volumes):
    return np.random.default_rng(0).standard_normal((rows, volumes))


def make_result(*lists, **fields):
    return Result("ccc", {}, 0, Biclusters.from_lists(*lists, **fields), 1)


def decode_pixels(figure):
    content = base64.b64decode(figure["data"][0]["source"].split(",")[1])
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"))


@pytest.mark.parametrize("plot", FIGURES)
def test_every_figure_is_valid_with_a_selection_with_none_and_with_no_bicluster(plot):
    scan = make_small_scan()
    result = make_small_result(scan)
    assert go.Figure(plot(scan, result, marks.assign_colours(result, 0, [2]))).data
    for unselected in (result, replace(result, biclusters=Biclusters.from_lists(), null={})):
        figure = go.Figure(plot(scan, unselected))
        assert figure.data or figure.layout.annotations[0].text


@pytest.mark.parametrize("plot", FIGURES)
def test_a_constant_region_censored_volumes_and_no_tr_can_be_drawn(plot):
    scan = Scan.from_array(np.r_[make_noise(1, 4), np.ones((1, 4))], censored=np.array([False, True, False, False]))
    result = make_result([[0, 1]], [[0, 2]])
    assert atomic_files.to_json(plot(scan, result, marks.assign_colours(result, 0)))


@pytest.mark.parametrize("plot", FIGURES)
def test_names_are_escaped_for_plotly(plot):
    regions = tuple(Region(f"{HOSTILE}{i}", group=HOSTILE * (i > 0)) for i in range(3))
    scan = Scan.from_array(make_noise(3, 30), regions=regions, tr=2.0, events=(Event(0, 9, HOSTILE),))
    result = make_result([[0, 1]], [range(5, 15)])
    text = atomic_files.to_json(plot(scan, result, marks.assign_colours(result, 0))).decode()
    assert "<img" not in text and "%{x}" not in text


@pytest.mark.parametrize("plot", [plot_timeline, plot_participation, plot_graph, plot_significance])
def test_a_selection_changes_the_highlights_and_nothing_else(plot):
    scan = make_small_scan()
    result = make_small_result(scan)

    def split_traces(k):
        figure = plot(scan, result, marks.assign_colours(result, k))
        highlights = [trace for trace in figure["data"] if trace.get("meta") == "highlight"]
        others = [trace for trace in figure["data"] if trace.get("meta") != "highlight"]
        return atomic_files.to_json(highlights), atomic_files.to_json([others, figure["layout"]])

    (first_highlights, first_rest), (second_highlights, second_rest) = split_traces(0), split_traces(2)
    assert first_highlights != second_highlights and first_rest == second_rest


def test_downsampling_preserves_single_volume_spikes():
    data = 0.1 * make_noise(59, 9730)
    data[:, 50::97] = 10
    alpha = decode_pixels(heatmap.plot_signal(Scan.from_array(data), heatmap.View(width=600)))[0, :, 3]
    assert len(alpha) < 600
    assert (alpha == 255).sum() == len(range(50, 9730, 97))


def test_zooming_maps_each_volume_to_one_pixel_at_its_time():
    data = 0.1 * make_noise(4, 5000)
    data[2, 1010] = 9
    figure = heatmap.plot_signal(Scan.from_array(data, tr=2.0), heatmap.View(volumes=(1000, 1040)))
    image, alpha = figure["data"][0], decode_pixels(figure)[2, :, 3]
    assert len(alpha) == 40
    assert image["x0"] + np.flatnonzero(alpha == 255)[-1] * image["dx"] >= 2021
    assert alpha[10] == 255 and image["x0"] + 10 * image["dx"] == 2021


def test_the_legend_lists_the_conditions_that_fit_and_counts_the_rest():
    scan = Scan.from_array(make_noise(3, 30), tr=2.0, events=tuple(Event(5 * i, 2, f"condition {i}") for i in range(9)))
    key = heatmap.plot_signal(scan, heatmap.View(width=450))["layout"]["annotations"][0]["text"]
    assert key.count("condition") == 3 and key.endswith("+6")


def test_rows_are_grouped_and_the_selected_ones_gathered_on_top():
    scan = Scan.from_array(make_noise(4, 9), regions=tuple(Region(f"R{i}", group="AB"[i % 2]) for i in range(4)))
    assert heatmap.View().get_row_order(scan).tolist() == [0, 2, 1, 3]
    assert list(dict.fromkeys(heatmap.View(gathered=(3,)).get_row_order(scan))) == [3, 0, 2, 1]


def test_signs_and_lags_apply_to_the_outline_and_the_time_courses():
    wave = make_noise(1, 40)[0]
    scan = Scan.from_array([wave, -np.roll(wave, 2)], tr=2.0)
    biclusters = Biclusters.from_lists([[0, 1]], [range(10, 20)], signs=[[1, -1]], lags=[[0, 2]])
    first, second = align_members(scan, biclusters, 0, np.arange(10, 20))
    np.testing.assert_allclose(first, second, atol=1e-6)
    blocks = heatmap.compute_outline(scan, biclusters, 0, np.arange(2))
    assert [(b["lines"].tolist(), b["times"].tolist()) for b in blocks] == [
        ([[0, 1]], [[20, 40]]),
        ([[1, 2]], [[24, 44]]),
    ]


def test_only_findings_have_the_finding_colour():
    result = make_small_result(make_small_scan())
    untested = replace(result, biclusters=replace(result.biclusters, fields={}))
    assert [marks.assign_colours(result, k)[k] == style.FINDING for k in range(3)] == [True, False, False]
    assert marks.assign_colours(untested, 0)[0] != style.FINDING


@pytest.mark.parametrize("n", [10, 19, 40, 99, 199])
def test_the_threshold_is_where_the_p_value_crosses_alpha(n):
    null = make_noise(1, n)[0].tolist()
    limit = compute_threshold(null)
    if limit is None:
        assert compute_p_values(np.array([99.0]), null, n)[0] > 0.05
    else:
        at, above = compute_p_values(np.array([limit, limit + 1e-9]), null, n)
        assert above <= 0.05 < at


def test_a_truncated_name_keeps_its_hemisphere_suffix():
    assert {marks.truncate_middle(f"Frontal_Sup_Medial_{side}", 13)[-2:] for side in "LR"} == {"_L", "_R"}
