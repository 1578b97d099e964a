"""Proposals that the variational updates cannot reach: merging, splitting and transferring clusters."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from boldtile.engine.algorithms.bayesian_coclustering.variational import Membership, Prior, State, View
from boldtile.engine.stats.clustering import cluster_by_correlation, compute_ari

N_PROPOSALS = 2


def _find_merge_pairs(prior: Prior, statistics: NDArray) -> list[tuple[int, int]]:
    """Return the pairs of clusters along axis 1 whose merge gains the most log evidence."""
    first, second = np.triu_indices(statistics.shape[1], 1)
    separate = prior.compute_evidence(statistics).sum(axis=1)
    gain = (
        prior.compute_evidence(statistics[:, first] + statistics[:, second]).sum(axis=1)
        - separate[first]
        - separate[second]
    )
    return [(first[i], second[i]) for i in np.argsort(-gain, kind="stable")[:N_PROPOSALS]]


def _merge_clusters(membership: Membership, a: int, b: int) -> Membership:
    mixture = np.eye(len(membership))
    mixture[a, b] = 1
    return membership.combine_clusters(np.delete(mixture, b, axis=0))


def _split_cluster(membership: Membership, cluster: int, mask: NDArray) -> Membership:
    weights = np.vstack([membership.weights, membership.weights[cluster] * mask])
    weights[cluster] *= ~mask
    return membership.replace_weights(weights)


def _split_points(points: NDArray, weights: NDArray) -> tuple[float, NDArray]:
    """Return the weighted scatter of `points` (axes x members) on the first principal axis, and which project > 0."""
    centred = points - (points @ weights / weights.sum())[:, None]
    scatter, axes = np.linalg.eigh((centred * weights) @ centred.T)
    return scatter[-1], axes[:, -1] @ centred > 0


def _compute_scaled_means(sums: NDArray, sizes: NDArray) -> NDArray:
    return sums[1] / np.maximum(sums[0], 1e-9) * np.sqrt(sizes)[:, None]


def propose_subject_merges(view: View) -> Iterator[View]:
    for a, b in _find_merge_pairs(view.prior, view.statistics):
        yield replace(view, subjects=_merge_clusters(view.subjects, a, b))


def propose_subject_splits(view: View, max_clusters: int) -> Iterator[View]:
    if len(view.subjects) < max_clusters:
        points = _compute_scaled_means(view.features.sums, view.features.sizes)
        axes = [_split_points(points, weights) for weights in view.subjects.weights]
        for k in np.argsort([-scatter for scatter, _ in axes], kind="stable")[:N_PROPOSALS]:
            yield replace(view, subjects=_split_cluster(view.subjects, k, axes[k][1]))


def propose_feature_merges(state: State) -> Iterator[State]:
    for index, view in enumerate(state.views):
        for a, b in _find_merge_pairs(view.prior, view.statistics.transpose(0, 2, 1)):
            pair = view.features.weights[[a, b]]
            change = entr(pair.sum(axis=0)).sum() - entr(pair).sum()
            yield state.replace_view(index, replace(view, features=_merge_clusters(view.features, a, b)), change)


def propose_feature_splits(state: State, max_clusters: int) -> Iterator[State]:
    """Split the cluster whose feature profiles have the most scatter in excess of noise, relative to its size."""
    for index, view in enumerate(state.views):
        if len(view.features) < max_clusters:
            points = _compute_scaled_means(view.subjects.sums, view.subjects.sizes)
            axes = [_split_points(points, weights) for weights in view.features.weights]
            _, _, shape, rate = view.prior.compute_posterior(view.statistics)
            sizes, noise = view.features.sizes, rate.sum(axis=0) / shape.sum(axis=0)
            excess = (np.array([scatter for scatter, _ in axes]) / noise - sizes) / np.sqrt(sizes + 1)
            g = int(excess.argmax())
            yield state.replace_view(index, replace(view, features=_split_cluster(view.features, g, axes[g][1])))


def _move_clusters(state: State, source: int, target: int, clusters: NDArray) -> State:
    """Move the feature clusters in the mask `clusters` from view `source` to view `target`."""
    views = list(state.views)
    donor, recipient = views[source].features, views[target].features
    weights = np.vstack([recipient.weights, donor.weights[clusters]])
    sums = np.concatenate([recipient.sums, donor.sums[:, clusters]], axis=1)
    views[target] = replace(views[target], features=Membership(weights, recipient.compute_sums, sums))
    views[source] = replace(views[source], features=donor.combine_clusters(np.eye(len(donor))[~clusters]))
    return replace(state, views=tuple(view for view in views if len(view.features)))


def propose_transfers(state: State, max_clusters: int) -> Iterator[State]:
    """Transfer a feature cluster to a view whose subject clusters give it more evidence than its current ones."""
    for (source, view), (target, other) in permutations(enumerate(state.views), 2):
        statistics = other.subjects.weights @ view.features.sums.transpose(0, 2, 1)
        gain = view.prior.compute_evidence(statistics).sum(axis=0) - view.prior.compute_evidence(view.statistics).sum(
            axis=0
        )
        if gain.max() > 0 and len(other.features) < max_clusters:
            yield _move_clusters(state, source, target, np.arange(len(gain)) == gain.argmax())


def propose_view_merges(state: State, max_clusters: int) -> Iterator[State]:
    """Merge the views whose subject clusters agree most, keeping the subject clusters of the larger view."""
    labels = [view.subjects.weights.argmax(axis=0) for view in state.views]
    pairs = sorted(combinations(range(len(labels)), 2), key=lambda pair: -compute_ari(*(labels[v] for v in pair)))
    for pair in pairs[:N_PROPOSALS]:
        small, large = sorted(pair, key=lambda v: state.view_sizes[v])
        merged = _move_clusters(state, small, large, np.ones(len(state.views[small].features), bool))
        while oversized := [v for v, view in enumerate(merged.views) if len(view.features) > max_clusters]:
            reduced = next(propose_feature_merges(replace(merged, views=(merged.views[oversized[0]],))))
            merged = merged.replace_view(oversized[0], reduced.views[0], reduced.entropy - merged.entropy)
        yield merged


def propose_view_splits(state: State) -> Iterator[State]:
    """Split a view whose subject clusters may be the product of two partitions. Both parts inherit its clusters."""
    for index, view in enumerate(state.views):
        if len(view.subjects) >= 4 and len(view.features) > 1:
            is_new = cluster_by_correlation(_compute_scaled_means(view.features.sums, view.features.sizes), 2) == 1
            if 0 < is_new.sum() < len(is_new):
                rest, new = (view.features.combine_clusters(np.eye(len(mask))[mask]) for mask in (~is_new, is_new))
                split = state.replace_view(index, replace(view, features=rest))
                yield replace(split, views=(*split.views, replace(view, features=new)))
