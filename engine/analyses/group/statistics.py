"""Test modules for association with groups and scores. The module search uses neither, so there is no circularity."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.group.design import Design
from boldtile.engine.io.participants import Variable
from boldtile.engine.stats.permutation_tests import compute_associations

TESTED_MEASURES = ("rate", "share")
"""Excludes mean duration, which is undefined for a scan without the module."""


def _average_by_unit(values: NDArray, units: NDArray) -> NDArray[np.float64]:
    sums = np.zeros((units.max() + 1, values.shape[1]))
    np.add.at(sums, units, values)
    return sums / np.bincount(units)[:, None]


def _run_association_test(
    measures: NDArray, variable: Variable, design: Design, rng: np.random.Generator
) -> tuple[Any, NDArray]:
    """Return the test and the mask of scans used. A subject's scans with the same value of `variable` are averaged."""
    sites = design.hold_out.values if design.hold_out else np.zeros(len(measures))
    columns = [item.to_design_matrix() for item in design.covariates]
    covariates = np.hstack([sites[:, None] == np.unique(sites), *columns])
    valid = np.isfinite(variable.values) & np.isfinite(covariates).all(axis=1) & np.isfinite(sites)
    if not valid.any():
        return compute_associations(measures, np.full(len(measures), np.nan), rng), valid
    pairs = np.column_stack([design.subject_codes, variable.values])[valid]
    units, first_rows, inverse = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    subjects, strata, covariates = units[:, 0], sites[valid][first_rows], _average_by_unit(covariates[valid], inverse)
    if len(np.unique(subjects)) < len(units):  # `variable` varies within subjects, so compare within each
        strata, covariates = subjects, np.hstack([covariates, subjects[:, None] == np.unique(subjects)])
    score = 1 - units[:, 1] if variable.levels else units[:, 1]
    return compute_associations(_average_by_unit(measures[valid], inverse), score, rng, covariates, strata), valid


def compute_statistics(modules: Sequence[Mapping[str, NDArray]], design: Design, seed: int) -> list[dict[str, Any]]:
    """Return a record per variable, module and measure. For two groups, r > 0 if the first has the higher mean."""
    keys = [(module, measure) for module in range(len(modules)) for measure in TESTED_MEASURES]
    variables = {item.column: item for item in filter(None, [*design.scores[::-1], design.predict])}
    records = []
    for variable in reversed(variables.values()) if keys else ():
        measures = np.column_stack([modules[module][measure] for module, measure in keys])
        test, valid = _run_association_test(measures, variable, design, np.random.default_rng([seed, 3]))
        groups = [measures[valid & (variable.values == level)] for level in range(len(variable.levels))]
        records += [
            {
                "variable": variable.column,
                "module": module,
                "measure": measure,
                **{name: float(getattr(test, name)[k]) for name in ("r", "low", "high", "p", "p_corrected")},
                "n": test.n,
                "means": [float(group[:, k].mean()) if len(group) else None for group in groups],
            }
            for k, (module, measure) in enumerate(keys)
        ]
    return records
