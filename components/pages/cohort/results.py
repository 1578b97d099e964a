"""The verdict, and the Subtypes, Heatmaps and Clusters tabs."""

from typing import Any

import dash_mantine_components as dmc
from dash import html

from boldtile.components.brain import make_viewer
from boldtile.components.figures.cohort import clusters, evidence, heatmaps, subjects
from boldtile.components.figures.marks import Figure
from boldtile.components.widgets import common, pickers
from boldtile.engine.analyses.cohort import involvement
from boldtile.engine.analyses.cohort.persistence import StoredCohort
from boldtile.engine.analyses.cohort.verdict import describe_outcome, describe_score
from boldtile.engine.analyses.common.p_values import format_p_value
from boldtile.engine.core.formatting import format_count
from boldtile.engine.export.region_descriptions import to_sentence_case

ORDERS = {"sorted": "Sorted by the model", "given": "As given"}


def _make_card(title: str, id: Any, figure: Figure, caption: str = "", height: int = 250, **card: Any) -> html.Section:
    graph = html.Div(common.make_graph(id, figure, title, config={"doubleClick": "autosize"}), style={"height": height})
    return common.make_card(title, html.P(caption, className="caption") if caption else None, graph, **card)


def _make_id(name: str) -> dict[str, str]:
    """Return the id of a chart in which a click on a subject opens their scan."""
    return {"cohort-people": name}


def render_headline(stored: StoredCohort, with_reasons: bool) -> html.Div:
    """Render the verdict's sentence and, if `with_reasons` is set, its other lines."""
    result = stored.result
    sentence, *lines = result["verdict"]["lines"]
    reasons = html.Ul(list(map(html.Li, lines))) if with_reasons else None
    n_warnings = len(result["warnings"])
    notes_label = format_count(n_warnings, "warning") if n_warnings else format_count(len(stored.notes), "note")
    facts = [
        f"{format_count(len(result['subjects']), 'subject')} × {format_count(result['n_features'], result['noun'])}",
        *[format_count(len(result["controls"]), "control")] * bool(result["controls"]),
        *[f"{len(result['excluded']):,} excluded (see Subjects)"] * bool(result["excluded"]),
        *[f"{', '.join(result['regressed'])} regressed out"] * bool(result["regressed"]),
        *[notes_label] * bool(stored.notes),
    ]
    details: Any = html.Div(" · ".join(facts), className="muted")
    if stored.notes:
        notes = common.make_note_list(sorted(stored.notes, key=lambda note: note.level != "warning"))
        details = html.Details([html.Summary(" · ".join(facts), className="muted"), notes], open=0 < n_warnings <= 2)
    children = [html.P("Simulated example. " * result["simulated"] + sentence), reasons, details]
    tone = "finding" if subjects.has_subtypes(stored) else "chance"
    return html.Div(children, id="cohort-verdict", className=f"headline {tone}")


def _render_confounds(stored: StoredCohort, view: int) -> html.Section:
    summary = stored.result["views"][view]
    suffixes = ("", "_unadjusted") if stored.result["regressed"] else ("",)

    def render_cell(row: dict[str, Any], suffix: str) -> Any:
        if row[f"p{suffix}"] is None:
            return "–"
        text = f"{row[f'share{suffix}']:.0%} (p {format_p_value(row[f'p{suffix}'])})"
        return html.Strong(text, className="cohort-follows") if row[f"follows{suffix}"] else text

    rows = [[to_sentence_case(row["name"]), *(render_cell(row, s) for s in suffixes)] for row in summary["confounds"]]
    groups = "These groups" if len(summary["sizes"]) > 1 else "The best split"
    return common.make_card(
        "Confounds",
        html.P("How much of each the groups explain. Bold is beyond chance.", className="caption"),
        common.make_table(["Confound", groups, "With nothing regressed out"][: len(suffixes) + 1], rows),
        hint="Eta squared on ranks, or Cramér's V squared; p by permutation, and bold after Bonferroni's correction.",
        id="cohort-confounds",
    )


def render_subtypes(stored: StoredCohort, view: int) -> list[Any]:
    result = stored.result
    caption = "Similar subjects lie close together." + " Click one to open their scan." * bool(stored.scans)
    hint = "The first two of the five principal components in which gaps are looked for."
    map_card = _make_card("The subjects", _make_id("map"), evidence.plot_subjects(stored, view), caption, hint=hint)

    caption = "Any cohort can be cut into groups; subtypes leave a gap between them."
    hint = "Each simulated cohort is one Gaussian population with exactly this cohort's covariance."
    gap_card = _make_card("Against chance", "cohort-gap", evidence.plot_gap(stored), caption, hint=hint)

    title = f"The score by {subjects.get_group_noun(stored)}"
    caption = describe_outcome(result, view) if result["score"] and len(result["views"][view]["sizes"]) > 1 else ""
    hint = "A dot for each subject, and the mean with its 95% interval."
    score_card = _make_card(title, _make_id("outcome"), evidence.plot_outcome(stored, view), caption, hint=hint)
    return [map_card, gap_card, _render_confounds(stored, view), score_card]


def render_heatmaps(stored: StoredCohort, view: int) -> list[Any]:
    scale = f"In standard deviations of the {stored.result['standardised_by']}."
    caption = f"{scale} Neighbouring columns are averaged: drag to zoom in, and double-click to go back."
    title, matrix = f"Every {stored.result['noun']}", heatmaps.plot_matrix(stored, view)
    tools = html.Div(pickers.make_segmented_control("cohort-order", "Order", ORDERS, "sorted"))
    return [
        _make_card(title, _make_id("heatmap"), matrix, caption, 320, tools=tools, className="wide"),
        _make_card("Reduced: each subject's own mean", _make_id("own"), heatmaps.plot_means(stored, view), height=300),
        _make_card("Reduced: block means", _make_id("blocks"), heatmaps.plot_means(stored, view, True), height=300),
    ]


def render_clusters(stored: StoredCohort, item_id: str) -> list[Any]:
    result = stored.result
    strengths = [abs(test["r"] or 0) for test in result["associations"]] or [0]
    chips = [
        dmc.RadioCard(html.Span(g + 1, className="cohort-related" * clusters.is_related(stored, g)), value=str(g))
        for g in range(len(result["clusters"]))
    ]
    props = {"value": str(strengths.index(max(strengths))), "persistence": item_id, "persistence_type": "session"}
    picker = dmc.RadioGroup(html.Div(chips, className="cohort-chips"), id="cohort-cluster", label="Cluster", **props)
    title, figure = "Each cluster against the score", clusters.plot_intervals(stored)
    caption = describe_score(result) if result["score"] else ""
    hint = "The 95% intervals hold for all clusters at once; p is corrected by permutation. Click one to see it."
    overview = _make_card(title, {"cohort-intervals": "score"}, figure, caption, 170, hint=hint, className="wide")
    choice = html.Div(picker, className="wide cohort-picker")
    return [overview if result["score"] else None, choice, html.Div(id="cohort-cluster-parts")]


def _describe_factor(cluster: dict[str, Any], noun: str) -> str:
    if cluster["correlation"] is None:
        return f"One {noun}."
    return (
        f"{format_count(cluster['size'], noun)}. As one factor: loading {cluster['loading']:.2f}, unique variance "
        f"{cluster['unique_variance']:.2f}, mean correlation {cluster['correlation']:.2f}."
    )


def render_cluster(stored: StoredCohort, item_id: str, g: int) -> list[Any]:
    cluster, noun = stored.result["clusters"][g], stored.result["noun"]
    view_label = f", of view {cluster['view'] + 1}," * (len(stored.result["views"]) > 1)
    related = f" With the score: {relation}." if (relation := clusters.format_association(stored, g)) else ""
    title, caption = f"Cluster {g + 1}{view_label} in each subject", _describe_factor(cluster, noun) + related
    cards = [_make_card(title, _make_id("cluster"), clusters.plot_scatter(stored, g), caption)]
    if clusters.has_locations(stored):
        brain = make_viewer("cohort-brain", "cohort", item_id, clusters.build_overlay(stored, g), "glass")
        cards.append(common.make_card("On the brain", html.Div(brain, className="cohort-brain")))
    elif stored.regions:
        advice = "Choose the atlas that the data were made with, and analyse again."
        empty_state = common.make_empty_state("These regions have no place on the brain", advice)
        cards.append(common.make_card("On the brain", empty_state))
    title = "Most involved regions" if stored.regions else "Most typical features"
    cards.append(_make_card(title, "cohort-leaders", clusters.plot_ranking(stored, g), height=290))
    if stored.regions:
        title = "Between networks" if involvement.has_networks(stored) else "Between regions"
        hint = "The share of the connections between each two that are in this cluster."
        cards.append(_make_card(title, "cohort-networks", clusters.plot_networks(stored, g), height=290, hint=hint))
    return cards
