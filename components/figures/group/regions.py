"""A module's region frequencies and a classifier's region weights, as brain overlays or bar charts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, style
from boldtile.components.figures.brain_overlay import BrainOverlay
from boldtile.components.figures.marks import Figure
from boldtile.components.figures.participation import RAMP
from boldtile.engine.analyses.group.formatting import Document

DISPLAY_THRESHOLD = 0.2
"""Regions with a lower frequency, or a lower fraction of the largest weight, are not drawn."""
MAX_BARS = 24
_RAMPS = {"finding": style.SEQUENTIAL, "coupled": ("#d5eef6", style.COUPLED, "#0b4f66")}


def _threshold_frequencies(module: Document) -> NDArray[np.float64]:
    frequencies = np.array(module["joins"], float)
    in_core = np.isin(np.arange(len(frequencies)), module["rows"])
    return np.where((frequencies >= DISPLAY_THRESHOLD) | in_core, frequencies, np.nan)


def _threshold_weights(result: Document) -> NDArray[np.float64]:
    weights = np.array(result["classification"]["region_weights"], float)
    return np.where(np.abs(weights) > DISPLAY_THRESHOLD * np.abs(weights).max(), weights, np.nan)


def make_frequency_overlay(module: Document) -> BrainOverlay:
    ramp = _RAMPS.get(module["verdict"], RAMP)
    overlay = BrainOverlay.from_values(100 * _threshold_frequencies(module), "How often it takes part (%)", ramp=ramp)
    core = set(module["rows"])
    roles = {row: "In the core" if row in core else "Extra" for row in overlay.colours}
    hints = {row: f"{role}; joins in {module['joins'][row]:.0%} of its scans" for row, role in roles.items()}
    return replace(overlay, hints=hints)


def make_core_overlay(result: Document, indices: Sequence[int]) -> BrainOverlay:
    """Assign a colour to each module of `indices`; a region in several is striped."""
    pairs, colours = list(zip(indices, marks.PIN_COLOURS, strict=False)), dict[int, list[str]]()
    for index, colour in pairs:
        for row in result["modules"][index]["rows"]:
            colours.setdefault(row, []).append(colour)
    return BrainOverlay(colours, legend=[(colour, f"Module {index + 1}") for index, colour in pairs])


def make_weight_overlay(result: Document) -> BrainOverlay:
    title = f"Weight for {result['design']['predict']['levels'][0]}"
    return BrainOverlay.from_values(_threshold_weights(result), title, diverging=True)


def _plot_bars(result: Document, values: NDArray, colours: Sequence[str], axis: dict) -> Figure:
    rows = np.argsort(-np.abs(values), kind="stable")[: min(MAX_BARS, np.isfinite(values).sum())]
    if not len(rows):
        return marks.make_empty_figure("No region stands out.")
    names = [style.escape_text(marks.truncate_middle(result["regions"][row], 20)) for row in rows]
    bars = {"type": "bar", "y": values[rows], "marker": {"color": [colours[row] for row in rows]}}
    return marks.make_figure(
        [bars | {"hovertext": names, "hoverinfo": "text+y"}],
        xaxis={"tickvals": list(range(len(rows))), "ticktext": names, "tickangle": -60, "fixedrange": True},
        yaxis=axis | {"fixedrange": True},
    )


def plot_frequencies(result: Document, index: int) -> Figure:
    """Core regions are opaque; extra regions are translucent."""
    module = result["modules"][index]
    colour, core = marks.TONE_COLOURS.get(module["verdict"], style.CHANCE), set(module["rows"])
    colours = [colour if row in core else style.to_rgba(colour, 0.35) for row in range(len(result["regions"]))]
    axis = {"tickformat": ".0%", "range": [0, 1], "title": {"text": "Joins"}}
    return _plot_bars(result, _threshold_frequencies(module), colours, axis)


def plot_weights(result: Document) -> Figure:
    weights, first = _threshold_weights(result), style.escape_text(result["design"]["predict"]["levels"][0])
    colours = [style.DIVERGING[-2 if weight > 0 else 1] for weight in weights]
    return _plot_bars(result, weights, colours, {"title": {"text": f"Weight for {first}"}, "hoverformat": ".2f"})
