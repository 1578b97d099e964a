"""Summarise digests as `result.json`, whose size does not depend on the number of biclusters."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine import algorithms
from boldtile.engine.analyses.compare import fair, pooled, task
from boldtile.engine.analyses.compare.digest import ACCURACY_METRICS, COLUMNS, METRICS, Digest, Subject
from boldtile.engine.analyses.compare.plan import Entry, Plan
from boldtile.engine.core.biclusters import compute_offsets
from boldtile.engine.evaluation.surrogates import NULLS
from boldtile.engine.storage import atomic_files


def _locate_rows(runs: Sequence[Digest], rows: NDArray) -> tuple[NDArray, NDArray]:
    """Map `rows` of the pooled table to the scan's index and the bicluster's index in its run."""
    starts = compute_offsets([len(run.table) for run in runs])
    run_indices = np.searchsorted(starts, rows, side="right") - 1
    return np.array([run.scan for run in runs], int)[run_indices], rows - starts[run_indices]


def _summarise_run(run: Digest) -> dict[str, Any]:
    spreads = pooled.describe_columns([run.table], COLUMNS[2:])
    medians = {f"median_{name}": spread["median"] for name, spread in spreads.items()}
    fields = ("scan", "run", "failure", "seconds", "complete", "evidence", "accuracy", "task_agreement", "p_states")
    return {name: getattr(run, name) for name in fields} | {"n_found": len(run.table), **medians}


def _summarise_accuracy(runs: Sequence[Digest], subjects: Sequence[Subject]) -> list[dict[str, Any]]:
    scored = [run for run in runs if run.accuracy]
    levels = []
    for noise in sorted({subjects[run.scan].noise or 0.0 for run in scored}):
        subset = [run for run in scored if (subjects[run.scan].noise or 0.0) == noise]
        scores = {key: fair.compute_mean_interval([run.accuracy[key] for run in subset]) for key in ACCURACY_METRICS}
        levels.append({"noise": noise, "scan": subset[0].scan, **scores})
    return levels


def _summarise_entry(
    entry: Entry, all_runs: Sequence[Digest], subjects: Sequence[Subject], tested: bool
) -> dict[str, Any]:
    runs, records = [run for run in all_runs if not run.failure], [_summarise_run(run) for run in all_runs]
    pool = [run.table for run in runs]
    spreads, by_size = pooled.describe_columns(pool), pooled.group_ve_by_size(pool)
    for size in by_size:
        size["scan"], size["bicluster"] = map(int, _locate_rows(runs, size.pop("line")))
    nulls = {test.null for test in algorithms.get_algorithm(entry.algorithm).surrogate_tests}
    if any(run.p_states is not None for run in runs):
        nulls.add("transient")
    null_bins = pooled.group_ve_by_size([run.surrogate_table for run in runs])
    return {
        "name": entry.name,
        "title": entry.title,
        "algorithm": entry.algorithm,
        "family": entry.family,
        "parameters": entry.values,
        "n_found": sum(map(len, pool)),
        **{f"median_{name}": spreads[name]["median"] for name in ("ve", "rows", "columns", "ve_ratio")},
        "seconds": sum(run.seconds for run in runs),
        "spread": spreads,
        **pooled.infer_pattern_type(pool),
        "ve_by_size": by_size,
        "surrogate_ve_by_size": [{key: value for key, value in size.items() if key != "line"} for size in null_bins],
        "ve_ratio_over_scans": fair.compute_mean_interval([row["median_ve_ratio"] for row in records]),
        "seconds_over_scans": fair.compute_mean_interval([run.seconds for run in runs]),
        "findings": {null: fair.compute_finding_rate(runs if tested and null in nulls else [], null) for null in NULLS},
        "margin": {null: fair.compute_margin(runs, null) for null in NULLS},
        "accuracy": _summarise_accuracy(runs, subjects),
        "task_agreement": fair.compute_mean_interval([x for run in runs if (x := run.task_agreement) is not None]),
        "runs": records,
    }


def _collect_notes(plan: Plan, subjects: Sequence[Subject], digests: Sequence[Digest]) -> list[str]:
    notes, capped = [], []
    for index, entry in enumerate(plan.entries):
        runs = [run for run in digests if run.entry == index]
        notes += [f"{entry.title} failed on {subjects[run.scan].name}: {run.failure}" for run in runs if run.failure]
        if count := sum(not run.complete for run in runs):
            capped.append(f"{entry.title} on {count} of {len(runs)} scans")
    return notes + [f"A cap on results or time cut these searches short: {'; '.join(capped)}."] * bool(capped)


def summarise_comparison(plan: Plan, subjects: Sequence[Subject], digests: Sequence[Digest]) -> dict[str, Any]:
    """`digests` are sorted by scan, then entry, and may be incomplete."""
    by_entry = [[run for run in digests if run.entry == index] for index in range(len(plan.entries))]
    by_scan = [list(runs) for _, runs in groupby(digests, lambda run: run.scan)]
    tested = bool(plan.surrogates)
    summaries = [_summarise_entry(*pair, subjects, tested) for pair in zip(plan.entries, by_entry, strict=True)]
    pools: dict[str, list[NDArray]] = {entry.family: [] for entry in plan.entries}
    for run in digests:
        pools[plan.entries[run.entry].family].append(run.table)
    verdict, n_runs = fair.select_winner(by_scan, summaries, plan.surrogates or 0), len(subjects) * len(plan.entries)
    if len(digests) < n_runs:
        sentence = f"{len(digests):,} of {n_runs:,} runs are in. The verdict waits for the rest."
        verdict |= {"winner": None, "null": None, "sentence": sentence}
    return {
        "format": atomic_files.FORMAT,
        "scans": [subject.name for subject in subjects],
        "preset": plan.preset,
        "n_surrogates": plan.surrogates,
        "n_runs": n_runs,
        "n_done": len(digests),
        "verdict": verdict,
        "task": task.rank_by_task(summaries, len(subjects)) if len(digests) == n_runs else None,
        "notes": _collect_notes(plan, subjects, digests),
        "algorithms": summaries,
        "families": {family: pooled.describe_columns(pool, METRICS) for family, pool in pools.items()},
        "agreement": fair.compute_agreement(by_scan, len(plan.entries)),
    }


def list_sentences(summary: Mapping[str, Any]) -> list[str]:
    """Return the verdict and the ranking by the task, if `summary` has one. Earlier versions stored no `task`."""
    return [part["sentence"] for part in (summary["verdict"], summary.get("task")) if part]


def build_top_tables(n_entries: int, digests: Sequence[Digest]) -> dict[str, NDArray[np.float64]]:
    """Per entry index: its biclusters, lowest VE first, x (`COLUMNS`, scan index, index in the run)."""
    tables = {}
    for index in range(n_entries):
        runs = [run for run in digests if run.entry == index]
        pool = [run.table for run in runs]
        rows = pooled.find_lowest_ve(pool)
        columns = (pooled.get_column(pool, name)[rows] for name in COLUMNS)
        tables[str(index)] = np.column_stack([*columns, *_locate_rows(runs, rows)])
    return tables
