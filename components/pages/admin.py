"""The Admin page: all users' jobs and disk usage. It shows no scan data or scan names."""

import shutil
import time
from contextlib import suppress
from typing import Any

import dash
import dash_mantine_components as dmc
from dash import ALL, Input, Output, callback, dcc, html

from boldtile.components.server.access import get_current_user, get_workspace
from boldtile.components.widgets import common
from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError
from boldtile.engine.jobs import queue
from boldtile.engine.workspace.store import ItemNotFoundError, Workspace, list_entry_names

dash.register_page(__name__, path="/admin", title="Admin · boldtile")

STOP_CLICKS = Input({"stop-job": ALL, "of": ALL}, "n_clicks")


def _get_workspace_as_admin() -> Workspace:
    if not get_current_user().administrator:
        raise InputError("This page is for administrators.")
    return get_workspace()


def _render_jobs(store: Workspace) -> Any:
    rows = []
    for entry in queue.list_entries(store, "running") + queue.list_entries(store, "waiting"):
        with suppress(ItemNotFoundError):
            space = store.get_space(entry.user)
            status, task = queue.get_status(space, entry.id), queue.get_task_name(space.get_owned_item("job", entry.id))
            stop = dmc.Button("Stop", id={"stop-job": entry.id, "of": entry.user}, variant="default")
            minutes = (time.time_ns() - entry.submitted) / 60e9
            label = task.replace(".", ": ").replace("_", " ")
            rows.append([entry.user, label, status.state, f"{minutes:.0f} min ago", None if status.has_ended else stop])
    if not rows:
        return common.make_empty_state("No job is running or waiting", symbol="check")
    return common.make_table(["User", "Work", "State", "Submitted", "Action"], rows)


def _render_disk_usage(store: Workspace) -> list[Any]:
    rows, quota_gb = [], get_config().user_gb
    for space in store.list_spaces():
        used_gb = space.count_used_bytes() / 1e9
        quota_bar = html.Progress(value=str(used_gb), max=str(quota_gb), **{"aria-label": "Share of allowance"})
        counts = [f"{len(list_entry_names(space.root / kind)):,}" for kind in ("scan", "run")]
        rows.append([space.user, *counts, f"{used_gb:.2f} GB", quota_bar])
    disk = shutil.disk_usage(store.root)
    free = html.P(f"{disk.free / 1e9:,.0f} GB of {disk.total / 1e9:,.0f} GB are free.", className="muted")
    return [common.make_table(["User", "Scans", "Runs", "Used", f"Of {quota_gb:g} GB"], rows), free]


def layout(**_: str) -> html.Div:
    store = _get_workspace_as_admin()
    jobs = common.make_card("Jobs", html.Div(_render_jobs(store), id="admin-jobs"))
    disk = common.make_card("Disk", *_render_disk_usage(store))
    return html.Div([html.H1("Admin"), jobs, disk, dcc.Interval("admin-tick", 3000)], className="page narrow")


@callback(Output("admin-jobs", "children"), Input("admin-tick", "n_intervals"), STOP_CLICKS, prevent_initial_call=True)
def update_jobs(*_: Any) -> Any:
    store = _get_workspace_as_admin()
    if clicked_id := common.get_clicked_id():
        queue.cancel(store.get_space(clicked_id["of"]), clicked_id["stop-job"])
    return _render_jobs(store)
