"""Read scans from files, directories and zip archives."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.core.parallel import Progress, ignore_progress
from boldtile.engine.io import limits
from boldtile.engine.io.assembly import assemble_scan
from boldtile.engine.io.atlases.labels import is_label_table
from boldtile.engine.io.discovery import associated_files, scan_files
from boldtile.engine.io.discovery.associated_files import RunFiles
from boldtile.engine.io.formats import require_format
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.recording import ReadRequest, Recording

_ROLE_LABELS = {"confounds": "confounds or motion", "events": "events", "sidecar": "a scan's settings"}


def read_run(run: RunFiles, request: ReadRequest) -> Recording:
    first = run.files[0]
    if not request.options.layout and is_label_table(first):
        advice = "Provide it with a scan (--labels, --atlas)."
        raise InputError(f"{first.name} lists region names or coordinates, and has no series. {advice}")
    format = require_format(first)
    with limits.translate_read_errors(first, format.title), np.errstate(all="ignore"):
        return format.read(run.files, request)


def _attach_associated_files(run: RunFiles) -> RunFiles:
    return associated_files.attach_best_matches(run, associated_files.find_candidates(run.files[0]))


def read_scan(paths: Sequence[Path], options: ScanOptions | None = None, progress: Progress = ignore_progress) -> Scan:
    """Read one scan. Several `paths` are its runs, concatenated in order, or the 3D volumes of one run."""
    request = ReadRequest(options or ScanOptions(), progress)
    with tempfile.TemporaryDirectory() as temporary:
        files = scan_files.expand_paths(paths, Path(temporary))
        for path in files:
            if role := associated_files.detect_role(path):
                advice = "Keep it next to the scan" if role == "sidecar" else f"Provide it with a scan (--{role})"
                raise InputError(f"By its name, {path.name} contains {_ROLE_LABELS[role]}, not regions. {advice}.")
        runs = [_attach_associated_files(run) for run in scan_files.group_into_runs(files)]
        if len(runs) > len(paths):
            advice = "Specify one, or list each run to join."
            raise InputError(f"{Path(paths[0]).name} contains {len(runs)} scans. {advice}")
        name = scan_files.make_run_names(runs[:1])[0] + (f" and {len(runs) - 1} more" if len(runs) > 1 else "")
        return assemble_scan(name, runs, [read_run(run, request) for run in runs], request.options)


def read_scans(
    paths: Sequence[Path], options: ScanOptions | None = None, progress: Progress = ignore_progress
) -> Iterator[tuple[str, Scan | InputError]]:
    """Yield the name of each scan in `paths` (files, directories, zips) with the scan or its InputError.

    An error that is not specific to one scan, such as a corrupt zip or atlas, is raised.
    """
    request = ReadRequest(options or ScanOptions())
    request.atlas  # noqa: B018
    with tempfile.TemporaryDirectory() as temporary:
        files = scan_files.expand_paths(paths, Path(temporary))
        runs = scan_files.group_into_runs([path for path in files if not associated_files.detect_role(path)])
        for k, (name, run) in enumerate(zip(scan_files.make_run_names(runs), runs, strict=True)):
            progress(f"Reading scan {k + 1:,} of {len(runs):,}", k / len(runs))
            request.fitted_state.clear()
            scan: Scan | InputError
            try:
                scan = assemble_scan(name, [_attach_associated_files(run)], [read_run(run, request)], request.options)
            except InputError as error:
                scan = error
            yield name, scan
