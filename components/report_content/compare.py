"""A comparison's slides, report and exports."""

from functools import partial
from pathlib import Path

from boldtile.components.figures.compare.catalogue import get_comparison_tone, list_charts
from boldtile.components.figures.compare.ranges import Summary
from boldtile.components.report_content.model import ContentOptions, Download, Figure, ReportContent, Slide
from boldtile.engine import algorithms
from boldtile.engine.analyses.common.pipeline import STUDY
from boldtile.engine.analyses.compare.fair import STATES, WINNER_ALPHA
from boldtile.engine.analyses.compare.persistence import read_plan, read_summary
from boldtile.engine.analyses.compare.plan import Plan
from boldtile.engine.analyses.compare.summary import list_sentences
from boldtile.engine.analyses.compare.tables import list_tables, stream_biclusters_tsv
from boldtile.engine.analyses.compare.task import CANDIDATE_COUNT, RESPONSE_SECONDS
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Note, Step
from boldtile.engine.evaluation.task.design import DELAY

WIDTH = 900
SLIDE_TEXTS = {
    "task": (
        "Which method follows the task?",
        "No method was told when the task changed. The further right a dot is, the better that method's timing "
        "matches the task: 0 is chance, and 1 is a perfect match.",
    ),
    "size": (
        "Small patterns look tidy by chance",
        "Each line shows how untidy a method's patterns are, from small to large. Grey is what it finds in noise, so "
        "where a line stays in the grey, tidiness alone proves nothing.",
    ),
    "known": (
        "Do they find what we hid?",
        "Patterns were hidden in simulated scans. A good method's recovery stays near 1 as the noise grows.",
    ),
}
"""The non-technical title and caption of the charts that are presented by default."""


def _describe_methods(plan: Plan, summary: Summary) -> list[Step]:
    entries, scans = format_count(len(plan.entries), "algorithm"), format_count(len(summary["scans"]), "scan")
    steps = [Step(f"{entries} and variants were run on {scans}.")]
    for entry in plan.entries:
        algorithm = algorithms.get_algorithm(entry.algorithm)
        steps.append(Step(algorithm.describe(plan.get_run_settings(entry).resolve_parameters()), algorithm.references))
    pooling = "Biclusters were pooled over scans, and scored by VAR, MSR, SMSR and virtual error."
    steps.append(Step(pooling, (STUDY,)))
    if plan.surrogates:
        text = (
            f"Each search was repeated on up to {plan.surrogates} phase surrogates under each of two nulls. An "
            "algorithm was recommended only if the best score of all algorithms beat a null at p ≤ "
            f"{WINNER_ALPHA}, combined over scans by Fisher's method."
        ) + " The test for states counted as a third null." * (STATES in summary["verdict"].get("p", ()))
        steps.append(Step(text))
    if summary.get("task"):
        text = (
            f"Events were delayed by {DELAY:g} s and widened to at least {RESPONSE_SECONDS:g} s. Each condition, and "
            "the baseline, was matched to the bicluster whose volumes had the largest absolute Matthews correlation "
            f"with it, among a run's {CANDIDATE_COUNT} best distinct ones of each kind. Agreement with the task was "
            "the mean of these correlations, with the conditions weighted by their volumes and the baseline as much "
            "as all of them, rescaled so that randomly moved biclusters scored 0 on average and a perfect match 1."
        )
        steps.append(Step(text))
    return steps


def build_content(directory: Path, options: ContentOptions) -> ReportContent:
    summary, (plan, subjects, _) = read_summary(directory), read_plan(directory)
    sentence = summary["verdict"]["sentence"]
    if not options.names:
        summary["scans"] = [f"Scan {i + 1}" for i in range(len(subjects))]
    charts = list_charts(directory, summary)
    title = "Which method suits this data?"
    verdict = "Beyond chance" if summary["verdict"]["winner"] else "No method is recommended"
    overview = Slide("overview", title, sentence, verdict, get_comparison_tone(summary), chart=charts["findings"].make)
    slides, figures = [overview], []
    for key, chart in charts.items():
        size = WIDTH, chart.make()["layout"].get("height", 120)
        figures.append(Figure(key, chart.title, chart.make, chart.caption, size))
        if key != "findings":
            texts = SLIDE_TEXTS.get(key, (chart.title, chart.caption))
            slides.append(Slide(key, *texts, chart=chart.make, shown=key in SLIDE_TEXTS, chart_width=WIDTH))
    return ReportContent(
        "Algorithms compared",
        format_list(summary["scans"], 20),
        " ".join(list_sentences(summary)),
        slides,
        figures,
        list_tables(directory),
        [Download("biclusters.tsv", "Every bicluster's numbers", partial(stream_biclusters_tsv, directory))],
        _describe_methods(plan, summary),
        [Note(text, "warning") for text in summary["notes"]],
        simulated=all(subject.truth is not None for subject in subjects),
    )
