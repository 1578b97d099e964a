"""The design of a scan's task: one regressor for each condition, and the contrasts to test."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_list, truncate_text
from boldtile.engine.core.model import Contrast, Event, Note, Scan
from boldtile.engine.evaluation.task.expressions import parse_contrast

MAX_CONDITIONS = 30
"""The number of most frequent conditions that have a regressor and a test of their own."""
ANY_EVENT = "any event"
DELAY = 5.0
"""Seconds from activity to the peak of its response."""
MIN_BASELINE = 0.1
"""If a smaller fraction of the scan lies outside all events, each condition is compared with the other conditions."""
_RESOLUTION_SECONDS = 0.05
_LEAD_SECONDS = 36.0
"""How long before the first volume an event still contributes. It exceeds the length of the response."""
_RANK_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Design:
    regressors: NDArray[np.float64]
    """Regressors x volumes. A long block has a plateau of 1, and an impulse the area of a block of 1 s."""
    contrasts: tuple[Contrast, ...]
    notes: tuple[Note, ...]

    @property
    def weights(self) -> NDArray[np.float64]:
        """Contrasts x regressors."""
        return np.array([contrast.weights for contrast in self.contrasts])


def get_frame_times(scan: Scan) -> NDArray[np.float64]:
    """Return the time at which each volume is sampled, on the clock of `scan.events`."""
    offsets = np.repeat(scan.start_times, [run.stop - run.start for run in scan.runs]) if scan.start_times else 0.0
    return np.arange(scan.n_volumes) * (scan.tr or 1.0) + offsets


def split_events(scan: Scan, events: Iterable[Event]) -> list[list[Event]]:
    """Return the events of each run. An event belongs to the run in which its onset lies."""
    starts = np.array(scan.run_starts[1:]) * (scan.tr or 1.0) - 1e-6
    by_run: list[list[Event]] = [[] for _ in scan.run_starts]
    for event in events:
        by_run[np.searchsorted(starts, event.onset, side="right")].append(event)
    return by_run


def mask_events(scan: Scan, events: Iterable[Event], delay: float, min_duration: float = 0.0) -> NDArray[np.bool_]:
    """Return a mask of the volumes that are sampled within an event of their run, delayed by `delay` seconds."""
    times, mask = get_frame_times(scan) - delay + 1e-6, np.zeros(scan.n_volumes, bool)
    for run, run_events in zip(scan.runs, split_events(scan, events), strict=True):
        for event in run_events:
            start, stop = np.searchsorted(times[run], [event.onset, event.onset + max(event.duration, min_duration)])
            mask[run][start:stop] = True
    return mask


@cache
def _import_response_models() -> ModuleType:
    """Import nilearn's haemodynamic models without the rest of `nilearn.glm`, which would double the import time."""
    import nilearn

    spec = PathFinder.find_spec("hemodynamic_models", [str(Path(nilearn.__file__).parent / "glm" / "first_level")])
    if spec is None or spec.loader is None:
        return import_module("nilearn.glm.first_level")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def build_regressor(scan: Scan, events: Iterable[Event]) -> NDArray[np.float64]:
    """Convolve `events` with SPM's haemodynamic response, separately in each run."""
    compute_regressor = _import_response_models().compute_regressor
    tr, times, regressor = scan.tr or 1.0, get_frame_times(scan), np.zeros(scan.n_volumes)
    oversampling = int(np.clip(np.ceil(tr / _RESOLUTION_SECONDS), 1, 200))
    step = tr / oversampling
    for run, run_events in zip(scan.runs, split_events(scan, events), strict=True):
        spans = np.array([(event.onset, event.duration) for event in run_events], float).reshape(-1, 2)
        onsets, durations = spans[:, 0] - times[run.start], spans[:, 1]
        stops, onsets = onsets + durations, np.maximum(onsets, -_LEAD_SECONDS)
        # nilearn extends an event to one step. The amplitude restores its area, which is 1 s for an impulse.
        amplitudes = np.where(durations > 0, np.minimum(durations, step), 1) / step
        lengths = np.where(durations > step, stops - onsets, 0)
        if (is_visible := stops >= onsets).any():
            condition = onsets[is_visible], lengths[is_visible], amplitudes[is_visible]
            frame_times = tr * np.arange(run.stop - run.start + 1)  # nilearn needs at least two
            response, _ = compute_regressor(condition, "spm", frame_times, "", oversampling, None, -_LEAD_SECONDS)
            regressor[run] = response[:-1, 0]
    return regressor


def remove_drift(scan: Scan, series: NDArray, degree: int = 1) -> NDArray[np.float64]:
    """Return `series` (rows x volumes) without each run's polynomial trend of `degree`; 0 where censored."""
    residuals = np.zeros(series.shape)
    for run in scan.runs:
        volumes = run.start + np.flatnonzero(~scan.censored[run])
        if len(volumes) > degree + 1:
            basis = np.linalg.qr(np.vander(volumes - volumes.mean(), degree + 1))[0]
            residuals[:, volumes] = series[:, volumes] - series[:, volumes] @ basis @ basis.T
    return residuals


def _mask_estimable(scan: Scan, regressors: NDArray, weights: NDArray) -> NDArray[np.bool_]:
    """Return a mask of the rows of `weights` that lie in the row space of the design matrix."""
    vectors, values, _ = np.linalg.svd(remove_drift(scan, regressors), full_matrices=False)
    basis = vectors[:, values > _RANK_TOLERANCE * max(values[0], 1)]
    return np.linalg.norm(weights - weights @ basis @ basis.T, axis=1) < 1e-4 * np.linalg.norm(weights, axis=1)


def check_contrasts(scan: Scan, expressions: Sequence[str]) -> None:
    """Raise InputError unless each of `expressions` can be estimated in `scan`."""
    if expressions and not (scan.events and scan.tr):
        missing = "the TR (--tr)" if scan.events else "events (--events)"
        raise InputError(f"The contrast {truncate_text(expressions[0])!r} needs {missing}, and this scan has none.")
    if expressions:
        build_design(scan, expressions)


def _group_conditions(counts: Counter[str], requested: dict[str, NDArray]) -> list[list[str]]:
    """Return the conditions of each regressor. Those beyond `MAX_CONDITIONS` share one if their weights agree."""
    frequent, rare = dict(counts.most_common(MAX_CONDITIONS)), defaultdict(list)
    for index, name in enumerate(counts):
        if name not in frequent:
            rare[tuple(weights[index] for weights in requested.values())].append(name)
    return [*([name] for name in counts if name in frequent), *rare.values()]


def build_design(scan: Scan, expressions: Sequence[str] = ()) -> Design:
    """Build the design of a scan with events and a TR. Raise InputError if one of `expressions` is invalid.

    The contrasts are the conditions in order of first appearance, `ANY_EVENT`, then `expressions`. Those of the first
    two kinds that cannot be estimated are left out, with a note.
    """
    counts = Counter(event.condition for event in scan.events)
    names = list(counts)
    requested = {expression.strip(): parse_contrast(expression, names) for expression in expressions}
    groups = _group_conditions(counts, requested)
    membership = np.array([np.isin(names, group) for group in groups], float)
    regressors = np.array(
        [build_regressor(scan, (e for e in scan.events if e.condition in group)) for group in map(set, groups)]
    )
    is_present = np.abs(remove_drift(scan, regressors)).max(axis=1) > _RANK_TOLERANCE
    present = is_present @ membership
    has_baseline = (~mask_events(scan, scan.events, 0)[~scan.censored]).mean() >= MIN_BASELINE
    is_relative = not has_baseline and is_present.sum() > 1

    candidates: dict[str, NDArray] = {}
    for group, own in zip(groups[:MAX_CONDITIONS], membership, strict=False):
        others = present * (1 - own)
        candidates[group[0]] = own - others / others.sum() if is_relative else own
    if has_baseline and is_present.sum() > 1:
        candidates.setdefault(ANY_EVENT, present / present.sum())
    candidates |= {name: weights for name, weights in requested.items() if name not in names or name not in candidates}

    weights = np.array(list(candidates.values())) @ membership.T
    is_estimable = dict(zip(candidates, _mask_estimable(scan, regressors, weights), strict=True))
    cause = "have the same timing as others, last for the whole scan, or have no uncensored volume"
    if rejected := [name for name in requested if not is_estimable[name]]:
        raise InputError(f"The contrast {truncate_text(rejected[0])!r} cannot be estimated: its conditions {cause}.")
    notes = []
    if skipped := [truncate_text(name) for name in candidates if not is_estimable[name]]:
        notes.append(Note(f"Not tested, because the events {cause}: {format_list(skipped, 10)}.", "warning"))
    if len(names) > MAX_CONDITIONS:
        notes.append(Note(f"Of {len(names):,} conditions, the {MAX_CONDITIONS} most frequent were tested singly."))
    if is_relative:
        notes.append(Note("The events leave almost no baseline, so each condition is compared with the others."))
    contrasts = []
    for (name, by_condition), row in zip(candidates.items(), weights, strict=True):
        positive, negative = (tuple(names[i] for i in np.flatnonzero(sign * by_condition > 1e-9)) for sign in (1, -1))
        if is_estimable[name]:
            contrasts.append(Contrast(name, tuple(row.tolist()), positive, negative, name in counts, name in requested))
    return Design(regressors, tuple(contrasts), tuple(notes))
