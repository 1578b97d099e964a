"""Triclusters: a core of regions, the scans that show it, and in each scan its own extra regions and times."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.group.meta_biclusters import find_meta_biclusters
from boldtile.engine.analyses.group.pool import Pool
from boldtile.engine.analyses.group.settings import GroupParameters

SEEDS_PER_MODULE = 4
MIN_SEEDS = 32
MAX_ROUNDS = 12
MIN_SCORE = 1.0
"""In nats. Excludes modules of a few biclusters without evidence, however improbable their overlap."""


@dataclass(frozen=True, eq=False)
class Module:
    core: NDArray[np.intp]
    occurrences: NDArray[np.intp]
    """Indices into the pool."""
    best: NDArray[np.intp]
    """The best occurrence in each scan."""
    score: float
    """The gains of `best`, minus the core's code length multiplied by their largest weight."""


def _match_core(pool: Pool, core: NDArray, available: NDArray[np.bool_], parameters: GroupParameters) -> Module:
    """Build the module of `core` from the `available` biclusters that match it."""
    indices, gains = pool.find_matches(core, parameters.core_share)
    indices, gains = indices[available[indices]], gains[available[indices]]
    order = np.argsort(-gains, kind="stable")
    best = order[np.unique(pool.scans[indices[order]], return_index=True)[1]]
    cost = pool.compute_code_length(len(core)) * pool.weights[indices[best]].max(initial=0)
    return Module(core, indices, indices[best], float(gains[best].sum() - cost))


def _select_core(pool: Pool, best: NDArray, parameters: GroupParameters) -> NDArray[np.intp] | None:
    """Return the best-scoring prefix of the regions, ranked by weighted frequency in the biclusters `best`."""
    members, weights = pool.members[:, best], pool.weights[best]
    rows = np.flatnonzero(members.sum(axis=1) >= max(2, len(best) // 8))
    if len(rows) < parameters.min_core:
        return None
    rows = rows[np.argsort(-(members[rows] @ weights), kind="stable")]
    sizes = np.arange(1, len(rows) + 1)
    gains = pool.compute_gains(best, np.cumsum(members[rows], axis=0), sizes[:, None], parameters.core_share)
    scores = gains.sum(axis=1) - pool.compute_code_length(sizes) * weights.max()
    return np.sort(rows[: parameters.min_core + np.argmax(scores[parameters.min_core - 1 :])])


def _refine_module(pool: Pool, seed: NDArray, available: NDArray[np.bool_], parameters: GroupParameters) -> Module:
    module = _match_core(pool, seed, available, parameters)
    for _ in range(MAX_ROUNDS if parameters.method == "triclusters" else 0):
        core = _select_core(pool, module.best, parameters)
        if core is None or np.array_equal(core, module.core):
            break
        if (candidate := _match_core(pool, core, available, parameters)).score <= module.score:
            break
        module = candidate
    return module


def _iterate_modules(pool: Pool, parameters: GroupParameters) -> Iterator[Module]:
    """Yield modules greedily. Each claims its occurrences; candidates that shared any are refined again."""
    available = np.ones(len(pool), bool)
    seeds = find_meta_biclusters(pool, parameters, max(MIN_SEEDS, SEEDS_PER_MODULE * parameters.max_modules))
    candidates = [_refine_module(pool, seed, available, parameters) for seed in seeds]
    while candidates := [m for m in candidates if m.score > MIN_SCORE and len(m.best) >= parameters.min_scans]:
        yield (best := max(candidates, key=lambda m: m.score))
        available[best.occurrences] = False
        for i, module in enumerate(candidates):
            if not available[module.occurrences].all():
                candidates[i] = _refine_module(pool, module.core, available, parameters)


def find_modules(pool: Pool, parameters: GroupParameters) -> list[Module]:
    """Return the modules in order of discovery. No bicluster is an occurrence of two."""
    return list(islice(_iterate_modules(pool, parameters), parameters.max_modules))


def compute_best_score(pool: Pool, parameters: GroupParameters) -> float:
    """Return the score of the first module of `find_modules`, or 0 if there is none."""
    return next((module.score for module in _iterate_modules(pool, parameters)), 0.0)
