"""A comparison on disk.

record.json, scans/N.npz    the plan and its inputs
result.json, top.npz        what the charts show, rewritten as runs finish
runs/SCAN.ENTRY.npz         a line for every bicluster, which only the exported tables need
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.compare.digest import Digest, Subject
from boldtile.engine.analyses.compare.plan import Plan
from boldtile.engine.analyses.compare.summary import build_top_tables, summarise_comparison
from boldtile.engine.core.model import Biclusters
from boldtile.engine.storage import atomic_files

_MEMBERS = ("row_offsets", "rows", "column_offsets", "columns")


def get_scan_path(directory: Path, index: int) -> Path:
    return directory / "scans" / f"{index}.npz"


def _get_members(biclusters: Biclusters) -> dict[str, NDArray]:
    return {name: getattr(biclusters, name) for name in _MEMBERS}


def write_plan(directory: Path, plan: Plan, subjects: Sequence[Subject], notes: Sequence[str] = ()) -> None:
    described = [
        {"name": scan.name, "noise": scan.noise, "truth": None if scan.truth is None else _get_members(scan.truth)}
        for scan in subjects
    ]
    atomic_files.write_record(directory, "compare", {"plan": plan, "scans": described, "notes": notes})
    (directory / "runs").mkdir(exist_ok=True)


def read_plan(directory: Path) -> tuple[Plan, list[Subject], list[str]]:
    stored = atomic_files.read_record(directory)["settings"]
    subjects = [
        Subject(scan["name"], scan["truth"] and Biclusters(**scan["truth"]), scan["noise"]) for scan in stored["scans"]
    ]
    return Plan.from_json(stored["plan"]), subjects, stored["notes"]


def write_summaries(digests: list[Digest], directory: Path) -> None:
    plan, subjects, notes = read_plan(directory)
    digests = sorted(digests, key=lambda run: (run.scan, run.entry))
    summary = summarise_comparison(plan, subjects, digests)
    summary["notes"][:0] = notes
    atomic_files.write_arrays(directory / "top.npz", {}, build_top_tables(len(plan.entries), digests))
    atomic_files.write_json(directory / "result.json", summary)


def write_digest(directory: Path, run: Digest) -> None:
    tables = {"table": run.table, "surrogate_table": run.surrogate_table, **_get_members(run.leaders)}
    atomic_files.write_arrays(directory / "runs" / f"{run.scan}.{run.entry}.npz", {}, tables)


def read_summary(directory: Path) -> dict[str, Any]:
    return atomic_files.read_json(directory / "result.json")


def read_top(directory: Path) -> list[NDArray[np.float64]]:
    return list(atomic_files.read_arrays(directory / "top.npz")[1].values())


def iterate_stored_runs(directory: Path) -> Iterator[tuple[int, str, NDArray, NDArray, Biclusters]]:
    """Yield, for each run in the summary, its scan's index, its entry's name, its two tables and its leaders."""
    for index, entry in enumerate(read_summary(directory)["algorithms"]):
        for run in entry["runs"]:
            arrays = atomic_files.read_arrays(directory / "runs" / f"{run['scan']}.{index}.npz")[1]
            leaders = Biclusters(**{name: arrays[name] for name in _MEMBERS}, fields={})
            yield run["scan"], entry["name"], arrays["table"], arrays["surrogate_table"], leaders
