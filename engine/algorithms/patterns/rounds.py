"""BicPAM's loop: mine, rank, merge, filter, mask the most covered cells, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Search
from boldtile.engine.algorithms.patterns.bitsets import Patterns, list_members
from boldtile.engine.algorithms.patterns.coherence import Coherence, compute_order_log10_p
from boldtile.engine.algorithms.patterns.itemsets import Items
from boldtile.engine.algorithms.patterns.merging import filter_patterns, merge_patterns
from boldtile.engine.algorithms.patterns.miner import Miner, Orders, compute_capacity
from boldtile.engine.algorithms.patterns.ranking import order_by_score
from boldtile.engine.core.jit import kernel
from boldtile.engine.core.model import Note

Ranked = tuple[Patterns, NDArray[np.float64]]
"""Patterns, and the log10 p-value of each."""

TRIAL_WORK, TRIAL_CAPACITY = 3_000_000, 20_000
"""Greedy mining first tries a full enumeration within these limits, divided among the pivots."""
TRIAL_MAX_ATTRIBUTES = 200
"""With more attributes, orders are not enumerated: the pairwise comparison alone would exceed `TRIAL_WORK`."""


@dataclass(frozen=True)
class MiningPlan:
    coherence: str
    alphabet: Sequence[Fraction]
    """The value of each symbol."""
    min_shape: tuple[int, int]
    """The minimum number of transactions and attributes."""
    greedy: bool
    min_patterns: int
    max_work: int
    """For one round."""
    merge: float
    filter: float
    rounds: int
    mask: float


@kernel
def _add_cover(transactions: NDArray, attributes: NDArray, cover: NDArray) -> None:
    rows, columns = np.empty(cover.shape[0], np.uint32), np.empty(cover.shape[1], np.uint32)
    for k in range(len(transactions)):
        height, width = list_members(transactions, k, rows, 0), list_members(attributes, k, columns, 0)
        for i in range(height):
            for j in range(width):
                cover[rows[i], columns[j]] += 1


class _Round:
    """The miners of one round, whose limits are divided evenly among the pivots."""

    def __init__(self, search: Search, shape: tuple[int, ...], plan: MiningPlan, n_pivots: int) -> None:
        self.search, self.plan, self.n_pivots = search, plan, n_pivots
        capacity = min(compute_capacity(shape) // n_pivots, max(200 * plan.min_patterns, 100_000))
        self.miner = Miner(search, shape, plan.min_shape, capacity, plan.max_work // n_pivots)
        self.trial = Miner(search, shape, plan.min_shape, TRIAL_CAPACITY // n_pivots, TRIAL_WORK // n_pivots)

    def _add_note(self, message: str) -> None:
        """Add an informational note once. The method's own stopping rule is not a cap, so the search stays complete."""
        if (note := Note(message)) not in self.search.notes:
            self.search.notes.append(note)

    def mine_patterns(self, source: Items | Orders) -> Patterns:
        if self.plan.greedy:
            too_wide = isinstance(source, Orders) and source.values.shape[1] > TRIAL_MAX_ATTRIBUTES
            if too_wide or (result := self.trial.mine_all(source)).capped:
                result = self.miner.mine_greedy(source, max(8, self.plan.min_patterns // self.n_pivots))
                self._add_note("BicPAM grew its patterns greedily: they are a selection, not all that exist.")
        else:
            result = self.miner.mine_frequent(source, self.plan.min_patterns)
            if not result.capped and result.support > self.miner.min_support:
                self._add_note("BicPAM took the most frequent patterns; a higher min_patterns adds rarer ones.")
        if result.capped and not self.search.is_timed_out():
            self.search.mark_incomplete("mining reached its cap on work (max_work) or on memory")
        return Patterns.concatenate([result.patterns])


def _mine_round(search: Search, matrix: NDArray[np.float64], plan: MiningPlan) -> Ranked:
    """Return the unique closed patterns of one round, most significant first. Masked cells of `matrix` are NaN."""
    if plan.coherence == "order-preserving":
        patterns = _Round(search, matrix.shape, plan, 1).mine_patterns(Orders(matrix))
        log_p = compute_order_log10_p(patterns, matrix.shape)
    else:
        coherence = Coherence(plan.coherence, np.nan_to_num(matrix, nan=-1).astype(np.int8), plan.alphabet)
        mining, parts = _Round(search, matrix.shape, plan, len(coherence.pivots)), []
        for pivot in coherence.pivots:
            parts.append(mining.mine_patterns(coherence.build_items(pivot)))
            if search.is_timed_out():
                break
        pivots = np.repeat(coherence.pivots[: len(parts)], [len(part) for part in parts])
        patterns = Patterns.concatenate(parts)
        del parts
        unique = patterns.find_unique()
        patterns = patterns[unique]
        log_p = coherence.compute_log10_p(patterns, pivots[unique])
    order = order_by_score(log_p)
    return patterns[order], log_p[order]


def _merge_and_filter(search: Search, ranked: Ranked, plan: MiningPlan) -> Ranked:
    """Merge and filter the patterns. A merged pattern keeps the p-value of its most significant part."""
    patterns, log_p = ranked
    if plan.merge < 1:
        patterns, origins = merge_patterns(patterns, plan.merge, search)
        log_p = log_p[origins]
    if plan.filter < 1:
        retained = filter_patterns(patterns, plan.filter, search)
        patterns, log_p = patterns[retained], log_p[retained]
    return patterns, log_p


def run_rounds(search: Search, matrix: NDArray[np.float64], plan: MiningPlan) -> Ranked:
    """Return the unique patterns of all rounds. `matrix` is transactions x attributes."""
    rounds: list[Ranked] = []
    while True:
        patterns, log_p = _merge_and_filter(search, _mine_round(search, matrix, plan), plan)
        rounds.append((patterns, log_p))
        if len(rounds) == plan.rounds or not len(patterns) or search.is_timed_out():
            break
        if sum(len(part) for part, _ in rounds) > compute_capacity(matrix.shape):
            search.mark_incomplete("there was no room for another round (memory)")
            break
        cover = np.zeros(matrix.shape, np.int32)
        _add_cover(*patterns.bitsets, cover)
        matrix = np.where(cover >= plan.mask * cover.max(), np.nan, matrix)
    patterns, log_p = Patterns.concatenate([part for part, _ in rounds]), np.concatenate([p for _, p in rounds])
    del rounds
    unique = patterns.find_unique()
    return patterns[unique], log_p[unique]
