"""Seeded input data for benchmarks and tests."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.storage import atomic_files


def make_planted_series(seed: int = 0, regions: int = 30, volumes: int = 120) -> NDArray[np.float64]:
    """Return AR(1) noise whose first fifth of the regions are correlated during the second quarter of the volumes."""
    data = simulate_ar1(regions + 1, volumes, seed)
    cells = np.s_[: regions // 5, volumes // 4 : volumes // 2]
    data[cells] = 0.35 * data[cells] + 0.95 * data[-1, cells[1]]
    return data[:-1].round(5)


def encode_table(data: NDArray[np.float64]) -> bytes:
    """Encode `data` (regions x volumes) as a TSV with a header of region names."""
    return atomic_files.to_tsv([f"area{index}" for index in range(len(data))], data.T.tolist())


def write_table(path: Path, seed: int = 0, regions: int = 30, volumes: int = 120) -> Path:
    path.write_bytes(encode_table(make_planted_series(seed, regions, volumes)))
    return path


SHARED = Path(os.environ.get("BOLDTILE_SHARED") or Path(__file__).resolve().parents[3] / "shared")
"""Public scans and reference outputs, which are not part of the repository."""


def simulate_ar1(rows: int = 1000, volumes: int = 1200, seed: int = 0) -> NDArray[np.float64]:
    """Return independent AR(1) series with coefficient 0.6 and unit variance."""
    noise = np.random.default_rng(seed).standard_normal((rows, volumes))
    for t in range(1, volumes):
        noise[:, t] = 0.6 * noise[:, t - 1] + 0.8 * noise[:, t]
    return noise


def load_study_scan(name: str) -> NDArray[np.float64]:
    """Load a scan of the 2022 study as regions x volumes: `sub1` is real, `aod_subject_001` simulated."""
    is_real = name.startswith("sub")
    path = SHARED / "data/study" / ("real" if is_real else "simulated") / f"{name}.csv"
    values = np.loadtxt(path, delimiter=",", skiprows=1, dtype=str)[:, 1:].astype(float)
    return np.ascontiguousarray(values.T if is_real else values)


def simulate_state_series(
    labels: NDArray[np.integer], strength: float, tr: float = 2.0, seed: int = 0, regions: int = 100
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return regions x volumes with steady connectivity and the states in `labels`, and states x regions.

    In each state, its own 15% of the regions share the fraction `strength` of their variance.
    """
    rng, n_states = np.random.default_rng([seed, 17]), labels.max() + 1
    data = 0.35 * rng.standard_normal((regions, 6)) @ rng.standard_normal((6, len(labels)))
    data += rng.standard_normal(data.shape)
    data /= data.std(axis=1, keepdims=True)
    members = rng.permutation(regions) // round(0.15 * regions) == np.arange(n_states)[:, None]
    is_planted = members[labels].T
    data = np.where(
        is_planted, np.sqrt(1 - strength) * data + np.sqrt(strength) * rng.standard_normal(len(labels)), data
    )
    for t in range(1, len(labels)):
        data[:, t] += np.exp(-tr / 2.5) * data[:, t - 1]
    return data, members
