"""Form controls generated from parameter declarations."""

from collections.abc import Collection, Mapping
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, State, ctx, html

from boldtile.components.widgets.common import make_help_tip
from boldtile.engine.core.parameters import Declaration, Parameters

AUTO = "auto"
# Without a portal, so that selecting an option is not a click outside the popover that contains the form.
_SELECT_PROPS = {"allowDeselect": False, "comboboxProps": {"withinPortal": False}}


def make_control(form: str, declaration: Declaration, value: Any) -> html.Div:
    """Return the labelled row that edits the parameter `declaration`."""
    props = {"id": {"form": form, "name": declaration.name}, "size": "xs", "aria-label": declaration.title}
    placeholder = AUTO * declaration.optional
    if declaration.type is bool and not declaration.optional:
        options = [{"value": "false", "label": "Off"}, {"value": "true", "label": "On"}]
        field = dmc.SegmentedControl(data=options, value=str(value in (True, "true")).lower(), fullWidth=True, **props)
    elif declaration.choices or declaration.type is bool:
        choices = [AUTO] * declaration.optional + [str(choice) for choice in declaration.choices or (False, True)]
        field = dmc.Select(data=choices, value=AUTO if value in (None, "") else str(value), **_SELECT_PROPS, **props)
    elif declaration.type in (int, float):
        number_props = {"allowDecimal": declaration.type is float, "hideControls": True, **props}
        field = dmc.NumberInput(value="" if value is None else value, placeholder=placeholder, **number_props)
    else:
        field = dmc.TextInput(value=value or "", placeholder=placeholder, **props)
    return make_row(declaration.title, f"{declaration.help} ({declaration.name}: {declaration.allowed_values})", field)


def make_row(title: str, help_text: str, field: Any) -> html.Div:
    return html.Div([html.Span([title, make_help_tip(help_text)], className="field-label"), field], className="field")


def make_parameter_form(
    form: str,
    model: type[Parameters],
    values: Mapping[str, Any] | None = None,
    preset: str = "default",
    exclude: Collection[str] = (),
) -> html.Div:
    """Return a row per parameter, filled from `values` or else `preset`. Advanced parameters are collapsed."""
    rows: dict[bool, list[html.Div]] = {False: [], True: []}
    for spec in model.get_declarations():
        if spec.name not in exclude:
            rows[spec.advanced].append(make_control(form, spec, (values or {}).get(spec.name, getattr(spec, preset))))
    advanced = html.Details([html.Summary("More settings"), *rows[True]]) if rows[True] else None
    return html.Div([*rows[False], advanced], className="form")


def make_form_state(form: Any) -> State:
    """Return the callback `State` that `read_form_values` reads. `form=ALL` matches every form."""
    return State({"form": form, "name": ALL}, "value")


def read_form_values(form: str) -> dict[str, Any]:
    """Return the entered values by parameter name, for `Parameters.resolve`."""
    groups = [group for group in (*ctx.inputs_list, *ctx.states_list) if isinstance(group, list)]
    fields = (field for group in groups for field in group if field["id"].get("form") == form)
    return {field["id"]["name"]: field.get("value") for field in fields}
