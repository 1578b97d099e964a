"""The read-only settings of a stored analysis, shown above its result."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from dash import html

from boldtile.components.widgets.forms import AUTO
from boldtile.engine.core.parameters import Parameters


class SettingRow(NamedTuple):
    title: str
    value: str
    is_in_summary: bool = True


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return AUTO if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def describe_parameters(
    model: type[Parameters], values: Mapping[str, Any], preset: str = "default"
) -> Iterator[SettingRow]:
    """Yield a row for each parameter of `model` in `values`. The summary has those that differ from `preset`."""
    for declaration in model.get_declarations():
        if declaration.name in values:
            value = values[declaration.name]
            yield SettingRow(declaration.title, _format_value(value), value != getattr(declaration, preset))


def render_settings(rows: Iterable[SettingRow]) -> html.Details:
    rows = [row for row in rows if row.value]
    summary = " · ".join(f"{row.title}: {row.value}" for row in rows if row.is_in_summary)
    entries = [html.Div([html.Dt(row.title), html.Dd(row.value)]) for row in rows]
    heading = html.Summary([html.Strong("Settings of this result"), summary])
    return html.Details([heading, html.Dl(entries)], className="stored-settings")
