"""The layout of the Scans page, and the callbacks that submit its jobs."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import dash
from dash import ALL, ClientsideFunction, Input, Output, State, callback, clientside_callback, dcc, html, set_props

from boldtile.components.pages.scans import quality_check, settings
from boldtile.components.server.access import get_space
from boldtile.components.widgets import common, forms
from boldtile.components.widgets.job_panel import JobPanel, submit
from boldtile.engine.io.discovery import server_directories
from boldtile.engine.tasks import library
from boldtile.engine.workspace.store import ItemNotFoundError, generate_id

dash.register_page(__name__, path="/scans", title="Scans · boldtile")

panel = JobPanel("scans")
OPEN_SCAN = State("scans-open", "data")
FORMATS = "NIfTI, AFNI, CIFTI, GIFTI, tables, MATLAB; a BIDS folder or a zip"


def layout(scan: str = "", **_: str) -> html.Div:
    """The script fills `.scan-library`, and writes the displayed scan's `id` to the store `scans-open`."""
    scan_id = get_space().get_item("scan", scan).id if scan else None
    start = {"scan": scan_id, "folders": bool(server_directories.get_data_directories())}
    dropzone = common.make_dropzone("scans-upload", "Drop scans here", FORMATS)
    scan_list = html.Div(className="scan-library")
    side = common.make_card(None, dropzone, scan_list, className="scan-side", **{"aria-label": "Library"})
    jobs = html.Div(panel.layout(), className="scan-jobs")
    main = [jobs, html.Div(className="scan-skipped", role="status"), html.Div(id="scans-check")]
    stores = [dcc.Store("scans-start", data=start), dcc.Store("scans-open"), dcc.Store("scans-order")]
    return html.Div([html.H1("Scans", className="unseen"), side, html.Div(main), *stores], className="scans")


@callback(Output("scans-check", "children"), Input("scans-open", "data"), prevent_initial_call=True)
def render_check(open_scan: dict[str, Any]) -> Any:
    """A new `key` remounts every control; `data-shown` signals to the script that the check has been rendered."""
    try:
        content = quality_check.layout(get_space().get_item("scan", open_scan["id"]))
    except ItemNotFoundError:
        text = "Drop a 4D image or a table of region time series. It is checked here, and stays on this machine."
        content = [common.make_empty_state("Add your first scan", text, symbol="upload")]
    return html.Div(content, key=generate_id(), **{"data-shown": open_scan["at"]})


def _submit_job(task: Callable[..., dict[str, Any]], title: str, **payload: Any) -> None:
    set_props(panel.job, {"data": submit(task, title, **payload)})


def _change_options(open_scan: dict[str, Any], options: dict[str, Any]) -> None:
    _submit_job(library.change_options, "Reading a scan", scan_id=open_scan["id"], options=options)


def _consume_store(store: str) -> Callable[[Callable[[Any, str], None]], None]:
    """Call `handler(data, displayed scan id)` and clear `store`, which would otherwise fire again on re-render."""

    def register(handler: Callable[[Any, str], None]) -> None:
        @callback(Input(store, "data"), OPEN_SCAN, prevent_initial_call=True)
        def handle_data(data: Any, open_scan: dict[str, Any] | None) -> None:
            if data:
                set_props(store, {"data": None})
                handler(data, open_scan["id"] if open_scan else "")

    return register


@_consume_store("scans-upload")
def import_upload(upload_id: str, _: str) -> None:
    _submit_job(library.import_scans, "Adding scans", upload=upload_id)


@_consume_store("scans-order")
def dispatch_command(command: dict[str, Any], scan_id: str) -> None:
    """Submit the job that a library button requested."""
    if "places" in command:
        _submit_job(library.import_scans, "Adding scans", places=command["places"])
    elif "join" in command:
        _submit_job(library.join_runs, "Joining runs", scan_ids=command["join"])
    else:
        _submit_job(library.copy_options, "Reading scans", model_id=scan_id, scan_ids=command["imitate"])


@callback(Input("scans-apply", "n_clicks"), forms.make_form_state(settings.FORM), OPEN_SCAN, prevent_initial_call=True)
def apply_settings(clicks: int | None, _: Any, open_scan: dict[str, Any]) -> None:
    if clicks:
        _change_options(open_scan, forms.read_form_values(settings.FORM))


@callback(Input({"scans-answer": ALL}, "n_clicks"), OPEN_SCAN, prevent_initial_call=True)
def apply_answer(_: Any, open_scan: dict[str, Any]) -> None:
    if clicked := common.get_clicked_id():
        _change_options(open_scan, json.loads(clicked["scans-answer"]))


def attach_upload(role: str, upload_id: str, scan_id: str) -> None:
    _submit_job(library.attach_file, "Reading a scan", scan_id=scan_id, upload=upload_id, role=role)


for _role in settings.DROPZONE_LABELS:
    _consume_store(f"scans-add-{_role}")(partial(attach_upload, _role))

# Dash runs a callback on page load only if it has an output.
_MOUNT = ClientsideFunction("scans", "mount")
clientside_callback(_MOUNT, Output("scans-check", "aria-busy"), Input("scans-start", "data"))
clientside_callback(ClientsideFunction("scans", "finished"), Input(panel.result, "data"), prevent_initial_call=True)
