"""The Present page: an analysis' findings as slides, rendered and arranged by the scripts in assets/present."""

from typing import Any

import dash
import dash_mantine_components as dmc
from dash import Input, Output, State, callback, dcc, html
from flask import Response, request

from boldtile.components.export import payloads, slides
from boldtile.components.icons import make_icon
from boldtile.components.pages.export_routes import parse_selection
from boldtile.components.report_content import get_analysis_item
from boldtile.components.server.access import get_space
from boldtile.components.server.routes import api
from boldtile.components.widgets import common, sharing
from boldtile.engine.core.config import get_config
from boldtile.engine.workspace import presentation
from boldtile.engine.workspace.presentation import Arrangement

dash.register_page(__name__, path="/present", title="Present · boldtile")

LIFETIMES = {"1": "1 day", "7": "1 week", "30": "30 days"}


def _make_tool(icon_name: str, text: str, **props: Any) -> html.Button:
    return html.Button([make_icon(icon_name), text], type="button", **props)


def _make_share_dialog() -> dmc.Modal:
    options = [{"value": days, "label": label} for days, label in LIFETIMES.items()]
    body = [
        html.Span("A read-only copy of the slides as they are now, with your notes.", className="muted"),
        dmc.Select(id="present-days", label="The link works for", data=options, value="7", allowDeselect=False),
        dmc.Button("Make a link", id="present-make-link"),
        html.Div(id="present-link"),
    ]
    return dmc.Modal(dmc.Stack(body, gap="sm"), id="present-sharing", title="Share these slides", centered=True)


def layout(kind: str = "run", id: str = "", pin: str = "", **_: Any) -> Any:
    if not id:
        home = dcc.Link("Go to Explore", href=dash.get_relative_path("/"))
        hint = "Open a result, and press Present."
        return common.make_empty_state("Nothing to present yet", hint, home, symbol="present")
    item, accounts = get_analysis_item(get_space(), kind, id), get_config().accounts
    home = dash.get_relative_path(f"/?run={id}" if kind == "run" else f"/{kind}?id={id}")
    collapsed = {"aria-expanded": "false"}
    tools = [
        _make_tool("edit", "Slides", className="arrange", title="Pick, order and add notes", **collapsed),
        _make_tool("download", "Save", className="save", title="One HTML file that opens offline"),
        _make_tool("link", "Share", id="present-share") if accounts else None,
        html.A([make_icon("close"), "Close"], href=home, className="leave"),
    ]
    data = {"data-source": f"{item.kind}/{item.id}", "data-pins": ",".join(map(str, parse_selection(pin)))}
    dialog = _make_share_dialog() if accounts else None
    deck = [html.Div(className="deck-holder"), html.Div(tools, className="deck-tools")]
    parts = [*deck, dcc.Store("present-arranged"), dialog]
    return html.Div(parts, className="presenter", key=str(data), **data)


@api.get("/present/<kind>/<id>")
def get_deck(kind: str, id: str) -> Response:
    """Query `chosen` adds findings to the stored arrangement. Returns null if the analysis is still at `version`."""
    item = get_analysis_item(get_space(), kind, id)
    version = str(item.directory.stat().st_mtime_ns)
    deck = None
    if request.args.get("version") != version:
        arrangement = presentation.load_arrangement(get_space(), item)
        selected = parse_selection(request.args.get("chosen", ""))
        arrangement.chosen = list(dict.fromkeys([*arrangement.chosen, *selected]))
        status = {"version": version, "pending": item.meta.get("chance") == "pending"}
        deck = slides.build_editable_deck(item.directory, arrangement) | status
        deck["longestNote"] = presentation.MAX_NOTE_LENGTH
    return Response(payloads.to_json(deck), mimetype="application/json")


@api.put("/present/<kind>/<id>")
def save_arrangement(kind: str, id: str) -> dict[str, str]:
    item = get_analysis_item(get_space(), kind, id)
    return {"id": presentation.save_arrangement(get_space(), item, Arrangement.parse(request.get_json()))}


@callback(
    Output("present-sharing", "opened"),
    Output("present-link", "children", allow_duplicate=True),
    Input("present-share", "n_clicks"),
    prevent_initial_call=True,
)
def open_sharing(_: int) -> tuple[bool, None]:
    return True, None


@callback(
    Output("present-link", "children"),
    Input("present-make-link", "n_clicks"),
    State("present-days", "value"),
    State("present-arranged", "data"),
    running=[(Output("present-make-link", "loading"), True, False)],
    prevent_initial_call=True,
)
def make_link(_: int, days: str, state: dict[str, Any]) -> Any:
    """Share the arrangement on screen, not the stored one, which another tab may have changed."""
    item = get_analysis_item(get_space(), *state["source"].split("/", 1))
    arrangement = Arrangement.parse(state["arrangement"])
    page = slides.render_slides(item.directory, arrangement)
    return sharing.create_link_panel(presentation.save_arrangement(get_space(), item, arrangement), page, float(days))
