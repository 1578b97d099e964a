"""Slow reference implementations, written from the definitions. They share no code with the engine."""

from fractions import Fraction
from itertools import combinations, permutations, product

import numpy as np
from scipy.stats import binom


def list_subsets(size, min_size=1):
    return [subset for count in range(min_size, size + 1) for subset in combinations(range(size), count)]


def list_intervals(size):
    return [tuple(range(a, b)) for a, b in combinations(range(size + 1), 2)]


def select_maximal(blocks):
    """Return the (rows, columns) blocks that no other block contains."""
    sets = {block: (set(block[0]), set(block[1])) for block in blocks}
    return {
        block
        for block, (rows, columns) in sets.items()
        if not any(other != block and rows <= r and columns <= c for other, (r, c) in sets.items())
    }


def group_rows(matrix, columns, key):
    """Return the groups of two or more rows with equal `key` on `columns`. Rows whose key is None are skipped."""
    groups = {}
    for row, cells in enumerate(np.asarray(matrix)[:, columns].tolist()):
        groups.setdefault(key(cells), []).append(row)
    return [(tuple(rows), columns) for name, rows in groups.items() if len(rows) > 1 and name is not None]


def find_ccc(symbols, max_symbol=None):
    """If `max_symbol` is set, a string and its mirror image count as equal."""

    def get_key(cells):
        return tuple(cells if max_symbol is None else min(cells, [max_symbol - cell for cell in cells]))

    return select_maximal(
        block for columns in list_intervals(symbols.shape[1]) for block in group_rows(symbols, columns, get_key)
    )


def find_tolerant_ccc(symbols, n_symbols):
    blocks = set()
    for columns in list_intervals(symbols.shape[1]):
        for model in product(range(n_symbols), repeat=len(columns)):
            rows = np.flatnonzero((symbols[:, columns] != model).sum(axis=1) <= 1)
            if len(rows) > 1:
                blocks.add((tuple(rows.tolist()), columns))
    return select_maximal(blocks)


def find_lagged_ccc(symbols, max_lag, max_symbol=None):
    """Return (rows, columns, lags), each row at its earliest lag, if no column or earlier row can be added."""
    n_rows, n_columns = symbols.shape

    def read_string(row, start, length):
        if start < 0 or start + length > n_columns:
            return None
        cells = symbols[row, start : start + length].tolist()
        return tuple(cells if max_symbol is None else min(cells, [max_symbol - cell for cell in cells]))

    blocks = set()
    for columns, leader in product(list_intervals(n_columns), range(n_rows)):
        start, length = columns[0], len(columns)
        string, lags = read_string(leader, start, length), {}
        for row, lag in product(range(n_rows), range(max_lag + 1)):
            if read_string(row, start + lag, length) == string:
                lags.setdefault(row, lag)
        longer = [{read_string(row, start + lag - left, length + 1) for row, lag in lags.items()} for left in (0, 1)]
        earlier = product(set(range(n_rows)) - set(lags), range(1, max_lag - max(lags.values()) + 1))
        if (
            len(lags) > 1
            and not any(len(strings) == 1 and None not in strings for strings in longer)
            and not any(read_string(row, start - lead, length) == string for row, lead in earlier)
        ):
            blocks.add((tuple(lags), columns, tuple(lags.values())))
    return blocks


def compute_markov_probability(symbols, start, string):
    if start + len(string) > symbols.shape[1]:
        return 0.0
    probability = np.mean(symbols[:, start] == string[0])
    for j in range(1, len(string)):
        before = symbols[:, start + j - 1] == string[j - 1]
        probability *= (before & (symbols[:, start + j] == string[j])).sum() / max(before.sum(), 1)
    return probability


def compute_markov_p(symbols, n_rows, probability):
    return binom.sf(n_rows - 2, len(symbols) - 1, min(probability, 1))


def find_bimax(active):
    blocks = (
        (tuple(np.flatnonzero(active[:, columns].all(axis=1)).tolist()), columns)
        for columns in list_subsets(active.shape[1])
    )
    return select_maximal(block for block in blocks if block[0])


def align_cells(coherence, cells, pivot, centre):
    """Return a row's `cells` aligned by `coherence`, where `pivot` is the value in its pivot column."""
    if coherence == "additive":
        return tuple(cell - pivot for cell in cells)
    if coherence == "multiplicative":
        return tuple(Fraction(cell, pivot) for cell in cells) if pivot else tuple(cells)
    if coherence == "symmetric":
        return tuple((cell - centre) * (-1 if pivot < centre else 1) for cell in cells)
    return tuple(cells)


def find_bicpam(symbols, coherence, centre):
    """Return, for each pivot, the maximal groups of rows that match on a set of columns that contains the pivot."""

    def find_groups(pivot, columns):
        return group_rows(
            symbols, columns, lambda cells: align_cells(coherence, cells, cells[columns.index(pivot)], centre)
        )

    blocks = set()
    for pivot in range(symbols.shape[1]):
        blocks |= select_maximal(
            block
            for columns in list_subsets(symbols.shape[1], 2)
            if pivot in columns
            for block in find_groups(pivot, columns)
        )
    return blocks


def find_order_preserving(values):
    blocks = set()
    for columns in list_subsets(values.shape[1], 2):
        for order in permutations(columns):
            rows = np.flatnonzero((np.diff(values[:, order]) > 0).all(axis=1))
            if len(rows) > 1:
                blocks.add((tuple(rows.tolist()), columns))
    return select_maximal(blocks)


def count_shared_cells(a, b):
    return len(set(a[0]) & set(b[0])) * len(set(a[1]) & set(b[1]))


def compute_area(block):
    return count_shared_cells(block, block)


def assign_leaders(blocks, min_overlap):
    """Return each block's first earlier leader that shares `min_overlap` of the larger one's cells, or its index."""
    assignments = []
    for k, block in enumerate(blocks):
        overlapping = (
            j
            for j in range(k)
            if assignments[j] == j
            and count_shared_cells(block, blocks[j])
            >= min_overlap * max(compute_area(block), compute_area(blocks[j])) - 1e-9
        )
        assignments.append(next(overlapping, k))
    return assignments


def merge_blocks(blocks, min_overlap):
    for _ in range(3):
        groups = {}
        for block, leader in zip(blocks, assign_leaders(blocks, min_overlap), strict=True):
            groups.setdefault(leader, []).append(block)
        blocks = [
            tuple(tuple(sorted({member for block in group for member in block[axis]})) for axis in (0, 1))
            for group in groups.values()
        ]
    return blocks


def select_distinct(blocks, max_jaccard):
    selected = []
    for k, block in enumerate(blocks):
        overlaps = (
            (count_shared_cells(block, blocks[j]), compute_area(block) + compute_area(blocks[j])) for j in selected
        )
        if all(shared <= max_jaccard * (total_area - shared) for shared, total_area in overlaps):
            selected.append(k)
    return selected


def compute_metrics(block):
    r, c, g = block.mean(axis=1, keepdims=True), block.mean(axis=0), block.mean()
    z = (block - r) / block.std(axis=1, keepdims=True)
    return {
        "var": np.mean((block - g) ** 2),
        "msr": np.mean((block - r - c + g) ** 2),
        "smsr": np.mean((r * c - block * g) ** 2 / (r * c) ** 2),
        "ve": np.mean(abs(z - z.mean(axis=0))),
    }
