"""A network's mean time course with the fitted response, and its event-locked average."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, strips, style
from boldtile.components.figures.heatmap import LEFT, RIGHT
from boldtile.components.figures.marks import Figure, Highlights
from boldtile.engine.core.model import Kind, Result, Scan
from boldtile.engine.evaluation.task.links import get_task_links
from boldtile.engine.evaluation.task.responses import Response, get_response

FIT_COLOUR = style.TEXT_COLOUR
_EVENT_FILL = {"fillcolor": style.to_rgba(style.CHANCE, 0.22), "line": {"width": 0}}
_Y_AXIS = marks.FIXED_AXIS | {"nticks": 5, "showgrid": True}
_Y_TITLE = {"title": {"text": "Signal (SD)"}}
_LEFT, _RIGHT, _GAP = 48, 14, 40


def has_response_view(scan: Scan, result: Result, k: int) -> bool:
    """Whether bicluster `k` is an activation, or a steady network that follows the task."""
    link = get_task_links(scan, result).get(k)
    return marks.get_kind(result, k) == Kind.ACTIVATION or bool(link and link.share is None and link.is_locked)


def _make_line(times: NDArray, values: NDArray, colour: str, width: float, name: str) -> dict[str, Any]:
    hover = {"hovertemplate": f"{style.escape_text(name)}: %{{y:+.2f}} SD<extra></extra>"}
    return marks.make_line_trace(times.round(3), values.round(3), line={"color": colour, "width": width}, **hover)


def _make_legend(entries: list[tuple[str, str, str]], x: float = 0) -> dict[str, Any]:
    text = "   ".join(marks.format_legend_entry(*entry) for entry in entries)
    return marks.make_label("", x, 1, xanchor="left", yanchor="bottom") | {"text": text}


def _make_course_panel(scan: Scan, result: Result, highlights: Highlights, pixels: float) -> Figure:
    (k, colour), step = next(iter(highlights.items())), marks.get_time_step(scan)
    response, times = get_response(scan, result, k), (np.arange(scan.n_volumes) + 0.5) * step
    values = np.nan_to_num(response.course)
    low, high = min(float(values.min()), -0.5), max(float(values.max()), 0.5)
    low, high, bar_height = low - 0.1 * (high - low), high + 0.03 * (high - low), 0.05 * (high - low)
    traces, legend = [], [("━", colour, "Signal")]
    if response.fitted is not None:
        legend.append(("━", FIT_COLOUR, "Fit"))
    for entry in response.averages[:1]:
        events = (event for event in scan.events if event.condition in entry.conditions)
        starts, stops = strips.get_event_spans(events, scan.n_volumes * step / pixels)
        traces.append(marks.make_boxes(starts, stops, low, high, **_EVENT_FILL))
        legend.append(("■", strips.BLOCK_COLOUR, marks.truncate_middle(entry.label, 16)))
    if marks.get_kind(result, k) == Kind.ACTIVATION:
        visits, fill = marks.find_intervals(result.biclusters.get_columns(k)) * step, style.to_rgba(colour, 0.5)
        traces.append(
            marks.make_boxes(visits[:, 0], visits[:, 1], low, low + bar_height, fillcolor=fill, line={"width": 0})
        )
        legend.append(("▬", fill, "High"))
    for other, other_colour in list(highlights.items())[1:]:
        course = get_response(scan, result, other).course
        traces.append(_make_line(times, course, other_colour, 1, f"Mean signal of #{other + 1}"))
    is_dense = scan.n_volumes > pixels / 2
    traces.append(_make_line(times, response.course, colour, 1 if is_dense else 1.8, f"Mean signal of #{k + 1}"))
    if response.fitted is not None:
        traces.append(_make_line(times, response.fitted, FIT_COLOUR, 1 if is_dense else 1.5, "Fitted response"))
    xaxis, yaxis = marks.make_time_axis(scan) | marks.FIXED_AXIS, _Y_AXIS | _Y_TITLE | {"range": [low, high]}
    return marks.make_figure(traces, xaxis=xaxis, yaxis=yaxis, annotations=[_make_legend(legend)], meta={"step": step})


def _make_average_panel(response: Response, colour: str, pixels: float) -> Figure:
    averages, colours = [entry.average for entry in response.averages], (colour, FIT_COLOUR)
    values = np.concatenate([np.r_[average.mean, average.low, average.high, -0.1, 0.1] for average in averages])
    padding = 0.05 * float(np.nanmax(values) - np.nanmin(values))
    low, high = float(np.nanmin(values)) - padding, float(np.nanmax(values)) + padding
    span = [float(averages[0].times[0]), max(float(average.times[-1]) for average in averages)]
    duration = max(averages[0].duration, 2 * (span[1] - span[0]) / pixels)
    traces, legend = [marks.make_boxes(0, duration, low, high, **_EVENT_FILL)], []
    for entry, line_colour in zip(response.averages, colours, strict=False):
        average, is_known = entry.average, np.isfinite(entry.average.low)
        x = np.r_[average.times[is_known], average.times[is_known][::-1]].round(3)
        y = np.r_[average.low[is_known], average.high[is_known][::-1]].round(3)
        band = {"fill": "toself", "fillcolor": style.to_rgba(line_colour, 0.2), "line": {"width": 0}}
        traces.append(marks.make_line_trace(x, y, hoverinfo="skip", **band))
        name = f"Mean of {int(average.counts.max()):,} × {entry.label}"
        traces.append(_make_line(average.times, average.mean, line_colour, 2, name))
        legend.append(("━", line_colour, marks.truncate_middle(entry.label, max(int(pixels / 14) - 3, 6))))
    if len(legend) == 1:
        count = int(averages[0].counts.max())
        legend = [("━", colour, f"Mean of {count:,} events, 95% CI" if count > 1 else "One event")]
    title = {"text": "Time from onset", "font": {"size": 11}, "standoff": 2}
    ticks = {"ticksuffix": " s", "nticks": 5, "ticks": "outside", "ticklen": 3, "tickcolor": style.GRID}
    xaxis, yaxis = {"range": span, "title": title, **ticks, **marks.FIXED_AXIS}, _Y_AXIS | {"range": [low, high]}
    return marks.make_figure(traces, xaxis=xaxis, yaxis=yaxis, annotations=[_make_legend(legend)])


def plot_event_average(scan: Scan, result: Result, highlights: Highlights, width: int = 360) -> Figure:
    """Plot the focused bicluster's mean signal around the onsets of its best contrast, with the 95% interval."""
    k, colour = next(iter(highlights.items()))
    if not (response := get_response(scan, result, k)).averages:
        return marks.make_empty_figure("This bicluster was not tested against task events.")
    figure = _make_average_panel(response, colour, width - _LEFT - _RIGHT)
    figure["layout"]["yaxis"] |= _Y_TITLE
    figure["layout"]["margin"] = marks.make_margin(_LEFT, _RIGHT, 20, 40)
    return figure


def plot_response(scan: Scan, result: Result, highlights: Highlights, width: int = 720) -> Figure:
    """Plot each highlighted bicluster's mean signal, and the focused one's fit and event-locked average, if any."""
    k, colour = next(iter(highlights.items()))
    if not (response := get_response(scan, result, k)).averages:
        figure = _make_course_panel(scan, result, highlights, max(width - LEFT - RIGHT, 100))
        figure["layout"]["margin"] = marks.make_margin(LEFT, RIGHT, 20, 24)
        return figure
    pixels = max(width - _LEFT - _RIGHT, 300)
    average_pixels = max(0.28 * pixels, 165)
    figure = _make_course_panel(scan, result, highlights, pixels - average_pixels - _GAP)
    average, layout, left = (
        _make_average_panel(response, colour, average_pixels),
        figure["layout"],
        1 - average_pixels / pixels,
    )
    figure["data"] += [trace | {"xaxis": "x2", "yaxis": "y2"} for trace in average["data"]]
    layout["xaxis"]["domain"] = [0, left - _GAP / pixels]
    layout["xaxis2"] = average["layout"]["xaxis"] | {"domain": [left, 1], "anchor": "y2"}
    layout["yaxis2"] = average["layout"]["yaxis"] | {"anchor": "x2"}
    layout["annotations"].append(average["layout"]["annotations"][0] | {"x": 1, "xanchor": "right"})
    layout["margin"] = marks.make_margin(_LEFT, _RIGHT, 20, 38)
    return figure
