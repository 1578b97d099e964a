"""The routes that the scripts in `assets/scans` call: the library, and the server's directories."""

from typing import Any

from flask import request

from boldtile.components.server.access import get_space
from boldtile.components.server.routes import api
from boldtile.engine.core.formatting import format_count
from boldtile.engine.io.discovery import server_directories
from boldtile.engine.workspace.library.scans import set_scan_name
from boldtile.engine.workspace.store import Item

_MAX_ENTRIES = 5000


def describe_scan_size(scan: Item) -> str:
    reading = scan.meta.get("reading")
    if reading is None:
        return "Simulated"
    if "question" in reading:
        return "Needs your answer"
    counts = format_count(reading["n_regions"], "region"), format_count(reading["n_volumes"], "volume")
    return " · ".join(filter(None, [*counts, reading["atlas"]]))


def _make_entry(item: Item, description: str, **extra: Any) -> dict[str, Any]:
    is_owner = item.owner == get_space().user
    description += "" if is_owner else f" · shared by {item.owner}"
    return {"id": item.id, "name": item.name, "words": description, "mine": is_owner, **extra}


@api.get("/scans")
def list_scans() -> dict[str, Any]:
    scans = []
    for scan in get_space().list_items("scan"):
        has_question = "question" in scan.meta.get("reading", {})
        is_confirmed = bool(scan.meta.get("options", {}).get("assume_mni"))
        scans.append(_make_entry(scan, describe_scan_size(scan), asks=has_question, confirmed=is_confirmed))
    atlases = get_space().list_items("atlas")
    atlas_entries = [_make_entry(atlas, format_count(atlas.meta["n_regions"], "region")) for atlas in atlases]
    return {"scans": scans, "atlases": atlas_entries}


@api.put("/scans/<id>/name")
def rename_scan(id: str) -> dict[str, Any]:
    set_scan_name(get_space(), id, str(request.get_json()))
    return {}


@api.get("/scans/folder")
def list_directory() -> dict[str, Any]:
    paths = server_directories.list_entries(request.args.get("place", ""))
    entries = [{"place": key, "name": path.name, "folder": path.is_dir()} for key, path in paths[:_MAX_ENTRIES]]
    return {"entries": entries, "more": len(paths) - len(entries)}
