"""Charts that control for size and chance, and charts of accuracy against planted biclusters."""

from itertools import cycle
from typing import Any

from boldtile.components.figures import marks, style
from boldtile.components.figures.compare import ranges
from boldtile.components.figures.compare.ranges import FAMILY_COLOURS, Panel, Range, Summary, format_link, format_number
from boldtile.components.figures.compare.study import list_scan_points, list_titles
from boldtile.engine.evaluation.verdicts import ALPHA

MAX_PANEL_COLUMNS = 5
PANEL_PIXELS = 128
NULL_PANELS = {"transient": ("Episodes", style.FINDING), "coupled": ("Coupled regions", style.COUPLED)}
ACCURACY_TITLES = {
    "recovery": "Recovery",
    "relevance": "Relevance",
    "clustering_error": "Clustering error",
    "recovery_by_any": "Recovery by any bicluster",
}


def _make_rate_range(entry: Summary, null: str, colour: str) -> Range:
    share = entry["findings"][null]
    if not share["n"]:
        return Range(None, style.CHANCE)
    tests = [(run["evidence"][null]["p"], run["scan"]) for run in entry["runs"] if null in run["evidence"]]
    tests += [(run["p_states"], run["scan"]) for run in entry["runs"] if null == "transient" and run.get("p_states")]
    best = min(tests)[1] if tests else None
    interval = share["low"], share["high"]
    return Range(share["value"], colour if share["count"] else style.CHANCE, interval, link=format_link(entry, best))


def plot_findings(summary: Summary) -> marks.Figure:
    if not summary["n_surrogates"]:
        return marks.make_empty_figure("Nothing was tested against chance. Compare again with surrogates.")
    axis = {"range": [-0.04, 1.04], "tickformat": ".0%", "dtick": 0.5}
    panels = []
    for null, (title, colour) in NULL_PANELS.items():
        tone = colour if summary["verdict"]["null"] in (null, "transient") else style.CHANCE
        rates = [_make_rate_range(entry, null, tone) for entry in summary["algorithms"]]
        if any(entry["findings"][null].get("states") for entry in summary["algorithms"]):
            title = "States, episodes"
        panels.append(Panel(title, rates, axis, ALPHA))
    return ranges.plot_ranges(list_titles(summary), panels)


def _make_mean_range(summary: Summary, entry: Summary, key: str, run_key: str) -> Range:
    mean = entry[key]
    interval = (None, None) if mean["low"] is None or mean["low"] <= 0 else (mean["low"], mean["high"])
    points = list_scan_points(summary, entry, run_key)
    return Range(mean["value"], FAMILY_COLOURS[entry["family"]], interval, points=points, link=format_link(entry))


def plot_ratio_and_time(summary: Summary) -> marks.Figure:
    entries = summary["algorithms"]
    ratios = [_make_mean_range(summary, entry, "ve_ratio_over_scans", "median_ve_ratio") for entry in entries]
    times = [_make_mean_range(summary, entry, "seconds_over_scans", "seconds") for entry in entries]
    seconds = {"type": "log", "dtick": 1, "tickformat": "~s", "ticksuffix": "s", "tickfont": {"size": 10}}
    ratio_panel = Panel("VE ratio", ratios, {"rangemode": "tozero", "nticks": 4}, 1)
    return ranges.plot_ranges(list_titles(summary), [ratio_panel, Panel("Search time", times, seconds)])


def _make_task_range(summary: Summary, entry: Summary) -> Range:
    mean, runs = entry["task_agreement"], [run for run in entry["runs"] if run["task_agreement"] is not None]
    points = list_scan_points(summary, {**entry, "runs": runs}, "task_agreement") if len(runs) > 1 else []
    link = format_link(entry, max(runs, key=lambda run: run["task_agreement"])["scan"])
    return Range(mean["value"], FAMILY_COLOURS[entry["family"]], (mean["low"], mean["high"]), points=points, link=link)


def plot_task_agreement(summary: Summary) -> marks.Figure:
    by_name = {entry["name"]: entry for entry in summary["algorithms"]}
    entries = [by_name[name] for name in summary["task"]["ranking"]]
    lowest = min(run["task_agreement"] or 0 for entry in entries for run in entry["runs"])
    axis = {"range": [min(lowest, 0) - 0.04, 1.04], "dtick": 0.2}
    panel = Panel("Adjusted for chance", [_make_task_range(summary, entry) for entry in entries], axis, 0)
    return ranges.plot_ranges([entry["title"] for entry in entries], [panel])


def _make_size_traces(entry: Summary) -> list[dict[str, Any]]:
    band, colour = entry["surrogate_ve_by_size"], FAMILY_COLOURS[entry["family"]]
    outline = [(size["area"], size["p5"]) for size in band] + [(size["area"], size["p95"]) for size in band[::-1]]
    shade = style.to_rgba(style.CHANCE, 0.28)
    medians = []
    for size in entry["ve_by_size"]:
        text = f"{size['n']:,} of about {format_number(size['area'])} cells: median VE {format_number(size['median'])}"
        medians.append((size["area"], size["median"], text, format_link(entry, size["scan"], size["bicluster"])))
    line = {"color": shade, "width": 6 if len(band) == 1 else 0}
    fill = {"name": "surrogates", "fill": "toself", "fillcolor": shade, "hoverinfo": "skip"}
    null_band = marks.make_line_trace([x for x, _ in outline], [y for _, y in outline], line=line, **fill)
    props = {"mode": "lines+markers", "marker": {"size": 5}, "line": {"color": colour, "width": 1.5}}
    return [null_band, ranges.make_marker_trace(medians, name="value", **props)]


def plot_ve_by_size(summary: Summary) -> marks.Figure:
    """Plot one panel per algorithm, all with the same axis ranges."""
    entries, traces = summary["algorithms"], []
    n_columns = min(MAX_PANEL_COLUMNS, len(entries))
    n_rows = -(-len(entries) // n_columns)
    layout: dict[str, Any] = {"annotations": []}
    for index, entry in enumerate(entries):
        suffix, (row, column) = str(index + 1) if index else "", divmod(index, n_columns)
        x_domain, top = ranges.locate_panel(n_columns, column)[1], 1 - row / n_rows
        linked = {"matches": "x"} if index else {}
        ticks = {"type": "log", "dtick": 1, "tickformat": "~s", "tickangle": 0}
        layout[f"xaxis{suffix}"] = {"domain": x_domain, "anchor": f"y{suffix}", **ticks, **linked}
        layout[f"yaxis{suffix}"] = {
            "domain": [max(0, top - 0.64 / n_rows), top],
            "anchor": f"x{suffix}",
            "range": [-0.05, 1.1],
            "dtick": 0.5,
            "showticklabels": column == 0,
            "title": {"text": "VE" if column == 0 else ""},
        }
        layout["annotations"].append(ranges.make_heading(entry["title"], x_domain[0], top))
        axes = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "meta": entry["name"]}
        traces += [trace | axes for trace in _make_size_traces(entry)]
    x_title = marks.make_label("Size: regions x volumes", 0.5, 0, yanchor="bottom", font={"size": 12})
    layout["annotations"].append(x_title)
    margin = marks.make_margin(48, 12, 24, 4)
    return marks.make_figure(traces, **layout, height=30 + PANEL_PIXELS * n_rows, margin=margin)


def plot_agreement(summary: Summary) -> marks.Figure:
    titles, links = list_titles(summary), [format_link(entry) for entry in summary["algorithms"]]
    return ranges.plot_heatmap(titles, titles, summary["agreement"], links)


def plot_accuracy(summary: Summary) -> marks.Figure:
    traces, colours = [], cycle(style.CATEGORIES)
    dashes = cycle(("dot", "dash", "dashdot", "longdash", "longdashdot", "solid"))
    layout: dict[str, Any] = {"annotations": []}
    lines = [
        {"color": next(colours), "width": 2}
        if entry["family"] == "biclustering"
        else {"color": style.CHANCE, "width": 1, "dash": next(dashes)}
        for entry in summary["algorithms"]
    ]
    for index, (key, title) in enumerate(ACCURACY_TITLES.items()):
        suffix, domain = ranges.locate_panel(len(ACCURACY_TITLES), index)
        layout[f"xaxis{suffix}"] = {"domain": domain, "title": {"text": "Noise"}}
        layout["annotations"].append(ranges.make_heading(title, domain[0]))
        for entry, line in zip(summary["algorithms"], lines, strict=True):
            points = [_make_accuracy_point(entry, level, key) for level in entry["accuracy"]]
            legend = {"name": style.escape_text(entry["title"]), "legendgroup": entry["name"], "showlegend": index == 0}
            props = {"mode": "lines+markers", "line": line, "marker": {"size": 5}}
            traces.append(ranges.make_marker_trace(points, xaxis=f"x{suffix}", meta=title, **props, **legend))
    frame = {"yaxis": {"range": [-0.03, 1.03]}, "height": 400, "margin": {"l": 8, "r": 16, "t": 24, "b": 8}}
    return marks.make_figure(traces, **layout, **frame, showlegend=True, legend={"y": -0.2, "yanchor": "top"})


def _make_accuracy_point(entry: Summary, level: Summary, key: str) -> tuple[float, float, str, str]:
    mean = level[key]
    interval = "" if mean["low"] is None else f" ({format_number(mean['low'])} to {format_number(mean['high'])})"
    text = f"{entry['title']}: {format_number(mean['value'])}{interval}"
    return level["noise"], mean["value"], text, format_link(entry, level["scan"])
