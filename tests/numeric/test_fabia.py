import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.algorithms import fabia
from boldtile.engine.algorithms.fabia import FabiaParameters, _compute_otsu, _scale_robustly, extract_biclusters
from boldtile.engine.algorithms.factors.model import compute_posterior, run_em_cycles
from boldtile.engine.algorithms.factors.products import multiply_scan, multiply_scan_transposed
from boldtile.engine.core.model import Biclusters
from boldtile.engine.evaluation.matching import compute_recovery
from tests.numeric import naive
from tests.support.inputs import simulate_ar1


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@given(st.integers(1, 20), st.integers(2, 30), st.integers(2, 30))
def test_products(p, n, m):
    rng = np.random.default_rng(0)
    weights, x, factors = rng.random((p, n)), rng.random((n, m), np.float32), rng.random((p, m))
    assert compute_relative_error(multiply_scan(weights, x), weights @ x) < 1e-6
    assert compute_relative_error(multiply_scan_transposed(factors, x), factors @ x.T) < 1e-6


def test_the_e_step_is_exact_for_one_factor():
    rng = np.random.default_rng(0)
    state = rng.random((9, 20), np.float32), rng.standard_normal((1, 9)), 1 + rng.random(9), 1 + 9 * rng.random((1, 20))
    for actual, expected in zip(compute_posterior(*state), naive.compute_fabia_posterior(*state), strict=True):
        assert compute_relative_error(actual, expected) < 1e-5


@pytest.mark.parametrize("p", [3, 10, 40])
def test_the_fit_stays_close_to_exact_em(p):
    x = _scale_robustly(naive.make_planted_blocks()[0][:80, :50]).astype(np.float32)
    start = np.random.default_rng(p).standard_normal((p, len(x)))
    state = start.copy(), np.full(len(x), 0.2), np.ones((p, x.shape[1]))
    run_em_cycles(x, (x.astype(float) ** 2).mean(axis=1), *state, 0.01, 30)
    for actual, expected in zip(state, naive.fit_fabia(x, start, 0.01, 30), strict=True):
        assert compute_relative_error(actual, expected) < 0.02


def test_scaling_takes_median_and_quartiles():
    values = np.random.default_rng(0).standard_normal((4, 11))
    low, median, high = np.percentile(values, [25, 50, 75], axis=1, keepdims=True)
    assert _scale_robustly(values) == pytest.approx((values - median) / np.sqrt(high - low + 0.001))


def test_extraction_keeps_one_side_in_the_study_and_both_by_default():
    loadings, factors = np.array([[-3.0, -3, 3, *[0] * 17]]), np.array([[2.0, -2, -1.5, 0.1]])
    study, default = (
        extract_biclusters(loadings, factors, FabiaParameters.resolve({}, preset)) for preset in ("study", "default")
    )
    assert naive.to_pairs(study) == [([0, 1, 2], [1, 2])] and study.signs is None
    assert naive.to_pairs(default) == [([0, 1, 2], [0, 1, 2])] and default.signs.tolist() == [1, 1, -1]


@given(st.integers(2, 40))
def test_otsu_threshold_minimises_within_group_variance(size):
    values = np.random.default_rng(size).exponential(size=size)

    def compute_within_variance(threshold):
        return sum(len(part) * part.var() for part in (values[values <= threshold], values[values > threshold]))

    assert _compute_otsu(values[None]).item() == min(np.sort(values)[:-1], key=compute_within_variance)


def test_a_short_block_in_a_long_scan_includes_little_noise():
    data = simulate_ar1(100, 800)
    data[:15, 100:125] = 3 + 0.3 * data[:15, 100:125]
    assert (
        compute_recovery(
            naive.find_biclusters("fabia", data).biclusters, Biclusters.from_lists([range(15)], [range(100, 125)])
        )
        > 0.8
    )


def test_the_factor_limit_is_reported(monkeypatch):
    monkeypatch.setattr(fabia, "MAX_FACTORS", 2)
    result = naive.find_biclusters("fabia", naive.make_planted_blocks()[0], factors="auto")
    assert len(result.biclusters) == 2 and not result.complete
