"""Find the items that hold the same original files as the ones being deleted.

A joined scan links its sources' files, and a scan opened from a cohort links the cohort's.
"""

import filecmp
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from boldtile.engine.workspace.store import Item

type FileSignature = tuple[str, int, int]


def list_original_files(item: Item) -> list[Path]:
    """Return the images and tables of a scan, or all files of a cohort's upload."""
    if item.kind == "cohort-files":
        return [path for path in (item.directory / "files").rglob("*") if path.is_file()]
    return [item.directory / name for run in item.meta.get("runs", ()) for name in run["files"]]


def _iterate_signatures(item: Item) -> Iterator[tuple[FileSignature, Path]]:
    for path in list_original_files(item):
        with suppress(OSError):  # a link to a server file that has been moved
            status = path.stat()
            yield (path.name, status.st_size, status.st_mtime_ns), path


def find_file_holders(deleted_items: Iterable[Item], candidates: Iterable[Item]) -> list[Item]:
    """Return the `candidates` that have a link to, or a copy of, an original file of `deleted_items`."""
    paths_by_signature: dict[FileSignature, list[Path]] = {}
    for item in deleted_items:
        for signature, path in _iterate_signatures(item):
            paths_by_signature.setdefault(signature, []).append(path)

    def has_same_file(candidate: Item) -> bool:
        return any(
            path.samefile(other) or filecmp.cmp(path, other, shallow=False)
            for signature, path in _iterate_signatures(candidate)
            for other in paths_by_signature.get(signature, ())
        )

    return list(filter(has_same_file, candidates)) if paths_by_signature else []
