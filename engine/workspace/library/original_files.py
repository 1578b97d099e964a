"""The original files of a scan or atlas, stored in its directory so that it can be re-read with other options."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from boldtile.engine.core.errors import InputError
from boldtile.engine.io.discovery import server_directories
from boldtile.engine.io.discovery.associated_files import RunFiles
from boldtile.engine.io.formats.volume import find_data_file
from boldtile.engine.workspace.store import generate_id

_ROLES = ("sidecar", "confounds", "events")


def _link_file(path: Path, target: Path, workspace_root: Path) -> None:
    if server_directories.is_in_data_directory(path):
        target.symlink_to(path.resolve())
    elif path.is_relative_to(workspace_root) and not path.is_symlink():
        try:
            os.link(path, target)
        except OSError:  # some shared file systems have no hard links
            shutil.copy2(path, target)
    else:
        raise InputError(f"{path.name} is outside the data directories that the administrator has configured.")


def store_files(paths: Iterable[Path], directory: Path, workspace_root: Path) -> list[str]:
    """Link `paths` and their associated files into a new subdirectory of `directory`; return the relative paths."""
    subdirectory = directory / "files" / generate_id()
    subdirectory.mkdir(parents=True)
    paths = list(paths)
    associated_paths = [find_data_file(path) for path in paths] + [path.with_suffix(".json") for path in paths[:1]]
    for path in dict.fromkeys([*paths, *(candidate for candidate in associated_paths if candidate.is_file())]):
        _link_file(path, subdirectory / path.name, workspace_root)
    return [str((subdirectory / path.name).relative_to(directory)) for path in paths]


def resolve_file(directory: Path, name: str) -> Path:
    """Return the path of the stored file `name`, after checking that its server files exist and are still allowed."""
    for path in (directory / name).parent.iterdir():
        if path.is_symlink() and not (server_directories.is_in_data_directory(path) and path.exists()):
            raise InputError(f"{path.name} is no longer in an opened data directory, so it cannot be read again.")
    return directory / name


def store_run(run: RunFiles, directory: Path, workspace_root: Path) -> dict[str, Any]:
    files = {role: store_files([path], directory, workspace_root)[0] for role in _ROLES if (path := getattr(run, role))}
    return {"files": store_files(run.files, directory, workspace_root), **files}


def resolve_run(directory: Path, stored: dict[str, Any]) -> RunFiles:
    subdirectory = resolve_file(directory, stored["files"][0]).parent
    files = {role: resolve_file(directory, stored[role]) for role in _ROLES if role in stored}
    return RunFiles(tuple(subdirectory / Path(name).name for name in stored["files"]), **files)
