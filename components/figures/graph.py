"""A graph that links regions (top) to time windows (bottom) through their biclusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, style
from boldtile.components.figures.marks import Figure, Highlights
from boldtile.engine.core.model import Result, Scan

MAX_NODES = 12
MAX_EDGES = 60
"""Per side of a node. A larger bicluster shows an evenly spaced sample."""
REGION_Y, NODE_Y, TIME_Y = 1.0, 0.42, 0.0
NODE_RADIUS = 0.04
LANES_HEIGHT = 0.22
"""Height below `TIME_Y` in which each window has its own lane, so that windows do not overlap."""


@dataclass(frozen=True)
class Node:
    """Horizontal positions are in the units of the time axis."""

    x: float
    regions: NDArray
    windows: NDArray
    lane: tuple[float, float]


def _compute_edges(ends: NDArray, level: float, node_x: float) -> NDArray:
    """Return x and y of smooth curves from each of `ends`, at height `level`, to the rim of the node at `node_x`."""
    rim = NODE_Y + np.sign(level - NODE_Y) * NODE_RADIUS
    ends = ends[:: -(-len(ends) // MAX_EDGES)]
    t = np.linspace(0, 1, 21)
    x = ends[:, None] + (node_x - ends[:, None]) * t**2 * (3 - 2 * t)
    y = np.broadcast_to(level + (rim - level) * t, x.shape)
    return np.array([marks.join_with_gaps(x), marks.join_with_gaps(y)])


def _make_edge_traces(nodes: list[Node], colour: str, width: float) -> list[dict[str, Any]]:
    """Build the edge and window traces of `nodes`."""
    curves = [_compute_edges(node.regions, REGION_Y, node.x) for node in nodes]
    for node in nodes:
        nearest = np.clip(node.x, *node.windows.T)
        curves.append(_compute_edges(nearest if len(nearest) == 1 else node.windows.mean(axis=1), node.lane[0], node.x))
    x, y = np.concatenate(curves, axis=1).round(3)
    sides = np.array([(*window, *node.lane) for node in nodes for window in node.windows])
    edges = marks.make_line_trace(x, y, line={"color": colour, "width": width}, hoverinfo="skip")
    return [edges, marks.make_boxes(*sides.T, fillcolor=colour, line={"width": 0})]


def _make_points(x: Any, y: float, **options: Any) -> dict[str, Any]:
    return marks.make_marker_trace(x, np.full(len(x), y), hoverinfo="text", **options)


def plot_graph(
    scan: Scan, result: Result, highlights: Highlights | None = None, indices: NDArray | None = None
) -> Figure:
    """Plot one page of `indices` (default: all biclusters), and the highlighted ones."""
    biclusters, highlights = result.biclusters, highlights or {}
    page = marks.get_focused_page(np.arange(len(biclusters)) if indices is None else indices, highlights, MAX_NODES)
    visible = sorted({*page, *highlights}, key=lambda k: (biclusters.get_columns(k).mean(), k))
    if not visible:
        return marks.make_empty_figure("There is no bicluster to show.")
    order, duration = marks.order_by_group(scan), scan.n_volumes * marks.get_time_step(scan)
    region_x = (np.argsort(order) + 0.5) / len(order) * duration
    lanes, pitch = sorted(visible, key=lambda k: len(biclusters.get_columns(k))), min(0.04, LANES_HEIGHT / len(visible))
    nodes = {
        k: Node(
            (i + 0.5) / len(visible) * duration,
            region_x[biclusters.get_rows(k)],
            marks.find_intervals(biclusters.get_columns(k)) * marks.get_time_step(scan),
            (TIME_Y - pitch * lanes.index(k), TIME_Y - pitch * (lanes.index(k) + 0.75)),
        )
        for i, k in enumerate(visible)
    }
    colours = {k: marks.get_colour(result, k, {}) for k in visible}

    traces = []
    for colour in dict.fromkeys(colours.values()):
        matching = [nodes[k] for k in visible if colours[k] == colour]
        traces += _make_edge_traces(matching, style.to_rgba(colour, 0.25 if highlights else 0.45), 1)
    names = [style.escape_text(marks.get_region_title(region)) for region in scan.regions]
    dots = {"color": style.to_rgba(style.CHANCE, 0.6), "size": 5}
    links = [f"region={row}" for row in range(len(order))]
    traces.append(_make_points(region_x, REGION_Y, marker=dots, hovertext=names, customdata=links))
    marker = {"opacity": 1, "line": {"width": 0}, "color": list(colours.values()), "size": 22}
    font = {"color": "#ffffff", "weight": 600}
    labels = {"mode": "markers+text", "text": [str(k + 1) if k < 999 else "" for k in visible], "textfont": font}
    captions = [marks.format_caption(scan, result, k) for k in visible]
    hover = {"hovertext": captions, "customdata": [f"b={k}" for k in visible]}
    traces.append(_make_points([node.x for node in nodes.values()], NODE_Y, marker=marker, **labels, **hover))
    traces.append({"type": "scatter", "x": [None], "y": [None], "xaxis": "x2"})  # an axis without a trace is not drawn
    for k, colour in reversed(list(highlights.items())):
        ring = {"color": colour, "size": 29, "symbol": "circle-open", "line": {"width": 2.5}}
        members = _make_points(nodes[k].regions, REGION_Y, marker={"color": colour, "size": 6})
        outline = _make_points([nodes[k].x], NODE_Y, marker=ring)
        traces += map(marks.highlight, [*_make_edge_traces([nodes[k]], colour, 1.2), members, outline])
    return marks.make_figure(
        traces,
        xaxis=marks.make_time_axis(scan) | marks.FIXED_AXIS,
        xaxis2={"overlaying": "x", "side": "top", **marks.make_region_axis(scan)},
        shapes=marks.make_group_stripes(scan, "x2", 0.955, 1),
        yaxis={"range": [TIME_Y - pitch * len(visible), REGION_Y + 0.03], "visible": False, **marks.FIXED_AXIS},
        margin=marks.make_margin(36, 36, 38, 24),
    )
