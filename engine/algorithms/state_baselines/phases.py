"""Instantaneous phases, and the leading eigenvector of their coherence."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import find_spans
from boldtile.engine.algorithms.state_baselines.centroids import normalise_rows

FILTER_ORDER = 2


def _compute_analytic_signal(series: NDArray, high_pass: float, low_pass: float) -> NDArray[np.complex64]:
    """Apply the Hilbert transform, and the gain of a Butterworth filter that is run forwards and backwards."""
    from scipy import fft

    n_volumes = series.shape[1]
    frequencies = fft.rfftfreq(n_volumes)
    gains = np.where((frequencies == 0) | (frequencies == 0.5), 1.0, 2.0)
    if high_pass:
        gains *= 1 - 1 / (1 + (frequencies / high_pass) ** (2 * FILTER_ORDER))
    if low_pass:
        gains /= 1 + (frequencies / low_pass) ** (2 * FILTER_ORDER)
    return fft.ifft(fft.rfft(series) * gains.astype(np.float32), n_volumes)


def compute_leading_eigenvectors(
    series: NDArray[np.float32], segments: NDArray, high_pass: float = 0.0, low_pass: float = 0.0
) -> NDArray[np.float32]:
    """Return volumes x regions: the leading eigenvector of cos(phase_i - phase_j), with most elements negative.

    Each of `segments` is transformed alone. The cut-offs are in cycles per volume; 0 is none. The matrix has rank 2.
    Its leading eigenvector is cos(phase - axis), where `axis` is half the argument of the sum of exp(2i phase).
    """
    parts = (series[:, span] for span in find_spans(segments))
    phasors = np.hstack([_compute_analytic_signal(part, high_pass, low_pass) for part in parts])
    phasors *= 1 / np.maximum(np.abs(phasors), 1e-20)
    phasors *= np.exp(-0.5j * np.angle((phasors * phasors).sum(axis=0)))
    vectors = normalise_rows(np.ascontiguousarray(phasors.real.T))
    balances = np.sign(vectors).sum(axis=1)
    vectors[np.where(balances == 0, vectors.sum(axis=1), balances) > 0] *= -1
    return vectors
