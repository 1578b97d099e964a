from dataclasses import replace

import numpy as np
import pytest

from benchmarks.tasks import scans
from benchmarks.tasks.planted import run_planted_trial, simulate_activation
from benchmarks.tasks.trials import compute_block_mcc, search_and_test, select_first_finding
from boldtile.engine.algorithms.networks.components import rotate_varimax, select_component_counts
from boldtile.engine.analyses.common.pipeline import RunSettings, find_biclusters
from boldtile.engine.core.model import Kind, Scan
from boldtile.engine.evaluation.task.design import remove_drift
from boldtile.engine.preprocessing.scaling import compute_z_scores
from boldtile.engine.stats.components import compute_principal_axes


def find_activations(scan, seed=0):
    return find_biclusters(scan, RunSettings("activations", seed=seed, keep=None))[0]


@pytest.mark.parametrize("tr", [0.7, 2, 3])
def test_a_planted_activation_is_the_first_finding(tr):
    is_found, jaccard, mcc = run_planted_trial(0, tr, 480, 2)
    assert is_found and jaccard > 0.8 and mcc > 0.7


@pytest.mark.parametrize("sign", [1, -1])
def test_every_region_is_high_in_the_volumes_of_its_activation(sign):
    scan, rows = simulate_activation(1, 2, 480, 2)
    scan.data[rows[:4]] *= -1
    scan = replace(scan, data=sign * scan.data)
    biclusters, detrended = find_activations(scan), remove_drift(scan, scan.data)
    assert biclusters.signs is None and (biclusters.kinds == Kind.ACTIVATION).all()
    assert all((biclusters.get_block(k, detrended).mean(axis=1) > 0).all() for k in range(len(biclusters)))
    members = [biclusters.get_rows(k).tolist() for k in range(len(biclusters))]
    assert rows[:4].tolist() in members and rows[4:].tolist() in members


def test_the_search_ignores_the_seed_the_events_and_censored_values():
    scan, _ = simulate_activation(2, 2, 240, 1)
    first = find_activations(scan)
    second = find_activations(replace(scan, events=(), data=np.where(scan.censored, -1e6, scan.data)), seed=7)
    assert np.array_equal(first.rows, second.rows) and np.array_equal(first.columns, second.columns)


def test_decoding_does_not_cross_a_break():
    course = np.repeat([1, 0, 1, 0, 1], [20, 20, 1, 20, 20]) + 0.4 * np.resize([1, -1], 81) * (np.arange(81) != 40)
    scan = Scan.from_array([course, course], tr=0.5)
    assert find_activations(scan).columns.tolist() == [*range(20), *range(61, 81)]
    assert 40 in find_activations(replace(scan, censored=np.isin(np.arange(81), [39, 41]))).columns


def test_varimax_matches_scikit_learn():
    from sklearn.decomposition._factor_analysis import _ortho_rotation

    loadings = np.random.default_rng(0).laplace(size=(40, 4))
    assert np.allclose(rotate_varimax(loadings), _ortho_rotation(loadings, max_iter=200).T, atol=0.02)


@pytest.mark.parametrize("count", [3, 9])
def test_the_lowest_component_count_is_the_number_of_networks(count):
    rng = np.random.default_rng(0)
    series = compute_z_scores(rng.normal(size=(count, 400))[np.arange(72) % count] + rng.normal(size=(72, 400)))
    assert select_component_counts(series, compute_principal_axes(series, 32)[1])[-1] == count


def test_the_first_finding_of_the_auditory_scan_is_bilateral_auditory_cortex(shared):
    scan = scans.load_real_scan("moae", scans.SCHAEFER_100)
    biclusters, statistics = search_and_test(scan)
    cell = select_first_finding(biclusters, statistics)
    k = int(statistics.indices[cell[0]])
    assert {"7Networks_LH_SomMot_1", "7Networks_RH_SomMot_1"} <= {scan.names[row] for row in biclusters.get_rows(k)}
    assert statistics.p_corrected[cell] < 0.001 and compute_block_mcc(scan, biclusters, k, scan.tr) >= 0.7
