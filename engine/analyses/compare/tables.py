"""A comparison's exported tables, from which every number in its charts can be recomputed."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from boldtile.engine.analyses.common.tables import Rows, Table, write_tsv_files
from boldtile.engine.analyses.compare.digest import ACCURACY_METRICS, COLUMNS, METRICS
from boldtile.engine.analyses.compare.persistence import iterate_stored_runs, read_plan, read_summary
from boldtile.engine.evaluation.surrogates import NULLS
from boldtile.engine.storage import atomic_files

_SPREADS = list(product((*METRICS, "rows", "columns", "area"), ("median", "mean", "sd")))


def _join_values(values: Any) -> str:
    return " ".join(map(str, values))


def _iter_algorithms(directory: Path) -> Rows:
    summary = read_summary(directory)
    ranks = {name: rank for rank, name in enumerate((summary.get("task") or {}).get("ranking", ()), 1)}
    for entry in summary["algorithms"]:
        task = entry.get("task_agreement", {}).get("value"), ranks.get(entry["name"])
        totals = (entry[key] for key in ("name", "family", "n_found", "seconds"))
        spreads = (entry["spread"][name][statistic] for name, statistic in _SPREADS)
        yield *totals, *spreads, *entry["r_squared"].values(), entry["pattern"], *task


def _iter_runs(directory: Path) -> Rows:
    subjects = read_plan(directory)[1]
    for entry in read_summary(directory)["algorithms"]:
        for run in entry["runs"]:
            subject = subjects[run["scan"]]
            row = [run["scan"], subject.name, entry["name"], run["n_found"], run["seconds"], run["complete"]]
            for test in map(run["evidence"].get, NULLS):
                row += [test["score"], test["p"], _join_values(test["null"])] if test else [None] * 3
            quiet = run["evidence"].get("transient", {}).get("quiet")
            row += [subject.noise, *map(run["accuracy"].get, ACCURACY_METRICS)]
            yield *row, run["failure"], quiet, run.get("p_states"), run.get("task_agreement")


def _iter_leaders(directory: Path) -> Rows:
    subjects = read_plan(directory)[1]
    planted = [(scan, "planted", subject.truth) for scan, subject in enumerate(subjects) if subject.truth]
    discovered = [(scan, name, leaders) for scan, name, _, _, leaders in iterate_stored_runs(directory)]
    for scan, name, biclusters in [*planted, *discovered]:
        for k in range(len(biclusters)):
            yield scan, name, _join_values(biclusters.get_rows(k)), _join_values(biclusters.get_columns(k))


_ALGORITHM_HEADER = [
    *("algorithm", "family", "n_found", "seconds"),
    *(f"{statistic}_{name}" for name, statistic in _SPREADS),
    *("r2_var", "r2_msr", "r2_smsr", "pattern", "task_agreement", "task_rank"),
]
_RUN_HEADER = [
    *("scan", "scan_name", "algorithm", "n_found", "seconds", "complete"),
    *(f"{name}_{null}" for null in NULLS for name in ("score", "p", "surrogates")),
    *("noise", *ACCURACY_METRICS, "failure", "quiet", "p_states", "task_agreement"),
]
_LEADER_HEADER = ["scan", "algorithm", "rows", "columns"]
TABLES = {
    "algorithms": Table("algorithms", "Algorithms, pooled over scans", _ALGORITHM_HEADER, _iter_algorithms),
    "runs": Table("runs", "Runs", _RUN_HEADER, _iter_runs),
    "leaders": Table("leaders", "The best distinct biclusters of each run", _LEADER_HEADER, _iter_leaders),
}


def list_tables(directory: Path) -> list[Table]:
    return [Table(t.key, t.title, t.header, partial(t.rows, directory), in_report=False) for t in TABLES.values()]


def stream_biclusters_tsv(directory: Path) -> Iterator[bytes]:
    """Yield a TSV of all biclusters, a chunk per run. There may be millions, so the JSON writer formats the numbers."""
    yield atomic_files.to_tsv(["scan", "algorithm", "found_in", "bicluster", *COLUMNS], [])
    for scan, name, table, surrogate_table, _ in iterate_stored_runs(directory):
        for source, values in (("scan", table), ("surrogate", surrogate_table)):
            if len(values):
                prefix = atomic_files.to_tsv([str(scan), name, source, ""], [])[:-1]
                text = atomic_files.to_json(np.column_stack([np.arange(len(values)), values]))[2:-2]
                text = text.replace(b".0,", b",").replace(b",", b"\t").replace(b"null", b"n/a")
                yield prefix + text.replace(b"]\t[", b"\n" + prefix) + b"\n"


def write_tables(directory: Path, with_biclusters: bool) -> None:
    write_tsv_files(directory, list_tables(directory))
    if with_biclusters:
        with atomic_files.open_atomic(directory / "biclusters.tsv") as file:
            file.writelines(stream_biclusters_tsv(directory))
