"""The time courses of a bicluster's regions, their shared pattern, and its window."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, style
from boldtile.components.figures.heatmap import LEFT, RIGHT
from boldtile.components.figures.marks import Figure, Highlights
from boldtile.engine.core.model import Biclusters, Result, Scan

MAX_POINTS = 3000
"""Above this, single regions are unreadable and are replaced by a band that contains 80% of them."""


def align_members(scan: Scan, biclusters: Biclusters, k: int, volumes: NDArray) -> NDArray:
    """Return members x `volumes` as z-scores, with signs and lags applied. NaN where there is no sample."""
    source = volumes + biclusters.get_lags(k)[:, None]
    inside = (source >= 0) & (source < scan.n_volumes)
    values = marks.standardise_scan(scan)[biclusters.get_rows(k)[:, None], np.where(inside, source, 0)]
    return np.where(inside, biclusters.get_signs(k)[:, None] * values.astype(float), np.nan)


def _get_span(scan: Scan, biclusters: Biclusters, highlights: Highlights) -> tuple[int, int]:
    """Return the range of the highlighted windows, with context of about their length on either side."""
    first = min(int(biclusters.get_columns(k)[0]) for k in highlights)
    stop = max(int(biclusters.get_columns(k)[-1]) for k in highlights) + 1
    context = max(10, round(0.75 * (stop - first)))
    return max(0, first - context), min(scan.n_volumes, stop + context)


def _make_line(times: NDArray, values: NDArray, colour: str, width: float, **options: Any) -> dict[str, Any]:
    return marks.make_line_trace(times, values.round(2), line={"color": colour, "width": width}, **options)


def _make_member_traces(names: list[str], times: NDArray, values: NDArray, colour: str) -> list[dict[str, Any]]:
    if values.size <= MAX_POINTS:
        text = [name for name in map(style.escape_text, names) for _ in range(len(times) + 1)]
        line_colour = style.to_rgba(colour, 0.5 if len(names) < 8 else 0.28)
        x = marks.join_with_gaps(np.broadcast_to(times, values.shape))
        return [_make_line(x, marks.join_with_gaps(values), line_colour, 1, hovertext=text, hoverinfo="text")]
    low, high = np.nan_to_num(np.quantile(values, [0.1, 0.9], axis=0))
    band = {"fill": "toself", "fillcolor": style.to_rgba(colour, 0.2), "hoverinfo": "skip"}
    return [_make_line(np.r_[times, times[::-1]], np.r_[low, high[::-1]], colour, 0, **band)]


def plot_time_courses(
    scan: Scan, result: Result, highlights: Highlights | None = None, full_range: bool = False
) -> Figure:
    """Plot the focused bicluster's members and each highlighted one's pattern; `full_range` shows all volumes."""
    if not highlights:
        return marks.make_empty_figure("Choose a bicluster to see its time courses.")
    biclusters, step, focus = result.biclusters, marks.get_time_step(scan), next(iter(highlights))
    start, stop = (0, scan.n_volumes) if full_range else _get_span(scan, biclusters, highlights)
    volumes = np.arange(start, stop)
    times = ((volumes + 0.5) * step).round(3)
    values = {k: align_members(scan, biclusters, k, volumes) for k in highlights}
    limit = max(2.5, 1.1 * float(np.quantile(np.abs(np.nan_to_num(values[focus])), 0.998)))

    traces = []
    for k, colour in highlights.items():
        if len(biclusters.get_columns(k)) < np.count_nonzero(~scan.censored):
            window = marks.find_intervals(biclusters.get_columns(k)) * step
            shade = {"fillcolor": style.to_rgba(colour, 0.11), "line": {"width": 0}}
            traces.append(marks.make_boxes(window[:, 0], window[:, 1], -limit, limit, **shade))
    names = [marks.get_region_title(scan.regions[row]) for row in biclusters.get_rows(focus)]
    traces += _make_member_traces(names, times, values[focus], highlights[focus])
    for k, colour in reversed(list(highlights.items())):
        width = (2.4 if k == focus else 1.5) if len(volumes) < 400 else 1
        hover = f"Shared pattern of #{k + 1}: %{{y:+.1f}} SD<extra></extra>"
        traces.append(_make_line(times, values[k].mean(axis=0), colour, width, hovertemplate=hover))
    xaxis = marks.make_time_axis(scan, start, stop) | marks.FIXED_AXIS
    scale = {"range": [-limit, limit], "nticks": 5, "title": {"text": "Signal (SD)"}, "showgrid": True}
    margin = marks.make_margin(LEFT, RIGHT, 4, 24)
    return marks.make_figure(traces, xaxis=xaxis, yaxis=marks.FIXED_AXIS | scale, margin=margin, meta={"step": step})
