"""Plot a module's score against its null distributions, and a classifier's ROC curve against its baselines."""

from functools import partial

import numpy as np

from boldtile.components.figures import marks, style
from boldtile.components.figures.marks import Figure
from boldtile.engine.analyses.common.p_values import format_p
from boldtile.engine.analyses.group import formatting
from boldtile.engine.analyses.group.formatting import Document
from boldtile.engine.evaluation.verdicts import ALPHA
from boldtile.engine.stats.roc import GRID

NULL_LABELS = {"overlap": "Chance overlap", "steady": "Steady connectivity"}
BASELINE_LINES = {"connectivity": {"color": style.COUPLED}, "motion": {"color": style.CATEGORIES[6], "dash": "dash"}}


def plot_null_scores(result: Document, index: int) -> Figure:
    module, nulls = result["modules"][index], {name: scores for name, scores in result["null"].items() if scores}
    if not nulls:
        return marks.make_empty_figure("Not tested against chance.")
    rng, colour = np.random.default_rng(0), marks.TONE_COLOURS.get(module["verdict"], style.CHANCE)
    hover = "best score %{x:.1f}<extra></extra>"
    dots = partial(marks.make_marker_trace, marker={"color": style.CHANCE}, hovertemplate=hover)
    traces = [dots(x, row + rng.uniform(-0.25, 0.25, len(x))) for row, x in enumerate(nulls.values())]
    p_labels = {name: style.escape_text(format_p(p)) if (p := module[f"p_{name}"]) else "" for name in nulls}
    labels = [f"{NULL_LABELS[name]}<br>{label}" for name, label in p_labels.items()]
    score, fixed = module["score"], {"fixedrange": True}
    top = max(score, *map(max, nulls.values()))
    marker = {"type": "line", "x0": score, "x1": score, "yref": "paper", "y0": 0, "y1": 1}
    side = "right" if score > top / 2 else "left"
    return marks.make_figure(
        traces,
        xaxis={"range": [-0.03 * top, 1.05 * top], "title": {"text": "Score of the best module"}, **fixed},
        yaxis={"range": [len(nulls) - 0.5, -0.7], "tickvals": [0, 1], "ticktext": labels, "showgrid": False, **fixed},
        shapes=[marker | {"line": {"color": colour, "width": 3}}],
        annotations=[marks.make_label(f" Module {index + 1} ", score, 1, xref="x", xanchor=side)],
    )


def plot_roc(result: Document) -> Figure:
    metrics, (first, second) = result["classification"], map(style.escape_text, result["design"]["predict"]["levels"])
    colour, (low, high) = style.FINDING if metrics["p"] <= ALPHA else style.CHANCE, metrics["roc"]["band"]
    background = {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "showlegend": False}

    def make_curve(name: str, model: Document, line: dict) -> dict:
        roc, hover = model["roc"], "%{y:.0%} found, %{x:.0%} false alarms<extra></extra>"
        label = f"{name} {model['auc']:.2f}"
        return marks.make_line_trace(roc["false"], roc["true"], name=label, line=line, hovertemplate=hover)

    band = {"x": np.r_[GRID, GRID[::-1]], "y": low + high[::-1], "fill": "toself", "line": {"width": 0}}
    traces = [
        background | band | {"fillcolor": style.to_rgba(colour, 0.18)},
        background | {"x": [0, 1], "y": [0, 1], "line": {"color": style.CHANCE, "width": 1, "dash": "dot"}},
        *(
            make_curve(label.capitalize(), metrics["baselines"][name], BASELINE_LINES[name] | {"width": 1.5})
            for name, label in formatting.BASELINES.items()
        ),
        make_curve("Modules", metrics, {"color": colour, "width": 3}),
    ]
    axis = {"range": [-0.01, 1.01], "tickformat": ".0%", "fixedrange": True}
    return marks.make_figure(
        traces,
        xaxis=axis | {"title": {"text": f"{second} taken for {first}"}},
        yaxis=axis | {"title": {"text": f"{first} recognised"}},
        showlegend=True,
        legend={"traceorder": "reversed"},
    )
