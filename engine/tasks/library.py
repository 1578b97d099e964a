"""Import scans, and read stored scans again: with other options, with files added, or joined."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import strip_cli_flags
from boldtile.engine.core.parallel import Progress
from boldtile.engine.io.archives import compute_extracted_size, extract_zip
from boldtile.engine.io.atlases.labels import deduplicate_names
from boldtile.engine.io.discovery import scan_files, server_directories
from boldtile.engine.io.discovery.associated_files import RunFiles
from boldtile.engine.io.discovery.classification import ClassifiedFiles, PathFilter, classify_files, group_atlas_files
from boldtile.engine.io.file_names import strip_format_suffixes
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.jobs.queue import Job, task
from boldtile.engine.workspace.library import original_files
from boldtile.engine.workspace.library.atlases import add_atlas
from boldtile.engine.workspace.library.importing import add_scan, consume_upload
from boldtile.engine.workspace.library.reading import FILE_ROLES, read_stored_scan
from boldtile.engine.workspace.library.scans import is_ready
from boldtile.engine.workspace.store import Item, UserWorkspace


def _require_files(item: Item) -> Item:
    if "runs" not in item.meta:
        raise InputError(f"{item.name} is simulated, so it has no files to read in another way.")
    return item


def reread_scan(
    space: UserWorkspace,
    id: str,
    options: Mapping[str, Any],
    progress: Progress,
    added: Mapping[str, str] | None = None,
) -> None:
    """Read a scan with these options on top of its own. If that fails, the scan is unchanged."""
    with space.workspace.get_lock(f"scan.{space.get_owned_item('scan', id).id}"):
        item = _require_files(space.get_owned_item("scan", id))
        stored_options = item.meta["options"]
        values = {key: value for key, value in (stored_options | dict(options)).items() if value != ""}
        resolved = ScanOptions.resolve(values).model_dump(exclude_defaults=True)
        if resolved.get("atlas") != stored_options.get("atlas") and "assume_mni" not in options:
            resolved.pop("assume_mni", None)  # a confirmation holds for the atlas that was shown
        changes = {"options": resolved, "added": item.meta.get("added", {}) | dict(added or {})}
        try:
            reading = read_stored_scan(space, item.directory, item.name, item.meta | changes, progress)
        except InputError as error:
            raise InputError(f"{strip_cli_flags(str(error))} {item.name} stays as it was.") from None
        reading.save(item.directory)
        space.update_item("scan", id, reading=reading.metadata, **changes)


def _make_result(id: str, skipped: Sequence[str] = ()) -> dict[str, Any]:
    return {"open": id, "skipped": [*skipped]}


def _get_transferable_options(item: Item) -> dict[str, Any]:
    """Return every option except those that name the scan's associated files."""
    return ScanOptions.resolve(_require_files(item).meta["options"]).model_dump(exclude={*FILE_ROLES})


@task("library.change_options")
def change_options(job: Job, scan_id: str, options: dict[str, Any]) -> dict[str, Any]:
    reread_scan(job.space, scan_id, options, job.report_progress)
    return _make_result(scan_id)


@task("library.copy_options")
def copy_options(job: Job, model_id: str, scan_ids: list[str]) -> dict[str, Any]:
    """Read scans with the options of another."""
    options, skipped = _get_transferable_options(job.space.get_item("scan", model_id)), []
    for k, id in enumerate(others := [id for id in scan_ids if id != model_id]):
        try:
            reread_scan(job.space, id, options, _scale_progress(job, k, len(others)))
        except InputError as error:
            skipped.append(str(error))
    return _make_result(model_id, skipped)


@task("library.attach_file")
def attach_file(job: Job, scan_id: str, upload: str, role: str) -> dict[str, Any]:
    """Give a scan an uploaded `atlas`, `confounds` or `events`."""
    space, item = job.space, job.space.get_owned_item("scan", scan_id)
    with consume_upload(space, upload) as paths:
        files = [path for path in paths if path.is_file()]
        if role in FILE_ROLES:
            if len(tables := [path for path in files if path.suffix.lower() != ".json"]) != 1:
                raise InputError(f"Add one table of {role}. For joined runs, it covers them all, end to end.")
            [name] = original_files.store_files(tables, item.directory, space.workspace.root)
            reread_scan(space, scan_id, {role: "added"}, job.report_progress, {role: name})
        else:
            reread_scan(space, scan_id, {"atlas": add_atlas(space, group_atlas_files(files))}, job.report_progress)
    return _make_result(scan_id)


def _list_runs(item: Item) -> list[RunFiles]:
    """Return the scan's runs, with the confounds and events that the user added or removed."""
    stored = [dict(run) for run in item.meta["runs"]]
    for role in FILE_ROLES:
        for run in stored if (choice := item.meta["options"].get(role)) else ():
            run.pop(role, None)
            if choice == "added" and len(stored) == 1:
                run[role] = item.meta["added"][role]
    return [original_files.resolve_run(item.directory, run) for run in stored]


@task("library.join_runs")
def join_runs(job: Job, scan_ids: list[str]) -> dict[str, Any]:
    """Concatenate these runs into a new scan, read with the options of the first."""
    items = [_require_files(job.space.get_item("scan", id)) for id in scan_ids]
    if len(items) < 2:
        raise InputError("Tick two or more runs to join.")
    options = _get_transferable_options(items[0])
    readings = [item.meta["reading"] for item in items]
    needs_review = any("question" in reading or reading["atlas"] != readings[0]["atlas"] for reading in readings)
    options["assume_mni"] = not needs_review and any(reading["doubt"] for reading in readings)
    runs = [run for item in items for run in _list_runs(item)]
    source_keys = [key for item in items for key in (item.key, *item.source_keys)]
    name = f"{items[0].name} and {len(items) - 1} more"
    return _make_result(add_scan(job.space, name, runs, options, job.report_progress, joined_from=source_keys))


def _scale_progress(job: Job, k: int, total: int) -> Progress:
    if total == 1:
        return job.report_progress
    message = f"Reading scan {k + 1:,} of {total:,}"
    return lambda _, fraction: job.report_progress(message, (k + (fraction or 0)) / total)


def _import_paths(job: Job, paths: Sequence[Path], allowed: PathFilter) -> dict[str, Any]:
    space, scans, atlases = job.space, [], []
    job.report_progress("Sorting the files", None)
    with tempfile.TemporaryDirectory(dir=space.get_owned_item("job", job.id).directory) as scratch:
        classified = _classify_paths(space, paths, Path(scratch), allowed)
        for atlas_files in classified.atlases:
            try:
                atlases.append(add_atlas(space, atlas_files))
            except InputError as error:
                classified.skipped.append(str(error))
        is_explicit = len(classified.atlases) == 1 and classified.atlases[0].files[0] in paths
        options = {"atlas": atlases[0]} if is_explicit and atlases else {}
        atlas_error = classified.skipped[-1] if is_explicit and not atlases else ""
        runs, existing_names = classified.runs, [item.name for item in space.list_items("scan")]
        names = deduplicate_names(existing_names + scan_files.make_run_names(runs))[len(existing_names) :]
        for k, (name, run) in enumerate(zip(names, runs, strict=True)):
            try:
                scans.append(add_scan(space, name, [run], options, _scale_progress(job, k, len(runs)), atlas_error))
            except InputError as error:
                classified.skipped.append(str(error))
    skipped = [strip_cli_flags(reason) for reason in classified.skipped]
    if not scans and not atlases:
        suffix = f" {len(skipped) - 1:,} more could not be read either." if len(skipped) > 1 else ""
        default_message = "There are no scans here: no 4D images, and no time series."
        raise InputError(skipped[0] + suffix if skipped else default_message)
    ready = [id for id in scans if is_ready(space.get_owned_item("scan", id))]
    first = next((id for id in scans if id not in ready), scans[0] if scans else None)
    return {"scans": scans, "ready": ready, "open": first, "atlases": atlases, "skipped": skipped}


@task("library.import")
def import_scans(job: Job, upload: str | None = None, places: Sequence[str] = ()) -> dict[str, Any]:
    """Add an upload, or `places` in the server's data directories. Raise InputError if nothing is usable.

    `scans`, `ready` (those with no open question) and `atlases` are ids, and `skipped` are sentences. `open` is the
    scan to show on the Scans page: the first that has a question, else the first, else None.
    """
    if upload is None:
        paths = list(map(server_directories.resolve_virtual_path, places))
        return _import_paths(job, paths, server_directories.is_in_data_directory)
    with consume_upload(job.space, upload) as paths:
        return _import_paths(job, paths, lambda _: True)


def _classify_paths(space: UserWorkspace, paths: Sequence[Path], scratch: Path, allowed: PathFilter) -> ClassifiedFiles:
    named_paths: list[Path] = []
    discovered_paths: list[Path] = []
    for index, path in enumerate(paths):
        if path.is_dir():
            discovered_paths += filter(allowed, scan_files.list_files_recursively(path))
        elif path.suffix.lower() == ".zip":
            space.check_disk_quota(compute_extracted_size(path))
            extract_zip(path, directory := scratch / str(index) / strip_format_suffixes(path))
            discovered_paths += scan_files.list_files_recursively(directory)
        else:
            named_paths.append(path)
    return classify_files(named_paths, discovered_paths, allowed)
