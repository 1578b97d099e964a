"""The dashboard's charts as Plotly figures. To draw a brain, pass `result.to_image()` to `nilearn.plotting`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import plotly.graph_objects as go

from boldtile._arguments import to_scan
from boldtile.components.figures import (
    heatmap,
    marks,
    participation,
    responses,
    significance,
    states,
    time_courses,
    timeline,
)
from boldtile.components.report_content.model import Brain
from boldtile.engine.core.errors import InputError
from boldtile.results import AnalysisResult, BiclusterResult

__all__ = [
    "list_charts",
    "plot_chart",
    "plot_heatmap",
    "plot_participation",
    "plot_response",
    "plot_significance",
    "plot_state_connectivity",
    "plot_state_dynamics",
    "plot_state_timeline",
    "plot_time_courses",
    "plot_timeline",
]


def _plot_run(plot: Callable[..., Any], scan: Any, result: BiclusterResult, index: int | None) -> go.Figure:
    if not isinstance(result, BiclusterResult):
        raise TypeError(f"result must be a BiclusterResult, such as estimator.result_, not {type(result).__name__}.")
    if (scan := to_scan(scan)).data.shape != result.scan.data.shape:
        raise InputError(f"scan has shape {scan.data.shape}, and the result is for {result.scan.data.shape}.")
    highlights = marks.assign_colours(result._result, None if index is None else range(len(result))[index])
    return go.Figure(plot(scan, result._result, highlights))


def plot_heatmap(scan: Any, result: BiclusterResult, index: int | None = None) -> go.Figure:
    """Plot regions x time as z-scores, with the task, the states and head motion above, and biclusters outlined.

    Parameters
    ----------
    scan : Scan or array-like of shape (n_regions, n_volumes)
        The data to show: `result.scan`, or other data of the same shape.
    result : BiclusterResult
        Such as `estimator.result_`.
    index : int, optional
        The bicluster to highlight. By default the best contiguous ones are outlined.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    return _plot_run(heatmap.plot_heatmap, scan, result, index)


def plot_time_courses(scan: Any, result: BiclusterResult, index: int = 0) -> go.Figure:
    """Plot the regions of bicluster `index`, and their shared pattern. The parameters are those of `plot_heatmap`."""
    return _plot_run(time_courses.plot_time_courses, scan, result, index)


def plot_timeline(scan: Any, result: BiclusterResult, index: int | None = None) -> go.Figure:
    """Plot when each bicluster occurs. The parameters are those of `plot_heatmap`."""
    return _plot_run(timeline.plot_timeline, scan, result, index)


def plot_participation(scan: Any, result: BiclusterResult, index: int | None = None) -> go.Figure:
    """Plot how many biclusters contain each region. The parameters are those of `plot_heatmap`."""
    return _plot_run(participation.plot_participation, scan, result, index)


def plot_significance(scan: Any, result: BiclusterResult, index: int | None = None) -> go.Figure:
    """Plot the scores against the best score of each surrogate. The parameters are those of `plot_heatmap`."""
    return _plot_run(significance.plot_significance, scan, result, index)


def plot_response(scan: Any, result: BiclusterResult, index: int = 0) -> go.Figure:
    """Plot the mean signal of bicluster `index` with the fitted response, beside its event-locked average.

    The parameters are those of `plot_heatmap`. Without events, the figure has the mean signal alone.
    """
    return _plot_run(responses.plot_response, scan, result, index)


def _plot_states(plot: Callable[..., Any], scan: Any, result: BiclusterResult, size: tuple[int, int]) -> go.Figure:
    return _plot_run(lambda scan, stored, _: plot(scan, stored, size), scan, result, None)


def plot_state_timeline(scan: Any, result: BiclusterResult, *, width: int = 800, height: int = 220) -> go.Figure:
    """Plot when each state holds, below the task's events.

    Parameters
    ----------
    scan : Scan or array-like of shape (n_regions, n_volumes)
        The data to show: `result.scan`, or other data of the same shape.
    result : BiclusterResult
        Such as `estimator.result_`. If it has fewer than two states, the figure says so.
    width, height : int
        The size in pixels, for which the figure is laid out.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    return _plot_states(states.plot_state_timeline, scan, result, (width, height))


def plot_state_connectivity(scan: Any, result: BiclusterResult, *, width: int = 800, height: int = 600) -> go.Figure:
    """Plot each state's connectivity difference, ordered by network. The parameters are as in `plot_state_timeline`."""
    return _plot_states(partial(states.plot_state_matrices, scale=2), scan, result, (width, height))


def plot_state_dynamics(scan: Any, result: BiclusterResult, *, width: int = 600, height: int = 240) -> go.Figure:
    """Plot each state's occupancy, dwell time and transitions. The parameters are as in `plot_state_timeline`."""
    return _plot_states(states.plot_state_dynamics, scan, result, (width, height))


def list_charts(result: AnalysisResult) -> dict[str, str]:
    """Return the title of each chart in the report of `result`, by the name that `plot_chart` accepts."""
    return {entry.key: entry.title for entry in result._build_content().figures if not isinstance(entry.make(), Brain)}


def plot_chart(result: AnalysisResult, name: str) -> go.Figure:
    """Plot any chart of the report of a run, a comparison, a group or a cohort.

    Parameters
    ----------
    result : AnalysisResult
        A result of any kind.
    name : str
        A key of `list_charts(result)`.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    for figure in result._build_content().figures:
        if figure.key == name and not isinstance(chart := figure.make(), Brain):
            return go.Figure(chart).update_layout(height=figure.size[1])
    raise InputError(f"name must be one of {', '.join(list_charts(result))}, not {name!r}.")
