"""Build `result.json` from each scan's biclusters. Shared by the web application and the command line."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson

from boldtile.engine.analyses.group import conditions, formatting, occurrences, significance
from boldtile.engine.analyses.group.classify import classify_groups
from boldtile.engine.analyses.group.design import Design
from boldtile.engine.analyses.group.folds import make_folds
from boldtile.engine.analyses.group.inputs import AlignedScans
from boldtile.engine.analyses.group.modules import Module, find_modules
from boldtile.engine.analyses.group.pool import Pool, select_top_biclusters
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.analyses.group.statistics import compute_statistics
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Biclusters, Note, Result
from boldtile.engine.core.parallel import Progress
from boldtile.engine.core.simulation_labels import are_simulated
from boldtile.engine.evaluation.significance import MIN_SURROGATES
from boldtile.engine.evaluation.verdicts import ALPHA
from boldtile.engine.storage import atomic_files


@dataclass(frozen=True, eq=False)
class SearchedScan:
    """The part of one scan's run that the group analysis uses."""

    top_biclusters: Biclusters
    complete: bool = True
    run: str | None = None
    """The run's id, if it is stored in a workspace."""

    @classmethod
    def from_result(cls, result: Result, settings: GroupSettings, run: str | None = None) -> Self:
        limit = settings.resolve_parameters().per_scan
        return cls(select_top_biclusters(result.biclusters, limit), result.complete, run)


def _collect_notes(
    aligned: AlignedScans, design: Design, searched: Sequence[SearchedScan], settings: GroupSettings
) -> list[Note]:
    members, notes = aligned.members, [*aligned.notes, *design.notes]
    if incomplete := [member.name for member, search in zip(members, searched, strict=True) if not search.complete]:
        text = f"The search was cut short in {format_count(len(incomplete), 'scan')}: {format_list(incomplete, 5)}."
        notes.append(Note(text, "warning"))
    if not occurrences.has_repetition_times(members):
        notes.append(Note("Times are in volumes, since not every scan has a TR."))
    if 0 < settings.surrogates < MIN_SURROGATES:
        text = f"With fewer than {MIN_SURROGATES} surrogates no p-value can reach {ALPHA}, whatever the scans hold."
        notes.append(Note(text, "warning"))
    if (repeats := len(members) - len(set(design.subjects))) > 0:
        notes.append(Note(f"{len(members):,} scans are of {format_count(len(members) - repeats, 'subject')}."))
    return notes


def _describe_scans(aligned: AlignedScans, design: Design, searched: Sequence[SearchedScan]) -> dict[str, Any]:
    """Return the per-scan part of the result. Scans with identical events share one entry of `tasks`."""
    tasks = {events: k for k, events in enumerate(dict.fromkeys(member.events for member in aligned.members))}
    scans = [
        {
            "name": member.name,
            "subject": subject,
            "n_volumes": len(member.censored),
            "tr": member.tr,
            "task": tasks[member.events],
            "run": search.run,
        }
        for member, subject, search in zip(aligned.members, design.subjects, searched, strict=True)
    ]
    return {"scans": scans, "tasks": list(tasks), "in_seconds": occurrences.has_repetition_times(aligned.members)}


def _describe_modules(
    modules: Sequence[Module], pool: Pool, pooled: Biclusters, aligned: AlignedScans, design: Design, seed: int
) -> list[dict[str, Any]]:
    presences = [occurrences.build_volume_masks(module, pool, pooled, aligned.members) for module in modules]
    tasks = conditions.match_conditions(presences, aligned.members, np.random.default_rng([seed, 4]))
    return [
        {
            "rows": module.core,
            "scans": [aligned.members[scan].name for scan in present],
            "scan_indices": list(present),
            "n_subjects": len({design.subjects[scan] for scan in present}),
            "score": module.score,
            "quiet": bool(pooled.fields["quiet"][module.best].mean() > 0.5),
            "p_overlap": np.nan,
            "p_steady": np.nan,
            "joins": pool.members[:, module.best].mean(axis=1).round(4),
            "task": task,
            **occurrences.compute_measures(present, aligned.members),
            "occurrences": occurrences.list_occurrences(module, pool, pooled),
        }
        for module, present, task in zip(modules, presences, tasks, strict=True)
    ]


def _finalise_result(result: dict[str, Any]) -> dict[str, Any]:
    """Set the modules' verdicts, and return `result` after a JSON round trip, with its summary."""
    for module in result["modules"]:
        module["verdict"] = significance.assign_verdict(module["p_overlap"], module["p_steady"])
        module["significant"] = module["verdict"] == "finding"
    document = orjson.loads(atomic_files.to_json(result))
    return document | {"summary": formatting.format_summary(document)}


def _record_test(result: dict[str, Any], name: str, test: significance.NullTest) -> None:
    result["null"][name] = test.null
    for module, p in zip(result["modules"], test.p, strict=True):
        module[f"p_{name}"] = p


def analyse_group(
    get_scan_path: Callable[[int], Path],
    aligned: AlignedScans,
    design: Design,
    searched: Sequence[SearchedScan],
    settings: GroupSettings,
    progress: Progress,
) -> Iterator[dict[str, Any]]:
    """Yield the untested result and then, if there are modules and surrogates, the tested one."""
    parameters, members, seed = settings.resolve_parameters(), aligned.members, settings.seed
    progress("Finding modules", None)
    biclusters, row_maps = [search.top_biclusters for search in searched], [member.group_rows for member in members]
    make_pool = partial(Pool.from_biclusters, row_maps=row_maps, n_regions=len(aligned.regions))
    pool = make_pool(biclusters)
    modules = find_modules(pool, parameters)
    module_records = _describe_modules(modules, pool, Biclusters.concatenate(biclusters), aligned, design, seed)
    folds, notes = make_folds(design, parameters.folds, seed), _collect_notes(aligned, design, searched, settings)
    classification = folds and classify_groups(pool, modules, aligned, folds, design.motion, parameters, seed, progress)
    result: dict[str, Any] = {
        "format": atomic_files.FORMAT,
        "algorithm": settings.algorithm,
        "parameters": settings.resolve_defaults().values,
        "seed": seed,
        "regions": [region.name for region in aligned.regions],
        **_describe_scans(aligned, design, searched),
        "design": {role: getattr(design, role) for role in ("predict", "hold_out", "scores", "covariates")},
        "modules": module_records,
        "null": {"overlap": [], "steady": []},
        "statistics": compute_statistics(module_records, design, seed),
        "classification": classification,
        "steps": aligned.steps,
        "simulated": are_simulated(aligned.steps),
        "notes": [note.text for note in notes],
        "note_levels": [note.level for note in notes],
    }
    yield _finalise_result(result)
    if not (settings.surrogates and modules):
        return
    _record_test(result, "overlap", overlap := significance.run_overlap_test(modules, pool, settings, progress))
    if overlap.p[0] <= ALPHA:  # otherwise no module can be significant, so the slow test is skipped
        paths = [get_scan_path(member.input_index) for member in members]
        _record_test(result, "steady", significance.run_steady_test(modules, paths, make_pool, settings, progress))
    yield _finalise_result(result)
