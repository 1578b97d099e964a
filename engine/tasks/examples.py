"""The simulated example that a new user sees first."""

import shutil
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.config import CACHE
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.parallel import Progress, ignore_progress
from boldtile.engine.core.provenance import hash_source
from boldtile.engine.jobs.queue import Job, task
from boldtile.engine.storage import serialization
from boldtile.engine.tasks import runs
from boldtile.engine.workspace.store import UserWorkspace, Workspace

NOISE_RANGE = (0.0, 3.0)


def _make_scan_id(noise: float | None) -> str:
    return "example" if noise is None else f"example-{round(noise * 100)}"


def ensure_example(
    space: UserWorkspace,
    noise: float | None = None,
    progress: Progress = ignore_progress,
    on_change: Callable[[str], None] = lambda id: None,
) -> str:
    """Return the id of the example's finished run. Its scan's meta has `example` and `noise` (None: the default)."""
    from boldtile.engine.datasets.example import make_example_scan

    if noise is not None and not NOISE_RANGE[0] <= noise <= NOISE_RANGE[1]:
        raise InputError(f"The noise must be from {NOISE_RANGE[0]:g} to {NOISE_RANGE[1]:g}, not {noise:g}.")
    scan_id = _make_scan_id(noise)
    if not space.find_item("scan", scan_id):
        progress("Simulating the example", None)
        scan = make_example_scan() if noise is None else make_example_scan(round(noise, 2))
        with space.create_item("scan", scan_id, scan.name, example=True, noise=noise) as directory:
            serialization.save_scan(directory / "scan.npz", scan)
    return runs.ensure_run(space, scan_id, RunSettings(), progress, on_change)


def get_template() -> UserWorkspace:
    """Return the workspace in which `boldtile prepare` stores the example that is copied to each user."""
    return Workspace(CACHE / "example" / hash_source()).get_space()


def find_example(space: UserWorkspace) -> str | None:
    """Return the id of the example's finished run, copying it from the template, or None if it must be computed."""
    scan_id = _make_scan_id(None)
    for source in (space, get_template()):
        for run in source.list_items("run", shared=False):
            if run.find_parent_id("scan") == scan_id and run.meta["chance"] == "done":
                for item, parents in ((source.get_owned_item("scan", scan_id), []), (run, [("scan", scan_id)])):
                    if not space.find_item(item.kind, item.id):
                        with space.create_item(item.kind, item.id, item.name, parents, item.meta) as directory:
                            shutil.copytree(item.directory, directory, dirs_exist_ok=True)
                return run.id
    return None


@task("run.example")
def run_example(job: Job, noise: float | None = None) -> dict[str, Any]:
    run_id = ensure_example(job.space, noise, job.report_progress, partial(runs.publish_run, job))
    return {"run": run_id, "version": time.time()}
