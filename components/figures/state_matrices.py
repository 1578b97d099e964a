"""The states' connectivity differences, ordered by network: as matrices on a canvas, and on the brain."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boldtile.components.figures import marks, style, tiles
from boldtile.components.figures.brain_overlay import BrainOverlay
from boldtile.components.figures.pixel_canvas import PixelCanvas
from boldtile.engine.core.formatting import truncate_text
from boldtile.engine.core.model import Scan, States
from boldtile.engine.evaluation.state_connectivity import iterate_connectivity_differences, standardise_uncensored

MAX_ROWS = 1000
"""A scan with more regions is sampled at even steps."""
MAX_IMAGE_SIZE = 500
MAX_NETWORKS = 24
LINK_COUNT = 30
MAX_COLOURED_REGIONS = 200
"""On the brain, only this many regions with the largest absolute mean difference are coloured."""
LABEL_WIDTH, COLOUR_BAR_WIDTH = 88, 44
STRONGER_COLOUR, WEAKER_COLOUR = ("#" + bytes(rgb).hex() for rgb in (tiles.ABOVE, tiles.BELOW))

Band = tuple[str, int, int]


@dataclass(frozen=True, eq=False)
class StateDifference:
    """What the figures need of one state's matrix."""

    image: Image.Image
    """Float pixels, at most `MAX_IMAGE_SIZE` a side."""
    region_means: NDArray[np.float64]
    """For each region of the scan, the mean over the other regions; NaN if it is not sampled."""
    network_means: NDArray[np.float64]
    links: list[tuple[int, int, float]]
    """The two rows and the value of the largest differences; each row contributes its largest only."""


@dataclass(frozen=True, eq=False)
class StateDifferences:
    by_state: dict[int, StateDifference]
    networks: list[Band]
    """Name, start and stop in the matrices' order. Empty if the order is by clustering."""
    row_count: int
    limit: float
    """The difference at which the colour saturates, the same for all states."""


def _order_by_similarity(scan: Scan, rows: NDArray) -> NDArray[np.intp]:
    """Return `rows` in the leaf order of Ward's clustering of their signals."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    series = standardise_uncensored(scan, rows)
    correlations = (series @ series.T / series.shape[1])[np.triu_indices(len(rows), 1)]
    return rows[leaves_list(linkage(np.sqrt((1 - correlations).clip(0)), "ward"))] if len(rows) > 2 else rows


def _resize(image: Image.Image, size: int) -> Image.Image:
    """Reduce to at most `size` a side, by averaging."""
    return image.resize((size, size), Image.Resampling.BOX) if image.width > size else image


def _summarise_difference(scan: Scan, rows: NDArray, networks: list[Band], matrix: NDArray) -> StateDifference:
    region_means = np.full(len(scan.regions), np.nan)
    region_means[rows] = matrix.sum(axis=1) / max(len(rows) - 1, 1)
    starts, sizes = [start for _, start, _ in networks] or [0], [stop - start for _, start, stop in networks] or [1]
    sums = np.add.reduceat(np.add.reduceat(matrix, starts, axis=1), starts, axis=0)
    network_means = sums / np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)
    partners = np.abs(matrix).argmax(axis=1).tolist()
    pairs = sorted({(min(pair), max(pair)) for pair in enumerate(partners)}, key=lambda pair: -abs(matrix[pair]))
    links = [(int(rows[a]), int(rows[b]), float(matrix[a, b])) for a, b in pairs[:LINK_COUNT] if matrix[a, b]]
    return StateDifference(_resize(Image.fromarray(matrix), MAX_IMAGE_SIZE), region_means, network_means, links)


@lru_cache(maxsize=4)
def get_state_differences(scan: Scan, states: States) -> StateDifferences:
    """Order the regions by network or lobe or, if the scan has no such groups, by clustering."""
    rows = marks.order_by_group(scan)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS)).round().astype(int)]
    has_groups = len({region.group for region in scan.regions}) > 1
    networks = marks.find_bands(marks.get_band_names(scan, rows)) if has_groups else []
    if not 1 < len(networks) <= MAX_NETWORKS:
        rows, networks = _order_by_similarity(scan, rows), []
    matrices = iterate_connectivity_differences(scan, states, rows)
    by_state = {state: _summarise_difference(scan, rows, networks, matrix) for state, matrix in matrices}
    peaks = [np.quantile(np.abs(np.asarray(entry.image))[::3, ::2], 0.98) for entry in by_state.values()]
    return StateDifferences(by_state, networks, len(rows), max(round(float(max(peaks, default=0)), 1), 0.1))


def draw_matrix(
    canvas: PixelCanvas, differences: StateDifferences, state: int, box: tuple[float, float, float], scale: int = 1
) -> None:
    """Draw one matrix with its networks' borders. `box` is left, top and size; `scale` multiplies the resolution."""
    left, top, size = box
    image = _resize(differences.by_state[state].image, max(round(size * scale), 1))
    canvas.add_image(np.asarray(image) / differences.limit, left, top, size, size)
    borders = np.array([0, *(stop / differences.row_count for _, _, stop in differences.networks[:-1]), 1]) * size
    across, along = np.repeat(borders[:, None], 2, axis=1), np.tile([0, size], (len(borders), 1))
    x, y = marks.join_with_gaps(np.r_[across, along] + left), marks.join_with_gaps(np.r_[along, across] + top)
    line = {"color": style.to_rgba(style.TEXT_COLOUR, 0.45), "width": 0.6}
    canvas.traces.append(marks.make_line_trace(x.round(1), y.round(1), line=line, hoverinfo="skip"))


def draw_network_labels(canvas: PixelCanvas, differences: StateDifferences, box: tuple[float, float, float]) -> None:
    """Label the rows to the left of `box`; the columns have the same order."""
    left, top, size = box
    if not differences.networks:
        for offset, text in ((-13, "Regions,"), (0, "clustered by"), (13, "similarity")):
            canvas.add_text(text, left - 5, top + size / 2 + offset, "end")
    positions: list[float] = []
    for name, start, stop in sorted(differences.networks, key=lambda band: band[1] - band[2]):
        y = top + size * (start + stop) / 2 / differences.row_count
        if all(abs(y - other) >= 11 for other in positions):
            positions.append(y)
            canvas.add_text(truncate_text(name, 12), left - 5, y, "end")


def add_network_targets(
    canvas: PixelCanvas, differences: StateDifferences, state: int, box: tuple[float, float, float]
) -> None:
    """Give each pair of networks a hover label with its mean difference."""
    left, top, size = box
    means, networks = differences.by_state[state].network_means, differences.networks
    centres = [size * (start + stop) / 2 / differences.row_count for _, start, stop in networks]
    for i, j in product(range(len(networks)), repeat=2):
        pair = f"Within {networks[i][0]}" if i == j else f"{networks[i][0]} with {networks[j][0]}"
        canvas.add_target(left + centres[j], top + centres[i], f"{pair}: mean Δr {marks.format_signed(means[i, j])}")


def draw_colour_bar(canvas: PixelCanvas, limit: float, box: tuple[float, float, float]) -> None:
    """Draw the scale to the right of `box`."""
    left, height = box[0] + box[2] + 8, min(0.6 * box[2], 140)
    top = box[1] + (box[2] - height) / 2 + 6
    canvas.add_image(np.linspace(1, -1, 41)[:, None], left, top, 6, height)
    canvas.add_text("Δr", left - 2, top - 14)
    for fraction, text in ((0, f"+{limit:g}"), (0.5, "0"), (1, f"−{limit:g}")):
        canvas.add_text(text, left + 9, top + fraction * height)


def make_difference_overlay(scan: Scan, states: States, state: int) -> BrainOverlay:
    """Colour each region by its mean difference with all other regions, and link the pairs that differ most."""
    if (difference := get_state_differences(scan, states).by_state.get(state)) is None:
        return BrainOverlay()
    values = difference.region_means.round(2)
    values[np.argsort(-np.abs(values), kind="stable")[MAX_COLOURED_REGIONS:]] = np.nan
    overlay = BrainOverlay.from_values(values, f"State {state + 1}: mean Δr", diverging=True)
    captions = [f"The largest {MAX_COLOURED_REGIONS}"] * (len(values) > MAX_COLOURED_REGIONS) + [
        "Lines in Glass: largest Δr"
    ]
    pairs = difference.links
    links = [(a, b, STRONGER_COLOUR if r > 0 else WEAKER_COLOUR, abs(r / pairs[0][2]) / 2) for a, b, r in pairs]
    return replace(overlay, links=links, legend=[*overlay.legend, *(("", caption) for caption in captions)])
