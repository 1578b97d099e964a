"""The summary of a run and its list of biclusters."""

from typing import Any

import numpy as np
from filelock import Timeout

from boldtile.components.figures import marks
from boldtile.components.pages.explore import formatting
from boldtile.components.pages.explore.state import ExploreState
from boldtile.components.server.access import get_space
from boldtile.engine import algorithms
from boldtile.engine.analyses.common.pipeline import load_settings
from boldtile.engine.core.formatting import format_count
from boldtile.engine.evaluation import selection, verdicts
from boldtile.engine.evaluation.task.links import get_task_links
from boldtile.engine.export.answer import summarise_result, summarise_timing
from boldtile.engine.tasks import examples
from boldtile.engine.workspace import library
from boldtile.engine.workspace.store import Item

PAGE_SIZE = 50


def _is_being_tested(run: Item) -> bool:
    """Probe the run's lock, which a job holds while it processes the run."""
    try:
        with get_space().workspace.get_lock(f"run.{run.id}").acquire(blocking=False):
            return False
    except Timeout:
        return True


def _get_scan_id(item: Item) -> str:
    return item.id if item.kind == "scan" else item.find_parent_id("scan") or ""


def _describe_simulation(item: Item) -> dict[str, Any]:
    """Return whether the scan is simulated and, for the example, the noise slider's range and value."""
    scan = get_space().find_item("scan", _get_scan_id(item))
    meta = scan.meta if scan else {}
    if not meta.get("example"):
        return {"simulated": bool(scan and library.is_simulated(scan)), "example": None}
    from boldtile.engine.datasets.example import DEFAULT_NOISE

    low, high = examples.NOISE_RANGE
    value = DEFAULT_NOISE if meta.get("noise") is None else meta["noise"]
    return {"simulated": True, "example": {"value": value, "low": low, "high": high}}


def _list_filters(state: ExploreState) -> dict[str, Any]:
    metrics = sorted(formatting.METRICS.items(), key=lambda item: item[0] != state.default_metric)
    return {
        "regions": state.scan.names,
        "timed": bool(state.scan.tr),
        "verdicts": [(int(verdict), verdict.label) for verdict in verdicts.RANKED],
        "metrics": [(name, title) for name, (title, _) in metrics],
    }


def _describe_run(state: ExploreState) -> dict[str, Any]:
    item, result = state.item, state.result
    pending = item.meta["chance"] == "pending"
    testing = pending and _is_being_tested(item)
    # A test that has just ended has released its lock, while this response still has the older verdicts.
    testing |= pending and get_space().get_item("run", item.id).meta["chance"] != "pending"
    summary = summarise_result(state.scan, result)
    if testing and not verdicts.mask_findings(result.biclusters).any():
        summary = "Testing against chance. Nothing here is a finding until its verdict is in."
    elif testing and (timing := summarise_timing(state.scan, result)):
        summary = f"{timing} The rest is being tested against chance."
    button_label = f"Test against chance (up to {formatting.format_duration(item.meta['estimate'])})"
    return {
        "run": item.id,
        "first": str(state.indices[0]) if len(state.indices) else None,
        "settings": formatting.format_settings(load_settings(item.directory)),
        "summary": summary,
        "cut_short": not result.complete,
        "notes": result.notes,
        "testing": testing,
        "offer": button_label if pending and not testing and item.owner == get_space().user else None,
        "version": f"{result.n_surrogates}-{sum(map(len, result.null.values()))}-{item.meta['chance']}-{testing}",
    }


def describe_item(state: ExploreState) -> dict[str, Any]:
    item, scan = state.item, state.scan
    size = f"{format_count(len(scan.regions), 'region')} × {format_count(scan.n_volumes, 'volume')}"
    description = {
        "id": f"{item.kind}/{item.id}",
        "scan": _get_scan_id(item),
        "title": item.name,
        "n": len(state.result.biclusters),
        **_describe_simulation(item),
        "filters": _list_filters(state),
        "has_states": bool(marks.get_states(state.result)),
    }
    if item.kind == "run":
        return description | _describe_run(state)
    summary = "This is the scan alone. Choose an algorithm and press Run."
    return description | {"settings": size, "summary": summary, "notes": scan.notes}


def list_scans() -> list[dict[str, str | None]]:
    """List the ready scans, each with its newest run or None."""
    newest = {run.find_parent_id("scan"): run.id for run in reversed(get_space().list_items("run"))}
    scans = library.list_ready_scans(get_space())
    return [{"id": scan.id, "name": scan.name, "run": newest.get(scan.id)} for scan in scans]


def list_runs(limit: int = 200) -> list[dict[str, Any]]:
    return [
        {
            "id": run.id,
            "title": run.name,
            "settings": f"{formatting.format_settings(load_settings(run.directory))} · {run.meta['n_kept']:,} kept",
            "created": run.created,
            "mine": run.owner == get_space().user,
        }
        for run in get_space().list_items("run")[:limit]
    ]


def _list_lookups(state: ExploreState) -> list[dict[str, Any]]:
    lookups = []
    if state.region is not None:
        lookups.append({"text": f"Holds {state.scan.regions[state.region].name}", "keys": ["region"]})
    if state.volume is not None:
        lookups.append({"text": f"At {marks.format_time(state.scan, state.volume)}", "keys": ["moment"]})
    return lookups


def _get_empty_message(state: ExploreState) -> str:
    if state.item.kind == "scan":
        return "Press Run to find this scan's biclusters."
    if not len(state.result.biclusters):
        return f"Nothing was found. {algorithms.get_algorithm(state.result.algorithm).empty_hint}"
    if state.region is not None or state.volume is not None:
        return "No bicluster passes this look-up. Remove it, or click elsewhere."
    return "No bicluster passes these filters. Relax one under Filter."


def _format_count(state: ExploreState) -> str:
    shown, stored, total = len(state.indices), len(state.result.biclusters), state.result.n_found
    if "overlap" in state.query and shown == selection.MAX_DISTINCT < stored:
        return f"first {shown} of {stored:,}"
    if shown < stored:
        return f"{shown:,} of {stored:,}"
    return f"best {stored:,} of {total:,}" if stored < total else f"{stored:,}"


def list_biclusters(state: ExploreState) -> dict[str, Any]:
    """Return the page of the list that contains position `offset` or bicluster `around`."""
    scan, biclusters, indices = state.scan, state.result.biclusters, state.indices
    around = np.flatnonzero(indices == state.get_index("around")).tolist() if "around" in state.query else []
    offset = (around[0] if around else state.get_index("offset", len(indices)) or 0) // PAGE_SIZE * PAGE_SIZE
    values, codes = selection.get_measure(biclusters, state.metric), selection.get_verdict_codes(biclusters)
    links = get_task_links(scan, state.result)
    rows = []
    for k in indices[offset : offset + PAGE_SIZE].tolist():
        metric = formatting.format_metric(scan, state.metric, values[k].item())
        cells = [str(len(biclusters.get_rows(k))), marks.format_timing(scan, state.result, k), metric]
        task = formatting.format_link(links.get(k))
        colour = None if marks.get_state(state.result, k) is None else marks.get_colour(state.result, k, {})
        verdict = formatting.describe_verdict(codes[k])
        rows.append({"k": k, "cells": cells, "verdict": verdict, "task": task, "colour": colour})
    return {
        "rows": rows,
        "offset": offset,
        "size": PAGE_SIZE,
        "total": len(indices),
        "count": _format_count(state) if state.item.kind == "run" else "",
        "message": "" if rows else _get_empty_message(state),
        "metric": formatting.describe_metric(state.metric),
        "lookups": _list_lookups(state),
    }
