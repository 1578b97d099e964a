"""Scans with planted biclusters of the classic pattern types, for evaluating algorithms against ground truth."""

from collections.abc import Iterator
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters, Scan, Step
from boldtile.engine.core.parameters import Parameters, make_field
from boldtile.engine.datasets import oddball
from boldtile.engine.datasets.episodes import inject_episodes, make_ar1_noise, standardise_rows

N_PLANTED = 3
AMPLITUDE = 2.5
"""The amplitude of the classic patterns, in standard deviations of the background."""


class Simulation(Parameters):
    pattern: Literal["episode", "constant", "shifting", "scaling"] = make_field(
        "episode",
        "Pattern",
        "Constant: one raised level. Shifting: one course plus an offset a region. Scaling: one course times a gain "
        "a region. Episode: a shared course that is no louder than the rest of the scan.",
    )
    scattered: bool = make_field(
        False, "Scattered in time", "Plant on scattered volumes, which the contiguous algorithms cannot follow."
    )
    background: Literal["noise", "oddball"] = make_field(
        "noise", "Background", "Independent smooth noise, or the sources of an auditory oddball task, plus noise."
    )
    regions: int = make_field(100, "Regions", "Of each scan.", low=30, high=1000, advanced=True)
    volumes: int = make_field(150, "Volumes", "Of each scan.", low=80, high=2000, advanced=True)
    max_noise: float = make_field(1.5, "Highest noise", "The noise in a pattern, relative to it.", low=0.05, high=10)
    levels: int = make_field(4, "Noise levels", "Evenly spaced up to the highest.", low=1, high=10)
    repeats: int = make_field(3, "Scans a level", "More give narrower intervals.", low=1, high=20)


def _draw_biclusters(settings: Simulation, rng: np.random.Generator) -> Biclusters:
    """Draw biclusters with a sixth of the regions each, disjoint, and a sixth of the volumes."""
    height, width = settings.regions // 6, settings.volumes // 6
    rows = np.sort(rng.permutation(settings.regions)[: N_PLANTED * height].reshape(N_PLANTED, height))
    columns = [
        np.sort(rng.choice(settings.volumes, width, replace=False))
        if settings.scattered
        else rng.integers(settings.volumes - width + 1) + np.arange(width)
        for _ in rows
    ]
    return Biclusters.from_lists(list(rows), columns)


def _make_block(pattern: str, shape: tuple[int, int], rng: np.random.Generator) -> NDArray[np.float64]:
    course, per_region = make_ar1_noise(rng, (1, shape[1])), rng.uniform(-0.5, 0.5, (shape[0], 1))
    return {"constant": np.ones(shape), "shifting": course + per_region, "scaling": course * (1 + per_region)}[pattern]


def simulate_scan(settings: Simulation, noise: float, rng: np.random.Generator) -> tuple[Scan, Biclusters]:
    data, scan_fields, pattern = make_ar1_noise(rng, (settings.regions, settings.volumes)), {}, settings.pattern
    steps = [Step(f"{N_PLANTED} {pattern} patterns were planted in simulated noise, at a noise level of {noise:g}.")]
    if settings.background == "oddball":
        task = oddball.simulate_oddball(rng, settings.volumes)
        data = standardise_rows(data + standardise_rows(task.courses)[np.arange(settings.regions) % len(task.courses)])
        scan_fields["events"], steps = task.events, [oddball.STEP, *steps]
    truth = _draw_biclusters(settings, rng)
    if pattern == "episode":
        data = inject_episodes(data, truth, 1 / (1 + noise**2), rng)
    else:
        for k in range(N_PLANTED):
            cells = np.ix_(truth.get_rows(k), truth.get_columns(k))
            block = _make_block(pattern, data[cells].shape, rng)
            data[cells] = AMPLITUDE * (block + noise * data[cells]) / np.sqrt(1 + noise**2)
    name = f"Simulated {pattern} patterns, noise {noise:g}"
    return Scan.from_array(data, name, tr=oddball.TR, steps=tuple(steps), **scan_fields), truth


def simulate_scans(settings: Simulation, seed: int) -> Iterator[tuple[Scan, Biclusters, float]]:
    """Yield each scan, its planted biclusters and its noise level."""
    for level, repeat in product(range(1, settings.levels + 1), range(settings.repeats)):
        noise = round(settings.max_noise * level / settings.levels, 3)
        yield *simulate_scan(settings, noise, np.random.default_rng([seed, level, repeat])), noise
