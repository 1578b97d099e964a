"""A comparison's headline and the cards of each tab."""

from pathlib import Path
from typing import Any

import dash_mantine_components as dmc
from dash import html

from boldtile.components.figures.compare import study
from boldtile.components.figures.compare.catalogue import Chart, get_comparison_tone, list_charts
from boldtile.components.figures.compare.ranges import Summary
from boldtile.components.widgets import common
from boldtile.engine.analyses.compare.digest import METRICS
from boldtile.engine.analyses.compare.summary import list_sentences
from boldtile.engine.core.model import Note

TABS = {"fair": "Fair view", "study": "The study's view", "sweep": "Sweeps", "known": "Known answers"}


def _render_card(chart: Chart, wide: bool = True) -> html.Section:
    figure = chart.make()
    graph = common.make_graph({"compare-chart": chart.key}, figure, chart.title)
    caption = html.P(chart.caption, className="caption")
    body = html.Div(graph, style={"height": figure["layout"].pop("height", 120)})
    return common.make_card(chart.title, caption, body, className="wide" if wide else "")


def _render_table_card(title: str, summary: Summary, measures: dict[str, str], wide: bool) -> html.Section:
    rows = study.tabulate_medians(summary, list(measures))
    table = common.make_table(["Algorithm", "Biclusters", *measures.values()], rows)
    return common.make_card(title, html.P("Median (SD).", className="caption"), table, className="wide" if wide else "")


def render_headline(summary: Summary) -> html.Div:
    notes = common.make_note_list(Note(text, "warning") for text in summary["notes"][:20])
    verdict, *rankings = list_sentences(summary)
    sentences = [html.P(verdict, id="compare-verdict"), *map(html.P, rankings)]
    class_name = f"headline {get_comparison_tone(summary)}"
    return html.Div([*sentences, notes if summary["notes"] else None], className=class_name)


def render_tab(name: str, directory: Path, summary: Summary, k: int) -> list[Any]:
    by_key = list_charts(directory, summary, k)
    if name == "study":
        sizes = _render_table_card("Sizes", summary, {"rows": "Regions", "columns": "Volumes", "area": "Area"}, False)
        caution = "Ranked this way, the smallest biclusters win, and noise scores well. Decide by the fair view."
        pooled = [_render_card(by_key[key]) for key in ("distributions", "families", "top")]
        warning = html.Div(common.make_note_list([Note(caution)]), className="wide")
        return [warning, *pooled, sizes, _render_card(by_key["patterns"], False)]
    if name == "sweep":
        metrics = _render_table_card("Metrics", summary, {metric: metric.upper() for metric in METRICS}, wide=True)
        return [_render_card(by_key["sweep"]), metrics]
    if name == "known":
        if "known" in by_key:
            return [_render_card(by_key["known"])]
        advice = "Choose Known answers on the left to plant patterns in simulated scans."
        return [dmc.Box(common.make_empty_state("These scans have no known answer", advice), className="wide")]
    is_wide = {"task": False, "findings": False, "ratio-and-time": "task" in by_key, "size": True, "agreement": True}
    return [_render_card(by_key[key], wide) for key, wide in is_wide.items() if key in by_key]
