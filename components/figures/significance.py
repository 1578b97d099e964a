"""A run's scores against the null distribution: the best score in each surrogate scan."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, style
from boldtile.components.figures.marks import Figure, Highlights
from boldtile.engine import algorithms
from boldtile.engine.core.model import Result, Scan
from boldtile.engine.evaluation.verdicts import ALPHA

MAX_DOTS = 200
TESTS = {
    "transient": "Against steady connectivity: is it an episode?",
    "coupled": "Against independent regions: are they coupled at all?",
}


def compute_threshold(null: list[float], alpha_fraction: float = 1.0) -> float | None:
    """Return the score to exceed for p / `alpha_fraction` <= ALPHA, or None if `null` is too small to reach it."""
    allowed = int(ALPHA * alpha_fraction * (len(null) + 1) + 1e-9)
    return sorted(null)[-allowed] if allowed else None


def _get_tested_scores(result: Result, test: str) -> NDArray:
    """Return the scores for `test`; NaN for the kinds that the algorithm does not compare with its surrogates."""
    tests = algorithms.get_algorithm(result.algorithm).surrogate_tests
    kind = next((entry.kind for entry in tests if entry.null == test), None)
    scores = result.biclusters.get_field(f"score_{test}")
    return scores if kind is None else np.where(result.biclusters.kinds == kind, scores, np.nan)


def _compute_jitter(indices: NDArray) -> NDArray:
    """Return offsets that spread dots evenly across a lane."""
    return ((indices * 0.618034 + 0.5) % 1 - 0.5) * 0.56


def _make_panel(
    scan: Scan, result: Result, highlights: Highlights, indices: NDArray, test: str
) -> list[dict[str, Any]]:
    null, scores = result.null[test], _get_tested_scores(result, test)
    best = indices[np.argpartition(-scores[indices], MAX_DOTS)[:MAX_DOTS]] if len(indices) > MAX_DOTS else indices
    visible = [k for k in best.tolist() if np.isfinite(scores[k])]
    dots = partial(marks.make_marker_trace, cliponaxis=False)
    ring = {"color": style.CHANCE, "size": 6, "symbol": "circle-open"}
    null_label = "Best of a surrogate: %{x:.1f}<extra></extra>"
    colours = [marks.get_colour(result, k, {}) for k in visible]
    marker = {"color": colours, "size": 8, "opacity": 0.85, "line": {"width": 0}}
    labels = [f"{marks.format_caption(scan, result, k)}; score {scores[k]:.1f}" for k in visible]
    hover = {"hovertext": labels, "hoverinfo": "text", "customdata": [f"b={k}" for k in visible]}
    traces = [
        dots(null, _compute_jitter(np.arange(len(null))), marker=ring, hovertemplate=null_label),
        dots(scores[visible], 1 + _compute_jitter(np.array(visible)), marker=marker, **hover),
    ]
    for k, colour in reversed(list(highlights.items())):
        if np.isfinite(scores[k]):
            dot = dots(scores[[k]], 1 + _compute_jitter(np.array([k])), marker={"color": colour, "size": 16})
            traces.append(marks.highlight(dot))
    return traces


def plot_significance(
    scan: Scan, result: Result, highlights: Highlights | None = None, indices: NDArray | None = None
) -> Figure:
    """Plot a panel per test, with the highest scores among `indices` (default: all biclusters)."""
    tests = [test for test in TESTS if result.null.get(test)]
    if not tests:
        if result.states and result.states.p_value is not None:
            return marks.make_empty_figure(
                f"The states have one test, against steady connectivity: p = {result.states.p_value:.2g}."
            )
        return marks.make_empty_figure("No surrogate scan has been searched, so there is nothing to compare with.")
    indices = np.arange(len(result.biclusters)) if indices is None else indices
    traces, shapes, labels, axes = [], [], [], {}
    for i, test in enumerate(tests):
        n, top, null = str(i + 1) * bool(i), 1 - i / len(tests), result.null[test]
        panel = _make_panel(scan, result, highlights or {}, indices, test)
        traces += [trace | {"xaxis": f"x{n}", "yaxis": f"y{n}"} for trace in panel]
        lane_labels = [f"Best of each of<br>{len(null)} surrogates", "This scan"]
        lanes = {"tickvals": [0, 1], "ticktext": lane_labels, "range": [-0.5, 1.75]}
        domain = [top - 1 / len(tests) + 0.1 * (i + 1 < len(tests)), top - 0.07]
        axes[f"yaxis{n}"] = {"domain": domain, "anchor": f"x{n}", **lanes, **marks.FIXED_AXIS, "ticklabelstandoff": 12}
        title = {"text": "Score (log-likelihood ratio)" if test == tests[-1] else ""}
        scores = np.r_[_get_tested_scores(result, test), null, 1.0]
        low, high = min(0.0, float(np.nanmin(scores))), float(np.nanmax(scores))
        span = [low - 0.02 * (high - low), high + 0.04 * (high - low)]
        axes[f"xaxis{n}"] = {"anchor": f"y{n}", "range": span, "title": title, **marks.FIXED_AXIS}
        font = {"size": 12, "weight": 600}
        labels.append(marks.make_label(TESTS[test], 0, top - 0.07, xanchor="left", yanchor="bottom", font=font))
        alpha_fraction = algorithms.get_algorithm(result.algorithm).alpha_fractions.get_surrogate_fraction(result)
        if (limit := compute_threshold(null, alpha_fraction)) is not None:
            refs = {"xref": f"x{n}", "yref": f"y{n}"}
            line = {"color": style.TEXT_COLOUR, "width": 1, "dash": "3px,3px"}
            shapes.append({"type": "line", "x0": limit, "x1": limit, "y0": -0.5, "y1": 1.75, "line": line, **refs})
            labels.append(marks.make_label(f"p ≤ {ALPHA} →", limit, 1.58, xanchor="left", **refs))
    margin = marks.make_margin(104, 44, 4, 40)
    return marks.make_figure(traces, shapes=shapes, annotations=labels, margin=margin, **axes)
