"""Coherence models: the items to mine, and the probability that a transaction matches a pattern.

A coherence is a table. `codes[p, s]` is the item of symbol s in a transaction whose pivot attribute has symbol p, so
transactions that match up to a shift, a factor or a sign get the same items. A masked cell is -1.
"""

import math
from collections.abc import Hashable, Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.patterns.bitsets import Bits, BitsPair, Patterns, count_members, list_members
from boldtile.engine.algorithms.patterns.intrinsics import find_lowest_bit
from boldtile.engine.algorithms.patterns.itemsets import Items
from boldtile.engine.algorithms.patterns.ranking import compute_log_tails
from boldtile.engine.core.bits import pack_bits
from boldtile.engine.core.jit import kernel
from boldtile.engine.stats.combinatorics import compute_log_factorials


def _align_symbol(name: str, alphabet: Sequence[Fraction], pivot: int, symbol: int) -> Hashable:
    """Return `symbol` relative to the symbol `pivot`. The first element of a tuple is the aligned pivot."""
    max_symbol = len(alphabet) - 1
    if name == "additive":
        return alphabet[symbol] - alphabet[pivot]
    if name == "multiplicative":
        return (1, alphabet[symbol] / alphabet[pivot]) if alphabet[pivot] else (0, symbol)
    if name == "symmetric":
        return (max_symbol - pivot, max_symbol - symbol) if 2 * pivot < max_symbol else (pivot, symbol)
    return symbol


@kernel
def _fill_tidsets(cells: NDArray, pivot: int, codes: NDArray, tidsets: NDArray) -> None:
    """Fill `tidsets`, (codes x attributes) x words, from `cells`, symbols x attributes x words."""
    n_symbols, n_attributes, words = cells.shape
    for p in range(n_symbols):
        for s in range(n_symbols):
            for w in range(words):
                pivot_word = cells[p, pivot, w]
                for attribute in range(n_attributes):
                    tidsets[np.uint64(codes[p, s] * n_attributes + attribute), w] |= cells[s, attribute, w] & pivot_word


@kernel
def _compute_log_probs(
    sets: BitsPair, pivots: NDArray, symbols: NDArray, matches: NDArray, frequencies: NDArray
) -> NDArray:
    """Return, for each pattern, the log probability that a transaction of independent symbols matches it."""
    transactions, attributes = sets
    log_probs, members = np.full(len(pivots), -np.inf), np.empty(symbols.shape[1], np.int32)
    for k in range(len(log_probs)):
        size, w = list_members(attributes, k, members, 0), 0
        while not transactions[k, w]:
            w += 1
        example, pivot = 64 * w + find_lowest_bit(transactions[k, w]), pivots[k] if pivots[k] >= 0 else members[0]
        pivot_symbol, total = symbols[example, pivot], 0.0
        for other in range(len(matches)):
            prob, log_scale = 1.0 if matches[pivot_symbol, pivot_symbol, other] == other else 0.0, 0.0
            for i in range(size):
                prob *= frequencies[members[i], matches[pivot_symbol, symbols[example, members[i]], other]]
                if 0.0 < prob < 1e-200:
                    prob, log_scale = 1.0, log_scale + math.log(prob)
            if log_scale == 0.0:
                total += prob
            elif prob > 0.0:
                log_probs[k] = np.logaddexp(log_probs[k], log_scale + math.log(prob))
        log_probs[k] = np.logaddexp(log_probs[k], math.log(total))
    return log_probs


def _compute_bsig(patterns: Patterns, log_probs: NDArray, log_n_strings: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Return log10 of the binomial tail times the number of patterns of that length (BSig), unclipped to keep ranks."""
    lengths, factorials = count_members(patterns.attributes), compute_log_factorials(shape[1])
    log_choices = factorials[-1] - factorials - factorials[::-1] + log_n_strings
    tails = compute_log_tails(count_members(patterns.transactions), log_probs, compute_log_factorials(shape[0]))
    return (tails + log_choices[lengths]) / math.log(10)


def compute_order_log10_p(patterns: Patterns, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return the log10 p-values of order-preserving patterns, taking all orders as equally likely."""
    factorials = compute_log_factorials(shape[1])
    return _compute_bsig(patterns, -factorials[count_members(patterns.attributes)], factorials, shape)


class Coherence:
    """A coherence model on a transactions x attributes matrix of symbols. `alphabet` holds each symbol's value."""

    def __init__(self, name: str, symbols: NDArray[np.int8], alphabet: Sequence[Fraction]) -> None:
        ids: dict[Hashable, int] = {}
        indices = range(len(alphabet))
        keys = [[_align_symbol(name, alphabet, p, s) for s in indices] for p in indices]
        self.codes = np.array([[ids.setdefault(key, len(ids)) for key in row] for row in keys])
        self.symbols, self.n_symbols = symbols, len(alphabet)
        self.cells: Bits = np.stack([pack_bits(np.equal(symbols.T, symbol)) for symbol in indices])
        self.pivots = range(-1, 0) if name == "constant" else range(symbols.shape[1])
        """The attributes to align on, in order; -1 means no alignment."""
        self._item_attributes = np.tile(np.arange(symbols.shape[1], dtype=np.int32), len(ids))

    def build_items(self, pivot: int) -> Items:
        """Return the items aligned on `pivot`. Every closed itemset of them contains the pivot."""
        if pivot < 0:
            return Items(self.cells.reshape(len(self._item_attributes), -1), self._item_attributes)
        tidsets = np.zeros((len(self._item_attributes), self.cells.shape[2]), np.uint64)
        _fill_tidsets(self.cells, pivot, self.codes, tidsets)
        return Items(tidsets, self._item_attributes)

    def compute_log10_p(self, patterns: Patterns, pivots: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the log10 p-values of exact patterns, from each attribute's symbol frequencies in unmasked cells."""
        # matches[p, s, q] is the symbol whose code with pivot q equals the code of s with pivot p. If there is none,
        # it is `n_symbols`, whose frequency is zero.
        equal = self.codes[:, :, None, None] == self.codes
        matches = np.where(equal.any(axis=3), equal.argmax(axis=3), self.n_symbols)
        counts = np.column_stack([*map(count_members, self.cells), np.zeros(self.symbols.shape[1])])
        frequencies = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        log_probs = _compute_log_probs(patterns.bitsets, pivots, self.symbols, matches, frequencies)
        log_n_strings = np.arange(self.symbols.shape[1] + 1) * math.log(self.n_symbols)
        return _compute_bsig(patterns, log_probs, log_n_strings, self.symbols.shape)
