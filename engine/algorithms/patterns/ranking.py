"""Log binomial tails, and fast sorting of millions of scores."""

import math

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel

_INDEX_BITS = np.uint64(26)


@kernel
def compute_log_tails(successes: NDArray, log_probs: NDArray, factorials: NDArray) -> NDArray:
    """Return log Pr[Binomial(n, prob) >= successes] elementwise. `factorials` is the table of log k! for k <= n."""
    n = len(factorials) - 1
    tails = np.zeros(len(successes))
    for i in range(len(tails)):
        k, prob = successes[i], math.exp(log_probs[i])
        if k <= 0 or prob >= 1.0:
            continue
        # Sum away from the mode, so that terms decrease: the upper tail itself, or else its complement.
        upper = k >= n * prob
        log_hit, log_miss, odds = log_probs[i], math.log1p(-prob), prob / (1.0 - prob)
        if not upper:
            k, log_hit, log_miss, odds = n - k + 1, log_miss, log_hit, 1.0 / odds
        total = term = 1.0
        for j in range(k, n):
            term *= odds * (n - j) / (j + 1)
            total += term
            if term < 1e-11 * total:
                break
        tail = factorials[n] - factorials[k] - factorials[n - k] + k * log_hit + (n - k) * log_miss + math.log(total)
        tails[i] = tail if upper else math.log1p(-math.exp(tail))
    return tails


def order_by_score(scores: NDArray) -> NDArray[np.int64]:
    """Argsort up to 67 million scores in ascending order. Scores equal to eight digits keep their order.

    Each index is packed into the low bits of its score: sorting values is several times faster than a stable argsort.
    """
    bits = np.ascontiguousarray(scores, np.float64).view(np.int64)
    keys = (bits ^ ((bits >> 63) | np.int64(-(2**63)))).view(np.uint64)  # unsigned, in the order of the floats
    keys >>= _INDEX_BITS
    keys <<= _INDEX_BITS
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    keys &= (np.uint64(1) << _INDEX_BITS) - np.uint64(1)
    return keys.view(np.int64)
