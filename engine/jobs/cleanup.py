"""Delete expired and abandoned files from the workspace."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from boldtile.engine.jobs import queue
from boldtile.engine.workspace import links, sessions
from boldtile.engine.workspace.store import Workspace, list_entry_names

DAY = 86_400


def _is_older_than(path: Path, seconds: float) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime > seconds
    return False


def delete_expired_items(workspace: Workspace) -> None:
    """Remove expired links and sessions, and after a day: abandoned uploads, ended jobs and partial writes."""
    waiting = {entry.id for entry in queue.list_entries(workspace, "waiting")}
    for space in workspace.list_spaces():
        stale = [link for link in space.list_items("link", shared=False) if not links.is_valid(workspace, link)]
        uploads, jobs = space.list_items("upload", shared=False), space.list_items("job", shared=False)
        stale += [upload for upload in uploads if _is_older_than(upload.directory, DAY)]
        old_jobs = (job for job in jobs if _is_older_than(job.directory, DAY))
        stale += [job for job in old_jobs if job.id not in waiting and not queue.is_alive(workspace, job.id)]
        for item in stale:
            workspace.remove_directory(item.directory)
        for leftover in [*space.root.glob("*/.*.partial"), *space.root.glob("*/*/.*.partial")]:
            if _is_older_than(leftover, DAY):
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
    for path in sessions.list_marker_paths(workspace):
        if _is_older_than(path, sessions.LIFETIME.total_seconds()):
            path.unlink(missing_ok=True)
    for entry in queue.list_entries(workspace, "running"):
        if not workspace.get_space(entry.user).find_item("job", entry.id):
            (workspace.root / "running" / str(entry)).unlink(missing_ok=True)
    for name in list_entry_names(workspace.root / "locks"):
        path = workspace.root / "locks" / name
        if name.startswith(("job.", "run.", "upload.")) and _is_older_than(path, DAY):
            with suppress(Timeout), workspace.get_lock(name).acquire(blocking=False):
                path.unlink(missing_ok=True)
