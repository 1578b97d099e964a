"""The layout of the Explore page. Its scripts locate their elements by class name."""

import json
from typing import Any

import dash
from dash import Input, Output, callback, dcc, html

from boldtile.components import brain, export
from boldtile.components.figures import marks, style
from boldtile.components.icons import make_icon
from boldtile.components.pages.explore import controls
from boldtile.components.server.access import get_space
from boldtile.components.widgets import common
from boldtile.components.widgets.job_panel import submit
from boldtile.engine.analyses.common.pipeline import RunSettings, load_settings
from boldtile.engine.tasks import examples

dash.register_page(__name__, path="/", title="Explore · boldtile")

VIEWS = {
    "": ("Heatmap", "Every region's signal over time. Click a cell to list what holds it; drag to zoom."),
    "states": ("States", "When each state holds, and how its connectivity differs, here and on the brain."),
    "timeline": ("Timeline", "When each listed bicluster happens."),
    "regions": ("Regions", "How often each region takes part in the listed biclusters, here and on the brain."),
    "graph": ("Graph", "Regions and windows of time, joined by a dozen of the listed biclusters."),
    "chance": ("Chance", "The scores beside the best that the same search finds in surrogate scans."),
}
PANELS = {
    "courses": (
        "Time courses",
        "The thick line is the pattern that the regions share, and the shading is the window. Thin lines are single "
        "regions, turned over if they move the opposite way; when they are many, a band holds 80% of them.",
    ),
    "response": (
        "Response",
        "The network's mean signal, with the volumes in which it is high marked below. With events: the response that "
        "the task model fits, and the mean signal around the onsets with its 95% confidence interval over events.",
    ),
    "state": (
        "Connectivity and dynamics",
        "Δr is the correlation between two regions in this state, minus that in the other volumes: red is stronger. "
        "Occupancy is a state's share of the scan, and dwell time the mean length of a visit. Switches count the "
        "transitions from each row's state to each column's. An empty state has too few volumes to be described.",
    ),
}
"""The title and help text of the lower card, which depend on the kind of the selection."""
SHORTCUTS = "Arrow keys step through the list. P or Shift-click pins a bicluster, G gathers its rows, Escape clears."


def _make_button(text: Any, className: str = "tool", tooltip: str | None = None, **data: str) -> html.Button:
    """In `data`, `set` is a query string to merge into the URL, and `toggle` a query key to switch."""
    attributes = {f"data-{key}": value for key, value in data.items()}
    return html.Button(text, type="button", className=className, title=tooltip, **attributes)


def _make_menu(name: str, icon_name: str, text: str, *content: Any, **props: Any) -> html.Details:
    summary = html.Summary([make_icon(icon_name, 14), html.Span(text, className="label")], className="tool")
    return html.Details([summary, html.Div(list(content), className="sheet")], className=f"menu {name}-menu", **props)


def _make_plot(label: str) -> html.Div:
    return html.Div(className="plot", role="img", **{"aria-label": label})


def _make_heatmap() -> html.Div:
    parts = [_make_plot("Heatmap of regions over time"), html.Canvas(), html.Div(className="tip", hidden=True)]
    return html.Div(parts, className="heatmap")


def _make_header() -> html.Div:
    label = html.Span("Example: not a person", className="example-label", hidden=True)
    title = [html.H1(), label, html.Span(className="settings-shown"), html.Label(className="noise")]
    test = html.Button(id="explore-test", type="button", className="text-button", hidden=True)
    truncation_notice = html.Button("Search cut short: see why", type="button", className="cut-short", hidden=True)
    conclusion = [html.P(className="summary", role="status"), test, truncation_notice]
    tools = [
        html.Div(id="explore-share"),
        _make_menu("notes", "info", "Notes", html.Ul(className="notes", tabIndex=0), hidden=True),
        _make_menu("history", "history", "History", html.Ul()),
        html.Div(export.make_menu("run", "", id="explore-export"), className="needs-run"),
        html.A([make_icon("present", 14), "Present"], className="tool present needs-run"),
    ]
    rows = {"title": title, "tools": tools, "conclusion": conclusion}
    return html.Div([html.Div(children, className=name) for name, children in rows.items()], className="head")


def _make_list_card() -> html.Section:
    def make_column(key: str, title: str, tooltip: str, largest_first: bool = False) -> html.Th:
        data = {"data-sort": key} | ({"data-largest-first": ""} if largest_first else {})
        return html.Th(html.Button(title, type="button"), scope="col", title=tooltip, **data)

    def make_pager_button(name: str, side: str) -> html.Button:
        label = {"aria-label": f"{name.title()} page"}
        return html.Button(make_icon(side), type="button", className=f"tool {name}", **label)

    columns = [
        make_column("rank", "#", "The algorithm's own order, best first"),
        make_column("rows", "Regions", "How many regions it holds", True),
        make_column(
            "start",
            "When",
            "From its first volume to its last; a state's number; how much of the scan an activation is high",
        ),
        make_column("metric", "Score", "", True),
        make_column("verdict", "Verdict", "What the tests against chance say", True),
    ]
    table = html.Table([html.Thead(html.Tr(columns)), html.Tbody()], role="grid", **{"aria-label": "Biclusters"})
    pager = [make_pager_button("previous", "left"), html.Span(className="place"), make_pager_button("next", "right")]
    clear = _make_button("Clear all", "text-button clear")
    filters = _make_menu("filter", "filter", "Filter", html.Div(className="form"), clear)
    return common.make_card(
        ["Biclusters", html.Span(className="count")],
        html.Div(className="lookups"),
        html.Div([table, html.P(className="nothing")], className="rows", tabIndex=0),
        html.Div(pager, className="pager", hidden=True),
        tools=html.Div(filters, className="needs-run"),
        hint=f"A bicluster is a set of regions that act together over a set of volumes. {SHORTCUTS}",
        className="list",
    )


def _make_main_card() -> html.Section:
    tabs = [_make_button(title, "", tooltip, set=f"view={view}") for view, (title, tooltip) in VIEWS.items()]
    tools = [
        _make_button("Zoom out", "tool unzoom", set="volumes=&lines="),
        _make_button("Gather rows", "tool needs-run", "Bring the selected regions to the top (G)", toggle="gather"),
    ]
    tab_group = html.Div(tabs, className="tabs", role="group", **{"aria-label": "View"})
    head = [tab_group, html.Div(tools, className="card-tools")]
    chart = html.Div([_make_plot("Chart of the listed biclusters"), html.Canvas()], className="chart")
    body = html.Div([_make_heatmap(), chart], className="card-body")
    return html.Section([html.Div(head, className="card-head"), body], className="card main")


def _make_result_cards() -> list[Any]:
    range_toggle = _make_button("Whole scan", "tool needs-run whole-scan", toggle="whole")
    pin = _make_button([make_icon("pin", 14), "Pin"], "tool pin-button", "Keep it in view while you select others (P)")
    attributes = {"data-set": "beside=", "aria-label": "Close the run beside"}
    close = html.Button(make_icon("close"), className="tool", **attributes)
    titles = [
        html.Span([title, common.make_help_tip(hint)], className=f"panel-title {name}-title")
        for name, (title, hint) in PANELS.items()
    ]
    match = html.P([html.Span(className="match"), " ", html.Span(className="summary")], tabIndex=0)
    courses = _make_plot("Chart of the selection")
    second_title = html.Span("Second run", className="title")
    return [
        _make_main_card(),
        common.make_card(titles, courses, tools=range_toggle, className="courses"),
        common.make_card(None, brain.make_viewer("explore-brain"), className="anatomy", **{"aria-label": "Brain"}),
        common.make_card("Selection", tools=pin, className="details"),
        common.make_card(second_title, match, _make_heatmap(), tools=close, className="beside"),
    ]


def _get_initial_item(run: str | None, scan: str | None, job: str | None) -> dict[str, str]:
    """Return the item in the URL, else the user's newest run, else the example or the job that creates it."""
    workspace = get_space()
    if run or scan:
        kind = "run" if run else "scan"
        return {kind: workspace.get_item(kind, run or scan or "").id}
    if job:
        return {"job": job}
    newest = next((item.id for item in workspace.list_items("run", shared=False)), None)
    run = newest or examples.find_example(workspace)
    return {"run": run} if run else {"job": submit(examples.run_example, "The example")}


def _get_initial_settings(run: str | None, job: str | None) -> RunSettings:
    """Return the settings of `job` if it has any, else those of `run`, else the defaults."""
    if job and (submitted := get_space().get_owned_item("job", job).meta["payload"].get("settings")):
        return RunSettings(**submitted)
    return load_settings(get_space().get_item("run", run).directory) if run else RunSettings()


def _make_welcome() -> html.Div:
    text = "Drop a 4D NIfTI image or a table of time series anywhere on this page."
    working = html.Span("A result will appear here in a moment.", className="working")
    return common.make_empty_state("Find which brain regions act together, and when", text, working)


def layout(run: str | None = None, scan: str | None = None, job: str | None = None, **_: Any) -> html.Div:
    job = job if job and get_space().find_item("job", job) else None
    start = _get_initial_item(run, scan, job)
    settings = _get_initial_settings(start.get("run"), job)
    retry = _make_button("Try again", "tool retry")
    failure = common.make_empty_state("This cannot be shown", "", retry, symbol="warning")
    parts = [
        html.Div([controls.layout(settings, start.get("job", job)), _make_list_card()], className="side"),
        html.Div([_make_header(), *_make_result_cards()], className="stage"),
        html.Div(_make_welcome() if "job" in start else None, className="waiting"),
        html.Div(failure, className="failure", role="alert"),
        dcc.Store("explore-opened"),
        dcc.Store("explore-recalled"),
    ]
    data = {"start": start, "plot-config": style.CONFIG, "pin-colours": marks.PIN_COLOURS}
    attributes = {f"data-{name}": json.dumps(value) for name, value in data.items()}
    return html.Div(parts, id="explore", className="first" if "job" in start else "", **attributes)


@callback(Output("explore-share", "children"), Input("explore-opened", "data"), prevent_initial_call=True)
def show_share_control(opened: dict[str, str]) -> Any:
    return common.make_share_control(get_space().get_item("run", opened["run"])) if opened.get("run") else None
