"""Corrections of p-values for the family-wise error rate."""

import numpy as np
from numpy.typing import NDArray


def compute_step_down_p(statistics: NDArray) -> NDArray[np.float64]:
    """Compute Westfall-Young corrected p-values from `statistics` (tests x shifts), where shift 0 is observed."""
    order = np.argsort(statistics[:, 0])
    maxima = np.maximum.accumulate(statistics[order], axis=0)
    p = (maxima >= statistics[order, :1] - 1e-12).mean(axis=1)
    return np.maximum.accumulate(p[::-1])[::-1][np.argsort(order)]


def compute_holm_p(p: NDArray) -> NDArray[np.float64]:
    """Correct an array of p-values by Holm's step-down method."""
    order, corrected = np.argsort(p, axis=None), np.empty(p.size)
    corrected[order] = np.maximum.accumulate(p.ravel()[order] * np.arange(p.size, 0, -1))
    return np.minimum(corrected, 1).reshape(p.shape)
