"""The closed-pattern miner, which runs the kernels within limits on results, work, memory and time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import MAX_MEMBERS, Search
from boldtile.engine.algorithms.patterns.bitsets import Bits, Patterns, Shape, count_members, count_words
from boldtile.engine.algorithms.patterns.intrinsics import LANES
from boldtile.engine.algorithms.patterns.itemsets import Items, Request, mine_closed_itemsets, mine_greedy_itemsets
from boldtile.engine.algorithms.patterns.orders import compare_attributes, mine_closed_orders, mine_greedy_orders
from boldtile.engine.core.bits import pack_bits
from boldtile.engine.core.jit import get_cpu_time

MAX_SCRATCH_WORDS = 2**24
SUPPORT_STEP = 1.1
MAX_ORDER_CELLS = 10**8
"""Each greedy path of orders reads the whole matrix a few times, so a larger matrix gets fewer paths."""


@dataclass(frozen=True, eq=False)
class Orders:
    values: NDArray[np.float64]
    """Transactions x attributes."""

    @cached_property
    def below(self) -> Bits:
        return compare_attributes(self.values)


@dataclass(frozen=True)
class MiningResult:
    patterns: Patterns
    support: int
    """All patterns with at least this support are included, unless `capped`."""
    capped: bool


def compute_capacity(shape: tuple[int, ...]) -> int:
    """Return how many patterns of a transactions x attributes matrix fit the memory limit."""
    return MAX_MEMBERS // 4 // (count_words(shape[0]) + count_words(shape[1]))


@lru_cache(maxsize=8)
def compute_support_levels(n_transactions: int, lowest: int) -> list[int]:
    """Return `n_transactions` divided by successive powers of `SUPPORT_STEP` and rounded up, down to `lowest`."""
    supports = n_transactions * SUPPORT_STEP ** -np.arange(math.log(n_transactions, SUPPORT_STEP) + 1)
    return sorted({lowest} | {max(lowest, math.ceil(support)) for support in supports}, reverse=True)


class Miner:
    """Mines a transactions x attributes matrix of `shape` repeatedly, reusing its scratch buffers.

    Each request may return `capacity` patterns and spend `max_work`. Both limits are deterministic, so only the
    deadline can make two runs differ. The next request overwrites the patterns of the previous one.
    """

    def __init__(self, search: Search, shape: tuple[int, ...], min_shape: Shape, capacity: int, max_work: int) -> None:
        self.search, self.shape, self.max_work = search, shape, max_work
        self.min_support, self.min_size = min_shape
        self._output = Patterns.allocate(min(capacity, compute_capacity(shape)), shape)
        self._universe = pack_bits(np.ones(shape[0], bool))
        self._scratch = np.empty(0, np.int32), np.empty(0, np.uint64)
        self._first_level = self._count = self._work = 0

    def _get_scratch(self, items: Items) -> tuple[NDArray[np.int32], Bits]:
        level_size, n_row_words = len(items.tidsets) + 2 * LANES, len(self._universe)
        length = max(3 * level_size, min(level_size * (min(self.shape) + 3), MAX_SCRATCH_WORDS // n_row_words))
        if length > len(self._scratch[0]):
            table = np.empty(length * n_row_words + LANES, np.uint64)
            self._scratch = np.empty(length, np.int32), table[-table.ctypes.data % 64 // 8 :]  # cache-line aligned
        return self._scratch

    def _run_kernel(self, kernel: Callable[..., tuple[int, int, bool]], *arguments: object) -> bool:
        """Append the patterns of `kernel` to those of the current request, and return whether it finished."""
        limits = self.min_size, self.max_work - self._work, self.search.deadline - get_cpu_time()
        count, work, finished = kernel(*arguments, Request(*limits, *self._output[self._count :].bitsets))
        self._count += count
        self._work += work
        return finished

    def _mine_range(self, source: Items | Orders, low: int, high: int) -> bool:
        if isinstance(source, Orders):
            return self._run_kernel(mine_closed_orders, source.below, low, high)
        return self._run_kernel(mine_closed_itemsets, source, self._universe, low, high, self._get_scratch(source))

    def _finish_request(self, support: int, finished: bool) -> MiningResult:
        patterns, self._count, self._work = self._output[: self._count], 0, 0
        return MiningResult(patterns, support, not finished)

    def mine_all(self, source: Items | Orders) -> MiningResult:
        """Return all closed patterns."""
        return self._finish_request(self.min_support, self._mine_range(source, self.min_support, self.shape[0]))

    def mine_greedy(self, source: Items | Orders, n_seeds: int) -> MiningResult:
        """Return the patterns, with duplicates, on greedy paths from the most frequent items or spaced attributes."""
        if isinstance(source, Orders):
            count = min(n_seeds, self.shape[1], 1 + MAX_ORDER_CELLS // source.values.size)
            columns, seeds = np.ascontiguousarray(source.values.T), np.arange(count) * self.shape[1] // count
            finished = self._run_kernel(mine_greedy_orders, columns, seeds, self.min_support)
        else:
            supports = count_members(source.tidsets)
            count = min(n_seeds, int(np.count_nonzero(supports >= self.min_support)))
            seeds, (_, table) = np.argsort(-supports, kind="stable")[:count], self._get_scratch(source)
            finished = self._run_kernel(mine_greedy_itemsets, source, seeds, self.min_support, table)
        return self._finish_request(self.shape[0] + 1, finished)

    def mine_frequent(self, source: Items | Orders, min_patterns: int) -> MiningResult:
        """Lower the support from all transactions, by `SUPPORT_STEP`, until there are `min_patterns` patterns."""
        levels = compute_support_levels(self.shape[0], self.min_support)
        # Consecutive requests are similar, so start at the level where the previous one ended.
        for first in (self._first_level, 0):
            self._count = self._work = 0
            max_support = self.shape[0]
            for level in range(first, len(levels)):
                finished = self._mine_range(source, levels[level], max_support)
                if not finished or self._count >= min_patterns:
                    break
                max_support = levels[level] - 1
            if finished or level > first or first == 0:
                break
        result = self._finish_request(levels[level], finished)
        if finished and level == first and len(result.patterns) >= min_patterns:  # a higher support may have sufficed
            supports = count_members(result.patterns.transactions)
            cutoff = np.partition(supports, -min_patterns)[-min_patterns]
            level = next(k for k, support in enumerate(levels) if support <= cutoff)
            result = MiningResult(result.patterns[np.flatnonzero(supports >= levels[level])], levels[level], False)
        self._first_level = level
        return result
