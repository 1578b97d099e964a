"""The selected bicluster in words and numbers: the measures that suit its kind, its task table and its regions."""

from typing import Any

import numpy as np

from boldtile.components.figures import marks
from boldtile.components.pages.explore import formatting
from boldtile.components.pages.explore.state import ExploreState
from boldtile.engine import algorithms
from boldtile.engine.core.model import Kind, Result, Scan, States
from boldtile.engine.evaluation import selection
from boldtile.engine.evaluation.task.links import get_task_links
from boldtile.engine.evaluation.task.statistics import get_task_statistics
from boldtile.engine.evaluation.verdicts import ALPHA
from boldtile.engine.export.result_document import list_algorithms

MAX_MEMBERS = 60
_PRESENCE_EFFECT = "The change in the fraction of volumes in which it is present."
_SIGNAL_EFFECT = "The change in its mean signal, in standard deviations of a region's signal."


def _make_fact(title: str, value: str, help_text: str) -> dict[str, str]:
    return {"title": title, "value": value, "help": help_text}


def _list_metrics(scan: Scan, result: Result, k: int, names: tuple[str, ...]) -> list[dict[str, str]]:
    fields = result.biclusters.fields
    labels = {name: formatting.format_metric(scan, name, float(fields[name][k])) for name in names if name in fields}
    return [formatting.describe_metric(name) | {"value": label} for name, label in labels.items()]


def _list_state_facts(scan: Scan, states: States, state: int) -> list[dict[str, str]]:
    measures = states.measures[state]
    facts = [
        _make_fact("Occupancy", f"{measures.occupancy:.0%}", "Its share of the uncensored volumes."),
        _make_fact("Dwell time", marks.format_length(scan, measures.dwell_volumes or 0), "The mean length of a visit."),
        _make_fact("Visits", f"{measures.n_visits:,}", "A visit ends at a switch, a censored volume or a run's end."),
    ]
    if states.p_value is not None:
        help_text = "How often steady connectivity gives as much change. It tests all states together."
        facts.append(_make_fact("p states", f"{states.p_value:.2g}", help_text))
    if measures.motion is not None:
        facts.append(_make_fact("Motion", f"{measures.motion:.2f} mm", "The mean framewise displacement in it."))
    if measures.global_amplitude is not None:
        help_text = "The amplitude of the global signal in it, relative to that of the whole scan."
        facts.append(_make_fact("Global signal", f"{measures.global_amplitude:.2f}×", help_text))
    return facts


def _list_activation_facts(scan: Scan, result: Result, k: int) -> list[dict[str, str]]:
    columns = result.biclusters.get_columns(k)
    is_continued = (np.diff(columns) == 1) & ~np.isin(columns[1:], scan.run_starts)
    count = len(columns) - int(is_continued.sum())
    return [
        _make_fact("High in", f"{marks.get_occupancy(scan, result, k):.0%}", "Its share of the uncensored volumes."),
        _make_fact("Intervals", f"{count:,}", "The number of unbroken stretches in which it is high."),
        _make_fact("Mean length", marks.format_length(scan, len(columns) / count), "The mean length of an interval."),
    ]


def _list_facts(scan: Scan, result: Result, k: int) -> list[dict[str, str]]:
    if result.states and (state := marks.get_state(result, k)) is not None:
        facts = _list_state_facts(scan, result.states, state)
        facts[3:3] = _list_metrics(scan, result, k, ("coupling_change",))
    elif marks.get_kind(result, k) == Kind.ACTIVATION:
        facts = _list_activation_facts(scan, result, k)
    else:
        facts = _list_metrics(scan, result, k, selection.METRICS)
    return facts


def _describe_state(result: Result, k: int) -> list[str]:
    if not result.states or marks.get_state(result, k) is None:
        return []
    change = result.biclusters.get_field("coupling_change")[k]
    coupling = [f"Its regions are {'less' if change < 0 else 'more'} coupled than at other times."]
    caveat = ["The division into states is only descriptive."]
    return coupling * bool(np.isfinite(change)) + caveat * (result.states.p_value is None)


def _describe_algorithm(result: Result, k: int) -> str:
    # Only `auto` has several algorithms, and another result may have a million biclusters to list.
    name = list_algorithms(result)[k] if result.algorithm == "auto" else result.algorithm
    return f"Found by {algorithms.get_algorithm(name).title}."


def _make_task_table(scan: Scan, result: Result, k: int) -> dict[str, Any] | None:
    """Return a row for each contrast: the user's first, then by ascending p. None if `k` was not tested."""
    if (task := get_task_statistics(scan, result)) is None or (row := task.find_row(k)) is None:
        return None
    is_automatic = [not contrast.is_requested for contrast in task.contrasts]
    rows = []
    for column in np.lexsort((-task.t[row], task.p_corrected[row], is_automatic)).tolist():
        effect, t, p = (float(values[row, column]) for values in (task.effects, task.t, task.p_corrected))
        numbers = marks.format_signed(effect), marks.format_signed(t, 1), formatting.format_metric(scan, "p_task", p)
        is_significant = p <= ALPHA and result.biclusters.get_field("follows_motion")[k] != 1
        rows.append({"cells": [task.contrasts[column].name, *numbers], "is_significant": bool(is_significant)})
    columns = {
        "Contrast": "A condition of the task, or an expression from Settings.",
        "Effect": _PRESENCE_EFFECT if task.uses_presence[row] else _SIGNAL_EFFECT,
        "t": "The effect divided by its standard error.",
        "Corrected p": "Corrected over all tested biclusters and contrasts.",
    }
    return {"columns": [{"title": title, "help": text} for title, text in columns.items()], "rows": rows}


def _describe_member(scan: Scan, row: int, sign: int, lag: int) -> dict[str, Any]:
    shift = f"{lag * scan.tr:+g} s" if scan.tr else f"{lag:+} vol."
    region, remark = scan.regions[row], ", ".join(["opposite"] * (sign < 0) + [shift] * (lag != 0))
    return {"row": row, "name": region.name, "title": marks.get_region_title(region), "remark": remark}


def describe_bicluster(state: ExploreState, k: int) -> dict[str, Any]:
    scan, result = state.scan, state.result
    members = marks.list_members(result.biclusters, k)
    anatomy = formatting.describe_anatomy([scan.regions[row] for row, _, _ in members])
    task = formatting.describe_task(get_task_links(scan, result).get(k))
    return {
        "title": marks.format_caption(scan, result, k),
        "colour": state.highlights[k],
        "pinned": k in state.pinned,
        "verdict": formatting.describe_verdict(selection.get_verdict_codes(result.biclusters)[k]),
        "lines": [*anatomy, *_describe_state(result, k), *task, _describe_algorithm(result, k)],
        "facts": _list_facts(scan, result, k),
        "task": _make_task_table(scan, result, k),
        "is_task_first": marks.get_kind(result, k) in (Kind.STATE, Kind.ACTIVATION),
        "members": [_describe_member(scan, *member) for member in members[:MAX_MEMBERS]],
        "more": f"and {len(members) - MAX_MEMBERS:,} more" if len(members) > MAX_MEMBERS else "",
    }
