"""The Group page: the setup form on the left, the selected analysis on the right."""

from functools import partial
from typing import Any

import dash
import dash_mantine_components as dmc
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, dcc, html

from boldtile.components.pages.group import modules, results, setup
from boldtile.components.server.access import get_space
from boldtile.components.widgets import common
from boldtile.components.widgets.analysis_layout import AnalysisLayout
from boldtile.engine.analyses.group.persistence import read_result

dash.register_page(__name__, path="/group", title="Group · boldtile")

analysis_layout = AnalysisLayout("group", "analysis", setup.card)
TABS = {"modules": "Modules", "statistics": "Statistics", "classification": "Classification"}


def layout(id: str = "", module: str = "0", **_: str) -> html.Div:
    """The selected module is kept in the URL, for the Back button, and in a store, for when the cards re-render."""
    return analysis_layout.layout("Across scans", TABS, id, dcc.Store("group-kept", data=[id, module]))


@callback(
    Output(analysis_layout.headline_id, "children"),
    Output(analysis_layout.charts_id, "children"),
    Input(analysis_layout.selector_id, "value"),
    Input(analysis_layout.tabs_id, "value"),
    State("group-kept", "data"),
)
def show_analysis(id: str | None, tab: str, selection: Any) -> tuple[Any, Any]:
    if not id:
        text = (
            "Find groups of regions that act together in many scans, each at its own time, and see whether they "
            "differ between people."
        )
        example = dmc.Button("Try the simulated example", id=setup.EXAMPLE, variant="light")
        return None, html.Div(common.make_empty_state("What do your scans share?", text, example), className="wide")
    item = get_space().get_item("group", id)
    selected = selection[1] if isinstance(selection, list) and selection[0] == id else None
    renderers = {"statistics": results.render_statistics_tab, "classification": results.render_classification_tab}
    render = renderers.get(tab, partial(modules.render_modules_tab, selected=selected))
    result = read_result(item.directory)
    return results.render_headline(result, tab), render(item, result)


@callback(
    Output("group-module-parts", "children"),
    Output("group-place", "children"),
    Output("group-core", "children"),
    Input("group-module", "value"),
    State(analysis_layout.selector_id, "value"),
)
def show_module(value: str | None, id: str) -> list[Any]:
    item = get_space().get_item("group", id)
    result = read_result(item.directory)
    index = {str(k): k for k in range(len(result["modules"]))}.get(value or "", 0)
    renderers = modules.render_details, modules.render_regions, modules.render_core
    return [render(item, result, index) for render in renderers]


clientside_callback(
    ClientsideFunction("group", "keep"),
    Output("group-kept", "data"),
    Input("group-module", "value"),
    State(analysis_layout.selector_id, "value"),
)
clientside_callback(
    ClientsideFunction("workbench", "open"), Input("group-raster", "clickData"), prevent_initial_call=True
)
