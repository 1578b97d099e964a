from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from boldtile.engine.analyses.group.classify import classify_groups, predict_from_modules
from boldtile.engine.analyses.group.folds import make_folds
from boldtile.engine.analyses.group.inputs import AlignedScans
from boldtile.engine.analyses.group.modules import find_modules
from boldtile.engine.analyses.group.settings import GroupParameters
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Region
from boldtile.engine.stats import roc
from tests.group import factories
from tests.group.factories import CORE, N_REGIONS

DEFAULTS = GroupParameters()
LABELS = [0] * 20 + [1] * 20


def make_planted_pool(seed=0):
    rng = np.random.default_rng(seed)
    return factories.make_pool([[*factories.draw_region_sets(rng), *[CORE] * (label == 0)] for label in LABELS])


def run_classification(pool, design, connectivity=None, motion=None):
    rng, scan_count = np.random.default_rng(1), len(design.subjects)
    values = rng.standard_normal((scan_count, 30)) if connectivity is None else connectivity
    aligned = AlignedScans(
        [factories.make_member()] * scan_count, (Region("R"),) * N_REGIONS, None, values.astype(np.float32), (), ()
    )
    return classify_groups(pool, find_modules(pool, DEFAULTS), aligned, make_folds(design, 5, 0), motion, DEFAULTS, 0)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(1, 3)), max_size=20))
def test_aucs_match_scikit_learn(cases):
    scores, positive, weights = map(np.array, zip(*cases, (1, True, 1), (2, False, 2), strict=True))
    assert roc.compute_auc(scores[:, None], positive[:, None])[0] == pytest.approx(roc_auc_score(positive, scores))
    summary, resampled_aucs = roc.summarise_curve(scores * 1.0, positive, np.arange(len(scores)), weights[None])
    assert summary["auc"] == pytest.approx(roc_auc_score(positive, scores))
    assert resampled_aucs[0] == pytest.approx(roc_auc_score(positive, scores, sample_weight=weights))


@pytest.mark.parametrize("distance", [0, 1, 3])
def test_the_interval_covers_the_true_auc_even_when_few_subjects_are_perfectly_separated(distance):
    positive = np.arange(16)[:, None].repeat(400, axis=1) < 6
    areas = roc.compute_auc(np.random.default_rng(0).normal(distance * positive), positive)
    low, high = np.array([roc.compute_interval(area, 6, 10) for area in areas]).T
    true_auc = NormalDist().cdf(distance / 2**0.5)
    assert np.mean((low <= true_auc) & (true_auc <= high)) >= 0.92 and np.mean(high - low) < 0.55


def test_a_module_of_the_cases_separates_the_groups_and_has_the_largest_weight():
    result = run_classification(make_planted_pool(), factories.make_design(LABELS))
    assert result["auc"] >= 0.95 and result["p"] == 0.001 and result["interval"][0] > 0.8
    assert np.argmax(result["module_weights"]) == 0 and result["module_folds"][0] == 5
    assert sorted(np.argsort(result["region_weights"])[-len(CORE) :]) == CORE
    assert result["baselines"]["connectivity"]["auc"] < 0.75 and result["baselines"]["connectivity"]["lead"][0] > 0
    assert result["baselines"]["motion"]["auc"] == 0.5 and "DVARS" in result["motion_source"]


def test_baselines_detect_a_signal_that_modules_lack_despite_missing_values():
    rng = np.random.default_rng(0)
    pool, signal = (
        factories.make_pool([factories.draw_region_sets(rng) for _ in LABELS]),
        np.array(LABELS)[:, None] + rng.normal(0, 0.3, (40, 9)),
    )
    signal[3, :4] = np.nan
    result = run_classification(
        pool, factories.make_design(LABELS), signal, factories.make_variable(signal[:, 0], column="mean_fd")
    )
    assert result["p"] > 0.05 and result["motion_source"] == "mean_fd"
    assert min(item["auc"] for item in result["baselines"].values()) > 0.9


def test_a_baseline_auc_below_chance_gives_uninformative_modules_no_lead():
    sites, labels = np.repeat([0, 1], 20), np.tile([0, 1], 20)
    inverted = factories.make_variable(labels ^ sites)
    result = run_classification(
        factories.make_pool([[]] * 40), factories.make_design(labels, sites=sites), motion=inverted
    )
    assert (result["auc"], result["p"], result["baselines"]["motion"]["auc"]) == (0.5, 1, 0)
    assert result["baselines"]["motion"]["lead"] == pytest.approx([0, 0])


def test_permuted_labels_give_a_chance_level_auc():
    pool, rng, areas = make_planted_pool(), np.random.default_rng(0), []
    for repeat in range(50):
        folds = make_folds(factories.make_design(rng.permutation(LABELS)), 5, repeat)
        scores, _ = predict_from_modules(pool, folds, folds.positive[:, None], DEFAULTS)
        areas.append(roc_auc_score(folds.positive, scores[:, 0]))
    assert 0.45 <= np.mean(areas) <= 0.55


def test_a_module_only_in_the_test_scans_is_absent_from_their_fold():
    """Fails if modules are fitted outside the folds."""
    cores, sites = [list(range(start, start + 10)) for start in (0, 12, 24)], np.repeat([0, 1, 2], 8)
    labels = np.tile([0, 1], 12)
    pool = factories.make_pool([[cores[site]] * int(label == 0) for site, label in zip(sites, labels, strict=True)])
    assert len(find_modules(pool, DEFAULTS)) == 3
    folds = make_folds(factories.make_design(labels, sites=sites), 5, 0)
    for site, model in enumerate(predict_from_modules(pool, folds, folds.positive[:, None], DEFAULTS)[1]):
        assert sorted(core.tolist() for core in model.cores) == cores[:site] + cores[site + 1 :]


def test_a_scans_score_depends_on_no_other_scan_of_its_fold():
    """Fails if any step of `classify_groups` is fitted outside the folds."""
    rng, design = np.random.default_rng(0), factories.make_design(LABELS)
    sets = [[*factories.draw_region_sets(rng), *[CORE] * (label == 0), [*CORE[3:], 0, 1, 2, 3, 5]] for label in LABELS]
    fixed_scan, *others = np.flatnonzero(make_folds(design, 5, 0).fold == 0)
    changed = [
        [[*CORE, 0, 1, 2, 3, 5], range(34, 40)] if scan in others else scan_sets for scan, scan_sets in enumerate(sets)
    ]
    before, after = (run_classification(factories.make_pool(item), design)["scores"] for item in (sets, changed))
    assert before[fixed_scan] == pytest.approx(after[fixed_scan], abs=1e-9) and before != after


def test_a_subjects_scans_share_their_fold_and_their_permuted_label():
    subjects = np.repeat(np.arange(12), 3)
    folds = make_folds(factories.make_design(subjects % 2, subjects), 5, 0)
    assert len(folds) == 5 and (np.ptp(folds.fold.reshape(12, 3), axis=1) == 0).all()
    shuffled = folds.permute_labels(20, np.random.default_rng(0)).reshape(12, 3, 20)
    assert (shuffled == shuffled[:, :1]).all() and len({item.tobytes() for item in shuffled[:, 0].T}) > 5


def test_two_conditions_of_each_subject_are_exchanged_within_the_subject():
    folds = make_folds(factories.make_design([0, 1] * 8, np.repeat(np.arange(8), 2)), 4, 0)
    shuffled = folds.permute_labels(20, np.random.default_rng(0)).reshape(8, 2, 20)
    assert len(folds) == 4 and (shuffled.sum(axis=1) == 1).all() and 0.3 < shuffled[:, 0].mean() < 0.7


def test_unlabelled_scans_are_excluded():
    assert make_folds(factories.make_design([0, 0, 0, np.nan, 1, 1, 1]), 5, 0).scans.tolist() == [0, 1, 2, 4, 5, 6]


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (factories.make_design([0, 0, 1, 1, 1]), "group = case has 2 subjects"),
        (factories.make_design([0, 0, 0, 1, 1, 1], sites=[0, 0, 0, 1, 1, 1]), "Without site = A"),
        (factories.make_design([0, 1] * 4, sites=[0] * 8), "Without site = A"),
        (factories.make_design([0, 1] * 4, [0, 1, 2, 3, 4, 5, 0, 1], [0] * 4 + [1] * 4), "more than one site"),
    ],
)
def test_a_design_that_cannot_be_cross_validated_is_rejected(design, message):
    with pytest.raises(InputError, match=message):
        make_folds(design, 5, 0)
