"""Evidence for subtypes: a scatter plot of subjects, the gap against its null distribution, and the score by group."""

import numpy as np

from boldtile.components.figures import marks, style
from boldtile.components.figures.cohort import subjects
from boldtile.components.figures.cohort.subjects import AXIS, MARKERS, make_axis
from boldtile.components.figures.marks import Figure
from boldtile.engine.analyses.cohort.gaps import ALPHA
from boldtile.engine.analyses.cohort.persistence import StoredCohort
from boldtile.engine.analyses.cohort.variables import SCORE


def plot_subjects(stored: StoredCohort, view: int = 0, names: bool = True) -> Figure:
    """Plot the first two principal components: discriminant axes would show spurious gaps."""
    x, y = np.column_stack([stored.scores, np.zeros(len(stored.scores))]).T[:2]
    traces = subjects.make_scatter(stored, view, x, y, names)
    unlabelled = {"showticklabels": False, "showgrid": False, "showline": True}
    xaxis = make_axis("Largest way in which subjects differ", **unlabelled)
    yaxis = make_axis("Second largest", **unlabelled)
    return marks.make_figure(traces, xaxis=xaxis, yaxis=yaxis, showlegend=1 < len(traces) <= 8)


def plot_gap(stored: StoredCohort) -> Figure:
    if not stored.result["null_gaps"]:
        return marks.make_empty_figure("Too few subjects to test.")
    null, observed = -np.array(stored.result["null_gaps"]), -stored.result["gap"]
    counts, edges = np.histogram(null, 30)
    colour = style.FINDING if subjects.has_subtypes(stored) else style.ACCENT
    bars = {
        "type": "bar",
        "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
        "y": counts.tolist(),
        "marker": {"color": style.CHANCE},
        "name": f"{len(null):,} cohorts without subtypes",
        "hovertemplate": "%{y} cohorts without subtypes<extra></extra>",
    }
    top, critical = counts.max() * 1.1, float(np.quantile(null, 1 - ALPHA))
    line = {"type": "scatter", "mode": "lines", "y": [0, top], "hoverinfo": "skip"}
    dashed = {"color": style.TEXT_COLOUR, "width": 1, "dash": "3px,3px"}
    critical_line = line | {"x": [critical] * 2, "line": dashed, "name": f"p = {ALPHA}"}
    observed_line = line | {"x": [observed] * 2, "line": {"color": colour, "width": 3}, "name": "This cohort"}
    return marks.make_figure(
        [bars, critical_line, observed_line],
        xaxis=make_axis("Depth of the gaps", showgrid=False),
        yaxis={"visible": False, "range": [0, top], **AXIS},
        bargap=0.08,
        showlegend=True,
        legend={"itemclick": False, "itemdoubleclick": False},
    )


def plot_outcome(stored: StoredCohort, view: int = 0, names: bool = True) -> Figure:
    """Plot every subject's score, and each group's mean with its 95% confidence interval."""
    from scipy.special import stdtrit

    if (score := subjects.get_score(stored)) is None:
        return marks.make_empty_figure("Choose a score to see it for each group.")
    labels, groups = stored.get_labels(view), subjects.list_groups(stored, view)
    x_jitter = ((np.arange(len(labels)) * 0.618034) % 1 - 0.5) * 0.4
    samples = {k: x for k, (_, _, rows) in enumerate(groups) if len(x := score[rows][~np.isnan(score[rows])])}
    errors = [stdtrit(len(x) - 1, 0.975) * x.std(ddof=1) / len(x) ** 0.5 if len(x) > 1 else 0 for x in samples.values()]
    summary = MARKERS | {
        "x": [k + 0.33 for k in samples],
        "y": [float(x.mean()) for x in samples.values()],
        "error_y": {"array": list(map(float, errors)), "color": style.TEXT_COLOUR, "thickness": 1.5, "width": 0},
        "marker": {"color": style.TEXT_COLOUR, "size": 8, "symbol": "diamond"},
        "hovertemplate": "Mean %{y:.3g} ± %{error_y.array:.2g}<extra></extra>",
    }
    ticks = [name if len(groups) <= 6 else str(k + 1) for k, (name, _, _) in enumerate(groups)]
    xaxis = {"tickvals": list(range(len(groups))), "ticktext": ticks, "range": [-0.5, len(groups) - 0.4]}
    y_jitter = np.roll(x_jitter, 7) * 0.4 * bool(stored.variables[SCORE].levels)
    traces = [*subjects.make_scatter(stored, view, labels + x_jitter, score + y_jitter, names), summary]
    return marks.make_figure(traces, xaxis={**xaxis, "showgrid": False, **AXIS}, yaxis=subjects.make_score_axis(stored))
