"""Cohorts whose subtypes are known, and the two examples."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.cohort.variables import SCORE
from boldtile.engine.analyses.common import connectivity
from boldtile.engine.analyses.common.subjects import Cohort
from boldtile.engine.core.model import Note, Scan, Step
from boldtile.engine.core.simulation_labels import SIMULATED_PREFIX
from boldtile.engine.io.participants import Variable

N_PATIENTS, N_CONTROLS, N_VOLUMES = 59, 66, 150
SIZE = N_PATIENTS, N_CONTROLS
EXAMPLES = {"subtypes": "Simulated cohort with 3 subtypes", "none": "Simulated cohort without subtypes"}
_NETWORKS = ("Frontal lobe", "Limbic lobe", "Parietal lobe", "Occipital lobe", "Temporal lobe", "Subcortex")
"""The example's networks. Each subtype couples two consecutive ones."""


def make_subject_ids(count: int) -> tuple[str, ...]:
    return tuple(f"sub-{number:03d}" for number in range(1, count + 1))


def assign_random_groups(rng: np.random.Generator, n_subjects: int, n_groups: int) -> NDArray:
    """Return random labels for `n_groups` groups of equal size."""
    return rng.permutation(n_subjects) % n_groups


def make_block_cohort(
    rng: np.random.Generator, signal: float, groups: Sequence[int], shape: tuple[int, int] = (N_PATIENTS, 9730)
) -> tuple[Cohort, list[NDArray]]:
    """Sample the model, with 15 feature clusters spread over one view per entry of `groups`; return each view's labels.

    Block means have the standard deviation `signal`, and noise has 1.
    """
    clusters, truth = rng.integers(15, size=shape[1]), [assign_random_groups(rng, shape[0], count) for count in groups]
    means = [signal * rng.standard_normal(groups[g % len(groups)])[truth[g % len(groups)]] for g in range(15)]
    values = rng.standard_normal(shape, np.float32)
    values += np.array(means, np.float32).T[:, clusters]
    columns = tuple(f"F{j + 1}" for j in range(shape[1]))
    return Cohort("blocks", make_subject_ids(shape[0]), values, columns=columns), truth


def simulate_series(
    rng: np.random.Generator, network_labels: NDArray, subtypes: NDArray, effect: float, spread: float
) -> Iterator[NDArray]:
    """Yield regions x volumes for each subject. Subjects vary continuously, in the log-normal amplitude of each network
    and of a global signal. Subtype k also has one source in networks 2k and 2k + 1; subtype -1 has none.
    """
    weights = np.linspace(0.5, 1.1, len(network_labels))[:, None]
    for subtype in subtypes:
        sources = rng.standard_normal((network_labels.max() + 3, N_VOLUMES))
        networks = sources[:-2] * rng.lognormal(0, spread, (len(sources) - 2, 1))
        global_signal = 0.5 * rng.lognormal(0, 1.2 * spread) * sources[-2]
        subtype_signal = np.outer(network_labels // 2 == subtype, effect * sources[-1])
        signal = weights * networks[network_labels] + global_signal + subtype_signal
        yield signal + rng.standard_normal(signal.shape)


def _simulate_subjects(
    rng: np.random.Generator, subtypes: int, effect: float, spread: float, networks: NDArray, size: tuple[int, int]
) -> tuple[NDArray, Iterator[NDArray]]:
    truth = assign_random_groups(rng, size[0], subtypes)
    return truth, simulate_series(rng, networks, np.r_[truth - (subtypes == 1), np.full(size[1], -1)], effect, spread)


def _build_cohort(scans: Iterable[Scan], size: tuple[int, int]) -> Cohort:
    ids = make_subject_ids(sum(size))
    subjects = ((id, connectivity.from_scan(scan, id)) for id, scan in zip(ids, scans, strict=True))
    return replace(connectivity.assemble_cohort("scans", subjects), controls=(False,) * size[0] + (True,) * size[1])


def make_connectivity_cohort(
    rng: np.random.Generator,
    subtypes: int,
    effect: float = 0.7,
    spread: float = 0.25,
    regions: int = 140,
    size: tuple[int, int] = SIZE,
) -> tuple[Cohort, NDArray]:
    """Return connectivity in 7 networks for patients and controls, with an unrelated score, and the true subtypes.

    An effect of 0.7 moves a connection by about 1.6 SD.
    """
    truth, time_series = _simulate_subjects(rng, subtypes, effect, spread, np.arange(regions) % 7, size)
    cohort = _build_cohort(map(Scan.from_array, time_series), size)
    return replace(cohort, variables={SCORE: Variable("score", rng.normal(15, 5, sum(size)).round(1))}), truth


def make_example_scans(name: str) -> tuple[NDArray, Iterator[Scan]]:
    """Return the patients' subtypes and every subject's scan on the default atlas. `name` is a key of `EXAMPLES`."""
    from boldtile.engine.io.atlases.registry import load_default_atlas

    atlas, subtypes = load_default_atlas(), 3 if name == "subtypes" else 1
    networks = np.array([(*_NETWORKS, region.group).index(region.group) for region in atlas.regions])
    truth, time_series = _simulate_subjects(np.random.default_rng(0), subtypes, 1.1, 0.25, networks, SIZE)
    planted = (
        "three subtypes were planted, each coupling two parts of the brain and each with its own level of symptoms"
        if subtypes > 1
        else "the patients differ only by degree, and their symptoms have nothing to do with their brains"
    )
    subjects = f"{N_PATIENTS} patients and {N_CONTROLS} controls"
    sentence = f"{SIMULATED_PREFIX} scans of {subjects} on the {atlas.name} atlas; {planted}."
    notes, steps = (Note(f"Simulated, not people: {planted}."),), (Step(sentence, (atlas.reference,)),)
    make_scan = partial(Scan.from_array, regions=atlas.regions, tr=2.0, atlas=atlas, notes=notes, steps=steps)
    ids = make_subject_ids(sum(SIZE))
    return truth, (make_scan(data, f"Simulated {id}") for data, id in zip(time_series, ids, strict=True))


def make_example_cohort(name: str) -> Cohort:
    """Return the cohort `EXAMPLES[name]`. If it has subtypes, the score depends on them."""
    (truth, subject_scans), rng = make_example_scans(name), np.random.default_rng(1)
    first = next(subject_scans)
    cohort, n = _build_cohort(chain([first], subject_scans), SIZE), sum(SIZE)
    variables = {
        SCORE: Variable("symptoms", np.r_[rng.normal(14 + 5 * truth, 3.5), rng.normal(5, 2, N_CONTROLS)].round(1)),
        "site": Variable("site", 1.0 * assign_random_groups(rng, n, 2), ("A", "B")),
        "motion": Variable("motion", rng.lognormal(-2.2, 0.4, n).round(3)),
        "age": Variable("age", rng.uniform(20, 65, n).round()),
        "sex": Variable("sex", 1.0 * assign_random_groups(rng, n, 2), ("F", "M")),
    }
    return replace(cohort, name=EXAMPLES[name], variables=variables, notes=first.notes, simulated=True)
