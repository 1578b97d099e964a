import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.cohorts import compute_recovery
from boldtile.engine.algorithms.bayesian_coclustering import data as data_module
from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
from boldtile.engine.algorithms.bayesian_coclustering.initialisation import FitConfig
from boldtile.engine.algorithms.bayesian_coclustering.search import LocalSearch, fit_coclustering, run_restart
from boldtile.engine.algorithms.bayesian_coclustering.variational import Prior, State
from boldtile.engine.analyses.cohort.analysis import fit_cohort
from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.datasets import cohort as simulate
from boldtile.engine.stats.clustering import compute_ari, encode_one_hot
from tests.cohort import naive

PLANS = [
    FitConfig(1, 4),
    FitConfig(3, 1),
    FitConfig(3, 3),
    FitConfig(2, 3, moves=False),
    FitConfig(2, 3, 3, free=False),
]


def make_small_matrix(seed, signal=1.0, missing=0.0):
    rng = np.random.default_rng(seed)
    values = simulate.make_block_cohort(rng, signal, [2, 3], (14, 40))[0].values.astype(float)
    return np.where(rng.random(values.shape) < missing, np.nan, values)


@given(st.integers(0, 10**6), st.sampled_from(PLANS), st.sampled_from([0.0, 0.7, 3.0]), st.sampled_from([0.0, 0.1]))
def test_the_bound_is_monotonic_and_equals_the_reference(seed, plan, signal, missing):
    values = make_small_matrix(seed, signal, missing)
    fitted = run_restart(FeatureMatrix(values), plan, seed, seed % 2)
    assert np.diff(fitted.traces[0]).min() > -1e-8 * abs(fitted.state.bound)
    assert fitted.state.bound == pytest.approx(naive.compute_bound(values, fitted.state), rel=1e-9)
    assert sum(view.features.weights.sum(axis=0) for view in fitted.state.views) == pytest.approx(1, abs=1e-6)


def test_the_bound_of_soft_memberships_equals_the_reference():
    rng, values = np.random.default_rng(0), make_small_matrix(0, missing=0.2)
    features = rng.dirichlet(np.ones(5), 40).T
    memberships = [(rng.dirichlet(np.ones(k), 14).T, t) for k, t in ((2, features[:2]), (4, features[2:]))]
    state = State.from_memberships(FeatureMatrix(values), Prior(), memberships, True)
    for updated in (state, state.update_subjects(), state.update_features()):
        assert updated.bound == pytest.approx(naive.compute_bound(values, updated), rel=1e-10)


def test_chunked_sums_give_the_same_result(monkeypatch):
    values = np.hstack([make_small_matrix(seed, missing=0.05 * (seed == 2)) for seed in range(4)])
    expected = run_restart(FeatureMatrix(values), FitConfig(), 0, 0).state.bound
    monkeypatch.setattr(data_module, "_MAX_CACHED_SIZE", 0)
    monkeypatch.setattr(data_module, "_CHUNK_SIZE", 1)
    assert len(list(FeatureMatrix(values).iter_chunks())) == 3
    assert run_restart(FeatureMatrix(values), FitConfig(), 0, 0).state.bound == pytest.approx(expected, rel=1e-6)


def test_the_result_does_not_depend_on_the_number_of_threads(configure):
    traces = []
    for threads in (1, 3):
        configure(threads=threads)
        traces.append(fit_coclustering(FeatureMatrix(make_small_matrix(1)), FitConfig(3, 3), restarts=4).traces)
    assert traces[0] == traces[1]


def test_two_merged_views_are_split():
    rng, first, second = np.random.default_rng(0), np.arange(60) % 2, np.arange(60) % 3
    cluster_of = np.arange(400) % 4
    means = np.array([first, -0.7 * first, second - 1, (second - 1) * -0.6])
    data = FeatureMatrix(rng.standard_normal((60, 400)) + means[cluster_of].T)
    crossed = State.from_memberships(
        data, Prior(), [(encode_one_hot(3 * first + second), encode_one_hot(cluster_of))], True
    )
    assert sorted(len(view.subjects) for view in LocalSearch(FitConfig(views=5), []).maximise_bound(crossed).views) == [
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("seed", "signal", "groups", "model"),
    [(1, 0.2, [4], "co-clustering"), (12, 0.2, [4], "co-clustering"), (0, 0.5, [2, 3, 4], "multiple-co-clustering")],
)
def test_planted_blocks_are_recovered_with_a_free_cluster_count(seed, signal, groups, model):
    """At these seeds, merging ten subject clusters down ends with three."""
    cohort, truth = simulate.make_block_cohort(np.random.default_rng(seed), signal, groups)
    values = {"subject_clusters": "free", "model": model, "restarts": 2, "draws": 99}
    result = fit_cohort(cohort, CohortSettings(values=values)).result
    assert sorted(len(view["sizes"]) for view in result["views"]) == groups
    assert min(compute_recovery(labels, result) for labels in truth) >= 0.95


@pytest.mark.parametrize("count", ["free", "auto"])
def test_the_reference_with_two_views_is_recovered_exactly(shared, count):
    reference = json.loads(gzip.decompress((shared / "reference/multiview.json.gz").read_bytes()))
    truth, values = reference["truth"], np.array(reference["matrix"], np.float32)
    cohort = Cohort("", simulate.make_subject_ids(120), values, columns=tuple(map(str, range(32))))
    fitted = fit_cohort(cohort, CohortSettings(values={"model": "multiple-co-clustering", "subject_clusters": count}))
    assert len(fitted.result["views"]) == 2
    assert [compute_recovery(np.array(labels), fitted.result) for labels in truth["objects_per_view"]] == [1, 1]
    assert compute_ari(fitted.cluster_of, 9 * np.array(truth["feature_view"]) + truth["feature_cluster"]) == 1


def test_features_on_one_scale_are_pooled_which_keeps_groups_separate():
    cohort, truth = simulate.make_block_cohort(np.random.default_rng(2027).spawn(4)[3], 0.2, [4])
    settings = CohortSettings(values={"subject_clusters": "free", "restarts": 2, "draws": 99})
    assert compute_recovery(truth[0], fit_cohort(cohort, settings).result) >= 0.95
    cohort.values[:, 0] *= 1000
    assert not fit_cohort(cohort, settings).prepared.scale.pooled
