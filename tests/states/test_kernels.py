"""The parts of the `states` algorithm, against naive twins."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.algorithms.segmentation.viterbi import decode_labels
from boldtile.engine.algorithms.state_search import blocks, similarity
from boldtile.engine.algorithms.state_search.smoothing import compute_posteriors
from boldtile.engine.evaluation.whitening import whiten
from boldtile.engine.stats.components import compute_principal_axes
from tests.support.inputs import simulate_ar1

seeds = st.integers(0, 2**31)


def make_embedding(seed, n_volumes=150):
    usable = np.random.default_rng(seed).random(n_volumes) > 0.1
    return similarity.embed_volumes(whiten(simulate_ar1(24, n_volumes, seed), usable, [slice(0, n_volumes)]), 3.0)


def compute_naive_similarities(embedding, view, volumes, lag):
    """Return the capped, squared cosines, and the mask of the pairs more than `lag` apart."""
    scores = embedding.scores[: view.n_components, volumes].astype(float)
    scores /= np.linalg.norm(scores, axis=0)
    return np.minimum((scores.T @ scores) ** 2, view.cap), abs(volumes[:, None] - volumes) > lag


def centre_naively(sums, counts):
    offsets = np.linalg.solve(np.diag(counts.sum(axis=1)) + counts, sums.sum(axis=1))
    return sums - counts * (offsets[:, None] + offsets)


@given(seeds, st.integers(1, 5), st.integers(1, 3))
def test_decoding_and_smoothing_match_an_enumeration_of_paths(seed, n_volumes, n_states):
    rng = np.random.default_rng(seed)
    scores, switches = 2 * rng.standard_normal((n_volumes, n_states)), rng.choice([0.05, 0.4, 1.0], n_volumes)
    paths = np.array([*product(range(n_states), repeat=n_volumes)])
    totals, is_switch = scores[np.arange(n_volumes), paths].sum(axis=1), np.diff(paths) != 0

    labels, total = decode_labels(scores, switches)
    assert np.array_equal(labels, paths[np.argmax(totals - is_switch @ switches[1:])])
    assert total == pytest.approx(np.max(totals - is_switch @ switches[1:]))

    weights = np.exp(totals) * (switches[1:] / n_states + ~is_switch * (1 - switches[1:])).prod(axis=1)
    expected = np.tensordot(weights / weights.sum(), np.eye(n_states)[paths], 1)
    assert np.allclose(compute_posteriors(scores, switches), expected)


@pytest.mark.parametrize("seed", range(3))
def test_similarities_match_a_dense_computation(seed, monkeypatch):
    monkeypatch.setattr(similarity, "TILE_VOLUMES", 50)
    embedding, view_weights = make_embedding(seed), (0.5, 1.0)
    volumes, total = embedding.references, 0
    for view, weight in zip(embedding.views, view_weights, strict=True):
        values, mask = compute_naive_similarities(embedding, view, volumes, embedding.excluded_lag)
        total = total + weight * values / view.cap
    weights, drift = np.random.default_rng(seed).random((len(volumes), 3)), similarity.make_drift(len(volumes))
    projector = np.eye(len(volumes)) - 0.4 * np.outer(drift, drift) / (drift @ drift)
    expected = projector @ centre_naively(total * mask, mask * 1.0) @ projector @ weights
    similarities = similarity.Similarities(embedding, view_weights)
    assert np.allclose(similarities.multiply(weights, 0.4), expected, atol=0.01)
    assert np.allclose(similarities.sum_weights(weights), mask @ weights)


@pytest.mark.parametrize("seed", range(3))
def test_block_matrices_match_a_dense_computation(seed, monkeypatch):
    monkeypatch.setattr(blocks, "TILE_VOLUMES", 50)
    layout = blocks.BlockLayout(embedding := make_embedding(seed), 3.0)
    members = np.eye(layout.n_blocks).repeat(layout.length, axis=1)
    for view, matrix in zip(embedding.views, layout.matrices, strict=True):
        values, mask = compute_naive_similarities(embedding, view, layout.volumes, 2 * embedding.excluded_lag)
        expected = centre_naively(members @ (values * mask) @ members.T, members @ mask @ members.T)
        assert np.allclose(matrix, expected / np.linalg.norm(expected), atol=2e-4)


@given(seeds, st.integers(2, 9), st.integers(2, 9))
def test_principal_axes_match_the_singular_value_decomposition(seed, n_regions, n_volumes):
    series = np.random.default_rng(seed).standard_normal((n_regions, n_volumes))
    axes, energies = compute_principal_axes(series, 1)
    vectors, singular_values, _ = np.linalg.svd(series)
    assert abs(axes[:, 0] @ vectors[:, 0]) == pytest.approx(1)
    assert energies == pytest.approx(singular_values[:1] ** 2)
