"""Everything that depends on the selection, in one response: details, outlines, brain overlay and time courses."""

from typing import Any

import numpy as np

from boldtile.components.figures import heatmap, marks, responses, state_matrices, states, style
from boldtile.components.figures.brain_overlay import BrainOverlay
from boldtile.components.figures.participation import make_participation_overlay
from boldtile.components.figures.time_courses import plot_time_courses
from boldtile.components.pages.explore import details, formatting
from boldtile.components.pages.explore.state import ExploreState
from boldtile.engine.analyses.common.pipeline import load_settings
from boldtile.engine.core.formatting import format_count
from boldtile.engine.core.model import Kind
from boldtile.engine.evaluation import selection, verdicts
from boldtile.engine.export.answer import summarise_result

MATCH_COLOUR = style.CATEGORIES[2]


def _make_outlines(state: ExploreState, highlights: marks.Highlights, others: list[int]) -> list[dict[str, Any]]:
    view = state.view
    return [
        {
            "blocks": heatmap.compute_blocks(state.scan, state.result, k, view),
            "colour": marks.get_colour(state.result, k, highlights),
            "chosen": k in highlights,
        }
        for k in dict.fromkeys([*highlights, *others])
    ]


def _locate_crosshair(state: ExploreState) -> dict[str, float | None]:
    lines = np.flatnonzero(state.view.get_row_order(state.scan) == state.region)
    time = None if state.volume is None else (state.volume + 0.5) * marks.get_time_step(state.scan)
    return {"time": time, "line": float(lines.mean()) + 0.5 if len(lines) else None}


def _make_overlay(state: ExploreState, match: list[int]) -> BrainOverlay:
    """Regions in several highlighted biclusters are striped. `match` holds the rows of the second run's best match."""
    biclusters = state.result.biclusters
    if state.query.get("view") == "regions" and len(state.indices):
        return make_participation_overlay(state.scan, state.result, state.indices)
    index = None if state.selected is None else marks.get_state(state.result, state.selected)
    if state.query.get("view") == "states" and state.result.states and index is not None:
        return state_matrices.make_difference_overlay(state.scan, state.result.states, index)
    colours: dict[int, list[str]] = {}
    hints: dict[int, str] = {}
    legend = []
    for k, colour in state.highlights.items():
        legend.append((colour, marks.format_name(state.result, k)))
        is_single = len(state.highlights) == 1 and not match
        for row, sign, _ in marks.list_members(biclusters, k):
            colours.setdefault(row, []).append(marks.OPPOSITE_COLOUR if sign < 0 and is_single else colour)
            hints[row] = ", ".join(filter(None, [hints.get(row), f"#{k + 1}" + " (opposite)" * (sign < 0)]))
        if is_single and (biclusters.get_signs(k) < 0).any():
            legend.append((marks.OPPOSITE_COLOUR, "moves the opposite way"))
    for row in match:
        colours.setdefault(row, []).append(MATCH_COLOUR)
    return BrainOverlay(colours, legend=legend + [(MATCH_COLOUR, "its match")] * bool(match), hints=hints)


def _compare_runs(state: ExploreState) -> tuple[dict[str, Any], list[int]]:
    """Return the second run with its best match for the selection, and that match's regions as rows of this run."""
    other, k = ExploreState.from_query({"run": state.query["beside"]}), state.selected
    candidates, match, rows = other.result.biclusters, None, []
    message = "Select a bicluster to find its match."
    if k is not None:
        # Regions are matched by name. Volumes are comparable only within one scan.
        same_parent = other.item.find_parent_id("scan") == state.item.find_parent_id("scan")
        same_scan = same_parent and other.scan.n_volumes == state.scan.n_volumes
        names = list(dict.fromkeys([*other.scan.names, *state.scan.names]))
        row_of = {name: row for row, name in enumerate(names)}
        query_rows = [row_of[state.scan.regions[row].name] for row in state.result.biclusters.get_rows(k)]
        columns = state.result.biclusters.get_columns(k) if same_scan else None
        match = selection.find_best_match(candidates, query_rows, columns)
        unit = "cells" if same_scan else "regions"
        message = f"Nothing here shares {unit} with #{k + 1}."
        if match:
            verdict = verdicts.Verdict(selection.get_verdict_codes(candidates)[match[0]]).label.lower()
            caption = marks.format_caption(other.scan, other.result, match[0])
            message = f"Best match is {caption} ({verdict}); {match[1]:.0%} of {unit} shared."
            members = {names[row] for row in candidates.get_rows(match[0])}
            rows = [row for row, name in enumerate(state.scan.names) if name in members]
    title = f"{other.item.name} · {formatting.format_settings(load_settings(other.item.directory))}"
    outlines = _make_outlines(other, {match[0]: MATCH_COLOUR} if match else {}, heatmap.select_outlined(other.result))
    summary = summarise_result(other.scan, other.result)
    return {"title": title, "summary": summary, "match": message, "outlines": outlines}, rows


def _plot_selection(state: ExploreState) -> tuple[str, marks.Figure]:
    """Return the key of `page.PANELS` and the figure that suit the selected bicluster's kind."""
    scan, result, highlights, k = state.scan, state.result, state.highlights, state.selected
    if k is not None and result.states and marks.get_state(result, k) is not None:
        return "state", states.plot_state_details(scan, result, result.states, highlights, state.plot_size)
    if k is not None and responses.has_response_view(scan, result, k):
        return "response", responses.plot_response(scan, result, highlights, state.plot_size[0])
    return "courses", plot_time_courses(scan, result, highlights, "whole" in state.query)


def describe_selection(state: ExploreState) -> dict[str, Any]:
    second_run, match = _compare_runs(state) if "beside" in state.query else (None, [])
    is_scattered = any(marks.get_kind(state.result, k) in (Kind.STATE, Kind.ACTIVATION) for k in state.highlights)
    others = [] if state.view.gathered or is_scattered else heatmap.select_outlined(state.result, state.indices)
    panel, figure = _plot_selection(state)
    return {
        "details": None if state.selected is None else details.describe_bicluster(state, state.selected),
        "outlines": _make_outlines(state, state.highlights, others),
        "crosshair": _locate_crosshair(state),
        "paint": _make_overlay(state, match).to_dict(),
        "panel": panel,
        "courses": figure,
        "beside": second_run,
    }


def describe_cell(state: ExploreState) -> list[str]:
    """Return the lines of the heatmap's hover label."""
    scan, row, volume = state.scan, state.region, state.volume
    if volume is None:
        return []
    time = marks.format_time(scan, volume) + (f" (volume {volume})" if scan.tr else "")
    lines = [time] if row is None else [marks.get_region_title(scan.regions[row]), time]
    if scan.censored[volume]:
        lines.append("Censored: left out of the analysis")
    elif row is not None:
        lines.append(f"{scan.data[row, volume]:.4g} ({marks.standardise_scan(scan)[row, volume]:+.1f} SD)")
    if scan.tr:
        start, stop = volume * scan.tr, (volume + 1) * scan.tr
        active = [e.condition for e in scan.events if start <= e.onset < stop or e.onset < start < e.onset + e.duration]
        lines += [f"Task: {', '.join(dict.fromkeys(active))}"] * bool(active)
    if (partition := marks.get_states(state.result)) and partition.labels[volume] >= 0:
        lines.append(marks.format_state(partition, int(partition.labels[volume])))
    if scan.motion is not None and np.isfinite(scan.motion[volume]):
        lines.append(f"Head motion {scan.motion[volume]:.2f} mm")
    if n_biclusters := int(selection.mask_containing(state.result.biclusters, row, volume).sum()):
        lines.append(f"In {format_count(n_biclusters, 'bicluster')}: click to list")
    return lines
