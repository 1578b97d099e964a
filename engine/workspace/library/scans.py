"""List and rename library scans."""

from dataclasses import replace

from boldtile.engine.core.errors import InputError
from boldtile.engine.storage import serialization
from boldtile.engine.workspace.store import Item, UserWorkspace

MAX_NAME_LENGTH = 200


def is_ready(scan: Item) -> bool:
    return (scan.directory / "scan.npz").exists()


def is_simulated(scan: Item) -> bool:
    return bool(scan.meta.get("example") or scan.meta.get("simulated"))


def list_ready_scans(space: UserWorkspace) -> list[Item]:
    """Return the scans that can be analysed, newest first. Scans that need user input are excluded."""
    return list(filter(is_ready, space.list_items("scan")))


def set_scan_name(space: UserWorkspace, id: str, name: str) -> None:
    if not 0 < len(name := " ".join(name.split())) <= MAX_NAME_LENGTH:
        raise InputError(f"A name has 1 to {MAX_NAME_LENGTH} characters.")
    item = space.get_owned_item("scan", id)
    with space.workspace.get_lock(f"scan.{item.id}"):
        space.update_item("scan", id, name=name)
        if is_ready(item):
            scan = replace(serialization.load_cached_scan(item.directory), name=name)
            serialization.save_scan(item.directory / "scan.npz", scan)
