"""Classify files as runs with their associated files, atlases, or unusable."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.io.atlases import registry
from boldtile.engine.io.atlases.labels import is_label_table
from boldtile.engine.io.atlases.registry import LABEL_SUFFIXES, SURFACE_SUFFIXES
from boldtile.engine.io.discovery import associated_files, scan_files
from boldtile.engine.io.discovery.associated_files import RunFiles
from boldtile.engine.io.file_names import strip_format_suffixes
from boldtile.engine.io.formats import find_format, format_unsupported_message, require_format

PathFilter = Callable[[Path], bool]
"""Whether a file that the user did not select may be read."""


@dataclass(frozen=True)
class AtlasFiles:
    files: tuple[Path, ...]
    """The atlas, and for GIFTI its other hemisphere."""
    labels: Path | None = None


@dataclass
class ClassifiedFiles:
    runs: list[RunFiles] = field(default_factory=list)
    atlases: list[AtlasFiles] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The reason for each selected file that is not used."""


def _is_atlas(run: RunFiles) -> bool:
    if (path := run.files[0]).name.lower().endswith(SURFACE_SUFFIXES):
        return True
    return len(run.files) == 1 and require_format(path).title == "images" and registry.is_label_image(path)


def _is_atlas_candidate(path: Path) -> bool:
    """Test a file found in a directory by its name. A subject's masks and segmentations are not atlases."""
    named = path.name.lower().endswith(SURFACE_SUFFIXES) or strip_format_suffixes(path).endswith("_dseg")
    return named and not path.name.startswith("sub-") and not path.name.lower().endswith(LABEL_SUFFIXES)


def _find_labels_file(atlas: Path, tables: Sequence[Path]) -> Path | None:
    if atlas.name.lower().endswith(SURFACE_SUFFIXES):
        return None
    return registry.find_adjacent_labels(atlas) or (tables[0] if len(tables) == 1 else None)


def _attach_associated_files(runs: list[RunFiles], selected: Sequence[Path], is_allowed: PathFilter) -> list[RunFiles]:
    """Attach files by name. A single run also gets the `selected` files, regardless of their names."""
    candidate_lists = ([*filter(is_allowed, associated_files.find_candidates(run.files[0])), *selected] for run in runs)
    runs = list(map(associated_files.attach_best_matches, runs, candidate_lists, strict=True))
    for role in ("sidecar", "confounds", "events") if len(runs) == 1 else ():
        candidates = [path for path in selected if associated_files.detect_role(path) == role]
        if len(candidates) == 1 and not getattr(runs[0], role):
            runs = [replace(runs[0], **{role: candidates[0]})]  # type: ignore[arg-type]
    return runs


def classify_files(
    selected: Sequence[Path], discovered: Sequence[Path] = (), is_allowed: PathFilter = lambda _: True
) -> ClassifiedFiles:
    """Use or report each `selected` file. Unusable files among those `discovered` in directories are ignored."""
    result = ClassifiedFiles()
    primary = [path for path in selected if not associated_files.detect_role(path)]
    tables = [path for path in primary if is_label_table(path)]
    files = [path for path in primary if path not in tables and find_format(path)]
    readable = filter(find_format, discovered)
    files += [path for path in readable if scan_files.is_scan_candidate(path) or _is_atlas_candidate(path)]
    for run in scan_files.group_into_runs(files):
        if _is_atlas(run):
            result.atlases.append(AtlasFiles(run.files, _find_labels_file(run.files[0], tables)))
        else:
            result.runs.append(run)
    used: set[Path | None] = {atlas.labels for atlas in result.atlases}
    runs = [run for run in result.runs if run.files[0] not in used]
    result.runs = _attach_associated_files(runs, selected, is_allowed)
    for path in set(tables) - used:
        with suppress(InputError):
            registry.read_atlas(path)
            result.atlases.append(AtlasFiles((path,)))
            used.add(path)
    used |= {*files, *(path for run in result.runs for path in (run.sidecar, run.confounds, run.events))}
    for path in selected:
        if path in used or path.suffix.lower() == ".json":
            continue
        if role := associated_files.detect_role(path):
            result.skipped.append(f"{path.name} contains {role} but matches no scan. Open its scan and add it there.")
        elif path in tables:
            result.skipped.append(f"{path.name} names the regions of an atlas. Drop it together with its label image.")
        else:
            result.skipped.append(format_unsupported_message(path))
    return result


def group_atlas_files(files: Sequence[Path]) -> AtlasFiles:
    """Group `files` that the user declared to be one atlas, without inspecting their contents."""
    tables = [path for path in files if path.name.lower().endswith(LABEL_SUFFIXES)]
    image_files = [path for path in files if path not in tables and path.suffix.lower() != ".json"]
    images = scan_files.group_into_runs(image_files)
    if len(images) > 1 or len(tables) > 1 or not (images or tables):
        raise InputError("Add one atlas at a time: a label image with its names, a dlabel, or a table of coordinates.")
    if not images:
        return AtlasFiles((tables[0],))
    return AtlasFiles(images[0].files, _find_labels_file(images[0].files[0], tables))
