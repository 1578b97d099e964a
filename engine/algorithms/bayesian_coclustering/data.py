"""Weighted sums and principal components of the subjects x features matrix. No other module reads its values."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

_CHUNK_SIZE = 1 << 18
_MAX_CACHED_SIZE = 1 << 22
N_AXES = 20


class FeatureMatrix:
    """A matrix with NaN for missing values. A large one is converted to float64 one chunk of features at a time."""

    def __init__(self, values: NDArray[np.floating]) -> None:
        self.values = values
        self.n_subjects, self.n_features = values.shape
        self._cached_chunks = list(self._split_features(self.n_features)) if values.size <= _MAX_CACHED_SIZE else None

    def _split_features(self, width: int) -> Iterator[tuple[slice, NDArray | None, NDArray, NDArray]]:
        for start in range(0, self.n_features, width):
            features = slice(start, start + width)
            x = self.values[:, features].astype(np.float64)
            missing, observed = np.isnan(x), None
            if missing.any():
                x[missing], observed = 0.0, 1.0 - missing
            yield features, observed, x, x * x

    def iter_chunks(self) -> Iterator[tuple[slice, NDArray | None, NDArray, NDArray]]:
        """Yield a feature slice, its observed mask (None if complete), its values (0 if missing) and their squares."""
        return iter(self._cached_chunks or self._split_features(max(_CHUNK_SIZE // self.n_subjects, 64)))

    def sum_over_subjects(self, weights: NDArray) -> NDArray:
        """Return counts, sums and sums of squares (3 x clusters x features) for clusters x subjects `weights`."""
        sums = np.empty((3, len(weights), self.n_features))
        for features, observed, x, squares in self.iter_chunks():
            sums[0, :, features] = weights.sum(axis=1)[:, None] if observed is None else weights @ observed
            sums[1, :, features], sums[2, :, features] = weights @ x, weights @ squares
        return sums

    def sum_over_features(self, weights: NDArray) -> NDArray:
        """Return counts, sums and sums of squares (3 x clusters x subjects) for clusters x features `weights`."""
        sums = np.zeros((3, len(weights), self.n_subjects))
        for features, observed, x, squares in self.iter_chunks():
            chunk_weights = weights[:, features]
            sums[0] += chunk_weights.sum(axis=1)[:, None] if observed is None else chunk_weights @ observed.T
            sums[1] += chunk_weights @ x.T
            sums[2] += chunk_weights @ squares.T
        return sums

    def _iter_centred_chunks(self) -> Iterator[NDArray]:
        """Yield centred chunks in single precision, which suffices for a few leading components."""
        for _, mask, x, _ in self.iter_chunks():
            centred = x - x.mean(axis=0) if mask is None else (x - x.sum(axis=0) / mask.sum(axis=0).clip(1)) * mask
            yield centred.astype(np.float32)

    @cached_property
    def scores(self) -> NDArray:
        """Subjects x leading principal component scores, at most `N_AXES`. Missing values are mean-imputed."""
        from scipy.linalg import eigh

        is_tall = self.n_features < self.n_subjects
        if is_tall:
            centred = np.hstack(list(self._iter_centred_chunks()))
            gram = centred.T @ centred
        else:
            gram = np.zeros((self.n_subjects, self.n_subjects), np.float32)
            for chunk in self._iter_centred_chunks():
                gram += chunk @ chunk.T
        variances, axes = eigh(gram, subset_by_index=(max(len(gram) - N_AXES, 0), len(gram) - 1))
        nonzero = np.flatnonzero(variances > 1e-5 * variances[-1])[::-1]
        if not len(nonzero):
            return np.zeros((self.n_subjects, 1))
        scores = centred @ axes[:, nonzero] if is_tall else axes[:, nonzero] * np.sqrt(variances[nonzero])
        return scores.astype(np.float64)

    @cached_property
    def profiles(self) -> NDArray:
        """Features x axes: each feature projected on the constant vector, then on the principal axes."""
        axes = np.column_stack([np.ones(self.n_subjects), self.scores])
        axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-300)
        return np.vstack([x.T @ axes for _, _, x, _ in self.iter_chunks()])
