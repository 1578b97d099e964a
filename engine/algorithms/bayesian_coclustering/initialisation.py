"""The model configuration, and the initial state of each restart."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
from boldtile.engine.algorithms.bayesian_coclustering.variational import Prior, State
from boldtile.engine.stats.clustering import (
    MAX_SUBTYPES,
    cluster_by_correlation,
    cluster_points,
    compute_pca_scores,
    encode_one_hot,
    partition_subjects,
)


@dataclass(frozen=True)
class FitConfig:
    """`views=1` is co-clustering; `feature_clusters=1` is multiple clustering."""

    views: int = 1
    feature_clusters: int = 15
    """The maximum per view."""
    subject_clusters: int = 20
    """The maximum if `free`, else the exact count; 0 selects the count with the best silhouette in each view."""
    free: bool = True
    """Whether the bound selects the number of subject clusters."""
    moves: bool = True
    """False gives the published search: random initialisation and variational updates only."""
    prior: Prior = field(default_factory=Prior)


def _cluster_subjects(scores: NDArray, config: FitConfig, initial_count: int, rng: np.random.Generator) -> NDArray:
    if config.free:
        return encode_one_hot(cluster_points(scores[:, :10], min(initial_count, config.subject_clusters), rng))
    return encode_one_hot(partition_subjects(scores, config.subject_clusters, rng))


def _cluster_features(data: FeatureMatrix, n_axes: int, count: int, rng: np.random.Generator) -> NDArray:
    return encode_one_hot(cluster_points(data.profiles[:, : n_axes + 1], count, rng))


def _initialise_views(
    data: FeatureMatrix, config: FitConfig, rng: np.random.Generator
) -> list[tuple[NDArray, NDArray]]:
    """Assign feature clusters whose means correlate across subjects to the same view."""
    n_clusters = min(config.views * config.feature_clusters, config.feature_clusters + config.views)
    features = _cluster_features(data, 15, n_clusters, rng)
    count, total, _ = data.sum_over_features(features)
    means = total / np.maximum(count, 1)
    view_labels = cluster_by_correlation(means, config.views)
    memberships = []
    for members in (view_labels == view for view in np.unique(view_labels)):
        weights = features[members]
        scores = compute_pca_scores(means[members].T * np.sqrt(weights.sum(axis=1)))
        capped = np.arange(len(weights)) % config.feature_clusters
        memberships.append((_cluster_subjects(scores, config, 6, rng), encode_one_hot(capped) @ weights))
    return memberships


def _initialise_randomly(
    data: FeatureMatrix, config: FitConfig, rng: np.random.Generator
) -> list[tuple[NDArray, NDArray]]:
    count = int(np.ceil(np.log(data.n_subjects) + 5))
    if config.subject_clusters:
        count = min(count, config.subject_clusters) if config.free else config.subject_clusters
    view_labels, cluster_labels = rng.integers([[config.views], [config.feature_clusters]], size=(2, data.n_features))
    memberships = []
    for view in np.unique(view_labels):
        features = encode_one_hot(cluster_labels) * (view_labels == view)
        labels = rng.integers(count, size=(data.n_subjects,))
        subjects = (
            encode_one_hot(labels) if config.subject_clusters else _cluster_subjects(data.scores, config, count, rng)
        )
        memberships.append((subjects, features[features.any(axis=1)]))
    return memberships


def initialise_state(data: FeatureMatrix, config: FitConfig, rng: np.random.Generator, restart_index: int = 0) -> State:
    """Odd restarts select the cluster count by silhouette: merging down from many can overshoot on a weak signal."""
    if config.free and config.moves and restart_index % 2 and config.subject_clusters >= MAX_SUBTYPES:
        config = replace(config, free=False, subject_clusters=0)
    if not config.moves:
        memberships = _initialise_randomly(data, config, rng)
    elif config.views > 1:
        memberships = _initialise_views(data, config, rng)
    else:
        subjects = _cluster_subjects(data.scores, config, 10, rng)
        memberships = [(subjects, _cluster_features(data, 10, config.feature_clusters, rng))]
    return State.from_memberships(data, config.prior, memberships, config.views > 1)
