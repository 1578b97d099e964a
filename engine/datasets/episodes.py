"""Planting episodes at known rows and columns of any matrix."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters


def standardise_rows(data: NDArray) -> NDArray[np.float64]:
    """Scale each row to mean 0 and, unless it is constant, standard deviation 1."""
    std = data.std(axis=-1, keepdims=True)
    return (data - data.mean(axis=-1, keepdims=True)) / np.where(std > 0, std, 1)


def make_ar1_noise(
    rng: np.random.Generator, shape: tuple[int, int], autocorrelation: float = 0.4
) -> NDArray[np.float64]:
    """Return standardised AR(1) rows with the lag-1 coefficient `autocorrelation`."""
    noise = rng.standard_normal(shape)
    for t in range(1, shape[1]):
        noise[:, t] = autocorrelation * noise[:, t - 1] + np.sqrt(1 - autocorrelation**2) * noise[:, t]
    return standardise_rows(noise)


def inject_episodes(
    data: NDArray, episodes: Biclusters, strength: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return a copy of `data` (regions x volumes) in which each episode's regions share a signal during its volumes.

    The signal replaces the fraction `strength` (0 to 1) of their variance, so the total variance is unchanged.
    """
    planted = np.array(data, np.float64)
    mean, std = planted.mean(axis=1, keepdims=True), planted.std(axis=1, keepdims=True)
    for k in range(len(episodes)):
        rows, columns = episodes.get_rows(k), episodes.get_columns(k)
        cells = rows[:, None], columns + episodes.get_lags(k)[:, None]
        shared = episodes.get_signs(k)[:, None] * std[rows] * make_ar1_noise(rng, (1, len(columns)))
        planted[cells] = mean[rows] + np.sqrt(1 - strength) * (planted[cells] - mean[rows]) + np.sqrt(strength) * shared
    return planted
