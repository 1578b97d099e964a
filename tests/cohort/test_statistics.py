import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import adjusted_rand_score, silhouette_score

from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
from boldtile.engine.analyses.cohort import clusters, gaps
from boldtile.engine.stats import clustering
from boldtile.engine.stats.permutation_tests import (
    compute_associations,
    compute_group_difference,
    compute_ranks,
    generate_permutations,
)
from tests.cohort import naive

SEEDS = st.integers(0, 10**6)


@given(SEEDS, st.integers(7, 60), st.integers(1, 5))
def test_the_gap_statistic_equals_the_reference(seed, n, axes):
    rng = np.random.default_rng(seed)
    points, labels = rng.standard_normal((n, axes)) + 3 * rng.integers(2, size=(n, 1)), np.arange(n) % 2
    assert gaps.compute_dips(points) == pytest.approx(naive.compute_dips(points))
    assert gaps.compute_pairwise_dips(points, labels) == pytest.approx(
        {(0, 1): naive.compute_dip(points[::2], points[1::2])}
    )


def test_the_gap_test_controls_false_positives_in_an_anisotropic_population():
    rng = np.random.default_rng(0)
    cohorts = (clustering.compute_pca_scores(rng.standard_normal((30, 5)) * [9, 3, 1, 1, 1]) for _ in range(150))
    p = np.array([gaps.run_gap_test(scores, 39, rng)[0] for scores in cohorts])
    assert np.mean(p <= 0.05) < 0.1
    assert 0.42 < p.mean() < 0.6


def test_the_detectable_effect_is_detected_about_as_often_as_claimed():
    rng, powers = np.random.default_rng(0), []
    effect = gaps.find_detectable_effect(FeatureMatrix(rng.standard_normal((60, 400))).scores, 400, rng)
    shift = np.zeros((60, 400))
    shift[::2, :20] = shift[1::2, 20:40] = 1
    for size in (effect, effect / 2):
        cohorts = (FeatureMatrix(rng.standard_normal((60, 400)) + size * shift).scores for _ in range(40))
        powers.append(np.mean([gaps.run_gap_test(scores, 39, rng)[0] <= 0.05 for scores in cohorts]))
    assert powers[0] >= 0.6
    assert powers[1] <= 0.3


@given(SEEDS)
def test_rand_index_silhouette_and_ranks_equal_the_libraries(seed):
    rng = np.random.default_rng(seed)
    points, (a, b) = rng.standard_normal((20, 2)), map(clustering.renumber_labels, rng.integers(4, size=(2, 20)))
    assert clustering.compute_ari(a, b) == pytest.approx(adjusted_rand_score(a, b))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert clustering.compute_silhouette(distances, a) == pytest.approx(silhouette_score(points, a))
    assert compute_ranks(1.0 * a) == pytest.approx(stats.rankdata(a))


def test_associations_are_partial_correlations_with_intervals_that_agree_with_p():
    rng = np.random.default_rng(0)
    age, score = rng.standard_normal((2, 50))
    score += age
    measures = rng.standard_normal((50, 8)) + age[:, None] + np.outer(score, np.linspace(0, 1.2, 8))
    score[3] = np.nan
    result, mask = compute_associations(measures, score, rng, age[:, None]), np.arange(50) != 3

    def residualise(x):
        return x[mask] - np.polyval(np.polyfit(age[mask], x[mask], 1), age[mask])

    assert result.n == 49
    assert result.r == pytest.approx([stats.pearsonr(residualise(x), residualise(score))[0] for x in measures.T])
    assert ((result.low > 0) == (result.p_corrected <= 0.05)).all()
    assert (result.p_corrected >= result.p).all()
    assert result.p_corrected[0] > 0.05 >= result.p_corrected[-1]


def test_an_unrelated_score_is_rarely_significant_after_correction():
    rng = np.random.default_rng(0)
    tests = [
        compute_associations(rng.standard_normal((30, 15)), rng.exponential(size=30), rng, count=99) for _ in range(200)
    ]
    assert np.mean([test.p.min() <= 0.05 for test in tests]) > 0.4
    assert np.mean([test.p_corrected.min() <= 0.05 for test in tests]) < 0.1


def test_permutations_stay_within_sites():
    sites = np.arange(12) % 3
    orders = np.vstack(list(generate_permutations(sites, 600, np.random.default_rng(0))))
    assert (sites[orders] == sites).all()
    assert len(np.unique(orders, axis=0)) > 500


def test_group_differences_are_eta_squared_and_cramers_v():
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    x, site = rng.standard_normal(60) + 0.3 * labels, rng.integers(2, size=60)
    f, expected = stats.f_oneway(*(x[labels == k] for k in range(3)))
    share, p = compute_group_difference(labels, x[:, None], rng)
    assert (share, p) == (pytest.approx(2 * f / (2 * f + 57)), pytest.approx(expected, abs=0.02))
    v = stats.contingency.association(stats.contingency.crosstab(labels, site).count)
    assert compute_group_difference(labels, np.eye(2)[site], rng)[0] == pytest.approx(v**2)


def test_the_factor_model_recovers_planted_loadings():
    rng, cluster_of = np.random.default_rng(0), np.arange(60) % 2
    values = rng.standard_normal((3000, 2))[:, cluster_of] * np.array([0.9, 0.3])[cluster_of]
    data = FeatureMatrix(values + 0.5 * rng.standard_normal(values.shape))
    means = clusters.compute_subject_means(data, cluster_of)
    factors = clusters.fit_factors(data, cluster_of, means)
    assert means[:, 0] == pytest.approx(data.values[:, ::2].mean(axis=1))
    assert factors.loading == pytest.approx([0.9, 0.3], abs=0.03)
    assert factors.unique_variance == pytest.approx([0.25, 0.25], abs=0.01)
    assert factors.typicality[1] == pytest.approx(np.corrcoef(data.values[:, 1], means[:, 1])[0, 1])
