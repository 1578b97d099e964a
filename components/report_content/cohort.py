"""A cohort's slides, report and exports."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from boldtile.components.figures.cohort import clusters, evidence, heatmaps, subjects
from boldtile.components.report_content.model import Brain, ContentOptions, Download, Figure, ReportContent, Slide
from boldtile.engine.analyses.cohort import involvement
from boldtile.engine.analyses.cohort.gaps import ALPHA
from boldtile.engine.analyses.cohort.persistence import StoredCohort, load_analysis
from boldtile.engine.analyses.cohort.tables import Sheet, build_sheets
from boldtile.engine.analyses.cohort.verdict import describe_outcome, describe_power, describe_score
from boldtile.engine.analyses.common.p_values import format_p
from boldtile.engine.analyses.common.tables import Table
from boldtile.engine.core.formatting import format_count
from boldtile.engine.export import region_descriptions
from boldtile.engine.export.anatomy import load_anatomy
from boldtile.engine.export.images import can_map, encode_region_map

MAX_FEATURED = 3
TITLES = {
    "subtypes": ("The cohort falls into subtypes", "Beyond chance"),
    "none": ("No sign of subtypes", "Could be one population"),
    "confounded": ("The groups follow a confound", "No evidence of subtypes"),
    "untested": ("Too few subjects to look for subtypes", "Not tested"),
}
_SIGNIFICANT = {"verdict": "Beyond chance", "tone": "finding"}


def _select_featured(stored: StoredCohort) -> list[int]:
    """Select clusters for slides and figures: those related to the score, or else those that separate the subtypes."""
    tests = stored.result["associations"]
    related = [test["cluster"] for test in tests if clusters.is_related(stored, test["cluster"])]
    ranked = sorted(related, key=lambda g: -abs(tests[g]["r"]))
    return (ranked or stored.list_clusters(0) * subjects.has_subtypes(stored))[:MAX_FEATURED]


def _build_overview(stored: StoredCohort, with_names: bool) -> list[Slide]:
    result, has_subtypes = stored.result, subjects.has_subtypes(stored)
    title, verdict = TITLES[result["verdict"]["state"]]
    is_tested = result["subtype_p"] is not None
    badge: dict[str, Any] = {"verdict": verdict + (f" ({format_p(result['subtype_p'])})" if is_tested else "")}
    badge["tone"] = "finding" if has_subtypes else "chance"
    sentence, noun = result["verdict"]["sentence"], result["noun"]
    details = [f"Each dot is a person; people with similar {noun}s lie close together."]
    details += [] if has_subtypes else describe_power(result)
    chart = partial(evidence.plot_subjects, stored, 0, with_names)
    slides = [Slide("overview", title, sentence, details=details, chart=chart, **badge)]

    title, chart = "Could one population look like this?", partial(evidence.plot_gap, stored)
    sentence = (
        "Any crowd can be cut into groups. Real subtypes leave an empty space between them, so the gaps in "
        "this cohort are set beside those of simulated cohorts which have no subtypes."
    )
    slides.append(Slide("chance", title, sentence, chart=chart, shown=is_tested, **badge))

    sentence = (
        f"A line for each of {len(result['subjects']):,} people, with {noun}s that behave alike side by side. "
        f"Red is higher than usual in the {result['standardised_by']}, and blue is lower."
    )
    chart = partial(heatmaps.plot_matrix, stored, 0, with_names)
    slides.append(Slide("heatmap", f"Everyone's {noun}s", sentence, chart=chart, shown=has_subtypes))

    if result["score"] and len(result["views"][0]["sizes"]) > 1:
        differs = has_subtypes and (result["views"][0]["outcome"]["p"] or 1) <= ALPHA
        group, chart = subjects.get_group_noun(stored), partial(evidence.plot_outcome, stored, 0, with_names)
        sentence = f"The {group}s {'differ' if differs else 'may not differ'} in {result['score']}. "
        sentence += "Each dot is a person, and the score played no part in forming the groups."
        badge = {"verdict": "Could be chance" if has_subtypes else verdict} if not differs else _SIGNIFICANT
        details = [describe_outcome(result, 0)]
        slides.append(Slide("outcome", f"The score in each {group}", sentence, details=details, chart=chart, **badge))
    if result["score"]:
        n_related = sum(clusters.is_related(stored, g) for g in range(len(result["clusters"])))
        badge = _SIGNIFICANT if n_related else {"verdict": "Could be chance"}
        sentence = f"The {noun}s fall into {format_count(len(result['clusters']), 'set')} that behave alike. "
        sentence += f"{n_related or 'None'} of them {'go' if n_related > 1 else 'goes'} with {result['score']} "
        title, chart = f"Do the {noun}s go with the score?", partial(clusters.plot_intervals, stored)
        slides.append(Slide("score", title, sentence + "more than chance would give.", chart=chart, **badge))
    return slides


def _build_cluster_slide(stored: StoredCohort, g: int, shown: bool, with_names: bool) -> Slide:
    cluster, related = stored.result["clusters"][g], clusters.is_related(stored, g)
    regions = [stored.regions[row] for row, _ in involvement.find_top_regions(stored, g, 8)] if stored.regions else []
    sentence = f"{format_count(cluster['size'], stored.result['noun'])} that behave alike"
    location = region_descriptions.describe_location(regions)
    sentence += f", whose most involved regions are {location}." if location else "."
    if related:
        higher = stored.result["associations"][g]["r"] > 0
        sentence += f" The stronger they are, the {'higher' if higher else 'lower'} the score."
    elif len(means := cluster["block_means"]) > 1:
        noun, high, low = subjects.get_group_noun(stored), means.index(max(means)) + 1, means.index(min(means)) + 1
        sentence += f" They are strongest in {noun} {high} and weakest in {noun} {low}."
    heading = region_descriptions.format_heading(regions)
    is_tested = bool(clusters.format_association(stored, g))
    return Slide(
        f"cluster-{g + 1}",
        f"Connections of {heading[0].lower()}{heading[1:]}" if location else f"A set of {stored.result['noun']}s",
        sentence,
        "Related to the score beyond chance" if related else "No relation to the score beyond chance" * is_tested,
        "finding" if related else "chance",
        region_descriptions.list_full_names(regions, 6),
        Brain(clusters.build_overlay(stored, g), "glass") if clusters.has_locations(stored) else None,
        partial(clusters.plot_scatter, stored, g, with_names),
        shown=shown,
        label=f"Cluster {g + 1}",
    )


def _iter_view_figures(stored: StoredCohort, view: int) -> Iterable[Figure]:
    is_multi_view = len(stored.result["views"]) > 1
    key, title = f"-view-{view + 1}" * is_multi_view, f", view {view + 1}" * is_multi_view
    yield Figure(f"subjects{key}", f"The subjects{title}", partial(evidence.plot_subjects, stored, view))
    if stored.result["score"]:
        plot, caption = partial(evidence.plot_outcome, stored, view), describe_outcome(stored.result, view)
        yield Figure(f"outcome{key}", f"The score by {subjects.get_group_noun(stored)}{title}", plot, caption)
    yield Figure(f"sorted{key}", f"Sorted by the model{title}", partial(heatmaps.plot_matrix, stored, view))
    yield Figure(f"own-means{key}", f"Each subject's own means{title}", partial(heatmaps.plot_means, stored, view))
    yield Figure(f"block-means{key}", f"Block means{title}", partial(heatmaps.plot_means, stored, view, True))


def _iter_cluster_figures(stored: StoredCohort, g: int) -> Iterable[Figure]:
    key, title, caption = f"cluster-{g + 1}", f"Cluster {g + 1}", clusters.format_association(stored, g)
    yield Figure(key, f"{title} in each subject", partial(clusters.plot_scatter, stored, g), caption)
    yield Figure(f"{key}-leaders", f"{title}: most involved", partial(clusters.plot_ranking, stored, g))
    if stored.regions:
        yield Figure(f"{key}-networks", f"{title}: network matrix", partial(clusters.plot_networks, stored, g))
    if clusters.has_locations(stored):
        yield Figure(f"{key}-brain", f"{title} on the brain", lambda: Brain(clusters.build_overlay(stored, g), "glass"))


def _iter_figures(stored: StoredCohort, featured: list[int]) -> Iterable[Figure]:
    caption = " ".join(describe_power(stored.result))
    yield Figure("gap", "The gap against chance", partial(evidence.plot_gap, stored), caption)
    yield Figure("original", "As given", partial(heatmaps.plot_matrix, stored, None))
    for view in range(len(stored.result["views"])):
        yield from _iter_view_figures(stored, view)
    if stored.result["score"]:
        caption = f"{describe_score(stored.result)} The 95% intervals hold for all clusters at once."
        yield Figure("score", "Each cluster against the score", partial(clusters.plot_intervals, stored), caption)
    for g in featured:
        yield from _iter_cluster_figures(stored, g)


def _make_table(stored: StoredCohort, key: str, sheet: Sheet) -> Table:
    in_report: Any = key == "confounds" or (key == "excluded" and bool(stored.result["excluded"]))
    if key == "clusters":
        in_report = [name for name in sheet.header if name not in ("p", "unique_variance")]
    return Table(key, sheet.title, sheet.header, lambda: map(list, build_sheets(stored)[key].rows), in_report)


def _make_download(stored: StoredCohort, g: int) -> Download:
    def build_image() -> bytes:
        fractions = involvement.compute_region_fractions(stored, g).tolist()
        return encode_region_map(*load_anatomy(stored.directory), dict(enumerate(fractions)))

    return Download(f"cluster-{g + 1}.nii.gz", f"Cluster {g + 1}'s regions", build_image)


def build_content(directory: Path, options: ContentOptions) -> ReportContent:
    stored = load_analysis(directory)
    result, indices = stored.result, range(len(stored.result["clusters"]))
    featured = list(dict.fromkeys([*(g for g in options.selected if g in indices), *_select_featured(stored)]))
    ordered = dict.fromkeys([*featured, *indices])
    slides = [_build_cluster_slide(stored, g, g in featured, options.names) for g in ordered]
    mapped = featured if can_map(*load_anatomy(directory)) else ()
    return ReportContent(
        "Subtypes in a cohort",
        result["name"],
        " ".join(result["verdict"]["lines"]),
        _build_overview(stored, options.names) + slides,
        list(_iter_figures(stored, featured)),
        [_make_table(stored, key, sheet) for key, sheet in build_sheets(stored).items()],
        [_make_download(stored, g) for g in mapped],
        stored.steps,
        stored.notes,
        result["simulated"],
    )
