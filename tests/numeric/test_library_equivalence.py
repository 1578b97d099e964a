"""The routines in `engine.stats` that replace a library call for speed must agree with that library."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln
from scipy.stats import rankdata
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from boldtile.engine.stats import clustering, roc
from boldtile.engine.stats.combinatorics import compute_log_factorials
from boldtile.engine.stats.kmeans import fit_kmeans
from boldtile.engine.stats.permutation_tests import compute_ranks

SEEDS = st.integers(0, 10**6)


@given(SEEDS, st.integers(2, 8))
def test_cluster_metrics_equal_scikit_learn(seed, n_clusters):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((12, 3))
    labels, other_labels = rng.permutation(12) % n_clusters, rng.integers(n_clusters, size=12)
    distances = clustering._compute_distances(points)
    assert distances == pytest.approx(metrics.euclidean_distances(points), abs=1e-6)
    assert clustering.compute_silhouette(distances, labels) == pytest.approx(
        metrics.silhouette_score(points, labels), abs=1e-6
    )
    variance_ratio = metrics.calinski_harabasz_score(points, labels)
    assert clustering._compute_variance_ratio(points, labels) == pytest.approx(variance_ratio)
    rand_index = metrics.adjusted_rand_score(labels, other_labels)
    assert clustering.compute_ari(labels, other_labels) == pytest.approx(rand_index)


def test_a_single_cluster_has_silhouette_zero_and_agrees_with_itself():
    labels = np.zeros(4, int)
    assert clustering.compute_silhouette(1 - np.eye(4), labels) == 0
    assert clustering.compute_ari(labels, labels) == metrics.adjusted_rand_score(labels, labels) == 1


@given(st.lists(st.sampled_from([-1.5, 0.0, 2.0, 7.0, np.nan]), min_size=1))
def test_ranks_equal_scipy_with_ties_and_missing_values(values):
    np.testing.assert_array_equal(compute_ranks(np.array(values)), rankdata(values, nan_policy="omit"))


@pytest.mark.parametrize("n", [0, 1, 100_000])
def test_log_factorials_equal_scipy(n):
    np.testing.assert_allclose(compute_log_factorials(n), gammaln(np.arange(n + 1) + 1), rtol=1e-12)


@pytest.mark.parametrize(("n_features", "n_clusters"), [(1, 2), (3, 4), (5, 6)])
def test_kmeans_finds_the_same_optimum_as_scikit_learn(n_features, n_clusters):
    points, _ = make_blobs(120, n_features, centers=n_clusters, cluster_std=0.5, random_state=0)
    expected = KMeans(n_clusters, n_init=20, random_state=0).fit(points)
    labels, inertia = fit_kmeans(points.T, n_clusters, np.random.default_rng(0), starts=20)
    assert metrics.adjusted_rand_score(labels, expected.labels_) == 1
    assert inertia == pytest.approx(expected.inertia_)


@given(SEEDS)
def test_weighted_roc_curves_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scores, positive, weights = 1.0 * rng.integers(6, size=20), np.arange(20) < 8, rng.integers(1, 4, (3, 20))
    for fpr, tpr, sample_weight in zip(*roc.compute_curves(scores, positive, weights), weights, strict=True):
        expected = metrics.roc_curve(positive, scores, sample_weight=sample_weight, drop_intermediate=False)
        np.testing.assert_allclose((fpr, tpr), expected[:2])
