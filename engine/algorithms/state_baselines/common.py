"""The parameters, preprocessing and restarts that the published state methods share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Search, SearchParameters, SurrogateTest, find_spans
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.scaling import compute_z_scores

EMPTY_HINT = "It takes two states with enough volumes: change n_states, or lower the fewest regions or volumes."
SURROGATE_TESTS = (SurrogateTest("transient"),)
"""That regions are coupled at all says nothing about states, and that test would take most of a run."""
SINGLE_SCAN = "The states are fitted to one scan, not to a group, and their number is a setting."


def make_state_count_field(published: int) -> Any:
    return make_field(4, "States", "The number of states to fit.", low=1, high=100, study=published)


def make_starts_field(default: int) -> Any:
    return make_field(default, "Random starts", "The best is kept.", low=1, high=1000, advanced=True)


class StateBaselineParameters(SearchParameters):
    n_states: int = make_state_count_field(4)
    regress_global: bool = make_field(
        False, "Regress the global signal", "Remove the mean of all regions from each, within each run."
    )


class Fit(NamedTuple):
    """The outcome of one random start."""

    labels: NDArray[np.int64]
    cost: float


def collect_fits(fits: Iterable[Fit], is_timed_out: Callable[[], bool] = lambda: False) -> list[Fit]:
    """Consume `fits` until `is_timed_out`, and return at least one, lowest cost first."""
    collected = []
    for fit in fits:
        collected.append(fit)
        if is_timed_out():
            break
    return sorted(collected, key=lambda fit: fit.cost)


def regress_global_signal(series: NDArray[np.float32], runs: NDArray) -> NDArray[np.float32]:
    """Return the z-scored residuals of `series` (regions x volumes, z-scored in each run) on each run's mean signal."""
    residuals = []
    for span in find_spans(runs):
        run = series[:, span]
        signal = run.mean(axis=0)
        residual = run - np.outer(run @ signal / max(float(signal @ signal), 1e-6), signal)
        residual[residual.var(axis=1) < 1e-8] = 0  # z-scoring would amplify the rounding error
        residuals.append(compute_z_scores(residual))
    return np.hstack(residuals)


def prepare_series(search: Search, parameters: StateBaselineParameters) -> NDArray[np.float32]:
    return regress_global_signal(search.z_scores, search.runs) if parameters.regress_global else search.z_scores


def describe_preparation(parameters: StateBaselineParameters) -> str:
    regression = ", and the global signal was regressed out" * parameters.regress_global
    return f"Regions were z-scored within each run{regression}."


def replace_regions(biclusters: Biclusters, signs: Sequence[NDArray]) -> Biclusters:
    """Set each bicluster's rows to the non-zero entries of its `signs`. `coupling_change` was that of the old rows."""
    columns = [biclusters.get_columns(k) for k in range(len(biclusters))]
    replaced = Biclusters.from_lists([np.flatnonzero(row) for row in signs], columns, [row[row != 0] for row in signs])
    return replace(
        replaced, fields={key: value for key, value in biclusters.fields.items() if key != "coupling_change"}
    )
