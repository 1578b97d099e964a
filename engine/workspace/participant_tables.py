"""Participants tables in the workspace, as items of the kind `participants`."""

import hashlib

from boldtile.engine.core.errors import InputError
from boldtile.engine.io.discovery.scan_files import list_files_recursively
from boldtile.engine.io.participants import Participants, read_participants
from boldtile.engine.storage import atomic_files
from boldtile.engine.workspace import uploads
from boldtile.engine.workspace.store import UserWorkspace

KIND = "participants"
MAX_BYTES = 20_000_000


def save_table(space: UserWorkspace, table: Participants) -> str:
    """Store `table` and return its id, a content hash, so that identical tables are stored once."""
    content = atomic_files.to_json(table)
    id = hashlib.sha256(content).hexdigest()[:20]
    with space.create_item(KIND, id, table.name) as directory:
        atomic_files.write_bytes(directory / "table.json", content)
    return id


def load_table(space: UserWorkspace, id: str) -> Participants:
    return Participants(**atomic_files.read_json(space.get_item(KIND, id).directory / "table.json"))


def store_upload(space: UserWorkspace, upload_id: str) -> str:
    """Store the single table in `upload_id` and return its id. The upload is deleted even if parsing fails."""
    paths = list_files_recursively(uploads.get_completed_directory(space, upload_id))
    try:
        if len(paths) != 1 or paths[0].stat().st_size > MAX_BYTES:
            max_mb = MAX_BYTES // 10**6
            raise InputError(f"Upload one participants table of up to {max_mb} MB. Use the Scans page for scans.")
        return save_table(space, read_participants(paths[0]))
    finally:
        space.delete_items("upload", upload_id)


def describe_table(table_id: str | None, table: Participants | None) -> dict[str, str | None]:
    """Return the metadata that identifies an analysis' table. The name remains after the table is deleted."""
    return {"participants": table_id, "participants_name": table.name if table else None}
