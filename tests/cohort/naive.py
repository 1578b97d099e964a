"""Slow reference implementations that follow the definitions directly."""

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.special import betaln, digamma, gammaln, xlogy


def compute_stick_terms(sizes):
    """Return each cluster's expected log weight, and the KL divergence of the stick fractions from Beta(1, 1)."""
    logs, divergence, log_prefix = np.zeros(len(sizes)), 0.0, 0.0
    order = sorted(range(len(sizes)), key=lambda k: -sizes[k])
    for rank, k in enumerate(order):
        p, q = 1 + sizes[k], 1 + sum(sizes[later] for later in order[rank + 1 :])
        log_stick, log_remainder = digamma(p) - digamma(p + q), digamma(q) - digamma(p + q)
        logs[k], log_prefix = log_prefix + log_stick, log_prefix + log_remainder
        divergence += (p - 1) * log_stick + (q - 1) * log_remainder - betaln(p, q)
    return logs, divergence


def compute_block_term(x, weights, prior):
    """Return the expected log likelihood of a block's values, minus the KL divergence of its posterior from `prior`."""
    n, k0, a0, b0 = weights.sum(), prior.strength, prior.shape, prior.rate
    kappa, a = k0 + n, a0 + n / 2
    m = (weights * x).sum() / kappa
    b = b0 + ((weights * (x - m) ** 2).sum() + k0 * m**2) / 2
    log_likelihoods = (digamma(a) - np.log(b) - np.log(2 * np.pi) - a / b * (x - m) ** 2 - 1 / kappa) / 2
    precision_divergence = (a - a0) * digamma(a) - gammaln(a) + gammaln(a0) + a0 * np.log(b / b0) + a * (b0 - b) / b
    mean_divergence = (np.log(kappa / k0) + k0 / kappa - 1 + k0 * a / b * m**2) / 2
    return (weights * log_likelihoods).sum() - precision_divergence - mean_divergence


def compute_bound(values, state):
    """Compute the evidence lower bound term by term."""
    observed, total = ~np.isnan(values), 0.0
    size_vectors = [state.view_sizes] * state.has_views
    for view in state.views:
        r, t = view.subjects.weights, view.features.weights
        total += sum(compute_block_term(values[observed], np.outer(a, b)[observed], view.prior) for a in r for b in t)
        total -= xlogy(r, r).sum() + xlogy(t, t).sum()
        size_vectors += [r.sum(axis=1), t.sum(axis=1)]
    for sizes in size_vectors:
        logs, divergence = compute_stick_terms(sizes)
        total += sizes @ logs - divergence
    return total


def compute_dip(left, right):
    start, end = left.mean(axis=0), right.mean(axis=0)
    projections = (np.vstack([left, right]) - start) @ (end - start) / ((end - start) @ (end - start))
    first, middle, last = (np.exp(-(((projections - position) / 0.15) ** 2) / 2).sum() for position in (0, 0.5, 1))
    return (middle - min(first, last)) / np.sqrt(middle + min(first, last) + 1)


def compute_dips(points):
    merges = to_tree(linkage(points, "ward"), rd=True)[1][len(points) :]
    return sorted(compute_dip(points[node.left.pre_order()], points[node.right.pre_order()]) for node in merges[-5:])
