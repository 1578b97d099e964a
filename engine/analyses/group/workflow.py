"""Analyse a group: search each scan, then find and test the modules that recur."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from boldtile.engine.analyses.common.execution import Analysis, AnalysisContext, OutputOptions, SearchRequest
from boldtile.engine.analyses.group import persistence
from boldtile.engine.analyses.group.analysis import SearchedScan, analyse_group
from boldtile.engine.analyses.group.design import Design, build_design, check_columns
from boldtile.engine.analyses.group.folds import make_folds
from boldtile.engine.analyses.group.inputs import AlignedScans, align_scans, get_scan_path
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.analyses.group.tables import write_tables
from boldtile.engine.analyses.output.inputs import exclude_output_directory
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Note, Result, Scan
from boldtile.engine.io.loading import read_scans
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.participants import Participants, read_participants
from boldtile.engine.storage import atomic_files, serialization


class GroupInputs(NamedTuple):
    scans: Iterable[tuple[str, Scan | InputError]]
    participants: Participants | None = None
    recorded: tuple[Design, tuple[Note, ...]] | None = None
    """For a replay: the design, and the notes from when the scans were first read."""


def _stage_inputs(inputs: GroupInputs, settings: GroupSettings, directory: Path) -> tuple[AlignedScans, Design]:
    if inputs.recorded:
        design, aligned = inputs.recorded[0], replace(align_scans(inputs.scans, directory), notes=inputs.recorded[1])
    else:
        check_columns(inputs.participants, settings)
        aligned = align_scans(inputs.scans, directory)
        design = build_design([member.name for member in aligned.members], inputs.participants, settings)
    make_folds(design, settings.resolve_parameters().folds, settings.seed)  # validates `design` before the searches
    persistence.write_plan(directory, settings, aligned, design)
    return aligned, design


def _compute_results(
    staged: tuple[AlignedScans, Design], settings: GroupSettings, context: AnalysisContext
) -> Iterator[dict[str, Any]]:
    def summarise(_: Scan, result: Result, run_id: str | None) -> SearchedScan:
        return SearchedScan.from_result(result, settings, run_id)

    def get_path(input_index: int) -> Path:
        return get_scan_path(context.directory, input_index)

    members, run_settings, outcomes = staged[0].members, settings.to_run_settings(), {}
    requests = [SearchRequest(m.input_index, get_path(m.input_index), run_settings, summarise) for m in members]
    for index, outcome in context.run_searches(requests):
        if isinstance(outcome, InputError):
            raise InputError(f"{members[index].name} could not be searched. {outcome}")
        outcomes[index] = outcome
        context.progress(f"Searched {len(outcomes):,} of {len(members):,} scans", len(outcomes) / len(members))
    return analyse_group(get_path, *staged, [outcomes[index] for index in sorted(outcomes)], settings, context.progress)


def _read_inputs(directory: Path) -> tuple[GroupInputs, GroupSettings]:
    plan = atomic_files.read_record(directory)["settings"]
    names, paths = [s["name"] for s in plan["scans"]], [get_scan_path(directory, s["number"]) for s in plan["scans"]]
    scans = zip(names, serialization.iterate_stored_scans(directory, paths), strict=True)
    recorded = Design.from_json(plan["design"]), serialization.parse_dataclasses(Note, plan["notes"])
    return GroupInputs(scans, recorded=recorded), persistence.read_settings(directory)


ANALYSIS = Analysis(
    "group",
    _stage_inputs,
    _compute_results,
    lambda result, directory: atomic_files.write_json(directory / "result.json", result),
    lambda result, directory: write_tables(directory, result),
    _read_inputs,
)


def analyse_files(
    paths: Sequence[Path], options: ScanOptions, settings: GroupSettings, table_path: Path | None, output: OutputOptions
) -> dict[str, Any]:
    """Return the content of `result.json`."""
    settings.resolve_defaults()  # invalid settings are rejected before anything is read
    table = read_participants(table_path) if table_path else None
    paths = exclude_output_directory(paths, output.directory)
    paths = [path for path in paths if not (table_path and path.resolve() == table_path.resolve())]
    inputs = GroupInputs(read_scans(paths, options, output.progress), table)
    return ANALYSIS.run(lambda: inputs, settings, output._replace(input_paths=[*paths, table_path]))
