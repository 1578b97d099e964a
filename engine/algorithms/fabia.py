"""FABIA: a sparse factor analysis in which each factor defines a bicluster."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.algorithms.factors.model import INITIAL_NOISE, compute_posterior, run_em_cycles
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.scaling import compute_majority_signs, compute_z_scores

WORK_BETWEEN_CHECKS = 200_000_000
"""Regions x volumes x factors x cycles between two checks of the deadline and of convergence."""
MAX_CYCLES_BETWEEN_CHECKS = 10
NORMAL_MAD = 0.6745
"""The median absolute value of a standard normal variable."""
MAX_FACTORS = 1000
"""The time per cycle is cubic in the number of factors, and the deadline is checked only between cycles."""


class FabiaParameters(SearchParameters):
    min_rows: int = make_field(3, "Fewest regions", "Smaller biclusters are dropped.", low=1, high=100_000)
    min_columns: int = make_field(3, "Fewest volumes", "Shorter biclusters are dropped.", low=1, high=100_000)
    factors: int | None = make_field(
        10,
        "Factors",
        "Each gives at most one bicluster. Auto: as many as the scan allows.",
        low=1,
        high=MAX_FACTORS,
        study=None,
    )
    loading_threshold: float | None = make_field(
        None,
        "Region threshold",
        "A region joins if its loading is this many times the typical one (relaxed: 1). "
        "Auto: where each factor's loadings part best into weak and strong.",
        low=0,
        high=20,
        study=2.0,
    )
    factor_threshold: float | None = make_field(
        None,
        "Volume threshold",
        "A volume joins if the factor is this many times its typical size (relaxed: 0.25). "
        "Auto: where each factor's values part best into weak and strong, or lower if its noise allows.",
        low=0,
        high=20,
        study=0.5,
    )
    sides: Literal["both", "larger"] = make_field(
        "both", "Volumes", "Keep a factor's highs and lows, or only the side with the larger sum.", study="larger"
    )
    signs: bool = make_field(
        True, "Mirror opposite regions", "Turn over the regions whose loading has the other sign.", study=False
    )
    standardise: Literal["regions", "volumes"] = make_field(
        "regions", "Z-score", "What is z-scored before the fit.", study="volumes", advanced=True
    )
    alpha: float = make_field(0.07, "Sparseness", "How hard loadings are pulled to zero.", low=0, high=10, study=0.01)
    cycles: int = make_field(250, "Most cycles", "Of the fit.", low=1, high=100_000, study=500, advanced=True)
    tolerance: float = make_field(
        1e-4,
        "Tolerance",
        "The fit stops when a cycle changes the loadings by less than this share.",
        low=0,
        high=0.1,
        advanced=True,
    )


def _scale_robustly(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Subtract each row's median and divide by the square root of its interquartile range."""
    ordered = np.sort(values, axis=1)
    ranks = np.array([0.25, 0.5, 0.75]) * (values.shape[1] - 1)
    lower = ranks.astype(int)
    low, median, high = (ordered[:, lower] + (ranks - lower) * (ordered[:, lower + 1] - ordered[:, lower])).T
    return (values - median[:, None]) / np.sqrt(high - low + 0.001)[:, None]


def fit_factors(x: NDArray, settings: FabiaParameters, search: Search) -> tuple[NDArray, NDArray]:
    """Return loadings (factors x regions), and factors (factors x volumes) with a root mean square of 1."""
    n, m = x.shape
    p = min(n, m, settings.factors or MAX_FACTORS)
    if settings.factors is None and p < min(n, m):
        search.mark_incomplete(f"only {MAX_FACTORS:,} factors were fitted (factors)")
    loadings = np.random.default_rng(search.seed).standard_normal((p, n))
    power, noise, precisions = np.einsum("ij,ij->i", x, x) / m, np.full(n, INITIAL_NOISE), np.ones((p, m))
    x = x.astype(np.float32)
    stride = int(np.clip(WORK_BETWEEN_CHECKS // (n * m * p), 1, MAX_CYCLES_BETWEEN_CHECKS))
    for cycle in range(0, settings.cycles, stride):
        if cycle and search.is_timed_out():
            break
        change = run_em_cycles(
            x, power, loadings, noise, precisions, settings.alpha, min(stride, settings.cycles - cycle)
        )
        if change <= settings.tolerance**2 * np.vdot(loadings, loadings):
            break
    factors = compute_posterior(x, loadings, noise, precisions)[0]
    scale = np.sqrt(np.mean(factors**2, axis=1, keepdims=True))
    return loadings * scale, factors / np.where(scale > 0, scale, 1)


def _compute_otsu(magnitudes: NDArray) -> NDArray:
    """Return, for each row, the threshold that minimises the within-group variance of the two groups."""
    ordered, n_below = np.sort(magnitudes, axis=1), np.arange(1, magnitudes.shape[1])
    cumulative = np.cumsum(ordered - ordered.mean(axis=1, keepdims=True), axis=1)[:, :-1]
    between_variance = cumulative**2 / (n_below * n_below[::-1])
    return np.take_along_axis(ordered, between_variance.argmax(axis=1, keepdims=True), axis=1)


def _select_columns(magnitudes: NDArray, threshold: float | None) -> NDArray[np.bool_]:
    if threshold is not None:
        return magnitudes > threshold
    # Otsu's threshold alone drops the weaker half of a factor far above the noise; the universal threshold keeps it.
    noise = np.median(magnitudes, axis=1, keepdims=True) / NORMAL_MAD
    return magnitudes > np.minimum(_compute_otsu(magnitudes), noise * np.sqrt(2 * np.log(magnitudes.shape[1])))


def extract_biclusters(loadings: NDArray, factors: NDArray, settings: FabiaParameters) -> Biclusters:
    """Return one bicluster per factor, in descending order of the factor's sum of squares within it."""
    magnitudes, threshold = np.abs(loadings), settings.loading_threshold
    rows = magnitudes > (
        _compute_otsu(magnitudes) if threshold is None else threshold * np.sqrt(np.mean(magnitudes**2))
    )
    columns = _select_columns(np.abs(factors), settings.factor_threshold)
    if settings.sides == "larger":
        columns &= (factors > 0) == ((factors * columns).sum(axis=1, keepdims=True) >= 0)
    energy = (loadings**2 * rows).sum(axis=1) * (factors**2 * columns).sum(axis=1)
    biclusters = Biclusters.from_masks(rows, columns)
    if settings.signs:
        biclusters = replace(biclusters, signs=compute_majority_signs(loadings * rows))
    return biclusters.take(np.argsort(-energy, kind="stable"))


def _find_biclusters(search: Search, settings: FabiaParameters) -> Biclusters:
    x = _scale_robustly(compute_z_scores(search.values, axis=int(settings.standardise == "regions")))
    return extract_biclusters(*fit_factors(x, settings, search), settings)


def _describe_method(settings: FabiaParameters) -> str:
    factors = f"up to {settings.factors}" if settings.factors else "as many as the smaller side of the matrix"
    side = "on either side" if settings.sides == "both" else "on the side with the larger sum"
    loading, factor = "Otsu's threshold", "the lower of Otsu's and the universal threshold"
    if settings.loading_threshold is not None:
        loading = f"{settings.loading_threshold:g} times the root mean square of all loadings"
    if settings.factor_threshold is not None:
        factor = f"{settings.factor_threshold:g} times its root mean square"
    return (
        f"Biclusters were found with FABIA on z-scored {settings.standardise} (factors: {factors}; sparseness "
        f"{settings.alpha:g}; at most {settings.cycles} cycles). Each held the regions whose loading exceeded "
        f"{loading}, and the volumes in which the factor exceeded {factor}, {side}."
    )


ALGORITHM = Algorithm(
    title="FABIA",
    help="A few underlying signals, each with the regions that carry it and the volumes in which it is strong.",
    parameters=FabiaParameters,
    search=_find_biclusters,
    describe=_describe_method,
    references=(
        "Hochreiter S, Bodenhofer U, Heusel M, et al. (2010). FABIA: factor analysis for bicluster acquisition. "
        "Bioinformatics 26:1520-1527.",
    ),
    empty_hint="Lower alpha, loading_threshold or factor_threshold.",
    departures=(
        "The E-step inverts one matrix a cycle, not one a volume, and corrects it for each volume factor by factor.",
        "The fit stops early once the loadings have settled; tolerance=0 runs every cycle.",
        "The default gives each factor thresholds of its own (Otsu's rule; for volumes, the universal threshold if "
        "that is lower), keeps both its highs and its lows, and mirrors regions whose loading has the other sign. The "
        "published thresholds let noise in when a bicluster is a small part of a long scan.",
        "The study's relaxed thresholds are not published. Here they are half the usual: loading_threshold=1 and "
        "factor_threshold=0.25.",
        "Biclusters are ranked by the sum of squares of their factor's part in them.",
        "The priors' exponents are fixed at the published defaults (spl 0, spz 0.5).",
        "Biclusters are scored on the scan's own values; the study's script scored the z-scored ones.",
    ),
)
