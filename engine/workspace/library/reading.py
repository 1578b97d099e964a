"""Read a stored scan's files with its options, and save the result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.formatting import strip_cli_flags
from boldtile.engine.core.model import Scan
from boldtile.engine.core.parallel import Progress
from boldtile.engine.io.assembly import assemble_scan, resolve_repetition_time
from boldtile.engine.io.loading import read_run
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.overlay import Overlay, make_overlay, save_overlay
from boldtile.engine.io.recording import ReadRequest
from boldtile.engine.storage import serialization
from boldtile.engine.workspace.library import original_files
from boldtile.engine.workspace.library.atlases import resolve_atlas_options
from boldtile.engine.workspace.store import UserWorkspace

FILE_ROLES = ("confounds", "events")
"""Each of these options is None (the auto-detected file), `none`, or `added` (the file in `meta["added"]`)."""


@dataclass
class ReadResult:
    metadata: dict[str, Any]
    """`question`, or else `n_regions`, `n_volumes` and `warnings`; and the inferred settings, if available."""
    scan: Scan | None = None
    overlay: Overlay | None = None

    def save(self, directory: Path) -> None:
        if self.overlay:
            save_overlay(directory / "overlay.npz", self.overlay)
        else:
            (directory / "overlay.npz").unlink(missing_ok=True)
        if self.scan:
            serialization.save_scan(directory / "scan.npz", self.scan)
        else:
            (directory / "scan.npz").unlink(missing_ok=True)


def _resolve_scan_options(space: UserWorkspace, directory: Path, meta: Mapping[str, Any]) -> ScanOptions:
    options = meta["options"]
    if options.get("labels") or any(options.get(role) not in (None, "none", "added") for role in FILE_ROLES):
        raise InputError("A file cannot be chosen by its path. Add it to the scan instead.")
    added = {role: meta.get("added", {}).get(role) if options.get(role) == "added" else None for role in FILE_ROLES}
    paths = {role: name and str(original_files.resolve_file(directory, name)) for role, name in added.items()}
    return ScanOptions.resolve(options | paths | resolve_atlas_options(space, options.get("atlas")))


def read_stored_scan(
    space: UserWorkspace, directory: Path, name: str, meta: Mapping[str, Any], progress: Progress
) -> ReadResult:
    """An AmbiguousInputError is returned in the result's `question`; any other InputError propagates."""
    request = ReadRequest(_resolve_scan_options(space, directory, meta), progress)
    overridden: dict[str, Any] = {role: None for role in FILE_ROLES if meta["options"].get(role)}
    runs = [replace(original_files.resolve_run(directory, entry), **overridden) for entry in meta["runs"]]
    result = ReadResult({})
    try:
        recordings = [read_run(run, request) for run in runs]
        first = next((entry for entry in recordings if entry.alignment_warning), recordings[0])
        tr, source, _ = resolve_repetition_time(runs[0], recordings[0], request.options)
        atlas = first.atlas.name if first.atlas else None
        result.metadata.update(tr=tr, tr_source=source, layout=first.layout, atlas=atlas, voxels=bool(first.fit))
        result.metadata.update(doubt=bool(first.alignment_warning), variables=first.variables, is_image=first.is_image)
        if first.fit and first.atlas:
            result.overlay = make_overlay(first.fit, first.atlas)
        progress("Cleaning", None)
        scan = result.scan = assemble_scan(name, runs, recordings, request.options)
        warnings = sum(note.level == "warning" for note in scan.notes)
        result.metadata.update(n_regions=len(scan.regions), n_volumes=scan.n_volumes, warnings=warnings)
    except AmbiguousInputError as question:
        result.metadata["question"] = serialize_question(question)
    return result


def serialize_question(question: AmbiguousInputError) -> dict[str, Any]:
    return {"text": strip_cli_flags(str(question)), "option": question.option, "choices": [*question.choices.items()]}
