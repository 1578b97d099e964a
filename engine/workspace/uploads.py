"""Resumable uploads: the client declares the files, then appends to them in chunks."""

import os
from pathlib import Path, PurePosixPath
from typing import IO, Any

from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError
from boldtile.engine.workspace.store import Item, UserWorkspace, generate_id

MAX_FILES = 20_000
_READ_BYTES = 2**20


def _validate_file_entry(file: Any) -> tuple[str, int]:
    if not (isinstance(file, dict) and isinstance(file.get("path"), str) and type(file.get("size")) is int):
        raise InputError("Each file needs a path and a size.")
    path, size = file["path"], file["size"]
    parts = path.split("/")
    is_valid = all(part not in ("", ".", "..") and len(part.encode(errors="replace")) <= 255 for part in parts)
    if not is_valid or len(path) > 700 or any(ord(char) < 32 or 0xD800 <= ord(char) < 0xE000 for char in path):
        raise InputError(f"{path[:80]!r} cannot be the name of a file. Rename it and try again.")
    if not 0 <= size <= get_config().upload_gb * 1e9:
        raise InputError(
            f"{parts[-1]} is larger than the limit of {get_config().upload_gb:g} GB. Turn it into a table with "
            "`boldtile extract` and upload that, or open it from a server directory on the Scans page."
        )
    return path, size


def get_received_sizes(upload: Item) -> list[int]:
    """Return the number of bytes received for each declared file."""
    paths = (upload.directory / "files" / path for path, _ in upload.meta["files"])
    return [path.stat().st_size if path.exists() else 0 for path in paths]


def _count_pending_bytes(upload: Item) -> int:
    return sum(size for _, size in upload.meta["files"]) - sum(get_received_sizes(upload))


def create_upload(space: UserWorkspace, files: Any) -> str:
    """Declare `files`, each with a relative `path` and a `size`, and return the upload's id."""
    if not isinstance(files, list) or not 0 < len(files) <= MAX_FILES:
        raise InputError(f"Upload from 1 to {MAX_FILES:,} files at a time, or one zip.")
    declared = [_validate_file_entry(file) for file in files]
    paths = {PurePosixPath(path) for path, _ in declared}
    if len(paths) < len(declared) or any(parent in paths for path in paths for parent in path.parents):
        raise InputError("Two of these files have the same name. Drop their directories instead, or rename one.")
    if not (total := sum(size for _, size in declared)):
        raise InputError(f"{declared[0][0]} is empty (0 bytes). Check that it was saved or copied completely.")
    id = generate_id()
    with space.workspace.get_lock(f"uploads.{space.user}"):
        space.check_disk_quota(total + sum(map(_count_pending_bytes, space.list_items("upload", shared=False))))
        with space.create_item("upload", id, PurePosixPath(declared[0][0]).name, files=declared) as directory:
            for path, _ in declared:
                (directory / "files" / path).parent.mkdir(parents=True, exist_ok=True)
                (directory / "files" / path).touch()
    return id


def append_chunk(space: UserWorkspace, id: str, index: int, offset: int, stream: IO[bytes]) -> int:
    """Append `stream` to file `index` if `offset` equals the file's size. Return the resulting size in either case."""
    upload = space.get_owned_item("upload", id)
    if not 0 <= index < len(upload.meta["files"]):
        raise InputError("That file is not part of this upload.")
    name, size = upload.meta["files"][index]
    with space.workspace.get_lock(f"upload.{id}"), (upload.directory / "files" / name).open("ab") as file:
        if file.tell() == offset:
            while content := stream.read(_READ_BYTES):
                if file.tell() + len(content) > size:
                    raise InputError(f"{name} is larger than its declared size. Was it changed during the upload?")
                file.write(content)
            if file.tell() == size:
                file.flush()
                os.fsync(file.fileno())
        os.utime(upload.directory)  # postpones its expiry
        return file.tell()


def get_completed_directory(space: UserWorkspace, id: str) -> Path:
    """Return the directory with the files of a complete upload. The caller deletes the upload after using them."""
    upload = space.get_owned_item("upload", id)
    if _count_pending_bytes(upload):
        raise InputError("This upload is incomplete. Drop the same files again to resume it.")
    return upload.directory / "files"
