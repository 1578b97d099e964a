"""Validate and extract zip archives."""

import shutil
import zipfile
from pathlib import Path, PurePosixPath

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import truncate_text
from boldtile.engine.io import limits


def validate_zip_entries(path: Path, archive: zipfile.ZipFile, max_bytes: int) -> list[zipfile.ZipInfo]:
    """Validate and return the file entries. zipfile never extracts more than the `file_size` checked here."""
    entries = archive.infolist()
    limits.require_at_most(path, len(entries), limits.MAX_FILES, "entries")
    limits.check_extracted_size(path, sum(entry.file_size for entry in entries), max_bytes)
    for entry in entries:
        name = PurePosixPath(entry.filename.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts or entry.filename[1:2] == ":":
            entry_name = truncate_text(entry.filename)
            raise InputError(f"{path.name} has an entry that points outside the archive: {entry_name}.")
        if entry.flag_bits & 1:
            raise InputError(f"{path.name} is password-protected. Extract it and provide the files.")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path.name} uses an unsupported compression method. Extract it and provide the files.")
    return [entry for entry in entries if not entry.filename.endswith(("/", "\\"))]


def compute_extracted_size(path: Path) -> int:
    with limits.translate_read_errors(path, "a zip file"), zipfile.ZipFile(path) as archive:
        return sum(entry.file_size for entry in validate_zip_entries(path, archive, limits.MAX_ZIP_BYTES))


def extract_zip(path: Path, directory: Path) -> None:
    """Extract `path` into `directory` as regular files: a symbolic link becomes a small text file."""
    directory.mkdir(parents=True, exist_ok=True)
    if (size := compute_extracted_size(path)) > shutil.disk_usage(directory).free:
        raise InputError(f"{path.name} extracts to {size:,} bytes, more than the free disk space.")
    with limits.translate_read_errors(path, "a zip file"), zipfile.ZipFile(path) as archive:
        for entry in validate_zip_entries(path, archive, limits.MAX_ZIP_BYTES):
            target = directory / entry.filename.replace("\\", "/")
            target.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(entry) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file, 1 << 20)
