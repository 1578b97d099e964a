"""Summaries of a fitted model's hard labels: the order of subject clusters, and statistics of feature clusters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
from boldtile.engine.stats.clustering import encode_one_hot, renumber_labels


def sort_labels(labels: NDArray, score: NDArray | None) -> NDArray:
    """Renumber `labels` by ascending mean `score` or, if `score` is None, by descending size."""
    labels = renumber_labels(labels)
    members = encode_one_hot(labels)
    keys = [members.argmax(axis=1), -members.sum(axis=1)]
    if score is not None:
        counts = members @ np.isfinite(score)
        keys.append(np.where(counts > 0, members @ np.nan_to_num(score) / counts.clip(1), np.inf))
    return np.argsort(np.lexsort(keys))[labels]


def compute_subject_means(data: FeatureMatrix, cluster_of: NDArray) -> NDArray:
    """Return the subjects x clusters feature means. An entry with no observed feature gets the cluster's mean."""
    counts, total, _ = data.sum_over_features(encode_one_hot(cluster_of))
    overall = total.sum(axis=1) / counts.sum(axis=1)
    return np.where(counts > 0, total / counts.clip(1), overall[:, None]).T


def compute_block_means(means: NDArray, labels: NDArray) -> NDArray:
    """Average the subjects x clusters `means` within `labels`, giving groups x clusters."""
    members = encode_one_hot(labels)
    return members @ means / members.sum(axis=1)[:, None]


def compute_eta_squared(means: NDArray, labels: NDArray) -> NDArray:
    """Return, for each column of `means`, the fraction of its variance that is explained by `labels`."""
    return compute_block_means(means, labels)[labels].var(axis=0) / np.maximum(means.var(axis=0), 1e-300)


@dataclass(frozen=True)
class Factors:
    """A one-factor model of each cluster, with equal loadings for all its features."""

    correlation: NDArray
    """The mean correlation between two features of a cluster; NaN for a single feature."""
    loading: NDArray
    unique_variance: NDArray
    typicality: NDArray
    """For each feature, its correlation with the mean of its cluster."""


def fit_factors(data: FeatureMatrix, cluster_of: NDArray, means: NDArray) -> Factors:
    centred = (means - means.mean(axis=0)).T
    sums = data.sum_over_subjects(np.vstack([np.ones(data.n_subjects), centred]))
    counts, total, squares = sums[:, 0]
    variances = np.maximum(squares / counts - (total / counts) ** 2, 1e-300)
    weight, product = sums[:2, cluster_of + 1, np.arange(data.n_features)]
    covariances = (product - weight * total / counts) / counts
    typicality = covariances / np.sqrt(variances * means.var(axis=0)[cluster_of]).clip(1e-300)
    sizes = np.bincount(cluster_of)
    common = np.bincount(cluster_of, variances) / sizes
    # The variance of a mean of m features, each of variance c and with correlation rho, is c (1 + (m - 1) rho) / m.
    rho = (sizes * means.var(axis=0) / common - 1) / np.where(sizes > 1, sizes - 1, np.nan)
    shared = rho.clip(0, 1)
    return Factors(rho, np.sqrt(common * shared), common * (1 - shared), typicality.clip(-1, 1))
