"""The Modules tab: the module list, and the selected module's regions, times, per-scan measures and significance."""

from functools import partial
from typing import Any

import dash_ag_grid as dag
import dash_mantine_components as dmc
from dash import html

from boldtile.components.figures.group import evidence, raster, regions
from boldtile.components.pages.group.parts import render_caption, render_chart, render_empty_tab, render_region_values
from boldtile.components.server.access import get_space
from boldtile.components.widgets import common
from boldtile.engine.analyses.common.p_values import format_p
from boldtile.engine.analyses.group import formatting
from boldtile.engine.analyses.group.formatting import Document
from boldtile.engine.analyses.group.significance import VERDICTS
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Region
from boldtile.engine.export import region_descriptions
from boldtile.engine.export.anatomy import load_anatomy
from boldtile.engine.workspace.store import Item

HINT = "A module is a core of regions that act together in several scans, each with its own times and extra regions."


def _render_option(result: Document, index: int, anatomy: tuple[Region, ...]) -> list[html.Span]:
    module = result["modules"][index]
    label, explanation = VERDICTS[module["verdict"]]
    facts = [f"in {len(module['scans']):,} of {len(result['scans']):,} scans"]
    facts += ["going quiet"] if module.get("quiet") else []
    facts += [f"during {module['task']['condition']}"] if formatting.format_condition(module) else []
    core = [anatomy[row] for row in module["rows"]]
    location = region_descriptions.describe_location(core) or format_list((region.name for region in core), 4)
    return [
        html.Strong(f"Module {index + 1}"),
        html.Span(label, className=f"group-verdict {module['verdict']}", title=explanation),
        html.Span(f"{format_count(len(core), 'region')} ({location}), {', '.join(facts)}", className="muted"),
    ]


def render_modules_tab(item: Item, result: Document, selected: str | None = None) -> list[Any]:
    if not result["modules"]:
        advice = "No set of regions matches biclusters in enough scans. Try fewer scans a module, or another algorithm."
        return render_empty_tab("Nothing recurs", advice)
    anatomy = load_anatomy(item.directory)[0]
    options = [dmc.RadioCard(_render_option(result, k, anatomy), value=str(k)) for k in range(len(result["modules"]))]
    value = selected if selected in [option.value for option in options] else "0"
    radios = dmc.RadioGroup(options, id="group-module", value=value, label="Modules", classNames={"label": "unseen"})
    return [
        common.make_card("Modules", radios, html.Div(id="group-core"), hint=HINT),
        common.make_card("How often each region joins", html.Div(id="group-place")),
        html.Div(id="group-module-parts"),
    ]


def render_core(item: Item, result: Document, index: int) -> html.P:
    anatomy = load_anatomy(item.directory)[0]
    lines = region_descriptions.list_full_names([anatomy[row] for row in result["modules"][index]["rows"]], 16)
    return html.P([html.Strong(f"The core of module {index + 1}: "), "; ".join(lines)], className="caption")


def render_regions(item: Item, result: Document, index: int) -> Any:
    overlay = regions.make_frequency_overlay(result["modules"][index])
    plot_bars = partial(regions.plot_frequencies, result, index)
    return render_region_values(item, overlay, plot_bars, "How often each region joins")


def _render_scan_grid(result: Document, module: Document, with_links: bool) -> dag.AgGrid:
    best = {entry["scan"]: entry for entry in module["occurrences"] if entry["best"]}
    unit = formatting.get_units(result)
    rows = [
        {
            "scan": result["scans"][k]["name"],
            "query": raster.format_query(result, best[k]) if with_links and k in best else "",
            "rate": round(module["rate"][k], 2),
            "duration": module["duration"][k] and round(module["duration"][k], 1),
            "share": round(100 * module["share"][k], 1),
            "extra": format_list((result["regions"][row] for row in best[k]["extra_rows"]), 12) if k in best else "",
        }
        for k in raster.order_scans(result, module)
    ]
    titles = {"rate": "Rate", "duration": "Mean duration", "share": "Share of the scan"}
    numeric = {"type": "numericColumn", "cellDataType": "number", "flex": 1}
    columns = [
        {"field": "scan", "headerName": "Scan", "cellRenderer": "GroupScan", "flex": 1.4},
        *({"field": key, "headerName": f"{title} ({unit[key]})", **numeric} for key, title in titles.items()),
        {"field": "extra", "headerName": "Its extra regions", "tooltipField": "extra", "flex": 2},
    ]
    return dag.AgGrid(
        id="group-grid",
        columnDefs=columns,
        rowData=rows,
        className=common.GRID_THEME,
        dashGridOptions={"rowHeight": 26, "headerHeight": 30, "suppressMovableColumns": True},
        style={"height": 34 + 26 * min(len(rows), 12)},
    )


def _render_conditions(module: Document) -> Any:
    if not (task := module["task"]):
        return None
    rows = [(name, f"{share:.0%}", f"{task['expected'][name]:.0%}") for name, share in task["share"].items()]
    fallback = f"It falls in no condition more than by chance ({format_p(task['p'])})."
    caption = render_caption(formatting.format_condition(module) or fallback)
    return common.make_card("In the task", caption, common.make_table(["Condition", "Its time", "By chance"], rows))


def render_details(item: Item, result: Document, index: int) -> list[Any]:
    module, with_links = result["modules"][index], item.owner == get_space().user
    figure, null_figure = raster.plot_raster(result, index, with_links), evidence.plot_null_scores(result, index)
    raster_chart = render_chart("raster", figure, "When each scan shows it", raster.compute_height(result))
    null_chart = render_chart("chance", null_figure, "The module's score beside chance", 150)
    task, explanation = _render_conditions(module), render_caption(VERDICTS[module["verdict"]][1])
    tools = html.Span("Click a bar to open it in Explore", className="muted") if with_links else None
    hint = "Each dot is the best module of a group in which nothing recurs, found by the same search."
    return [
        common.make_card(f"When each scan shows module {index + 1}", raster_chart, tools=tools, className="wide"),
        common.make_card("Against chance", explanation, null_chart, hint=hint, className="" if task else "wide"),
        task,
        common.make_card("In each scan", _render_scan_grid(result, module, with_links), className="wide"),
    ]
