"""The Group page's setup form, and the callback that submits the analysis."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, ctx, html, no_update, set_props

from boldtile.components.widgets import common, forms, pickers
from boldtile.components.widgets.analysis_layout import SetupCard
from boldtile.components.widgets.job_panel import JobPanel, submit
from boldtile.components.widgets.participants import ParticipantsPicker, find_table_id, load_selected_table
from boldtile.components.widgets.stored_settings import SettingRow, describe_parameters
from boldtile.engine import algorithms
from boldtile.engine.analyses.group.design import check_columns
from boldtile.engine.analyses.group.inputs import MIN_GROUP_SCANS
from boldtile.engine.analyses.group.persistence import read_settings
from boldtile.engine.analyses.group.settings import GroupParameters, GroupSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.tasks.group import EXAMPLE_NAME, analyse_example_group, analyse_group
from boldtile.engine.workspace.store import Item

panel = JobPanel("group")
participants = ParticipantsPicker("group")

EXAMPLE = {"group-example": "start"}
COLUMNS = {
    "predict": ("Groups", "A column with two groups. Modules are compared between them, and used to classify."),
    "scores": ("Scores", "Columns of numbers to correlate the modules with."),
    "covariates": ("Covariates", "Columns to allow for in the statistics, such as age or motion."),
    "hold_out": ("Hold out", "A column such as the site. The classifier is tested on one of its values at a time."),
}
_LIST_ROLES = ("scores", "covariates")


def _build_column_rows(column_names: list[str], settings: GroupSettings) -> list[html.Div]:
    rows = []
    for role, (title, help_text) in COLUMNS.items():
        props = {"id": f"group-{role}", "data": column_names, "size": "xs", "searchable": True, "aria-label": title}
        value = getattr(settings, role)
        if role in _LIST_ROLES:
            field = dmc.MultiSelect(value=[name for name in value if name in column_names], **props)
        else:
            clear = {"clearable": True, "clearButtonProps": {"aria-label": f"Clear {title}"}, "placeholder": "None"}
            field = dmc.Select(value=value if value in column_names else None, allowDeselect=False, **clear, **props)
        rows.append(forms.make_row(title, help_text, field))
    return rows


def _build_algorithm_form(name: str, values: Mapping[str, Any] | None = None) -> html.Div:
    return forms.make_parameter_form(f"group-{name}", algorithms.get_algorithm(name).parameters, values)


def build_form(analysis: Item | None) -> list[Any]:
    settings = read_settings(analysis.directory) if analysis else GroupSettings()
    is_example = analysis.name == EXAMPLE_NAME if analysis else len(pickers.list_default_scans()) < MIN_GROUP_SCANS
    table = load_selected_table(table_id := find_table_id(analysis))
    select_props = {"size": "xs", "allowDeselect": False, "aria-label": "Algorithm"}
    choices = [{"value": name, "label": algorithms.get_algorithm(name).title} for name in algorithms.list_names()]
    algorithm = dmc.Select(id="group-algorithm", data=choices, value=settings.algorithm, **select_props)
    number_props = {"size": "xs", "hideControls": True, "aria-label": "Surrogates"}
    surrogates = dmc.NumberInput(id="group-surrogates", value=settings.surrogates, **number_props)
    column_rows = _build_column_rows(list(table.columns) if table else [], settings)
    library_fields = [
        pickers.make_scan_picker("group-scans", None if is_example else analysis),
        participants.layout(table_id),
        html.Div(column_rows, id="group-columns", className="form", hidden=table is None),
    ]
    example_text = (
        "Simulated, not people: 24 scans in two groups, with one module planted in a memory block and one mostly in "
        "the cases. They join your library, marked as simulated."
    )
    sources = {"library": "My scans", "simulated": "Simulated example"}
    algorithm_form = html.Div(_build_algorithm_form(settings.algorithm, settings.values), id="group-settings")
    module_form = forms.make_parameter_form("group", GroupParameters, settings.values)
    surrogates_help = "Scans in which nothing happens, searched to see what chance gives. 0 skips this."
    return [
        pickers.make_segmented_control("group-source", "Data", sources, "simulated" if is_example else "library"),
        html.Div(library_fields, id="group-library", hidden=is_example),
        html.P(example_text, id="group-simulated", className="caption", hidden=not is_example),
        forms.make_row("Algorithm", "It searches each scan. Runs that are already stored are used again.", algorithm),
        html.Details([html.Summary("The algorithm's settings"), algorithm_form]),
        html.Details([html.Summary("What counts as a module"), module_form]),
        forms.make_row("Surrogates", surrogates_help, surrogates),
    ]


def describe_settings(analysis: Item) -> Iterator[SettingRow]:
    settings = read_settings(analysis.directory)
    algorithm = algorithms.get_algorithm(settings.algorithm)
    yield SettingRow("Algorithm", algorithm.title)
    yield from describe_parameters(algorithm.parameters, settings.values)
    yield from describe_parameters(GroupParameters, settings.values)
    yield SettingRow("Surrogates", str(settings.surrogates))
    yield SettingRow("Participants", analysis.meta.get("participants_name") or "")
    for role, (title, _) in COLUMNS.items():
        value = getattr(settings, role)
        yield SettingRow(title, ", ".join(value) if role in _LIST_ROLES else value or "")


card = SetupCard("Find what recurs", "Find modules", panel, build_form, describe_settings)


@callback(
    Output("group-library", "hidden"),
    Output("group-simulated", "hidden"),
    Input("group-source", "value"),
    prevent_initial_call=True,
)
def show_source(source: str) -> tuple[bool, bool]:
    return source != "library", source == "library"


@callback(Output("group-settings", "children"), Input("group-algorithm", "value"), prevent_initial_call=True)
def show_settings(name: str) -> html.Div:
    return _build_algorithm_form(name)


@callback(
    Output("group-columns", "hidden"),
    *(Output(f"group-{role}", part) for role in COLUMNS for part in ("data", "value")),
    Input(participants.select_id, "value"),
    prevent_initial_call=True,
)
def show_columns(id: str | None) -> list[Any]:
    """List the table's columns, and preselect its diagnosis column if that has two levels."""
    table = load_selected_table(id)
    diagnosis = table and table.find_column("diagnosis")
    is_binary = table and diagnosis and len(table.parse_variable(diagnosis, category=True).levels) == 2
    values = {"predict": diagnosis if is_binary else None, "hold_out": None}
    names = list(table.columns) if table else []
    return [table is None, *(prop for role in COLUMNS for prop in (names, values.get(role, [])))]


@callback(
    Output(panel.job, "data"),
    Input("group-start", "n_clicks"),
    Input({"group-example": ALL}, "n_clicks"),
    State(participants.select_id, "value"),
    *(State(f"group-{name}", "value") for name in ("source", "scans", "algorithm", "surrogates", *COLUMNS)),
    forms.make_form_state(ALL),
    prevent_initial_call=True,
)
def start_analysis(
    clicks: int | None,
    _: Any,
    table: str | None,
    source: str,
    selected_scans: list[str],
    name: str,
    surrogates: Any,
    *columns: Any,
) -> Any:
    # Dash also calls this, with no trigger, when the example's button is added or removed.
    if not (common.get_clicked_id() or (ctx.triggered_id == "group-start" and clicks)):
        return no_update
    values = forms.read_form_values(f"group-{name}") | forms.read_form_values("group")
    fields = {"algorithm": name, "values": values, "surrogates": surrogates}
    if common.get_clicked_id() or source == "simulated":
        set_props("group-source", {"value": "simulated"})
        settings = GroupSettings.from_json(fields).resolve_defaults()
        return submit(analyse_example_group, "Simulated group", settings=asdict(settings))
    settings = GroupSettings.from_json(fields | dict(zip(COLUMNS, columns, strict=False))).resolve_defaults()
    check_columns(load_selected_table(table), settings)
    if len(scans := pickers.resolve_scan_ids(selected_scans)) < MIN_GROUP_SCANS:
        advice = "Add more on the Scans page, or try the example."
        raise InputError(f"A group takes at least {MIN_GROUP_SCANS} scans. {advice}")
    return submit(analyse_group, "Group", scan_ids=scans, settings=asdict(settings), participants=table)
