"""The variational posterior, its bound, and the two updates that raise it.

Blocks and stick-breaking weights are always at their optimum for the memberships, so a state is its memberships.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, digamma, entr, gammaln

from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix

MIN_MASS = 1e-8
"""A cluster with less mass than this is dropped; it adds nothing to the bound."""
_LOG_2PI = float(np.log(2 * np.pi))


@dataclass(frozen=True)
class Prior:
    """A block's prior: precision ~ Gamma(shape, rate); mean ~ Normal(0, 1 / (strength * precision))."""

    strength: float = 1e-4
    shape: float = 0.5
    rate: float = 5e-5

    def compute_posterior(self, statistics: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """Return mean, strength, shape and rate. Axis 0 of `statistics` is count, sum and sum of squares."""
        count, total, squares = statistics
        strength = self.strength + count
        mean = total / strength
        return mean, strength, self.shape + count / 2, self.rate + np.maximum(squares - total * mean, 0) / 2

    def compute_evidence(self, statistics: NDArray) -> NDArray:
        """Return each block's log marginal likelihood."""
        _, strength, shape, rate = self.compute_posterior(statistics)
        constant = self.shape * np.log(self.rate) - gammaln(self.shape) + np.log(self.strength) / 2
        return constant + gammaln(shape) - shape * np.log(rate) - (np.log(strength) + statistics[0] * _LOG_2PI) / 2

    def compute_coefficients(self, statistics: NDArray) -> NDArray:
        """Return the coefficients of 1, x and x squared in the expected log density of a value x in each block."""
        mean, strength, shape, rate = self.compute_posterior(statistics)
        precision = shape / rate
        constant = digamma(shape) - np.log(rate) - _LOG_2PI - 1 / strength - precision * mean**2
        return np.array([constant / 2, precision * mean, -precision / 2])


def _compute_sticks(sizes: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Sticks are Beta(1, 1) a priori, and are broken in descending order of size, which maximises the bound."""
    order = np.argsort(-sizes, kind="stable")
    ordered = sizes[order]
    return order, 1 + ordered, 1 + np.cumsum(ordered[::-1])[::-1] - ordered


def compute_log_weights(sizes: NDArray) -> NDArray:
    """Return the expected log weight of each cluster."""
    order, alpha, beta = _compute_sticks(sizes)
    log_total = digamma(alpha + beta)
    log_remainder = digamma(beta) - log_total
    weights = np.empty(len(sizes))
    weights[order] = digamma(alpha) - log_total + np.cumsum(log_remainder) - log_remainder
    return weights


def compute_stick_evidence(sizes: NDArray) -> float:
    return float(betaln(*_compute_sticks(sizes)[1:]).sum())


def _compute_softmax(logits: NDArray) -> tuple[NDArray, float]:
    """Return the softmax over axis 0 and its entropy. Overwrites `logits`."""
    logits -= logits.max(axis=0)
    np.maximum(logits, -60.0, out=logits)  # denormal numbers would slow every later product
    weights = np.exp(logits)
    totals = weights.sum(axis=0)
    weights *= 1 / totals
    return weights, float(np.log(totals).sum() - np.vdot(weights, logits))


@dataclass(eq=False)
class Membership:
    """The soft assignments of one view's subjects or features, with lazily computed weighted sums of the data."""

    weights: NDArray
    """Clusters x members."""
    compute_sums: Callable[[NDArray], NDArray]
    cached_sums: NDArray | None = None

    @cached_property
    def sizes(self) -> NDArray:
        return self.weights.sum(axis=1)

    @property
    def sums(self) -> NDArray:
        """3 x clusters x members of the other axis."""
        if self.cached_sums is None:
            self.cached_sums = self.compute_sums(self.weights)
        return self.cached_sums

    def __len__(self) -> int:
        return len(self.weights)

    def replace_weights(self, weights: NDArray) -> Membership:
        """Return a copy with `weights`, without the empty clusters."""
        updated = Membership(weights, self.compute_sums)
        return (
            updated
            if (updated.sizes > MIN_MASS).all()
            else Membership(weights[updated.sizes > MIN_MASS], self.compute_sums)
        )

    def combine_clusters(self, mixture: NDArray) -> Membership:
        """Return the clusters `mixture @ weights`, reusing the cached sums instead of reading the data."""
        return Membership(
            mixture @ self.weights, self.compute_sums, None if self.cached_sums is None else mixture @ self.cached_sums
        )


@dataclass(eq=False)
class View:
    subjects: Membership
    features: Membership
    prior: Prior

    @cached_property
    def statistics(self) -> NDArray:
        """3 x subject clusters x feature clusters."""
        if self.features.cached_sums is None:
            return self.subjects.sums @ self.features.weights.T
        return self.subjects.weights @ self.features.sums.transpose(0, 2, 1)

    @cached_property
    def bound(self) -> float:
        """This view's terms of the bound: all except the feature entropy and the stick-breaking terms of the views."""
        sticks = compute_stick_evidence(self.subjects.sizes) + compute_stick_evidence(self.features.sizes)
        return float(self.prior.compute_evidence(self.statistics).sum() + sticks + entr(self.subjects.weights).sum())

    def update_subjects(self) -> Self:
        sums = self.features.sums
        logits = (self.prior.compute_coefficients(self.statistics) @ sums).sum(axis=0)
        logits += compute_log_weights(self.subjects.sizes)[:, None]
        weights = _compute_softmax(logits)[0]
        if np.abs(weights - self.subjects.weights).max() < 1e-12:
            return self  # converged, so the cached sums over subjects remain valid
        return replace(self, subjects=self.subjects.replace_weights(weights))

    def compute_feature_logits(self) -> NDArray:
        coefficients = self.prior.compute_coefficients(self.statistics).reshape(-1, len(self.features))
        logits = coefficients.T @ self.subjects.sums.reshape(len(coefficients), -1)
        logits += compute_log_weights(self.features.sizes)[:, None]
        return logits


@dataclass(eq=False)
class State:
    views: tuple[View, ...]
    entropy: float
    """The entropy of the feature memberships, which sum to 1 over the clusters of all views."""
    has_views: bool
    """False for co-clustering, which has one view by design and so no sticks for views."""

    @classmethod
    def from_memberships(
        cls, data: FeatureMatrix, prior: Prior, memberships: list[tuple[NDArray, NDArray]], has_views: bool
    ) -> Self:
        """`memberships` holds each view's clusters x subjects and clusters x features weights."""
        views = (
            View(Membership(r, data.sum_over_subjects), Membership(t, data.sum_over_features), prior)
            for r, t in memberships
        )
        return cls(tuple(views), sum(float(entr(t).sum()) for _, t in memberships), has_views)

    @property
    def view_sizes(self) -> NDArray:
        return np.array([view.features.sizes.sum() for view in self.views])

    @cached_property
    def bound(self) -> float:
        """The evidence lower bound."""
        sticks = compute_stick_evidence(self.view_sizes) if self.has_views else 0.0
        return sum(view.bound for view in self.views) + self.entropy + sticks

    def compute_feature_labels(self) -> tuple[NDArray, NDArray]:
        """Return each feature's most probable view, and its most probable cluster in that view."""
        view_labels = np.argmax([view.features.weights.sum(axis=0) for view in self.views], axis=0)
        cluster_labels = np.array([view.features.weights.argmax(axis=0) for view in self.views])
        return view_labels, cluster_labels[view_labels, np.arange(len(view_labels))]

    def replace_view(self, index: int, view: View, entropy_change: float = 0.0) -> Self:
        views = (*self.views[:index], view, *self.views[index + 1 :])
        return replace(self, views=views, entropy=self.entropy + entropy_change)

    def update_subjects(self) -> Self:
        return replace(self, views=tuple(view.update_subjects() for view in self.views))

    def update_features(self) -> Self:
        """Takes no pass over the data while the subject memberships are unchanged."""
        logits = [view.compute_feature_logits() for view in self.views]
        if len(logits) > 1:
            logits = [np.vstack([a + b for a, b in zip(logits, compute_log_weights(self.view_sizes), strict=True)])]
        weights, entropy = _compute_softmax(logits[0])
        parts = np.split(weights, np.cumsum([len(view.features) for view in self.views[:-1]], dtype=int))
        views = (
            replace(view, features=view.features.replace_weights(t)) for view, t in zip(self.views, parts, strict=True)
        )
        return replace(self, views=tuple(view for view in views if len(view.features)), entropy=entropy)
