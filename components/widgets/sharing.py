"""The control that creates a read-only link to a presentation."""

from typing import Any

import dash
import dash_mantine_components as dmc
from dash import dcc, html
from flask import url_for

from boldtile.components.server.access import get_space
from boldtile.engine.workspace import links


def create_link_panel(presentation_id: str, page_html: str, days: float = 7) -> Any:
    """Create a link to `page_html`, a self-contained document, and return the component that shows its URL."""
    token = links.create_link(get_space(), presentation_id, page_html, days)
    url = url_for("site.serve_shared_page", token=token, _external=True)
    field = dmc.TextInput(id="new-link", value=url, readOnly=True, label="Copy this link now: it is shown once")
    revoke = dcc.Link("Shared links", href=dash.get_relative_path("/links"))
    duration = f"{days:g} day" + "s" * (days != 1)
    note = [f"Anyone with it sees these slides, and nothing else, for {duration}. Revoke it in ", revoke, "."]
    return dmc.Stack([field, html.Span(note, className="muted")], gap="xs")
