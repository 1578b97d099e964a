"""The Iterative Signature Algorithm: alternating thresholded scores of regions and volumes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.algorithms.signatures.deduplication import find_unique_signatures
from boldtile.engine.algorithms.signatures.iteration import DIRECTIONS, iterate_signatures
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.scaling import compute_majority_signs, compute_z_scores

Direction = Literal["above", "below", "both"]

MAX_SCORES = 40_000_000
"""The memory limit: every result holds a score for each region and each volume."""
WORK_BETWEEN_CHECKS = 200_000_000
"""Regions x volumes x starts between two checks of the deadline."""


class IsaParameters(SearchParameters):
    min_rows: int = make_field(3, "Fewest regions", "Smaller biclusters are dropped.", low=1, high=100_000, study=2)
    min_columns: int = make_field(3, "Fewest volumes", "Shorter biclusters are dropped.", low=1, high=100_000, study=2)
    lowest_threshold: float = make_field(
        1.0, "Lowest threshold", "In standard deviations. Low thresholds give large biclusters.", low=0.1, high=10
    )
    highest_threshold: float = make_field(
        2.0, "Highest threshold", "High thresholds give small, strong biclusters.", low=0.1, high=10, study=3.0
    )
    threshold_step: float = make_field(
        0.5, "Threshold step", "Every pair of thresholds is tried.", low=0.1, high=10, advanced=True
    )
    starts: int = make_field(40, "Random starts", "For each pair of thresholds.", low=1, high=1000, study=100)
    row_direction: Direction = make_field(
        "above", "Regions", "Keep regions that score above the rest, below, or both (anticorrelated regions join)."
    )
    column_direction: Direction = make_field(
        "both", "Volumes", "Keep volumes in which the regions are high, low, or both.", study="above"
    )
    uniqueness: float = make_field(
        0.9, "Repeats correlate at", "A result this like an earlier one is dropped.", low=0.1, high=1, advanced=True
    )
    robustness: bool = make_field(
        True, "Beat shuffled data", "Keep only what is more robust than the best of a shuffled scan.", advanced=True
    )

    @property
    def thresholds(self) -> list[float]:
        """The threshold grid, in descending order."""
        low, high = self.lowest_threshold, self.highest_threshold
        if high < low:
            raise InputError(f"highest_threshold ({high:g}) is below lowest_threshold ({low:g}).")
        return np.arange(low, high + 1e-9, self.threshold_step)[::-1].tolist()


class Signatures(NamedTuple):
    rows: NDArray[np.float32]
    """Results x regions; 0 for a region that is not a member."""
    columns: NDArray[np.float32]
    robustness: NDArray[np.float64]
    """Relative to the maximum in shuffled data, if that was searched."""

    @staticmethod
    def concatenate(parts: list[Signatures]) -> Signatures:
        return Signatures(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, indices: NDArray) -> Signatures:
        return Signatures(*(array[indices] for array in self))

    def deduplicate(self, limit: float) -> Signatures:
        return self.select(find_unique_signatures(self.rows, self.columns, limit))


def _normalise_axes(values: NDArray) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return `values` with each volume z-scored, and its transpose with each region z-scored."""
    return compute_z_scores(values, 0, ddof=1), np.ascontiguousarray(compute_z_scores(values, 1, ddof=1).T)


def _draw_starts(rng: np.random.Generator, n_rows: int, count: int) -> NDArray[np.int64]:
    """Draw `count` pairs of distinct rows."""
    first = rng.integers(n_rows, size=count)
    return np.column_stack([first, (first + rng.integers(1, n_rows, size=count)) % n_rows])


def _run_starts(search: Search, matrices: tuple[NDArray, NDArray], starts: NDArray, rules: tuple) -> Signatures:
    """Iterate from each of `starts` until the deadline."""
    parts, stride = [], max(1, WORK_BETWEEN_CHECKS // search.values.size)
    for first in range(0, len(starts), stride):
        if first and search.is_timed_out():
            break
        parts.append(Signatures(*iterate_signatures(*matrices, starts[first : first + stride], *rules)))
    return Signatures.concatenate(parts)


def _search_grid(search: Search, settings: IsaParameters) -> Iterator[Signatures]:
    """Yield the results for each pair of thresholds, in descending order."""
    rng = np.random.default_rng(search.seed)
    values = compute_z_scores(search.values).astype(np.float32)
    starts = _draw_starts(rng, len(values), settings.starts)
    observed = _normalise_axes(values)
    shuffled = _normalise_axes(rng.permuted(values)) if settings.robustness else None
    row_sides, column_sides = DIRECTIONS[settings.row_direction], DIRECTIONS[settings.column_direction]
    for row_threshold, column_threshold in product(settings.thresholds, repeat=2):
        rules = (row_threshold, *row_sides), (column_threshold, *column_sides)
        results = _run_starts(search, observed, starts, rules)
        results = results.select(results.robustness > 0).deduplicate(settings.uniqueness)
        if shuffled and len(results.robustness):
            null = _run_starts(search, shuffled, _draw_starts(rng, len(values), settings.starts), rules).robustness
            if len(null) < settings.starts:
                results = results.select(np.arange(0))  # an incomplete null distribution would admit noise
            if (null_max := np.fmax.reduce(null)) > 0:
                is_robust = results.robustness > null_max
                results = results._replace(robustness=results.robustness / null_max).select(is_robust)
        yield results
        if search.is_timed_out():
            return


def _find_biclusters(search: Search, settings: IsaParameters) -> Biclusters:
    parts, n_scores = [], 0
    for part in _search_grid(search, settings):
        parts.append(part)
        n_scores += part.rows.size + part.columns.size
        if n_scores > MAX_SCORES:
            search.mark_incomplete("its results filled the memory set aside for them; use fewer starts or thresholds")
            break
    results = Signatures.concatenate(parts).deduplicate(settings.uniqueness)
    results = results.select(np.argsort(-results.robustness, kind="stable"))
    biclusters = Biclusters.from_masks(results.rows != 0, results.columns != 0, robustness=results.robustness)
    return (
        replace(biclusters, signs=compute_majority_signs(results.rows))
        if settings.row_direction == "both"
        else biclusters
    )


def _describe_method(settings: IsaParameters) -> str:
    return (
        f"Biclusters were found with the Iterative Signature Algorithm on z-scored regions, from {settings.starts} "
        f"random starts for each pair of thresholds from {settings.lowest_threshold:g} to "
        f"{settings.highest_threshold:g} SD in steps of {settings.threshold_step:g} (direction for regions: "
        f"{settings.row_direction}; for volumes: {settings.column_direction}). Results that correlated at "
        f"{settings.uniqueness:g} or more with an earlier one were dropped"
        + (", as were those no more robust than the best in shuffled data." if settings.robustness else ".")
    )


ALGORITHM = Algorithm(
    title="ISA",
    help="Regions that stand out together, at volumes that need not be neighbours.",
    parameters=IsaParameters,
    search=_find_biclusters,
    describe=_describe_method,
    references=(
        "Bergmann S, Ihmels J, Barkai N (2003). Iterative signature algorithm for the analysis of large-scale gene "
        "expression data. Physical Review E 67:031902.",
        "Csárdi G, Kutalik Z, Bergmann S (2010). Modular analysis of gene expression data with R. "
        "Bioinformatics 26:1376-1377.",
    ),
    empty_hint="Lower lowest_threshold, or turn robustness off.",
    departures=(
        "The study asked isa2 for both directions, but that version keeps only scores above the mean, and so does "
        "the study preset.",
        "The default keeps volumes in both directions, and uses thresholds up to 2 with fewer starts.",
        "With row_direction=both, regions whose score has the other sign are mirrored.",
        "One shuffled scan serves all pairs of thresholds; isa2 shuffles anew for each.",
        "Scores are computed in single precision.",
        "Results are ranked by their robustness as a multiple of the best in shuffled data.",
    ),
)
