"""Local search for the largest all-ones blocks of a matrix that has too many to enumerate.

Finding even the largest one is NP-hard, but large blocks are neighbours. The search keeps a pool of the largest so
far and visits their neighbours, largest first, until no neighbour is large enough to enter the pool.
"""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Search
from boldtile.engine.algorithms.patterns.bitsets import Bits, BitsPair, Patterns, Shape, hash_set, list_members
from boldtile.engine.algorithms.patterns.intrinsics import LANES, count_bits, count_lanes, find_lowest_bit
from boldtile.engine.algorithms.patterns.itemsets import interleave
from boldtile.engine.algorithms.patterns.ranking import order_by_score
from boldtile.engine.core.jit import kernel

MAX_STEPS = 200


@kernel(inline="always")
def _insert_hash(seen: NDArray, bitsets: NDArray, k: int, axis: int) -> bool:
    """Insert set `k`, which identifies a closed block, into the hash table `seen`, and return whether it was new."""
    key = hash_set(bitsets, k, axis + 1) | 1
    slot = np.uint64((key >> 1) & (len(seen) - 1))
    while seen[slot] and seen[slot] != key:
        slot = np.uint64((np.int64(slot) + 1) & (len(seen) - 1))
    is_new, seen[slot] = seen[slot] == 0, key
    return is_new


@kernel
def _insert_hashes(seen: NDArray, bitsets: NDArray, axis: int) -> None:
    for k in range(len(bitsets)):
        _insert_hash(seen, bitsets, k, axis)


@kernel
def _find_neighbours(
    tidsets: Bits, blocks: BitsPair, parents: NDArray, limits: tuple, axis: int, seen: NDArray, output: BitsPair
) -> tuple[int, int]:
    """Write to `output` the new closed blocks that result from adding, dropping or exchanging an attribute of a parent.

    Return the number of parents whose neighbours fitted in `output`, and the number of blocks written.
    """
    (transactions, attributes), (out_transactions, out_attributes) = blocks, output
    min_support, min_size, min_area = limits
    n_items, n_words = tidsets.shape
    members, table = np.arange(n_items, dtype=np.int32), np.empty((n_items + LANES) * n_words, np.uint64)
    interleave(tidsets, members, 0, n_items, table)
    base, current, counts = np.empty(n_words, np.uint64), np.empty(n_words, np.uint64), np.empty(LANES, np.int64)
    additions, n_found = np.empty(n_items + 1, np.int32), 0
    for parent in range(len(parents)):
        size, height = list_members(attributes, parents[parent], members, 0), 0
        for w in range(n_words):
            height += count_bits(transactions[parents[parent], w])
        for dropped in range(-1, size if 1 < size <= height else 0):  # on the longer axis, one member changes little
            support, width, n_additions = 0, size - (dropped >= 0), 0
            for w in range(n_words):
                word = ~np.uint64(0)
                for i in range(size):
                    word &= tidsets[np.uint64(members[i]), w] if i != dropped else word
                base[w] = word
                support += count_bits(word)
            if support > height and width >= min_size and support * width >= min_area:
                additions[0], n_additions = members[0 if dropped else 1], 1  # an existing member, so nothing is added
            threshold = max(min_support, -(-min_area // (width + 1)))
            for block in range(0, n_items, LANES):
                frequent = count_lanes(table, block * n_words, base, threshold, counts)
                while frequent:
                    lane = find_lowest_bit(frequent)
                    frequent &= frequent - 1
                    additions[n_additions] = block + lane
                    n_additions += counts[lane] < support

            for i in range(n_additions):
                if n_found == len(out_transactions):
                    return parent, n_found
                support = 0
                for w in range(n_words):
                    out_transactions[n_found, w] = current[w] = base[w] & tidsets[np.uint64(additions[i]), w]
                    support += count_bits(current[w])
                if not _insert_hash(seen, out_transactions, n_found, axis):
                    continue
                for w in range(out_attributes.shape[1]):
                    out_attributes[n_found, w] = 0
                for block in range(0, n_items, LANES):
                    closure_mask = count_lanes(table, block * n_words, current, support, counts)
                    out_attributes[n_found, block >> 6] |= np.uint64(closure_mask) << np.uint64(block & 63)
                _insert_hash(seen, out_attributes, n_found, 1 - axis)
                n_found += 1
    return len(parents), n_found


def find_largest(search: Search, seeds: Patterns, tidsets: BitsPair, min_shape: Shape, count: int) -> Patterns:
    """Return up to `count` maximal blocks, starting from the maximal blocks `seeds`, which may contain duplicates.

    `tidsets` holds each column's rows and each row's columns. `min_shape` is the minimum number of rows and columns.
    """
    pool = seeds[seeds.find_unique()]
    visited = np.zeros(len(pool), bool)
    buffer = Patterns.allocate(count, (len(tidsets[1]), len(tidsets[0])))
    seen = np.empty(1 << (8 * count).bit_length(), np.int64)
    for _ in range(MAX_STEPS):
        areas = pool.areas
        selected = order_by_score(-areas)[:count]
        pool, visited = pool[selected], visited[selected]
        parents = np.flatnonzero(~visited)[: count // 2 + 1]
        if not len(parents) or search.is_timed_out():
            break
        min_area = int(areas[selected[-1]]) + 1 if len(pool) == count else 1
        seen[:] = 0
        _insert_hashes(seen, pool.transactions, 0)
        _insert_hashes(seen, pool.attributes, 1)
        parts = [pool]
        for axis, (blocks, output) in enumerate(((pool, buffer), (pool.transposed, buffer.transposed))):
            output = output[axis * (count // 2) :][: count // 2]
            limits = min_shape[axis], min_shape[1 - axis], min_area
            n_done, n_new = _find_neighbours(tidsets[axis], blocks.bitsets, parents, limits, axis, seen, output.bitsets)
            parents = parents[:n_done]
            parts.append(output[:n_new].transposed if axis else output[:n_new])
        visited[parents] = True
        pool = Patterns.concatenate(parts)
        visited = np.r_[visited, np.zeros(len(pool) - len(visited), bool)]
    return pool
