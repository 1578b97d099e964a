"""A general linear model whose standard errors come from the residual spectrum.

A contrast's estimate is a weighted sum of the volumes, so its variance is the noise spectrum weighted by the power
spectrum of those weights. An autoregressive model is fitted to all frequencies, and misses the variance at a design's
few low ones. Here it only prewhitens; the variance comes from the residual periodogram around the design's frequencies.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.task.design import remove_drift

BANDWIDTH_HZ = 0.04
"""The standard deviation of the Gaussian kernel that smooths the periodogram of a scan of `REFERENCE_SECONDS`.

It shrinks with the square root of the duration: a longer scan has enough degrees of freedom with less bias.
"""
REFERENCE_SECONDS = 300.0
MIN_BANDWIDTH_BINS = 4.0
"""The lower limit for a short run, in bins of its cosine transform."""
SHAPE_BAND_HZ = 0.15
"""The frequency below which haemodynamic noise dominates."""
NONSTATIONARITY_SECONDS = 1.0
"""The variance of real noise changes within a scan. This over a contrast's effective duration is added to 1 / dof."""
_KNEES_HZ = np.geomspace(1, 0.01, 41)
MAX_AUTOCORRELATION = 0.9
MIN_RESIDUAL_DOF = 4


class RegressionFit(NamedTuple):
    coefficients: NDArray[np.float64]
    """Courses x regressors."""
    t: NDArray[np.float64]
    """Courses x contrasts, like `dof`."""
    dof: NDArray[np.float64]


def _prewhiten(scan: Scan, series: NDArray, autocorrelation: float) -> NDArray[np.float64]:
    """Return the AR(1) innovations of `series`, exact across censored volumes, which become 0. Runs are independent."""
    whitened = np.zeros(series.shape)
    for run in scan.runs:
        volumes = run.start + np.flatnonzero(~scan.censored[run])
        decay = autocorrelation ** np.diff(volumes, prepend=-np.inf)
        whitened[:, volumes] = (series[:, volumes] - decay * series[:, np.roll(volumes, 1)]) / np.sqrt(1 - decay**2)
    return whitened


def _fit_model(scan: Scan, courses: NDArray, regressors: NDArray, autocorrelation: float) -> tuple[NDArray, ...]:
    """Return the estimator (regressors x volumes), an orthonormal basis of the model, and the whitened residuals.

    Each run's constant and linear trend are in the model. They are disjoint, so all runs share two rows of the basis.
    """
    trend = _prewhiten(scan, np.vander(np.arange(scan.n_volumes, dtype=float), 2).T, autocorrelation)
    series, drift = _prewhiten(scan, np.vstack([regressors, courses]), autocorrelation), np.zeros_like(trend)
    for run in scan.runs:
        basis = _decompose_rows(trend[:, run] / np.maximum(np.linalg.norm(trend[:, run], axis=1), 1e-12)[:, None])[2]
        drift[: len(basis), run] = basis
        series[:, run] -= series[:, run] @ basis.T @ basis
    design, whitened = series[: len(regressors)], series[len(regressors) :]
    vectors, values, basis = _decompose_rows(design)
    return vectors / values @ basis, np.vstack([basis, drift]), whitened - whitened @ basis.T @ basis


def _decompose_rows(matrix: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return the singular value decomposition of `matrix`, without the singular values at rounding level."""
    vectors, values, basis = np.linalg.svd(matrix, full_matrices=False)
    rank = np.count_nonzero(values > 1e-7 * max(values[0], 1))
    return vectors[:, :rank], values[:rank], basis[:rank]


def _estimate_autocorrelation(residuals: NDArray) -> float:
    """Return the median lag-1 autocorrelation of the rows, which are 0 where censored."""
    products, squares = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1), (residuals**2).sum(axis=1)
    return float(np.clip(np.median(products / np.maximum(squares, 1e-300)), 0, MAX_AUTOCORRELATION))


def _smooth_spectra(spectra: NDArray, width: float) -> NDArray[np.float64]:
    """Convolve each row with a Gaussian of `width` bins, reflected at both ends. The operator is symmetric."""
    from scipy.fft import dct, idct

    transfer = np.exp(-0.5 * (np.pi * width * np.arange(spectra.shape[-1]) / spectra.shape[-1]) ** 2)
    return np.maximum(idct(dct(spectra) * transfer), 0)


def _fit_spectral_shape(frequencies: NDArray, periodograms: NDArray, retained: NDArray) -> NDArray[np.float64]:
    """Return the Lorentzian with the highest Whittle likelihood below `SHAPE_BAND_HZ`, each row having its own level.

    Smoothing a falling spectrum underestimates its low frequencies, so the periodograms are divided by this first.
    """
    shapes = 1 / (1 + (np.minimum(frequencies, SHAPE_BAND_HZ) / _KNEES_HZ[:, None]) ** 2)
    band = frequencies <= SHAPE_BAND_HZ
    levels = np.maximum(periodograms[:, band] @ (1 / shapes[:, band]).T, 1e-300)
    deviances = retained[band].sum() * np.log(levels).mean(axis=0) + np.log(shapes[:, band]) @ retained[band]
    return shapes[deviances.argmin()]


def _estimate_run_variances(
    residuals: NDArray, basis: NDArray, filters: NDArray, valid_fraction: float, tr: float, bandwidth: float
) -> NDArray[np.float64]:
    """Return one run's term of each contrast's variance, and half the variance of that term: 2 x courses x contrasts.

    The rows of `filters` are the weights by which the contrasts sum the whitened volumes. `bandwidth` is in Hz.
    """
    from scipy.fft import dct

    periodograms, model_power, filter_power = (dct(rows, norm="ortho") ** 2 for rows in (residuals, basis, filters))
    # The expected periodogram of the residuals of white noise with unit variance.
    retained = np.maximum(valid_fraction - model_power.sum(axis=0), 0)
    if retained.sum() < 1e-6:
        return np.zeros((2, len(residuals), len(filters)))
    bin_hz = 1 / (2 * len(retained) * tr)
    width = max(bandwidth / bin_hz, MIN_BANDWIDTH_BINS)
    shape = _fit_spectral_shape(bin_hz * np.arange(len(retained)), periodograms, retained)
    periodograms /= shape
    smoothed_retained = np.maximum(_smooth_spectra(retained, width), 1e-9)
    bin_weights = _smooth_spectra(filter_power * shape / smoothed_retained, width)
    spectra = _smooth_spectra(periodograms, width) / smoothed_retained
    return np.array([periodograms @ bin_weights.T, (spectra**2 * retained) @ (bin_weights**2).T])


def fit_courses(scan: Scan, courses: NDArray, regressors: NDArray, weights: NDArray) -> RegressionFit:
    """Fit `courses` and test the contrasts in the rows of `weights`. Without residuals to test by, t and dof are 0."""
    courses, tr, is_valid = np.where(scan.censored, 0, courses), scan.tr or 1.0, ~scan.censored
    autocorrelation = _estimate_autocorrelation(_fit_model(scan, courses, regressors, 0)[2])
    estimator, basis, residuals = _fit_model(scan, courses, regressors, autocorrelation)
    coefficients, filters = _prewhiten(scan, courses, autocorrelation) @ estimator.T, weights @ estimator
    bandwidth = BANDWIDTH_HZ * np.sqrt(min(REFERENCE_SECONDS / (tr * is_valid.sum()), 1))
    variances, errors = np.zeros((2, len(courses), len(weights)))
    for run in scan.runs:
        parts = residuals[:, run], basis[:, run], filters[:, run]
        terms = _estimate_run_variances(*parts, is_valid[run].mean(), tr, bandwidth)
        variances, errors = variances + terms[0], errors + terms[1]
    residual_dof = is_valid.sum() - round((basis**2).sum())
    has_variance = np.linalg.norm(remove_drift(scan, courses), axis=1, keepdims=True) > 1e-6
    is_testable = has_variance & (variances > 0) & (errors > 0) & (residual_dof >= MIN_RESIDUAL_DOF)
    with np.errstate(all="ignore"):
        durations = tr * (filters**2).sum(axis=1) ** 2 / (filters**4).sum(axis=1)
        dof = np.minimum(1 / (errors / variances**2 + NONSTATIONARITY_SECONDS / durations), residual_dof)
        t = coefficients @ weights.T / np.sqrt(variances)
    return RegressionFit(coefficients, np.where(is_testable, t, 0), np.where(is_testable, dof, 0))
