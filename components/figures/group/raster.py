"""A raster plot of a module's occurrences in each scan, over the task's blocks."""

from itertools import cycle
from typing import Any

import numpy as np

from boldtile.components.figures import marks, style
from boldtile.components.figures.marks import Figure
from boldtile.engine.analyses.group.formatting import Document

MAX_LABELLED_SCANS = 60
MAX_BLOCKS = 20_000
MAX_LEGEND_ENTRIES = 8
NAME_LENGTH = 22


def order_scans(result: Document, module: Document) -> list[int]:
    """Return the scan indices from top to bottom: by group, and within a group those with the module first."""
    groups = (result["design"]["predict"] or {}).get("values") or [0] * len(result["scans"])
    return sorted(range(len(groups)), key=lambda k: (2 if groups[k] is None else groups[k], not module["share"][k]))


def compute_height(result: Document) -> int:
    return 70 + min(15 * len(result["scans"]), 560)


def _get_time_step(result: Document, scan: int) -> float:
    return result["scans"][scan]["tr"] if result["in_seconds"] else 1.0


def _draw_task_blocks(result: Document, order: list[int]) -> list[dict[str, Any]]:
    """Draw a top strip and full-height bands if all scans share their events; otherwise bands per scan."""
    tasks = result["tasks"] if result["in_seconds"] else []
    if len(tasks) == 1:
        rows = [(tasks[0], -0.5, len(order) - 0.5)]
    else:
        rows = [(tasks[result["scans"][k]["task"]], lane - 0.5, lane + 0.5) for lane, k in enumerate(order) if tasks]
    blocks: dict[str, list[tuple]] = {}
    for events, top, bottom in rows if sum(len(row[0]) for row in rows) <= MAX_BLOCKS else ():
        for event in events:
            start = event["onset"]
            blocks.setdefault(event["condition"], []).append((start, start + event["duration"], top, bottom))
    traces = []
    for i, ((condition, spans), colour) in enumerate(zip(blocks.items(), cycle(marks.PIN_COLOURS))):
        left, right, tops, bottoms = np.array(spans).T
        legend = {"name": style.escape_text(marks.truncate_middle(condition, 14)), "showlegend": i < MAX_LEGEND_ENTRIES}
        faint = {"fillcolor": style.to_rgba(colour, 0.1 if len(tasks) == 1 else 0.25), "line": {"width": 0}}
        faint_legend = legend | {"showlegend": len(tasks) > 1 and i < MAX_LEGEND_ENTRIES}
        traces.append(marks.make_boxes(left, right, tops, bottoms, **faint, **faint_legend))
        if len(tasks) == 1:
            solid = {"fillcolor": colour, "line": {"color": colour, "width": 0.5}}
            traces.append(marks.make_boxes(left, right, 0, 1, yaxis="y2", **solid, **legend))
    return traces


def _format_hover(result: Document, occurrence: Document, start: float, stop: float) -> str:
    span = f"{start:g}–{stop:g} s" if result["in_seconds"] else f"volumes {start:g}–{stop - 1:g}"
    name = style.escape_text(marks.truncate_middle(result["scans"][occurrence["scan"]]["name"], 60))
    region_count, extra_count = len(occurrence["rows"]), len(occurrence["extra_rows"])
    return f"{name}<br>{span}<br>{region_count} regions, {extra_count} of them outside the core"


def format_query(result: Document, occurrence: Document) -> str:
    """Return the Explore query string of `occurrence`, or "" if its run is not stored."""
    run = result["scans"][occurrence["scan"]]["run"]
    return f"?run={run}&b={occurrence['bicluster']}" if run else ""


def _annotate_groups(result: Document, order: list[int]) -> dict[str, Any]:
    if not (predict := result["design"]["predict"]):
        return {}
    names = ["unknown" if (value := predict["values"][k]) is None else predict["levels"][int(value)] for k in order]
    bands, props = marks.find_bands(names), {"yref": "y", "xanchor": "left", "textangle": 90}
    rule = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": style.CHANCE, "width": 1}}
    labels = [marks.make_label(marks.truncate_middle(name, 16), 1, (a + b - 1) / 2, **props) for name, a, b in bands]
    return {"annotations": labels, "shapes": [rule | {"y0": a - 0.5, "y1": a - 0.5} for _, a, _ in bands[1:]]}


def _disable_simplification(trace: dict[str, Any]) -> dict[str, Any]:
    """Otherwise Plotly reduces a box thinner than a pixel to a line."""
    return trace | {"line": trace["line"] | {"simplify": False}} if "line" in trace else trace


def plot_raster(result: Document, index: int, links: bool = False) -> Figure:
    module = result["modules"][index]
    order, entries = order_scans(result, module), module["occurrences"]
    scan_lanes, colour = np.argsort(order), marks.TONE_COLOURS.get(module["verdict"], style.CHANCE)
    windows = [np.array(entry["windows"]) * _get_time_step(result, entry["scan"]) for entry in entries]
    entry_lanes = scan_lanes[[entry["scan"] for entry in entries]]
    y, ends = np.repeat(entry_lanes, [len(w) for w in windows]), np.array([(w[0, 0], w[-1, 1]) for w in windows])
    lengths = [result["scans"][k]["n_volumes"] * _get_time_step(result, k) for k in order]
    labelled = len(order) <= MAX_LABELLED_SCANS and compute_height(result) - 70 >= 11 * len(order)
    half, y_all = 0.32 if labelled else 0.5, np.arange(len(order))
    starts, stops = np.vstack(windows).T
    traces = [
        *_draw_task_blocks(result, order),
        marks.make_boxes(0, lengths, y_all - half, y_all + half, fillcolor="rgba(128,136,152,0.1)", line={"width": 0}),
        marks.make_boxes(starts, stops, y - half, y + half, fillcolor=colour, line={"color": colour, "width": 0.5}),
        {
            "type": "bar",
            "orientation": "h",
            "base": ends[:, 0],
            "x": ends[:, 1] - ends[:, 0],
            "y": entry_lanes,
            "width": 1,
            "marker": {"color": "rgba(0,0,0,0)", "line": {"width": 0}},
            "hoverinfo": "text",
            "hovertext": [_format_hover(result, *pair) for pair in zip(entries, *ends.round(1).T, strict=True)],
            "customdata": [format_query(result, entry) if links else "" for entry in entries],
        },
    ]
    subjects = [scan["subject"] for scan in result["scans"]]
    names = subjects if len(set(subjects)) == len(subjects) else [scan["name"] for scan in result["scans"]]
    ticks = [style.escape_text(marks.truncate_middle(names[k], NAME_LENGTH)) for k in order] if labelled else []
    left = 16 + 6.4 * max((min(len(names[k]), NAME_LENGTH) for k in order if labelled), default=0)
    unit = {"ticksuffix": " s"} if result["in_seconds"] else {"tickprefix": "volume ", "showtickprefix": "first"}
    strip = 12 / (compute_height(result) - 50)
    y_ticks = {"tickvals": list(range(len(ticks))), "ticktext": ticks}
    return marks.make_figure(
        [{"showlegend": False} | _disable_simplification(trace) for trace in traces],
        xaxis={"range": [0, max(lengths)], **unit, **marks.FIXED_AXIS},
        yaxis={"range": [len(order) - 0.5, -0.5], "domain": [0, 1 - strip], **y_ticks, **marks.FIXED_AXIS},
        yaxis2={"range": [0, 1], "domain": [1 - 0.7 * strip, 1], "visible": False, "fixedrange": True},
        margin=marks.make_margin(max(int(left), 30), 24, 26, 24),
        showlegend=True,
        legend={"itemclick": False, "itemdoubleclick": False, "traceorder": "normal"},
        barmode="overlay",
        **_annotate_groups(result, order),
    )
