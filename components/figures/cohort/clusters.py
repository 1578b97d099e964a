"""Figures of feature clusters: their association with the score, and their location in the brain."""

import numpy as np

from boldtile.components.figures import marks, style
from boldtile.components.figures.brain_overlay import BrainOverlay
from boldtile.components.figures.cohort import subjects
from boldtile.components.figures.cohort.subjects import AXIS, MARKERS, make_axis
from boldtile.components.figures.marks import Figure
from boldtile.engine.analyses.cohort import involvement
from boldtile.engine.analyses.cohort.gaps import ALPHA
from boldtile.engine.analyses.cohort.persistence import StoredCohort
from boldtile.engine.analyses.cohort.tables import get_feature_names
from boldtile.engine.analyses.common.p_values import format_p

MAX_LINKS = 40
MAX_BARS = 12
MAX_CELLS = 120
"""The maximum side of the region matrix; beyond it, only the most involved regions are shown."""


def is_related(stored: StoredCohort, cluster: int) -> bool:
    tests = stored.result["associations"]
    return bool(tests) and (tests[cluster]["p_corrected"] or 1) <= ALPHA


def format_association(stored: StoredCohort, cluster: int) -> str:
    if not stored.result["associations"] or (test := stored.result["associations"][cluster])["r"] is None:
        return ""
    return f"r = {test['r']:.2f} ({test['low']:.2f} to {test['high']:.2f}), corrected {format_p(test['p_corrected'])}"


def _make_interval_trace(stored: StoredCohort, tests: list[dict], related: bool) -> dict:
    tests = [test for test in tests if is_related(stored, test["cluster"]) == related]
    colour, clusters = style.FINDING if related else style.CHANCE, [test["cluster"] for test in tests]
    errors = {"array": [t["high"] - t["r"] for t in tests], "arrayminus": [t["r"] - t["low"] for t in tests]}
    return MARKERS | {
        "name": "Beyond chance" if related else "Could be chance",
        "x": [g + 1 for g in clusters],
        "y": [test["r"] for test in tests],
        "error_y": {**errors, "color": colour, "thickness": 2, "width": 0},
        "marker": {"color": colour, "size": 10, "symbol": "circle" if related else "circle-open"},
        "hovertext": [f"Cluster {g + 1}: {style.escape_text(format_association(stored, g))}" for g in clusters],
        "hoverinfo": "text",
        "customdata": clusters,
    }


def plot_intervals(stored: StoredCohort, selected: int | None = None) -> Figure:
    """Plot each cluster's correlation with the score. `customdata` is the cluster index."""
    if not (tests := [test for test in stored.result["associations"] if test["r"] is not None]):
        return marks.make_empty_figure("There is no score to relate the clusters to.")
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "line": {"width": 0}, "layer": "below"}
    band["fillcolor"] = style.to_rgba(style.ACCENT, 0.12)
    n_clusters, title = len(stored.result["clusters"]), f"{stored.result['noun'].capitalize()} cluster"
    return marks.make_figure(
        [_make_interval_trace(stored, tests, related) for related in (False, True)],
        xaxis=make_axis(title, dtick=1 + n_clusters // 26, range=[0.4, n_clusters + 0.6], showgrid=False),
        yaxis=make_axis("Correlation", range=[-1, 1], zeroline=True, zerolinecolor=style.CHANCE),
        shapes=[] if selected is None else [band | {"x0": selected + 0.55, "x1": selected + 1.45}],
        showlegend=True,
        legend={"itemclick": False, "itemdoubleclick": False},
    )


def plot_scatter(stored: StoredCohort, cluster: int, names: bool = True) -> Figure:
    """Plot each subject's mean over `cluster` against their score or, if there is none, by group."""
    view, score = stored.result["clusters"][cluster]["view"], subjects.get_score(stored)
    y = np.argsort(subjects.sort_rows(stored, view)) * -1.0 if score is None else score
    traces = subjects.make_scatter(stored, view, stored.means[:, cluster], y, names)
    xaxis = make_axis(f"Mean over cluster {cluster + 1} (SD of the {stored.result['standardised_by']})")
    rank_axis = make_axis("Subjects", showticklabels=False, showgrid=False)
    yaxis = rank_axis if score is None else subjects.make_score_axis(stored)
    return marks.make_figure(traces, xaxis=xaxis, yaxis=yaxis, showlegend=1 < len(traces) <= 6)


def has_locations(stored: StoredCohort) -> bool:
    return any(region.id or region.xyz for region in stored.regions)


def build_overlay(stored: StoredCohort, cluster: int) -> BrainOverlay:
    """Show the regions with at least the mean fraction of connections in `cluster`, and its most typical links."""
    fractions = involvement.compute_region_fractions(stored, cluster)
    percentages = np.where(fractions >= fractions.mean(), 100 * fractions, np.nan)
    regions = BrainOverlay.from_values(percentages, "% of its connections in the cluster")
    typical = involvement.find_top_features(stored, cluster, MAX_LINKS)
    pairs, weights = stored.ends.T[typical].tolist(), (stored.typicality[typical].clip(0) * 0.5).tolist()
    links = [(a, b, style.ACCENT, weight) for (a, b), weight in zip(pairs, weights, strict=True)]
    legend = [*regions.legend, (style.ACCENT, f"{len(links)} most typical connections")]
    return BrainOverlay(regions.colours, links, legend, regions.hints)


def plot_ranking(stored: StoredCohort, cluster: int) -> Figure:
    """Plot the most involved regions or, for a table of features, the most typical features."""
    if stored.regions:
        rows, values = zip(*involvement.find_top_regions(stored, cluster, MAX_BARS), strict=True)
        labels = [marks.get_region_title(stored.regions[row]) for row in rows]
        xaxis = make_axis("Share of its connections in the cluster", tickformat=".0%")
    else:
        typical = involvement.find_top_features(stored, cluster, MAX_BARS)
        labels = [name for (name,) in get_feature_names(stored, typical)]
        values = tuple(stored.typicality[typical].tolist())
        xaxis = make_axis("Correlation with the cluster's mean", tickformat=".1f")
    bars: dict = {"type": "bar", "orientation": "h", "x": values, "marker": {"color": style.ACCENT}}
    tick_labels = [style.escape_text(marks.truncate_middle(label, 46)) for label in labels]
    ticks = {"tickvals": list(range(len(labels))), "ticktext": tick_labels}
    bars |= {"y": ticks["tickvals"], "hovertext": list(map(style.escape_text, labels)), "hoverinfo": "text+x"}
    yaxis = {**ticks, "range": [MAX_BARS - 0.5, -0.5], "showgrid": False, "ticklabelstandoff": 4, **AXIS}
    return marks.make_figure([bars], xaxis=xaxis, yaxis=yaxis)


def plot_networks(stored: StoredCohort, cluster: int) -> Figure:
    names, fractions = involvement.compute_network_fractions(stored, cluster)
    indices = np.sort(np.argsort(-np.nansum(fractions, axis=0), kind="stable")[:MAX_CELLS])
    # The axes are numeric, so that labels that are equal after truncation, or that look like numbers, stay distinct.
    labels = [style.escape_text(marks.truncate_middle(names[k].removesuffix(" network"), 18)) for k in indices]
    step = 1 + len(indices) // 18
    ticks = {"tickvals": list(range(0, len(indices), step)), "ticktext": labels[::step], "showgrid": False, **AXIS}
    cells = {
        "type": "heatmap",
        "z": fractions[np.ix_(indices, indices)].round(3).tolist(),
        "text": [[f"{a} and {b}" for b in labels] for a in labels],
        "zmin": 0,
        "zmax": max(float(np.nanmax(fractions)), 0.01),
        "colorscale": [(0, style.to_rgba(style.ACCENT, 0.06)), (1, style.ACCENT)],
        "colorbar": {"thickness": 6, "len": 0.6, "outlinewidth": 0, "tickformat": ".0%"},
        "xgap": int(step == 1),
        "ygap": int(step == 1),
        "hoverongaps": False,
        "hovertemplate": "%{text}: %{z:.0%} of the connections<extra></extra>",
    }
    return marks.make_figure([cells], xaxis=ticks | {"tickangle": -40}, yaxis=ticks | {"autorange": "reversed"})
