"""The common chart layout: one row per algorithm, in adjacent panels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from boldtile.components.figures import marks, style

Summary = Mapping[str, Any]
Point = tuple[float | None, str, str]
"""A value, its hover text, and the query string that opens it in Explore."""

FAMILY_COLOURS = {"biclustering": style.ACCENT, "regions": style.CATEGORIES[2], "time": style.CATEGORIES[3]}
ROW_PIXELS = 24
TOTAL_GAP = 0.22
"""The gap between panels, multiplied by the panel count."""


@dataclass(frozen=True)
class Range:
    """One row of one panel. Values of None are not drawn."""

    value: float | None
    colour: str
    inner: tuple[float | None, float | None] = (None, None)
    outer: tuple[float | None, float | None] = (None, None)
    points: Sequence[Point] = ()
    link: str = ""


@dataclass(frozen=True)
class Panel:
    title: str
    ranges: Sequence[Range]
    axis: Mapping[str, Any] = field(default_factory=dict)
    reference: float | None = None
    """The position of a dotted line, such as the chance level."""


def format_number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def format_link(entry: Summary, scan: int | None = None, bicluster: int | None = None) -> str:
    """Return the query string of the entry's run on `scan`, or of its first; "" if the runs are not stored."""
    run = next((run["run"] for run in entry["runs"] if run["run"] and scan in (None, run["scan"])), None)
    return "" if run is None else f"?run={run}" + ("" if bicluster is None else f"&b={bicluster}")


def make_marker_trace(points: Sequence[tuple[Any, Any, str, str]], **trace: Any) -> dict[str, Any]:
    """Build a marker trace from (x, y, hover text, query string) tuples."""
    x, y, texts, links = zip(*points, strict=True) if points else ((), (), (), ())
    hover = {"hovertext": [style.escape_text(text) for text in texts], "hoverinfo": "text", "customdata": list(links)}
    return marks.make_marker_trace(list(x), list(y), **hover | trace)


def _make_segment_trace(panel: Panel, name: str, colour: str, width: int) -> dict[str, Any]:
    ends = [(getattr(item, name), row) for row, item in enumerate(panel.ranges) if item.colour == colour]
    x = [x for (low, high), _ in ends for x in (low, high, None)]
    y = [y for _, row in ends for y in (row, row, None)]
    line = {"color": style.to_rgba(colour, 0.35 if width > 2 else 0.7), "width": width}
    return marks.make_line_trace(x, y, line=line, hoverinfo="skip", name=name)


def _format_hover(name: str, item: Range) -> str:
    low, high = item.inner if item.inner[0] is not None else item.outer
    interval = "" if low is None else f" ({format_number(low)} to {format_number(high)})"
    return f"{name}: {format_number(item.value)}{interval}"


def _make_traces(names: Sequence[str], panel: Panel) -> list[dict[str, Any]]:
    rows = list(enumerate(panel.ranges))
    colours = dict.fromkeys(item.colour for item in panel.ranges)
    widths = {"outer": 1, "inner": 9}
    dots = [(x, row + 0.3, text, query) for row, item in rows for x, text, query in item.points]
    centres = [(item.value, row, _format_hover(names[row], item), item.link) for row, item in rows]
    return [
        *(_make_segment_trace(panel, name, colour, width) for colour in colours for name, width in widths.items()),
        make_marker_trace(dots, name="points", marker={"size": 4, "color": style.to_rgba(style.CHANCE, 0.8)}),
        make_marker_trace(centres, name="value", marker={"size": 8, "color": [item.colour for item in panel.ranges]}),
    ]


def locate_panel(count: int, index: int) -> tuple[str, list[float]]:
    """Return the axis suffix and the x domain of panel `index` of `count`."""
    gap = TOTAL_GAP / count
    width = (1 - gap * (count - 1)) / count
    return str(index + 1) if index else "", [index * (width + gap), min(1, index * (width + gap) + width)]


def make_heading(text: str, x: float, y: float = 1) -> dict[str, Any]:
    return marks.make_label(text, x, y, xanchor="left", yanchor="bottom", font={"size": 12})


def make_label_axis(names: Sequence[str]) -> dict[str, Any]:
    """Build a y axis with the first name at the top."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [style.escape_text(name) for name in names], "ticks": ""}
    return {**ticks, "range": [len(names) - 0.4, -0.6], "showgrid": False, "fixedrange": True, "ticklabelstandoff": 6}


def plot_ranges(names: Sequence[str], panels: Sequence[Panel]) -> marks.Figure:
    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"annotations": [], "shapes": []}
    for index, panel in enumerate(panels):
        suffix, domain = locate_panel(len(panels), index)
        traces += [trace | {"xaxis": f"x{suffix}", "meta": panel.title} for trace in _make_traces(names, panel)]
        ticks = {"nticks": 6, "tickangle": 0, "exponentformat": "power"}
        layout[f"xaxis{suffix}"] = {"domain": domain, **ticks, **panel.axis}
        layout["annotations"].append(make_heading(panel.title, domain[0]))
        if (x := panel.reference) is not None:
            line = {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "xref": f"x{suffix}", "yref": "paper"}
            layout["shapes"].append(line | {"line": {"color": style.CHANCE, "dash": "dot", "width": 1}})
    size = {"height": 56 + ROW_PIXELS * len(names), "margin": {"l": 8, "r": 16, "t": 24, "b": 8}}
    return marks.make_figure(traces, yaxis=make_label_axis(names), **layout, **size)


def plot_heatmap(
    names: Sequence[str], columns: Sequence[str], values: Sequence[Sequence[Any]], links: Sequence[str]
) -> marks.Figure:
    """Plot `values` from 0 to 1 as a heatmap with one row per name."""
    cells = {
        "type": "heatmap",
        "z": values,
        "zmin": 0,
        "zmax": 1,
        "colorscale": [(0, style.to_rgba(style.ACCENT, 0.04)), (1, style.to_rgba(style.ACCENT, 0.45))],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "text": [["" if value is None else f"{value:.2f}" for value in row] for row in values],
        "texttemplate": "%{text}" if len(columns) <= 16 else "",
        "textfont": {"color": style.DARK_TEXT_COLOUR, "size": 10},
        "customdata": [[query] * len(columns) for query in links],
        "hovertemplate": "%{y}, %{x}: %{text}<extra></extra>",
    }
    slanted = len(columns) > 4
    x_axis = make_label_axis(columns) | {"range": [-0.5, len(columns) - 0.5], "tickangle": -40 * slanted}
    height = (110 if slanted else 44) + ROW_PIXELS * len(names)
    return marks.make_figure([cells], xaxis=x_axis, yaxis=make_label_axis(names), height=height)
