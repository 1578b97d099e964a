"""Merging and filtering of overlapping patterns, without comparing all pairs.

Two patterns overlap if they share at least `min_overlap` (0.5 or more) of the larger one's cells. They then share that
fraction of each one's attributes, so the prefixes of their attribute lists have a pair in common (prefix filtering),
and each pattern is indexed in one bucket for each pair in its prefix. Two cases have special buckets: patterns of two
attributes may share only one, but then have equal transactions; long patterns have too many pairs, and share bucket 0.
"""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Search
from boldtile.engine.algorithms.patterns.bitsets import Patterns, count_members, count_shared, hash_set, list_members
from boldtile.engine.algorithms.patterns.intrinsics import count_bits, get_thread_time
from boldtile.engine.core.biclusters import compute_offsets
from boldtile.engine.core.jit import get_cpu_time, kernel

MAX_PAIRED_WIDTH = 32
MERGE_PASSES = 3
GRACE_SECONDS = 0.25
"""Time allowed for merging and filtering after the search's deadline."""

# A leader's entry in a bucket: enough to reject nearly every candidate without loading its bitsets.
ENTRY_DTYPE = np.dtype(
    [("transactions", "u8"), ("attributes", "u8"), ("index", "i4"), ("height", "i4"), ("width", "i4")], align=True
)


@kernel(inline="always")
def _compute_signature(bitsets: NDArray, k: int) -> np.uint64:
    """XOR the words of set `k`. The Hamming distance of two results is at most that of their sets."""
    word = np.uint64(0)
    for w in range(bitsets.shape[1]):
        word ^= bitsets[k, w]
    return word


@kernel
def _assign_buckets(sets: tuple[NDArray, NDArray], prefix: NDArray, offsets: NDArray, n_buckets: int) -> NDArray:
    """Return the buckets of each pattern k from `offsets[k]` on: its prefix pairs, then any special bucket."""
    transactions, attributes = sets
    buckets, members = np.zeros(offsets[-1], np.int32), np.empty(64 * attributes.shape[1], np.int32)
    for k in range(len(prefix)):
        size, offset = list_members(attributes, k, members, 0), offsets[k]
        for b in range(prefix[k]):
            for a in range(b):
                buckets[offset] = 1 + (members[b] * (members[b] - 1) // 2 + members[a]) % (n_buckets - 1)
                offset += 1
        if offset < offsets[k + 1] and size == 2:
            buckets[offset] = 1 + hash_set(transactions, k, 0) % (n_buckets - 1)
    return buckets  # the remaining zeros are the bucket of long patterns


@kernel
def _match_leaders(sets: tuple[NDArray, NDArray], index: tuple, min_overlap: float, timeout_seconds: float) -> NDArray:
    """Return the first leader that each pattern overlaps, or its own index. The result is truncated on timeout."""
    (transactions, attributes), (offsets, buckets, starts, entries) = sets, index
    leaders, ends, deadline = np.empty(len(transactions), np.int64), starts.copy(), get_thread_time() + timeout_seconds
    for k in range(len(leaders)):
        if k % 512 == 511 and get_thread_time() > deadline:
            return leaders[:k]
        leaders[k] = leader = k
        if offsets[k] == offsets[k + 1]:
            continue
        height, width = count_shared(transactions, k, k), count_shared(attributes, k, k)
        rows, columns = _compute_signature(transactions, k), _compute_signature(attributes, k)
        for i in range(offsets[k], offsets[k + 1]):
            for slot in range(starts[buckets[i]], ends[buckets[i]]):
                entry = entries[np.uint64(slot)]
                min_shared = min_overlap * max(height * width, entry.height * entry.width) - 1e-9
                max_rows = (height + entry.height - count_bits(rows ^ entry.transactions)) >> 1
                max_columns = (width + entry.width - count_bits(columns ^ entry.attributes)) >> 1
                if max_rows * max_columns < min_shared or entry.index >= leader:
                    continue
                if count_shared(transactions, k, entry.index) * count_shared(attributes, k, entry.index) >= min_shared:
                    leader = entry.index
                    break
        leaders[k] = leader
        for i in range(offsets[k], offsets[k + 1] if leader == k else 0):
            entry = entries[ends[buckets[i]]]
            entry.transactions, entry.attributes, entry.index = rows, columns, k
            entry.height, entry.width = height, width
            ends[buckets[i]] += 1
    return leaders


@kernel
def _merge_into_leaders(bitsets: NDArray, leaders: NDArray) -> None:
    for k in range(len(leaders)):
        for w in range(bitsets.shape[1] if leaders[k] != k else 0):
            bitsets[leaders[k], w] |= bitsets[k, w]


@kernel
def _prune_buckets(offsets: NDArray, buckets: NDArray, changed: NDArray, starts: NDArray) -> None:
    """Drop, in place, the buckets with one pattern or no `changed` one, and write the others' offsets to `starts`."""
    is_active = np.zeros(len(starts), np.bool_)
    for k in range(len(changed)):
        for i in range(offsets[k], offsets[k + 1]):
            starts[buckets[i]] += 1
            is_active[buckets[i]] |= changed[k]
    total = 0
    for bucket in range(len(starts)):
        is_active[bucket] &= starts[bucket] > 1
        starts[bucket], total = total, total + starts[bucket] * is_active[bucket]
    start = count = 0
    for k in range(len(changed)):
        for i in range(start, offsets[k + 1]):
            buckets[count] = buckets[i]
            count += is_active[buckets[i]]
        start, offsets[k + 1] = offsets[k + 1], count


def _assign_leaders(patterns: Patterns, changed: NDArray[np.bool_], min_overlap: float, search: Search) -> NDArray:
    """Leader clustering of patterns of at least 2 x 2: each joins the first leader it overlaps, or becomes a leader.

    Those that have not `changed` are known not to overlap one another.
    """
    heights, widths = count_members(patterns.transactions), count_members(patterns.attributes)
    if heights.sum() < widths.sum():
        patterns, widths = patterns.transposed, heights
    size = np.arange(widths.max(initial=0) + 1)
    min_shared = np.ceil(min_overlap * size - 1e-9).astype(np.int64)
    prefix = np.where(size <= MAX_PAIRED_WIDTH, np.minimum(size, size + 2 - min_shared), 0)
    special = (min_overlap * size <= 1) | (size >= min_overlap * (MAX_PAIRED_WIDTH + 1))
    offsets, n_buckets = compute_offsets((prefix * (prefix - 1) // 2 + special)[widths]), len(patterns) + 2
    buckets = _assign_buckets(patterns.bitsets, prefix[widths], offsets, n_buckets)
    starts = np.zeros(n_buckets, np.int32)
    _prune_buckets(offsets, buckets, changed, starts)
    index = offsets, buckets, starts, np.empty(offsets[-1], ENTRY_DTYPE)
    timeout_seconds = max(search.deadline - get_cpu_time(), GRACE_SECONDS)
    leaders = _match_leaders(patterns.bitsets, index, min_overlap, timeout_seconds)
    if len(leaders) < len(patterns):
        search.is_timed_out()
    return leaders


def _find_leaders(leaders: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.flatnonzero(leaders == np.arange(len(leaders)))


def filter_patterns(patterns: Patterns, min_overlap: float, search: Search) -> NDArray[np.int64]:
    """Return the indices of the patterns that overlap no earlier retained pattern."""
    return _find_leaders(_assign_leaders(patterns, np.ones(len(patterns), bool), min_overlap, search))


def merge_patterns(patterns: Patterns, min_overlap: float, search: Search) -> tuple[Patterns, NDArray[np.int64]]:
    """Return the union of each leader with its cluster, and the indices of the leaders. Overwrites `patterns`."""
    origins, changed = np.arange(len(patterns)), np.ones(len(patterns), bool)
    for _ in range(MERGE_PASSES):
        leaders = _assign_leaders(patterns, changed, min_overlap, search)
        retained = _find_leaders(leaders)
        if len(retained) == len(patterns):
            break
        _merge_into_leaders(patterns.transactions, leaders)
        _merge_into_leaders(patterns.attributes, leaders)
        patterns, origins, changed = patterns[retained], origins[retained], np.bincount(leaders)[retained] > 1
    return patterns, origins
