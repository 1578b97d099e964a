"""Simulated scans with known ground truth, from the shared `tools/planted.py`, and real scans."""

import runpy
import zipfile
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters, Scan
from tests.support.inputs import SHARED, load_study_scan

FIRST_SEED = 1000
"""Reported figures use seeds from here on, and the connectivity of the study's scans 5 to 14.
Lower seeds take scans 1 to 4 and are for tuning."""
TR = 2.0
BAND = (0.01, 0.1)

Truth = list[dict[str, list[int]]]


@cache
def _load_simulator() -> dict[str, Any]:
    return runpy.run_path(str(SHARED / "tools/planted.py"))


_load_study_scan = cache(load_study_scan)


def simulate_planted(
    seed: int, strength: float, connected: bool, size: tuple[int, int] = (200, 300), episodes: int = 5
) -> tuple[NDArray[np.float64], Truth]:
    """Simulate regions x volumes, on independent noise or, if `connected`, noise with a real scan's connectivity."""
    real = _load_study_scan(f"sub{5 + seed % 10 if seed >= FIRST_SEED else 1 + seed % 4}") if connected else None
    return _load_simulator()["make"](seed, strength, episodes, *size, real)


def make_additive(data: NDArray[np.float64], truth: Truth, strength: float) -> NDArray[np.float64]:
    """Rescale planted episodes so that their signals add to the full background: same correlation, higher variance."""
    data = data.copy()
    for episode in truth:
        data[np.ix_(episode["rows"], episode["columns"])] /= np.sqrt(1 - strength)
    return data


def compute_overlaps(truth: Truth, biclusters: Biclusters) -> NDArray[np.float64]:
    """Compute the cell Jaccard index of each episode in `truth` with each of `biclusters`."""
    blocks = [
        {"rows": biclusters.get_rows(k).tolist(), "columns": biclusters.get_columns(k).tolist()}
        for k in range(len(biclusters))
    ]
    return np.array([[_load_simulator()["jaccard"](true, block) for block in blocks] for true in truth])


def compute_top_recovery(truth: Truth, biclusters: Biclusters) -> float:
    """Average, over `truth`, the best overlap among the first ten `biclusters`."""
    return float(compute_overlaps(truth, biclusters.take(slice(10))).max(axis=1, initial=0).mean())


def apply_band_pass(data: NDArray, rng: np.random.Generator | None = None) -> NDArray:
    """Filter as nilearn does: Butterworth of order 5, forwards and backwards."""
    from scipy.signal import butter, sosfiltfilt

    return sosfiltfilt(butter(5, BAND, "band", fs=1 / TR, output="sos"), data)


def add_drift(data: NDArray, rng: np.random.Generator) -> NDArray:
    """Add a line, a parabola and a slow wave, with random weights of about 1 SD per region."""
    time = np.linspace(-1, 1, data.shape[1])
    shapes = np.array([time, time**2, np.sin(np.pi * (rng.uniform(1, 2) * time + rng.uniform(0, 2)))])
    return data + rng.standard_normal((len(data), 3)) @ (shapes / shapes.std(axis=1, keepdims=True))


def add_spikes(data: NDArray, rng: np.random.Generator) -> NDArray:
    """Add a spike of 2 to 6 SD on average to two volumes, with a random weight per region."""
    data = data.copy()
    for volume in rng.choice(data.shape[1], 2, replace=False):
        data[:, volume] += rng.choice([-1, 1]) * rng.uniform(2, 6) * rng.uniform(0.5, 1.5, len(data))
    return data


def add_heavy_tails(data: NDArray, rng: np.random.Generator) -> NDArray:
    """Make each cell Student's t with 3 degrees of freedom."""
    return data / np.sqrt(rng.chisquare(3, data.shape) / 3)


def add_heavy_tailed_volumes(data: NDArray, rng: np.random.Generator) -> NDArray:
    """Make each volume multivariate t with 4 degrees of freedom: one random scale for all regions."""
    return data / np.sqrt(rng.chisquare(4, data.shape[1]) / 4)


def add_movement(data: NDArray, rng: np.random.Generator) -> NDArray:
    """Displace a third of the regions by about 4 SD for 2 to 5 volumes, followed by a level step."""
    data, length = data.copy(), rng.integers(2, 6)
    start = rng.integers(0, data.shape[1] - length)
    pattern = rng.standard_normal(len(data)) * (rng.random(len(data)) < 1 / 3)
    data[:, start : start + length] += np.outer(pattern, rng.choice([-1, 1], length) * rng.uniform(3, 5, length))
    data[:, start + length :] += pattern[:, None] * rng.uniform(0, 2)
    return data


def add_amplitude_drop(data: NDArray, rng: np.random.Generator, fraction: float = 1.0) -> NDArray:
    """Scale a `fraction` of the regions to 60% to 85% of their amplitude for 20 to 60 volumes."""
    data, length = data.copy(), rng.integers(20, 61)
    start = rng.integers(0, data.shape[1] - length)
    data[rng.random(len(data)) < fraction, start : start + length] *= rng.uniform(0.6, 0.85)
    return data


ARTEFACTS: dict[str, Callable[[NDArray, np.random.Generator], NDArray]] = {
    "band-passed": apply_band_pass,
    "drift": add_drift,
    "spikes": add_spikes,
    "heavy-tails": add_heavy_tails,
    "heavy-volumes": add_heavy_tailed_volumes,
    "movement": add_movement,
}
NOISE_KINDS = ("independent", "connected", *ARTEFACTS)


def simulate_noise(kind: str, seed: int, size: tuple[int, int] = (100, 200)) -> Scan:
    """Simulate a scan with no episode. Each `kind` uses its own random numbers."""
    seed += 100_000 * NOISE_KINDS.index(kind) * (seed >= FIRST_SEED)
    data, _ = simulate_planted(seed, 0, kind != "independent", size, episodes=0)
    return Scan.from_array(ARTEFACTS[kind](data, np.random.default_rng([seed, 1])) if kind in ARTEFACTS else data)


@cache
def load_multitask() -> dict[str, Scan]:
    """Load the 14 subjects of Gonzalez-Castillo et al. 2015, without their events."""
    with zipfile.ZipFile(SHARED / "data/task/multitask/multitask_subjects.zip") as archive:
        tables = {name: np.loadtxt(archive.open(name)) for name in sorted(archive.namelist()) if name.endswith("netts")}
    return {name.split("/")[-1][:5]: Scan.from_array(table, tr=1.5) for name, table in tables.items()}


def load_memory_mask() -> NDArray[np.bool_]:
    """Return a mask of the volumes of a multitask scan that lie in a working-memory block."""
    events = np.genfromtxt(SHARED / "data/task/multitask/events.tsv", names=True, dtype=None, encoding="utf-8")
    blocks, times = events[events["trial_type"] == "memory"], 1.5 * np.arange(1017)[:, None]
    return ((times >= blocks["onset"]) & (times < blocks["onset"] + blocks["duration"])).any(axis=1)
