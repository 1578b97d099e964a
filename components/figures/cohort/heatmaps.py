"""Heatmaps of subjects x features: in input order, sorted by the model, and reduced to one column per cluster."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, style, tiles
from boldtile.components.figures.cohort import subjects
from boldtile.components.figures.marks import Figure
from boldtile.engine.analyses.cohort.clusters import compute_block_means
from boldtile.engine.analyses.cohort.persistence import MISSING, STEPS_PER_SD, StoredCohort

MAX_PIXELS = (400, 900)
"""The maximum rows and columns of the image. A larger matrix is downsampled by averaging."""
_DIVIDER = {"type": "line", "line": {"color": style.TEXT_COLOUR, "width": 1}}


def _downsample(quantised: NDArray[np.int8]) -> NDArray:
    observed = quantised != MISSING
    total, counts = quantised * observed, observed
    for axis in (1, 0):
        starts = np.unique(np.arange(MAX_PIXELS[axis]) * quantised.shape[axis] // MAX_PIXELS[axis])
        total, counts = (np.add.reduceat(array, starts, axis, np.int32) for array in (total, counts))
    return total / np.where(counts, counts * STEPS_PER_SD, np.nan)


def _find_limit(values: NDArray) -> float:
    """Return the value at which the colour scale saturates, to two significant digits."""
    magnitudes = np.abs(values[~np.isnan(values)])
    return max(float(f"{np.quantile(magnitudes, 0.98):.2g}"), 0.01) if len(magnitudes) else 1.0


def _make_colour_scale(limit: float) -> dict[str, Any]:
    bar = {"thickness": 6, "len": 0.6, "outlinewidth": 0, "xpad": 6, "tickvals": [-limit, 0, limit]}
    return {"colorscale": tiles.make_colour_scale(), "colorbar": bar | {"title": {"text": "SD", "font": {"size": 11}}}}


def _build_figure(
    stored: StoredCohort, view: int | None, rows: NDArray, traces: list, names: bool, **layout: Any
) -> Figure:
    """Build the figure, with the groups of `view` on the y axis and a strip of scores beside them."""
    sizes = [len(rows)] if view is None else stored.result["views"][view]["sizes"]
    ends, score = np.cumsum(sizes), subjects.get_score(stored)
    groups = subjects.list_groups(stored, view or 0)
    titles = [name if len(sizes) <= 8 else str(k + 1) for k, (name, _, _) in enumerate(groups)]
    ticks = {"tickvals": (ends - np.array(sizes) / 2).tolist(), "ticktext": titles if len(sizes) > 1 else ["Subjects"]}
    left = 0.0 if score is None else 0.13
    if score is not None:
        colours = {i: colour for _, colour, members in groups for i in members.tolist()}
        strip = subjects.MARKERS | {"xaxis": "x2", "x": score[rows].tolist(), "y0": 0.5, "dy": 1}
        strip |= {"marker": {"color": [colours[i] for i in rows.tolist()], "size": 4}, "hoverinfo": "text"}
        traces.append(strip | {"hovertext": subjects.format_hover(stored, rows, names), "customdata": rows.tolist()})
        score_axis = subjects.make_score_axis(stored)
        layout["xaxis2"] = score_axis | {"domain": [0, left - 0.015], "nticks": 3, "showgrid": False}
        layout["xaxis2"]["title"]["text"] = style.escape_text(marks.truncate_middle(stored.result["score"], 14))
    layout["xaxis"] |= {"domain": [left, 1], "showgrid": False}
    lines = [_DIVIDER | {"xref": "paper", "x0": 0, "x1": 1, "y0": end, "y1": end} for end in ends[:-1].tolist()]
    layout["shapes"] = layout.get("shapes", []) + lines
    yaxis = {"range": [len(rows), 0], "showgrid": False, "fixedrange": True, "scaleanchor": False, "anchor": "free"}
    return marks.make_figure(traces, yaxis=yaxis | ticks, **layout)


def plot_matrix(
    stored: StoredCohort, view: int | None = 0, names: bool = True, span: tuple[float, float] | None = None
) -> Figure:
    """Plot the features of `view` by cluster, or all in input order if it is None. `span` is the visible range."""
    rows, columns = np.arange(len(stored.means)), np.arange(len(stored.cluster_of))
    axis: dict[str, Any] = {"title": {"text": f"{stored.result['noun'].capitalize()}s, in the order given"}}
    dividers = []
    if view is not None:
        rows, clusters = subjects.sort_rows(stored, view), stored.list_clusters(view)
        columns = np.lexsort((-stored.typicality, stored.cluster_of))
        columns = columns[np.isin(stored.cluster_of[columns], clusters)]
        sizes = np.bincount(stored.cluster_of)[clusters]
        ends = np.cumsum(sizes)
        dividers = [_DIVIDER | {"yref": "paper", "y0": 0, "y1": 1, "x0": end, "x1": end} for end in ends[:-1].tolist()]
        axis = {"title": {"text": f"{len(columns):,} {stored.result['noun']}s, by cluster"}, "tickangle": 0}
    start = int(np.clip(span[0], 0, len(columns) - 1)) if span else 0
    stop = int(np.clip(np.ceil(span[1]), start + 1, len(columns))) if span else len(columns)
    if view is not None:
        wide = sizes >= 0.015 * (stop - start)
        axis["tickvals"] = (ends - sizes / 2)[wide].tolist()
        axis["ticktext"] = [str(g + 1) for g in np.array(clusters)[wide]]
    values = _downsample(stored.matrix.take(columns[start:stop], axis=1)[rows])
    limit, dx, dy = _find_limit(values), (stop - start) / values.shape[1], len(rows) / len(values)
    position = {"x0": start + dx / 2, "dx": dx, "y0": dy / 2, "dy": dy}
    colour_bar = {"color": [0], "cmin": -limit, "cmax": limit, **_make_colour_scale(limit)}
    transparent = {"colorscale": [(0, "rgba(0,0,0,0)"), (1, "rgba(0,0,0,0)")], "showscale": False, "hoverinfo": "text"}
    hover_rows = {"z": [[0]] * len(rows), "x": [start, stop], "y0": 0.5, "dy": 1, "customdata": rows[:, None].tolist()}
    hover_rows["text"] = [[text] for text in subjects.format_hover(stored, rows, names)]
    traces = [
        {"type": "image", **position, "source": tiles.encode_png(values * tiles.LIMIT / limit), "hoverinfo": "skip"},
        subjects.MARKERS | {"x": [None], "y": [None], "marker": colour_bar},
        {"type": "heatmap", **hover_rows, **transparent},
    ]
    axis |= {"range": [start, stop], "minallowed": 0, "maxallowed": len(columns)}
    return _build_figure(stored, view, rows, traces, names, xaxis=axis, shapes=dividers)


def plot_means(stored: StoredCohort, view: int = 0, blocks: bool = False, names: bool = True) -> Figure:
    """Plot each subject's mean over each cluster or, if `blocks` is set, their group's mean."""
    rows, clusters, labels = subjects.sort_rows(stored, view), stored.list_clusters(view), stored.get_labels(view)
    means = stored.means[:, clusters]
    limit, values = _find_limit(means), compute_block_means(means, labels)[labels] if blocks else means
    grid = {"y0": 0.5, "dy": 1, "x0": clusters[0] + 1, "dx": 1, "xgap": 1}
    cells = {"type": "heatmap", "z": values[rows].round(3).tolist(), "zmin": -limit, "zmax": limit, **grid}
    cells |= {"hovertemplate": "Cluster %{x}: %{z:.2f} SD<extra></extra>", **_make_colour_scale(limit)}
    title = f"{stored.result['noun'].capitalize()} cluster"
    axis = subjects.make_axis(title, tickangle=0, dtick=1 + len(clusters) // 16)
    return _build_figure(stored, view, rows, [cells], names, xaxis=axis)
