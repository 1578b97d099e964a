"""The Subjects tab: group membership, exclusions, assignment of new subjects, and links to subjects' scans."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import dash
import dash_ag_grid as dag
import dash_mantine_components as dmc
from dash import ALL, ClientsideFunction, Input, Output, State, callback, clientside_callback, ctx, dcc, html, no_update
from flask import Response

from boldtile.components.figures.cohort import subjects
from boldtile.components.pages.cohort import setup
from boldtile.components.server.access import get_space
from boldtile.components.server.routes import api
from boldtile.components.widgets import common, pickers
from boldtile.components.widgets.deletion import make_delete_button
from boldtile.components.widgets.job_panel import JobPanel, submit
from boldtile.engine.analyses.cohort.persistence import StoredCohort, load_analysis
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Note
from boldtile.engine.storage import atomic_files
from boldtile.engine.tasks.cohort import ASSIGNMENT, assign_new_subjects, open_subject_scan
from boldtile.engine.workspace.store import Item

panel = JobPanel("cohort-assign")
ANALYSIS_SELECT = "cohort-shown"


def _render_grid(id: Any, header: Sequence[str], rows: Iterable[Iterable[Any]], **last_column: Any) -> dag.AgGrid:
    """Fields are numbered, because the grid would parse a dot in a column name as a path."""
    data = [{str(k): round(x, 3) if isinstance(x, float) else x for k, x in enumerate(row)} for row in rows]
    columns: list[dict] = [{"field": str(k), "headerName": x, "flex": 1, "minWidth": 90} for k, x in enumerate(header)]
    columns[0] |= {"flex": 2, "cellClass": "cohort-id"}
    columns[-1] |= last_column
    return dag.AgGrid(
        id=id,
        columnDefs=columns,
        rowData=data,
        className=common.GRID_THEME,
        dashGridOptions={"rowHeight": 26, "headerHeight": 30, "suppressMovableColumns": True},
        style={"height": 34 + 26 * min(max(len(data), 3), 12)},
    )


def _render_assign_card(stored: StoredCohort) -> html.Section:
    title = "Assign new subjects"
    if all(len(view["sizes"]) == 1 for view in stored.result["views"]):
        return common.make_card(title, html.P("There are no subtypes to assign them to.", className="muted"))
    caption = (
        "They are treated as these subjects were, and nothing is fitted again. What was regressed out must be in a "
        "participants table: among the files, or chosen on the left."
    )
    button = dmc.Button("Assign", id="cohort-assign", variant="light")
    scans = [html.Div(pickers.make_scan_picker("cohort-new-scans")), button]
    return common.make_card(
        title,
        html.P(caption, className="caption"),
        common.make_dropzone("cohort-new-upload", "Drop new subjects here", compact=True),
        html.Div(scans, className="cohort-new-scans", hidden=not stored.regions),
        panel.layout(),
        html.Div(id="cohort-assigned"),
        dcc.Store("cohort-assignment-deleted"),
        className="cohort-assign",
    )


def render_subjects(stored: StoredCohort) -> list[Any]:
    result, noun = stored.result, subjects.get_group_noun(stored).capitalize()
    columns: dict[str, list[Any]] = {"Subject": result["subjects"]}
    for number, view in enumerate(result["views"]):
        if len(view["sizes"]) > 1:
            name = noun + f", view {number + 1}" * (len(result["views"]) > 1)
            columns[name] = (stored.get_labels(number) + 1).tolist()
    columns |= {v.column: v.to_cells() for v in stored.variables.values() if v.column not in columns}
    excluded = [(entry["id"], entry["reason"]) for entry in result["excluded"]]
    wrapped = {"flex": 5, "wrapText": True, "autoHeight": True, "cellClass": "cohort-reason"}
    grid = _render_grid({"cohort-grid": "subjects"}, list(columns), zip(*columns.values(), strict=True))
    tools = html.Span("Click a subject to open their scan", className="muted") if stored.scans else None
    reason_grid = _render_grid("cohort-excluded", ["Subject", "Reason"], excluded, **wrapped)
    reasons = reason_grid if excluded else html.P("Nobody.", className="muted")
    return [
        common.make_card("Clustered", grid, tools=tools, className="wide cohort-opens" if stored.scans else "wide"),
        common.make_card(f"Excluded ({len(excluded):,})", reasons),
        _render_assign_card(stored),
    ]


clientside_callback(
    ClientsideFunction("cohort", "pick"),
    Input({"cohort-people": ALL}, "clickData"),
    Input({"cohort-grid": ALL}, "cellClicked"),
    prevent_initial_call=True,
)
clientside_callback(ClientsideFunction("cohort", "open"), Input(setup.panel.result, "data"), prevent_initial_call=True)


@callback(
    Output(setup.panel.job, "data", allow_duplicate=True),
    Output(setup.panel.result, "data"),
    Input("cohort-subject", "data"),
    State(ANALYSIS_SELECT, "value"),
    prevent_initial_call=True,
)
def open_scan(clicked: dict[str, Any], id: str) -> tuple[Any, Any]:
    item = get_space().get_item("cohort", id)
    scans, subject = load_analysis(item.directory).scans, clicked["subject"]
    if subject not in range(len(scans)):
        return no_update, no_update
    if "scans" in item.meta["source"]:
        return no_update, {"scan": get_space().get_item("scan", scans[subject]).id}
    if item.owner != get_space().user:
        raise InputError(f"Only {item.owner} can open these subjects' scans.")
    return submit(open_subject_scan, "Opening the scan", cohort=id, subject=subject), no_update


@callback(
    Output(panel.job, "data"),
    Input("cohort-new-upload", "data"),
    Input("cohort-assign", "n_clicks"),
    State("cohort-new-scans", "value"),
    State(ANALYSIS_SELECT, "value"),
    State(setup.table_picker.select_id, "value"),
    prevent_initial_call=True,
)
def start_assignment(upload: str | None, clicks: int | None, selection: list[str], id: str, table: str | None) -> Any:
    if not ctx.triggered[0]["value"]:
        return no_update
    is_upload = ctx.triggered_id == "cohort-new-upload"
    upload, scans = (upload, []) if is_upload else (None, pickers.resolve_scan_ids(selection))
    if not upload and not scans:
        raise InputError("Drop the new subjects' files, or add their scans on the Scans page.")
    return submit(assign_new_subjects, "New subjects", cohort=id, upload=upload, scan_ids=scans, participants=table)


def _render_assignment(assignment: Item) -> html.Div:
    result = atomic_files.read_json(assignment.directory / "result.json")
    header = ["Subject", *(name.replace("_", " ").capitalize() for name in result["header"][1:])]
    url = dash.get_relative_path(f"/api/assignments/{assignment.id}")
    toolbar = [
        html.H3(f"Assigned {datetime.fromtimestamp(assignment.created):%d %b %H:%M}"),
        html.A("Download as TSV", href=url, download="assigned.tsv", className="text-button"),
        make_delete_button("Delete this assignment", ASSIGNMENT, assignment.id, "cohort-assignment-deleted"),
    ]
    parts = [
        html.Div(toolbar, className="assignment-toolbar"),
        _render_grid({"cohort-assignment": assignment.id}, header, result["rows"], minWidth=70),
        common.make_note_list(Note(text) for text in result["notes"]),
    ]
    return html.Div(parts, className="assignment")


@callback(
    Output("cohort-assigned", "children"),
    Input(panel.result, "data"),
    Input("cohort-assignment-deleted", "data"),
    State(ANALYSIS_SELECT, "value"),
)
def show_assignments(_result: Any, _deleted: Any, analysis_id: str) -> list[html.Div]:
    """List the user's stored assignments to this analysis, newest first."""
    assignments = get_space().list_items(ASSIGNMENT, shared=False)
    return [_render_assignment(item) for item in assignments if item.find_parent_id("cohort") == analysis_id]


@api.get("/assignments/<id>")
def download_assignment(id: str) -> Response:
    result = atomic_files.read_json(get_space().get_item(ASSIGNMENT, id).directory / "result.json")
    return Response(atomic_files.to_tsv(result["header"], result["rows"]), mimetype="text/tab-separated-values")
