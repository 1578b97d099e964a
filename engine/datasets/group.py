"""Groups of scans with known modules, and the example group on the default atlas."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters, Event, Note, Scan, Step
from boldtile.engine.core.simulation_labels import SIMULATED_PREFIX
from boldtile.engine.datasets.episodes import inject_episodes, make_ar1_noise, standardise_rows
from boldtile.engine.datasets.example import match_regions
from boldtile.engine.io.atlases.registry import load_default_atlas
from boldtile.engine.io.participants import Participants

N_SUBJECTS, N_VOLUMES, TR = 24, 160, 2.0
STRENGTH = 0.75
CORES = {
    "frontoparietal": "Frontal_Mid_(2_)?[LR]|Frontal_Inf_(Oper|Tri)|Parietal_(Inf|Sup)|SupraMarginal|Precentral",
    "temporal": "Temporal_(Sup|Mid|Inf|Pole)|Hippocampus|ParaHippocampal",
}
"""Regular expressions for the start of the region names."""
EVENTS = (Event(0, 80, "rest"), Event(80, 70, "memory"), Event(150, 170, "rest"))
STEP = Step(
    f"{SIMULATED_PREFIX} {N_SUBJECTS} scans with one steady connectivity. Episodes were planted on a "
    "frontoparietal core during the memory block in most scans, on a temporal core at a time of their own in most "
    "cases and few controls, and on random regions in all."
)


def make_correlated_noise(rng: np.random.Generator, loadings: NDArray, n_volumes: int) -> NDArray[np.float64]:
    """Return stationary series with the connectivity of `loadings` (regions x factors), plus noise of variance 1."""
    factors = make_ar1_noise(rng, (loadings.shape[1], n_volumes))
    return standardise_rows(loadings @ factors + make_ar1_noise(rng, (len(loadings), n_volumes)))


def perturb_core(rng: np.random.Generator, core: Sequence[int], n_regions: int) -> NDArray[np.intp]:
    """Return one subject's variant of `core`: about a tenth is dropped, and up to three other regions are added."""
    return np.union1d(np.asarray(core)[rng.random(len(core)) > 0.1], rng.choice(n_regions, rng.integers(4)))


def find_example_cores() -> dict[str, list[int]]:
    return {name: match_regions(load_default_atlas().regions, pattern) for name, pattern in CORES.items()}


def make_example_group(seed: int = 0) -> tuple[list[Scan], Participants]:
    """Every second subject is a case. The score increases with the length of the temporal episode."""
    atlas, rng = load_default_atlas(), np.random.default_rng(seed)
    (task_core, case_core), n_regions = find_example_cores().values(), len(atlas.regions)
    lobes = np.unique([region.group for region in atlas.regions], return_inverse=True)[1]
    loadings = np.column_stack([0.7 * np.eye(lobes.max() + 1)[lobes], rng.normal(0, 0.3, (n_regions, 4))])
    scans, records = [], []
    notes = (Note("Simulated, not a person: one scan of the example group."),)
    make_scan = partial(Scan.from_array, regions=atlas.regions, tr=TR, atlas=atlas, events=EVENTS, notes=notes)
    for number in range(N_SUBJECTS):
        is_case, length = number % 2 == 0, int(rng.integers(20, 44))
        episodes: list[tuple] = [(np.sort(rng.choice(n_regions, 10, replace=False)), rng.integers(12), 24)]
        if number % 12 not in (4, 9):
            episodes.append((perturb_core(rng, task_core, n_regions), rng.integers(42, 48), rng.integers(24, 32)))
        if has_case_core := is_case != (number in (8, 15)):
            episodes.append((perturb_core(rng, case_core, n_regions), rng.integers(80, N_VOLUMES - length), length))
        planted = Biclusters.from_lists([e[0] for e in episodes], [range(e[1], e[1] + e[2]) for e in episodes])
        subject = f"sub-{number + 1:02}"
        data = inject_episodes(make_correlated_noise(rng, loadings, N_VOLUMES), planted, STRENGTH, rng)
        motion = rng.gamma(4, rng.uniform(0.015, 0.03), N_VOLUMES)
        scans.append(make_scan(data, f"Simulated {subject}", motion=motion, steps=(STEP,)))
        score = 20 + 0.6 * length * has_case_core + rng.normal(0, 6)
        records.append((subject, "case" if is_case else "control", f"{score:.0f}", str(rng.integers(20, 60))))
    columns = zip(("participant_id", "group", "score", "age"), map(list, zip(*records, strict=True)), strict=True)
    return scans, Participants("Simulated participants", dict(columns))
