"""The card that starts a run: the scan, the algorithm and its settings."""

import time
from dataclasses import asdict
from typing import Any

import dash
import dash_mantine_components as dmc
from dash import ALL, ClientsideFunction, Input, Output, State, callback, ctx, dcc, html, no_update, set_props

from boldtile.components.icons import make_icon
from boldtile.components.server.access import get_space
from boldtile.components.widgets import common, forms
from boldtile.components.widgets.job_panel import JobPanel, submit
from boldtile.engine import algorithms
from boldtile.engine.analyses.common.pipeline import MAX_SURROGATES, RunSettings, load_settings
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import strip_cli_flags
from boldtile.engine.core.parameters import Parameters, make_field
from boldtile.engine.evaluation.task.design import check_contrasts
from boldtile.engine.storage import serialization
from boldtile.engine.tasks import examples, runs, uploads
from boldtile.engine.workspace import library

panel = JobPanel("explore")
COMMON, UPLOAD = "explore", "explore-upload"
CONTRASTS_HELP = (
    "Differences between the task's conditions to test, one on each line, besides each condition alone. A wildcard "
    "pools conditions, as in 2bk_* - 0bk_*. The scan needs events and a TR."
)


class CommonSettings(Parameters):
    """Run settings that apply to every algorithm."""

    surrogates: int = make_field(
        RunSettings.surrogates,
        "Surrogates",
        "Chance is measured by searching this many surrogate scans. 0 skips the test.",
        low=0,
        high=MAX_SURROGATES,
    )
    keep: int = make_field(
        RunSettings.keep, "Keep the best", "How many to keep, of those that overlap little.", low=1, high=10**9
    )
    keep_all: bool = make_field(False, "Keep all instead", "Keep every bicluster, however much they overlap.")
    seed: int = make_field(RunSettings.seed, "Seed", "The same seed gives the same result.", low=0, high=2**31 - 1)


def _get_form_name(algorithm: str, preset: str) -> str:
    """Include the algorithm in the name, so that a stale form cannot supply values to another algorithm."""
    return f"explore-{algorithm}-{preset}"


def _make_algorithm_form(settings: RunSettings) -> html.Div:
    model = algorithms.get_algorithm(settings.algorithm).parameters
    form = _get_form_name(settings.algorithm, settings.preset)
    return forms.make_parameter_form(form, model, settings.values, settings.preset)


def _make_common_form(settings: RunSettings) -> html.Div:
    values = {"surrogates": settings.surrogates, "seed": settings.seed, "keep": settings.keep or RunSettings.keep}
    form = forms.make_parameter_form(COMMON, CommonSettings, values | {"keep_all": settings.keep is None})
    field = dmc.Textarea(
        id={"form": COMMON, "name": "contrasts"},
        value="\n".join(settings.contrasts),
        placeholder="faces - houses",
        size="xs",
        autosize=True,
        maxRows=6,
        spellCheck=False,
        **{"aria-label": "Contrasts"},
    )
    return html.Div([forms.make_row("Contrasts", CONTRASTS_HELP, field), form], className="form contrasts-form")


def _make_settings_menu(settings: RunSettings) -> html.Details:
    """Not a Mantine popover, which suspends hidden content: Dash would then render the fields' initial values."""
    presets = [{"value": "default", "label": "Default"}, {"value": "study", "label": "As in the study"}]
    preset = dmc.SegmentedControl(id="explore-preset", data=presets, value=settings.preset, size="xs", fullWidth=True)
    algorithm_form = html.Div(_make_algorithm_form(settings), id="explore-own")
    content = [preset, algorithm_form, html.Div(_make_common_form(settings), id="explore-common")]
    summary = html.Summary([make_icon("settings", 14), "Settings"], id="explore-settings")
    form = html.Div(content, className="explore-settings", role="dialog", **{"aria-label": "Settings"})
    return html.Details([summary, form], className="menu")


def layout(settings: RunSettings, job: str | None) -> html.Section:
    groups: dict[bool, list[dict[str, str]]] = {False: [], True: []}
    for name in algorithms.list_names():
        definition = algorithms.get_algorithm(name)
        groups[definition.baseline].append({"value": name, "label": definition.title})
    choices = [{"group": "Biclustering", "items": groups[False]}, {"group": "Baselines", "items": groups[True]}]
    algorithm = dmc.Select(
        id="explore-algorithm",
        data=choices,
        value=settings.algorithm,
        allowDeselect=False,
        maxDropdownHeight=520,
        size="xs",
        **{"aria-label": "Algorithm"},
    )
    run = dmc.Button("Run", id="explore-run", leftSection=make_icon("play", 13), px=12)
    check = html.A("Check", className="tool check", title="See or change how it is read: atlas, TR, cleaning, events")
    help = html.P(algorithms.get_algorithm(settings.algorithm).help, id="explore-help")
    return common.make_card(
        None,
        html.Div([html.Select(id="explore-scans", **{"aria-label": "Scan"}), check], className="scan-row"),
        common.make_dropzone(UPLOAD, "Drop a scan here.", compact=True),
        html.Div(className="arrival", role="status"),
        html.Div([algorithm, _make_settings_menu(settings), run], className="run-row"),
        html.Div([help, panel.layout(job)], className="help-or-job"),
        dcc.Store("explore-noise"),
        className="controls",
        **{"aria-label": "Run an analysis"},
    )


@callback(
    Output("explore-own", "children"),
    Output("explore-help", "children"),
    Output("explore-algorithm", "value"),
    Output("explore-preset", "value"),
    Input("explore-algorithm", "value"),
    Input("explore-preset", "value"),
    Input("explore-recalled", "data"),
    prevent_initial_call=True,
)
def show_form(algorithm: str, preset: str, recalled: dict[str, Any] | None) -> tuple[Any, ...]:
    """Show the form of `algorithm` and `preset`, or of the run in `recalled` (the defaults if that run is None)."""
    if ctx.triggered_id != "explore-recalled":
        form = _make_algorithm_form(RunSettings(algorithm, preset))
        return form, algorithms.get_algorithm(algorithm).help, no_update, no_update
    run_id = recalled and recalled["run"]
    settings = load_settings(get_space().get_item("run", run_id).directory) if run_id else RunSettings()
    set_props("explore-common", {"children": _make_common_form(settings)})
    help_text = algorithms.get_algorithm(settings.algorithm).help
    return _make_algorithm_form(settings), help_text, settings.algorithm, settings.preset


FORM = [State("explore-algorithm", "value"), State("explore-preset", "value"), forms.make_form_state(ALL)]


def _read_settings(algorithm: str, preset: str) -> dict[str, Any]:
    """Read and validate the form's settings, in a callback that has `FORM` as state."""
    fields = forms.read_form_values(COMMON)
    contrasts = tuple(filter(None, map(str.strip, str(fields.pop("contrasts", None) or "").splitlines())))
    shared = CommonSettings.resolve(fields)
    values = forms.read_form_values(_get_form_name(algorithm, preset))
    keep = None if shared.keep_all else shared.keep
    return asdict(
        RunSettings(algorithm, preset, values, shared.seed, shared.surrogates, keep, contrasts).resolve_defaults()
    )


JOB_OUTPUT = Output(panel.job, "data", allow_duplicate=True)
OPENED = State("explore-opened", "data")


@callback(JOB_OUTPUT, Input("explore-run", "n_clicks"), OPENED, *FORM, prevent_initial_call=True)
def start_run(_: int, opened: dict[str, str] | None, algorithm: str, preset: str, __: Any) -> str:
    if not opened:
        raise InputError("No scan is open. Drop a scan, or wait for the example to finish.")
    scan, title = get_space().get_item("scan", opened["scan"]), algorithms.get_algorithm(algorithm).title
    settings = _read_settings(algorithm, preset)
    if settings["contrasts"] and library.is_ready(scan):
        try:
            check_contrasts(serialization.load_cached_scan(scan.directory), settings["contrasts"])
        except InputError as error:
            raise InputError(f"{strip_cli_flags(str(error))} Change Contrasts under Settings.") from None
    return submit(runs.run_scan, title, scan_id=scan.id, settings=settings)


@callback(JOB_OUTPUT, Input(UPLOAD, "data"), *FORM, prevent_initial_call=True)
def start_upload_run(upload: str, algorithm: str, preset: str, _: Any) -> str:
    return submit(uploads.run_upload, "Your scan", upload=upload, settings=_read_settings(algorithm, preset))


@callback(JOB_OUTPUT, Input("explore-test", "n_clicks"), OPENED, prevent_initial_call=True)
def start_significance_test(_: int, opened: dict[str, str]) -> str:
    run = get_space().get_owned_item("run", opened["run"])
    return submit(runs.compute_run_significance, "Test against chance", run_id=run.id)


@callback(JOB_OUTPUT, Input("explore-noise", "data"), prevent_initial_call=True)
def start_example(options: dict[str, float]) -> str:
    """Run the example. It uses the default settings, so the form is reset to them."""
    set_props("explore-recalled", {"data": {"run": None, "time": time.time()}})
    return submit(examples.run_example, "The example", noise=float(options["noise"]))


for name, store in (("submitted", panel.job), ("changed", panel.status), ("published", panel.result)):
    dash.clientside_callback(ClientsideFunction("explore", name), Input(store, "data"), prevent_initial_call=True)
