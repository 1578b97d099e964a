"""Test modules against two null models. The whole module search is repeated under each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.group.modules import Module, compute_best_score
from boldtile.engine.analyses.group.pool import Pool, select_top_biclusters
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parallel import Progress, map_in_threads
from boldtile.engine.evaluation.significance import add_scores, compute_p_values
from boldtile.engine.evaluation.surrogates import Surrogates
from boldtile.engine.evaluation.verdicts import ALPHA
from boldtile.engine.storage import serialization

MIN_PERMUTATIONS = 199
BATCH_SIZE = 5
"""Surrogates drawn each time that a scan is loaded."""


@dataclass(frozen=True)
class NullTest:
    p: NDArray[np.float64]
    """One per module."""
    null: list[float]
    """The best module's score in each null sample."""


def _run_sequential_test(
    modules: Sequence[Module], limit: int, draw: Callable[[range], Sequence[float]], step: int
) -> NullTest:
    """Draw null samples until the first p-value is determined. Each score is capped by those of earlier modules."""
    observed = np.minimum.accumulate([module.score for module in modules])
    null: list[float] = []
    while np.isnan((p := compute_p_values(observed, null, limit))[0]):
        null += draw(range(len(null), min(len(null) + step, limit)))
    return NullTest(p, null)


def run_overlap_test(modules: Sequence[Module], pool: Pool, settings: GroupSettings, progress: Progress) -> NullTest:
    """Test against random overlap of biclusters, by permuting each scan's region labels."""
    limit, parameters = max(settings.surrogates, MIN_PERMUTATIONS), settings.resolve_parameters()

    def score_permutation(index: int) -> float:
        return compute_best_score(pool.permute_regions(np.random.default_rng([settings.seed, 1, index])), parameters)

    def draw(indices: range) -> list[float]:
        progress(f"Testing against chance overlap: {indices.start} of up to {limit}", indices.start / limit)
        return list(map_in_threads(score_permutation, indices))

    return _run_sequential_test(modules, limit, draw, 4 * BATCH_SIZE)


def run_steady_test(
    modules: Sequence[Module],
    paths: Sequence[Path],
    make_pool: Callable[[Sequence[Biclusters]], Pool],
    settings: GroupSettings,
    progress: Progress,
) -> NullTest:
    """Test against steady connectivity, by searching a shared-phase surrogate of every scan in `paths`."""
    limit, parameters, run = settings.surrogates, settings.resolve_parameters(), settings.to_run_settings()

    def search_surrogates(indices: range, scan: int) -> list[Biclusters]:
        seed = int(np.random.SeedSequence([settings.seed, scan]).generate_state(1)[0])  # no two scans share phases
        surrogates = map(partial(Surrogates(serialization.load_scan(paths[scan]), seed).draw, "transient"), indices)
        results = (add_scores(sample, pipeline.find_biclusters(sample, run)[0]) for sample in surrogates)
        return [select_top_biclusters(biclusters, parameters.per_scan) for biclusters in results]

    def draw(indices: range) -> list[float]:
        by_scan = []
        for scan, biclusters in enumerate(map_in_threads(partial(search_surrogates, indices), range(len(paths)))):
            done = indices.start + len(indices) * (scan + 1) / len(paths)
            progress(f"Testing against steady connectivity: surrogate {int(done)} of up to {limit}", done / limit)
            by_scan.append(biclusters)
        return [compute_best_score(make_pool(group), parameters) for group in zip(*by_scan, strict=True)]

    return _run_sequential_test(modules, limit, draw, BATCH_SIZE)


def assign_verdict(p_overlap: float, p_steady: float) -> str:
    """Return a key of `VERDICTS`. A p-value of NaN means that the test was not run."""
    if p_overlap > ALPHA:
        return "chance"
    if np.isnan(p_overlap) or np.isnan(p_steady):
        return "untested"
    return "finding" if p_steady <= ALPHA else "coupled"


VERDICTS = {
    "finding": ("Recurs beyond chance", "Neither chance overlap nor steady connectivity gives a module as strong."),
    "coupled": ("Recurs, as usual", "It is shared, but scans with the same, steady connectivity give one as strong."),
    "chance": ("Could be chance", "Unrelated biclusters, with their regions shuffled, overlap as much."),
    "untested": ("Not tested", "It has not been through both tests against chance. A search finds modules in noise."),
}
"""The label and explanation of each verdict."""
