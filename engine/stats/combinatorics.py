"""Log factorials, for binomial coefficients."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


@lru_cache(maxsize=8)
def compute_log_factorials(n: int) -> NDArray[np.float64]:
    """Return log 0!, log 1!, ... log n! Callers share the cached array."""
    # Not scipy.special.gammaln: this runs at import time, and would slow `boldtile algorithms` by over a fifth.
    return np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, n + 1)))])
