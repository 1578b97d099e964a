"""Find scan files and group them into runs."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.io import limits
from boldtile.engine.io.archives import extract_zip
from boldtile.engine.io.discovery.associated_files import RunFiles, detect_role
from boldtile.engine.io.file_names import strip_format_suffixes
from boldtile.engine.io.formats import Format, find_format, require_format

_NOT_A_SCAN = re.compile(
    r"^(participants|phenotyp|readme|changes|licen[cs]e)|^(labels|scans|sessions)\.|\.(dlabel\.nii|dscalar\.nii)$"
    r"|\.(label|surf|shape)\.gii$|_(dseg|probseg|mask|boldref|sbref|t1w|t2w|flair|dwi|epi|fieldmap|phasediff"
    r"|magnitude\d?|xfm|scans|sessions|physio|relmat|outliers|design|coverage|mixing|components|reho|alff|qc)\."
    r"|_stat-(coverage|alff|reho)_",
    re.I,
)


def make_natural_sort_key(path: Path) -> list[str]:
    """Return a sort key that orders vol2 before vol10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(12), part.lower()) for part in path.parts]


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"


def list_files_recursively(directory: Path) -> list[Path]:
    """List non-hidden files recursively in natural order, without following directory symlinks."""
    files: list[Path] = []
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not is_hidden(name)]
        files += [path for name in names if not is_hidden(name) and (path := Path(parent, name)).is_file()]
        limits.require_at_most(directory, len(files), limits.MAX_FILES, "files or more", "Choose a subdirectory.")
    return sorted(files, key=make_natural_sort_key)


def is_scan_candidate(path: Path) -> bool:
    return bool(find_format(path)) and not detect_role(path) and not _NOT_A_SCAN.search(path.name)


def expand_paths(paths: Iterable[Path], temporary: Path) -> list[Path]:
    """Replace each directory and zip in `paths` by its candidate scans. Zips are extracted into `temporary`."""
    files = []
    for index, path in enumerate(map(Path, paths)):
        if not path.exists():
            raise InputError(f"There is no file or directory {path.name}. Check the path.")
        directory = path
        if path.is_file() and path.suffix.lower() == ".zip":
            extract_zip(path, directory := temporary / str(index) / strip_format_suffixes(path))
        if not directory.is_dir():
            files.append(path)
        elif scans := list(filter(is_scan_candidate, list_files_recursively(directory))):
            files += scans
        else:
            raise InputError(f"{path.name} contains no scans: no 4D images, and no tables of time series.")
    return files


def group_into_runs(files: Sequence[Path]) -> list[RunFiles]:
    """Group `files` into runs, ordered by their first file."""
    by_format: dict[Format, list[Path]] = {}
    for path in files:
        by_format.setdefault(require_format(path), []).append(path)
    runs = [RunFiles(tuple(run)) for format, paths in by_format.items() for run in format.group_runs(paths)]
    order = {path.with_name(strip_format_suffixes(path)): i for i, path in reversed(list(enumerate(files)))}
    return sorted(runs, key=lambda run: order.get(run.files[0].with_name(strip_format_suffixes(run.files[0])), 0))


def make_run_names(runs: Sequence[RunFiles]) -> list[str]:
    """Name each run after its file, prefixed with as many parent directories as make the names unique."""
    paths = [(run.files[0].parent.parts, strip_format_suffixes(run.files[0])) for run in runs]
    for depth in range(6):
        names = ["/".join([*parents[len(parents) - depth :], name]) for parents, name in paths]
        if len(set(names)) == len(names):
            return names
    return [run.files[0].name for run in runs]
