"""Shared by the cohort figures: axes, and the colours, labels and order of subjects and groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, style
from boldtile.engine.analyses.cohort.persistence import StoredCohort
from boldtile.engine.analyses.cohort.variables import SCORE
from boldtile.engine.stats.clustering import MIN_CLUSTER_SIZE

COLOURS = tuple(style.CATEGORIES[i] for i in (1, 2, 3, 6, 0, 5, 7))
"""Group colours, omitting the one that resembles the colour of a finding."""
AXIS = {"fixedrange": True}
MARKERS = {"type": "scatter", "mode": "markers"}


def make_axis(title: str, **props: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **AXIS, **props}


def has_subtypes(stored: StoredCohort) -> bool:
    return stored.result["verdict"]["state"] == "subtypes"


def get_group_noun(stored: StoredCohort) -> str:
    """Groups are called subtypes only if the verdict supports it."""
    return "subtype" if has_subtypes(stored) else "group"


def list_groups(stored: StoredCohort, view: int) -> list[tuple[str, str, NDArray]]:
    """Return each group's name, colour and member indices."""
    labels = stored.get_labels(view)
    if not labels.max():
        return [("All subjects", style.ACCENT, np.arange(len(labels)))]
    group_noun = get_group_noun(stored).capitalize()
    nouns = [group_noun if size >= MIN_CLUSTER_SIZE else "Group" for size in np.bincount(labels)]
    return [(f"{noun} {k + 1}", COLOURS[k % len(COLOURS)], np.flatnonzero(labels == k)) for k, noun in enumerate(nouns)]


def get_score(stored: StoredCohort) -> NDArray | None:
    return stored.variables[SCORE].values if SCORE in stored.variables else None


def sort_rows(stored: StoredCohort, view: int) -> NDArray:
    """Return the subject indices sorted by group, then by the score or, if none, the first principal component."""
    score = get_score(stored)
    return np.lexsort((stored.scores[:, 0] if score is None else score, stored.get_labels(view)))


def make_score_axis(stored: StoredCohort) -> dict[str, Any]:
    score = stored.variables[SCORE]
    levels = {"tickvals": list(range(len(score.levels))), "ticktext": list(map(style.escape_text, score.levels))}
    return make_axis(style.escape_text(marks.truncate_middle(score.column, 40))) | (levels if score.levels else {})


def format_hover(stored: StoredCohort, rows: NDArray, names: bool) -> list[str]:
    ids, score = stored.result["subjects"], stored.variables.get(SCORE)
    suffixes = [""] * len(ids)
    if score:
        number_format = "" if score.levels else "g"
        suffixes = ["" if x is None else f", {score.column} {x:{number_format}}" for x in score.to_cells()]
    labels = {i: marks.truncate_middle(ids[i], 60) if names else f"Subject {i + 1}" for i in rows}
    return [style.escape_text(labels[i] + suffixes[i]) for i in rows]


def make_scatter(stored: StoredCohort, view: int, x: NDArray, y: NDArray, names: bool) -> list[dict[str, Any]]:
    """Return a scatter trace per group, with a marker per subject. `customdata` is the subject's index."""
    size = 9 if len(x) <= 150 else 6 if len(x) <= 600 else 4
    return [
        {
            **MARKERS,
            "name": f"{name} ({len(members):,})",
            "x": x[members].round(4).tolist(),
            "y": y[members].round(4).tolist(),
            "marker": {"color": colour, "size": size, "opacity": 0.8, "symbol": k % 5},
            "hovertext": [f"{text}<br>{name}" for text in format_hover(stored, members, names)],
            "hoverinfo": "text",
            "customdata": members.tolist(),
        }
        for k, (name, colour, members) in enumerate(list_groups(stored, view))
    ]
