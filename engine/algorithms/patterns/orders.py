"""Closed order-preserving patterns: attributes whose values increase in the same order in every transaction."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.patterns.bitsets import Bits, add_member, count_words
from boldtile.engine.algorithms.patterns.intrinsics import count_bits, get_thread_time
from boldtile.engine.algorithms.patterns.itemsets import DEADLINE_CHECK_WORK, NODE_WORK, Request
from boldtile.engine.core.bits import pack_bits
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.jit import kernel

MAX_BYTES = 2**30


def compare_attributes(values: NDArray[np.float64]) -> Bits:
    """Return an array whose `[a, b]` is the set of transactions (rows) with attribute a < b. NaN compares as false.

    An extra last attribute is a sentinel: it is below all others and starts every chain.
    """
    n_transactions, n_attributes = values.shape
    if 8 * n_attributes**2 * count_words(n_transactions) > MAX_BYTES:
        raise InputError(
            f"Listing order-preserving patterns compares all pairs of {n_attributes:,} columns, which takes over 1 GB. "
            "Try mining=greedy, the other orientation, or fewer regions or volumes."
        )
    columns = np.ascontiguousarray(values.T)
    below = np.empty((n_attributes + 1, n_attributes, count_words(n_transactions)), np.uint64)
    for a, column in enumerate(columns):
        below[a] = pack_bits(column < columns)
    below[-1] = pack_bits(~np.isnan(columns))
    return below


@kernel(inline="always")
def _can_insert(below: NDArray, before: int, attribute: int, after: int, covers: NDArray, depth: int) -> bool:
    w = 0
    while w < covers.shape[1] and not covers[depth, w] & ~(below[before, attribute, w] & below[attribute, after, w]):
        w += 1
    return w == covers.shape[1]


@kernel
def mine_closed_orders(below: Bits, min_support: int, max_support: int, request: Request) -> tuple[int, int, bool]:
    """Like `mine_closed_itemsets`, for chains into which no attribute can be inserted without losing a transaction.

    Chains grow at their end. An attribute that fits earlier also fits every extension, so that branch is pruned.
    """
    min_size, max_work, timeout_seconds, out_transactions, out_attributes = request
    n_attributes, words = below.shape[1:]
    covers, chain = np.full((n_attributes + 1, words), ~np.uint64(0)), np.empty(n_attributes + 1, np.int64)
    candidates = np.empty((n_attributes + 1, n_attributes), np.int32)  # attributes that extend the chain, by depth
    cursors, stops = np.zeros(n_attributes + 1, np.int64), np.zeros(n_attributes + 1, np.int64)
    for attribute in range(n_attributes):
        candidates[0, attribute] = attribute
    chain[0], stops[0] = n_attributes, n_attributes
    depth = n_found = work = next_check = 0
    deadline = get_thread_time() + timeout_seconds

    while depth >= 0:
        if cursors[depth] == stops[depth]:
            depth -= 1
            continue
        if work > next_check:
            next_check = work + DEADLINE_CHECK_WORK
            if work > max_work or get_thread_time() > deadline:
                return n_found, work, False
        last = chain[depth + 1] = candidates[depth, cursors[depth]]
        cursors[depth] += 1
        support, n_next, closed = 0, 0, True
        for w in range(words):
            covers[depth + 1, w] = covers[depth, w] & below[chain[depth], last, w]
            support += count_bits(covers[depth + 1, w])
        for i in range(stops[depth]):
            count = 0
            for w in range(words):
                count += count_bits(covers[depth + 1, w] & below[last, candidates[depth, i], w])
            candidates[depth + 1, n_next] = candidates[depth, i]
            n_next += count >= min_support
            closed &= count < support
        work += NODE_WORK + stops[depth] * (words + 2)
        accepted = closed and depth + 1 >= min_size and min_support <= support <= max_support
        if not accepted and (n_next == 0 or depth + 1 + n_next < min_size):
            continue

        insertable = False
        for gap in range(depth + 1):
            work += 2 * stops[gap]
            for i in range(stops[gap]):
                insertable |= _can_insert(below, chain[gap], candidates[gap, i], chain[gap + 1], covers, depth + 1)
        if insertable:
            continue
        depth += 1
        cursors[depth], stops[depth] = 0, n_next
        if accepted:
            if n_found == len(out_transactions):
                return n_found, work, False
            for w in range(words):
                out_transactions[n_found, w] = covers[depth, w]
            for w in range(out_attributes.shape[1]):
                out_attributes[n_found, w] = 0
            for i in range(1, depth + 1):
                add_member(out_attributes, n_found, chain[i])
            n_found += 1
    return n_found, work, True


@kernel
def mine_greedy_orders(columns: NDArray, seeds: NDArray, min_support: int, request: Request) -> tuple[int, int, bool]:
    """Like `mine_greedy_itemsets`: insert the attribute, at any position, that keeps the most transactions.

    `columns` is attributes x transactions.
    """
    min_size, max_work, timeout_seconds, out_transactions, out_attributes = request
    n_attributes, n_transactions = columns.shape
    # ranks[a, i] is 1 + the number of chain attributes below a in transaction cover[i], or 0 if a cannot be inserted.
    ranks, cover = np.empty((n_attributes, n_transactions), np.uint32), np.empty(n_transactions, np.uint32)
    chain, counts = np.empty(n_attributes, np.int64), np.zeros(n_attributes + 2, np.int64)
    retained = np.empty(n_transactions, np.uint32)
    n_found = work = 0
    deadline = get_thread_time() + timeout_seconds
    for added in seeds:
        if work > max_work or get_thread_time() > deadline:
            return n_found, work, False
        for i in range(n_transactions):
            cover[i] = i
        for attribute in range(n_attributes):
            for i in range(n_transactions):
                ranks[attribute, i] = not np.isnan(columns[attribute, i])
        support, size, rank = n_transactions, 0, 1
        while added >= 0:
            count = 0
            for i in range(support):
                retained[count], cover[count] = i, cover[i]
                count += ranks[added, i] == rank
            support, chain[size], size = count, added, size + 1
            best, best_rank, threshold = -1, 0, min_support
            for attribute in range(n_attributes):
                for i in range(support):
                    old_rank = np.int64(ranks[attribute, retained[i]])
                    value, added_value = columns[attribute, cover[i]], columns[added, cover[i]]
                    new_rank = (old_rank + (value > added_value)) * (value != added_value) * (old_rank > 0)
                    ranks[attribute, i] = new_rank
                    counts[ranks[attribute, i]] += new_rank > 0
                for i in range(support):
                    if counts[ranks[attribute, i]] >= threshold:
                        best, best_rank, threshold = attribute, ranks[attribute, i], counts[ranks[attribute, i]] + 1
                    counts[ranks[attribute, i]] = 0
            added, rank, work = best, best_rank, work + n_attributes * support
            if threshold <= support and size >= min_size:  # frequent and closed
                if n_found == len(out_transactions):
                    return n_found, work, False
                out_transactions[n_found], out_attributes[n_found] = 0, 0
                for i in range(support):
                    add_member(out_transactions, n_found, cover[i])
                for i in range(size):
                    add_member(out_attributes, n_found, chain[i])
                n_found += 1
    return n_found, work, True
