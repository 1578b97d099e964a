"""A group analysis' slides, report and exports."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from boldtile.components.figures.group import evidence, raster, regions, relations
from boldtile.components.report_content.model import Brain, ContentOptions, Download, Figure, ReportContent, Slide
from boldtile.engine.analyses.group import formatting, methods, persistence
from boldtile.engine.analyses.group.formatting import BASELINES, Document
from boldtile.engine.analyses.group.significance import VERDICTS
from boldtile.engine.analyses.group.tables import list_tables
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Region
from boldtile.engine.evaluation.verdicts import ALPHA
from boldtile.engine.export import images, region_descriptions
from boldtile.engine.export.anatomy import load_anatomy

DEFAULT_MODULE_SLIDES = 3
"""The number of modules that are presented by default."""
MAX_MODULES = 8


def _anonymise(result: Document) -> Document:
    scans = [scan | dict.fromkeys(("name", "subject"), f"Scan {k + 1}") for k, scan in enumerate(result["scans"])]
    return {**result, "scans": scans}


def _get_verdict_fields(verdict: str) -> dict[str, Any]:
    return {"verdict": VERDICTS[verdict][0], "tone": "chance" if verdict == "untested" else verdict}


def _build_overview(result: Document, has_anatomy: bool) -> Iterator[Slide]:
    title, sentence, modules = "What do these scans share?", formatting.format_recurrence(result), result["modules"]
    details = ["A module is a group of regions that act together for a while, in many scans, each at its own time."]
    details += formatting.format_quiet_modules(result)
    if not modules:
        yield Slide("overview", title, sentence, "Nothing recurs", details=details)
        return
    verdict = _get_verdict_fields(modules[0]["verdict"])
    findings = [k for k, module in enumerate(modules) if module["significant"]]
    chart = partial(evidence.plot_null_scores, result, 0) if result["null"]["overlap"] else None
    brain = Brain(regions.make_core_overlay(result, findings)) if has_anatomy and findings else None
    yield Slide("overview", title, sentence, details=details, brain=brain, chart=None if brain else chart, **verdict)
    if brain:
        text = "Each dot is the best that the same search finds when nothing recurs. The line is the strongest module."
        yield Slide("chance", "Could it be chance?", text, chart=chart, shown=False, **verdict)


def _build_module_slides(result: Document, anatomy: Sequence[Region], has_anatomy: bool) -> Iterator[Slide]:
    any_finding = formatting.get_overall_tone(result) == "finding"
    for k, module in enumerate(result["modules"][:MAX_MODULES]):
        core = [anatomy[row] for row in module["rows"]]
        shown = (k < DEFAULT_MODULE_SLIDES and module["significant"]) or (k == 0 and not any_finding)
        fields: dict[str, Any] = _get_verdict_fields(module["verdict"]) | {"shown": shown}
        location = f", {area}," if (area := region_descriptions.describe_location(core)) else ""
        key, title = f"module-{k + 1}", f"Module {k + 1}: {region_descriptions.format_heading(core)}"
        activity, scans = formatting.format_activity(module), f"{len(module['scans']):,} of {len(result['scans']):,}"
        text = f"{format_count(len(core), 'region')}{location} {activity} for a while in {scans} scans."
        brain = Brain(regions.make_frequency_overlay(module)) if has_anatomy else None
        bars = None if has_anatomy else partial(regions.plot_frequencies, result, k)
        details = region_descriptions.list_full_names(core)
        yield Slide(key, title, text, details=details, brain=brain, chart=bars, **fields)
        text = f"Each line is a scan; each bar, a time when these regions {activity}. "
        text += formatting.format_condition(module, False)
        chart = partial(raster.plot_raster, result, k)
        yield Slide(f"{key}-when", f"When module {k + 1} appears", text.strip(), chart=chart, **fields)


def _build_test_slide(key: str, title: str, sentence: str, p: float, **fields: Any) -> Slide:
    if p <= ALPHA:
        return Slide(key, title, sentence, "Beyond chance", "finding", **fields)
    return Slide(key, title, sentence, "Could be chance", **fields)


def _build_variable_slides(result: Document, has_anatomy: bool) -> Iterator[Slide]:
    for i, column in enumerate(formatting.get_variables(result)):
        if best := formatting.find_strongest(result, column):
            title, text = f"Modules and {column}", f"{formatting.format_relation(result, best)}."
            details = ["Each dot is a scan.", f"({formatting.format_correlation(best)})"]
            key, chart = f"relation-{i + 1}", partial(relations.plot_strongest, result, column)
            yield _build_test_slide(key, title, text, best["p_corrected"], details=details, chart=chart)
    if metrics := result["classification"]:
        first, second = result["design"]["predict"]["levels"]
        auc, p = metrics["auc"], metrics["p"]
        text = f"Given one new scan from each group, modules pick the right one {auc:.0%} of the time. "
        text += "Guessing gives 50%."
        details = [f"{label.capitalize()}: {metrics['baselines'][k]['auc']:.0%}" for k, label in BASELINES.items()]
        title, chart = f"Can modules tell {first} from {second}?", partial(evidence.plot_roc, result)
        details.append(formatting.compare_baselines(metrics))
        yield _build_test_slide("classification", title, text, p, details=details, chart=chart)
        if has_anatomy:
            text = f"Modules on the red regions speak for {first}; those on the blue ones for {second}."
            brain = Brain(regions.make_weight_overlay(result))
            yield _build_test_slide("informative", "What tells them apart", text, p, brain=brain, shown=p <= ALPHA)


def _build_figures(result: Document, has_anatomy: bool) -> Iterator[Figure]:
    for k, module in enumerate(result["modules"][:MAX_MODULES]):
        key, title = f"module-{k + 1}", f"Module {k + 1}"
        bars = partial(regions.plot_frequencies, result, k)
        joins = partial(Brain, regions.make_frequency_overlay(module)) if has_anatomy else bars
        yield Figure(f"{key}-regions", f"{title}: how often each region joins", joins, VERDICTS[module["verdict"]][1])
        chart, caption = partial(raster.plot_raster, result, k), formatting.format_condition(module)
        size = 720, raster.compute_height(result)
        yield Figure(f"{key}-raster", f"{title}: when each scan shows it", chart, caption, size)
        if result["null"]["overlap"] and k == 0:
            caption = "Each dot is the best module of a group in which nothing recurs."
            chart = partial(evidence.plot_null_scores, result, k)
            yield Figure("chance", f"{title} against chance", chart, caption, (720, 180))
    for i, column in enumerate(formatting.get_variables(result) if result["statistics"] else ()):
        chart = partial(relations.plot_correlations, result, column)
        caption, size = formatting.format_association(result, column), (720, relations.compute_height(result, column))
        yield Figure(f"relation-{i + 1}", f"Modules and {column}", chart, caption, size)
    if result["classification"]:
        caption, bars = formatting.format_classification(result), partial(regions.plot_weights, result)
        yield Figure("roc", "ROC curve", partial(evidence.plot_roc, result), caption, (520, 460))
        weights = partial(Brain, regions.make_weight_overlay(result)) if has_anatomy else bars
        yield Figure("informative", "What the classifier leans on", weights, "Each region's mean weight over folds.")


def build_content(directory: Path, options: ContentOptions) -> ReportContent:
    result, (anatomy, atlas) = persistence.read_result(directory), load_anatomy(directory)
    visible = result if options.names else _anonymise(result)
    has_anatomy, maps = any(region.id or region.xyz for region in anatomy), []
    for k, module in enumerate(result["modules"] if images.can_map(anatomy, atlas) else (), 1):
        make_map = partial(images.encode_region_map, anatomy, atlas, dict(enumerate(module["joins"])))
        maps.append(Download(f"module-{k}.nii.gz", f"Module {k}: how often each region joins", make_map))
    slides = [*_build_overview(visible, has_anatomy), *_build_module_slides(visible, anatomy, has_anatomy)]
    method_steps = methods.describe_methods(result, persistence.read_settings(directory))
    return ReportContent(
        "What recurs across scans",
        format_list((scan["name"] for scan in visible["scans"]), 6),
        " ".join(result["summary"]),
        [*slides, *_build_variable_slides(visible, has_anatomy)],
        list(_build_figures(visible, has_anatomy)),
        list_tables(visible),
        maps,
        [*persistence.list_reading_steps(result), *method_steps],
        persistence.list_notes(result),
        result["simulated"],
    )
