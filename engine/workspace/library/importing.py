"""Import uploaded files and server files into the library."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.parallel import Progress
from boldtile.engine.io.discovery import scan_files
from boldtile.engine.io.discovery.associated_files import RunFiles
from boldtile.engine.workspace import uploads
from boldtile.engine.workspace.library import original_files
from boldtile.engine.workspace.library.reading import ReadResult, read_stored_scan, serialize_question
from boldtile.engine.workspace.store import UserWorkspace, generate_id


@contextmanager
def consume_upload(space: UserWorkspace, upload_id: str) -> Iterator[list[Path]]:
    """Yield the top-level paths of the upload `upload_id`, then delete the upload."""
    directory = uploads.get_completed_directory(space, upload_id)
    try:
        yield sorted(directory.iterdir(), key=scan_files.make_natural_sort_key)
    finally:
        space.delete_items("upload", upload_id)


def add_scan(
    space: UserWorkspace,
    name: str,
    runs: Sequence[RunFiles],
    options: dict[str, Any],
    progress: Progress,
    atlas_error: str = "",
    joined_from: Sequence[str] = (),
) -> str:
    """Store a scan and return its id. `joined_from` has the keys of the scans that `runs` come from.

    If its atlas is unusable (`atlas_error` has the reason), the scan is stored with a request for another atlas.
    """
    id = generate_id()
    meta: dict[str, Any] = {"options": options, "joined_from": list(joined_from)}
    with space.create_item("scan", id, name, deferred_meta=meta) as directory:
        meta["runs"] = [original_files.store_run(run, directory, space.workspace.root) for run in runs]
        try:
            result = None if atlas_error else read_stored_scan(space, directory, name, meta, progress)
        except InputError as error:
            if len(runs) > 1 or not options.get("atlas"):
                raise
            result, atlas_error = None, str(error)
        result = result or ReadResult({"question": serialize_question(AmbiguousInputError(atlas_error, "atlas"))})
        result.save(directory)
        meta["reading"] = result.metadata
    return id
