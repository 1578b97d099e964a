"""Import cohort files, analyse a cohort, and assign new subjects.

An analysis is an item of the kind `cohort`. Its meta's `source` is one of {"scans": ids}, {"files": id, "atlas": …}
and {"example": which}. Slow modules are imported by the jobs, so that pages load quickly.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from boldtile.engine.analyses.cohort import persistence
from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.cohort.variables import add_table_note, join_participants
from boldtile.engine.analyses.common import connectivity
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count, format_list, strip_cli_flags
from boldtile.engine.core.model import Region
from boldtile.engine.datasets import cohort as example_cohorts
from boldtile.engine.export.anatomy import load_anatomy
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.participants import Participants, read_participants
from boldtile.engine.jobs.queue import Job, task
from boldtile.engine.storage import atomic_files
from boldtile.engine.tasks.analyses import iterate_library_scans, store_analysis, store_simulated_scan
from boldtile.engine.workspace import participant_tables
from boldtile.engine.workspace.library.atlases import resolve_atlas_options
from boldtile.engine.workspace.library.importing import add_scan, consume_upload
from boldtile.engine.workspace.library.scans import is_simulated
from boldtile.engine.workspace.store import Item, UserWorkspace, generate_id

FILES = "cohort-files"
"""The kind of item that holds uploaded files, unpacked, in its directory `files`."""
ASSIGNMENT = "assignment"
"""The kind of item whose `result.json` has new subjects' subtypes. Its parents are the analysis and their scans."""
Source = Mapping[str, Any]


@task("cohort.import")
def import_cohort_files(job: Job, upload: str) -> dict[str, Any]:
    """Store an upload as `files`. A participants table among them is stored too."""
    from boldtile.engine.analyses.cohort.reading import list_cohort_files
    from boldtile.engine.io.archives import compute_extracted_size, extract_zip
    from boldtile.engine.io.file_names import strip_format_suffixes

    id, meta = generate_id(), dict[str, Any]()
    job.report_progress("Sorting the files", None)
    with consume_upload(job.space, upload) as paths:
        name = strip_format_suffixes(paths[0]) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)
        with (
            job.space.create_item(FILES, id, name, deferred_meta=meta) as draft,
            tempfile.TemporaryDirectory(dir=draft) as scratch,
        ):
            (files_directory := draft / "files").mkdir()
            for path in paths:
                if path.is_file() and path.suffix.lower() == ".zip":
                    job.space.check_disk_quota(compute_extracted_size(path))
                    extract_zip(path, files_directory / path.name)
                else:
                    shutil.move(path, files_directory / path.name)
            subjects, tables = list_cohort_files([files_directory], Path(scratch))
            if not subjects:
                raise InputError(f"{name} holds no time series, connectivity matrices or table of features.")
            meta["participants"] = _store_only_table(job.space, tables)
    return {"files": id, **meta}


def _store_only_table(space: UserWorkspace, paths: Sequence[Path]) -> str | None:
    return participant_tables.save_table(space, read_participants(paths[0])) if len(paths) == 1 else None


def ensure_files_table(space: UserWorkspace, files_id: str) -> str | None:
    """Return the id of the participants table among the files `files_id`, or None if there is not exactly one.

    The table is read from the files again if the user deleted it, or if version 0.2 stored them without its id.
    """
    item = space.get_owned_item(FILES, files_id)
    table_id = item.meta.get("participants", "")
    if table_id is None or space.find_item(participant_tables.KIND, table_id):
        return table_id
    from boldtile.engine.analyses.cohort.reading import list_cohort_files

    with tempfile.TemporaryDirectory(".partial", ".", item.directory) as scratch:
        table_id = _store_only_table(space, list_cohort_files([item.directory / "files"], Path(scratch))[1])
    return space.update_item(FILES, files_id, participants=table_id).meta["participants"]


def _iterate_connectomes(job: Job, scan_ids: Sequence[str]) -> Iterator[connectivity.SubjectEntry]:
    for scan_id, (name, scan) in zip(scan_ids, iterate_library_scans(job, scan_ids), strict=True):
        yield name, scan if isinstance(scan, InputError) else connectivity.from_scan(scan, scan_id)


def _resolve_scan_options(job: Job, source: Source) -> ScanOptions:
    atlas_options = resolve_atlas_options(job.space, source.get("atlas"))
    return ScanOptions.resolve(atlas_options | {"layout": source.get("layout")})


def _read_source(
    job: Job, source: Source, table: Participants | None, table_id: str | None, settings: CohortSettings
) -> Cohort:
    from boldtile.engine.analyses.cohort.reading import read_cohort

    if "example" in source:
        job.report_progress("Simulating the cohort", None)
        return example_cohorts.make_example_cohort(source["example"])
    if "scans" in source:
        scans = source["scans"]
        cohort = connectivity.assemble_cohort(format_count(len(scans), "scan"), _iterate_connectomes(job, scans))
        simulated = all(is_simulated(job.space.get_item("scan", id)) for id in scans)
        cohort = replace(cohort, simulated=simulated)
    else:
        item = job.space.get_owned_item(FILES, source["files"])
        paths, options = [item.directory / "files"], _resolve_scan_options(job, source)
        # The form decides which table is used, if any. It offers the one among the files.
        cohort, _ = read_cohort(paths, options, None, job.report_progress, discover_table=False)
        cohort = replace(cohort, name=item.name)
        if table and table_id == item.meta.get("participants"):
            cohort = add_table_note(cohort, table)
    return join_participants(cohort, table, settings)


@task("cohort.analyse")
def analyse_cohort(job: Job, source: Source, settings: dict[str, Any], participants: str | None) -> dict[str, Any]:
    from boldtile.engine.analyses.cohort.workflow import ANALYSIS

    parsed_settings, start_time = CohortSettings(**settings), time.perf_counter()
    parents = [("scan", id) for id in source.get("scans", ())] + [(FILES, source[k]) for k in {"files"} & {*source}]
    try:
        table = participant_tables.load_table(job.space, participants) if participants else None
        cohort = _read_source(job, source, table, participants, parsed_settings)
        job.space.check_disk_quota(2 * cohort.values.nbytes)
        name = cohort.name + ", as published" * (parsed_settings.preset == "study")
        meta = participant_tables.describe_table(participants, table) | {"source": source}
        seconds = time.perf_counter() - start_time
        return store_analysis(job, ANALYSIS, cohort, parsed_settings, name, parents, meta, read_seconds=seconds)
    except InputError as error:
        raise InputError(strip_cli_flags(str(error))) from None


def _read_new_subjects(
    job: Job, source: Source, regions: Sequence[Region], upload: str | None, scan_ids: Sequence[str]
) -> tuple[Cohort, Participants | None]:
    from boldtile.engine.analyses.cohort.reading import read_cohort

    if upload is None:
        return connectivity.assemble_cohort("The scans", _iterate_connectomes(job, scan_ids), regions), None
    with consume_upload(job.space, upload) as paths:
        return read_cohort([paths[0].parent], _resolve_scan_options(job, source), None, job.report_progress, regions)


@task("cohort.assign")
def assign_new_subjects(
    job: Job, cohort: str, upload: str | None, scan_ids: Sequence[str], participants: str | None
) -> dict[str, Any]:
    """Assign the subjects of `upload`, or else of `scan_ids`. A table in the upload overrides `participants`."""
    from boldtile.engine.analyses.cohort.workflow import assign_cohort

    item = job.space.get_item("cohort", cohort)
    try:
        regions = load_anatomy(item.directory)[0]
        subjects, table = _read_new_subjects(job, item.meta["source"], regions, upload, scan_ids)
        regressed = set(persistence.load_analysis(item.directory).result["regressed"])
        if table is None and participants and regressed - {"mean connectivity", "mean of the features"}:
            table = participant_tables.load_table(job.space, participants)
        result = assign_cohort(item.directory, subjects, table)
    except InputError as error:
        raise InputError(strip_cli_flags(str(error))) from None
    id, subject_ids = generate_id(), list(dict.fromkeys(row[0] for row in result["rows"]))
    parents = [("cohort", cohort), *(("scan", scan_id) for scan_id in subjects.scans if upload is None)]
    with job.space.create_item(ASSIGNMENT, id, format_list(subject_ids, 20), parents) as draft:
        atomic_files.write_json(draft / "result.json", result)
    return {ASSIGNMENT: id}


def _add_subject_scan(job: Job, item: Item, name: str) -> str:
    """Add a subject's scan, from the simulation or the uploaded files, to the library. Return its id."""
    from boldtile.engine.io.discovery import associated_files, scan_files

    source = item.meta["source"]
    if "example" in source:
        index = example_cohorts.make_subject_ids(example_cohorts.N_PATIENTS).index(name)
        scan = next(islice(example_cohorts.make_example_scans(source["example"])[1], index, None))
        return store_simulated_scan(job.space, generate_id(), scan)
    files_directory = job.space.get_item(FILES, source["files"]).directory / "files"
    scan_paths = filter(scan_files.is_scan_candidate, scan_files.list_files_recursively(files_directory))
    runs = scan_files.group_into_runs(list(scan_paths))
    run = dict(zip(scan_files.make_run_names(runs), runs, strict=True)).get(name)
    if run is None:
        raise InputError("This subject's file is inside a zip in a directory. Add it on the Scans page.")
    options = {key: source[key] for key in ("atlas", "layout") if source.get(key)}
    run = associated_files.attach_best_matches(run, associated_files.find_candidates(run.files[0]))
    return add_scan(job.space, name, [run], options, job.report_progress)


@task("cohort.open_scan")
def open_subject_scan(job: Job, cohort: str, subject: int) -> dict[str, Any]:
    """Return the id of a subject's library `scan`, which is added on the first request."""
    item = job.space.get_owned_item("cohort", cohort)
    name, opened = persistence.load_analysis(item.directory).scans[subject], item.meta.get("opened", {})
    if not job.space.find_item("scan", opened.get(name, "")):
        opened = opened | {name: _add_subject_scan(job, item, name)}
        job.space.update_item("cohort", cohort, opened=opened)
    return {"scan": opened[name]}
