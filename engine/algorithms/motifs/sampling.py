"""XMotifs' random search, on bitsets.

Symbols are stored as bit planes, so a few XORs compare 64 of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.patterns.bitsets import Bits
from boldtile.engine.algorithms.patterns.intrinsics import count_bits, find_lowest_bit
from boldtile.engine.core.bits import pack_bits
from boldtile.engine.core.jit import kernel

AREA_THRESHOLD = 4
"""A motif must have more cells than this."""


class BitPlanes(NamedTuple):
    symbols: NDArray[np.int8]
    """Rows x columns."""
    by_column: Bits
    """Columns x planes x words of rows."""
    by_row: Bits
    """Rows x planes x words of columns."""
    all_rows: Bits
    all_columns: Bits


class Sampling(NamedTuple):
    seeds: int
    sets: int
    set_size: int
    """Less than the number of columns."""
    window: int
    """Maximum distance of a set's columns from its seed; at least `set_size`."""
    min_rows: int
    min_columns: int


def build_bit_planes(symbols: NDArray[np.int8], n_symbols: int) -> BitPlanes:
    bits = range(max(1, (n_symbols - 1).bit_length()))
    matrices = np.ascontiguousarray(symbols.T), symbols
    by_column, by_row = (np.stack([pack_bits(matrix & (1 << bit)) for bit in bits], axis=1) for matrix in matrices)
    all_rows, all_columns = (pack_bits(np.ones(size, bool)) for size in symbols.shape)
    return BitPlanes(np.ascontiguousarray(symbols), by_column, by_row, all_rows, all_columns)


@kernel(inline="always")
def _draw_set(rng: np.random.Generator, seed: int, first: int, stop: int, sample: NDArray) -> None:
    """Fill `sample` with distinct columns from `range(first, stop)`, excluding `seed`."""
    count = 0
    while count < len(sample):
        column = first + int(rng.random() * (stop - first))
        is_new = column != seed
        for k in range(count):
            is_new &= sample[k] != column
        sample[count] = column
        count += is_new


@kernel(inline="always")
def _match_rows(by_column: NDArray, unused: NDArray, seed: int, sample: NDArray, rows: NDArray) -> int:
    """Write to `rows` the `unused` rows whose symbol at `seed` recurs in all `sample` columns; return their count."""
    count = 0
    for w in range(len(rows)):
        word = unused[w]
        if word:
            for plane in range(by_column.shape[1]):
                seed_word = by_column[seed, plane, w]
                for k in range(len(sample)):
                    word &= ~(seed_word ^ by_column[np.uint64(sample[k]), plane, w])
        rows[w] = word
        count += count_bits(word)
    return count


@kernel(inline="always")
def _match_columns(by_row: NDArray, symbols: NDArray, rows: NDArray, seed: int, minimum: int, columns: NDArray) -> int:
    """Restrict `columns` to those where all `rows` have their `seed` symbol. Return the count; 0 if below `minimum`."""
    count = 0
    for w in range(len(rows)):
        word = rows[w]
        while word:
            row = np.uint64(64 * w + find_lowest_bit(word))
            word &= word - np.uint64(1)
            for plane in range(by_row.shape[1]):
                flip = np.uint64(((symbols[row, seed] >> plane) & 1) - 1)  # all ones where the bit is 0
                for v in range(len(columns)):
                    columns[v] &= by_row[row, plane, v] ^ flip
        count = 0
        for v in range(len(columns)):
            count += count_bits(columns[v])
        if count < minimum:
            return 0
    return count


@kernel
def find_motifs(
    planes: BitPlanes, rules: Sampling, rng: np.random.Generator, unused: NDArray, out_rows: Bits, out_columns: Bits
) -> int:
    """Fill `out_rows` and `out_columns` (motifs x words) with motifs, removing each motif's rows from `unused`.

    Return the number of motifs, which is less than `len(out_rows)` only if no more can be found.
    """
    symbols, by_column, by_row, _, all_columns = planes
    m, sample = symbols.shape[1], np.empty(rules.set_size, np.int64)
    rows, columns = np.empty(len(unused), np.uint64), np.empty(len(all_columns), np.uint64)
    for motif in range(len(out_rows)):
        height, area = rules.min_rows, AREA_THRESHOLD
        for _ in range(rules.seeds):
            seed = int(rng.random() * m)
            for _ in range(rules.sets):
                _draw_set(rng, seed, max(0, seed - rules.window), min(m, seed + rules.window + 1), sample)
                n_rows = _match_rows(by_column, unused, seed, sample, rows)
                if n_rows < height:
                    continue
                for v in range(len(columns)):
                    columns[v] = all_columns[v]
                minimum = max(rules.min_columns, area // n_rows + 1)
                n_columns = _match_columns(by_row, symbols, rows, seed, minimum, columns)
                if n_columns:
                    height, area = n_rows, n_rows * n_columns
                    for w in range(len(rows)):
                        out_rows[motif, w] = rows[w]
                    for v in range(len(columns)):
                        out_columns[motif, v] = columns[v]
        if area == AREA_THRESHOLD:
            return motif
        for w in range(len(unused)):
            unused[w] &= ~out_rows[motif, w]
    return len(out_rows)
