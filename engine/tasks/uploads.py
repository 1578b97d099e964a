"""Import an upload and run it in one job, so that a reload or a closed tab cannot separate the two steps."""

import time
from dataclasses import replace
from typing import Any

from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.formatting import format_list
from boldtile.engine.jobs.queue import Job, task
from boldtile.engine.storage.serialization import load_cached_scan
from boldtile.engine.tasks import library, runs


@task("run.from_upload")
def run_upload(job: Job, upload: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Add an upload to the library, and run its first ready scan: an image if there is one, since it has a brain map.

    The result has the sentences `skipped` and the count `n_scans`, and then `scan`, `run`, or `question`: the scan
    to open on the Scans page, empty if there were only atlases.
    """
    imported = library.import_scans(job, upload)
    scans = {id: job.space.get_owned_item("scan", id) for id in imported["scans"]}
    summary = {"skipped": imported["skipped"], "n_scans": len(scans)}
    if not imported["ready"]:
        return summary | {"question": imported["open"] or ""}
    if waiting := [item.name for id, item in scans.items() if id not in imported["ready"]]:
        question = f"{format_list(waiting)}: not ready, until you answer a question on the Scans page."
        summary["skipped"] = [question, *imported["skipped"]]
    scan = max(imported["ready"], key=lambda id: bool(scans[id].meta["reading"].get("is_image")))

    def make_result(run: str) -> dict[str, Any]:
        return summary | {"run": run, "version": time.time()}

    def publish(run: str) -> None:
        job.publish(make_result(run))

    job.publish(summary | {"scan": scan})
    run_settings = RunSettings(**settings)
    if run_settings.contrasts and not load_cached_scan(scans[scan].directory).events:  # left over from another scan
        run_settings = replace(run_settings, contrasts=())
    run = runs.ensure_run(job.space, scan, run_settings, job.report_progress, publish, runs.MAX_ESTIMATED_SECONDS)
    return make_result(run)
