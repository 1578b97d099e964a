"""Identify the analysis in a result directory, and the files in it that boldtile wrote."""

import hashlib
import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from boldtile.engine.core.errors import InputError
from boldtile.engine.storage import atomic_files

RECORD_FILE = "record.json"
_INPUT_FILES = re.compile(r"(scan|cohort|anatomy|(scans|inputs)/\d+)\.npz")
_SUBDIRECTORIES = ("scans", "inputs", "runs")
_FILES_BEFORE_MANIFESTS = {
    "run": r"(scan|result)\.npz",
    "compare": r"(top|scans/\d+|runs/\d+\.\d+)\.npz|(algorithms|runs|leaders|biclusters)\.tsv",
    "group": r"(anatomy|inputs/\d+)\.npz|(modules|module-regions|module-scans|occurrences|statistics|predictions)\.tsv",
    "cohort": r"(cohort|anatomy|fit|model)\.npz|matrix\.npy"
    r"|(confounds|clusters|excluded|subjects|blocks|features|regions)\.tsv",
}
"""What version 0.2 and earlier wrote beside `result.json`. Their records have no `files` key."""


def list_files(directory: Path) -> set[str]:
    """Return the relative paths of the files in `directory` and in the subdirectories that results use."""
    parents = [directory, *(directory / name for name in _SUBDIRECTORIES if not (directory / name).is_symlink())]
    paths = (path for parent in parents for path in parent.glob("[!.]*") if path.is_file())
    return {str(path.relative_to(directory)) for path in paths}


def find_record(directory: Path) -> dict[str, Any] | None:
    """Return the record of `directory`, or None if it has none that this version reads."""
    with suppress(InputError):
        return atomic_files.read_record(directory)
    return None


def _has_array_header(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "header.npy" in archive.namelist()
    return False


def _is_score_result(path: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return atomic_files.read_json(path)["algorithm"] == "given"
    return False


def list_result_files(directory: Path) -> set[str]:
    """Return the relative paths of the existing files that boldtile wrote in `directory`."""
    if (record := find_record(directory)) is None:
        return {"result.json"} if _is_score_result(directory / "result.json") else set()
    if "files" in record:
        return list_files(directory) & {RECORD_FILE, *record["files"]}
    pattern = re.compile(r"(record|result)\.json|" + _FILES_BEFORE_MANIFESTS.get(record.get("kind", ""), ""))
    names = filter(pattern.fullmatch, list_files(directory))
    return {name for name in names if not name.endswith(".npz") or _has_array_header(directory / name)}


def hash_inputs(directory: Path, file_names: Iterable[str]) -> dict[str, bytes]:
    """Return the SHA-256 digest of each of `file_names` that holds a prepared input."""
    digests = {}
    for name in filter(_INPUT_FILES.fullmatch, file_names):
        with (directory / name).open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").digest()
    return digests


def check_output_file(output_path: Path, input_paths: Iterable[Path | None] = ()) -> None:
    """Reject a single-file `--out` that is one of `input_paths` or belongs to a result directory."""
    if not output_path.exists():
        return
    if any(path and path.exists() and output_path.samefile(path) for path in input_paths):
        raise InputError(f"--out {output_path} is an input of this command. Choose another file name.")
    if output_path.name in list_result_files(output_path.parent):
        raise InputError(f"--out {output_path} is part of the result in its directory. Choose another file name.")
