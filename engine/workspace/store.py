"""Per-user item storage. Only `UserWorkspace.get_item` and `get_owned_item` decide read and write access.

workspace.json                     the format version
spaces/USER/KIND/ID/meta.json      an item's metadata, in the directory of its files
spaces/USER/shared/KIND.ID         a marker that exists while the item is shared with the lab
spaces/USER~TIME/                  the archive of a removed account; not a valid user name
"""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError
from boldtile.engine.storage import atomic_files

LOCAL_USER = "local"
"""The owner of all items when accounts are disabled."""
USER_NAME_PATTERN = re.compile(r"[a-z0-9][a-z0-9_.@-]{0,63}")
RESERVE_BYTES = 2 * 2**20
_ID_PATTERN = re.compile(r"[a-z0-9-]{1,64}")


class ItemNotFoundError(InputError):
    """The item does not exist or is private to another user. The message does not reveal which."""

    def __init__(self, kind: str) -> None:
        super().__init__(f"That {kind} is not here. It may have been deleted, or not be shared with you.")


def generate_id() -> str:
    return secrets.token_hex(10)


@dataclass(frozen=True)
class Item:
    owner: str
    kind: str
    id: str
    directory: Path
    meta: dict[str, Any]

    @property
    def name(self) -> str:
        return self.meta["name"]

    @property
    def created(self) -> float:
        return self.meta["created"]

    @property
    def key(self) -> str:
        return f"{self.owner}/{self.kind}/{self.id}"

    @property
    def is_shared(self) -> bool:
        return _get_share_marker(self.directory).exists()

    @property
    def source_keys(self) -> list[str]:
        """Keys of the items whose data this one contains: its parents, and the scans that were joined into it."""
        return [*self.meta["parents"], *self.meta.get("joined_from", ())]

    def list_parent_ids(self, kind: str) -> list[str]:
        return [key.split("/")[2] for key in self.meta["parents"] if key.split("/")[1] == kind]

    def find_parent_id(self, kind: str) -> str | None:
        """Return the id of the first parent of `kind`, or None."""
        return next(iter(self.list_parent_ids(kind)), None)


def _get_share_marker(directory: Path) -> Path:
    return directory.parents[1] / "shared" / f"{directory.parent.name}.{directory.name}"


def select_derived_items(items: Sequence[Item], candidates: Iterable[Item]) -> list[Item]:
    """Return the `candidates` that derive from `items`, directly or indirectly, in breadth-first order."""
    children: dict[str, list[Item]] = {}
    for candidate in candidates:
        for key in candidate.meta["parents"]:
            children.setdefault(key, []).append(candidate)
    queue = list(items)
    for item in queue:
        queue += children.pop(item.key, [])
    return list({item.key: item for item in queue[len(items) :]}.values())


def list_entry_names(directory: Path) -> list[str]:
    """Return the sorted names of the non-hidden entries of `directory`, or [] if it does not exist."""
    try:
        return sorted(entry.name for entry in os.scandir(directory) if not entry.name.startswith("."))
    except FileNotFoundError:
        return []


class Workspace:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or get_config().workspace_path
        marker = self.root / "workspace.json"
        if marker.exists():
            atomic_files.check_format(atomic_files.read_json(marker)["format"], f"The workspace {self.root}")
        else:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            atomic_files.write_json(marker, {"format": atomic_files.FORMAT})

    def ensure_directory(self, *names: str) -> Path:
        """Create and return the subdirectory `names`, which other users of this machine cannot access."""
        (self.root / names[0]).mkdir(mode=0o700, exist_ok=True)
        path = self.root.joinpath(*names)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def get_lock(self, name: str) -> FileLock:
        """Return a lock across threads, processes and machines. It is released when the holding process exits."""
        return FileLock(self.ensure_directory("locks") / name, thread_local=False)

    def get_space(self, user: str = LOCAL_USER) -> UserWorkspace:
        if not USER_NAME_PATTERN.fullmatch(user):
            raise InputError("A user name has 1 to 64 characters (a-z 0-9 _ . @ -), the first a letter or digit.")
        return UserWorkspace(self, user)

    def list_spaces(self) -> list[UserWorkspace]:
        return [UserWorkspace(self, user) for user in list_entry_names(self.root / "spaces")]

    def find_item(self, key: str) -> Item | None:
        """Return the item with this `Item.key`, without an access check."""
        owner, kind, id = key.split("/")
        return UserWorkspace(self, owner).find_item(kind, id)

    def list_all_items(self) -> list[Item]:
        """Return every user's items, without an access check."""
        return [item for space in self.list_spaces() for item in space.list_owned_items()]

    def iterate_sources(self, item: Item) -> Iterator[tuple[Item, str, Item | None]]:
        """Yield (dependent item, source key, source or None if deleted) for the direct and indirect sources."""
        queue, visited_keys = [item], {item.key}
        for dependent in queue:
            for key in dependent.source_keys:
                source = self.find_item(key)
                yield dependent, key, source
                if source and key not in visited_keys:
                    visited_keys.add(key)
                    queue.append(source)

    def has_source_access(self, item: Item) -> bool:
        """Return whether every source of `item` that crosses from one user to another is still shared."""
        return all(
            key.startswith(f"{dependent.owner}/") or (source and source.is_shared)
            for dependent, key, source in self.iterate_sources(item)
        )

    def revoke_derived_access(self) -> None:
        """Revoke the links and shares that expose data which its owner no longer shares."""
        for space in self.list_spaces():
            for item in space.list_shared_items():
                if not self.has_source_access(item):
                    _get_share_marker(item.directory).unlink(missing_ok=True)
            for link in space.list_items("link", shared=False):
                if not self.has_source_access(link):
                    self.remove_directory(link.directory)

    def is_disk_full(self, required_bytes: int = 0) -> bool:
        return shutil.disk_usage(self.root).free < required_bytes + 4 * RESERVE_BYTES

    def update_disk_reserve(self) -> None:
        """Reserve `RESERVE_BYTES`, and release them when the disk is full so that sign-in and deletion still work."""
        reserve = self.ensure_directory("server") / "reserve"
        if self.is_disk_full():
            reserve.unlink(missing_ok=True)
        elif not reserve.exists() and not self.is_disk_full(RESERVE_BYTES):
            reserve.write_bytes(os.urandom(RESERVE_BYTES))  # zeros would be compressed away

    def remove_directory(self, directory: Path) -> None:
        """Remove `directory` atomically, by renaming it to a hidden name first."""
        hidden_path = directory.with_name(f".{generate_id()}.partial")
        with suppress(FileNotFoundError):
            directory.rename(hidden_path)
        shutil.rmtree(hidden_path, ignore_errors=True)


@dataclass(frozen=True)
class UserWorkspace:
    """One user's view of the workspace: the items that they own, and those that other users share."""

    workspace: Workspace
    user: str

    @property
    def root(self) -> Path:
        return self.workspace.root / "spaces" / self.user

    def _get_directory(self, kind: str, id: str) -> Path:
        if not all(isinstance(part, str) and _ID_PATTERN.fullmatch(part) for part in (kind, id)):
            raise ItemNotFoundError("item")
        return self.root / kind / id

    def find_item(self, kind: str, id: str) -> Item | None:
        """Return the item if this user owns it, otherwise None."""
        try:
            directory = self._get_directory(kind, id)
            return Item(self.user, kind, id, directory, atomic_files.read_json(directory / "meta.json"))
        except ItemNotFoundError, FileNotFoundError:
            return None

    def get_owned_item(self, kind: str, id: str) -> Item:
        """Return an item for writing; raise InputError unless this user owns it."""
        if item := self.find_item(kind, id):
            return item
        raise InputError(f"Only its owner, {self.get_item(kind, id).owner}, can change this {kind}.")

    def get_item(self, kind: str, id: str) -> Item:
        """Return an owned or shared item for reading; raise ItemNotFoundError otherwise."""
        if item := self.find_item(kind, id):
            return item
        for other in self.workspace.list_spaces():
            if _get_share_marker(other._get_directory(kind, id)).exists() and (item := other.find_item(kind, id)):
                return item
        raise ItemNotFoundError(kind)

    def list_items(self, kind: str, shared: bool = True) -> list[Item]:
        """Return the items of `kind`, newest first, including other users' shared items if `shared`."""
        items = [self.find_item(kind, id) for id in list_entry_names(self.root / kind)]
        for other in self.workspace.list_spaces() if shared else ():
            markers = list_entry_names(other.root / "shared")
            ids = (marker.split(".")[1] for marker in markers if marker.startswith(f"{kind}."))
            items += [other.find_item(kind, id) for id in ids if not self._get_directory(kind, id).exists()]
        return sorted(filter(None, items), key=lambda item: -item.created)

    def list_owned_items(self) -> list[Item]:
        """Return the user's own items of all kinds."""
        kinds = (name for name in list_entry_names(self.root) if name != "shared")
        return [item for kind in kinds for item in self.list_items(kind, shared=False)]

    def list_shared_items(self) -> list[Item]:
        """Return the items that this user shares with the lab."""
        return [item for name in list_entry_names(self.root / "shared") if (item := self.find_item(*name.split(".")))]

    @contextmanager
    def create_item(
        self,
        kind: str,
        id: str,
        name: str,
        parents: Iterable[tuple[str, str]] = (),
        deferred_meta: Mapping[str, Any] | None = None,
        **meta: Any,
    ) -> Iterator[Path]:
        """Yield a staging directory, which becomes the item if the block succeeds and `id` does not exist yet.

        `parents` are the (kind, id) of its sources: deleting any of them deletes this item too.
        `deferred_meta` is merged into `meta` when the block exits, so the block can fill it.
        """
        item_directory = self._get_directory(kind, id)
        sources = [self.get_item(*parent) for parent in parents]
        staging_directory = self.workspace.ensure_directory("spaces", self.user, kind, f".{generate_id()}.partial")
        try:
            yield staging_directory
            base_meta = {"name": name, "created": time.time(), "parents": [source.key for source in sources]}
            atomic_files.write_json(staging_directory / "meta.json", {**meta, **(deferred_meta or {}), **base_meta})
            with self.workspace.get_lock("items"):
                for source in sources:
                    if not source.directory.exists():
                        raise ItemNotFoundError(source.kind)
                if not item_directory.exists():
                    staging_directory.rename(item_directory)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)

    def update_item(self, kind: str, id: str, **changes: Any) -> Item:
        """Merge `changes`, such as `name`, into the item's metadata."""
        with self.workspace.get_lock("items"):
            item = self.get_owned_item(kind, id)
            atomic_files.write_json(item.directory / "meta.json", item.meta | changes)
            return self.get_owned_item(kind, id)

    def set_shared(self, kind: str, id: str, shared: bool) -> None:
        """Share or unshare an item. Unsharing also revokes other users' links and shares that contain its data."""
        with self.workspace.get_lock("items"):
            item = self.get_owned_item(kind, id)
            marker = _get_share_marker(item.directory)
            if shared and not self.workspace.has_source_access(item):
                raise InputError(f"This {kind} cannot be shared: it contains data that its owner no longer shares.")
            if not shared:
                marker.unlink(missing_ok=True)
            self.workspace.revoke_derived_access()  # also before sharing, which must not restore a revoked link
            if shared:
                marker.parent.mkdir(exist_ok=True)
                marker.touch()

    def find_derived_items(self, *items: Item) -> list[Item]:
        """Return all users' items that derive from `items`, directly or indirectly, in breadth-first order."""
        return select_derived_items(items, self.workspace.list_all_items())

    def delete_items(self, kind: str, *ids: str) -> None:
        """Delete the items `ids` and all derived items, the latter first so that a crash leaves no orphan."""
        with self.workspace.get_lock("items"):
            items = [self.get_owned_item(kind, id) for id in ids]
            was_shared = any(item.is_shared for item in items)
            for target in [*reversed(self.find_derived_items(*items) if kind not in ("upload", "job") else []), *items]:
                _get_share_marker(target.directory).unlink(missing_ok=True)
                self.workspace.remove_directory(target.directory)
            if was_shared:
                self.workspace.revoke_derived_access()

    def count_used_bytes(self) -> int:
        total = 0
        for directory, _, files in os.walk(self.root):
            for name in files:
                with suppress(FileNotFoundError):
                    total += os.lstat(f"{directory}/{name}").st_size
        return total

    def check_disk_quota(self, required_bytes: int = 0) -> None:
        """Raise InputError if `required_bytes` exceed the free disk space or, with accounts, the user's quota."""
        if self.workspace.is_disk_full(required_bytes):
            raise InputError("The disk is full. Delete scans that you no longer need, then try again.")
        if get_config().accounts and self.count_used_bytes() + required_bytes > get_config().user_gb * 1e9:
            raise InputError(f"This would exceed your disk quota of {get_config().user_gb:g} GB. Delete unused scans.")
