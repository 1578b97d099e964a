"""A regions x time heatmap with bicluster outlines, below strips for the task and head motion."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, strips, style, tiles
from boldtile.components.figures.marks import Figure, Highlights
from boldtile.engine.core.model import Biclusters, Kind, Result, Scan, States

MAX_OUTLINES = 6
"""Number of top biclusters that are outlined in addition to the highlighted ones."""
GATHERED_FRACTION = 0.45
LEFT, RIGHT, TOP, BOTTOM = 94, 46, 6, 24
STRIP, STRIP_GAP, LEGEND_HEIGHT, LINE_HEIGHT = 15, 3, 16, 13


@dataclass(frozen=True)
class View:
    """Size, zoom and row order of the heatmap."""

    width: int = 900
    height: int = 460
    volumes: tuple[int, int] | None = None
    """Start and stop, if zoomed."""
    lines: tuple[int, int] | None = None
    """Start and stop in `get_row_order`, if zoomed."""
    gathered: tuple[int, ...] = ()
    """Rows to move to the top and enlarge."""

    def get_row_order(self, scan: Scan) -> NDArray[np.intp]:
        """Return the scan row of each heatmap line, from the top. A gathered row spans several lines."""
        rows, n_gathered = marks.order_by_group(scan), len(self.gathered)
        n_lines = int((len(rows) - n_gathered) * GATHERED_FRACTION / (1 - GATHERED_FRACTION))
        gathered = np.isin(rows, self.gathered)
        return np.r_[np.repeat(rows[gathered], max(1, n_lines // max(1, n_gathered))), rows[~gathered]]


def _clamp_span(span: tuple[int, int] | None, length: int) -> tuple[int, int]:
    start = min(max(span[0], 0), length - 1) if span else 0
    return start, min(max(span[1], start + 1), length) if span else length


def compute_outline(scan: Scan, biclusters: Biclusters, k: int, order: NDArray) -> list[dict[str, NDArray]]:
    """Return one block per lag of bicluster `k`: its intervals of `lines` and of `times`, in axis units."""
    rows, lags, times = biclusters.get_rows(k), biclusters.get_lags(k), marks.find_intervals(biclusters.get_columns(k))
    lines = {lag: np.flatnonzero(np.isin(order, rows[lags == lag])) for lag in np.unique(lags).tolist()}
    step = marks.get_time_step(scan)
    return [{"lines": marks.find_intervals(lines[lag]), "times": (times + lag) * step} for lag in lines]


def compute_blocks(scan: Scan, result: Result, k: int, view: View) -> list[dict[str, NDArray]]:
    """As `compute_outline`. A state partitions the volumes of all regions, so it spans every line unless gathered."""
    order = view.get_row_order(scan)
    blocks = compute_outline(scan, result.biclusters, k, order)
    if marks.get_kind(result, k) == Kind.STATE and not view.gathered:
        return [blocks[0] | {"lines": np.array([[0, len(order)]])}]
    return blocks


def select_outlined(result: Result, indices: NDArray | None = None) -> list[int]:
    """Return the top episodes that form blocks: outlines of other or scattered biclusters would hide the data."""
    biclusters = result.biclusters
    top = (np.arange(len(biclusters)) if indices is None else indices)[:MAX_OUTLINES].tolist()
    episodes = [k for k in top if marks.get_kind(result, k) == Kind.EPISODE]
    return [k for k in episodes if len(marks.find_intervals(biclusters.get_columns(k))) <= 3]


def _make_strips(
    scan: Scan, states: States | None, pixel_seconds: float, has_legend: bool
) -> dict[str, tuple[strips.Traces, float]]:
    """Return the traces and axis maximum of each strip, by title, from the bottom up."""
    by_title = {}
    if scan.motion is not None:
        by_title["Head motion"] = strips.make_motion_strip(scan), float(np.nanmax(scan.motion, initial=0.5))
    if states:
        by_title["State"] = strips.make_state_strip(scan, states, pixel_seconds), 1.0
    if scan.events and scan.tr:
        by_title["Task"] = (
            (strips.make_task_strip if has_legend else strips.make_labelled_blocks)(scan, pixel_seconds),
            1.0,
        )
    return by_title


def _make_colour_bar(top: float) -> dict[str, Any]:
    bar = {"x": 1, "xpad": 10, "y": top / 2, "len": top * 0.6, "thickness": 6, "outlinewidth": 0}
    labels = {"tickvals": [-3, 0, 3], "ticktext": ["−3", "0", "+3"], "title": {"text": "SD", "font": {"size": 11}}}
    scale = {"colorscale": tiles.make_colour_scale(), "cmin": -tiles.LIMIT, "cmax": tiles.LIMIT, "color": [0]}
    return marks.make_marker_trace([None], [None], marker=scale | {"colorbar": bar | labels}, showlegend=False)


def _make_row_ticks(scan: Scan, view: View, lines: tuple[int, int], pixels: float) -> tuple[dict[str, Any], list[int]]:
    """Return ticks for the visible `lines` (region names if they fit, else groups), and the group borders."""
    rows = view.get_row_order(scan)[slice(*lines)]
    groups = marks.get_band_names(scan, rows)
    named = np.isin(rows, view.gathered) | (pixels / len(rows) >= LINE_HEIGHT - 2)
    names = np.where(named, [scan.regions[row].name for row in rows], groups).tolist()
    sampled = not named.any() and not any(region.group for region in scan.regions)
    ticks = marks.make_region_ticks(names, pixels, 2 * LINE_HEIGHT if sampled else LINE_HEIGHT - 2)
    ticks["tickvals"] = [lines[0] + tick for tick in ticks["tickvals"]]
    sections = ["\n" if row in view.gathered else scan.regions[row].group for row in rows.tolist()]
    return ticks, [lines[0] + start for _, start, _ in marks.find_bands(sections)[1:]][:40]


def _make_separator(**position: Any) -> dict[str, Any]:
    return {"type": "line", "line": {"color": style.to_rgba(style.TEXT_COLOUR, 0.55), "width": 1}, **position}


def plot_signal(scan: Scan, view: View, result: Result | None = None) -> Figure:
    """Plot the heatmap without outlines, at no more than the size of `view`, below the states of `result`.

    `meta.order` is the row order. `meta.states` has the state strip's y axis, the labels, and each state's bicluster.
    """
    order, step, states = (
        view.get_row_order(scan),
        marks.get_time_step(scan),
        marks.get_states(result) if result else None,
    )
    volumes, lines = _clamp_span(view.volumes, scan.n_volumes), _clamp_span(view.lines, len(order))
    width = max(view.width - LEFT - RIGHT, 40)
    pixel_seconds = (volumes[1] - volumes[0]) * step / width
    has_legend = bool(scan.events and scan.tr) and not (states and strips.can_label_blocks(scan, pixel_seconds))
    strips_by_title = _make_strips(scan, states, pixel_seconds, has_legend)
    top_margin = TOP + LEGEND_HEIGHT * has_legend
    plot_height = max(view.height - top_margin - BOTTOM, 80)
    pixels = plot_height - len(strips_by_title) * (STRIP + STRIP_GAP)
    values = marks.standardise_scan(scan)[order[slice(*lines)], slice(*volumes)]
    values = tiles.downsample(values, pixels, width)
    dx, dy = (volumes[1] - volumes[0]) * step / values.shape[1], (lines[1] - lines[0]) / values.shape[0]
    position = {"x0": volumes[0] * step + dx / 2, "dx": dx, "y0": lines[0] + dy / 2, "dy": dy}
    image = {"type": "image", "source": tiles.encode_png(values), "hoverinfo": "skip", **position}
    traces = [image, _make_colour_bar(pixels / plot_height)]

    ticks, borders = _make_row_ticks(scan, view, lines, pixels)
    axis = {"showgrid": False, "automargin": False, "scaleanchor": False, "ticklabelstandoff": 4}
    axes = {"yaxis": {"domain": [0, pixels / plot_height], "range": lines[::-1], **axis, **ticks}}
    for i, (title, (strip, maximum)) in enumerate(strips_by_title.items()):
        bottom = pixels + STRIP_GAP + i * (STRIP + STRIP_GAP)
        scale = {"range": [0, maximum], "tickvals": [maximum / 2], "ticktext": [title], "fixedrange": True}
        domain = [bottom / plot_height, min(1, (bottom + STRIP) / plot_height)]
        axes[f"yaxis{i + 2}"] = {"domain": domain, **axis, **scale}
        traces += [trace | {"yaxis": f"y{i + 2}"} for trace in strip]
    shapes = [_make_separator(xref="paper", x0=0, x1=1, y0=line, y1=line) for line in borders]
    shapes += [_make_separator(yref="paper", y0=0, y1=1, x0=t * step, x1=t * step) for t in scan.run_starts[1:]]
    legend = marks.make_label("", 0, 1, xanchor="left", yanchor="bottom")
    meta: dict[str, Any] = {"order": order, "step": step}
    if result and states:
        axis_name = f"y{list(strips_by_title).index('State') + 2}"
        biclusters = [*map(marks.index_states(result).get, range(states.n_states))]
        meta["states"] = {"yaxis": axis_name, "labels": states.labels, "biclusters": biclusters}
    return marks.make_figure(
        traces,
        xaxis=marks.make_time_axis(scan, *volumes) | {"automargin": False},
        shapes=shapes,
        margin=marks.make_margin(LEFT, RIGHT, top_margin, BOTTOM),
        annotations=[legend | {"text": strips.format_task_legend(scan, width)}] if has_legend else [],
        hovermode=False,
        meta=meta,
        **axes,
    )


def plot_heatmap(scan: Scan, result: Result, highlights: Highlights | None = None, view: View | None = None) -> Figure:
    """Plot the heatmap with outlines of the highlighted biclusters or, without any, of the top ones."""
    view = view or View()
    figure = plot_signal(scan, view, result)
    for k in reversed(list(highlights or select_outlined(result))):
        colour = marks.get_colour(result, k, highlights or {})
        options = {"line": {"color": colour, "width": 1.5}, "fillcolor": style.to_rgba(colour, 0.12)}
        for block in compute_blocks(scan, result, k, view):
            sides = *block["times"].T[:, :, None], *block["lines"].T[:, None, :]
            figure["data"].append(marks.make_boxes(*sides, showlegend=False, **options))
    return figure
