"""The routes that `assets/upload.js` sends files to."""

from typing import Any

from flask import request

from boldtile.components.server.access import get_space
from boldtile.components.server.routes import api
from boldtile.engine.workspace import uploads


@api.post("/uploads")
def begin_upload() -> dict[str, Any]:
    return {"id": uploads.create_upload(get_space(), request.get_json())}


@api.get("/uploads/<id>")
def get_upload_progress(id: str) -> dict[str, Any]:
    return {"received": uploads.get_received_sizes(get_space().get_owned_item("upload", id))}


@api.put("/uploads/<id>/<int:index>/<int:offset>")
def upload_chunk(id: str, index: int, offset: int) -> dict[str, Any]:
    return {"received": uploads.append_chunk(get_space(), id, index, offset, request.stream)}


@api.delete("/uploads/<id>")
def delete_upload(id: str) -> dict[str, Any]:
    get_space().delete_items("upload", id)
    return {}
