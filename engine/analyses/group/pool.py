"""The biclusters of many scans as region sets, and their match to a core."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters
from boldtile.engine.stats.combinatorics import compute_log_factorials

HALF_WEIGHT_SCORE = 10.0
"""The score, in nats, at which a bicluster's weight is about 0.5."""
MATCH_PENALTY = 3.0
"""Nats that a match must save, in addition to the cost of selecting one of its scan's biclusters."""


def select_top_biclusters(biclusters: Biclusters, count: int) -> Biclusters:
    """Return the `count` best biclusters that are not steady networks, with `index`, `evidence` and `quiet`."""
    evidence = np.nan_to_num(biclusters.get_field("score_transient"))
    order = np.argsort(-evidence, kind="stable")
    top = order[biclusters.get_field("steady")[order] != 1][:count]
    fields = {"index": top, "evidence": evidence[top], "quiet": biclusters.get_field("quiet")[top] == 1}
    return replace(biclusters.take(top), fields=fields)


@dataclass(frozen=True, eq=False)
class Pool:
    """Biclusters ordered by scan."""

    members: NDArray[np.bool_]
    """Regions x biclusters."""
    scans: NDArray[np.intp]
    weights: NDArray[np.float64]
    """From 0 to 1: each bicluster's evidence against its scan's steady connectivity."""
    penalties: NDArray[np.float64]
    present: NDArray[np.bool_]
    """Scans x regions: whether the region has a signal."""

    @classmethod
    def from_biclusters(cls, biclusters: Sequence[Biclusters], row_maps: Sequence[NDArray], n_regions: int) -> Self:
        """Pool each scan's top `biclusters`. `row_maps` gives the group's row for each of a scan's rows, or -1."""
        counts = np.array([len(top) for top in biclusters])
        starts = np.cumsum(counts) - counts
        members = np.zeros((n_regions + 1, counts.sum()), bool)
        present = np.zeros((len(biclusters), n_regions + 1), bool)
        for scan, (top, rows) in enumerate(zip(biclusters, row_maps, strict=True)):
            members[rows[top.rows], starts[scan] + np.repeat(np.arange(len(top)), top.n_rows)] = True
            present[scan, rows] = True
        evidence = 1 + np.concatenate([top.get_field("evidence") for top in biclusters])
        scans = np.repeat(np.arange(len(biclusters)), counts)
        weights = evidence / (evidence + HALF_WEIGHT_SCORE)
        return cls(members[:-1], scans, weights, MATCH_PENALTY + np.log(counts[scans]), present[:, :-1])

    def __len__(self) -> int:
        return len(self.scans)

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return self.members.sum(axis=0)

    def select_scans(self, scans: NDArray) -> Self:
        """Keep only the biclusters of `scans`. Scan indices do not change."""
        indices = np.flatnonzero(np.isin(self.scans, scans))
        members = self.members.take(indices, axis=1)
        return type(self)(members, self.scans[indices], self.weights[indices], self.penalties[indices], self.present)

    def permute_regions(self, rng: np.random.Generator) -> Self:
        """Permute each scan's regions. This preserves sizes, weights and within-scan overlaps, but not recurrence."""
        members = np.zeros_like(self.members)
        bounds = np.searchsorted(self.scans, np.arange(len(self.present) + 1))
        for present, start, stop in zip(self.present, bounds[:-1], bounds[1:], strict=True):
            rows = np.flatnonzero(present)
            members[rows, start:stop] = self.members[rng.permutation(rows), start:stop]
        return replace(self, members=members)

    def compute_code_length(self, size: Any) -> Any:
        """Return the nats needed to encode a set of `size` regions."""
        logs = compute_log_factorials(len(self.members))
        return logs[-1] - logs[size] - logs[len(self.members) - size]

    def compute_gains(self, indices: NDArray, common: NDArray, core_size: Any, core_share: float) -> NDArray:
        """Return the weighted nats saved by encoding biclusters `indices` given a core that shares `common` regions.

        The saving is minus the log of the hypergeometric probability of the overlap, or 0. Arguments broadcast.
        """
        n, size, logs = len(self.members), self.sizes[indices], compute_log_factorials(len(self.members))
        inside = logs[core_size] - logs[common] - logs[core_size - common]
        outside = logs[n - core_size] - logs[size - common] - logs[n - core_size - size + common]
        saved = self.compute_code_length(size) - inside - outside - self.penalties[indices]
        is_match = (common >= np.maximum(core_share * core_size - 1e-9, 2)) & (common * n > size * core_size)
        return self.weights[indices] * np.maximum(saved, 0) * is_match

    def find_matches(self, core: NDArray, core_share: float) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return the indices of the biclusters that are occurrences of `core`, and their gains."""
        common = self.members[core].sum(axis=0, dtype=np.int32)
        candidates = np.flatnonzero(common >= core_share * len(core) - 1e-9)
        gains = self.compute_gains(candidates, common[candidates], len(core), core_share)
        return candidates[gains > 0], gains[gains > 0]
