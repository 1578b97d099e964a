import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from boldtile.engine.analyses.group import meta_biclusters, significance
from boldtile.engine.analyses.group.modules import compute_best_score, find_modules
from boldtile.engine.analyses.group.pool import HALF_WEIGHT_SCORE, MATCH_PENALTY, Pool, select_top_biclusters
from boldtile.engine.analyses.group.settings import GroupParameters, GroupSettings
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parallel import ignore_progress
from tests.group import factories
from tests.group.factories import CORE, N_REGIONS

DEFAULTS = GroupParameters()
regions = st.sets(st.integers(0, N_REGIONS - 1), min_size=1)
groups = st.lists(st.lists(regions, max_size=4), min_size=1, max_size=6)


def compute_reference_gain(rows, core, n_in_scan, share, evidence=50.0):
    common = len(rows & core)
    if common < max(2, share * len(core)) or common / len(rows) <= len(core) / N_REGIONS:
        return 0.0
    saved = -hypergeom.logpmf(common, N_REGIONS, len(core), len(rows)) - MATCH_PENALTY - math.log(n_in_scan)
    return (evidence + 1) / (evidence + 1 + HALF_WEIGHT_SCORE) * max(saved, 0)


@given(groups, regions, st.sampled_from([0.25, 0.5, 1.0]))
def test_gains_are_hypergeometric(sets, core, share):
    sets = [*sets, [core, core | {0, 1}]]
    gains = np.zeros(sum(map(len, sets)))
    indices, values = factories.make_pool(sets).find_matches(np.array(sorted(core)), share)
    gains[indices] = values
    assert gains == pytest.approx(
        [compute_reference_gain(rows, core, len(scan_sets), share) for scan_sets in sets for rows in scan_sets],
        abs=1e-8,
    )


@given(groups)
def test_modules_satisfy_their_limits_and_share_no_bicluster(sets):
    pool, parameters = factories.make_pool([*sets, *sets]), GroupParameters(min_scans=2, max_modules=3)
    modules = find_modules(pool, parameters)
    indices = [k for module in modules for k in module.occurrences]
    assert len(indices) == len(set(indices)) and len(modules) <= 3
    assert all(
        len(module.core) >= 3 and len(set(pool.scans[module.best])) == len(module.best) >= 2 for module in modules
    )
    assert compute_best_score(pool, parameters) == (modules[0].score if modules else 0)


def perturb_core(rng, core):
    return {*(row for row in core if rng.random() > 0.15), *rng.choice(N_REGIONS, 3)}


@pytest.mark.parametrize("batch", [800, 40])
def test_two_cores_are_found_with_their_scans_despite_missing_and_extra_regions(batch, monkeypatch):
    monkeypatch.setattr(meta_biclusters, "BATCH_SIZE", batch)
    rng, other = np.random.default_rng(0), list(range(0, 27, 3))
    sets = [
        [
            *factories.draw_region_sets(rng),
            *[perturb_core(rng, CORE)] * (k < 20),
            *[perturb_core(rng, other)] * (k >= 18),
        ]
        for k in range(30)
    ]
    pool = factories.make_pool(sets)
    first, second = find_modules(pool, DEFAULTS)[:2]
    assert (first.core.tolist(), second.core.tolist()) == (CORE, other)
    assert len(set(pool.scans[first.best]) ^ set(range(20))) <= 2
    assert len(set(pool.scans[second.best]) ^ set(range(18, 30))) <= 2


def test_repetition_within_one_scan_is_not_a_module():
    assert not find_modules(factories.make_pool([[CORE] * 9, [[0, 1, 2]], [[3, 5, 6]]]), DEFAULTS)


def test_a_few_small_biclusters_make_a_module_only_if_they_have_evidence():
    assert not find_modules(factories.make_pool([[[0, 1, 2]]] * 3, evidence=0.0), DEFAULTS)
    assert find_modules(factories.make_pool([[[0, 1, 2]]] * 3), DEFAULTS)


def test_meta_biclusters_alone_are_the_consensus_of_their_members():
    sets = [[[*CORE, extra]] for extra in (0, 0, 0, 1, 2)]
    assert find_modules(factories.make_pool(sets), GroupParameters(method="meta-biclusters"))[0].core.tolist() == [
        0,
        *CORE,
    ]


def test_top_biclusters_are_sorted_by_evidence_and_exclude_steady_networks():
    scores, steady = [1.0, 9.0, np.nan, np.nan], [False, False, True, False]
    top = select_top_biclusters(
        Biclusters.from_lists([[0, 1]] * 4, [[0, 1]] * 4, score_transient=scores, steady=steady), 9
    )
    assert top.fields["index"].tolist() == [1, 0, 3] and top.fields["evidence"].tolist() == [9, 1, 0]


def test_region_permutation_preserves_within_scan_overlaps_and_uses_only_present_regions():
    biclusters = Biclusters.from_lists([[0, 1, 2], [1, 2, 3, 4]], [[0]] * 2, evidence=[1.0, 2.0])
    pool = Pool.from_biclusters(
        [biclusters, biclusters], [np.array([0, 1, 2, 3, 4, 5]), np.array([9, 8, 7, 6, -1, 5])], 10
    )
    shuffled = pool.permute_regions(np.random.default_rng(0))
    assert (shuffled.members != pool.members).any()
    assert shuffled.sizes.tolist() == [3, 4, 3, 3] and (shuffled.members[:, 0] & shuffled.members[:, 1]).sum() == 2
    assert not (shuffled.members & ~pool.present[pool.scans].T).any()


def test_unrelated_biclusters_are_rarely_significant_in_the_overlap_test(monkeypatch):
    monkeypatch.setattr("boldtile.engine.analyses.group.pool.MATCH_PENALTY", -1.0)  # so that random sets give modules
    monkeypatch.setattr(significance, "MIN_PERMUTATIONS", 39)
    settings, p = GroupSettings(), []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        pool = factories.make_pool([factories.draw_region_sets(rng, 4, 16) for _ in range(12)], 16)
        if modules := find_modules(pool, settings.resolve_parameters()):
            p.append(significance.run_overlap_test(modules, pool, settings, ignore_progress).p[0])
    assert len(p) >= 15 and sum(p_value <= 0.05 for p_value in p) <= 3


@pytest.mark.parametrize(
    ("overlap", "steady", "verdict"),
    [(0.01, 0.05, "finding"), (0.01, 0.2, "coupled"), (0.2, 0.01, "chance"), (0.01, np.nan, "untested")],
)
def test_a_finding_requires_both_tests(overlap, steady, verdict):
    assert significance.assign_verdict(overlap, steady) == verdict
