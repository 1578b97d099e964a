"""Assignment of volumes to states: kernel k-means on the similarities, with a Markov chain over time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.segmentation.measures import mask_empty_states
from boldtile.engine.algorithms.segmentation.partition import order_by_first_visit
from boldtile.engine.algorithms.segmentation.viterbi import decode_labels
from boldtile.engine.algorithms.state_search.blocks import WIDTHS, BlockLayout
from boldtile.engine.algorithms.state_search.similarity import Similarities, attenuate_drift, make_drift
from boldtile.engine.algorithms.state_search.smoothing import compute_posteriors
from boldtile.engine.stats.kmeans import fit_kmeans

MAX_ITERATIONS, KMEANS_STARTS = 12, 8
TOLERANCE = 0.003
"""Iteration stops when no more than this fraction of the labels change."""
VIEW_EXPONENT, VIEW_BONUS = 8, 1.2
"""A view's weight is this power of the eigenvalue that separates the last state. Each larger view has the bonus:
arousal changes the few leading components of a real scan, whatever its state."""
TEMPERATURE, TEMPERATURE_DWELL, TEMPERATURE_EXPONENT = 1.4, 40, 0.35
"""Divides the log-likelihoods at that mean dwell in volumes, and grows with it: a long visit fluctuates slowly."""
DRIFT_FRACTION = 0.4
"""The restarts ignore this much of the slowest trend, which would join neighbouring visits to different states."""
MIN_DWELL_BLOCKS = 2
BATCHES_PER_VISIT = 2.5
"""The long-run variance of the scores is estimated from their sums over this many batches per mean visit."""
SAME_VISIT_WEIGHT, MIN_PAIR_FRACTION = 0.1, 0.3
"""Restarts are ranked by similarity between visits. A pair within one visit has this weight, and a state's mean is over
at least this fraction of its pairs, so a state with one visit counts for a third."""
RANKING_SWITCH_WEIGHT = 0.4
"""Similarity between visits is lower than within them, so the ranking charges this fraction of a switch's cost."""


class Fit(NamedTuple):
    labels: NDArray[np.int64]
    """For each volume of the file."""
    scale: float
    """Converts scores to log-likelihoods."""
    dwell: float


def _estimate_scale(scores: NDArray, weights: NDArray, batch_length: int) -> float:
    """Return the separation of the states over the long-run variance of the `scores` within them."""
    values, sizes = scores - scores.mean(axis=1, keepdims=True), weights.sum(axis=0)
    means = weights.T @ values / sizes[:, None]
    separation = sizes @ means.diagonal() / sizes.sum() - sizes @ means @ sizes / sizes.sum() ** 2
    sums = np.add.reduceat(values - weights @ means, np.arange(0, len(values), batch_length))
    variance = float((sums**2).sum()) / len(values) / len(sizes)
    return max(float(separation), 1e-9) / (variance + 1e-12)


class Fitter:
    def __init__(self, layout: BlockLayout, n_states: int) -> None:
        self.layout, self.embedding, self.indicators = layout, layout.embedding, np.eye(n_states)
        strengths = (layout.spectra[:, :, n_states - 2].clip(0) / WIDTHS[: len(layout.smoothers)]).sum(axis=1) + 1e-12
        strengths *= VIEW_BONUS ** np.arange(len(strengths))
        self.view_weights = (strengths / strengths.max()) ** VIEW_EXPONENT
        self.similarities = Similarities(self.embedding, self.view_weights)
        self._fits: dict[tuple[bytes, float], Fit] = {}
        self.is_run_start = np.isin(np.arange(len(self.embedding.usable)), [run.start for run in self.embedding.runs])

    def _compute_scores(self, labels: NDArray, drift_fraction: float) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return volumes x states: the mean similarity, above halfway from other states to this; and the empty states.

        A faint state's scores are amplified, or a strong one would be split before it is found.
        """
        weights, rows = self.indicators[labels[self.embedding.references]], self.similarities.reference_rows
        sizes, scores = weights.sum(axis=0), np.zeros((len(labels), len(self.indicators)))
        # A mean over the few volumes that remain outside the lag is noisy, so it is shrunk.
        counts = np.maximum(self.similarities.sum_weights(weights), sizes / 2 + self.layout.length)
        means, is_empty = (
            self.similarities.multiply(weights, drift_fraction) / counts,
            mask_empty_states(sizes) & (sizes < sizes.max()),
        )
        table = weights.T @ means[rows] / np.maximum(sizes, 1)[:, None]
        within = table.diagonal()
        between = (table[~is_empty].sum(axis=0) - within) / max(np.count_nonzero(~is_empty) - 1, 1)
        gaps = np.maximum(within - between, 1e-12)
        gains = np.maximum(gaps / gaps[~is_empty].mean(), 0.25) ** -0.5
        scores[self.embedding.usable] = gains * (means - (within + between) / 2)
        return scores, is_empty

    def refine(self, labels: NDArray[np.int64], drift_fraction: float = DRIFT_FRACTION) -> Fit:
        """Iterate from `labels`. A restart that reaches labels which an earlier one has passed shares its result."""
        block_length, keys = self.layout.length, []
        for _ in range(MAX_ITERATIONS):
            keys.append((order_by_first_visit(labels, len(self.indicators)).tobytes(), drift_fraction))
            if keys[-1] in self._fits:
                return self._fits[keys[-1]]
            scores, is_empty = self._compute_scores(labels, drift_fraction)
            dwell = max(len(labels) / (1 + np.count_nonzero(np.diff(labels))), MIN_DWELL_BLOCKS * block_length)
            cells, batch_length = np.ix_(self.embedding.usable, ~is_empty), int(dwell / BATCHES_PER_VISIT)
            scale = _estimate_scale(scores[cells], self.indicators[labels][cells], max(block_length, batch_length))
            scale /= TEMPERATURE * (dwell / TEMPERATURE_DWELL) ** TEMPERATURE_EXPONENT
            posteriors = compute_posteriors(
                np.where(is_empty, -1e12, scale * scores), np.where(self.is_run_start, 1, 1 / dwell)
            )
            # The penalty removes visits of one or two doubtful volumes.
            previous, (labels, _) = labels, decode_labels(posteriors, np.where(self.is_run_start, 0, 0.5))
            if np.count_nonzero(~mask_empty_states(np.bincount(labels))) < 2:  # faint states would merge into one
                labels = previous
            if np.mean(labels != previous) <= TOLERANCE:
                break
        self._fits |= dict.fromkeys(keys, fit := Fit(labels, scale, dwell))
        return fit

    def _compute_objective(self, labels: NDArray, switch_cost: float) -> float:
        labels = labels[self.embedding.references]
        is_start = np.diff(labels, prepend=-1) != 0
        visits, members = np.eye(is_start.sum())[is_start.cumsum() - 1], self.indicators[labels[is_start]]
        weights, rows = 1 - (1 - SAME_VISIT_WEIGHT) * np.eye(len(members)), self.similarities.reference_rows
        sums, counts = (
            (members.T @ (weights * (visits.T @ products[rows])) @ members).diagonal()
            for products in (self.similarities.multiply(visits, DRIFT_FRACTION), self.similarities.sum_weights(visits))
        )
        sizes = visits.sum(axis=0) @ members
        within = sums / np.maximum(counts, MIN_PAIR_FRACTION * sizes**2 + 1)
        return float(sizes @ within) / 2 - switch_cost * len(members)

    def rank(self, fits: list[Fit]) -> list[Fit]:
        """Sort `fits`, best first."""
        dwell, scale = float(np.median([fit.dwell for fit in fits])), max(fit.scale for fit in fits)
        switch_cost = RANKING_SWITCH_WEIGHT * math.log(len(self.indicators) * dwell) / scale
        distinct = {fit.labels.tobytes(): fit.labels for fit in fits}
        objectives = {key: self._compute_objective(labels, switch_cost) for key, labels in distinct.items()}
        return sorted(fits, key=lambda fit: -objectives[fit.labels.tobytes()])

    def iterate_starts(self, seed: int) -> Iterator[NDArray[np.int64]]:
        """Yield labels from spectral clustering of the block matrix, at each smoothing width."""
        layout, n_states, rng = self.layout, len(self.indicators), np.random.default_rng(seed)
        blocks = np.searchsorted(layout.volumes, np.arange(len(self.embedding.usable))) // layout.length
        matrix, drift = np.tensordot(self.view_weights, layout.matrices, 1), make_drift(layout.n_blocks)
        matrix = attenuate_drift(attenuate_drift(matrix, drift, DRIFT_FRACTION).T, drift, DRIFT_FRACTION)
        for smoother in layout.smoothers:
            eigenvalues, vectors = np.linalg.eigh(smoother @ matrix @ smoother.T)
            centres = smoother @ np.arange(layout.n_blocks) / smoother.sum(axis=1)
            nearest_windows = np.searchsorted((centres[1:] + centres[:-1]) / 2, blocks)
            for count in range(n_states - 1, n_states + 2):
                points = vectors[:, -count:] * np.sqrt(eigenvalues[-count:].clip(0))
                points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
                yield fit_kmeans(points.T, n_states, rng, KMEANS_STARTS)[0][nearest_windows]


def fit_labels(layout: BlockLayout, n_states: int, seed: int) -> list[NDArray[np.int64]]:
    """Return the labels of every volume of the file from each restart, best first."""
    fitter = Fitter(layout, n_states)
    best, *others = fitter.rank([*map(fitter.refine, fitter.iterate_starts(seed))])
    return [fit.labels for fit in (fitter.refine(best.labels, drift_fraction=0), *others)]
