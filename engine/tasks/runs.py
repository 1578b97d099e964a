"""Runs in the workspace. A run's id is a hash of everything that determines its result, so a repeat is reused.

A run's meta has `algorithm`, `n_kept`, `estimate` (seconds that testing against chance may take) and `chance`:
`pending` (not started, under way or interrupted), `done`, or `off`.
"""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from typing import Any

from filelock import Timeout

from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.common.execution import AnalysisContext, SearchRequest
from boldtile.engine.analyses.common.pipeline import RunSettings, load_settings
from boldtile.engine.analyses.run.workflow import ANALYSIS
from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError, format_error_message
from boldtile.engine.core.parallel import Progress, ignore_progress, map_in_threads
from boldtile.engine.core.provenance import hash_source
from boldtile.engine.jobs.queue import Job, task
from boldtile.engine.storage import atomic_files, serialization
from boldtile.engine.workspace.store import UserWorkspace

MAX_ESTIMATED_SECONDS = 60
"""Significance tests with a longer estimate start only on the user's request."""
MAX_REMOTE_WORKERS = 64

Request = tuple[str, RunSettings]
"""A library scan's id, and what to run on it."""


def _read_scan_bytes(space: UserWorkspace, scan_id: str) -> bytes:
    try:
        return (space.get_item("scan", scan_id).directory / "scan.npz").read_bytes()
    except FileNotFoundError:
        raise InputError("This scan is not ready: open it on the Scans page and answer its question.") from None


def _hash_run(scan_id: str, scan_bytes: bytes, settings: RunSettings) -> str:
    key_settings = asdict(settings.resolve_defaults()) | {"preset": None}
    digest = hashlib.sha256(atomic_files.to_json([scan_id, key_settings, hash_source()]))
    digest.update(scan_bytes)
    return digest.hexdigest()[:20]


def compute_run_id(space: UserWorkspace, scan_id: str, settings: RunSettings) -> str:
    """Return the id of this run, whether or not it is stored."""
    return _hash_run(scan_id, _read_scan_bytes(space, scan_id), settings)


def _store_search(
    space: UserWorkspace, id: str, scan_id: str, scan_bytes: bytes, settings: RunSettings, progress: Progress
) -> None:
    meta: dict[str, Any] = {"algorithm": settings.algorithm}
    with space.create_item("run", id, space.get_item("scan", scan_id).name, [("scan", scan_id)], meta) as directory:
        scan = serialization.load_scan(directory / "scan.npz", scan_bytes)
        staged, context = ANALYSIS.stage_inputs(scan, settings, directory), AnalysisContext(directory, progress)
        _, result = next(ANALYSIS.iterate_results(staged, settings, replace(context, writes_partial_results=True)))
        meta["n_kept"] = len(result.biclusters)
        meta["chance"] = "pending" if settings.surrogates and len(result.biclusters) else "off"
        meta["estimate"] = pipeline.estimate_test_seconds(scan, settings, result)


def _store_significance(space: UserWorkspace, id: str, progress: Progress, on_change: Callable[[str], None]) -> None:
    item = space.get_owned_item("run", id)
    if item.meta["chance"] != "pending":
        return
    scan, result = serialization.load_run(item.directory)
    settings = load_settings(item.directory)
    context = AnalysisContext(item.directory, progress, writes_partial_results=True)
    # The result of an interrupted test has partial notes and p-values, so its search is repeated.
    for _ in ANALYSIS.iterate_results((scan, None if result.n_surrogates else result), settings, context):
        on_change(id)
    space.update_item("run", id, chance="done")


def ensure_run(
    space: UserWorkspace,
    scan_id: str,
    settings: RunSettings,
    progress: Progress = ignore_progress,
    on_change: Callable[[str], None] = lambda id: None,
    max_estimate: float = float("inf"),
    wait: bool = True,
) -> str:
    """Return the id of the stored run, computing it if necessary. `on_change` is called after each update.

    If another process is computing the same run, block if `wait` is set, or else raise `filelock.Timeout`.
    """
    scan_bytes = _read_scan_bytes(space, scan_id)
    id = _hash_run(scan_id, scan_bytes, settings)
    with space.workspace.get_lock(f"run.{id}").acquire(blocking=wait):
        if not space.find_item("run", id):
            _store_search(space, id, scan_id, scan_bytes, settings, progress)
        on_change(id)
        if space.get_owned_item("run", id).meta["estimate"] <= max_estimate:
            _store_significance(space, id, progress, on_change)
    return id


def publish_run(job: Job, id: str) -> None:
    job.publish({"run": id, "version": time.time()})


@task("run.analyse")
def run_scan(job: Job, scan_id: str, settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` are the fields of `RunSettings`. Publishes the run as soon as it has biclusters."""
    on_change = partial(publish_run, job)
    id = ensure_run(job.space, scan_id, RunSettings(**settings), job.report_progress, on_change, MAX_ESTIMATED_SECONDS)
    return {"run": id, "version": time.time()}


@task("run.test_significance")
def compute_run_significance(job: Job, run_id: str) -> dict[str, Any]:
    """Test a run whose `chance` is pending, however long it takes."""
    with job.space.workspace.get_lock(f"run.{job.space.get_owned_item('run', run_id).id}"):
        _store_significance(job.space, run_id, job.report_progress, partial(publish_run, job))
    return {"run": run_id, "version": time.time()}


def _try_run(space: UserWorkspace, request: Request, wait: bool) -> str | InputError | None:
    try:
        return ensure_run(space, *request, wait=wait)
    except Timeout:
        return None
    except Exception as error:
        return InputError(format_error_message(error))


def _run_unclaimed(space: UserWorkspace, requests: Sequence[Request]) -> Iterator[str | InputError | None]:
    """Compute the runs that no other process has locked; yield None for the others."""
    return map_in_threads(lambda request: _try_run(space, request, wait=False), requests, ahead=len(requests))


def ensure_runs(job: Job, requests: Sequence[Request]) -> Iterator[tuple[int, str | InputError]]:
    """Compute runs on all cores and machines. Yield each request's index, with its run's id or its error."""
    if get_config().broker:
        from boldtile.engine.jobs.broker import request_remote_workers

        atomic_files.write_json(job.space.get_owned_item("job", job.id).directory / "requests.json", list(requests))
        request_remote_workers(job.space.user, job.id, min(len(requests) - 1, MAX_REMOTE_WORKERS))
    locked_indices = []
    for index, outcome in enumerate(_run_unclaimed(job.space, requests)):
        if outcome is None:
            locked_indices.append(index)
        else:
            yield index, outcome
    for index in locked_indices:
        yield index, _try_run(job.space, requests[index], wait=True) or InputError("The run could not be started.")


def run_stored_searches(
    job: Job, scan_ids: Sequence[str], requests: Sequence[SearchRequest], reuse_tested: bool = False
) -> Iterator[tuple[int, Any]]:
    """The server's `SearchExecutor`. With `reuse_tested`, a stored run with the default surrogates serves too."""
    runs = [(scan_ids[request.input_index], request.settings) for request in requests]
    reused = {}
    for index, (scan_id, settings) in enumerate(runs if reuse_tested else ()):
        id = compute_run_id(job.space, scan_id, replace(settings, surrogates=RunSettings.surrogates, task_test=True))
        if job.space.find_item("run", id):
            reused[index] = id
    remaining = [index for index in range(len(runs)) if index not in reused]
    computed = ((remaining[k], outcome) for k, outcome in ensure_runs(job, [runs[index] for index in remaining]))
    for index, outcome in chain(reused.items(), computed):
        try:
            if isinstance(outcome, InputError):
                raise outcome
            scan, result = serialization.load_run(job.space.get_owned_item("run", outcome).directory)
            summary = requests[index].summarise(scan, result, outcome)
        except Exception as error:
            summary = InputError(format_error_message(error))
        yield index, summary


def run_remote_searches(job: Job) -> None:
    """Compute a remote worker's part of `ensure_runs`."""
    stored = atomic_files.read_json(job.space.get_owned_item("job", job.id).directory / "requests.json")
    for _ in _run_unclaimed(job.space, [(scan_id, RunSettings(**settings)) for scan_id, settings in stored]):
        pass
