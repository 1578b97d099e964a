"""The data of removed accounts.

An archive is a user's directory renamed to `USER~TIME`, which is not a valid user name, so nobody can sign in to it.
It stays in `spaces/` so that deleting a shared scan still deletes the archived items derived from it.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from boldtile.engine.core.errors import InputError
from boldtile.engine.jobs import queue
from boldtile.engine.storage import atomic_files
from boldtile.engine.workspace.store import Item, UserWorkspace, Workspace

JOB_STOP_TIMEOUT_SECONDS = 30


def get_user_name(name: str) -> str:
    """Return the user name in an archive name. A user name is returned unchanged."""
    return name.partition("~")[0]


def list_archives(workspace: Workspace, name: str | None = None) -> list[UserWorkspace]:
    """Return all archives, or those whose archive name or user name is `name`; oldest first for each user."""
    archives = (space for space in workspace.list_spaces() if "~" in space.user)
    return [archive for archive in archives if name in (None, archive.user, get_user_name(archive.user))]


def _stop_jobs(space: UserWorkspace) -> None:
    job_ids = [job.id for job in space.list_items("job", shared=False)]
    for job_id in job_ids:
        with suppress(InputError, FileNotFoundError):  # deleted meanwhile
            queue.cancel(space, job_id)
    deadline = time.monotonic() + JOB_STOP_TIMEOUT_SECONDS
    while any(queue.is_alive(space.workspace, job_id) for job_id in job_ids) and time.monotonic() < deadline:
        time.sleep(0.02)


def _update_source_keys(workspace: Workspace, new_key_by_old_key: dict[str, str]) -> None:
    for item in workspace.list_all_items():
        if not new_key_by_old_key.keys().isdisjoint(item.source_keys):
            fields = [field for field in ("parents", "joined_from") if field in item.meta]
            changes = {field: [new_key_by_old_key.get(key, key) for key in item.meta[field]] for field in fields}
            atomic_files.write_json(item.directory / "meta.json", item.meta | changes)


def _map_keys(items: Iterable[Item], new_owner: str) -> dict[str, str]:
    return {item.key: f"{new_owner}/{item.kind}/{item.id}" for item in items}


def create_archive(space: UserWorkspace) -> UserWorkspace | None:
    """Remove the user's jobs, links and shares, and archive the rest. Return the archive, or None if it is empty."""
    workspace = space.workspace
    if not space.root.exists():
        return None
    _stop_jobs(space)
    with workspace.get_lock("items"):
        for kind in ("job", "link", "shared"):
            workspace.remove_directory(space.root / kind)
        workspace.revoke_derived_access()
        if not (items := space.list_owned_items()):
            workspace.remove_directory(space.root)
            return None
        while (archive := UserWorkspace(workspace, f"{space.user}~{datetime.now(UTC):%Y%m%d-%H%M%S}")).root.exists():
            time.sleep(0.1)
        space.root.rename(archive.root)
        _update_source_keys(workspace, _map_keys(items, archive.user))
    return archive


def restore_archive(archive: UserWorkspace, space: UserWorkspace) -> list[Item]:
    """Move the items of `archive` into `space`. Return those left in the archive because `space` has their ids."""
    workspace = space.workspace
    with workspace.get_lock("items"):
        items = [item for item in archive.list_owned_items() if not space.find_item(item.kind, item.id)]
        for item in items:
            item.directory.rename(workspace.ensure_directory("spaces", space.user, item.kind) / item.id)
        _update_source_keys(workspace, _map_keys(items, space.user))
        if not (remaining_items := archive.list_owned_items()):
            workspace.remove_directory(archive.root)
    return remaining_items


def delete_archive(archive: UserWorkspace) -> list[Item]:
    """Delete `archive` and all users' items derived from it. Return the deleted items."""
    items = archive.list_owned_items()
    deleted_items = {item.key: item for item in [*items, *archive.find_derived_items(*items)]}
    for kind in {item.kind for item in items}:
        archive.delete_items(kind, *(item.id for item in archive.list_items(kind, shared=False)))
    archive.workspace.remove_directory(archive.root)
    return list(deleted_items.values())
