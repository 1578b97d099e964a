"""One module per kind of analysis, each with `build_content(directory, options) -> ReportContent`."""

import importlib
from json import JSONDecodeError
from pathlib import Path
from zipfile import BadZipFile

from boldtile.components.report_content.model import ContentOptions, ReportContent
from boldtile.engine.core.errors import InputError
from boldtile.engine.storage import atomic_files
from boldtile.engine.workspace.store import Item, ItemNotFoundError, UserWorkspace

KINDS = ("run", "compare", "group", "cohort")


def get_analysis_item(space: UserWorkspace, kind: str, id: str) -> Item:
    """Return an item of a kind that has report content."""
    if kind not in KINDS:
        raise ItemNotFoundError("analysis")
    return space.get_item(kind, id)


def load_content(directory: Path, options: ContentOptions | None = None) -> ReportContent:
    kind = atomic_files.read_record(directory).get("kind")
    if kind not in KINDS:
        raise InputError(f"{directory.name} contains a result of kind {kind!r}; reports support {', '.join(KINDS)}.")
    try:
        return importlib.import_module(f"{__name__}.{kind}").build_content(directory, options or ContentOptions())
    except BadZipFile, EOFError, JSONDecodeError:
        raise InputError(f"A file in {directory.name} is damaged. Copy the directory again, or replay it.") from None
