"""Phase-randomised surrogates: scans with the spectra of the original and no episodes."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.whitening import whiten_scan

Null = Literal["transient", "coupled"]
"""Named after the hypothesis tested: `transient` preserves steady connectivity, `coupled` makes regions independent."""
NULLS: tuple[Null, ...] = ("transient", "coupled")
MMAP_THRESHOLD_BYTES = 31 << 20
"""Just under the maximum of glibc's dynamic `M_MMAP_THRESHOLD`."""


def _raise_mmap_threshold() -> None:
    """Free one large, untouched block, after which glibc keeps twice its size of free heap (see mallopt(3)).

    Otherwise each surrogate's temporary arrays are returned to the operating system and cause page faults again.
    """
    np.empty(MMAP_THRESHOLD_BYTES, np.uint8)


def _synthesise_series(spectrum: NDArray, n_volumes: int, rng: np.random.Generator, shared: bool) -> NDArray:
    """Invert the real FFT `spectrum` (rows x frequencies) with random phases. The result is in Fortran order."""
    angles = rng.random((1 if shared else len(spectrum), spectrum.shape[1]), np.float32)
    angles *= 2 * np.pi
    rotations = np.empty(angles.shape, np.complex64)
    rotations.real, rotations.imag = np.cos(angles), np.sin(angles)
    rotations[:, 0] = 1
    if n_volumes % 2 == 0:
        rotations[:, -1] = np.where(angles[:, -1] < np.pi, 1, -1)
    series = np.empty((len(spectrum), n_volumes), spectrum.real.dtype, order="F")
    return np.fft.irfft(spectrum * rotations, n_volumes, out=series)


def randomise_phases(series: NDArray, rng: np.random.Generator, shared: bool) -> NDArray:
    """Randomise the phases of each row, preserving amplitude spectra and, if the phases are `shared`, covariance."""
    return np.ascontiguousarray(_synthesise_series(np.fft.rfft(series), series.shape[1], rng, shared))


@kernel
def _add_scaled(data: NDArray, start: int, scales: NDArray, series: NDArray) -> None:
    """Add `scales * series.T` to the volumes of `data` from `start`."""
    for j in range(len(data)):
        row, scale = data[j, start:], scales[j, 0]
        for t in range(len(series)):
            row[t] += scale * series[t, j]


class Surrogates:
    """The phase surrogates of a scan. The constructor does the common preprocessing; `draw` is thread-safe.

    Phases are randomised run by run, after whitening: on the series themselves, the jump from the last volume to the
    first would leak into every frequency. A surrogate has the scan's drift, units and censoring, but not its spikes
    nor the steps in level after them.
    """

    def __init__(self, scan: Scan, seed: int = 0) -> None:
        _raise_mmap_threshold()
        self.scan, self.seed = scan, seed
        self.whitened = whiten_scan(scan)
        self._spectra = [np.fft.rfft(self.whitened.values[:, run.volumes]) for run in self.whitened.runs]
        self._trend = scan.data.copy()
        for run in self.whitened.runs:
            self._trend[:, run.volumes] = run.trend
        ordered = np.sort(scan.data[:, ~scan.censored])
        n_levels = 1 + np.count_nonzero(np.diff(ordered), axis=1)
        self._symbolic = np.flatnonzero(n_levels <= min(ordered.shape[1] // 2, 32))
        self._symbols = ordered[self._symbolic]

    def draw(self, null: Null, number: int) -> Scan:
        """Generate surrogate `number` under `null`. Deterministic given these, the scan and the seed."""
        rng = np.random.default_rng([self.seed, NULLS.index(null), number])
        data = self._trend.copy()
        for run, spectrum in zip(self.whitened.runs, self._spectra, strict=True):
            values = _synthesise_series(spectrum, len(run.usable), rng, shared=null == "transient")
            _add_scaled(data, run.volumes.start, run.scale, self.whitened.invert(values).T)
        if len(self._symbolic):  # map discrete rows back to their original values, by rank
            cells = np.ix_(self._symbolic, np.flatnonzero(~self.scan.censored))
            data[cells] = np.take_along_axis(self._symbols, data[cells].argsort().argsort(), axis=1)
        return replace(self.scan, data=data)
