"""The headline, and the Statistics and Classification tabs."""

from functools import partial
from typing import Any

from dash import html

from boldtile.components.figures.group import evidence, regions, relations
from boldtile.components.pages.group.parts import render_caption, render_chart, render_empty_tab, render_region_values
from boldtile.components.widgets import common
from boldtile.engine.analyses.group import formatting
from boldtile.engine.analyses.group.formatting import Document
from boldtile.engine.analyses.group.persistence import list_notes
from boldtile.engine.core.formatting import format_list
from boldtile.engine.evaluation.verdicts import ALPHA
from boldtile.engine.workspace.store import Item

MAX_NOTES = 3


def _select_tone(p: float) -> str:
    return "finding" if p <= ALPHA else "chance"


def render_headline(result: Document, tab: str) -> html.Div:
    sentences = [formatting.format_recurrence(result), *formatting.format_quiet_modules(result)]
    lines = [(" ".join(sentences), formatting.get_overall_tone(result))]
    if tab == "classification" and (metrics := result["classification"]):
        lines = [(formatting.format_classification(result), _select_tone(metrics["p"]))]
    elif tab == "statistics" and result["statistics"]:
        lines = []
        for column in formatting.get_variables(result):
            p = best["p_corrected"] if (best := formatting.find_strongest(result, column)) else 1
            lines.append((formatting.format_association(result, column), _select_tone(p)))
    tone = next((line_tone for _, line_tone in lines if line_tone != "chance"), "chance")
    (first_text, first_tone), *others = lines
    lines = [("Simulated example. " * result["simulated"] + first_text, first_tone), *others]
    parts = [html.P(text, className="" if line_tone == tone else "muted") for text, line_tone in lines]
    sorted_notes = sorted(list_notes(result), key=lambda note: note.level != "warning")
    visible, hidden = sorted_notes[:MAX_NOTES], sorted_notes[MAX_NOTES:]
    parts.append(common.make_note_list(visible) if visible else None)
    summary = html.Summary(f"{len(hidden):,} more notes")
    parts.append(html.Details([summary, common.make_note_list(hidden)]) if hidden else None)
    return html.Div(parts, id="group-verdict", className=f"headline {tone}")


def render_statistics_tab(item: Item, result: Document) -> list[Any]:
    if not result["statistics"]:
        if formatting.get_variables(result):
            return render_empty_tab("No module to test", "No module was found in these scans.")
        advice = "Add a participants table, and choose groups or a score."
        return render_empty_tab("Nothing to relate modules to", advice)
    design, cards = result["design"], []
    covariates = format_list(variable["column"] for variable in [*design["covariates"], design["hold_out"]] if variable)
    for i, column in enumerate(formatting.get_variables(result)):
        height = relations.compute_height(result, column)
        text = f"95% intervals that hold for all modules at once{f', allowing for {covariates}' * bool(covariates)}."
        correlations, strongest = relations.plot_correlations(result, column), relations.plot_strongest(result, column)
        forest = render_chart(f"correlations-{i}", correlations, f"Modules and {column}", height)
        scatter = render_chart(f"closest-{i}", strongest, f"Each scan by {column}", min(height, 360))
        cards += [
            common.make_card(f"Modules and {column}", render_caption(text), forest),
            common.make_card("The closest of them", render_caption("Each dot is a scan, as measured."), scatter),
        ]
    return cards


def _render_model_table(metrics: Document) -> html.Table:
    baselines = {label.capitalize(): metrics["baselines"][name] for name, label in formatting.BASELINES.items()}
    rows = []
    for name, model in {"Modules": metrics, **baselines}.items():
        lead = "{:+.2f} to {:+.2f}".format(*model["lead"]) if "lead" in model else ""
        rows.append((name, f"{model['auc']:.2f}", "{:.2f} to {:.2f}".format(*model["interval"]), lead))
    return common.make_table(["Features", "AUC", "95% interval", "Lead of modules"], rows)


def _render_weight_table(result: Document) -> html.Table:
    metrics, levels = result["classification"], result["design"]["predict"]["levels"]
    ranked = sorted(enumerate(metrics["module_weights"]), key=lambda pair: -abs(pair[1]))
    fold_counts, n_folds = metrics["module_folds"], metrics["n_folds"]
    rows = [
        (f"Module {k + 1}", f"{weight:+.2f}", levels[weight < 0], f"{fold_counts[k]} of {n_folds}")
        for k, weight in ranked[:10]
        if fold_counts[k]
    ]
    return common.make_table(["Module", "Weight", "Speaks for", "Found in folds"], rows)


def render_classification_tab(item: Item, result: Document) -> list[Any]:
    if not (metrics := result["classification"]):
        advice = "Add a participants table, and choose a column with two groups."
        return render_empty_tab("No groups to tell apart", advice)
    site = result["design"]["hold_out"]
    scheme = f"One {site['column']} at a time is held out" if site else f"{metrics['n_folds']} folds of subjects"
    text = f"{scheme}; modules are found anew in each fold's training scans. The band is a 95% interval."
    overlay, roc = regions.make_weight_overlay(result), evidence.plot_roc(result)
    brain = render_region_values(item, overlay, partial(regions.plot_weights, result), "Regions' weights")
    warning = "The classifier is no better than chance, so these weights mean little. " * (metrics["p"] > ALPHA)
    comparison = render_caption(f"{formatting.compare_baselines(metrics)} Motion is {metrics['motion_source']}.")
    region_caption = render_caption(f"{warning}Each region's weight, through its modules.")
    module_caption = render_caption("The mean weight over folds.")
    return [
        common.make_card("ROC curve", render_caption(text), render_chart("roc", roc, "ROC curves", 320)),
        common.make_card("What it leans on", region_caption, brain),
        common.make_card("Beside the baselines", comparison, _render_model_table(metrics)),
        common.make_card("Informative modules", module_caption, _render_weight_table(result)),
    ]
