import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering

from boldtile.engine.algorithms.partitions import baseline, embedding
from boldtile.engine.algorithms.partitions.embedding import compute_projections, normalise_matrix
from boldtile.engine.core.errors import InputError
from boldtile.engine.stats.kmeans import find_elbow, fit_kmeans
from tests.numeric import naive


def test_normalisations_follow_their_definitions():
    values = np.random.default_rng(0).standard_normal((7, 12))
    logs = np.log(values - values.min() + 1)
    assert normalise_matrix(values, "log") == pytest.approx(logs - logs.mean(0) - logs.mean(1)[:, None] + logs.mean())
    rescaled = [values - values.min()]
    for _ in range(200):
        rescaled.append(rescaled[-1] / np.sqrt(np.outer(rescaled[-1].sum(1), rescaled[-1].sum(0))))
    assert normalise_matrix(values, "irrc") == pytest.approx(rescaled[1])
    assert normalise_matrix(values, "bistochastic") == pytest.approx(rescaled[-1], rel=1e-4)


@pytest.mark.parametrize("shape", [(20, 9), (9, 20), (170, 200), (210, 190)])
def test_projections_equal_those_of_the_full_svd(shape, monkeypatch):
    monkeypatch.setattr(embedding, "GRAM_LIMIT", 180)
    matrix = np.random.default_rng(0).standard_normal(shape)
    u, s, vt = np.linalg.svd(matrix)
    for actual, vectors in zip(compute_projections(matrix, 3, skip=1), (u.T, vt), strict=True):
        assert abs(actual) == pytest.approx(abs(s[1:4, None] * vectors[1:4]), abs=1e-3)


@given(st.integers(1, 3), st.integers(1, 40), st.integers(1, 5))
def test_kmeans_ends_with_each_point_at_its_nearest_mean(d, n, k):
    rng = np.random.default_rng(n)
    points = rng.standard_normal((d, n))
    labels, inertia = fit_kmeans(points, k, rng)
    squares = np.array([((points.T - points.T[labels == c].mean(0)) ** 2).sum(1) for c in np.unique(labels)])
    assert np.unique(labels)[squares.argmin(axis=0)].tolist() == labels.tolist()
    assert inertia == pytest.approx(squares.min(axis=0).sum())


def test_the_elbow_counts_well_separated_clusters():
    rng = np.random.default_rng(0)
    assert find_elbow((np.repeat([0, 10, 20, 30], 25) + 0.1 * rng.standard_normal(100))[None], 20, rng, 5)[1] == 4


def test_the_limit_on_variation_keeps_exactly_the_blocks_below_it():
    data, _ = naive.make_planted_blocks()
    unfiltered, filtered = (
        naive.to_pairs(naive.find_biclusters("spectral", data, within_variation=v).biclusters) for v in (None, 3)
    )
    blocks = [data[np.ix_(*pair)] for pair in unfiltered]
    variation = [np.linalg.norm(block - block.mean(axis=0), axis=1).mean() for block in blocks]
    assert filtered == [pair for pair, value in zip(unfiltered, variation, strict=True) if value < 3]
    assert 0 < len(filtered) < len(unfiltered)


@pytest.mark.parametrize("axis", ["regions", "time"])
@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("kmeans", KMeans(8, random_state=0)),
        ("ward", AgglomerativeClustering(2)),
        ("spectral-clustering", SpectralClustering(8, random_state=0)),
    ],
)
def test_the_study_baselines_are_scikit_learns_defaults(name, estimator, axis):
    data = 0.2 * np.random.default_rng(0).standard_normal((30, 40))
    labels = estimator.fit_predict(data if axis == "regions" else data.T)
    pairs = naive.to_pairs(naive.find_biclusters(name, data, "study", axis=axis, min_rows=1, min_columns=1).biclusters)
    clusters, others = zip(*(pair if axis == "regions" else pair[::-1] for pair in pairs), strict=True)
    assert sorted(clusters) == sorted(np.flatnonzero(labels == c).tolist() for c in set(labels))
    assert {len(members) for members in others} == {40 if axis == "regions" else 30}


def test_too_many_points_for_a_pairwise_method_are_rejected():
    data = np.random.default_rng(0).standard_normal((3, baseline.MAX_PAIRWISE_POINTS + 1))
    with pytest.raises(InputError, match="Use kmeans"):
        naive.find_biclusters("ward", data, axis="time")
