"""Plot the association of modules with a group or a score."""

import numpy as np

from boldtile.components.figures import marks, style
from boldtile.components.figures.marks import Figure
from boldtile.engine.analyses.common.p_values import format_p
from boldtile.engine.analyses.group import formatting
from boldtile.engine.analyses.group.formatting import MEASURES, Document
from boldtile.engine.evaluation.verdicts import ALPHA


def _select_colour(statistic: Document) -> str:
    return style.FINDING if statistic["p_corrected"] <= ALPHA else style.CHANCE


def compute_height(result: Document, column: str) -> int:
    return max(240, 60 + 17 * len(formatting.select_statistics(result, column)))


def plot_correlations(result: Document, column: str) -> Figure:
    """Plot the correlation of each module's measures with `column`, with simultaneous intervals."""
    if not (records := formatting.select_statistics(result, column)):
        return marks.make_empty_figure("Too few scans have this, or it does not vary.")
    names = [f"Module {record['module'] + 1}, {record['measure']}" for record in records]
    marker, traces = {"size": [0, 9, 0], "opacity": 1, "line": {"width": 0}}, []
    for row, (name, record) in enumerate(zip(names, records, strict=True)):
        text = style.escape_text(f"{name}: r = {record['r']:.2f}, corrected {format_p(record['p_corrected'])}")
        x, line = [record["low"], record["r"], record["high"]], {"color": _select_colour(record), "width": 2}
        options = {"mode": "lines+markers", "line": line, "marker": marker, "hoverinfo": "text", "hovertext": text}
        traces.append(marks.make_line_trace(x, [row] * 3, **options))
    levels = formatting.get_variables(result)[column]["levels"]
    title = f"r; positive is more in {levels[0]}" if levels else f"r with {column}"
    zero = {"zeroline": True, "zerolinecolor": style.CHANCE}
    ticks = {"tickvals": list(range(len(records))), "ticktext": names}
    return marks.make_figure(
        traces,
        xaxis={"range": [-1.05, 1.05], "title": {"text": style.escape_text(title)}, "fixedrange": True, **zero},
        yaxis={"range": [len(records) - 0.5, -0.5], **ticks, "fixedrange": True, "showgrid": False},
    )


def plot_strongest(result: Document, column: str) -> Figure:
    """Plot each scan's value of the measure most correlated with `column`, not adjusted for covariates."""
    if (best := formatting.find_strongest(result, column)) is None:
        return marks.make_empty_figure("")
    variable, measure = formatting.get_variables(result)[column], best["measure"]
    x = np.array(variable["values"], float)
    y = np.array(result["modules"][best["module"]][measure]) * (100 if measure == "share" else 1)
    axis = {"title": {"text": style.escape_text(column)}, "fixedrange": True}
    means = []
    if levels := variable["levels"]:
        segment = {"type": "line", "line": {"color": style.CHANCE, "width": 2}}
        centres = [y[x == k].mean() for k in range(2)]
        means = [segment | {"x0": k - 0.3, "x1": k + 0.3, "y0": mean, "y1": mean} for k, mean in enumerate(centres)]
        x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
        labels = list(map(style.escape_text, levels))
        axis |= {"tickvals": [0, 1], "ticktext": labels, "range": [-0.6, 1.6], "showgrid": False}
    marker = {"color": _select_colour(best), "size": 8 if len(x) < 200 else 5, "opacity": 0.75}
    names = [style.escape_text(marks.truncate_middle(scan["name"], 60)) for scan in result["scans"]]
    hover = {"hovertext": names, "hovertemplate": "%{hovertext}: %{y:.3g}<extra></extra>"}
    dots = marks.make_marker_trace(x, y, marker=marker, **hover)
    title = f"Module {best['module'] + 1}: {MEASURES[measure]} ({formatting.get_units(result)[measure]})"
    return marks.make_figure([dots], xaxis=axis, yaxis={"title": {"text": title}, "fixedrange": True}, shapes=means)
