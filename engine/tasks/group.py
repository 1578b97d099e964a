"""Analyse a group of library scans, or the simulated example."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.analyses.group.workflow import ANALYSIS, GroupInputs
from boldtile.engine.datasets.group import make_example_group
from boldtile.engine.io.participants import Participants
from boldtile.engine.jobs.queue import Job, task
from boldtile.engine.tasks.analyses import iterate_library_scans, store_analysis, store_simulated_scan
from boldtile.engine.tasks.runs import run_stored_searches
from boldtile.engine.workspace import participant_tables

EXAMPLE_NAME = "Simulated example"


def _store_group(
    job: Job, scan_ids: Sequence[str], table: Participants | None, settings: GroupSettings, name: str, **meta: Any
) -> dict[str, Any]:
    inputs, parents = GroupInputs(iterate_library_scans(job, scan_ids), table), [("scan", id) for id in scan_ids]
    executor = partial(run_stored_searches, job, scan_ids, reuse_tested=True)
    return store_analysis(job, ANALYSIS, inputs, settings, name, parents, meta, executor)


@task("group.analyse")
def analyse_group(job: Job, scan_ids: list[str], settings: dict[str, Any], participants: str | None) -> dict[str, Any]:
    table = participant_tables.load_table(job.space, participants) if participants else None
    scan_ids = list(dict.fromkeys(scan_ids))
    meta = participant_tables.describe_table(participants, table)
    return _store_group(job, scan_ids, table, GroupSettings.from_json(settings), f"{len(scan_ids):,} scans", **meta)


@task("group.example")
def analyse_example_group(job: Job, settings: dict[str, Any]) -> dict[str, Any]:
    job.report_progress("Simulating the example", None)
    scans, table = make_example_group()
    scan_ids = [store_simulated_scan(job.space, f"group-example-{i}", scan) for i, scan in enumerate(scans, 1)]
    resolved = replace(GroupSettings.from_json(settings), predict="group", scores=("score",), covariates=("age",))
    return _store_group(job, scan_ids, table, resolved, EXAMPLE_NAME)
