"""The Shared links page: list and revoke the links that a user created or that contain their data."""

from datetime import UTC, datetime
from typing import Any

import dash
import dash_mantine_components as dmc
from dash import ALL, Input, Output, callback, html

from boldtile.components.server.access import get_space
from boldtile.components.widgets import common
from boldtile.engine.workspace import links

dash.register_page(__name__, path="/links", title="Shared links · boldtile")

EMPTY_TEXT = "Make one from a presentation, with Share. Links that others make to your data are listed here too."


def _format_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%d %b %Y, %H:%M} UTC"


def _render_links() -> Any:
    rows = []
    for link, source in links.list_revocable_links(get_space()):
        creator = "You" if link.owner == get_space().user else link.owner
        button = dmc.Button("Revoke", id={"revoke-link": link.id}, variant="default")
        rows.append([source.name, creator, _format_time(link.created), _format_time(link.meta["expires"]), button])
    if not rows:
        return common.make_empty_state("No link is open", EMPTY_TEXT, symbol="link")
    return common.make_table(["Shows data of", "Made by", "Made", "Expires", "Action"], rows)


def layout(**_: str) -> html.Div:
    card = common.make_card(None, html.Div(_render_links(), id="links"))
    return html.Div([html.H1("Shared links"), card], className="page narrow")


@callback(Output("links", "children"), Input({"revoke-link": ALL}, "n_clicks"), prevent_initial_call=True)
def revoke_clicked_link(_: Any) -> Any:
    if clicked_id := common.get_clicked_id():
        links.revoke_link(get_space(), clicked_id["revoke-link"])
    return _render_links()
