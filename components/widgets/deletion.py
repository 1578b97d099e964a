"""The delete button and its routes, used by all pages. The confirmation dialog is `assets/deletion.js`."""

from dataclasses import asdict
from typing import Any

from dash import html
from flask import request

from boldtile.components.icons import make_icon
from boldtile.components.server.access import get_space
from boldtile.components.server.routes import api
from boldtile.engine.core.errors import InputError
from boldtile.engine.deletion.summary import delete_items, summarise_deletion


def make_delete_button(label: str, kind: str, item_id: str | None, store_id: str, **props: Any) -> html.Button:
    """Return a button that confirms and deletes the item, then writes its id and the time to the store `store_id`.

    It is hidden while its `value`, which is `item_id`, is empty. A callback may set that property.
    """
    attributes = {"aria-label": label, "title": label, "data-delete-kind": kind, "data-store": store_id, **props}
    return html.Button(make_icon("trash"), type="button", value=item_id or "", className="delete-button", **attributes)


def _get_requested_ids() -> list[str]:
    body = request.get_json()
    if not (isinstance(body, dict) and isinstance(body.get("ids"), list)):
        raise InputError("`ids` must be a list of item ids.")
    return body["ids"]


@api.post("/items/<kind>/deletion-summary")
def get_deletion_summary(kind: str) -> dict[str, Any]:
    return asdict(summarise_deletion(get_space(), kind, _get_requested_ids()))


@api.delete("/items/<kind>")
def delete_requested_items(kind: str) -> dict[str, Any]:
    delete_items(get_space(), kind, _get_requested_ids())
    return {}
