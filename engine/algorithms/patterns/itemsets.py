"""Kernels that find closed itemsets: all of them, or those on greedy paths.

Every kernel returns the number of patterns written, the work done, and whether it finished. Work is counted in words
scanned, `LANES` items at a time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.patterns.bitsets import Bits, add_member
from boldtile.engine.algorithms.patterns.intrinsics import (
    LANES,
    count_bits,
    count_lanes,
    find_lowest_bit,
    get_thread_time,
)
from boldtile.engine.core.jit import kernel

DEADLINE_CHECK_WORK = 2_000_000
NODE_WORK = 20
"""The work of visiting a pattern, excluding its scan."""


class Items(NamedTuple):
    tidsets: Bits
    """For each item, the set of transactions that contain it."""
    item_attributes: NDArray[np.int32]


class Request(NamedTuple):
    """The limits and output buffers of a mining kernel."""

    min_size: int
    max_work: int
    timeout_seconds: float
    out_transactions: Bits
    out_attributes: Bits


@kernel(inline="always")
def interleave(tidsets: NDArray, items: NDArray, start: int, stop: int, table: NDArray) -> None:
    """Arrange the tidsets of `items[start:stop]` in `table` for `count_lanes`. `start` is a multiple of `LANES`."""
    n_words = tidsets.shape[1]
    for j in range(start, (stop + LANES - 1) & -LANES):
        offset = (j & -LANES) * n_words + (j & (LANES - 1))
        for w in range(n_words):
            table[np.uint64(offset + LANES * w)] = tidsets[np.uint64(items[j]), w] if j < stop else np.uint64(0)


@kernel(inline="always")
def _sort_by_support(
    items: NDArray, supports: NDArray, count: int, threshold: int, histogram: NDArray, output: NDArray, start: int
) -> None:
    """Counting-sort `items[:count]` by support, which is at least `threshold`, into `output[start:]`."""
    max_support = threshold
    for i in range(count):
        max_support = max(max_support, supports[i])
    for support in range(threshold, max_support + 1):
        histogram[support] = 0
    for i in range(count):
        histogram[supports[i]] += 1
    for support in range(threshold, max_support + 1):
        histogram[support], start = start, start + histogram[support]
    for i in range(count):
        output[histogram[supports[i]]] = items[i]
        histogram[supports[i]] += 1


@kernel
def mine_closed_itemsets(
    source: Items, universe: Bits, min_support: int, max_support: int, scratch: tuple, request: Request
) -> tuple[int, int, bool]:
    """Enumerate each closed itemset within the limits once, by depth-first search.

    Each level lists the items that are still frequent: first those already processed, then the rest by ascending
    support. An item is skipped if an earlier one in the list contains all its transactions, since that branch finds
    the same pattern (the prefix test of LCM, Uno et al. 2004).
    """
    (tidsets, item_attributes), (items, table) = source, scratch
    min_size, max_work, timeout_seconds, out_transactions, out_attributes = request
    n_items, n_words = tidsets.shape
    max_depth = min(n_items, 64 * n_words) + 3
    covers = np.empty((max_depth, n_words), np.uint64)
    closure = np.zeros((max_depth, out_attributes.shape[1]), np.uint64)
    # By depth. The first five hold indices into `items`.
    starts, inherited, ties, cursors, stops, sizes, tie_supports = np.zeros((7, max_depth), np.int64)
    pending, supports = np.empty(n_items, np.int32), np.empty(n_items, np.int64)
    current, counts = np.empty(n_words, np.uint64), np.empty(LANES, np.int64)
    histogram = np.empty(64 * n_words + 1, np.int64)
    for item in range(n_items):
        items[item] = item
    interleave(tidsets, items, 0, n_items, table)
    stops[0], cursors[0] = n_items, -1  # level 0 has one child, the pattern of all transactions
    depth = n_found = work = next_check = 0
    deadline = get_thread_time() + timeout_seconds

    while depth > 0 or cursors[0] < 0:
        added, stop = cursors[depth], stops[depth]
        if depth and added == stop:
            depth -= 1
            continue
        cursors[depth] += 1
        child_start = (stop + LANES - 1) & -LANES
        if work > max_work or child_start + stop - starts[depth] + LANES > len(items):
            return n_found, work, False
        if work > next_check:
            next_check = work + DEADLINE_CHECK_WORK
            if get_thread_time() > deadline:
                return n_found, work, False

        support = 0
        for w in range(n_words):
            current[w] = covers[depth, w] & tidsets[np.uint64(items[added]), w] if depth else universe[w]
            support += count_bits(current[w])
        for w in range(closure.shape[1]):
            closure[depth + 1, w] = closure[depth, w]
        if support != tie_supports[depth]:
            ties[depth], tie_supports[depth] = max(added, 0) & -LANES, support
        # Scan from the items as frequent as this one to the end, then from the start. A pattern that cannot grow
        # needs the second part only for the prefix test, which the rarer items of this level cannot fail.
        size, n_pending, child_stop, duplicate = sizes[depth], 0, child_start, False
        block, end, threshold = ties[depth], stop, min_support
        while block < end and not duplicate:
            frequent, first = count_lanes(table, block * n_words, current, threshold, counts), block
            while frequent == 0 and block + LANES < end:
                block += LANES
                frequent = count_lanes(table, block * n_words, current, threshold, counts)
            while frequent:
                lane = np.uint64(find_lowest_bit(frequent))
                frequent &= frequent - 1
                index = block + np.int64(lane)
                item = items[np.uint64(index)]
                if counts[lane] == support:
                    duplicate |= index < added
                    add_member(closure, depth + 1, item_attributes[item])
                    size += 1
                elif index < added:
                    items[np.uint64(child_stop)] = item
                    child_stop += 1
                else:
                    pending[np.uint64(n_pending)], supports[np.uint64(n_pending)] = item, counts[lane]
                    n_pending += 1
            block += LANES
            work += (block - first) // LANES * n_words
            if block >= stop:
                block, end = starts[depth], ties[depth]
                if n_pending == 0:
                    end, threshold = min(end, inherited[depth]), support
        work += NODE_WORK + child_stop - child_start + n_pending
        if duplicate:
            continue

        if size >= min_size and min_support <= support <= max_support:
            if n_found == len(out_transactions):
                return n_found, work, False
            for w in range(n_words):
                out_transactions[n_found, w] = current[w]
            for w in range(closure.shape[1]):
                out_attributes[n_found, w] = closure[depth + 1, w]
            n_found += 1
        if n_pending and size + n_pending >= min_size:
            depth += 1
            _sort_by_support(pending, supports, n_pending, min_support, histogram, items, child_stop)
            starts[depth], cursors[depth], stops[depth] = child_start, child_stop, child_stop + n_pending
            sizes[depth], inherited[depth], tie_supports[depth] = size, child_stop, 0
            for w in range(n_words):
                covers[depth, w] = current[w]
            interleave(tidsets, items, child_start, stops[depth], table)
            work += (stops[depth] - child_start) * n_words
    return n_found, work, True


@kernel
def mine_greedy_itemsets(
    source: Items, seeds: NDArray, min_support: int, table: NDArray, request: Request
) -> tuple[int, int, bool]:
    """From each seed item, repeatedly add the item that keeps the most transactions. Merging paths give duplicates."""
    tidsets, item_attributes = source
    min_size, max_work, timeout_seconds, out_transactions, out_attributes = request
    n_items, n_words = tidsets.shape
    current, counts = np.empty(n_words, np.uint64), np.empty(LANES, np.int64)
    interleave(tidsets, np.arange(n_items), 0, n_items, table)
    n_found = work = 0
    deadline = get_thread_time() + timeout_seconds
    for best in seeds:
        if work > max_work or get_thread_time() > deadline:
            return n_found, work, False
        for w in range(n_words):
            current[w] = tidsets[best, w]
        while best >= 0:
            if n_found == len(out_transactions):
                return n_found, work, False
            support = size = 0
            for w in range(n_words):
                current[w] &= tidsets[best, w]
                out_transactions[n_found, w] = current[w]
                support += count_bits(current[w])
            out_attributes[n_found] = 0
            best, threshold = -1, min_support
            for block in range(0, n_items, LANES):
                frequent = count_lanes(table, block * n_words, current, threshold, counts)
                while frequent:
                    lane = find_lowest_bit(frequent)
                    frequent &= frequent - 1
                    if counts[lane] == support:
                        add_member(out_attributes, n_found, item_attributes[block + lane])
                        size += 1
                    elif counts[lane] >= threshold:
                        best, threshold = block + lane, counts[lane] + 1
            work += NODE_WORK + n_items // LANES * n_words
            n_found += size >= min_size
    return n_found, work, True
