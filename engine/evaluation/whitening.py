"""Removal of drift, artefacts and, as far as the data allow, autocorrelation; and the inverse filter."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.artefacts import find_artefacts
from boldtile.engine.evaluation.normalisation import normalise_tails, select_volumes

SLOWEST_PERIOD = 128
"""In volumes. Anything slower is drift."""
N_REFERENCE_COSINES = 8
"""Drift is detected relative to the power of this many of the next faster cosines."""
MAX_ORDER = 8
NOISE_FLOOR = 0.02
"""White noise added to the model, so that whitening does not amplify frequencies that a band-pass removed."""
MAX_MOTION = 0.5
"""Framewise displacement, in mm, above which a volume is unusable."""


@dataclass(frozen=True, eq=False)
class Run:
    """A run, between its outermost uncensored volumes.

    Data are `trend + scale * series`, except for heavy tails, artefacts and the level steps after artefacts.
    """

    volumes: slice
    series: NDArray[np.float32]
    usable: NDArray[np.bool_]
    scale: NDArray[np.float64]
    drift_terms: NDArray[np.float64]
    """Terms x volumes, starting with a constant."""
    drift_weights: NDArray[np.float64]
    """Regions x terms."""

    @property
    def trend(self) -> NDArray[np.float64]:
        return self.drift_weights @ self.drift_terms


@dataclass(frozen=True, eq=False)
class Whitened:
    values: NDArray[np.float32]
    """Regions x volumes of the file: the prediction errors given the preceding volumes."""
    usable: NDArray[np.bool_]
    """For each volume, whether it is neither censored nor an artefact."""
    runs: list[Run]
    filters: NDArray[np.float32]
    """Row p holds the weights of a volume and the p before it. A run's first volumes use the shorter filters."""

    @property
    def ar_coefficient(self) -> float:
        """The AR(1) coefficient if the filter is of first order, else 0."""
        return float(-self.filters[1, 1] / self.filters[1, 0]) if len(self.filters) == 2 else 0.0

    def invert(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Invert the whitening of one run's `values`."""
        return _invert_filter(np.ascontiguousarray(values.T), self.filters).T


@lru_cache(maxsize=8)
def _make_drift_terms(n_volumes: int) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Return terms x volumes: a constant, a line, the drift cosines, and `N_REFERENCE_COSINES` faster ones.

    The second array has only the cosines, in single precision.
    """
    count = 1 + min(2 * n_volumes // SLOWEST_PERIOD, 60) + N_REFERENCE_COSINES
    cosines = np.cos(np.pi * np.outer(np.arange(1, count + 1), (np.arange(n_volumes) + 0.5) / n_volumes))
    return np.vstack([np.ones(n_volumes), np.linspace(-0.5, 0.5, n_volumes), cosines]), cosines.astype(np.float32)


def _select_drift_terms(series: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return terms x volumes: a constant and, if the run drifts, a line and cosines up to the last with excess power.

    `series` is centred, and 0 where it is not usable. Removing a nonexistent drift would spread every episode over the
    run.
    """
    terms, cosines = _make_drift_terms(series.shape[1])
    power = np.square(series @ cosines.T, dtype=float)
    power /= np.maximum(power.mean(axis=1, keepdims=True), 1e-300)
    excess = power[:, :-N_REFERENCE_COSINES].mean(axis=0) > 1.35 * power[:, -N_REFERENCE_COSINES:].mean()
    count = np.flatnonzero(excess).max(initial=-1) + 1
    return terms[: max(1, min(count + 2 if count else 1, series.shape[1] // 12))]


@kernel(fastmath={"reassoc", "contract"})
def _standardise_rows(data: NDArray, mask: NDArray, bounds: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Centre each row between successive `bounds` and scale it to unit variance, over the volumes whose `mask` is 1.

    Return the series, which are 0 where `mask` is 0, each row's mean in the first interval, and its scale.
    """
    series, centred = np.empty(data.shape, np.float32), np.empty(len(mask))
    levels, scales = np.empty((len(data), 1)), np.empty((len(data), 1))
    origin = 0
    while not mask[origin]:
        origin += 1
    for j in range(len(data)):
        row, power, n_usable = data[j], 0.0, 0.0
        level = row[origin]
        for t in range(len(mask)):  # makes a constant row exactly 0
            centred[t] = row[t] - level
        for i in range(len(bounds) - 1):
            part, weights, total, count = centred[bounds[i] : bounds[i + 1]], mask[bounds[i] : bounds[i + 1]], 0.0, 0.0
            for t in range(len(part)):
                total, count = total + weights[t] * part[t], count + weights[t]
            mean, n_usable = total / max(count, 1.0), n_usable + count
            for t in range(len(part)):
                part[t] = weights[t] * (part[t] - mean)
                power += part[t] * part[t]
            if i == 0:
                levels[j, 0] = level + mean
        scales[j, 0] = math.sqrt(power / n_usable)
        gain = 1 / scales[j, 0] if scales[j, 0] > 0 else 1.0
        for t in range(len(mask)):
            series[j, t] = gain * centred[t]
    return series, levels, scales


def _detrend_run(volumes: slice, data: NDArray, usable: NDArray[np.bool_], steps: list[int]) -> Run:
    """Regress out the drift and a level for each interval between `steps`, which are usable volumes."""
    mask, bounds = usable.astype(float), np.array([0, *steps, len(usable)])
    series, levels, scale = _standardise_rows(data, mask, bounds[[0, -1]])
    terms = _select_drift_terms(series)
    if len(terms) == 1 and not steps:
        return Run(volumes, series, usable, scale, terms, levels)
    means = np.add.reduceat(terms[1:] * mask, bounds[:-1], axis=1) / np.add.reduceat(mask, bounds[:-1])
    drifts = means.repeat(np.diff(bounds), axis=1)
    np.subtract(terms[1:], drifts, out=drifts)  # centring each interval replaces a regressor for each step
    drifts *= mask
    gram = drifts @ drifts.T + 1e-4 * np.eye(len(drifts))  # long gaps leave some terms undetermined
    weights = data @ drifts.T @ np.linalg.inv(gram) * (scale > 0)
    trend = weights @ terms[1:]
    series, levels, scale = _standardise_rows(np.subtract(data, trend, out=trend), mask, bounds)
    return Run(volumes, series, usable, scale, terms, np.hstack([levels, weights]))


def _clean_run(volumes: slice, data: NDArray, usable: NDArray[np.bool_]) -> Run:
    run = _detrend_run(volumes, data, usable, [])
    indices = np.flatnonzero(usable)
    artefact_mask, steps = find_artefacts(select_volumes(run.series, usable))
    if artefact_mask.any() and not artefact_mask.all():
        usable = usable.copy()
        usable[indices[artefact_mask]] = False
        run = _detrend_run(volumes, data, usable, indices[steps].tolist())
    return replace(run, series=normalise_tails(run.series, usable))


def join_runs(runs: list[Run], parts: list[NDArray[np.float32]], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Write each run's array in `parts` to its volumes of a zero array of `shape`. A part of that shape is shared."""
    if parts and parts[0].shape == shape:
        return parts[0]
    joined = np.zeros(shape, np.float32)
    for run, part in zip(runs, parts, strict=True):
        joined[:, run.volumes] = part
    return joined


@kernel(fastmath=True)
def _add_lagged_products(series: NDArray, usable: NDArray, sums: NDArray, pairs: NDArray) -> None:
    """For each lag, add the products of all rows to `sums`, and the number of usable pairs of volumes to `pairs`."""
    for j in range(len(series)):
        for lag in range(min(len(sums), len(usable))):
            later, total = series[j, lag:], np.float32(0)
            for t in range(len(later)):
                total += later[t] * series[j, t]
            sums[lag] += total
    for lag in range(len(sums)):
        for t in range(lag, len(usable)):
            pairs[lag] += usable[t] & usable[t - lag]


def compute_autocorrelation(parts: list[tuple[NDArray, NDArray[np.bool_]]], lags: int) -> NDArray[np.float64]:
    """Pool lags 0 to `lags` over regions and `parts`. A part is (series, mask), with series 0 where mask is False."""
    sums, pairs = np.zeros(lags + 1), np.zeros(lags + 1)
    for series, usable in parts:
        _add_lagged_products(series, usable, sums, pairs)
    covariance = sums / np.maximum(pairs, 1)
    return covariance / covariance[0] if covariance[0] > 0 else np.eye(1, lags + 1)[0]


def _fit_filters(correlation: NDArray[np.float64], n_values: int) -> NDArray[np.float32]:
    """Fit prediction-error filters of increasing order by Levinson's recursion, up to the last significant order."""
    filters = np.zeros((len(correlation), len(correlation)))
    weights, error, order = np.ones(1), 1 + NOISE_FLOOR, 0
    filters[0, 0] = error**-0.5
    for p in range(1, len(correlation)):
        reflection = -(weights @ correlation[p:0:-1]) / error
        if error * (1 - reflection**2) < NOISE_FLOOR:
            break
        weights = np.append(weights, 0)
        weights = weights + reflection * weights[::-1]
        error *= float(1 - reflection**2)
        filters[p, : p + 1] = weights / np.sqrt(error)
        if abs(reflection) > max(0.12, 3 / np.sqrt(n_values)):
            order = p
    return np.ascontiguousarray(filters[: order + 1, : order + 1], np.float32)


@kernel(fastmath=True)
def _apply_filter(series: NDArray, filters: NDArray) -> NDArray:
    """Whiten `series`. Input and output are regions x volumes."""
    order, n_volumes = len(filters) - 1, series.shape[1]
    filtered = np.zeros_like(series)
    for j in range(len(series)):
        for t in range(min(order, n_volumes)):
            for lag in range(t + 1):
                filtered[j, t] += filters[t, lag] * series[j, t - lag]
        target = filtered[j, order:]
        for lag in range(order + 1):
            source, weight = series[j, order - lag :], filters[order, lag]
            for t in range(len(target)):
                target[t] += weight * source[t]
    return filtered


@kernel(fastmath=True)
def _invert_filter(values: NDArray, filters: NDArray) -> NDArray:
    """Invert `_apply_filter`. Input and output are volumes x regions."""
    series = values.copy()
    for t in range(len(series)):
        order, current = min(t, len(filters) - 1), series[t]
        for lag in range(1, order + 1):
            previous, weight = series[t - lag], filters[order, lag]
            for j in range(len(current)):
                current[j] -= weight * previous[j]
        for j in range(len(current)):
            current[j] /= filters[order, 0]
    return series


def _fill_gaps(run: Run, filters: NDArray[np.float32]) -> None:
    """Impute the unusable volumes of `run`, which are 0, with the values that minimise the prediction error.

    A volume affects only the errors up to the filter's order later, so the normal equations are banded.
    """
    from scipy.linalg import solveh_banded

    order, n_volumes, missing = len(filters) - 1, len(run.usable), np.flatnonzero(~run.usable)
    lags = np.arange(order + 1)
    affected = missing[:, None] + lags
    responses = np.zeros((len(missing), 2 * order + 2))
    responses[:, lags] = filters[np.minimum(affected, order), lags] * (affected < n_volumes)
    bands = np.zeros((min(order + 1, len(missing)), len(missing)))
    for offset, band in enumerate(bands):
        count = len(missing) - offset
        distances = np.minimum(missing[offset:] - missing[:count], order + 1)
        earlier = np.take_along_axis(responses[:count], distances[:, None] + lags, axis=1)
        band[:count] = np.vecdot(earlier, responses[offset:, lags])
    errors = _apply_filter(run.series, filters).take(affected, axis=1, mode="clip")
    products = np.einsum("jml,ml->jm", errors, responses[:, lags])
    run.series[:, missing] = -solveh_banded(bands, products.T, lower=True, check_finite=False).T


def find_run_spans(usable: NDArray[np.bool_], runs: list[slice]) -> list[slice]:
    """Trim each of `runs` to its outermost usable volumes, and drop those that have none."""
    indices = (run.start + np.flatnonzero(usable[run]) for run in runs)
    return [slice(int(volumes[0]), int(volumes[-1]) + 1) for volumes in indices if len(volumes)]


def whiten(data: NDArray[np.float64], usable: NDArray[np.bool_], runs: list[slice]) -> Whitened:
    """Whiten regions x volumes with one filter for all regions, so that a shared signal stays shared."""
    spans = find_run_spans(usable, runs)
    clean_runs = [_clean_run(span, np.ascontiguousarray(data[:, span], float), usable[span]) for span in spans]
    n_usable = sum(int(run.usable.sum()) for run in clean_runs)
    parts = [(run.series, run.usable) for run in clean_runs]
    filters = _fit_filters(compute_autocorrelation(parts, min(MAX_ORDER, n_usable // 8)), len(data) * n_usable)
    still_usable = np.zeros(len(usable), bool)
    for clean_run in clean_runs:
        if not clean_run.usable.all():
            _fill_gaps(clean_run, filters)
        still_usable[clean_run.volumes] = clean_run.usable
    values = join_runs(clean_runs, [_apply_filter(run.series, filters) for run in clean_runs], data.shape)
    return Whitened(values, still_usable, clean_runs, filters)


def find_usable_volumes(scan: Scan) -> NDArray[np.bool_]:
    """Mask out censored volumes and, if motion is recorded, each volume above `MAX_MOTION` and its successor."""
    usable = ~scan.censored
    if scan.motion is not None:
        moved = scan.motion > MAX_MOTION
        usable &= ~(moved | np.r_[False, moved[:-1]])
    return usable


def whiten_scan(scan: Scan) -> Whitened:
    return whiten(scan.data, find_usable_volumes(scan), scan.runs)
