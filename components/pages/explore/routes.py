"""The data routes of the Explore page. Each takes the page's query string."""

from typing import Any

from flask import Response, request

from boldtile.components.figures import heatmap, marks, states
from boldtile.components.figures.graph import plot_graph
from boldtile.components.figures.participation import plot_participation
from boldtile.components.figures.significance import plot_significance
from boldtile.components.figures.timeline import plot_timeline
from boldtile.components.pages.explore import overview, selection
from boldtile.components.pages.explore.state import ExploreState
from boldtile.components.server.routes import api
from boldtile.engine.storage import atomic_files

CHARTS = {"timeline": plot_timeline, "regions": plot_participation, "graph": plot_graph, "chance": plot_significance}


def _plot_chart(state: ExploreState) -> marks.Figure:
    if state.query.get("view") == "states":
        return states.plot_state_overview(state.scan, state.result, state.plot_size, state.highlights)
    plot = CHARTS.get(state.query.get("view", ""))
    return plot(state.scan, state.result, state.highlights, state.indices) if plot else marks.make_empty_figure("")


HANDLERS = {
    "opened": overview.describe_item,
    "list": overview.list_biclusters,
    "selection": selection.describe_selection,
    "cell": selection.describe_cell,
    "heatmap": lambda state: heatmap.plot_signal(state.scan, state.view, state.result),
    "chart": _plot_chart,
}


def _make_response(value: Any) -> Response:
    return Response(atomic_files.to_json(value), mimetype="application/json")


@api.get(f"/explore/<any({','.join(HANDLERS)}):name>")
def get_explore_view(name: str) -> Response:
    return _make_response(HANDLERS[name](ExploreState.from_query(request.args)))


@api.get("/explore/scans")
def list_explore_scans() -> Response:
    return _make_response(overview.list_scans())


@api.get("/explore/history")
def list_explore_history() -> Response:
    return _make_response(overview.list_runs())
