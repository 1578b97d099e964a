"""A hidden Markov model with Gaussian emissions, fitted by Baum-Welch with conjugate priors."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.state_baselines.common import Fit
from boldtile.engine.core.jit import kernel
from boldtile.engine.stats.components import compute_principal_axes

MAX_ITERATIONS = 100
TOLERANCE = 1e-4
"""The fit stops when the log posterior gains less than this per volume."""
PRIOR_SELF_TRANSITIONS = 10.0
"""The pseudo-count of staying in a state. That of each switch is 1, so no transition has probability 0."""
INITIAL_DWELL_VOLUMES = 20
"""The mean visit of a random start, unless that would give a state fewer than three visits."""


class Model(NamedTuple):
    means: NDArray[np.float64]
    covariances: NDArray[np.float64]
    transitions: NDArray[np.float64]


def compute_component_scores(series: NDArray, count: int) -> NDArray[np.float64]:
    """Return volumes x at most `count` principal components of the centred `series`, each with unit variance."""
    axes, energies = compute_principal_axes(series, count)
    return series.T @ axes * np.sqrt(series.shape[1] / energies)


@kernel
def run_forward_backward(
    likelihoods: NDArray[np.float64], transitions: NDArray[np.float64], is_first: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """Return the posteriors (volumes x states), the expected transition counts and the log-likelihood.

    The chain starts anew, from a uniform distribution, at each volume that `is_first`.
    """
    n_volumes, n_states = likelihoods.shape
    posteriors, scales, log_likelihood = np.empty((n_volumes, n_states)), np.empty(n_volumes), 0.0
    for t in range(n_volumes):
        total = 0.0
        for j in range(n_states):
            prior = 1 / n_states
            if not is_first[t]:
                prior = 0.0
                for i in range(n_states):
                    prior += posteriors[t - 1, i] * transitions[i, j]
            posteriors[t, j] = prior * likelihoods[t, j]
            total += posteriors[t, j]
        scales[t] = 1 / total
        log_likelihood += np.log(total)
        for j in range(n_states):
            posteriors[t, j] *= scales[t]
    counts, backward, evidence = np.zeros((n_states, n_states)), np.ones(n_states), np.empty(n_states)
    for t in range(n_volumes - 1, -1, -1):
        for j in range(n_states):
            posteriors[t, j] *= backward[j]
            evidence[j] = backward[j] * likelihoods[t, j] * scales[t]
        for i in range(n_states):
            total = 1.0
            if not is_first[t]:
                total = 0.0
                for j in range(n_states):
                    total += transitions[i, j] * evidence[j]
                    counts[i, j] += posteriors[t - 1, i] * transitions[i, j] * evidence[j]
            backward[i] = total
    return posteriors, counts, log_likelihood


@kernel
def decode_path(
    log_likelihoods: NDArray[np.float64], log_transitions: NDArray[np.float64], is_first: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Return the most probable sequence of states (Viterbi), for a full transition matrix."""
    n_volumes, n_states = log_likelihoods.shape
    totals, previous = np.zeros((n_volumes + 1, n_states)), np.zeros((n_volumes, n_states), np.int16)
    for t in range(n_volumes):
        for j in range(n_states):
            best = -np.inf
            for i in range(n_states):
                total = totals[t, i] + (0.0 if is_first[t] else log_transitions[i, j])
                if total > best:
                    best, previous[t, j] = total, i
            totals[t + 1, j] = best + log_likelihoods[t, j]
    labels, label = np.empty(n_volumes, np.int64), 0
    for j in range(n_states):
        if totals[n_volumes, j] > totals[n_volumes, label]:
            label = j
    for t in range(n_volumes - 1, -1, -1):
        labels[t] = label
        label = previous[t, label]
    return labels


def _get_prior_counts(n_states: int) -> NDArray[np.float64]:
    return 1 + (PRIOR_SELF_TRANSITIONS - 1) * np.eye(n_states)


def estimate_model(scores: NDArray, posteriors: NDArray, counts: NDArray, covariance_only: bool) -> Model:
    """The M step. Each state also has one pseudo-volume per component, with mean 0 and the identity as covariance."""
    n_components, weights = scores.shape[1], np.ascontiguousarray(posteriors.T)
    sizes = weights.sum(axis=1) + n_components
    means = np.zeros((len(weights), n_components)) if covariance_only else weights @ scores / sizes[:, None]
    moments = np.array([(scores.T * row) @ scores for row in weights]) + n_components * np.eye(n_components)
    covariances = moments / sizes[:, None, None] - means[:, :, None] * means[:, None]
    counts = counts + _get_prior_counts(len(weights))
    return Model(means, covariances, counts / counts.sum(axis=1, keepdims=True))


def compute_log_densities(scores: NDArray, model: Model) -> tuple[NDArray[np.float64], float]:
    """Return the log density of each volume in each state, and the log prior of `model`, both up to a constant."""
    whiteners = np.linalg.inv(np.linalg.cholesky(model.covariances))
    log_scales = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
    offsets = whiteners @ model.means[:, :, None]
    residuals = whiteners @ scores.T
    residuals -= offsets
    densities = log_scales[:, None] - 0.5 * np.einsum("kit,kit->kt", residuals, residuals)
    emission_prior = scores.shape[1] * (log_scales.sum() - 0.5 * ((whiteners**2).sum() + (offsets**2).sum()))
    return densities, emission_prior + (_get_prior_counts(len(offsets)) * np.log(model.transitions)).sum()


def run_baum_welch(
    scores: NDArray,
    is_first: NDArray[np.bool_],
    labels: NDArray,
    n_states: int,
    covariance_only: bool,
    is_timed_out: Callable[[], bool] = lambda: False,
) -> Iterator[tuple[Model, float]]:
    """Starting from `labels`, yield each iteration's model and its log posterior, until that converges."""
    posteriors, counts = np.eye(n_states)[labels], np.zeros((n_states, n_states))
    np.add.at(counts, (labels[:-1], labels[1:]), ~is_first[1:])
    previous = -np.inf
    for _ in range(MAX_ITERATIONS):
        model = estimate_model(scores, posteriors, counts, covariance_only)
        densities, log_prior = compute_log_densities(scores, model)
        peaks = densities.max(axis=0)
        likelihoods = np.ascontiguousarray(np.exp(densities - peaks).T)
        posteriors, counts, log_likelihood = run_forward_backward(likelihoods, model.transitions, is_first)
        objective = float(log_likelihood + peaks.sum() + log_prior)
        yield model, objective
        if objective - previous < TOLERANCE * len(scores) or is_timed_out():
            return
        previous = objective


def iterate_hmm_fits(
    scores: NDArray[np.float64],
    segments: NDArray,
    n_states: int,
    covariance_only: bool,
    starts: int,
    seed: int,
    is_timed_out: Callable[[], bool] = lambda: False,
) -> Iterator[Fit]:
    """Yield the Viterbi path of each of `starts` fits to the whitened `scores` (volumes x components)."""
    scores, rng = np.asfortranarray(scores), np.random.default_rng(seed)
    is_first, dwell = np.r_[True, np.diff(segments) != 0], min(INITIAL_DWELL_VOLUMES, len(scores) / (3 * n_states))
    for _ in range(starts):
        visits = np.cumsum(rng.random(len(scores)) < 1 / dwell)
        labels = rng.permutation(visits[-1] + 1)[visits] % n_states
        *_, (model, objective) = run_baum_welch(scores, is_first, labels, n_states, covariance_only, is_timed_out)
        densities = np.ascontiguousarray(compute_log_densities(scores, model)[0].T)
        yield Fit(decode_path(densities, np.log(model.transitions), is_first), -objective)
