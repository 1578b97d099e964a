"""Each compiled kernel against its reference implementation."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.algorithms.episode_search import local_search, refinement
from boldtile.engine.core.model import Biclusters
from boldtile.engine.evaluation import bursts, likelihood, whitening
from boldtile.engine.evaluation.background import Background
from boldtile.engine.evaluation.scores import compute_scores
from tests.chance import naive

any_seed = st.integers(0, 10**6)
strengths = st.sampled_from(likelihood.STRENGTHS[:-1])


def make_background(seed, regions=9, volumes=14, factors=4) -> tuple[Background, np.ndarray]:
    """Generate a background with a random model, and signs for five of its regions."""
    rng = np.random.default_rng(seed)
    values, loadings = rng.standard_normal((regions, volumes)), 0.3 * rng.standard_normal((regions, factors))
    weights = rng.uniform(1, 3, regions)
    precision = np.linalg.inv(np.diag(1 / weights) + loadings @ loadings.T)
    sizes, directions = np.linalg.eigh(np.diag(weights) - precision)
    basis = directions[:, -factors:] * np.sqrt(sizes[-factors:])
    parts = values, precision @ values, weights, basis, loadings, np.full(volumes, 0.7), values
    signs = rng.permutation(np.r_[rng.choice([-1, 1], 5), np.zeros(regions - 5, int)])
    return Background(*(np.ascontiguousarray(part, np.float32) for part in parts)), signs


@given(any_seed, strengths, st.booleans(), st.integers(1, 40), st.sampled_from([4, 16, 20]), st.floats(0, 0.99))
def test_incremental_likelihood_matches_the_gaussian_after_additions_and_removals(
    seed, strength, marginal, n, factors, cropped_fraction
):
    background, signs = make_background(seed, 24, n, factors)
    group, offset = likelihood.create_group(background), int(cropped_fraction * n)
    for buffer in group:
        buffer.fill(np.nan)  # the padding must not be read before it is written
    likelihood.clear_group(group, background.volume_weights)
    moves = [(j, signs[j] or 1, 1) for j in range(len(signs))] + [(j, 1, -1) for j in np.flatnonzero(signs == 0)]
    for j, sign, delta in moves:
        likelihood.try_change(
            background, group, marginal, j, background.values[j], background.residuals[j], sign, delta
        )
        likelihood.accept_change(background, group, marginal, j, background.values[j], sign, delta)
    likelihood.crop_group(group, offset, n - offset)
    total = likelihood.fill_evidence(group, likelihood.CURRENT, n - offset, 5, likelihood.STRENGTHS.index(strength))
    expected = naive.compute_volume_evidence(background, signs, strength, marginal)[offset:]
    assert group.evidence[: n - offset] == pytest.approx(expected, 5e-3, 5e-3)
    assert total == pytest.approx(expected.sum(), 5e-3, 5e-2)


@given(any_seed, strengths, st.booleans(), st.floats(0.1, 0.9), st.integers(0, 6), st.integers(7, 14))
def test_exact_likelihood_matches_the_joint_density_of_all_cells(seed, strength, marginal, phi, start, stop):
    background, signs = make_background(seed)
    rows = np.flatnonzero(signs) if marginal else np.arange(len(signs))
    candidate_signs = np.where(signs, signs, 1).astype(np.int8)
    block, sums = refinement.build_block(background, rows, candidate_signs, (start, stop + 1), marginal, strength, phi)
    trial, norm = sums.terms.copy(), 0.0
    for j, delta in [(j, 1.0) for j in range(len(rows))] + [(j, -1.0) for j in np.flatnonzero(signs[rows] == 0)]:
        norm += refinement.try_member(block, sums, j, delta, trial)
        refinement.accept_member(block, sums, j, delta, trial)
    expected = naive.compute_exact_evidence(background, signs, strength, marginal, phi, start, stop)
    assert refinement.compute_exact_evidence(block, sums.terms, norm, 5, 0, stop - start) == pytest.approx(
        expected, 1e-4, 1e-3
    )


@given(any_seed, st.sampled_from([0.2, 0.5, 1.0]))
def test_scores_equal_the_split_evidence_minus_the_member_cost(seed, amplitude):
    background, signs = make_background(seed, volumes=40)
    episode = amplitude * (0.4 * background.values + signs[:, None] * (-1) ** np.arange(40))
    values = np.where(signs[:, None], episode, background.values)
    residuals = np.linalg.solve(naive.compute_covariance(background), values)
    background = background._replace(values=values.astype(np.float32), residuals=residuals.astype(np.float32))
    background = background._replace(series=background.values)
    rows, n_minority, volumes = np.flatnonzero(signs), min((signs < 0).sum(), (signs > 0).sum()), slice(5, 30)
    parts = [(0, 0)]
    for marginal in (False, True):
        ratios = [
            naive.compute_volume_evidence(background, signs, strength, marginal)[volumes]
            for strength in likelihood.STRENGTHS[3:]
        ]
        evidence, drop = max(map(sum, ratios)), naive.compute_drop_evidence(background, signs, marginal, volumes)
        parts.append((evidence - drop, min(evidence, drop) * (amplitude < 1)))
    cost = math.log(math.comb(9, 5) * math.comb(5, n_minority) * (1 + n_minority)) + 3 * (n_minority > 0) + 24 / 5
    expected = np.max(parts, axis=0) - cost + 5 * likelihood.MEMBER_BONUS
    biclusters = Biclusters.from_lists([rows], [range(5, 30)], [signs[rows]])
    assert compute_scores(background, biclusters, np.zeros(40, bool), True)[0] == pytest.approx(expected, abs=0.05)


@given(st.integers(0, 3000), st.floats(0, 1))
def test_log_binomial_matches_math_comb(n, fraction):
    k = round(fraction * n)
    assert likelihood.compute_log_binomial(n, k) == pytest.approx(math.log(math.comb(n, k)), abs=1e-8)


@given(any_seed)
def test_the_likeliest_set_maximises_expected_overlap(seed):
    probabilities = np.random.default_rng(seed).random(6)

    def compute_overlap(mask):
        return probabilities[mask].sum() / (mask.sum() + probabilities[~mask].sum())

    masks = np.array(list(product([False, True], repeat=6)))
    assert compute_overlap(probabilities >= refinement.find_likeliest_threshold(probabilities)) == pytest.approx(
        max(map(compute_overlap, masks))
    )


@given(st.lists(st.integers(-9, 9), min_size=4, max_size=20), st.integers(1, 4), st.integers(4, 20))
def test_the_best_interval_matches_exhaustive_search(gains, min_length, max_length):
    array = np.array(gains, np.float32)
    assert local_search.find_best_interval(array, min_length, 20)[0] == naive.find_best_interval(gains, min_length)
    best, start, stop = local_search.find_best_interval(array, min_length, max_length)
    assert best == sum(gains[start:stop]) and min_length <= stop - start <= max_length


@given(any_seed, st.integers(0, 210), st.integers(20, 30))
def test_a_burst_is_attenuated_and_steady_factors_are_preserved(seed, start, length):
    rng = np.random.default_rng(seed)
    maps, courses = rng.standard_normal((30, 4)), rng.standard_normal((4, 240))
    noise, filters = 0.1 * rng.standard_normal((30, 240)), np.linalg.pinv(maps).T
    assert bursts.suppress_burst((maps @ courses + noise).astype(np.float32), filters, 240) is None
    courses[0, start : start + length] = 6 * rng.choice([-1, 1], length)
    attenuated = filters.T @ bursts.suppress_burst((maps @ courses + noise).astype(np.float32), filters, 240)
    assert attenuated[0, start : start + length].std() < 1.5
    assert np.abs(attenuated[1:] - courses[1:]).mean() < 0.1


@given(any_seed, st.integers(0, 8), st.integers(1, 30))
def test_the_autocorrelation_pools_the_usable_pairs_of_all_parts(seed, lags, volumes):
    rng = np.random.default_rng(seed)
    masks = [rng.random(volumes) > 0.2, np.ones(5, bool)]
    parts = [(rng.standard_normal((3, len(mask)), np.float32) * mask, mask) for mask in masks]
    sums = [sum(np.trace(series.T @ series, lag) for series, _ in parts) for lag in range(lags + 1)]
    pairs = [sum(np.trace(np.outer(mask, mask), lag) for mask in masks) for lag in range(lags + 1)]
    covariance = np.divide(sums, np.maximum(pairs, 1))
    assert whitening.compute_autocorrelation(parts, lags) == pytest.approx(covariance / covariance[0], abs=1e-4)


@given(any_seed, st.integers(0, 4), st.integers(1, 20))
def test_the_filter_is_an_invertible_convolution(seed, order, volumes):
    series = np.random.default_rng(seed).standard_normal((3, volumes)).astype(np.float32)
    filters = whitening._fit_filters(np.cos(0.6 * np.arange(order + 1)) * 0.8 ** np.arange(order + 1), 10**6)
    values = whitening._apply_filter(series, filters)
    assert values == pytest.approx(naive.apply_filter(series, filters), abs=1e-4)
    assert pytest.approx(series, abs=1e-3) == whitening._invert_filter(values.T.copy(), filters).T
