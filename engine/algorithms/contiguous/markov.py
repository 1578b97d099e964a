"""Pattern probabilities under a first-order Markov chain fitted to each position."""

import math

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contiguous.layout import SymbolLayout
from boldtile.engine.core.jit import kernel

MarkovChain = tuple[NDArray[np.float64], NDArray[np.float64]]
"""Marginal (position x symbol) and transition (position x previous symbol x symbol) probabilities."""


@kernel
def _count_pairs(symbols: NDArray, n_symbols: int) -> NDArray:
    """Count the rows by position x previous symbol x symbol. After a gap, the previous symbol counts as 0."""
    counts = np.zeros((len(symbols), n_symbols, n_symbols))
    for position in range(1, len(symbols)):
        if symbols[position, 0] >= 0:
            for row in range(symbols.shape[1]):
                counts[position, max(symbols[position - 1, row], 0), symbols[position, row]] += 1
    return counts


def fit_chain(layout: SymbolLayout) -> MarkovChain:
    pairs = _count_pairs(layout.symbols, layout.n_symbols)
    return pairs.sum(axis=1) / layout.symbols.shape[1], pairs / np.maximum(pairs.sum(axis=2, keepdims=True), 1)


@kernel
def compute_log_probs(strings: tuple, chain: MarkovChain, segments: NDArray, max_lag: int, mirrored: bool) -> NDArray:
    """Return each pattern's log probability, summed over lags and mirror images. Variant `examples[k]` has node k."""
    (symbols, nodes, examples), (marginal, transition) = strings, chain
    log_probs = np.full(len(nodes), -np.inf)
    max_symbol = marginal.shape[1] - 1
    for k in range(len(nodes)):
        first, length, variant = nodes[k, 0], nodes[k, 1], examples[k]
        for lag in range(max_lag + 1):
            if segments[first + lag + length - 1] != segments[first]:
                break
            for flip in range(1 + mirrored):
                prob, log_scale, previous, neutral = 1.0, 0.0, 0, True
                for j in range(first, first + length):
                    symbol = max_symbol - symbols[j, variant] if flip else symbols[j, variant]
                    prob *= marginal[j + lag, symbol] if j == first else transition[j + lag, previous, symbol]
                    previous, neutral = symbol, neutral and 2 * symbol == max_symbol
                    if 0.0 < prob < 1e-200:
                        prob, log_scale = 1.0, log_scale + math.log(prob)
                if prob > 0.0 and not (flip and neutral):
                    log_probs[k] = np.logaddexp(log_probs[k], log_scale + math.log(prob))
    return log_probs


@kernel
def compute_tolerant_log_prob(model: NDArray, first: int, chain: MarkovChain, mismatch: NDArray) -> float:
    """Return the log probability of at most one mismatch with `model`. `mismatch` is a scratch buffer."""
    marginal, transition = chain
    n_symbols = marginal.shape[1]
    exact, recovered, log_scale = marginal[first, model[0]], 0.0, 0.0  # recovered: an earlier position mismatched
    for symbol in range(n_symbols):
        mismatch[symbol] = 0.0 if symbol == model[0] else marginal[first, symbol]  # the mismatch is at this position
    for j in range(1, len(model)):
        position, previous, expected = first + j, model[j - 1], model[j]
        recovered *= transition[position, previous, expected]
        for symbol in range(n_symbols):
            recovered += mismatch[symbol] * transition[position, symbol, expected]
        if 0.0 < exact + recovered < 1e-200:
            exact, recovered, log_scale = exact * 1e200, recovered * 1e200, log_scale - math.log(1e200)
        for symbol in range(n_symbols):
            mismatch[symbol] = 0.0 if symbol == expected else exact * transition[position, previous, symbol]
        exact *= transition[position, previous, expected]
    total = exact + recovered
    for symbol in range(n_symbols):
        total += mismatch[symbol]
    return log_scale + math.log(total)
