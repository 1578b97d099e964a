"""Simulated data with a known answer. Nothing is downloaded."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boldtile._arguments import to_builtin, to_seed
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.datasets import cohort, example, group, patterns

__all__ = ["make_biclusters", "make_example_cohort", "make_example_group", "make_example_scan"]


def _check_noise(noise: float) -> None:
    if not 0 <= noise < np.inf:
        raise InputError(f"noise must be a finite number from 0 up, not {noise!r}.")


def make_example_scan(*, noise: float = example.DEFAULT_NOISE, random_state: Any = 0) -> Scan:
    """Simulate the dashboard's example: an auditory oddball task on the AAL atlas, with three planted episodes.

    Parameters
    ----------
    noise : float, optional
        The standard deviation of each region's independent noise, relative to that of its source.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    Scan
    """
    _check_noise(noise)
    return example.make_example_scan(noise, to_seed(random_state))


def make_biclusters(
    shape: tuple[int, int] = (100, 150), *, pattern: str = "episode", noise: float = 0.5, random_state: Any = 0
) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_]]:
    """Plant three biclusters in autocorrelated noise. The outputs are those of `sklearn.datasets.make_biclusters`.

    Parameters
    ----------
    shape : (int, int), default=(100, 150)
        The number of regions, from 30 to 1,000, and of volumes, from 80 to 2,000.
    pattern : {"episode", "constant", "shifting", "scaling"}, default="episode"
        What the cells of a bicluster share.
    noise : float, default=0.5
        The standard deviation of the noise within a bicluster, relative to its pattern.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    X : ndarray of shape (n_regions, n_volumes)
        The data.
    rows : boolean ndarray of shape (3, n_regions)
        The regions of each bicluster.
    columns : boolean ndarray of shape (3, n_volumes)
        The volumes of each bicluster.
    """
    _check_noise(noise)
    settings = patterns.Simulation.resolve(to_builtin({"pattern": pattern, "regions": shape[0], "volumes": shape[1]}))
    scan, truth = patterns.simulate_scan(settings, noise, np.random.default_rng(to_seed(random_state)))
    return scan.data, *truth.to_masks(*shape)


def make_example_group(*, random_state: Any = 0) -> tuple[list[Scan], pd.DataFrame]:
    """Simulate scans on the AAL atlas that share a task module, and a second module mainly in the cases.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    scans : list of Scan
        One per subject.
    participants : DataFrame
        With the columns `participant_id`, `group`, `score` and `age`.
    """
    scans, table = group.make_example_group(to_seed(random_state))
    return scans, pd.DataFrame(table.columns).astype({"score": int, "age": int})


def make_example_cohort(*, subtypes: bool = True) -> tuple[list[Scan], pd.DataFrame]:
    """Simulate the scans of patients and controls on the AAL atlas.

    Parameters
    ----------
    subtypes : bool, default=True
        Whether the patients form three subtypes, or differ only by degree.

    Returns
    -------
    scans : list of Scan
        One per subject.
    participants : DataFrame
        With the columns `participant_id`, `group`, `true_subtype`, `symptoms`, `site`, `motion`, `age` and `sex`.
    """
    name = "subtypes" if subtypes else "none"
    (truth, scans), simulated = cohort.make_example_scans(name), cohort.make_example_cohort(name)
    columns = {
        "participant_id": simulated.ids,
        "group": np.where(simulated.controls, "control", "patient"),
        "true_subtype": pd.array([*(truth + 1), *[None] * cohort.N_CONTROLS], "Int64"),
    }
    return list(scans), pd.DataFrame(columns | {v.column: v.to_cells() for v in simulated.variables.values()})
