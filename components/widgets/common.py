"""UI components that all pages share."""

from collections.abc import Iterable
from typing import Any

import dash_mantine_components as dmc
from dash import MATCH, Input, callback, ctx, dcc, get_relative_path, html, set_props

from boldtile.components.figures import style
from boldtile.components.icons import make_icon
from boldtile.components.server.access import get_space
from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Note
from boldtile.engine.workspace.store import Item, generate_id

TOASTS_ID = "toasts"
GRID_THEME = "ag-theme-boldtile"
"""The class of every AG Grid."""


def make_graph(id: Any, figure: Any = None, label: str = "Chart", **props: Any) -> html.Div:
    """Return a Plotly graph that fills its parent and has no toolbar. `label` is its accessible name."""
    props = {"style": {"height": "100%"}, **props, "config": style.CONFIG | props.get("config", {})}
    plot = dcc.Graph(id=id, figure=style.make_placeholder("") if figure is None else figure, responsive=True, **props)
    return html.Div(plot, className="graph", role="group", **{"aria-label": label})


def make_card(
    title: Any, *body: Any, tools: Any = None, hint: str = "", className: str = "", **props: Any
) -> html.Section:
    """Return a panel with a heading. `tools` are right-aligned in the heading; `hint` is its tooltip."""
    heading = [html.H2(title), make_help_tip(hint) if hint else None, html.Div(tools, className="card-tools")]
    parts = [html.Div(heading, className="card-head") if title else None, html.Div(list(body), className="card-body")]
    return html.Section(parts, className=f"card {className}", **props)


def make_help_tip(text: str) -> dmc.Tooltip:
    target = html.Span(make_icon("info", 14), className="help-tip", tabIndex=0, role="img", **{"aria-label": text})
    events = {"hover": True, "focus": True, "touch": True}
    return dmc.Tooltip(target, label=text, multiline=True, maw=320, events=events)


def make_present_button(kind: str, id: str) -> dcc.Link:
    url = get_relative_path(f"/present?kind={kind}&id={id}")
    return dcc.Link([make_icon("present", 14), "Present"], href=url, className="present-button")


def make_empty_state(title: str, text: Any = "", *actions: Any, symbol: str = "tiles") -> html.Div:
    """Return a placeholder that explains why there is no content and offers `actions`."""
    return html.Div([make_icon(symbol, 28), html.H3(title), html.P(text), dmc.Group(list(actions))], className="empty")


def make_note_list(items: Iterable[Note]) -> html.Ul:
    lines = [html.Li([make_icon(note.level, 14), html.Span(note.text)], className=note.level) for note in items]
    return html.Ul(lines, className="notes")


def make_table(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> html.Table:
    """Return a static table. Use AG Grid for long or sortable ones."""
    body = html.Tbody([html.Tr([html.Td(cell) for cell in row]) for row in rows])
    return html.Table([html.Thead(html.Tr([html.Th(cell) for cell in header])), body], className="table")


def get_clicked_id() -> Any:
    """Return the id of the pattern-matched button that triggered this callback, or None if it was only rendered."""
    return ctx.triggered_id if isinstance(ctx.triggered_id, dict) and ctx.triggered[0]["value"] else None


def make_dropzone(id: str, title: str = "Drop a scan here", hint: str = "", compact: bool = False) -> html.Div:
    """Return a drop zone for files, directories and zips. On completion, the store `id` receives the upload's id.

    Pass that id to `engine.workspace.uploads.get_completed_directory`.
    """
    attributes = {"data-store": id, "data-title": title, "data-hint": hint}
    return html.Div([dcc.Store(id), html.Div(className="dropzone compact" if compact else "dropzone", **attributes)])


def show_toast(message: str, colour: str = "red") -> None:
    """Show a notification from a callback. An InputError raised by a callback is shown this way automatically."""
    notification = {"action": "show", "id": generate_id(), "message": message, "color": colour, "autoClose": 10_000}
    set_props(TOASTS_ID, {"sendNotifications": [notification | {"closeButtonProps": {"aria-label": "Close"}}]})


def make_share_control(item: Item) -> Any:
    """Return a switch for the owner, a badge for other users, or None if accounts are disabled."""
    if not get_config().accounts:
        return None
    if item.owner != get_space().user:
        return dmc.Badge(f"Shared by {item.owner}", variant="default")
    id = {"share": item.kind, "id": item.id}
    return dmc.Switch(id=id, label="Share with the lab", checked=item.is_shared, size="xs")


@callback(Input({"share": MATCH, "id": MATCH}, "checked"), prevent_initial_call=True)
def toggle_sharing(checked: bool) -> None:
    try:
        get_space().set_shared(ctx.triggered_id["share"], ctx.triggered_id["id"], bool(checked))
    except InputError:
        set_props(dict(ctx.triggered_id), {"checked": False})
        raise
