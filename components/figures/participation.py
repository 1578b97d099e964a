"""The number of biclusters that contain each region."""

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, style
from boldtile.components.figures.brain_overlay import BrainOverlay
from boldtile.components.figures.marks import Figure, Highlights
from boldtile.engine.core.model import Result, Scan
from boldtile.engine.evaluation.selection import count_per_region

RAMP = ("#cfdafe", "#91a7ff", "#4c6ef5", "#2b2f9e")
"""Differs from the finding colours, because a high count is not a significance result."""


def make_participation_overlay(scan: Scan, result: Result, indices: NDArray | None = None) -> BrainOverlay:
    """Colour each region by its count. Regions with a count of 0 are not coloured."""
    counts = count_per_region(result.biclusters, len(scan.regions), indices)
    return BrainOverlay.from_values(np.where(counts > 0, counts, np.nan), "Biclusters that hold it", ramp=RAMP)


def plot_participation(
    scan: Scan, result: Result, highlights: Highlights | None = None, indices: NDArray | None = None
) -> Figure:
    """Plot a bar per region that counts `indices` (default: all). Dots mark the focused bicluster's regions."""
    biclusters = result.biclusters
    total = len(biclusters if indices is None else indices)
    if not total:
        return marks.make_empty_figure("There is no bicluster to show.")
    order = marks.order_by_group(scan)
    counts, x = count_per_region(biclusters, len(order), indices)[order], np.arange(len(order)) + 0.5
    names = [style.escape_text(marks.get_region_title(scan.regions[row])) for row in order]
    half_width = 0.42 if len(order) < 200 else 0.5
    bars = marks.make_boxes(x - half_width, x + half_width, 0, counts, fillcolor=RAMP[1], line={"width": 0})
    hover = [f"{name}: in {count:,} of {total:,}" for name, count in zip(names, counts.tolist(), strict=True)]
    traces = [bars, marks.make_hover_targets(x, counts, hover, [f"region={row}" for row in order])]
    max_count = int(counts.max())
    for k, colour in list((highlights or {}).items())[:1]:
        members = x[np.isin(order, biclusters.get_rows(k))]
        y = np.full(len(members), -0.03 * max_count)
        traces.append(marks.highlight(marks.make_marker_trace(members, y, marker={"color": colour, "size": 5})))
    scale = {"range": [-0.06 * max_count, 1.05 * max_count], "dtick": 1 if max_count < 6 else None}
    return marks.make_figure(
        traces,
        xaxis=marks.make_region_axis(scan),
        yaxis={"title": {"text": "Biclusters that hold the region"}, **scale, **marks.FIXED_AXIS, "showgrid": True},
        shapes=marks.make_group_stripes(scan, "x", 0, 1),
        margin=marks.make_margin(64, 28, 10, 38),
        hovermode="x",
    )
