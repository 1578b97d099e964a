"""Similarities summed over blocks of time, for the test and for the starting points of the fit."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.state_search.similarity import MAX_REFERENCES, TILE_VOLUMES, Embedding, solve_offsets
from boldtile.engine.core.jit import kernel

BLOCK_SECONDS, MIN_BLOCK_VOLUMES = 8.0, 3
MIN_BLOCKS, MAX_BLOCKS = 16, 128
WIDTHS = (2, 4, 8, 16)
"""Smoothing widths, in blocks."""
MAX_STATES = 12


@kernel(fastmath=True)
def add_block_sums(cosines: NDArray, cap: np.float32, first: int, stops: NDArray, length: int, sums: NDArray) -> None:
    """Add the similarities of volumes `first` on (rows) with themselves and later ones (columns) to `sums`.

    `sums` is blocks x volumes. A volume is compared with those from its entry in `stops` on.
    """
    for i in range(len(cosines)):
        start = stops[first + i]
        source, target = cosines[i, start - first :], sums[(first + i) // length, start:]
        for s in range(len(source)):
            target[s] += min(source[s] * source[s], cap)


def _get_block_length(tr: float) -> int:
    return max(round(BLOCK_SECONDS / tr), MIN_BLOCK_VOLUMES)


def count_required_volumes(tr: float) -> int:
    return min(MIN_BLOCKS * _get_block_length(tr), MAX_REFERENCES)


class BlockLayout:
    """The division of an embedding's references into blocks.

    Twice the embedding's lag is excluded here: after a band-pass filter, a spike rings for that long.
    """

    def __init__(self, embedding: Embedding, tr: float) -> None:
        n_references, self.embedding = len(embedding.references), embedding
        self.length = max(min(_get_block_length(tr), n_references // MIN_BLOCKS), -(-n_references // MAX_BLOCKS))
        self.n_blocks = n_references // self.length
        self.volumes = embedding.references[: self.n_blocks * self.length]
        self._stops = np.searchsorted(self.volumes, self.volumes + 2 * embedding.excluded_lag, side="right")
        self._counts = self._sum_pairs(np.ones((len(self.volumes), 1), np.float32), np.float32(1))
        widths = [width for width in WIDTHS if width <= max(self.n_blocks // 5, WIDTHS[0])]
        self.smoothers = [self._make_smoother(width) for width in widths]
        self.matrices = self.compute_matrices(embedding.scores)
        self.spectra = self.compute_spectra(self.matrices)

    def _make_smoother(self, width: int) -> NDArray[np.float32]:
        """Return windows x blocks: indicators of half-overlapping windows."""
        offsets = np.arange(self.n_blocks) - np.arange(0, self.n_blocks - width // 2, width // 2)[:, None]
        return ((offsets >= 0) & (offsets < width)).astype(np.float32)

    def _sum_pairs(self, patterns: NDArray[np.float32], cap: np.float32) -> NDArray[np.float32]:
        sums = np.zeros((self.n_blocks, len(patterns)), np.float32)
        for first in range(0, len(patterns), TILE_VOLUMES):
            cosines = patterns[first : first + TILE_VOLUMES] @ patterns[first:].T
            add_block_sums(cosines, cap, first, self._stops, self.length, sums)
        upper = sums.reshape(self.n_blocks, self.n_blocks, self.length) @ np.ones(self.length, np.float32)
        return upper + upper.T

    def _centre_sums(self, sums: NDArray[np.float32]) -> NDArray[np.float32]:
        offsets = solve_offsets(sums.sum(axis=1), np.maximum(self._counts.sum(axis=1), 1), self._counts.dot)
        centred = sums - self._counts * (offsets[:, None] + offsets)
        return centred / (np.linalg.norm(centred) + np.float32(1e-20))

    def compute_matrices(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return views x blocks x blocks: summed similarities, centred on both axes, with a norm of 1."""
        sums = (self._sum_pairs(view.get_patterns(scores, self.volumes), view.cap) for view in self.embedding.views)
        return np.array([*map(self._centre_sums, sums)])

    def compute_spectra(self, matrices: NDArray[np.float32]) -> NDArray[np.float64]:
        """Return views x widths x the `MAX_STATES` leading eigenvalues of the smoothed matrix, padded with 0."""
        spectra = np.zeros((len(matrices), len(self.smoothers), MAX_STATES))
        for index, smoother in enumerate(self.smoothers):
            eigenvalues = np.linalg.eigvalsh(smoother @ matrices @ smoother.T)[:, ::-1][:, :MAX_STATES]
            spectra[:, index, : eigenvalues.shape[1]] = eigenvalues
        return spectra
