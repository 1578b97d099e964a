"""Compare algorithms on library scans or on simulated ones."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from boldtile.engine.analyses.compare.digest import Subject
from boldtile.engine.analyses.compare.plan import Plan
from boldtile.engine.analyses.compare.workflow import ANALYSIS
from boldtile.engine.core.provenance import hash_source
from boldtile.engine.datasets.patterns import Simulation, simulate_scans
from boldtile.engine.jobs.queue import Job, task
from boldtile.engine.tasks.analyses import iterate_library_scans, store_analysis, store_simulated_scan
from boldtile.engine.tasks.runs import run_stored_searches
from boldtile.engine.workspace.library import is_ready


def _store_comparison(
    job: Job, scan_ids: Sequence[str], subjects: Sequence[Subject], plan: Plan, description: str, **meta: Any
) -> dict[str, Any]:
    inputs = zip(subjects, (scan for _, scan in iterate_library_scans(job, scan_ids)), strict=True)
    parents = [("scan", id) for id in scan_ids if is_ready(job.space.get_item("scan", id))]
    name, executor = f"{len(plan.entries)} algorithms on {description}", partial(run_stored_searches, job, scan_ids)
    return store_analysis(job, ANALYSIS, inputs, plan, name, parents, meta, executor)


@task("compare.analyse")
def compare_scans(job: Job, scan_ids: list[str], plan: dict[str, Any]) -> dict[str, Any]:
    subjects = [Subject(job.space.get_item("scan", id).name) for id in scan_ids]
    description = subjects[0].name if len(subjects) == 1 else f"{len(subjects)} scans"
    return _store_comparison(job, scan_ids, subjects, Plan.from_json(plan), description)


@task("compare.simulate")
def compare_simulations(job: Job, simulation: dict[str, Any], plan: dict[str, Any]) -> dict[str, Any]:
    parameters, parsed_plan = Simulation.resolve(simulation), Plan.from_json(plan)
    scan_ids, subjects = [], []
    for scan, truth, noise in simulate_scans(parameters, parsed_plan.seed):
        scan_id = hashlib.sha256(scan.data.tobytes() + hash_source().encode()).hexdigest()[:20]
        scan_ids.append(store_simulated_scan(job.space, scan_id, scan))
        subjects.append(Subject(scan.name, truth, noise))
    description = f"simulated {parameters.pattern} patterns"
    return _store_comparison(job, scan_ids, subjects, parsed_plan, description, simulation=parameters.model_dump())
