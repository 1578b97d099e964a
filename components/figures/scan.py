"""Quality-control figures: the atlas over a scan's mean image, and the signal coverage of each region."""

import numpy as np
from PIL import Image

from boldtile.components.figures import marks, style
from boldtile.engine.io.overlay import Overlay
from boldtile.engine.io.region_means import MIN_REGION_COVERAGE

RETAINED, DROPPED = style.CATEGORIES[5], style.CATEGORIES[0]


def render_slices(overlay: Overlay) -> list[Image.Image]:
    """Render each slice with region outlines; dropped regions have a separate colour."""
    dropped_ids = [id for name, id in overlay.regions.items() if overlay.coverage.get(name, 1) < MIN_REGION_COVERAGE]
    images = []
    for grey, labels in zip(overlay.grey, overlay.labels, strict=True):
        pixels = grey[..., None] * np.full(3, 0.62)
        edge = np.any([labels != np.roll(labels, shift, axis) for shift in (1, -1) for axis in (0, 1)], axis=0)
        dropped = np.isin(labels, dropped_ids)
        retained = edge & ~dropped & (labels > 0)
        for mask, colour, opacity in ((dropped, DROPPED, 0.3), (edge & dropped, DROPPED, 1), (retained, RETAINED, 0.9)):
            pixels[mask] += opacity * (np.array([*bytes.fromhex(colour[1:])]) - pixels[mask])
        images.append(Image.fromarray(pixels.astype(np.uint8)))
    return images


def plot_coverage(overlay: Overlay) -> marks.Figure:
    """Plot a bar per region, in ascending order of coverage."""
    names = sorted(overlay.coverage, key=lambda name: overlay.coverage[name])
    fractions = np.array([overlay.coverage[name] for name in names])
    colours = np.where(fractions < MIN_REGION_COVERAGE, DROPPED, RETAINED).tolist()
    hover = {"customdata": [*map(style.escape_text, names)], "hovertemplate": "%{customdata}: %{y:.0%}<extra></extra>"}
    bars = {"type": "bar", "y": fractions, "marker": {"color": colours, "line": {"width": 0}}, **hover}
    title = {"text": f"{len(names):,} regions, least covered first"}
    limit = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": MIN_REGION_COVERAGE, "y1": MIN_REGION_COVERAGE}
    return marks.make_figure(
        [bars],
        xaxis={"showticklabels": False, "title": title} | marks.FIXED_AXIS,
        yaxis={"range": [0, 1], "tickvals": [0, 0.5, 1], "tickformat": ".0%"} | marks.FIXED_AXIS,
        shapes=[limit | {"line": {"color": style.TEXT_COLOUR, "width": 1, "dash": "dot"}}],
        margin=marks.make_margin(40, 4, 8, 26),
        bargap=0.15 if len(names) < 250 else 0,
        hovermode="x",
    )
