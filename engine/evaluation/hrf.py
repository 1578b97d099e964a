"""The haemodynamic response function."""

import math

import numpy as np
from numpy.typing import NDArray

DURATION_SECONDS = 32.0


def compute_hrf(step: float, peak: float = 6.0, undershoot: float = 16.0, onset: float = 0.0) -> NDArray[np.float64]:
    """Sample the difference of gamma densities of shapes `peak` and `undershoot` every `step` s to 32 s; sum 1."""
    time = np.maximum(np.arange(0, DURATION_SECONDS + step / 2, step) - onset, 0)
    rise, dip = (time ** (shape - 1) * np.exp(-time) / math.gamma(shape) for shape in (peak, undershoot))
    response = rise - dip / 6
    return response / response.sum()
