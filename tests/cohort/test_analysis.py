"""The default settings report no spurious subtypes, and recover planted ones."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cohorts import compute_recovery
from boldtile.engine.analyses.cohort.analysis import fit_cohort
from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.cohort.variables import SCORE
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.core.errors import InputError
from boldtile.engine.datasets import cohort as simulate
from boldtile.engine.io.participants import Variable
from boldtile.engine.stats.clustering import compute_ari
from boldtile.engine.storage import atomic_files


def simulate_cohort(subtypes, seed=0, **options):
    return simulate.make_connectivity_cohort(
        np.random.default_rng(seed), subtypes, **{"effect": 1.4, "regions": 49, **options}
    )


def compute_result(cohort, preset="default", **values):
    return fit_cohort(cohort, CohortSettings(preset, {"restarts": 1, "draws": 199, **values})).result


def make_feature_cohort(values):
    values = np.asarray(values, np.float32)
    return Cohort(
        "", simulate.make_subject_ids(len(values)), values, columns=tuple(f"F{j}" for j in range(values.shape[1]))
    )


@pytest.mark.parametrize("count", [2, 3, 4])
def test_planted_subtypes_are_found(count):
    cohort, truth = simulate_cohort(count)
    result = compute_result(cohort)
    assert result["verdict"]["sentence"].startswith(f"Evidence of {count} subtypes among 59")
    assert compute_recovery(truth, result) > 0.9
    assert result["views"][0]["stability"] > 0.75


def test_an_intermediate_subtype_is_recovered():
    """The fourth couples no two networks."""
    results = [
        compute_result(simulate.make_connectivity_cohort(np.random.default_rng(seed), 4)[0]) for seed in range(4)
    ]
    assert sum(len(result["views"][0]["sizes"]) == 4 for result in results) >= 3


@pytest.mark.parametrize("spread", [0.25, 0.5])
def test_one_population_gives_one_group_and_reports_confounds(spread):
    result = compute_result(simulate_cohort(1, spread=spread)[0])
    assert (result["verdict"]["state"], result["views"][0]["sizes"]) == ("none", [59])
    level = result["confounds"][0]
    assert (level["name"], level["follows_unadjusted"]) == ("mean connectivity", True)
    assert 0.5 < result["detectable_effect"] < 4


@pytest.mark.parametrize("settings", [{"preset": "study"}, {"subject_clusters": "free"}, {"subject_clusters": 3}])
def test_forced_groups_get_the_same_verdict(settings):
    cohort = simulate_cohort(1)[0]
    result = compute_result(cohort, **settings)
    assert len(result["views"][0]["sizes"]) >= 3
    assert result["subtype_p"] == compute_result(cohort)["subtype_p"] > 0.05
    assert "clustering cuts any cohort into pieces" in result["verdict"]["lines"][1]


@pytest.mark.parametrize("settings", [{}, {"regress": "none"}])
@pytest.mark.parametrize("as_table", [False, True])
def test_two_levels_of_mean_connectivity_are_no_subtypes(settings, as_table):
    cohort = simulate_cohort(1)[0]
    values = cohort.values[:59] + np.float32(0.8) * (np.arange(59) % 2 == 0)[:, None]
    shifted = (
        make_feature_cohort(values) if as_table else replace(cohort, values=np.vstack([values, cohort.values[59:]]))
    )
    assert compute_result(shifted, **settings)["verdict"]["state"] == "none"


def test_site_groups_are_confounded_and_removed_by_regression():
    cohort, truth = simulate_cohort(2)
    cohort = replace(cohort, variables={"site": Variable("site", np.r_[truth, np.zeros(66)], ("A", "B"))})
    verdict = compute_result(cohort)["verdict"]
    assert (verdict["state"], "follow site" in verdict["sentence"]) == ("confounded", True)
    assert compute_result(cohort, regress="site")["verdict"]["state"] == "none"


def test_an_outlier_is_excluded_and_does_not_mask_the_subtypes():
    cohort, truth = simulate_cohort(3)
    noise = np.random.default_rng(0).standard_normal(49)
    cohort.values[4] += 0.6 * np.outer(noise, noise)[np.triu_indices(49, 1)]
    result = compute_result(cohort)
    assert [(entry["id"], entry["reason"][:10]) for entry in result["excluded"]] == [("sub-005", "An outlier")]
    with_outlier = compute_result(cohort, outliers="keep")
    assert (len(with_outlier["subjects"]), len(result["views"][0]["sizes"])) == (59, 3)
    assert compute_recovery(truth, with_outlier) < 0.6 < 0.85 < compute_recovery(truth, result)


def test_an_additional_view_requires_an_independent_gap():
    cohort, truth = simulate_cohort(2)
    result = compute_result(cohort, model="multiple")
    with_groups = [view for view in result["views"] if len(view["sizes"]) > 1]
    assert 0 < len(with_groups) < len(result["views"])
    assert min(compute_recovery(truth, result | {"views": [view]}) for view in with_groups) > 0.8


def test_subtypes_that_the_model_spreads_over_views_are_all_reported():
    cohort, truth = simulate_cohort(3)
    views = compute_result(cohort, model="multiple-co-clustering")["views"]
    crossed = np.unique([view["subject_clusters"] for view in views], axis=1, return_inverse=True)[1].ravel()
    assert compute_ari(truth, crossed) > 0.75


def test_the_score_orders_the_subtypes_and_changes_nothing_else():
    cohort, truth = simulate_cohort(3)
    scored = replace(cohort, variables={SCORE: Variable("y", np.r_[-1.0 * truth, np.full(66, np.nan)])})
    unscored, result = compute_result(replace(cohort, variables={})), compute_result(scored)
    labels = np.array(result["views"][0]["subject_clusters"])
    assert [np.median(truth[labels == k]) for k in range(3)] == [2, 1, 0]
    assert (result["bound"], result["subtype_p"]) == (unscored["bound"], unscored["subtype_p"])
    assert min(test["p_corrected"] for test in result["associations"]) < 0.001


def test_connections_are_standardised_by_the_controls():
    cohort = simulate_cohort(1)[0]
    prepared = fit_cohort(cohort, CohortSettings(values={"regress": "none", "restarts": 1, "draws": 99})).prepared
    patients, controls = cohort.values[:59], cohort.values[59:]
    assert np.allclose(
        prepared.data.values, (patients - controls.mean(axis=0)) / controls.std(axis=0, ddof=1), atol=1e-4
    )


def test_the_examples_are_labelled_and_match_their_ground_truth():
    results = [compute_result(simulate.make_example_cohort(which)) for which in ("subtypes", "none")]
    assert [len(result["views"][0]["sizes"]) for result in results] == [3, 1]
    assert compute_recovery(simulate.make_example_scans("subtypes")[0], results[0]) > 0.9
    assert [min(test["p_corrected"] for test in result["associations"]) <= 0.05 for result in results] == [True, False]
    assert all(result["simulated"] and result["notes"][0].startswith("Simulated") for result in results)


NOISE = np.random.default_rng(0).standard_normal((24, 9))
DEGENERATE_TABLES = {
    "tiny": NOISE[:4, :2],
    "binary": NOISE > 0,
    "two rows repeated": NOISE[np.arange(24) % 2],
    "one signal repeated": NOISE[:, [0, 0, 0]],
    "huge and minute": NOISE * [1e25, 1e-25, 1, 1, 1, 1, 1, 1, 0],
    "holes": np.where(NOISE > 1.7, np.nan, NOISE),
}


@pytest.mark.parametrize("name", DEGENERATE_TABLES)
@pytest.mark.parametrize("settings", [{}, {"model": "multiple-co-clustering", "subject_clusters": "free"}])
def test_degenerate_tables_give_a_result(name, settings):
    result = compute_result(make_feature_cohort(DEGENERATE_TABLES[name]), max_missing=0.5, draws=99, **settings)
    assert sum(result["views"][0]["sizes"]) + len(result["excluded"]) == len(DEGENERATE_TABLES[name])
    assert "nan" not in atomic_files.to_json(result["verdict"]).decode()


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (NOISE[:3], {}, "needs 4 subjects"),
        (np.ones((9, 9)), {}, "Fewer than two features differ"),
        (NOISE[:5], {"subject_clusters": 6}, "cannot form 6 groups"),
        (NOISE, {"subject_clusters": "many"}, "auto, free or a whole number"),
        (NOISE, {"regress": "site"}, "site cannot be regressed out"),
    ],
)
def test_invalid_input_is_rejected(values, settings, message):
    with pytest.raises(InputError, match=message):
        compute_result(make_feature_cohort(values), **settings)
