"""Varimax-rotated principal components at several counts, and their regions."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.stats.components import compute_principal_axes

MAX_COMPONENTS = 32
MAX_JACCARD = 0.5
"""A network whose regions overlap an earlier one's by more is a duplicate."""


def rotate_varimax(loadings: NDArray[np.float64], max_iterations: int = 200) -> NDArray[np.float64]:
    """Rotate `loadings` (regions x components) to maximise the variance of their squares."""
    rotated, objective = loadings, 0.0
    for _ in range(max_iterations):
        squares = rotated * rotated
        left, values, right = np.linalg.svd(loadings.T @ (rotated * (squares - squares.mean(axis=0))))
        rotated, previous, objective = loadings @ (left @ right), objective, values.sum()
        if objective <= previous * (1 + 1e-6):
            break
    return rotated


def select_component_counts(series: NDArray, energies: NDArray[np.float64]) -> list[int]:
    """Return up to three counts, largest first: Kaiser's, the Marchenko-Pastur count, and their geometric mean.

    The first counts the eigenvalues of the correlation matrix above 1. The second counts those above the largest that
    independent regions with the same autocorrelation would give. A small network separates only at a high count, where
    a large one may be split.
    """
    n_regions, n_volumes = series.shape
    eigenvalues = energies / n_volumes
    squared_autocorrelation = float(np.einsum("ij,ij", series[:, 1:], series[:, :-1]) / series.size) ** 2
    effective_volumes = n_volumes * (1 - squared_autocorrelation) / (1 + squared_autocorrelation)
    thresholds = 1, (1 + np.sqrt(n_regions / effective_volumes)) ** 2
    high, low = (np.clip(np.count_nonzero(eigenvalues > threshold), 2, MAX_COMPONENTS) for threshold in thresholds)
    return list(dict.fromkeys(min(round(count), len(energies)) for count in np.geomspace(high, low, 3)))


def find_networks(series: NDArray, n_components: int | None, min_loading: float, min_rows: int) -> NDArray[np.bool_]:
    """Return networks x regions of the standardised `series`: by descending count, then by explained variance."""
    networks = np.zeros((0, len(series)), bool)
    if not series.any():
        return networks
    axes, energies = compute_principal_axes(series, n_components or MAX_COMPONENTS)
    counts = [n_components] if n_components else select_component_counts(series, energies)
    # Unit axes (exponent 0) separate small networks, and the usual loadings (exponent 0.5) keep large ones whole.
    exponents = np.linspace(0, 0.5, len(counts)).tolist() if len(counts) > 1 else [0.25]
    for count, exponent in zip(counts, exponents, strict=True):
        loadings = rotate_varimax((axes * energies**exponent)[:, :count]).T
        explained = ((loadings @ axes) ** 2 @ energies) / (loadings**2).sum(axis=1)
        for loading in loadings[np.argsort(-explained, kind="stable")]:
            relative = loading / loading[np.abs(loading).argmax()]
            for mask in (relative >= min_loading, relative <= -min_loading):
                is_duplicate = (networks & mask).sum(axis=1) > MAX_JACCARD * (networks | mask).sum(axis=1)
                if mask.sum() >= min_rows and not is_duplicate.any():
                    networks = np.vstack([networks, mask])
    return networks
