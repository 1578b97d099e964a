"""The layout of Compare, Group and Cohort: a set-up form on the left; tabs, stored analyses and tools on the right."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import dash
import dash_mantine_components as dmc
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, ctx, dcc, html, no_update

from boldtile.components import export
from boldtile.components.server.access import get_space
from boldtile.components.widgets import common
from boldtile.components.widgets.deletion import make_delete_button
from boldtile.components.widgets.job_panel import JobPanel
from boldtile.components.widgets.stored_settings import SettingRow, render_settings
from boldtile.engine.core.errors import InputError
from boldtile.engine.workspace.store import Item

type _FormSource = dict[str, str | None]
"""The `analysis` id that the form corresponds to, and the latest `job` id when the form was filled."""


@dataclass(frozen=True)
class SetupCard:
    """A page's set-up form. Its button has the id `KIND-start`."""

    title: str
    button_label: str
    panel: JobPanel
    build_form: Callable[[Item | None], list[Any]]
    """Returns the fields, filled with the settings of a stored analysis or with the defaults."""
    describe_settings: Callable[[Item], Iterable[SettingRow]]


class AnalysisLayout:
    """The layout of the page `/KIND`, whose jobs publish `{KIND: item id}`. Instantiate it at import time.

    The page's callback reads the `value` of `selector_id` and `tabs_id`, and fills `headline_id` and `charts_id`.
    Writing to the store `KIND-deleted` refreshes the list of analyses.
    """

    def __init__(self, kind: str, noun: str, setup: SetupCard) -> None:
        self.kind, self.noun, self.setup = kind, noun, setup
        self.selector_id, self.tabs_id = f"{kind}-shown", f"{kind}-tab"
        self.headline_id, self.charts_id = f"{kind}-headline", f"{kind}-charts"
        self._deleted_store, self._form_store = f"{kind}-deleted", f"{kind}-form-source"
        form_states = State(self._form_store, "data"), State(setup.panel.job, "data")
        selected, selected_state = Input(self.selector_id, "value"), State(self.selector_id, "value")
        outputs = Output(self.selector_id, "data"), Output(self.selector_id, "value")
        inputs = Input(setup.panel.result, "data"), Input(self._deleted_store, "data")
        callback(*outputs, *inputs, selected_state, *form_states, prevent_initial_call=True)(self._update_selector)
        outputs = Output(f"{kind}-form", "children"), Output(self._form_store, "data")
        callback(*outputs, selected, *form_states, prevent_initial_call=True)(self._restore_form)
        callback(Output(f"{kind}-tools", "children"), Output(f"{kind}-toolbar", "hidden"), selected)(self._render_tools)
        callback(Output(f"{kind}-stored-settings", "children"), selected)(self._show_settings)
        clientside_callback(ClientsideFunction("workbench", "remember"), selected, State(self.selector_id, "id"))

    def _list_analyses(self) -> list[dict[str, str]]:
        dated_items = ((item, datetime.fromtimestamp(item.created)) for item in get_space().list_items(self.kind))
        return [{"value": item.id, "label": f"{item.name}, {created:%d %b %H:%M}"} for item, created in dated_items]

    def _build_form(self, analysis_id: str | None) -> html.Div:
        analysis, fields = get_space().get_item(self.kind, analysis_id) if analysis_id else None, None
        # The page must open with a damaged record too, so that the user can delete that analysis.
        with suppress(InputError, KeyError):
            fields = self.setup.build_form(analysis)
        return html.Div(fields or self.setup.build_form(None), className="setup-form")

    def layout(self, title: str, tabs: Mapping[str, str], id: str = "", *controls: Any) -> html.Div:
        """Show the analysis `id` (default: the latest) with its settings in the form. `controls` follow the tabs."""
        options = self._list_analyses()
        selected_id = get_space().get_item(self.kind, id).id if id else options[0]["value"] if options else None
        setup = common.make_card(
            self.setup.title,
            html.Div(self._build_form(selected_id), id=f"{self.kind}-form"),
            dmc.Button(self.setup.button_label, id=f"{self.kind}-start", size="sm"),
            self.setup.panel.layout(),
            dcc.Store(self._form_store, data={"analysis": selected_id, "job": None}),
            dcc.Store(self._deleted_store),
        )
        tab_list = dmc.TabsList([dmc.TabsTab(label, value=key) for key, label in tabs.items()])
        panels = [dmc.TabsPanel("", value=key) for key in tabs]
        aria = {"aria-label": self.noun.capitalize()}
        toolbar = [
            dmc.Tabs([tab_list, *panels], id=self.tabs_id, value=next(iter(tabs)), variant="pills"),
            *controls,
            dmc.Select(id=self.selector_id, data=options, value=selected_id, allowDeselect=False, size="xs", **aria),
            html.Div(id=f"{self.kind}-tools", className="tools"),
        ]
        results = [
            html.Div(toolbar, id=f"{self.kind}-toolbar", className="toolbar", hidden=not selected_id),
            html.Div(id=f"{self.kind}-stored-settings"),
            html.Div(id=self.headline_id),
            html.Div(id=self.charts_id, className="charts"),
        ]
        return html.Div([html.H1(title, className="unseen"), setup, html.Div(results)], className="workbench")

    def _update_selector(
        self, published: dict[str, Any] | None, _: Any, selected: str | None, form_source: _FormSource, job: str | None
    ) -> tuple[Any, Any]:
        """Select the running analysis each time its job publishes a result; after a deletion, select the latest."""
        if ctx.triggered_id == self._deleted_store:
            options = self._list_analyses()
            ids = [entry["value"] for entry in options]
            return options, no_update if selected in ids else next(iter(ids), None)
        if not (published and self.kind in published and ctx.triggered_id == self.setup.panel.result):
            return no_update, no_update
        if published["job"] == job != form_source["job"]:
            # The form submitted this job and has not been replaced since. Restoring it would discard later edits.
            dash.set_props(self._form_store, {"data": form_source | {"analysis": published[self.kind]}})
        return self._list_analyses(), published[self.kind]

    def _restore_form(self, analysis_id: str | None, form_source: _FormSource, job: str | None) -> tuple[Any, Any]:
        if analysis_id in (None, form_source["analysis"]):
            return no_update, no_update
        return dash.remount(self._build_form(analysis_id)), {"analysis": analysis_id, "job": job}

    def _show_settings(self, analysis_id: str | None) -> html.Details | None:
        analysis = get_space().get_item(self.kind, analysis_id) if analysis_id else None
        return render_settings(self.setup.describe_settings(analysis)) if analysis else None

    def _render_tools(self, id: str | None) -> tuple[Any, bool]:
        if not id:
            return None, True
        item = get_space().get_item(self.kind, id)
        delete = make_delete_button(f"Delete this {self.noun}", self.kind, item.id, self._deleted_store)
        share, present = common.make_share_control(item), common.make_present_button(self.kind, id)
        is_owner = item.owner == get_space().user
        return [share, export.make_menu(self.kind, id), present, delete if is_owner else None], False
