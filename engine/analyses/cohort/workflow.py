"""Analyse a cohort, and assign new subjects to its subtypes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from boldtile.engine.analyses.cohort import assignment, persistence
from boldtile.engine.analyses.cohort.analysis import FittedCohort, fit_cohort
from boldtile.engine.analyses.cohort.reading import read_cohort
from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.cohort.tables import build_sheets
from boldtile.engine.analyses.cohort.variables import join_participants, resolve_subject_ids
from boldtile.engine.analyses.common.execution import Analysis, AnalysisContext, OutputOptions
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.analyses.output.contents import check_output_file
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count
from boldtile.engine.core.parallel import Progress, ignore_progress
from boldtile.engine.export.anatomy import load_anatomy
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.participants import Participants, Variable
from boldtile.engine.stats import clustering
from boldtile.engine.storage import atomic_files

MAX_LISTED_EXCLUSIONS = 10
"""The number of exclusions that are listed in the notes of a command."""


def _stage_inputs(cohort: Cohort, settings: CohortSettings, directory: Path) -> Cohort:
    persistence.save_cohort(directory, cohort)
    atomic_files.write_record(directory, "cohort", settings.resolve_defaults())
    return cohort


def _compute_results(cohort: Cohort, settings: CohortSettings, context: AnalysisContext) -> Iterator[FittedCohort]:
    fitted = fit_cohort(cohort, settings, context.progress)
    fitted.result["seconds"]["read"] = context.read_seconds
    yield fitted


def _write_result(fitted: FittedCohort, directory: Path) -> None:
    prepared = fitted.prepared
    persistence.save_matrix(directory, prepared.data.values)
    assignment.save_model(directory / "model.npz", fitted)
    header = {
        "variables": prepared.variables | {prepared.level_name: Variable(prepared.level_name, prepared.level)},
        "scans": [prepared.cohort.scans[i] for i in prepared.rows if prepared.cohort.scans],
        "columns": prepared.cohort.columns,
    }
    arrays = {name: getattr(fitted, name) for name in ("cluster_of", "typicality", "means")}
    arrays |= {"features": prepared.scale.features, "scores": clustering.select_components(prepared.test_scores)}
    atomic_files.write_arrays(directory / "fit.npz", header, arrays)
    atomic_files.write_json(directory / "result.json", fitted.result)


def _write_tables(_: FittedCohort, directory: Path) -> None:
    for key, sheet in build_sheets(persistence.load_analysis(directory)).items():
        atomic_files.write_bytes(directory / f"{key}.tsv", atomic_files.to_tsv(sheet.header, map(list, sheet.rows)))


def _read_inputs(directory: Path) -> tuple[Cohort, CohortSettings]:
    return persistence.load_cohort(directory), persistence.read_settings(directory)


ANALYSIS = Analysis("cohort", _stage_inputs, _compute_results, _write_result, _write_tables, _read_inputs)


def _describe_exclusions(excluded: list[dict[str, str]]) -> list[str]:
    notes = [f"{entry['id']} was excluded. {entry['reason']}" for entry in excluded[:MAX_LISTED_EXCLUSIONS]]
    if (unlisted_count := len(excluded) - len(notes)) > 0:
        notes.append(f"{unlisted_count:,} more were excluded.")
    return notes


def analyse_files(
    paths: Sequence[Path],
    options: ScanOptions,
    settings: CohortSettings,
    table_path: Path | None,
    output: OutputOptions,
) -> dict[str, Any]:
    """Return the content of `result.json`, with the exclusions among its notes."""
    settings.resolve_parameters()  # invalid settings are rejected before anything is read
    if any(path.is_dir() and output.directory.resolve().is_relative_to(path.resolve()) for path in paths):
        reason = "its tables would be read as subjects next time"
        raise InputError(f"Choose an output directory outside the input, or {reason}.")

    def read_inputs() -> Cohort:
        return join_participants(*read_cohort(paths, options, table_path, output.progress), settings)

    result = ANALYSIS.run(read_inputs, settings, output._replace(input_paths=[*paths, table_path])).result
    return result | {"notes": [*result["notes"], *_describe_exclusions(result["excluded"])]}


def assign_cohort(source: Path, cohort: Cohort, table: Participants | None) -> dict[str, Any]:
    """Return the `header` and `rows` of the table of subtypes, and `notes`."""
    limit = persistence.read_settings(source).resolve_parameters().max_missing
    with atomic_files.reject_damaged_files(source):
        model = atomic_files.read_arrays(source / "model.npz")
    header, rows, excluded = assignment.assign_subjects(*model, resolve_subject_ids(cohort, table), table, limit)
    notes = _describe_exclusions([vars(exclusion) for exclusion in excluded])
    if not rows:
        raise InputError(" ".join(["No subject could be assigned.", *notes[:2]]))
    if atypical_count := len({row[0] for row in rows if row[-1] == "no"}):
        subjects = format_count(atypical_count, "subject")
        notes.append(f"{subjects} fit no subtype as well as the fitted subjects do (typical: no).")
    if (verdict := persistence.load_analysis(source).result["verdict"])["state"] != "subtypes":
        notes.append(f"These groups may be no subtypes. {verdict['sentence']}")
    return {"header": header, "rows": rows, "notes": [*(note.text for note in cohort.notes), *notes]}


def assign_files(
    source: Path,
    inputs: Sequence[Path],
    options: ScanOptions,
    participants: Path | None,
    output_path: Path,
    progress: Progress = ignore_progress,
) -> dict[str, Any]:
    persistence.read_settings(source)
    check_output_file(output_path, [*inputs, participants])
    with atomic_files.reject_damaged_files(source):
        regions = load_anatomy(source)[0]
    result = assign_cohort(source, *read_cohort(inputs, options, participants, progress, regions))
    output_path.parent.mkdir(parents=True, exist_ok=True)
    atomic_files.write_bytes(output_path, atomic_files.to_tsv(result["header"], result["rows"]))
    return result
