"""The Compare page: the setup form on the left, the selected comparison on the right."""

from typing import Any

import dash
import dash_mantine_components as dmc
from dash import ALL, ClientsideFunction, Input, Output, callback, clientside_callback, html

from boldtile.components.figures.compare.catalogue import DEFAULT_K
from boldtile.components.pages.compare import results, setup
from boldtile.components.server.access import get_space
from boldtile.components.widgets import common
from boldtile.components.widgets.analysis_layout import AnalysisLayout
from boldtile.engine.analyses.compare.persistence import read_summary
from boldtile.engine.analyses.compare.pooled import MAX_K

dash.register_page(__name__, path="/compare", title="Compare · boldtile")

analysis_layout = AnalysisLayout("compare", "comparison", setup.card)


def layout(id: str = "", **_: str) -> html.Div:
    props = {"prefix": "Top ", "size": "xs", "w": 96, "display": "none", "aria-label": "K"}
    k = dmc.NumberInput(id="compare-k", value=DEFAULT_K, min=1, max=MAX_K, debounce=300, **props)
    return analysis_layout.layout("Compare algorithms", results.TABS, id, k)


@callback(
    Output(analysis_layout.headline_id, "children"),
    Output(analysis_layout.charts_id, "children"),
    Output("compare-k", "display"),
    Input(analysis_layout.selector_id, "value"),
    Input(analysis_layout.tabs_id, "value"),
    Input("compare-k", "value"),
)
def show_comparison(id: str | None, tab: str, k: Any) -> tuple[Any, Any, str]:
    if not id:
        text = "Run several algorithms on the same scans, and see which of them finds more than chance would."
        placeholder = common.make_empty_state("Which algorithm suits your data?", text, symbol="chart")
        return None, html.Div(placeholder, className="wide"), "none"
    directory = get_space().get_item("compare", id).directory
    summary, k = read_summary(directory), min(max(int(k), 1), MAX_K) if isinstance(k, int | float) else DEFAULT_K
    charts = results.render_tab(tab, directory, summary, k) if summary["n_done"] else None
    return results.render_headline(summary), charts, "block" if tab == "study" else "none"


clientside_callback(
    ClientsideFunction("workbench", "open"), Input({"compare-chart": ALL}, "clickData"), prevent_initial_call=True
)
