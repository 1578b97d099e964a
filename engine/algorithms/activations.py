"""Networks, and the volumes in which their signal is high."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters, find_spans
from boldtile.engine.algorithms.networks.components import find_networks
from boldtile.engine.algorithms.segmentation.partition import resolve_tr
from boldtile.engine.algorithms.segmentation.viterbi import decode_labels
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.scaling import compute_z_scores

DWELL_SECONDS = 30.0
"""The prior's mean time between switches. A switch costs log(1 + DWELL_SECONDS / TR) in log-likelihood."""
_MAX_ITERATIONS = 20


class ActivationParameters(SearchParameters):
    n_components: int | None = make_field(
        None, "Components", "How many principal components are rotated. Auto selects and pools counts.", low=1, high=200
    )
    min_loading: float = make_field(
        0.6, "Lowest loading", "A network's regions have at least this fraction of its largest.", low=0.05, high=1
    )


def _standardise_detrended(search: Search) -> NDArray[np.float32]:
    """Return `search.values` with each region detrended and z-scored within each run."""
    series = np.zeros(search.values.shape, np.float32)
    for run in find_spans(search.runs):
        values, ramp = compute_z_scores(search.values[:, run]), compute_z_scores(search.volumes[None, run] * 1.0)
        values -= (values @ ramp.T / ramp.size) * ramp
        scale = values.std(axis=1, keepdims=True)
        series[:, run] = values / np.where(scale > 1e-6, scale, np.inf)
    return series


def decode_high_volumes(course: NDArray[np.float64], penalties: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Fit two Gaussian levels with one variance by Viterbi training, and return a mask of the higher."""
    is_high = course > course.mean()
    for _ in range(_MAX_ITERATIONS):
        if is_high.all() or not is_high.any():
            break
        levels = np.array([course[~is_high].mean(), course[is_high].mean()])
        variance = max(np.mean((course - levels[is_high * 1]) ** 2), 1e-6 * course.var())
        decoded = decode_labels(-0.5 * (course[:, None] - levels) ** 2 / variance, penalties)[0] == 1
        if np.array_equal(decoded, is_high) or decoded.all() or not decoded.any():
            break
        is_high = decoded
    return is_high


def search_activations(search: Search, parameters: ActivationParameters) -> Biclusters:
    """Return the networks in the order of `find_networks`. All signs are +1: opposite loadings give two networks."""
    series, tr = _standardise_detrended(search), resolve_tr(search)
    rows = find_networks(series, parameters.n_components, parameters.min_loading, parameters.min_rows)
    courses = (rows.astype(np.float32) @ series).astype(float) / rows.sum(axis=1, keepdims=True)
    penalties = np.where(np.diff(search.segments, prepend=-1) == 0, np.log1p(DWELL_SECONDS / tr), 0.0)
    columns = np.zeros(courses.shape, bool)
    for k, course in enumerate(courses):
        if search.is_timed_out():
            break
        columns[k] = decode_high_volumes(course, penalties)
    return Biclusters.from_masks(rows, columns, activation=np.ones(len(rows), bool)).take(columns.any(axis=1))


def _describe_method(parameters: ActivationParameters) -> str:
    count = f"{parameters.n_components} principal components"
    if not parameters.n_components:
        count = "principal components, at up to three counts between the Marchenko-Pastur and Kaiser criteria,"
    return (
        f"Signals were detrended and standardised within runs, and {count} were rotated by "
        f"varimax. Regions with at least {parameters.min_loading:g} of a component's largest loading formed a network, "
        "unless it duplicated another, and a two-state Viterbi decoder divided its mean signal into high and low."
    )


ALGORITHM = Algorithm(
    title="Activations",
    help="Networks, and the volumes in which their signal is high. With events, it finds those that follow the task.",
    parameters=ActivationParameters,
    search=search_activations,
    describe=_describe_method,
    surrogate_tests=(),
    empty_hint="Lower the fewest regions or the lowest loading.",
)
