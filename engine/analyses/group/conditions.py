"""Associate each module with a task condition. The null distribution shifts each scan's times circularly."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.group.inputs import Member
from boldtile.engine.core.model import Event
from boldtile.engine.evaluation.task.corrections import compute_step_down_p
from boldtile.engine.evaluation.task.design import DELAY, MAX_CONDITIONS

SHIFT_COUNT = 1999


def _build_masks(events: Sequence[Event], tr: float, n_volumes: int, names: Sequence[str]) -> NDArray[np.float64]:
    """Return conditions x volumes: whether a volume's midpoint, minus `DELAY`, lies within an event."""
    times, masks = (np.arange(n_volumes) + 0.5) * tr - DELAY, np.zeros((len(names), n_volumes))
    for event in events:
        if event.condition in names:
            start, stop = np.searchsorted(times, [event.onset, event.onset + max(event.duration, tr)])
            masks[names.index(event.condition), start:stop] = 1
    return masks


def match_conditions(
    presences: Sequence[dict[int, NDArray[np.bool_]]], members: Sequence[Member], rng: np.random.Generator
) -> list[dict[str, Any] | None]:
    """Return each module's observed and expected time share per condition, and the condition with the largest excess.

    The p-value is corrected over conditions and modules. None if no scan with the module has events and a TR.
    """
    counts = Counter(event.condition for member in members for event in member.events)
    names = tuple(name for name, _ in counts.most_common(MAX_CONDITIONS))
    build_masks = cache(_build_masks)
    # All modules share each scan's shifts, so that the correction accounts for the dependence between modules.
    shifts = [np.r_[0, rng.integers(np.count_nonzero(~m.censored), size=SHIFT_COUNT)] for m in members if names]
    records: dict[int, dict[str, Any]] = {}
    statistics = []
    for index, present in enumerate(presences):
        inside, total = np.zeros((len(names), SHIFT_COUNT + 1)), 0
        for scan, mask in present.items():
            if (member := members[scan]).events and member.tr:
                valid = ~member.censored
                spectra = np.fft.rfft(build_masks(member.events, member.tr, len(mask), names)[:, valid])
                overlaps = np.fft.irfft(np.fft.rfft(mask[valid]).conj() * spectra, int(valid.sum()))
                inside += overlaps.round()[:, shifts[scan]]
                total += int(mask[valid].sum())
        if total:
            excess = (inside - inside.mean(axis=1, keepdims=True)) / np.maximum(inside.std(axis=1, keepdims=True), 1)
            statistics.append(excess.max(axis=0))
            records[index] = {
                "condition": names[int(excess[:, 0].argmax())],
                "share": dict(zip(names, (inside[:, 0] / total).tolist(), strict=True)),
                "expected": dict(zip(names, (inside[:, 1:].mean(axis=1) / total).tolist(), strict=True)),
            }
    for record, p in zip(records.values(), compute_step_down_p(np.array(statistics)) if records else (), strict=True):
        record["p"] = float(p)
    return [records.get(index) for index in range(len(presences))]
