"""The contrast that fits each bicluster best."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from boldtile.engine.core.model import Result, Scan, TaskStatistics
from boldtile.engine.evaluation.task.design import DELAY, mask_events
from boldtile.engine.evaluation.task.statistics import get_task_statistics
from boldtile.engine.evaluation.verdicts import ALPHA

MIN_OVERLAP = 0.6
"""The fraction of an episode or a state that must lie in a condition for it to be assigned to that condition."""


@dataclass(frozen=True)
class TaskLink:
    """A bicluster's best-fitting contrast. `TaskStatistics` defines `r`, `effect` and `t`."""

    condition: str
    """The name of the contrast: a condition, `ANY_EVENT` or the user's expression."""
    r: float
    p: float
    """Corrected over all biclusters and contrasts."""
    share: float | None = None
    """For an episode or a state, the fraction of its volumes that lie in `conditions`, allowing for the delay."""
    effect: float = 0.0
    t: float = 0.0
    conditions: tuple[str, ...] = ()
    """The conditions of the contrast's positive side; of its negative side if it is present there instead."""

    @property
    def is_locked(self) -> bool:
        return self.p <= ALPHA

    @property
    def is_in_condition(self) -> bool:
        return self.share is not None and self.share >= MIN_OVERLAP

    @property
    def description(self) -> str:
        """A short description; empty if there is no association."""
        if self.share is not None and self.is_in_condition and self.t >= 0:
            return f"during {self.condition}"
        return f"{'follows' if self.t > 0 else 'falls with'} {self.condition}" if self.is_locked else ""


def _select_contrast(statistics: TaskStatistics, row: int) -> int:
    """Return the index of the smallest p-value. Presence prefers a single condition, unless only others are locked."""
    p = statistics.p_corrected[row]
    if not statistics.uses_presence[row]:
        return int(np.lexsort((-np.abs(statistics.t[row]), p))[0])
    is_pooled = [not contrast.is_condition for contrast in statistics.contrasts]
    return int(np.lexsort((-statistics.r[row], np.minimum(p, ALPHA), is_pooled, p > ALPHA))[0])


@lru_cache(maxsize=8)
def get_task_links(scan: Scan, result: Result) -> dict[int, TaskLink]:
    """Return the link of each tested bicluster, by index. Empty without events or a TR."""
    if (statistics := get_task_statistics(scan, result)) is None:
        return {}
    links, masks = {}, {}
    for row, k in enumerate(statistics.indices.tolist()):
        cell = row, _select_contrast(statistics, row)
        r, p, effect, t = (float(getattr(statistics, name)[cell]) for name in ("r", "p_corrected", "effects", "t"))
        contrast, share = statistics.contrasts[cell[1]], None
        conditions = contrast.positive or contrast.negative
        if statistics.uses_presence[row]:
            if t < 0 and not contrast.is_condition:
                conditions = contrast.negative or conditions
            if conditions not in masks:
                masks[conditions] = mask_events(scan, (e for e in scan.events if e.condition in conditions), DELAY)
            share = float(masks[conditions][result.biclusters.get_columns(k)].mean())
        links[k] = TaskLink(contrast.name, r, p, share, effect, t, conditions)
    return links


def list_task_locked(links: dict[int, TaskLink]) -> list[int]:
    """List the activations and steady networks with a significant link, by ascending p, then descending t."""
    locked = (k for k, link in links.items() if link.share is None and link.is_locked)
    return sorted(locked, key=lambda k: (links[k].p, -links[k].t))
