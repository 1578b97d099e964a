"""A run's biclusters, classified for reporting."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks
from boldtile.components.figures.brain_overlay import BrainOverlay
from boldtile.engine.core.model import Biclusters, Kind, Region, Result, Scan
from boldtile.engine.evaluation import selection
from boldtile.engine.evaluation.task.links import TaskLink, get_task_links, list_task_locked
from boldtile.engine.evaluation.task.statistics import is_steady
from boldtile.engine.evaluation.verdicts import Verdict


@dataclass(frozen=True, eq=False)
class Findings:
    scan: Scan
    result: Result
    requested: tuple[int, ...] = ()

    @property
    def biclusters(self) -> Biclusters:
        return self.result.biclusters

    @cached_property
    def selected(self) -> list[int]:
        return [k for k in dict.fromkeys(self.requested) if 0 <= k < len(self.biclusters)]

    @cached_property
    def links(self) -> dict[int, TaskLink]:
        return get_task_links(self.scan, self.result)

    @cached_property
    def codes(self) -> NDArray:
        return selection.get_verdict_codes(self.biclusters)

    @cached_property
    def ranking(self) -> NDArray:
        """All biclusters, findings first, in the order of the Explore list."""
        return selection.run_query(self.biclusters, selection.Query(sort="verdict", descending=True))

    @cached_property
    def is_steady(self) -> NDArray[np.bool_]:
        return is_steady(self.scan, self.biclusters)

    @cached_property
    def locked(self) -> list[int]:
        """Networks that are significantly task-locked: activations in the result's order, then steady networks."""
        locked = list_task_locked(self.links)
        activations = sorted(k for k in locked if self.get_kind(k) == Kind.ACTIVATION)
        return activations + [k for k in locked if k not in activations]

    @cached_property
    def states(self) -> list[int]:
        """The states that are findings, which excludes those that follow head motion."""
        return [k for k in marks.index_states(self.result).values() if self.get_verdict(k).is_finding]

    @cached_property
    def leading(self) -> list[int]:
        """The states and activations that are findings, in the result's order."""
        return sorted([*self.states, *(k for k in self.locked if self.get_kind(k) == Kind.ACTIVATION)])

    @cached_property
    def episodes(self) -> list[int]:
        """Biclusters with a shared signal beyond steady connectivity, then the `quiet` ones."""
        return np.flatnonzero(self.codes == Verdict.TRANSIENT).tolist() + self.quiet

    @cached_property
    def quiet(self) -> list[int]:
        return np.flatnonzero(self.codes == Verdict.QUIET).tolist()

    @cached_property
    def networks(self) -> list[int]:
        """Significant steady networks that are not task-locked."""
        return [k for k in np.flatnonzero(self.codes == Verdict.STEADY).tolist() if k not in self.locked]

    @cached_property
    def focus(self) -> list[int]:
        """The biclusters to export: the selection, else the first finding, else the best bicluster."""
        ranked = [*self.leading, *self.episodes, *self.locked, *self.networks, *range(min(len(self.biclusters), 1))]
        return self.selected or ranked[:1]

    def get_kind(self, k: int) -> Kind:
        return marks.get_kind(self.result, k)

    def get_verdict(self, k: int) -> Verdict:
        return Verdict(int(self.codes[k]))

    def get_regions(self, k: int) -> list[Region]:
        return [self.scan.regions[row] for row in self.biclusters.get_rows(k)]

    def make_overlay(self, k: int, colour: str) -> BrainOverlay:
        signs = {row: sign for row, sign, _ in marks.list_members(self.biclusters, k)}
        legend = [(colour, "Move together"), (marks.OPPOSITE_COLOUR, "Move the opposite way")]
        colours = {row: colour if sign > 0 else marks.OPPOSITE_COLOUR for row, sign in signs.items()}
        return BrainOverlay(colours, legend=legend if -1 in signs.values() else ())

    def combine_overlays(self, entries: dict[int, tuple[str, str]]) -> BrainOverlay:
        """Overlay several biclusters, from (colour, label) by index. A region in more than one is striped."""
        colours: dict[int, list[str]] = {}
        for k, (colour, _) in entries.items():
            for row in self.biclusters.get_rows(k).tolist():
                colours.setdefault(row, []).append(colour)
        return BrainOverlay(colours, legend=list(entries.values()))
