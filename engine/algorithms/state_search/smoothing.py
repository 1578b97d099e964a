"""The forward-backward algorithm for a Markov chain whose switches are all equally likely."""

import math

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel


@kernel
def compute_posteriors(scores: NDArray[np.float64], switches: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return state probabilities from log-likelihood `scores` (volumes x states).

    At volume t the state is redrawn uniformly with probability `switches[t]`, and otherwise kept.
    """
    n_volumes, n_states = scores.shape
    emissions, posteriors, message = np.empty(scores.shape), np.empty(scores.shape), np.full(n_states, 1 / n_states)
    for t in range(n_volumes):
        peak, total = -np.inf, 0.0
        for k in range(n_states):
            peak = max(peak, scores[t, k])
        for k in range(n_states):
            emissions[t, k] = math.exp(scores[t, k] - peak)
            message[k] = ((1 - switches[t]) * message[k] + switches[t] / n_states) * emissions[t, k]
            total += message[k]
        for k in range(n_states):
            posteriors[t, k] = message[k] = message[k] / total
    for k in range(n_states):
        message[k] = 1.0
    for t in range(n_volumes - 1, -1, -1):
        total, forward_total = 0.0, 0.0
        for k in range(n_states):
            posteriors[t, k] *= message[k]
            message[k] *= emissions[t, k]
            forward_total, total = forward_total + posteriors[t, k], total + message[k]
        for k in range(n_states):
            posteriors[t, k] /= forward_total
            message[k] = (1 - switches[t]) * message[k] / total + switches[t] / n_states
    return posteriors
