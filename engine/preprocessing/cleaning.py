"""Cleaning of one run's signals, in nilearn's order: detrend, filter, censor, regress, standardise.

nilearn filters and regresses. It takes seconds to import, so the two steps applied to every image are implemented here.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count

Matrix = NDArray[np.float64]
_FILTER_PADDING = 33
"""Volumes of padding that a fifth-order band-pass adds to each end of a series. The series must be longer."""


@dataclass(frozen=True)
class Cleaning:
    detrend: bool = False
    standardise: bool = False
    high_pass: float | None = None
    low_pass: float | None = None
    tr: float | None = None

    @property
    def has_filter(self) -> bool:
        return self.high_pass is not None or self.low_pass is not None

    def validate(self) -> None:
        if self.high_pass and self.low_pass and self.high_pass >= self.low_pass:
            raise InputError(
                f"The band is reversed: the high-pass ({self.high_pass:g} Hz) must be below the low-pass "
                f"({self.low_pass:g} Hz)."
            )
        if self.tr and (cutoff := max(self.high_pass or 0, self.low_pass or 0)) >= 0.5 / self.tr:
            raise InputError(
                f"With a TR of {self.tr:g} s a cutoff must be below {0.5 / self.tr:.3g} Hz, the Nyquist limit, "
                f"and {cutoff:g} Hz is not. Lower the cutoff, or omit it."
            )


def _detrend(series: Matrix) -> Matrix:
    ramp = np.arange(len(series)) - (len(series) - 1) / 2
    centred = series - series.mean(axis=0)
    return centred - np.outer(ramp, ramp @ centred / (ramp @ ramp))


def _interpolate_gaps(series: Matrix, retained: NDArray[np.intp]) -> Matrix:
    """Spline-interpolate the censored volumes between the first and last `retained`: a filter needs even sampling."""
    if retained[-1] - retained[0] + 1 == len(retained):
        return series
    from scipy.interpolate import CubicSpline

    return CubicSpline(retained, series)(np.arange(retained[0], retained[-1] + 1))


def clean(data: Matrix, censored: NDArray[np.bool_], cleaning: Cleaning, confounds: Matrix | None = None) -> Matrix:
    """Return regions x uncensored volumes. `confounds` is volumes x regressors. Censored volumes have no effect."""
    retained, n_regions = np.flatnonzero(~censored), len(data)
    series = (data.T if confounds is None else np.hstack([data.T, confounds]))[retained]
    scale = np.abs(series[:, :n_regions]).max(axis=0)
    constant = np.ptp(series[:, :n_regions], axis=0) == 0
    if confounds is not None and confounds.shape[1] + 3 > len(retained):
        raise InputError(
            f"Removing {format_count(confounds.shape[1], 'confound')} from {format_count(len(retained), 'volume')} "
            "would leave no signal. Choose a strategy with fewer confounds."
        )
    if cleaning.has_filter:
        series = _interpolate_gaps(series, retained)
        if len(series) <= _FILTER_PADDING:
            raise InputError(f"A run of {len(series)} volumes is too short to filter: it needs over {_FILTER_PADDING}.")
    if cleaning.detrend:
        series = _detrend(series)
    if cleaning.has_filter or confounds is not None:
        from nilearn import signal

        with warnings.catch_warnings(action="ignore"):
            if cleaning.has_filter:
                assert cleaning.tr
                series = signal.butterworth(series, 1 / cleaning.tr, cleaning.low_pass, cleaning.high_pass, copy=True)
                series = series[retained - retained[0]]
            if confounds is not None:
                regions, regressors = series[:, :n_regions], series[:, n_regions:]
                series = signal.clean(regions, detrend=False, standardize=None, confounds=regressors, filter=False)
    # The residual of a constant or linear series is rounding error, which standardising must not amplify.
    std = series.std(axis=0, ddof=1)
    constant |= std <= 1e-12 * scale
    if cleaning.standardise:
        series = (series - series.mean(axis=0)) / np.where(constant, 1, std)
    series[:, constant] = 0
    return series.T
