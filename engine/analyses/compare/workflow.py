"""Compare algorithms: run each on each scan, and summarise the runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from boldtile.engine.analyses.common.execution import Analysis, AnalysisContext, OutputOptions, SearchRequest
from boldtile.engine.analyses.compare import persistence
from boldtile.engine.analyses.compare.digest import Digest, Subject, make_digest
from boldtile.engine.analyses.compare.plan import Plan
from boldtile.engine.analyses.compare.tables import write_tables
from boldtile.engine.analyses.output.inputs import exclude_output_directory
from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.model import Result, Scan
from boldtile.engine.io.loading import read_scans
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.storage import serialization

MAX_TABLE_LINES = 1_000_000
"""Of biclusters.tsv, by default: about what a spreadsheet opens, and 130 MB."""

type CompareInputs = Iterable[tuple[Subject, Scan | InputError]]


def _stage_inputs(scans: CompareInputs, plan: Plan, directory: Path) -> dict[int, Subject]:
    """Return the readable scans by input index. Others are left out with a note, unless they are only ambiguous."""
    subjects: dict[int, Subject] = {}
    notes, has_events = [], False
    (directory / "scans").mkdir()
    for input_index, (subject, scan) in enumerate(scans):
        if isinstance(scan, AmbiguousInputError):
            raise scan
        if isinstance(scan, InputError):
            notes.append(f"{subject.name} was left out: {scan}")
        else:
            serialization.save_scan(persistence.get_scan_path(directory, len(subjects)), scan)
            subjects[input_index] = subject
            has_events |= bool(scan.events and scan.tr)
    if not subjects:
        raise InputError(" ".join(["There is no scan to compare algorithms on.", *notes[:1]]))
    persistence.write_plan(directory, plan.resolve_inputs(len(subjects), has_events), list(subjects.values()), notes)
    return subjects


def _compute_results(subjects: dict[int, Subject], _: Plan, context: AnalysisContext) -> Iterator[list[Digest]]:
    """Run the stored plan, which `_stage_inputs` has completed for these scans."""
    digests: list[Digest] = []
    yield digests
    plan, input_indices = persistence.read_plan(context.directory)[0], list(subjects)
    pairs = list(product(range(len(subjects)), range(len(plan.entries))))

    def make_request(scan_index: int, entry_index: int) -> SearchRequest:
        input_index, settings = input_indices[scan_index], plan.get_run_settings(plan.entries[entry_index])

        def summarise(scan: Scan, result: Result, run_id: str | None) -> Digest:
            return make_digest((scan_index, entry_index), scan, settings, result, subjects[input_index].truth, run_id)

        scan_path = persistence.get_scan_path(context.directory, scan_index)
        return SearchRequest(input_index, scan_path, settings, summarise, needs_scores=bool(plan.surrogates))

    context.progress(f"0 of {len(pairs)} runs", 0)
    for index, outcome in context.run_searches([make_request(*pair) for pair in pairs]):
        digests.append(Digest(*pairs[index], failure=str(outcome)) if isinstance(outcome, InputError) else outcome)
        persistence.write_digest(context.directory, digests[-1])
        context.progress(f"{len(digests)} of {len(pairs)} runs", len(digests) / len(pairs))
        yield digests


def _write_tables(digests: list[Digest], directory: Path, max_lines: float = MAX_TABLE_LINES) -> None:
    write_tables(directory, sum(len(run.table) for run in digests) <= max_lines)


def _read_inputs(directory: Path) -> tuple[CompareInputs, Plan]:
    plan, subjects, _ = persistence.read_plan(directory)
    paths = (persistence.get_scan_path(directory, index) for index in range(len(subjects)))
    return zip(subjects, serialization.iterate_stored_scans(directory, paths), strict=True), plan


ANALYSIS = Analysis(
    "compare", _stage_inputs, _compute_results, persistence.write_summaries, _write_tables, _read_inputs
)


def run_comparison(
    scans: CompareInputs, plan: Plan, output: OutputOptions, every_bicluster: bool = False
) -> dict[str, Any]:
    """Return the content of `result.json`."""
    write_exports = partial(_write_tables, max_lines=float("inf") if every_bicluster else MAX_TABLE_LINES)
    digests = replace(ANALYSIS, write_exports=write_exports).run(lambda: scans, plan, output)
    summary = persistence.read_summary(output.directory)
    if (line_count := sum(len(run.table) for run in digests)) > MAX_TABLE_LINES and not every_bicluster:
        summary["notes"].append(f"biclusters.tsv would have {line_count:,} lines. Add --every-bicluster to write it.")
    return summary


def compare_files(
    paths: Sequence[Path], options: ScanOptions, plan: Plan, output: OutputOptions, every_bicluster: bool = False
) -> dict[str, Any]:
    paths = exclude_output_directory(paths, output.directory)
    scans = ((Subject(name), scan) for name, scan in read_scans(paths, options, output.progress))
    return run_comparison(scans, plan, output._replace(input_paths=paths), every_bicluster)
