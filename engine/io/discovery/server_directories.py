"""Access the server's data directories. Clients use a virtual path, `N/inner/path`, never an absolute one."""

import os
from contextlib import suppress
from pathlib import Path

from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError
from boldtile.engine.io.discovery.scan_files import is_hidden, make_natural_sort_key


def get_data_directories() -> list[Path]:
    return [Path(entry.strip()).expanduser().resolve() for entry in get_config().data_dirs.split(",") if entry.strip()]


def is_in_data_directory(path: Path) -> bool:
    """Return whether `path`, with symlinks resolved, is in a data directory and outside the workspace."""
    real, workspace = Path(os.path.realpath(path)), get_config().workspace_path.resolve()
    return any(map(real.is_relative_to, get_data_directories())) and not real.is_relative_to(workspace)


def resolve_virtual_path(virtual_path: str) -> Path:
    first, *names = str(virtual_path).split("/")
    # Outside `suppress`, because an invalid configuration raises InputError, which is a ValueError.
    roots = {str(k): directory for k, directory in enumerate(get_data_directories())}
    with suppress(KeyError, OSError, ValueError):
        path = roots[first].joinpath(*names)
        if not any(map(is_hidden, names)) and is_in_data_directory(path) and path.exists():
            return path
    raise InputError("That path is not in a data directory that the administrator has configured.")


def list_entries(virtual_path: str) -> list[tuple[str, Path]]:
    """List (virtual path, path) pairs, directories first. An empty `virtual_path` lists the data directories."""
    if not virtual_path:
        return [(str(k), directory) for k, directory in enumerate(get_data_directories()) if directory.is_dir()]
    try:
        entries = resolve_virtual_path(virtual_path).iterdir()
        paths = [path for path in entries if not is_hidden(path.name) and is_in_data_directory(path)]
    except OSError:
        raise InputError("That directory cannot be opened. The server may lack the permission.") from None
    paths.sort(key=lambda path: (not path.is_dir(), make_natural_sort_key(path)))
    return [(f"{virtual_path}/{path.name}", path) for path in paths]
