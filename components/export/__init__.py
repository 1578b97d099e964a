"""File exports: the export menu, the report and the stand-alone presentation."""

from dash import html

from boldtile.components.icons import make_icon


def make_menu(kind: str = "", item: str = "", id: str | None = None) -> html.Button:
    """Build the button that lists an analysis' exports. A callback or script may set `data-source` to "KIND/ID"."""
    props = {"data-source": f"{kind}/{item}" if item else "", "aria-haspopup": "dialog"} | ({"id": id} if id else {})
    return html.Button([make_icon("download"), "Export"], className="export-button", type="button", **props)
