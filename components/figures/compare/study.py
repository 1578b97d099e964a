"""The 2022 study's charts: biclusters pooled over scans."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks
from boldtile.components.figures.compare import ranges
from boldtile.components.figures.compare.ranges import Panel, Point, Range, Summary, format_link, format_number
from boldtile.engine.analyses.compare import pooled
from boldtile.engine.analyses.compare.digest import METRICS

FAMILY_NAMES = {"biclustering": "Biclustering", "regions": "Region clustering", "time": "Temporal clustering"}
TOP_POINTS = 25
_AXES = {"smsr": {"type": "log", "nticks": 5}}


def list_titles(summary: Summary) -> list[str]:
    return [entry["title"] for entry in summary["algorithms"]]


def list_scan_points(summary: Summary, entry: Summary, key: str) -> list[Point]:
    """Return a point for each successful run of `entry`."""
    runs, scans = [(run[key], run["scan"]) for run in entry["runs"] if not run["failure"]], summary["scans"]
    return [(value, f"{scans[scan]}: {format_number(value)}", format_link(entry, scan)) for value, scan in runs]


def _make_box(spread: Summary, family: str, points: Sequence[Point] = (), query: str = "") -> Range:
    quartiles, whiskers = (spread["q1"], spread["q3"]), (spread["p5"], spread["p95"])
    return Range(spread["median"], ranges.FAMILY_COLOURS[family], quartiles, whiskers, points, query)


def _plot_metrics(labels: Sequence[str], boxes: dict[str, list[Range]]) -> marks.Figure:
    return ranges.plot_ranges(labels, [Panel(name.upper(), rows, _AXES.get(name, {})) for name, rows in boxes.items()])


def plot_distributions(summary: Summary) -> marks.Figure:
    boxes: dict[str, list[Range]] = {name: [] for name in METRICS}
    for name, entry in product(METRICS, summary["algorithms"]):
        points = list_scan_points(summary, entry, f"median_{name}")
        boxes[name].append(_make_box(entry["spread"][name], entry["family"], points, format_link(entry)))
    return _plot_metrics(list_titles(summary), boxes)


def plot_families(summary: Summary) -> marks.Figure:
    pools = summary["families"]
    boxes = {name: [_make_box(spreads[name], family) for family, spreads in pools.items()] for name in METRICS}
    return _plot_metrics([FAMILY_NAMES[family] for family in pools], boxes)


def _make_top_box(summary: Summary, entry: Summary, table: NDArray, name: str) -> Range:
    distribution = pooled.describe_values(pooled.get_column([table], name))
    spread = {key: value if np.isfinite(value) else None for key, value in distribution.items()}
    sample, points = table[:: max(1, -(-len(table) // TOP_POINTS))], []
    values = pooled.get_column([sample], name).tolist()
    for value, (rows, columns, *_, scan, k) in zip(values, sample.tolist(), strict=True):
        text = f"{summary['scans'][int(scan)]}, {rows:.0f} x {columns:.0f}: {format_number(value)}"
        points.append((value, text, format_link(entry, scan, int(k))))
    return _make_box(spread, entry["family"], points, points[0][2] if points else "")


def plot_top_k(summary: Summary, top: Sequence[NDArray], k: int) -> marks.Figure:
    tables = list(zip(summary["algorithms"], top, strict=True))
    boxes = {name: [_make_top_box(summary, entry, table[:k], name) for entry, table in tables] for name in METRICS}
    return _plot_metrics(list_titles(summary), boxes)


def plot_pattern_types(summary: Summary) -> marks.Figure:
    entries = summary["algorithms"]
    labels = [entry["title"] + (f" ({entry['pattern']})" if entry["pattern"] else "") for entry in entries]
    fits = [[entry["r_squared"][name] for name in pooled.PATTERNS] for entry in entries]
    columns = [f"{name.upper()}: {pattern}" for name, pattern in pooled.PATTERNS.items()]
    return ranges.plot_heatmap(labels, columns, fits, [format_link(entry) for entry in entries])


def _make_sd_range(entry: Summary, name: str) -> Range:
    median, sd = entry["spread"][name]["median"], entry["spread"][name]["sd"]
    whiskers = (None, None) if sd is None else (max(median - sd, median if name in _AXES else 0), median + sd)
    return Range(median, ranges.FAMILY_COLOURS[entry["family"]], outer=whiskers, link=format_link(entry))


def plot_sweep(summary: Summary) -> marks.Figure:
    boxes = {name: [_make_sd_range(entry, name) for entry in summary["algorithms"]] for name in METRICS}
    return _plot_metrics(list_titles(summary), boxes)


def tabulate_medians(summary: Summary, measures: Sequence[str]) -> list[list[str]]:
    """Return a row per algorithm: its title, its bicluster count, and the median and SD of each measure."""
    rows = []
    for entry in summary["algorithms"]:
        spreads = (entry["spread"][name] for name in measures)
        cells = (f"{format_number(spread['median'])} ({format_number(spread['sd'])})" for spread in spreads)
        rows.append([entry["title"], f"{entry['n_found']:,}", *cells])
    return rows
