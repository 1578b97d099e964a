"""Maximal biclusters whose rows have the same string of symbols, optionally mirrored or lagged.

From each start position, the row variants are partitioned by successive positions. This visits the nodes of the
published suffix tree without building it, and keeps each group's rows in order. A group that is uniform just before
the start is pruned with its subtree, so the running time follows the output size.
"""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contiguous.layout import RowVariants
from boldtile.engine.core.jit import kernel


@kernel(inline="always")
def _is_uniform(symbols: NDArray, position: int, members: NDArray, low: int, high: int, mirror: int) -> bool:
    """Return whether `members[low:high]` share a symbol at `position`. If `mirror` >= 0, s equals `mirror - s`."""
    first = symbols[position, members[low]]
    for i in range(low, high):
        symbol = symbols[position, members[i]]
        if symbol < 0 or (symbol != first and symbol != mirror - first):
            return False
    return True


@kernel
def _select_variants(group: NDArray, rows: NDArray, lags: NDArray, selected: NDArray) -> tuple[int, bool]:
    """Write each row's first variant with a non-negative lag to `selected`, and return the count (0 if no lag is 0).

    Also return whether another row has the pattern earlier, within the maximum lag of all selected rows.
    """
    count, earliest, latest, lead = 0, lags[-1], 0, lags[0] - 1
    for i in range(len(group)):
        variant = group[i]
        if count and rows[selected[count - 1]] == rows[variant]:
            continue
        if lags[variant] >= 0:
            selected[count] = variant
            count += 1
            earliest, latest = min(earliest, lags[variant]), max(latest, lags[variant])
        elif i + 1 == len(group) or rows[group[i + 1]] != rows[variant]:
            lead = max(lead, lags[variant])
    return count if earliest == 0 else 0, latest - lead <= lags[-1]


@kernel
def find_exact_patterns(
    variants: RowVariants, n_symbols: int, mirrored: bool, limits: tuple, nodes: NDArray, members: NDArray
) -> tuple[int, int]:
    """From position `start` on, write each pattern's start, length and size to `nodes`, and its variants to `members`.

    Return the first start position that did not fit (or the number of positions) and the number of patterns written.
    """
    symbols, rows, lags, _ = variants
    min_rows, min_length, start = limits
    n_variants = symbols.shape[1]
    rows_only = n_variants == rows[-1] + 1
    order, scratch = np.empty(n_variants, np.uint32), np.empty(n_variants, np.uint32)
    stack, ends = np.empty((n_variants + 1, 4), np.int64), np.empty(n_symbols + 1, np.int64)
    n_nodes = n_members = 0
    for first in range(start, len(symbols) - 1):
        n_before = n_nodes
        for i in range(n_variants):
            order[i] = i
        # A pattern is neutral while it equals its mirror image: the signs of its rows are then undetermined.
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, n_variants, first, mirrored
        depth = 1
        while depth:
            depth -= 1
            low, high, stop, neutral = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
            if _is_uniform(symbols, first - 1, order, low, high, -2):
                continue
            if not neutral:
                while _is_uniform(symbols, stop, order, low, high, -2):
                    stop += 1

            size, maximal = high - low, stop - first >= min_length
            if not rows_only:
                size, joinable = _select_variants(order[low:high], rows, lags, scratch)
                if size < min_rows:
                    continue
                mirror = n_symbols - 1 if neutral else -2
                maximal &= not joinable and not _is_uniform(symbols, first - 1, scratch, 0, size, mirror)
                maximal &= not _is_uniform(symbols, stop, scratch, 0, size, mirror)
            if maximal and size >= min_rows:
                if n_nodes == len(nodes) or n_members + size > len(members):
                    return first, n_before
                nodes[n_nodes, 0], nodes[n_nodes, 1], nodes[n_nodes, 2] = first, stop - first, size
                for i in range(size):
                    members[n_members + i] = order[low + i] if rows_only else scratch[i]
                n_nodes += 1
                n_members += size
            if rows_only and size <= min_rows:
                continue

            # Stable counting sort by the next symbol. Gaps sort first and are not extended.
            for symbol in range(n_symbols + 1):
                ends[symbol] = 0
            for i in range(low, high):
                scratch[i] = order[i]
                ends[symbols[stop, order[i]] + 1] += 1
            offset = low
            for symbol in range(-1, n_symbols):
                count, ends[symbol + 1] = ends[symbol + 1], offset
                if symbol >= 0 and count >= min_rows and not (neutral and 2 * symbol >= n_symbols):
                    stack[depth, 0], stack[depth, 1], stack[depth, 2] = offset, offset + count, stop + 1
                    stack[depth, 3] = neutral and 2 * symbol == n_symbols - 1
                    depth += 1
                offset += count
            for i in range(low, high):
                bucket = symbols[stop, scratch[i]] + 1
                order[ends[bucket]] = scratch[i]
                ends[bucket] += 1
    return len(symbols), n_nodes
