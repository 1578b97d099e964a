"""Run an analysis as a job, and store it as a workspace item."""

from collections.abc import Iterator, Sequence
from typing import Any

from boldtile.engine.analyses.common.execution import Analysis, AnalysisContext, SearchExecutor, run_searches_in_threads
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.jobs.queue import Job
from boldtile.engine.storage import serialization
from boldtile.engine.workspace.excluded_scans import detach_excluded_scans
from boldtile.engine.workspace.store import UserWorkspace, generate_id


def iterate_library_scans(job: Job, scan_ids: Sequence[str]) -> Iterator[tuple[str, Scan | InputError]]:
    for index, scan_id in enumerate(scan_ids):
        job.report_progress(f"Reading scan {index + 1:,} of {len(scan_ids):,}", index / len(scan_ids))
        item = job.space.get_item("scan", scan_id)
        try:
            yield item.name, serialization.load_scan(item.directory / "scan.npz")
        except FileNotFoundError:
            yield item.name, InputError("It is not ready: open it on the Scans page and answer its question.")


def store_simulated_scan(space: UserWorkspace, scan_id: str, scan: Scan) -> str:
    """Add `scan` to the library, so that its runs open in Explore. Return `scan_id`."""
    with space.create_item("scan", scan_id, scan.name, simulated=True) as draft:
        serialization.save_scan(draft / "scan.npz", scan)
    return scan_id


def store_analysis[Inputs, Settings](
    job: Job,
    analysis: Analysis[Inputs, Settings, Any, Any],
    inputs: Inputs,
    settings: Settings,
    name: str,
    parents: Sequence[tuple[str, str]],
    meta: dict[str, Any],
    run_searches: SearchExecutor = run_searches_in_threads,
    read_seconds: float = 0.0,
) -> dict[str, Any]:
    """Create the item as soon as there is a partial result, and publish each later version of it."""
    kind, item_id = analysis.kind, generate_id()
    with job.space.create_item(kind, item_id, name, parents, meta) as draft:
        context = AnalysisContext(draft, job.report_progress, run_searches, True, read_seconds)
        results = analysis.iterate_results(analysis.stage_inputs(inputs, settings, draft), settings, context)
        next(results)
    context.directory = detach_excluded_scans(job.space.workspace, job.space.get_owned_item(kind, item_id)).directory
    job.publish(published := {kind: item_id, "version": 0})
    for version, _ in enumerate(results, 1):
        job.publish(published := {kind: item_id, "version": version})
    return published
