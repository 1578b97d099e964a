"""Components shared by the tabs."""

from collections.abc import Callable
from typing import Any

from dash import html

from boldtile.components.brain import BrainOverlay, make_viewer
from boldtile.components.figures.marks import Figure
from boldtile.components.widgets import common
from boldtile.engine.export.anatomy import load_anatomy
from boldtile.engine.workspace.store import Item


def render_chart(id: str, figure: Figure, label: str, height: int) -> html.Div:
    return html.Div(common.make_graph(f"group-{id}", figure, label), style={"height": height})


def render_caption(text: str) -> html.P:
    return html.P(text, className="caption")


def render_empty_tab(title: str, text: str) -> list[html.Div]:
    return [html.Div(common.make_empty_state(title, text), className="wide")]


def render_region_values(item: Item, overlay: BrainOverlay, plot_bars: Callable[[], Figure], label: str) -> Any:
    """Render `overlay` on the brain, or a bar chart if no region has an atlas id or coordinates."""
    if any(region.id or region.xyz for region in load_anatomy(item.directory)[0]):
        return html.Div(make_viewer("group-brain", "group", item.id, overlay), className="group-brain")
    return render_chart("regions", plot_bars(), label, 260)
