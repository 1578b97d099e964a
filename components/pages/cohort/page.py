"""The page layout: the subjects and settings on the left, the selected analysis on the right."""

from typing import Any

import dash
import dash_mantine_components as dmc
from dash import ALL, ClientsideFunction, Input, Output, State, callback, clientside_callback, ctx, dcc, html, no_update

from boldtile.components.figures.cohort import clusters, heatmaps
from boldtile.components.pages.cohort import results, setup, subjects
from boldtile.components.server.access import get_space
from boldtile.components.widgets import common
from boldtile.components.widgets.analysis_layout import AnalysisLayout
from boldtile.engine.analyses.cohort.persistence import StoredCohort, load_analysis

dash.register_page(__name__, path="/cohort", title="Cohort · boldtile")

analysis_layout = AnalysisLayout("cohort", "analysis", setup.card)
TABS = {"subtypes": "Subtypes", "heatmaps": "Heatmaps", "clusters": "Clusters", "subjects": "Subjects"}
HEATMAP = {"cohort-people": "heatmap"}


def layout(id: str = "", **_: str) -> html.Div:
    props = {"size": "xs", "w": 92, "display": "none", "allowDeselect": False, "aria-label": "View"}
    view = html.Div([dmc.Select(id="cohort-view", data=[], **props), dcc.Store("cohort-subject")])
    return analysis_layout.layout("Subtypes in a cohort", TABS, id, view)


def _load_analysis(id: str) -> StoredCohort:
    return load_analysis(get_space().get_item("cohort", id).directory)


def _parse_index(value: str | None, options: list[Any]) -> int:
    """Return `value` as an index into `options`; 0 if the control still holds a value from another analysis."""
    return int(value) if value and value in map(str, range(len(options))) else 0


def _render_empty_state() -> html.Div:
    text = (
        "Find groups of patients from their connectivity, and relate them to a clinical score. The first answer is "
        "whether there are subtypes at all. Bring a cohort, or try a simulated one."
    )
    buttons = [
        dmc.Button(f"Example {label.lower()}", id={"cohort-example": key}, variant="light")
        for key, label in setup.EXAMPLE_LABELS.items()
    ]
    empty_state = common.make_empty_state("Are there subtypes among your patients?", text, *buttons)
    return html.Div(empty_state, className="wide")


@callback(
    Output(analysis_layout.headline_id, "children"),
    Output(analysis_layout.charts_id, "children"),
    *(Output("cohort-view", part) for part in ("data", "value", "display")),
    Input(analysis_layout.selector_id, "value"),
    Input(analysis_layout.tabs_id, "value"),
    Input("cohort-view", "value"),
)
def show_analysis(id: str | None, tab: str, selected_view: str | None) -> tuple[Any, ...]:
    if not id:
        return None, _render_empty_state(), [], None, "none"
    stored = _load_analysis(id)
    view = 0 if ctx.triggered_id == analysis_layout.selector_id else _parse_index(selected_view, stored.result["views"])
    views = [{"value": str(k), "label": f"View {k + 1}"} for k in range(len(stored.result["views"]))]
    if tab == "clusters":
        cards = results.render_clusters(stored, id)
    elif tab == "subjects":
        cards = subjects.render_subjects(stored)
    else:
        cards = (results.render_heatmaps if tab == "heatmaps" else results.render_subtypes)(stored, view)
    by_view = len(views) > 1 and tab in ("subtypes", "heatmaps")
    return results.render_headline(stored, tab == "subtypes"), cards, views, str(view), "block" if by_view else "none"


@callback(
    Output(HEATMAP, "figure"),
    Input("cohort-order", "value"),
    Input(HEATMAP, "relayoutData"),
    State(analysis_layout.selector_id, "value"),
    State("cohort-view", "value"),
    prevent_initial_call=True,
)
def redraw_heatmap(order: str, zoom: dict[str, Any] | None, id: str, view: str | None) -> Any:
    """Redraw at the highest resolution that the visible columns allow."""
    zoom = (zoom or {}) if ctx.triggered_id == HEATMAP else {"xaxis.autorange": True}
    span = (float(zoom["xaxis.range[0]"]), float(zoom["xaxis.range[1]"])) if "xaxis.range[1]" in zoom else None
    if not span and "xaxis.autorange" not in zoom:
        return no_update
    stored = _load_analysis(id)
    view_index = _parse_index(view, stored.result["views"]) if order == "sorted" else None
    return heatmaps.plot_matrix(stored, view_index, span=span)


@callback(
    Output("cohort-cluster-parts", "children"),
    Output({"cohort-intervals": ALL}, "figure"),
    Input("cohort-cluster", "value"),
    State(analysis_layout.selector_id, "value"),
)
def show_cluster(number: Any, id: str) -> tuple[list[Any], list[Any]]:
    stored = _load_analysis(id)
    g = _parse_index(number, stored.result["clusters"])
    return results.render_cluster(stored, id, g), [clusters.plot_intervals(stored, g) for _ in ctx.outputs_list[1]]


clientside_callback(
    ClientsideFunction("cohort", "cluster"), Input({"cohort-intervals": ALL}, "clickData"), prevent_initial_call=True
)
