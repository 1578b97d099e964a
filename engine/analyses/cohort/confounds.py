"""Test subject groups for association with confounds such as head motion or site."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from boldtile.engine.analyses.cohort.gaps import ALPHA
from boldtile.engine.analyses.cohort.preparation import PreparedCohort
from boldtile.engine.analyses.cohort.variables import SCORE
from boldtile.engine.io.participants import Variable
from boldtile.engine.stats.permutation_tests import compute_group_difference, compute_ranks

BIOLOGICAL_ROLES = ("age", "sex", "diagnosis")
"""True subtypes may differ in these variables, so an association is reported but does not change the verdict."""
MIN_EXPLAINED_FRACTION = 0.3


def encode_variable(variable: Variable) -> NDArray:
    """Encode `variable` for `compute_group_difference`: indicator columns if it is categorical, otherwise ranks."""
    return variable.to_design_matrix() if variable.levels else compute_ranks(variable.values)[:, None]


def evaluate_confounds(prepared: PreparedCohort, labels: NDArray, unadjusted: NDArray, rng: Generator) -> list[dict]:
    """Test each non-constant confound against `labels`, and against the `unadjusted` labels (nothing regressed out)."""
    variables = {prepared.level_name: Variable(prepared.level_name, prepared.level)} | prepared.variables
    rows: list[dict] = []
    for name, variable in variables.items():
        if name != SCORE and len(np.unique(variable.values[~np.isnan(variable.values)])) > 1:
            columns = encode_variable(variable)
            share, p = compute_group_difference(labels, columns, rng)
            baseline = (share, p) if unadjusted is labels else compute_group_difference(unadjusted, columns, rng)
            row: dict = {"name": name, "p": p, "share": share, "regressed": name in prepared.regressed}
            rows.append(row | {"p_unadjusted": baseline[1], "share_unadjusted": baseline[0]})
    # The level is regressed out for the gap test, so it cannot explain the gaps that the test found.
    exempt = (*BIOLOGICAL_ROLES, prepared.level_name) if prepared.tested_as_clustered else BIOLOGICAL_ROLES
    for row in rows:
        row["follows"] = bool(row["p"] <= ALPHA / len(rows))
        row["follows_unadjusted"] = bool(row["p_unadjusted"] <= ALPHA / len(rows))
        row["explains"] = bool(row["follows"] and row["share"] >= MIN_EXPLAINED_FRACTION and row["name"] not in exempt)
    return rows
