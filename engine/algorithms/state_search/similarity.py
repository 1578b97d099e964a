"""The similarity of two volumes' connectivity: the squared cosine between their whitened activity patterns.

It is the inner product of the two patterns' outer products, so its mean over two sets of volumes is the inner product
of their covariance matrices. No window is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.evaluation.whitening import MAX_ORDER, Whitened, compute_autocorrelation
from boldtile.engine.stats.components import compute_principal_axes

VIEW_SIZES = (12, 32, 128)
"""A view compares volumes on this many leading components. A change in one network shows best in a few of them, and a
slight change in many connections in all."""
VOLUMES_PER_COMPONENT = 4
NOISE_FLOOR = 0.2
"""White noise added to the autoregressive model, so that it does not amplify frequencies with little signal."""
RIDGE = 0.3
"""Added to each component's variance, in units of one region's, so that whitening does not amplify the weakest."""
MAX_SIMILARITY = 4.0
"""The cap on a similarity, relative to the mean. A state raises many pairs slightly, an artefact a few greatly."""
EXCLUDED_SECONDS, MIN_EXCLUDED_VOLUMES = 24.0, 4
"""Volumes this close are never compared, so that autocorrelation cannot pass for a state."""
MAX_REFERENCES, N_REFERENCE_SPANS = 2000, 8
"""In a longer scan, every volume is compared with this many only, taken from evenly spaced spans."""
TILE_VOLUMES = 256


class View(NamedTuple):
    n_components: int
    cap: np.float32

    def get_patterns(self, scores: NDArray[np.float32], volumes: NDArray) -> NDArray[np.float32]:
        """Return `volumes` x components with rows of unit norm."""
        patterns = scores[: self.n_components].T[volumes]
        return patterns / np.sqrt(np.einsum("tk,tk->t", patterns, patterns) + np.float32(1e-20))[:, None]


@dataclass(frozen=True, eq=False)
class Embedding:
    series: NDArray[np.float32]
    """Regions x volumes of the file: detrended, prewhitened and standardised."""
    scores: NDArray[np.float32]
    """Components x volumes of the file. Unusable volumes inside a run are imputed."""
    usable: NDArray[np.bool_]
    runs: list[slice]
    references: NDArray[np.intp]
    """The usable volumes that others are compared with."""
    excluded_lag: int
    views: list[View]


def _select_references(volumes: NDArray[np.intp]) -> NDArray[np.intp]:
    if len(volumes) <= MAX_REFERENCES:
        return volumes
    length = MAX_REFERENCES // N_REFERENCE_SPANS
    starts = np.linspace(0, len(volumes) - length, N_REFERENCE_SPANS).astype(int)
    return volumes[(starts[:, None] + np.arange(length)).ravel()]


def _prewhiten(whitened: Whitened) -> NDArray[np.float32]:
    """Apply one autoregressive filter to all regions. It is gentler than that of `whitened`."""
    order = min(MAX_ORDER, int(whitened.usable.sum()) // 16)
    correlation = compute_autocorrelation([(run.series * run.usable, run.usable) for run in whitened.runs], order)
    lags, series = np.arange(order), np.zeros_like(whitened.values)
    weights = np.linalg.lstsq(correlation[abs(lags[:, None] - lags)] + NOISE_FLOOR * np.eye(order), correlation[1:])[0]
    for run in whitened.runs:
        filtered = series[:, run.volumes]
        filtered += run.series
        for lag, weight in enumerate(weights.astype(np.float32), 1):
            filtered[:, lag:] -= weight * run.series[:, :-lag]
    return series


def embed_volumes(whitened: Whitened, tr: float) -> Embedding:
    """Whiten over time, then across regions, which removes the steady connectivity."""
    usable, series = whitened.usable, _prewhiten(whitened)
    clean, n_usable = series.compress(usable, axis=1), int(usable.sum())
    scales = np.sqrt(np.einsum("jt,jt->j", clean, clean) / np.float32(n_usable) + np.float32(1e-20))[:, None]
    series /= scales
    max_count = min(VIEW_SIZES[-1], max(n_usable // VOLUMES_PER_COMPONENT, 2))
    axes, energies = compute_principal_axes(clean / scales, max_count)
    variances = energies / n_usable
    scores = (axes / np.sqrt(variances + RIDGE).astype(np.float32)).T @ series
    shares = variances / (variances + RIDGE)
    means = (shares**2).cumsum() / shares.cumsum() ** 2  # the expected similarity, by component count
    sizes = [*(size for size in VIEW_SIZES if 1.5 * size <= len(scores)), len(scores)]
    views = [View(size, np.float32(MAX_SIMILARITY * means[size - 1])) for size in sizes]
    excluded_lag = max(round(EXCLUDED_SECONDS / tr), MIN_EXCLUDED_VOLUMES)
    runs, references = [run.volumes for run in whitened.runs], _select_references(np.flatnonzero(usable))
    return Embedding(series, scores, usable, runs, references, excluded_lag, views)


@kernel(fastmath=True)
def add_similarities(cosines: NDArray, cap: np.float32, weight: np.float32, excluded: NDArray, totals: NDArray) -> None:
    """Add `weight` times the squared, capped `cosines` to `totals`, and set each row's `excluded` span to 0."""
    for t in range(len(cosines)):
        row, total = cosines[t], totals[t]
        for s in range(len(row)):
            total[s] += weight * min(row[s] * row[s], cap)
        for s in range(excluded[t, 0], excluded[t, 1]):
            total[s] = 0


def make_drift(length: int) -> NDArray[np.float64]:
    return np.cos(np.pi * (np.arange(length) + 0.5) / length)


def attenuate_drift(matrix: NDArray, drift: NDArray[np.float64], fraction: float) -> NDArray[np.float64]:
    """Remove `fraction` of each column's projection on `drift`."""
    return matrix - np.outer(drift, fraction * (drift @ matrix) / (drift @ drift))


class Similarities:
    """Usable volumes x references: the sum over the views, centred on both axes, without close pairs."""

    def __init__(self, embedding: Embedding, view_weights: NDArray) -> None:
        volumes, references, lag = np.flatnonzero(embedding.usable), embedding.references, embedding.excluded_lag
        self.reference_rows = np.searchsorted(volumes, references)
        self._drift = make_drift(len(volumes))
        self._excluded = np.searchsorted(references, volumes[:, None] + [-lag, lag + 1])
        self._values = np.zeros((len(volumes), len(references)), np.float32)
        for view, weight in zip(embedding.views, view_weights, strict=True):
            patterns = view.get_patterns(embedding.scores, volumes)
            columns, scale = np.ascontiguousarray(patterns[self.reference_rows].T), np.float32(weight) / view.cap
            for first in range(0, len(volumes) if weight else 0, TILE_VOLUMES):
                rows = slice(first, first + TILE_VOLUMES)
                add_similarities(patterns[rows] @ columns, view.cap, scale, self._excluded[rows], self._values[rows])
        sums, counts = self._values.sum(axis=1), np.maximum(self.sum_weights(np.ones(len(references))), 1)
        self._offsets = solve_offsets(sums, counts, lambda offsets: self.sum_weights(offsets[self.reference_rows]))

    def sum_weights(self, weights: NDArray) -> NDArray[np.float64]:
        """For each usable volume, sum `weights` (references x anything) over the references outside its lag."""
        sums = np.concatenate([np.zeros_like(weights[:1]), weights.cumsum(axis=0)])
        return sums[-1] - sums[self._excluded[:, 1]] + sums[self._excluded[:, 0]]

    def multiply(self, weights: NDArray[np.float64], drift_fraction: float) -> NDArray[np.float64]:
        """Return the product with `weights`, which is references x states, with drift attenuated on both axes."""
        offsets, weights = (
            self._offsets[:, None],
            attenuate_drift(weights, self._drift[self.reference_rows], drift_fraction),
        )
        centring = offsets * self.sum_weights(weights) + self.sum_weights(offsets[self.reference_rows] * weights)
        return attenuate_drift(self._values @ weights.astype(np.float32) - centring, self._drift, drift_fraction)


def solve_offsets(sums: NDArray, counts: NDArray, sum_columns: Callable[[NDArray], NDArray]) -> NDArray:
    """Find the offsets that centre a symmetric matrix with missing cells, when those of row and column are subtracted.

    `sums` and `counts` are by row; `sum_columns` adds up a vector over the columns that each row has.
    """
    offsets = sums / counts / 2
    for _ in range(10):
        offsets = (offsets + (sums - sum_columns(offsets)) / counts) / 2
    return offsets
