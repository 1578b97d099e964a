"""The control that selects or uploads a participants table."""

from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, callback, clientside_callback, ctx, dcc, html, no_update

from boldtile.components.server.access import get_space
from boldtile.components.widgets import common
from boldtile.components.widgets.deletion import make_delete_button
from boldtile.engine.io.participants import Participants
from boldtile.engine.workspace.participant_tables import KIND, load_table, store_upload
from boldtile.engine.workspace.store import Item


def list_table_options() -> list[dict[str, str]]:
    """Return the `data` of the picker's Select."""
    return [{"value": item.id, "label": item.name} for item in get_space().list_items(KIND)]


def load_selected_table(id: str | None) -> Participants | None:
    return load_table(get_space(), id) if id else None


def find_table_id(analysis: Item | None) -> str | None:
    """Return the id of the table that `analysis` used, if the user has that table."""
    table = analysis and get_space().find_item(KIND, analysis.meta.get("participants") or "")
    return table.id if table else None


class ParticipantsPicker:
    """The `value` of the Select `select_id` is a stored table's id, or None. Instantiate it at import time."""

    def __init__(self, page: str) -> None:
        prefix = self.select_id = f"{page}-participants"
        self._upload_store, self._deleted_store = f"{prefix}-upload", f"{prefix}-deleted"
        self._delete_button = f"{prefix}-delete"
        outputs = Output(self.select_id, "data"), Output(self.select_id, "value")
        inputs = Input(self._upload_store, "data"), Input(self._deleted_store, "data")
        callback(*outputs, *inputs, prevent_initial_call=True)(self._update_select)
        clientside_callback("id => id ?? ''", Output(self._delete_button, "value"), Input(self.select_id, "value"))

    def layout(self, table_id: str | None = None) -> html.Div:
        select = dmc.Select(
            id=self.select_id,
            data=list_table_options(),
            value=table_id,
            placeholder="No participants table",
            clearable=True,
            allowDeselect=False,
            clearButtonProps={"aria-label": "Use no table"},
            size="xs",
            flex=1,
            **{"aria-label": "Participants"},
        )
        delete = make_delete_button("Delete this table", KIND, table_id, self._deleted_store, id=self._delete_button)
        zone = common.make_dropzone(self._upload_store, "Drop a participants table here", compact=True)
        return html.Div([dmc.Group([select, delete], gap=4, mb=6, wrap="nowrap"), zone, dcc.Store(self._deleted_store)])

    def _update_select(self, upload_id: str | None, deleted: Any) -> tuple[Any, Any]:
        if ctx.triggered_id == self._deleted_store and deleted:
            return list_table_options(), None
        if not (upload_id and get_space().find_item("upload", upload_id)):  # a reopened page repeats its last upload id
            return no_update, no_update
        table_id = store_upload(get_space(), upload_id)
        return list_table_options(), table_id
