"""The form that selects the subjects and their variables, and starts the analysis."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, clientside_callback, ctx, html, no_update, set_props

from boldtile.components.server.access import get_space
from boldtile.components.widgets import common, forms, participants, pickers
from boldtile.components.widgets.analysis_layout import SetupCard
from boldtile.components.widgets.deletion import make_delete_button
from boldtile.components.widgets.job_panel import JobPanel, submit
from boldtile.components.widgets.stored_settings import SettingRow, describe_parameters
from boldtile.engine.analyses.cohort.preparation import MIN_CLUSTERED
from boldtile.engine.analyses.cohort.settings import CohortParameters, CohortSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.datasets.cohort import EXAMPLES
from boldtile.engine.io.atlases.downloads import DOWNLOADABLE_ATLASES
from boldtile.engine.io.atlases.registry import BUNDLED_ATLASES
from boldtile.engine.io.participants import ROLE_HEADERS, Participants, normalise_header
from boldtile.engine.storage import atomic_files
from boldtile.engine.tasks.cohort import FILES, Source, analyse_cohort, ensure_files_table, import_cohort_files
from boldtile.engine.workspace.store import Item

panel = JobPanel("cohort")
table_picker = participants.ParticipantsPicker("cohort")

SOURCES = {"files": "Files", "library": "My scans", "simulated": "Simulated"}
PRESETS = {"default": "Defaults", "study": "As published"}
EXAMPLE_LABELS = {"subtypes": "With subtypes", "none": "Without subtypes"}
LAYOUTS = {"regions-in-columns": "Regions in columns", "regions-in-rows": "Regions in rows"}
_CONTROL_LABELS = ("control", "controls", "hc", "healthy", "healthycontrol", "td", "tdc", "con", "ctrl", "ctl")
_MAX_LEVELS = 6


def _build_select(
    name: str, title: str, choices: Mapping[str, str], value: str | None, placeholder: str = "None"
) -> dmc.Select:
    return dmc.Select(
        id=f"cohort-{name}",
        data=[{"value": key, "label": label} for key, label in choices.items()],
        value=value if value in choices else None,
        placeholder=placeholder,
        clearable=True,
        allowDeselect=False,
        searchable=True,
        size="xs",
        flex=1,
        clearButtonProps={"aria-label": f"Clear: {title}"},
        **{"aria-label": title},
    )


def _list_stored_files() -> dict[str, str]:
    return {item.id: item.name for item in get_space().list_items(FILES, shared=False)}


def _list_atlases() -> dict[str, str]:
    return {
        **{key: title for key, (title, _) in BUNDLED_ATLASES.items()},
        **{atlas.id: atlas.name for atlas in get_space().list_items("atlas")},
        **{key: f"{source.title} (downloads)" for key, source in DOWNLOADABLE_ATLASES.items()},
    }


def _build_file_fields(source: Source) -> list[Any]:
    files = _build_select("files", "Files", _list_stored_files(), source.get("files"), "No files chosen")
    delete = make_delete_button("Delete these files", FILES, files.value, "cohort-deleted", id="cohort-files-delete")
    hint = "Where the regions lie, for the brain maps. Add an atlas of your own on the Scans page."
    layout = _build_select("layout", "Layout", LAYOUTS, source.get("layout"), "auto")
    formats = "Time series, matrices or a table of features"
    return [
        dmc.Group([files, delete], gap=4, wrap="nowrap"),
        common.make_dropzone("cohort-upload", "Drop a cohort here", formats, compact=True),
        forms.make_row("Atlas", hint, _build_select("atlas", "Atlas", _list_atlases(), source.get("atlas"), "auto")),
        forms.make_row("Layout", "Which way time series without labels lie.", layout),
    ]


def _build_column_fields(table: Participants | None, settings: CohortSettings) -> list[html.Div]:
    control_choices, score_choices, regress_choices = _list_column_choices(table)
    controls = _build_select("controls", "Controls", {name: name for name in control_choices}, settings.controls)
    score = _build_select("score", "Score", {name: name for name in score_choices}, settings.score)
    covariates = [name for name in settings.resolve_parameters().covariates if name in regress_choices]
    regress = dmc.MultiSelect(id="cohort-regress", data=regress_choices, value=covariates, size="xs", searchable=True)
    setattr(regress, "aria-label", "Regress out")
    return [
        forms.make_row("Controls", "They set the scale, and are not clustered.", controls),
        forms.make_row("Score", "A clinical score or outcome. The clustering never sees it.", score),
        forms.make_row("Regress out", "Taken out of every connection before clustering.", regress),
    ]


def _build_model_form(preset: str, values: Mapping[str, Any] | None = None) -> html.Div:
    return forms.make_parameter_form(f"cohort-{preset}", CohortParameters, values, preset, exclude=["regress"])


def _read_settings(analysis: Item) -> CohortSettings:
    return CohortSettings(**atomic_files.read_record(analysis.directory)["settings"])


def _find_analysis_table(analysis: Item | None) -> str | None:
    """Version 0.2 did not record the table; for its analyses, offer the one among the files."""
    legacy_files_id = analysis.find_parent_id(FILES) if analysis and "participants" not in analysis.meta else None
    if legacy_files_id and (files := get_space().find_item(FILES, legacy_files_id)):
        return ensure_files_table(get_space(), files.id)
    return participants.find_table_id(analysis)


def build_form(analysis: Item | None) -> list[Any]:
    settings = _read_settings(analysis) if analysis else CohortSettings()
    source = analysis.meta["source"] if analysis else {}
    source_name = "simulated" if "example" in source else "library" if "scans" in source else "files"
    table = participants.load_selected_table(table_id := _find_analysis_table(analysis))
    simulated = [
        pickers.make_segmented_control("cohort-example", "Example", EXAMPLE_LABELS, source.get("example", "subtypes")),
        html.P("Simulated, not people: 59 patients and 66 controls.", className="caption"),
    ]
    scan_picker = pickers.make_scan_picker("cohort-scans", analysis)
    column_fields = [table_picker.layout(table_id), *_build_column_fields(table, settings)]
    model_form = html.Div(_build_model_form(settings.preset, settings.values), id="cohort-settings")
    return [
        pickers.make_segmented_control("cohort-source", "Data", SOURCES, source_name),
        html.Div(_build_file_fields(source), id="cohort-from-files", className="form", hidden=source_name != "files"),
        html.Div(scan_picker, id="cohort-from-library", hidden=source_name != "library"),
        html.Div(simulated, id="cohort-from-simulated", className="form", hidden=source_name != "simulated"),
        html.Div(column_fields, id="cohort-columns", className="form", hidden=source_name == "simulated"),
        pickers.make_segmented_control("cohort-preset", "Settings", PRESETS, settings.preset),
        html.Details([html.Summary("The model's settings"), model_form]),
    ]


def describe_settings(analysis: Item) -> Iterator[SettingRow]:
    settings, source = _read_settings(analysis), analysis.meta["source"]
    yield SettingRow("Preset", PRESETS[settings.preset])
    yield SettingRow("Participants", analysis.meta.get("participants_name") or "")
    yield SettingRow("Controls", settings.controls or "")
    yield SettingRow("Score", settings.score or "")
    if source.get("atlas"):
        yield SettingRow("Atlas", _list_atlases().get(source["atlas"], "deleted or not shared"))
    yield SettingRow("Layout", LAYOUTS.get(source.get("layout"), ""))
    yield from describe_parameters(CohortParameters, settings.values, settings.preset)


card = SetupCard("Look for subtypes", "Analyse", panel, build_form, describe_settings)


@callback(
    *(Output(f"cohort-from-{name}", "hidden") for name in SOURCES),
    Output("cohort-columns", "hidden"),
    Input("cohort-source", "value"),
    prevent_initial_call=True,
)
def show_source(source: str) -> list[bool]:
    return [*(source != name for name in SOURCES), source == "simulated"]


@callback(Output("cohort-settings", "children"), Input("cohort-preset", "value"), prevent_initial_call=True)
def show_settings(preset: str) -> html.Div:
    return _build_model_form(preset)


@callback(
    Output("cohort-files", "data"),
    Output("cohort-files", "value"),
    Input(panel.result, "data"),
    Input("cohort-deleted", "data"),
    State("cohort-files", "value"),
    prevent_initial_call=True,
)
def update_files(published: dict[str, Any] | None, deleted: dict[str, Any] | None, selected: str | None) -> Any:
    if ctx.triggered_id == "cohort-deleted" and deleted and deleted["id"] == selected:
        files_id = None
    elif ctx.triggered_id == panel.result and published and "files" in published:
        files_id = published["files"]
    else:
        return no_update, no_update
    return [{"value": id, "label": name} for id, name in _list_stored_files().items()], files_id


clientside_callback("id => id ?? ''", Output("cohort-files-delete", "value"), Input("cohort-files", "value"))


@callback(
    Output(table_picker.select_id, "data", allow_duplicate=True),
    Output(table_picker.select_id, "value", allow_duplicate=True),
    Input("cohort-files", "value"),
    State(table_picker.select_id, "value"),
    prevent_initial_call=True,
)
def select_files_table(files_id: str | None, selected_table_id: str | None) -> tuple[Any, Any]:
    """Select the table that came with the files. If they have none, deselect one that came with other files."""
    if not files_id:
        return no_update, no_update
    table_id = ensure_files_table(get_space(), files_id)
    embedded_table_ids = {item.meta.get("participants") for item in get_space().list_items(FILES, shared=False)}
    if table_id == selected_table_id or (table_id is None and selected_table_id not in embedded_table_ids):
        return no_update, no_update
    return participants.list_table_options(), table_id


def _list_control_choices(table: Participants) -> list[str]:
    """List the COLUMN=VALUE choices for controls, with the diagnosis column first."""
    columns = sorted(table.columns, key=lambda column: column != table.find_column("diagnosis"))
    categorical = (name for name in columns if "=" not in name and len(set(table.columns[name])) <= 3 * _MAX_LEVELS)
    levels = {column: table.parse_variable(column, category=True).levels for column in categorical}
    return [f"{column}={level}" for column, names in levels.items() if 1 < len(names) <= _MAX_LEVELS for level in names]


def _list_score_choices(table: Participants) -> list[str]:
    choices = []
    for column in table.columns:
        with suppress(InputError):
            choices += [column] * (len(table.parse_variable(column).levels) <= 2)
    return choices


def _list_column_choices(table: Participants | None) -> tuple[list[str], list[str], list[str]]:
    """The choices for Controls, Score and Regress out."""
    if table is None:
        return [], [], ["motion"]
    roles = [role for role in ROLE_HEADERS if table.find_column(role) or role == "motion"]
    role_columns = set(map(table.find_column, roles))
    others = [name for name in table.columns if name not in role_columns and not {",", "+"} & set(name)]
    return _list_control_choices(table), _list_score_choices(table), list(dict.fromkeys(roles + others))


@callback(
    *(Output(f"cohort-{name}", part) for name in ("controls", "score", "regress") for part in ("data", "value")),
    Input(table_picker.select_id, "value"),
    prevent_initial_call=True,
)
def show_columns(id: str | None) -> tuple[Any, ...]:
    """Preselect the controls if the diagnosis column has a level in `_CONTROL_LABELS`."""
    table = participants.load_selected_table(id)
    choices, score_choices, regress_choices = _list_column_choices(table)
    prefix = f"{table and table.find_column('diagnosis')}="
    matches = (c for c in choices if c.startswith(prefix) and normalise_header(c[len(prefix) :]) in _CONTROL_LABELS)
    return choices, next(matches, None), score_choices, None, regress_choices, []


_FIELDS = ("source", "files", "atlas", "layout", "scans", "example", "controls", "score", "regress", "preset")


def _read_source(form: dict[str, Any]) -> dict[str, Any]:
    if form["source"] == "files":
        if not form["files"]:
            raise InputError("Drop a cohort's files first, or try a simulated one.")
        return {name: form[name] for name in ("files", "atlas", "layout")}
    if len(scans := pickers.resolve_scan_ids(form["scans"])) < MIN_CLUSTERED:
        raise InputError(f"A cohort takes at least {MIN_CLUSTERED} scans. Add more on the Scans page.")
    return {"scans": scans}


@callback(
    Output(panel.job, "data"),
    Input("cohort-start", "n_clicks"),
    Input({"cohort-example": ALL}, "n_clicks"),
    Input("cohort-upload", "data"),
    State(table_picker.select_id, "value"),
    *(State(f"cohort-{name}", "value") for name in _FIELDS),
    forms.make_form_state(ALL),
    prevent_initial_call=True,
)
def start_analysis(clicks: int | None, _: Any, upload: str | None, table: str | None, *fields: Any) -> Any:
    if ctx.triggered_id == "cohort-upload" and upload:
        return submit(import_cohort_files, "Cohort files", upload=upload)
    if not (clicked_id := common.get_clicked_id()) and not (ctx.triggered_id == "cohort-start" and clicks):
        return no_update
    form = dict(zip(_FIELDS, fields, strict=False))
    values = forms.read_form_values(f"cohort-{form['preset']}")
    if clicked_id or form["source"] == "simulated":
        source, table = {"example": clicked_id["cohort-example"] if clicked_id else form["example"]}, None
        if source["example"] not in EXAMPLES:
            raise InputError(f"There is no example {source['example']!r}.")
        set_props("cohort-source", {"value": "simulated"})
        set_props("cohort-example", {"value": source["example"]})
        settings = CohortSettings(form["preset"], values)
    else:
        source, values["regress"] = _read_source(form), ",".join(form["regress"] or ())
        settings = CohortSettings(form["preset"], values, 0, form["controls"], form["score"])
    resolved = asdict(settings.resolve_defaults())
    return submit(analyse_cohort, "Cohort", source=source, settings=resolved, participants=table)
