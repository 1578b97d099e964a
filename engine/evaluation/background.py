"""The background model of a scan: its steady connectivity, as a few factors plus independent noise per region."""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.bursts import suppress_burst
from boldtile.engine.evaluation.normalisation import (
    compute_running_mean,
    normalise_rows,
    normalise_tails,
    orthonormalise_columns,
    select_volumes,
)
from boldtile.engine.evaluation.whitening import (
    Whitened,
    compute_autocorrelation,
    find_run_spans,
    find_usable_volumes,
    join_runs,
    whiten,
)

MAX_FACTORS = 48
MIN_NOISE = 0.03
"""The minimum fraction of a region's variance that the other regions do not predict."""
MIN_EDGE_RATIO = 1.25
"""The minimum ratio of a factor's variance to the largest noise eigenvalue. Weaker factors are often episodes."""
SAMPLES_PER_FACTOR = 12
"""More factors would absorb episodes. Short scans still get up to 18, or their connectivity would be unmodelled."""
MAX_BURSTS = 8
VARIANCE_SPAN = 61
"""The number of surrounding volumes over which the local variance is estimated."""


class Background(NamedTuple):
    """A scan's whitened values with a model of them. The precision is `diag(weights) - basis @ basis.T`."""

    values: NDArray[np.float32]
    """Regions x volumes with unit variance; 0 in volumes that are not usable."""
    residuals: NDArray[np.float32]
    """The precision matrix times `values`: the part that the other regions do not predict."""
    weights: NDArray[np.float32]
    """The reciprocal of each region's noise variance."""
    basis: NDArray[np.float32]
    """Regions x factors."""
    loadings: NDArray[np.float32]
    """Regions x factors. The covariance is `diag(1 / weights) + loadings @ loadings.T`."""
    volume_weights: NDArray[np.float32]
    """0 for a volume that is not usable, and under 1 if autocorrelation remains after whitening."""
    series: NDArray[np.float32]
    """Regions x volumes before whitening, with unit variance in each run."""


@lru_cache(maxsize=8)
def _make_random_start(n_volumes: int, count: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((n_volumes, count), np.float32)


def _count_factors(variances: NDArray, total: float, n_regions: int, n_samples: float) -> tuple[int, float]:
    """Count the leading `variances` above the Marchenko-Pastur edge of the rest; also return the rest's noise level."""
    n_removed = np.arange(len(variances) + 1)
    remaining = np.maximum(total - np.cumulative_sum(variances, dtype=float, include_initial=True), 1e-6)
    noise = remaining * n_samples / ((n_regions - n_removed) * (n_samples - n_removed))
    edge = noise * (np.sqrt(n_regions - n_removed) + np.sqrt(n_samples - n_removed)) ** 2 / n_samples
    count = int(np.argmin(np.append(variances > MIN_EDGE_RATIO * edge[1:], False)))
    return count, float(noise[count])


def fit_factors(values: NDArray[np.float32], n_samples: float) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Fit loadings (regions x factors) and noise variances by subspace iteration on noise-weighted rows."""
    n_regions, n_volumes = values.shape
    max_factors = int(min(MAX_FACTORS, n_regions // 3, max(n_samples / SAMPLES_PER_FACTOR, min(n_samples / 3, 18))))
    loadings, noise = np.zeros((n_regions, 0), np.float32), np.ones(n_regions, np.float32)
    if not max_factors:
        return loadings, noise
    powers = np.vecdot(values, values)[:, None]
    scales = 1 / np.sqrt(np.maximum(powers, np.float32(1e-12)))  # applied to the maps, which are smaller than `values`
    unit_maps = scales * (values @ _make_random_start(n_volumes, max_factors))
    unit_maps = scales * (values @ (values.T @ (scales * unit_maps)))
    for _ in range(3):
        noise_sd = np.sqrt(noise)[:, None]
        weights = scales / noise_sd
        maps = weights * (values @ orthonormalise_columns(values.T @ (weights * unit_maps / noise_sd)))
        variances, rotation = np.linalg.eigh(maps.T @ maps)
        variances, rotation = variances[::-1], np.ascontiguousarray(rotation[:, ::-1])
        count, level = _count_factors(variances, float(np.vdot(powers, weights**2)), n_regions, n_samples)
        if not count:
            return loadings[:, :0], np.ones(n_regions, np.float32)
        unit_maps = maps @ rotation * noise_sd
        explained = unit_maps[:, :count]
        loadings = explained * np.sqrt(np.maximum(1 - level / variances[:count], 0))
        dof_fraction = (1 - count / n_samples) * (1 - count / n_regions)
        unexplained = 1 - np.einsum("jk,jk->j", explained, explained)
        noise = np.clip(unexplained / dof_fraction, MIN_NOISE, 1).astype(np.float32)
    return loadings.astype(np.float32), noise


def _fit_steady_factors(values: NDArray[np.float32], volume_weights: NDArray) -> tuple[NDArray, NDArray]:
    """Run `fit_factors` with bursts attenuated. A region that takes part in a burst has less than unit variance."""
    burst_free, n_samples = select_volumes(values, volume_weights > 0), float(volume_weights.sum())
    loadings, noise = fit_factors(burst_free, n_samples)
    variance = np.ones(len(values), np.float32)
    for _ in range(MAX_BURSTS):
        attenuated = suppress_burst(burst_free, loadings / (noise * np.sqrt(variance))[:, None], n_samples)
        if attenuated is None:
            break
        burst_free, n_volumes = attenuated, attenuated.shape[1]
        variance = np.vecdot(burst_free, burst_free).clip(MIN_NOISE * n_volumes) / n_volumes
        loadings, noise = fit_factors(burst_free, n_samples)
    return loadings * np.sqrt(variance)[:, None], noise * variance


def _compute_gains(energies: NDArray[np.float32], usable: NDArray[np.bool_], n_regions: int) -> NDArray[np.float32]:
    """Compute gains that equalise each volume's energy with its neighbours', where it varies beyond sampling noise."""
    log_energy, count = np.log(energies + 5) * usable, max(int(usable.sum()), 1)
    log_energy -= usable * log_energy.sum() / count
    trend = usable * compute_running_mean(log_energy, usable, VARIANCE_SPAN)
    variance = (log_energy - trend) @ (log_energy - trend) / count
    log_energy -= trend * max(1 - 4 * variance / VARIANCE_SPAN / (trend @ trend / count + 1e-9), 0)
    return np.exp(-0.5 * log_energy * max(1 - 4 / (n_regions * variance + 1e-9), 0)).astype(np.float32)


def _estimate_leakage(values: NDArray, residuals: NDArray, energies: NDArray) -> float:
    """Estimate the excess variance of lag-1 correlations: whitening leaks a high-energy volume into the next."""
    scales = np.sqrt(energies[1:] * energies[:-1])
    correlations = np.einsum("jt,jt->t", values[:, 1:], residuals[:, :-1])[scales > 0] / scales[scales > 0]
    return max(float(correlations.var()) - 1.3 / len(values), 0.0) if len(correlations) else 0.0


def fit_background(whitened: Whitened) -> Background:
    """Fit the model, scaling each volume to its neighbours' energy so that a single outlier is not an episode."""
    usable, n_usable = whitened.usable, max(int(whitened.usable.sum()), 1)
    values = whitened.values if usable.all() else whitened.values * usable
    values = normalise_tails(normalise_rows(values, n_usable), usable)
    correlation = compute_autocorrelation([(values, usable)], min(6, n_usable // 8))
    volume_weights = (usable / (2 * correlation @ correlation - 1)).astype(np.float32)
    loadings, noise = _fit_steady_factors(values, volume_weights)
    weights = np.reciprocal(noise)
    padding = np.zeros((len(values), -loadings.shape[1] % 4), np.float32)  # kernels take four factors at a time
    loadings = np.concatenate([loadings, padding], axis=1)
    weighted = loadings * weights[:, None]
    inner = np.eye(loadings.shape[1]) + loadings.T.astype(float) @ weighted
    basis = np.ascontiguousarray(weighted @ np.linalg.inv(np.linalg.cholesky(inner)).T, np.float32)
    residuals = weights[:, None] * values
    if basis.size:
        residuals -= basis @ (basis.T @ values)
    energies = np.maximum(np.einsum("jt,jt->t", values, residuals), 0)
    gain = _compute_gains(energies, volume_weights > 0, len(values))
    volume_weights /= 1 + 4 * _estimate_leakage(values, residuals, energies)
    if (gain != 1).any():
        values *= gain
        residuals *= gain
    series = join_runs(whitened.runs, [run.series for run in whitened.runs], values.shape)
    return Background(values, residuals, weights, basis, np.ascontiguousarray(loadings), volume_weights, series)


_cache = threading.local()


def _is_cached(data: NDArray, usable: NDArray[np.bool_], key: tuple) -> bool:
    """Compare the usable volumes with the cached ones. The first row alone rejects most other scans."""
    return getattr(_cache, "key", None) == key and all(
        (data[rows] == _cache.data[rows]).all(axis=0)[usable].all() for rows in (slice(1), slice(None))
    )


def prepare_background(data: NDArray, usable: NDArray[np.bool_], runs: list[slice]) -> tuple[Whitened, Background]:
    """Whiten and model `data`. Each thread caches its last result, which a search and its scoring both request."""
    key = data.shape, usable.tobytes(), find_run_spans(usable, runs)
    if not _is_cached(data, usable, key):
        whitened = whiten(data, usable, runs)
        _cache.result, _cache.data, _cache.key = (whitened, fit_background(whitened)), data.copy(), key
    return _cache.result


def get_background(scan: Scan) -> Background:
    return prepare_background(scan.data, find_usable_volumes(scan), scan.runs)[1]


def drop_factors(background: Background) -> Background:
    """Return `background` with the same values and no factors: the model of independent regions."""
    values, n_regions = background.values, len(background.values)
    weights, no_factors = np.ones(n_regions, np.float32), np.zeros((n_regions, 0), np.float32)
    return background._replace(residuals=values, weights=weights, basis=no_factors, loadings=no_factors)
