"""The time windows of biclusters, below a count of the biclusters that contain each volume."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, style
from boldtile.components.figures.heatmap import LEFT, RIGHT
from boldtile.components.figures.marks import Figure, Highlights
from boldtile.engine.core.model import Result, Scan
from boldtile.engine.evaluation.selection import count_per_volume

MAX_LANES = 50


def _make_bars(windows: list[NDArray], lanes: list[int], colour: str) -> dict[str, Any]:
    y = np.repeat(lanes, [len(windows[lane]) for lane in lanes])
    starts, stops = np.concatenate([windows[lane] for lane in lanes]).T
    return marks.make_boxes(starts, stops, y - 0.33, y + 0.33, fillcolor=colour, line={"color": colour, "width": 0.5})


def plot_timeline(
    scan: Scan, result: Result, highlights: Highlights | None = None, indices: NDArray | None = None
) -> Figure:
    """Plot one page of `indices` (default: all biclusters). The count covers all pages."""
    biclusters, step, highlights = result.biclusters, marks.get_time_step(scan), highlights or {}
    indices = np.arange(len(biclusters)) if indices is None else indices
    if not len(indices):
        return marks.make_empty_figure("There is no bicluster to show.")
    lanes = marks.get_focused_page(indices, highlights, MAX_LANES)
    windows = [marks.find_intervals(biclusters.get_columns(k)) * step for k in lanes]
    fills = [style.to_rgba(marks.get_colour(result, k, {}), 0.45 if highlights else 1) for k in lanes]
    lanes_by_fill = {fill: [lane for lane, other in enumerate(fills) if other == fill] for fill in fills}
    traces = [_make_bars(windows, fill_lanes, fill) for fill, fill_lanes in lanes_by_fill.items()]
    traces += [marks.highlight(_make_bars(windows, [lanes.index(k)], highlights[k])) for k in highlights if k in lanes]
    captions, links = [marks.format_caption(scan, result, k) for k in lanes], [f"b={k}" for k in lanes]
    ends = [window[0, 1] for window in windows]
    traces.append(marks.make_hover_targets(ends, np.arange(len(lanes)), captions, links))
    counts, times = count_per_volume(biclusters, scan.n_volumes, indices), np.arange(scan.n_volumes + 1) * step
    area = {"yaxis": "y2", "fill": "tozeroy", "fillcolor": style.to_rgba(style.CHANCE, 0.3), "hoverinfo": "skip"}
    line = {"color": style.CHANCE, "width": 1, "shape": "hv"}
    traces.append(marks.make_line_trace(times, np.r_[counts, counts[-1]], line=line, **area))
    stride = -(-len(lanes) // 17)
    ticks = {"tickvals": list(range(0, len(lanes), stride)), "ticktext": [f"#{k + 1}" for k in lanes[::stride]]}
    peak = int(counts.max())
    scale = {"range": [0, peak * 1.05], "tickvals": [peak / 2], "ticktext": [f"Up to {peak:,}<br>at once"]}
    return marks.make_figure(
        traces,
        xaxis=marks.make_time_axis(scan) | marks.FIXED_AXIS | {"showgrid": True},
        yaxis={"domain": [0, 0.83], "range": [max(len(lanes), 8) - 0.4, -0.6], **ticks, **marks.FIXED_AXIS},
        yaxis2={"domain": [0.87, 1], **scale, **marks.FIXED_AXIS},
        margin=marks.make_margin(LEFT, RIGHT, 10, 24),
        hovermode="y",
        meta={"step": step},
    )
