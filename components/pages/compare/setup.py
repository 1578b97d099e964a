"""The Compare page's setup form, and the callback that submits the comparison."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, html

from boldtile.components.server.access import get_space
from boldtile.components.widgets import forms, pickers
from boldtile.components.widgets.analysis_layout import SetupCard
from boldtile.components.widgets.job_panel import JobPanel, submit
from boldtile.components.widgets.stored_settings import SettingRow, describe_parameters
from boldtile.engine import algorithms
from boldtile.engine.analyses.compare import plan as planning
from boldtile.engine.analyses.compare.persistence import read_plan
from boldtile.engine.analyses.compare.plan_arguments import PlanArguments, recover_arguments
from boldtile.engine.core.errors import InputError
from boldtile.engine.datasets.patterns import Simulation
from boldtile.engine.storage import atomic_files
from boldtile.engine.tasks.compare import compare_scans, compare_simulations
from boldtile.engine.workspace.store import Item

panel = JobPanel("compare")

SOURCES = {"library": "My scans", "simulated": "Known answers"}
PRESETS = {"default": "Defaults", "study": "As in the study", "sweep": "Its sweep"}
SURROGATES_HELP = (
    "Scans in which nothing happens, searched to see what chance gives. 0 skips this. "
    f"Auto: 99, or 19 for {planning.MANY_SCANS} scans or more."
)
MAX_CHECKED_SCANS = 20
"""Each check for events reads a file while the page loads."""
HIDDEN = {"display": "none"}


def _list_sweepable_settings(names: list[str], preset: str) -> list[str]:
    return [
        f"{name}.{key}"
        for name in names
        for key in algorithms.get_algorithm(name).parameters.model_fields
        if key not in planning.list_implied_settings(name, preset)
    ]


def _build_algorithm_section(name: str, preset: str, values: Mapping[str, Any]) -> html.Details:
    algorithm, base_preset = algorithms.get_algorithm(name), "default" if preset == "default" else "study"
    implied_settings = planning.list_implied_settings(name, preset)
    fields = forms.make_parameter_form(f"{preset}-{name}", algorithm.parameters, values, base_preset, implied_settings)
    return html.Details([html.Summary(algorithm.title), fields])


def _get_algorithm_values(arguments: PlanArguments, name: str) -> dict[str, Any]:
    """Return the settings of algorithm `name` that are not swept."""
    values = ((key.split("."), value) for key, value in arguments.values.items() if not isinstance(value, list))
    return {key: value for (algorithm, key), value in values if algorithm == name}


def _find_sweep(arguments: PlanArguments) -> tuple[str | None, str]:
    """Return the swept setting, and its values formatted for the form."""
    for key, values in arguments.values.items():
        if isinstance(values, list):
            return key, ", ".join(forms.AUTO if value is None else str(value) for value in values)
    return None, ""


def _build_sweep_section(arguments: PlanArguments) -> html.Details:
    key, values = _find_sweep(arguments)
    select = dmc.Select(
        id="compare-sweep-key",
        data=_list_sweepable_settings(arguments.names, arguments.preset),
        value=key,
        placeholder="Setting",
        clearable=True,
        allowDeselect=False,
        clearButtonProps={"aria-label": "Sweep no setting"},
        searchable=True,
        size="xs",
        **{"aria-label": "Setting to sweep"},
    )
    text_props = {"placeholder": "Values, with commas", "size": "xs", "aria-label": "Values"}
    fields = [select, dmc.TextInput(id="compare-sweep-values", value=values, **text_props)]
    return html.Details([html.Summary("Sweep a setting"), dmc.Stack(fields, gap=6, mt=6)], open=key is not None)


def _has_events(scan_ids: list[str] | None) -> bool:
    """Check the first `MAX_CHECKED_SCANS` of the selected scans."""
    for id in pickers.resolve_scan_ids(scan_ids)[:MAX_CHECKED_SCANS]:
        with suppress(InputError):  # the comparison itself reports a scan that is deleted or damaged
            directory = get_space().get_item("scan", id).directory
            with atomic_files.reject_damaged_files(directory):
                header = atomic_files.read_header(directory / "scan.npz")
            if header["events"] and header["tr"]:
                return True
    return False


def build_form(analysis: Item | None) -> list[Any]:
    plan = read_plan(analysis.directory)[0] if analysis else None
    simulation = analysis.meta.get("simulation") if analysis else None
    source = "simulated" if simulation or not (analysis or pickers.list_default_scans()) else "library"
    if plan:
        arguments = recover_arguments(plan)
    else:
        arguments = PlanArguments(list_preset_algorithms("default", source, []), "default", {})
    library_style, simulated_style = show_source(source)
    chips = [
        dmc.Chip(algorithms.get_algorithm(name).title, value=name, size="xs", variant="light")
        for name in algorithms.list_names()
    ]
    sections = [
        _build_algorithm_section(name, arguments.preset, _get_algorithm_values(arguments, name))
        for name in arguments.names
    ]
    number_props = {"placeholder": forms.AUTO, "size": "xs", "hideControls": True, "aria-label": "Surrogates"}
    surrogates = dmc.NumberInput(id="compare-surrogates", value=plan.surrogates if plan else "", **number_props)
    scan_picker = pickers.make_scan_picker("compare-scans", None if simulation else analysis)
    simulation_form = forms.make_parameter_form("simulation", Simulation, simulation)
    return [
        pickers.make_segmented_control("compare-source", "Data", SOURCES, source),
        html.Div(scan_picker, id="compare-library", style=library_style),
        html.Div(simulation_form, id="compare-simulated", style=simulated_style),
        pickers.make_segmented_control("compare-preset", "Settings", PRESETS, arguments.preset),
        dmc.Group(dmc.ChipGroup(chips, id="compare-algorithms", multiple=True, value=arguments.names), gap=4),
        html.Details([html.Summary("Each algorithm's settings"), html.Div(sections, id="compare-settings")]),
        _build_sweep_section(arguments),
        forms.make_row("Surrogates", SURROGATES_HELP, surrogates),
    ]


def describe_settings(analysis: Item) -> Iterator[SettingRow]:
    plan = read_plan(analysis.directory)[0]
    arguments = recover_arguments(plan)
    yield SettingRow("Preset", PRESETS[arguments.preset])
    yield SettingRow("Surrogates", str(plan.surrogates))
    key, values = _find_sweep(arguments)
    yield SettingRow(f"Sweep of {key}", values)
    yield from describe_parameters(Simulation, analysis.meta.get("simulation", {}))
    for name in arguments.names:
        algorithm = algorithms.get_algorithm(name)
        for row in describe_parameters(algorithm.parameters, _get_algorithm_values(arguments, name), plan.preset):
            yield row._replace(title=f"{algorithm.title}, {row.title.lower()}")


card = SetupCard("What to compare", "Compare", panel, build_form, describe_settings)


@callback(
    Output("compare-library", "style"),
    Output("compare-simulated", "style"),
    Input("compare-source", "value"),
    prevent_initial_call=True,
)
def show_source(source: str) -> tuple[dict[str, str], dict[str, str]]:
    return ({}, HIDDEN) if source == "library" else (HIDDEN, {})


@callback(
    Output("compare-algorithms", "value"),
    Input("compare-preset", "value"),
    State("compare-source", "value"),
    State("compare-scans", "value"),
    prevent_initial_call=True,
)
def list_preset_algorithms(preset: str, source: str, scan_ids: list[str] | None) -> list[str]:
    return planning.list_default_algorithms(preset, source == "library" and _has_events(scan_ids))


@callback(
    Output("compare-settings", "children"),
    Output("compare-sweep-key", "data"),
    Input("compare-algorithms", "value"),
    Input("compare-preset", "value"),
    forms.make_form_state(ALL),
    prevent_initial_call=True,
)
def show_settings(names: list[str], preset: str, _: Any) -> tuple[list[html.Details], list[str]]:
    """Each preset has separate forms, so entered values persist until the preset changes."""
    sections = [_build_algorithm_section(name, preset, forms.read_form_values(f"{preset}-{name}")) for name in names]
    return sections, _list_sweepable_settings(names, preset)


@callback(
    Output(panel.job, "data"),
    Input("compare-start", "n_clicks"),
    *(State(f"compare-{name}", "value") for name in ("source", "scans", "algorithms", "preset", "surrogates")),
    State("compare-sweep-key", "value"),
    State("compare-sweep-values", "value"),
    forms.make_form_state(ALL),
    prevent_initial_call=True,
)
def start_comparison(
    _: int, source: str, scans: list[str], names: list[str], preset: str, surrogates: Any, *sweep: Any
) -> str:
    if not names:
        raise InputError("Choose at least one algorithm.")
    values = {
        f"{name}.{key}": value for name in names for key, value in forms.read_form_values(f"{preset}-{name}").items()
    }
    if bool(sweep[0]) != bool(sweep[1]):
        raise InputError("A sweep needs both a setting and its values. Fill in or clear both under “Sweep a setting”.")
    if sweep[0]:
        values[sweep[0]] = [value.strip() for value in sweep[1].split(",")]
    plan = asdict(planning.make_plan(names, preset, values, surrogates=None if surrogates == "" else surrogates))
    if source == "simulated":
        simulation = Simulation.resolve(forms.read_form_values("simulation")).model_dump()
        return submit(compare_simulations, "Comparison", simulation=simulation, plan=plan)
    if not (scans := pickers.resolve_scan_ids(scans)):
        raise InputError("Add scans on the Scans page first, or compare on known answers.")
    return submit(compare_scans, "Comparison", scan_ids=scans, plan=plan)
