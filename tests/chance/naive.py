"""Reference implementations of the likelihoods, with dense covariance matrices."""

import numpy as np

from boldtile.engine.evaluation.background import Background


def compute_log_density(x, covariance):
    """Compute the Gaussian log-density of each column, up to a constant."""
    return -0.5 * (np.linalg.slogdet(covariance)[1] + (x * np.linalg.solve(covariance, x)).sum(axis=0))


def compute_covariance(background):
    loadings = background.loadings.astype(float)
    return np.diag(1 / background.weights.astype(float)) + loadings @ loadings.T


def compute_volume_evidence(background: Background, signs, strength, marginal):
    """Compute each volume's log-likelihood ratio. `signs` has +1, -1 or 0 for each region."""
    rows = np.flatnonzero(signs) if marginal else np.arange(len(signs))
    steady, signs, x = compute_covariance(background)[np.ix_(rows, rows)], signs[rows], background.values[rows]
    shrink = np.where(signs, np.sqrt(1 - strength), 1)
    episode = np.outer(shrink, shrink) * steady + strength * np.outer(signs, signs)
    return background.volume_weights * (compute_log_density(x, episode) - compute_log_density(x, steady))


def compute_drop_evidence(background: Background, signs, marginal, volumes):
    """Compute the log-likelihood ratio of an amplitude drop in the members, maximised over a grid of factors."""
    rows = np.flatnonzero(signs) if marginal else np.arange(len(signs))
    steady, x = compute_covariance(background)[np.ix_(rows, rows)], background.values[rows]
    shrinks = [np.where(signs[rows], factor, 1) for factor in np.geomspace(0.1, 1, 150)]
    ratios = [
        compute_log_density(x, np.outer(shrink, shrink) * steady) - compute_log_density(x, steady) for shrink in shrinks
    ]
    return max((background.volume_weights * ratio)[volumes].sum() for ratio in ratios)


def compute_exact_evidence(background, signs, strength, marginal, phi, start, stop):
    """Compute the joint ratio of all cells, with background and shared signal both AR(1) before whitening."""
    rows = np.flatnonzero(signs) if marginal else np.arange(len(signs))
    signs, time = signs[rows], np.arange(background.values.shape[1])
    lags, inside = time[:, None] - time, (time >= start) & (time < stop)
    inverse_filter = np.tril(phi ** np.abs(lags))
    steady = np.kron(compute_covariance(background)[np.ix_(rows, rows)], inverse_filter @ inverse_filter.T)
    shrink = np.where(np.outer(signs, inside).ravel(), np.sqrt(1 - strength), 1)
    shared = np.outer(inside, inside) * phi ** np.abs(lags) / (1 - phi**2)
    episode = np.outer(shrink, shrink) * steady + strength * np.kron(np.outer(signs, signs), shared)
    x = (background.values[rows] @ inverse_filter.T).ravel()
    return compute_log_density(x, episode) - compute_log_density(x, steady)


def find_best_interval(gains, min_length):
    return max(sum(gains[a:b]) for a in range(len(gains)) for b in range(a + min_length, len(gains) + 1))


def apply_filter(series, filters):
    filtered = np.zeros(series.shape)
    for t in range(series.shape[1]):
        order = min(t, len(filters) - 1)
        filtered[:, t] = sum(filters[order, lag] * series[:, t - lag] for lag in range(order + 1))
    return filtered
