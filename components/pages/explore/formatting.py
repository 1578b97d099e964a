"""Text for runs and their metrics."""

import math
from collections.abc import Sequence
from typing import Any

from boldtile.components.figures import marks
from boldtile.engine import algorithms
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.formatting import format_list
from boldtile.engine.core.model import Region, Scan
from boldtile.engine.evaluation.task.links import TaskLink
from boldtile.engine.evaluation.verdicts import Verdict
from boldtile.engine.export import region_descriptions

METRICS = {
    "score": ("Score", "How much better the bicluster explains its cells than chance does (a log-likelihood ratio)."),
    "columns": ("Length", "How long it lasts, over all its volumes."),
    "p": ("p", "The corrected p-value on which its verdict rests. For an activation, that of the task."),
    "p_task": ("p task", "The smallest corrected p-value over the task's conditions and contrasts."),
    "coupling_change": (
        "Δr",
        "A state's change in the mean correlation of its regions. Negative: they are less coupled.",
    ),
    "p_transient": ("p transient", "How often surrogate scans with steady connectivity give one as strong."),
    "p_coupled": ("p coupled", "How often surrogate scans with independent regions give one as strong."),
    "ve_ratio": ("VE ratio", "Virtual error over that of random blocks of this shape. Noise gives low ratios too."),
    "ve": ("VE", "Virtual error: how far the regions are from one shared pattern. It is lower for small blocks."),
    "msr": ("MSR", "Mean squared residue: how far the cells are from a shifted pattern."),
    "smsr": ("SMSR", "Scaling mean squared residue: how far the cells are from a scaled pattern."),
    "var": ("VAR", "The variance of the cells."),
}


def describe_metric(name: str) -> dict[str, str]:
    return {"title": METRICS[name][0], "help": METRICS[name][1]}


def format_metric(scan: Scan, metric: str, number: float) -> str:
    if math.isnan(number):
        return "–"
    if metric == "coupling_change":
        return marks.format_signed(number)
    if metric in ("p", "p_task"):
        return "<0.001" if number < 0.001 else f"{number:.2g}"
    if metric == "columns":
        return f"{round(number * scan.tr, 1):g} s" if scan.tr else f"{number:,} vol."
    return f"{number:,.0f}" if 100 <= abs(number) < 1e7 else f"{number:.3g}" if abs(number) >= 1 else f"{number:.2g}"


def describe_verdict(code: int) -> dict[str, str]:
    category = Verdict(code)
    label = category.clause.capitalize()
    return {"tone": marks.get_tone(category), "short": category.label, "words": label, "help": category.explanation}


def describe_anatomy(regions: Sequence[Region]) -> list[str]:
    """Return a sentence on the regions' location, or none if they spread over many lobes or networks."""
    location = region_descriptions.describe_location(regions)
    return [f"{region_descriptions.to_sentence_case(location)}."] if location else []


def format_link(link: TaskLink | None) -> str:
    """Return a few words on a significant link to the task, or else ""."""
    if not (link and link.is_locked):
        return ""
    return f"during {format_list(link.conditions, 4)}" if link.is_in_condition else link.description


def describe_task(link: TaskLink | None) -> list[str]:
    """Return a sentence on the task, or none if the bicluster was not tested against it."""
    if link is None:
        return []
    p = ("p < 0.001" if link.p < 0.001 else f"p = {link.p:.2g}").replace(" ", "\N{NO-BREAK SPACE}")
    if link.share is None:
        fit = f"r = {link.r:.2f}, corrected {p}"
        return [f"It {link.description} ({fit})." if link.is_locked else f"It follows no condition (best fit: {fit})."]
    if link.is_locked and not link.is_in_condition:
        return [f"Its presence {link.description} (corrected {p})."]
    if not link.is_in_condition:
        return ["It falls in no single condition of the task."]
    caveat = "" if link.is_locked else ", which could be chance"
    return [
        f"{link.share:.0%} of it lies in {format_list(link.conditions or [link.condition], 4)}{caveat} (corrected {p})."
    ]


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _format_setting(setting: Any) -> str:
    return "auto" if setting is None else f"{setting:g}" if isinstance(setting, float) else str(setting).lower()


def format_settings(run: RunSettings) -> str:
    """List the algorithm and each setting that differs from its preset."""
    algorithm, defaults = algorithms.get_algorithm(run.algorithm), RunSettings()
    parts = [algorithm.title] + ["as in the study"] * (run.preset == "study")
    for field in algorithm.parameters.get_declarations():
        if run.values.get(field.name, getattr(field, run.preset)) != getattr(field, run.preset):
            parts.append(f"{field.title.lower()} {_format_setting(run.values[field.name])}")
    for name in ("seed", "surrogates", "keep"):
        if getattr(run, name) != getattr(defaults, name):
            parts.append(f"{name} {'all' if getattr(run, name) is None else getattr(run, name)}")
    if run.contrasts:
        parts.append(f"contrast{'s' * (len(run.contrasts) > 1)} {'; '.join(run.contrasts)}")
    return ", ".join(parts)
