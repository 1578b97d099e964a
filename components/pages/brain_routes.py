"""The data routes of the brain viewer."""

from typing import Any

from flask import Response

from boldtile.components.brain.geometry import NO_LOCATION_MESSAGE, get_anatomy
from boldtile.components.server.access import get_space
from boldtile.components.server.routes import api
from boldtile.engine.core.errors import InputError


@api.get("/brain/<kind>/<id>")
def get_brain_regions(kind: str, id: str) -> dict[str, Any]:
    return get_anatomy(get_space().get_item(kind, id).directory).to_dict()


@api.get("/brain/<kind>/<id>/geometry")
def get_brain_geometry(kind: str, id: str) -> Response:
    item = get_space().get_item(kind, id)
    anatomy = get_anatomy(item.directory)
    if not any(anatomy.labels):
        raise InputError(NO_LOCATION_MESSAGE)
    # All runs of a scan share the cache file in the scan's directory.
    cache_item = get_space().find_item("scan", item.find_parent_id("scan") or "") or item
    return Response(anatomy.get_geometry(cache_item.directory), mimetype="application/gzip")
