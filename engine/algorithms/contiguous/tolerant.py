"""Maximal biclusters whose rows each differ from a model string in at most one position (e-CCC with e = 1)."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contiguous.markov import MarkovChain, compute_tolerant_log_prob
from boldtile.engine.core.jit import kernel


@kernel(inline="always")
def _count_errors(symbols: NDArray, first: int, length: int, model: NDArray, row: int) -> int:
    """Count the positions at which `row` differs from `model`, up to 2."""
    count = 0
    for j in range(length):
        count += symbols[first + j, row] != model[j]
        if count == 2:
            break
    return count


@kernel(inline="always")
def _can_extend(symbols: NDArray, position: int, rows: NDArray, errors: NDArray, low: int, high: int) -> bool:
    """Return whether the model extends to `position` with all its rows: those that have an error must agree there."""
    required = -1
    for i in range(low, high):
        if errors[i]:
            if required >= 0 and symbols[position, rows[i]] != required:
                return False
            required = symbols[position, rows[i]]
    return symbols[position, 0] >= 0


@kernel
def _has_better_model(
    symbols: NDArray, first: int, model: NDArray, rows: NDArray, n_symbols: int, candidate: NDArray, errors: NDArray
) -> bool:
    """Return whether another model fits all `rows` and sorts before `model`, can be extended, or fits another row."""
    length, size = len(model), len(rows)
    for j in range(length):
        candidate[j] = symbols[first + j, rows[0]]
    # Any model of these rows is the first row's string with at most one position changed.
    for changed in range(length):
        original = candidate[changed]
        for symbol in range(n_symbols):
            if symbol == original and changed:
                continue
            candidate[changed] = symbol
            fitting = size
            while fitting:
                errors[fitting - 1] = _count_errors(symbols, first, length, candidate, rows[fitting - 1])
                if errors[fitting - 1] == 2:
                    break
                fitting -= 1
            if fitting:
                continue
            j = 0
            while j < length and candidate[j] == model[j]:
                j += 1
            if j == length:
                continue
            if candidate[j] < model[j] or _can_extend(symbols, first - 1, rows, errors, 0, size):
                return True
            if _can_extend(symbols, first + length, rows, errors, 0, size):
                return True
            for row in range(symbols.shape[1]):
                fitting += _count_errors(symbols, first, length, candidate, row) < 2
            if fitting > size:
                return True
        candidate[changed] = original
    return False


@kernel
def find_tolerant_patterns(
    symbols: NDArray, chain: MarkovChain, limits: tuple, stop: int, nodes: NDArray, members: NDArray, log_probs: NDArray
) -> tuple[int, int]:
    """Like `find_exact_patterns`, for start positions before `stop`. Also write each pattern's log probability."""
    min_rows, min_length, start = limits
    (n_positions, n_rows), n_symbols = symbols.shape, chain[0].shape[1]
    # The rows that fit the model's first d symbols, and their errors, lie between bounds[d] and bounds[d + 1].
    rows, errors = np.empty(n_positions * n_rows + 1, np.uint32), np.zeros(n_positions * n_rows + 1, np.int8)
    bounds, model = np.zeros(n_positions + 2, np.int64), np.empty(n_positions, np.int8)
    candidate, mismatches, scratch = np.empty(n_positions, np.int8), np.empty(n_rows, np.int8), np.empty(n_symbols)
    for row in range(n_rows):
        rows[row] = row
    bounds[1] = n_rows
    n_nodes = n_members = 0
    for first in range(start, stop):
        n_before, depth, model[0] = n_nodes, 0, -1
        while depth >= 0:
            model[depth] += 1
            if model[depth] == n_symbols or symbols[first + depth, 0] < 0:
                depth -= 1
                continue
            low = high = bounds[depth + 1]
            for i in range(bounds[depth], low):
                rows[high], errors[high] = rows[i], errors[i] + (symbols[first + depth, rows[i]] != model[depth])
                high += errors[high] < 2
            agreeing = low
            while agreeing < high and symbols[first - 1, rows[agreeing]] == symbols[first - 1, rows[low]] >= 0:
                agreeing += 1
            if high - low < min_rows or agreeing == high:  # every pattern in this subtree would extend to the left
                continue
            depth += 1
            bounds[depth + 1], model[depth] = high, -1

            if depth < min_length or _can_extend(symbols, first - 1, rows, errors, low, high):
                continue
            if _can_extend(symbols, first + depth, rows, errors, low, high):
                continue
            if _has_better_model(symbols, first, model[:depth], rows[low:high], n_symbols, candidate, mismatches):
                continue
            if n_nodes == len(nodes) or n_members + high - low > len(members):
                return first, n_before
            nodes[n_nodes, 0], nodes[n_nodes, 1], nodes[n_nodes, 2] = first, depth, high - low
            log_probs[n_nodes] = compute_tolerant_log_prob(model[:depth], first, chain, scratch)
            n_nodes += 1
            for i in range(low, high):
                members[n_members] = rows[i]
                n_members += 1
    return stop, n_nodes
