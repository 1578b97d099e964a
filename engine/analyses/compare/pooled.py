"""The study's analyses of biclusters pooled over scans."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.compare.digest import COLUMNS, METRICS

Pool = Sequence[NDArray[np.float64]]
"""Tables of biclusters x `COLUMNS`, treated as one. There may be millions of rows, so only columns are concatenated."""

QUANTILES = {"p5": 5, "q1": 25, "median": 50, "q3": 75, "p95": 95}
TRIVIAL_VE = 0.01
"""Two volumes that change in the same direction have a VE of 0, so the study drops VEs below this."""
MAX_K = 2000
PATTERNS = {"var": "constant", "msr": "shifting", "smsr": "scaling"}
"""The pattern for which each metric is zero."""


def get_column(pool: Pool, name: str) -> NDArray[np.float64]:
    parts = (table[:, 0] * table[:, 1] if name == "area" else table[:, COLUMNS.index(name)] for table in pool)
    return np.concatenate([np.empty(0), *parts])


def describe_values(values: NDArray) -> dict[str, float]:
    """Summarise the finite `values`; `sd` is the sample standard deviation."""
    values = values[np.isfinite(values)]
    quantiles = np.percentile(values, list(QUANTILES.values())) if len(values) else [np.nan] * len(QUANTILES)
    mean, sd = values.mean() if len(values) else np.nan, values.std(ddof=1) if len(values) > 1 else np.nan
    return {"n": len(values), "mean": mean, "sd": sd, **dict(zip(QUANTILES, quantiles, strict=True))}


def describe_columns(pool: Pool, names: tuple[str, ...] = (*COLUMNS, "area")) -> dict[str, dict[str, float]]:
    return {name: describe_values(get_column(pool, name)) for name in names}


def _compute_r_squared(x: NDArray, y: NDArray) -> float:
    defined = np.isfinite(x) & np.isfinite(y)
    x, y = x[defined], y[defined]
    return np.corrcoef(x, y)[0, 1] ** 2 if len(x) > 2 and x.std() > 0 and y.std() > 0 else np.nan


def infer_pattern_type(pool: Pool) -> dict[str, Any]:
    """Return the R-squared of VE with each other metric, and the pattern type of the highest."""
    ve = get_column(pool, "ve")
    fits = {name: _compute_r_squared(ve, get_column(pool, name)) for name in METRICS if name != "ve"}
    defined = [name for name, fit in fits.items() if np.isfinite(fit)]
    return {"r_squared": fits, "pattern": PATTERNS[max(defined, key=fits.__getitem__)] if defined else None}


def find_lowest_ve(pool: Pool) -> NDArray[np.intp]:
    """Return the row indices of the `MAX_K` lowest non-trivial VEs, lowest first."""
    ve = get_column(pool, "ve")
    rows = np.flatnonzero(ve >= TRIVIAL_VE)
    if len(rows) > MAX_K:
        rows = rows[ve[rows] <= np.partition(ve[rows], MAX_K - 1)[MAX_K - 1]]
    return rows[np.argsort(ve[rows], kind="stable")][:MAX_K]


def group_ve_by_size(pool: Pool) -> list[dict[str, Any]]:
    """Per doubling of the area from `from_area`: VE's distribution, the median area, and the row nearest the median."""
    area, ve = get_column(pool, "area"), get_column(pool, "ve")
    doublings = np.where(np.isfinite(ve), np.log2(area), -1).astype(np.int8)
    bins = []
    for doubling in np.flatnonzero(np.bincount(doublings + 1)[1:]):
        rows = np.flatnonzero(doublings == doubling)
        distribution = describe_values(ve[rows])
        typical = rows[np.abs(ve[rows] - distribution["median"]).argmin()]
        bins.append({"from_area": 2**doubling, "area": np.median(area[rows]), "line": typical, **distribution})
    return bins
