"""The brain viewer. The server builds an atlas' geometry once; the scripts in assets/brain render and recolour it."""

from typing import Literal

from dash import html

from boldtile.components.figures.brain_overlay import BrainOverlay

__all__ = ["BrainOverlay", "BrainView", "make_viewer"]

BrainView = Literal["surface", "glass", "slices", "3d"]


def make_viewer(
    id: str,
    kind: str = "",
    item: str = "",
    overlay: BrainOverlay | None = None,
    view: BrainView = "surface",
    tabs: bool = True,
) -> html.Div:
    """Build a viewer that shows the regions of a workspace item and fills its parent element.

    A callback may set `data-source` to "KIND/ID" and `data-paint` to `BrainOverlay.to_json()`.
    """
    data = {"source": f"{kind}/{item}" if item else "", "paint": overlay.to_json() if overlay else "", "view": view}
    attributes = {f"data-{name}": value for name, value in data.items()}
    return html.Div(id=id, className="brain" if tabs else "brain no-tabs", **attributes)
