"""The routes of the export menu. The query parameter `chosen` lists the selected bicluster, then the pinned ones."""

import re
from typing import Any

from flask import Response, request
from werkzeug.utils import secure_filename

from boldtile.components.export import payloads
from boldtile.components.export.catalogue import SLIDES_FILENAME, list_export_files
from boldtile.components.report_content import get_analysis_item, load_content
from boldtile.components.report_content.model import ContentOptions
from boldtile.components.server.access import get_space
from boldtile.components.server.routes import api
from boldtile.engine.core.errors import InputError
from boldtile.engine.workspace import presentation
from boldtile.engine.workspace.store import Item

MAX_SELECTED = 12
STALE_MESSAGE = "The result has changed since this list was made. Open Export again."


def parse_selection(text: str) -> tuple[int, ...]:
    """Parse comma-separated indices. Invalid parts, as in a stale bookmark, are ignored."""
    numbers = (int(part) for part in text.split(",") if re.fullmatch("[0-9]{1,9}", part))
    return tuple(dict.fromkeys(numbers))[:MAX_SELECTED]


def _parse_options() -> ContentOptions:
    return ContentOptions(selected=parse_selection(request.args.get("chosen", "")))


def _get_download_name(item: Item, filename: str) -> str:
    """Prefix `filename` with the item's name, except for slides, which are meant to be shared."""
    stem = "" if filename == SLIDES_FILENAME else secure_filename(item.name)[:60]
    return f"{stem or 'boldtile'}_{filename}"


@api.get("/export/<kind>/<id>")
def list_exports(kind: str, id: str) -> dict[str, Any]:
    item, options = get_analysis_item(get_space(), kind, id), _parse_options()
    content = load_content(item.directory, options)

    def make_entry(name: str, title: str) -> dict[str, str]:
        return {"name": name, "title": title, "savedAs": _get_download_name(item, name)}

    sections = list_export_files(item.directory, content, options, presentation.load_arrangement(get_space(), item))
    files = [(title, [make_entry(file.filename, file.title) for file in sections[title]]) for title in sections]
    figures = [make_entry(figure.key, figure.title) for figure in content.figures]
    return {"subject": item.name, "figures": figures, "files": files}


@api.get("/export/<kind>/<id>/figure/<key>")
def export_figure(kind: str, id: str, key: str) -> Response:
    for figure in load_content(get_analysis_item(get_space(), kind, id).directory, _parse_options()).figures:
        if figure.key == key:
            return Response(payloads.to_json(payloads.serialise_figure(figure)), mimetype="application/json")
    raise InputError(STALE_MESSAGE)


@api.get("/export/<kind>/<id>/file/<name>")
def export_file(kind: str, id: str, name: str) -> Response:
    item = get_analysis_item(get_space(), kind, id)
    options, arrangement = _parse_options(), presentation.load_arrangement(get_space(), item)
    sections = list_export_files(item.directory, load_content(item.directory, options), options, arrangement)
    files = {file.filename: file for section in sections.values() for file in section}
    if name not in files:
        raise InputError(STALE_MESSAGE)
    response = Response(files[name].make(), mimetype="application/octet-stream")
    response.headers.set("Content-Disposition", "attachment", filename=secure_filename(_get_download_name(item, name)))
    return response
