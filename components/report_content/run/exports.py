"""A run's figures, tables and files."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from boldtile.components.brain import BrainView
from boldtile.components.figures import heatmap, marks, responses, state_matrices, states
from boldtile.components.figures.graph import plot_graph
from boldtile.components.figures.participation import make_participation_overlay, plot_participation
from boldtile.components.figures.significance import plot_significance
from boldtile.components.figures.time_courses import plot_time_courses
from boldtile.components.figures.timeline import plot_timeline
from boldtile.components.report_content.model import Brain, Download, Figure
from boldtile.components.report_content.run import tables
from boldtile.components.report_content.run.findings import Findings
from boldtile.engine.analyses.common.tables import Table, encode_tsv
from boldtile.engine.core.model import Kind, Scan, States
from boldtile.engine.evaluation import selection
from boldtile.engine.evaluation.verdicts import Verdict
from boldtile.engine.export.events import encode_bids_events
from boldtile.engine.export.images import can_map, encode_region_map
from boldtile.engine.export.result_document import list_algorithms, make_result_document
from boldtile.engine.storage import atomic_files

WIDTH, HEATMAP_HEIGHT = 720, 420
MAX_STATE_BRAINS = 6
"""The number of states that have a brain figure without being selected."""
_METRICS = ("score", "p_transient", "p_coupled", "ve_ratio", "ve", "msr", "smsr", "var")
_BRAIN_VIEWS: dict[BrainView, tuple[str, int]] = {
    "surface": ("on the surface", 380),
    "glass": ("in a glass brain", 220),
    "slices": ("in slices", 270),
}
_CHARTS = {
    "timeline": (plot_timeline, "When each of the leading biclusters happens, under a count of all.", 360),
    "participation": (plot_participation, "How many biclusters hold each region.", 260),
    "graph": (plot_graph, "Regions and windows of time, joined by the leading biclusters.", 360),
    "chance": (plot_significance, "Scores beside the best that the same search finds in surrogate scans.", 340),
}


def _list_brain_figures(findings: Findings, highlights: marks.Highlights, label: str) -> list[Figure]:
    scan = findings.scan
    entries = {k: (colour, marks.format_caption(scan, findings.result, k)) for k, colour in highlights.items()}
    k, colour = next(iter(highlights.items()))
    overlay = findings.make_overlay(k, colour) if len(highlights) == 1 else findings.combine_overlays(entries)
    native = scan.atlas is not None and scan.atlas.background is not None
    make_overlay = partial(make_participation_overlay, scan, findings.result)
    views = [
        Figure(f"brain-{view}", f"{label} {suffix}", partial(Brain, overlay, view), size=(WIDTH, height))
        for view, (suffix, height) in _BRAIN_VIEWS.items()
        if not (native and view == "surface")
    ]
    title = "Participation on the brain"
    return [*views, Figure("brain-participation", title, lambda: Brain(make_overlay()), size=(WIDTH, 380))]


def _make_difference_brain(scan: Scan, partition: States, state: int) -> Brain:
    is_native = scan.atlas is not None and scan.atlas.background is not None
    return Brain(state_matrices.make_difference_overlay(scan, partition, state), "glass" if is_native else "surface")


def _list_state_figures(findings: Findings, has_coordinates: bool) -> list[Figure]:
    scan, result = findings.scan, findings.result
    if not (partition := marks.get_states(result)):
        return []
    indices, count = marks.index_states(result), partition.n_states
    caveat = "" if findings.states else " These states are only descriptive."
    entries: list[tuple[str, str, Callable[..., marks.Figure], str, int]] = [
        (
            "state-timeline",
            "State timeline",
            states.plot_state_timeline,
            f"When each state holds{', below the task' * bool(scan.events and scan.tr)}.{caveat}",
            states.get_timeline_height(partition),
        ),
        (
            "state-connectivity",
            "Connectivity differences",
            partial(states.plot_state_matrices, scale=3),
            "Δr is the correlation between two regions in the state, minus that in the other volumes.",
            320 if len(indices) <= 3 else 560,
        ),
        (
            "state-dynamics",
            "Occupancy and transitions",
            states.plot_state_dynamics,
            "Each state's share of the scan, the mean length of its visits, and its switches to each other state.",
            44 + min(30 * count, 360),
        ),
    ]
    figures = [
        Figure(key, title, partial(plot, scan, result, (WIDTH, height)), caption, (WIDTH, height))
        for key, title, plot, caption, height in entries
        if indices or key != "state-connectivity"
    ]
    caption = "Each region's mean Δr with all others. Red is stronger."
    for position, (state, k) in enumerate(indices.items() if has_coordinates else ()):
        if position < MAX_STATE_BRAINS or k in findings.focus:
            make = partial(_make_difference_brain, scan, partition, state)
            title = f"{marks.format_state(partition, state)} on the brain"
            figures.append(Figure(f"brain-state-{state + 1}", title, make, caption, (WIDTH, 300)))
    return figures


def list_responding(findings: Findings) -> list[int]:
    """Return the biclusters whose response is exported: those in focus that have one, else the first task-locked."""
    focused = [k for k in findings.focus if responses.has_response_view(findings.scan, findings.result, k)]
    return focused or findings.locked[:1]


def _make_response_figure(findings: Findings, k: int) -> Figure:
    scan, result = findings.scan, findings.result
    caption = "The network's mean signal."
    if k in findings.links:
        caption = (
            "Left: the network's mean signal, with the task model's fit and the events. Right: its event-locked "
            "average, with the 95% confidence interval over events."
        )
    caption += "" if k in findings.locked else " It is only descriptive."
    make = partial(responses.plot_response, scan, result, marks.assign_colours(result, k), WIDTH)
    return Figure(f"response-{k + 1}", f"Response of #{k + 1}", make, caption, (WIDTH, 240))


def _plot_heatmap(findings: Findings, outlined: marks.Highlights) -> marks.Figure:
    """Lay out the heatmap for the page, with the cells at print resolution."""
    figure = heatmap.plot_heatmap(findings.scan, findings.result, outlined, heatmap.View(WIDTH, HEATMAP_HEIGHT))
    high_resolution = heatmap.plot_signal(findings.scan, heatmap.View(3 * WIDTH, 3 * HEATMAP_HEIGHT), findings.result)
    cells = next(trace for trace in high_resolution["data"] if trace["type"] == "image")
    return figure | {"data": [cells if trace["type"] == "image" else trace for trace in figure["data"]]}


def list_figures(findings: Findings) -> list[Figure]:
    scan, result, focus = findings.scan, findings.result, findings.focus
    highlights = marks.assign_colours(result, focus[0], focus[1:]) if focus else {}
    label = ", ".join(f"#{k + 1}" for k in highlights)
    outlined = highlights if findings.selected or (focus and findings.get_kind(focus[0]) == Kind.ACTIVATION) else {}
    caption = "Each region's signal over time, in its own standard deviations. Boxes mark biclusters."
    make = partial(_plot_heatmap, findings, outlined)
    entries = [Figure("heatmap", "Heatmap", make, caption, (WIDTH, HEATMAP_HEIGHT))]
    has_coordinates = can_map(scan.regions, scan.atlas) or any(region.xyz for region in scan.regions)
    entries += _list_state_figures(findings, has_coordinates)
    entries += [_make_response_figure(findings, k) for k in list_responding(findings)]
    if not focus:
        return entries
    caption = "Thick: the shared pattern. Thin: single regions. Shaded: the window."
    make = partial(plot_time_courses, scan, result, highlights)
    entries.append(Figure("courses", f"Time courses of {label}", make, caption, (WIDTH, 220)))
    for key, (plot, caption, height) in _CHARTS.items():
        if key != "chance" or any(result.null.values()):
            make = partial(plot, scan, result, highlights, findings.ranking)
            entries.append(Figure(key, key.title(), make, caption, (WIDTH, height)))
    return entries + (_list_brain_figures(findings, highlights, label) if has_coordinates else [])


def _iter_biclusters(findings: Findings) -> Iterator[list[Any]]:
    scan, biclusters, names = findings.scan, findings.biclusters, np.array(findings.scan.names, object)
    metrics = np.column_stack([biclusters.get_field(name) for name in _METRICS])
    labels, algorithms = [verdict.label for verdict in Verdict], list_algorithms(findings.result)
    changes = biclusters.get_field("coupling_change").tolist()
    for k in findings.ranking.tolist():
        rows, columns, link = biclusters.get_rows(k), biclusters.get_columns(k), findings.links.get(k)
        first, last = int(columns[0]), int(columns[-1])
        seconds = [round(volume * scan.tr, 6) if scan.tr else None for volume in (first, last + 1)]
        task = [link.condition, link.r, link.p] if link else [None] * 3
        kind = (Kind.STEADY if findings.is_steady[k] else findings.get_kind(k)).name.lower()
        state = marks.get_state(findings.result, k)
        state_cells = [None if state is None else state + 1, changes[k]] * bool(findings.result.states)
        summary = k + 1, kind, labels[findings.codes[k]], len(rows), len(columns), first, last, *seconds
        yield [
            *summary,
            *metrics[k].tolist(),
            *task * bool(findings.links),
            ", ".join(names[rows]),
            algorithms[k],
            *state_cells,
        ]


def _iter_members(findings: Findings) -> Iterator[tuple[Any, ...]]:
    biclusters, regions = findings.biclusters, findings.scan.regions
    for k in range(len(biclusters)):
        for row, sign, lag in marks.list_members(biclusters, k):
            yield k + 1, regions[row].name, sign, lag


def _iter_regions(findings: Findings) -> Iterator[tuple[Any, ...]]:
    counts = selection.count_per_region(findings.biclusters, len(findings.scan.regions)).tolist()
    for region, count in zip(findings.scan.regions, counts, strict=True):
        yield region.name, region.title, region.group, region.hemisphere, region.id, *(region.xyz or [None] * 3), count


def _list_volumes(scan: Scan) -> list[list[float]]:
    return np.where(scan.censored, np.nan, scan.data).T.tolist()


def list_tables(findings: Findings) -> list[Table]:
    scan = findings.scan
    size = ["n_regions", "n_volumes", "first_volume", "last_volume", "start_s", "end_s"]
    task = ["best_condition", "r_task", "p_task"] * bool(findings.links)
    region_header = ["region", "title", "group", "hemisphere", "atlas_id", "x", "y", "z", "n_biclusters"]
    header = ["bicluster", "kind", "verdict", *size, *_METRICS, *task, "regions", "algorithm"]
    header += ["state", "coupling_change"] * bool(findings.result.states)
    report_columns = ["bicluster", "verdict", "n_regions", "start_s", "end_s", *_METRICS[:4], *task[::2]]
    if np.isin(findings.biclusters.kinds, (Kind.STATE, Kind.ACTIVATION)).any():
        report_columns = ["bicluster", "kind", "verdict", *size[:2], "p_transient", "p_coupled", *task[::2]]
    member_header = ["bicluster", "region", "sign", "lag"]
    return [
        *tables.list_state_tables(findings),
        *tables.list_task_tables(findings),
        Table("biclusters", "Biclusters", header, partial(_iter_biclusters, findings), report_columns),
        Table("members", "Regions of each bicluster", member_header, partial(_iter_members, findings), in_report=False),
        Table("regions", "Regions", region_header, partial(_iter_regions, findings), in_report=False),
        Table("timeseries", "Time series", scan.names, partial(_list_volumes, scan), in_report=False),
    ]


def list_downloads(findings: Findings) -> list[Download]:
    scan, biclusters = findings.scan, findings.biclusters
    files = []
    for k in findings.focus:
        if can_map(findings.get_regions(k), scan.atlas):
            signs = {row: sign for row, sign, _ in marks.list_members(biclusters, k)}
            make = partial(encode_region_map, scan.regions, scan.atlas, signs)
            files.append(Download(f"bicluster-{k + 1}_map.nii.gz", f"Regions of #{k + 1} as a map", make))
        for run, content in encode_bids_events(scan, biclusters.get_columns(k), f"bicluster_{k + 1}").items():
            entity, suffix = (f"_run-{run}", f", run {run}") if len(scan.runs) > 1 else ("", "")
            title = f"Times of #{k + 1} as BIDS events{suffix}"
            files.append(Download(f"bicluster-{k + 1}{entity}_events.tsv", title, partial(bytes, content)))
    for k in list_responding(findings):
        for table in tables.list_response_tables(scan, findings.result, k):
            files.append(Download(f"bicluster-{k + 1}_{table.key}.tsv", table.title, partial(encode_tsv, table)))
    serialise = partial(make_result_document, scan, findings.result)
    return [*files, Download("result.json", "The whole result", lambda: atomic_files.to_json(serialise()))]
