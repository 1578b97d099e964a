"""Correlations in sliding windows, and their clustering."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import find_spans
from boldtile.engine.algorithms.state_baselines import centroids
from boldtile.engine.algorithms.state_baselines.common import collect_fits
from boldtile.engine.stats.components import compute_principal_axes

MAX_CORRELATION = 0.9999
"""Keeps Fisher's z finite."""
TAPER_SIGMAS = 2.5
"""The Gaussian is truncated at this many standard deviations."""
MIN_EXEMPLARS_PER_STATE, MAX_EXEMPLARS_PER_STATE = 50, 100
MAX_COMPARED_STARTS = 3
"""Comparing a start with the best one takes a pass over all windows."""


def locate_windows(segments: NDArray, length: int, step: int) -> NDArray[np.int64]:
    """Return windows x (start, stop), each within one of `segments`.

    A segment of less than `length` volumes is one window if it has at least half as many, and otherwise has none.
    """
    windows = []
    for span in find_spans(segments):
        start, stop = span.start, span.stop
        if stop - start >= length:
            first = start + (stop - start - length) % step // 2
            windows += [(index, index + length) for index in range(first, stop - length + 1, step)]
        elif 2 * (stop - start) >= length:
            windows.append((start, stop))
    return np.array(windows, np.int64).reshape(-1, 2)


def compute_window_correlations(
    series: NDArray[np.float32], segments: NDArray, windows: NDArray, sigma: float = 0.0
) -> NDArray[np.float32]:
    """Return windows x pairs of regions: Fisher's z of the correlation, in the order of `np.triu_indices`.

    The weights are the window's rectangle convolved with a Gaussian of `sigma` volumes, and end with its segment.
    """
    volumes, n_regions, radius = np.ascontiguousarray(series.T), len(series), int(TAPER_SIGMAS * sigma)
    gaussian = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    pair_indices = np.ravel_multi_index(np.triu_indices(n_regions, 1), (n_regions, n_regions))
    window_segments = segments[windows[:, 0]]
    firsts = np.maximum(windows[:, 0] - radius, np.searchsorted(segments, window_segments))
    lasts = np.minimum(windows[:, 1] + radius, np.searchsorted(segments, window_segments, side="right"))
    lengths = set(np.diff(windows).ravel().tolist())
    tapers = {length: np.convolve(np.ones(length), gaussian).astype(np.float32) for length in lengths}
    features = np.empty((len(windows), len(pair_indices)), np.float32)
    for row, (start, stop), first, last in zip(features, windows.tolist(), firsts, lasts, strict=True):
        weights = tapers[stop - start][first - start + radius : last - start + radius]
        block = volumes[first:last] - volumes[first]  # exact zeros for a region that is constant in the window
        block -= weights @ block / weights.sum()
        block *= np.sqrt(weights)[:, None]
        block /= np.maximum(np.sqrt(np.einsum("ij,ij->j", block, block)), 1e-20)
        r = (block.T @ block).take(pair_indices, mode="clip").clip(-MAX_CORRELATION, MAX_CORRELATION)
        np.log((1 + r) / (1 - r), out=row)  # np.arctanh is vectorised only with AVX-512
        row *= 0.5
    return features


def select_exemplars(features: NDArray[np.float32], n_states: int) -> NDArray[np.int64]:
    """Return the windows at local maxima of the variance over pairs: thinned if many, and supplemented if few."""
    variances = np.vecdot(features, features) / features.shape[1] - features.mean(axis=1) ** 2
    padded = np.r_[-np.inf, variances, -np.inf]
    peaks = np.flatnonzero((variances > padded[:-2]) & (variances >= padded[2:]))
    if (missing_count := MIN_EXEMPLARS_PER_STATE * n_states - len(peaks)) > 0:
        return np.union1d(peaks, np.linspace(0, len(features) - 1, missing_count).round().astype(int))
    return peaks[:: -(-len(peaks) // (MAX_EXEMPLARS_PER_STATE * n_states))]


def cluster_windows(
    features: NDArray[np.float32],
    n_states: int,
    distance: centroids.Distance,
    starts: int,
    seed: int,
    is_timed_out: Callable[[], bool] = lambda: False,
) -> list[NDArray[np.int64]]:
    """Cluster the exemplars from `starts` random starts, then all windows from the best start's centres.

    Returns the labels of the windows, followed by their nearest centres in a sample of the other starts.
    """
    exemplars = points = features[select_exemplars(features, n_states)]
    if distance == "euclidean":  # the same distances, in no more coordinates than there are exemplars
        axes, energies = compute_principal_axes(exemplars - exemplars.mean(axis=0))
        points = axes * np.sqrt(energies)
    best, *others = collect_fits(centroids.iterate_kmeans(points, n_states, distance, starts, seed), is_timed_out)
    sample = [best, *others[:: max(1, -(-len(others) // MAX_COMPARED_STARTS))]]
    best_centres, *other_centres = (centroids.compute_centres(exemplars, fit.labels, distance) for fit in sample)
    other_labels = [centroids.find_nearest_centres(features, centres, distance)[0] for centres in other_centres]
    return [centroids.run_lloyd(features, best_centres, distance)[0], *other_labels]


def find_nearest_windows(windows: NDArray, segments: NDArray, runs: NDArray) -> NDArray[np.int64]:
    """Return, for each volume, the window with the nearest centre: in its segment, else in its run, else anywhere."""
    n_volumes = len(segments)
    positions = np.arange(n_volumes) + float(n_volumes) * (segments + float(segments[-1] + 2) * runs)
    centres = (positions[windows[:, 0]] + positions[windows[:, 1] - 1]) / 2
    return np.searchsorted((centres[:-1] + centres[1:]) / 2, positions)
