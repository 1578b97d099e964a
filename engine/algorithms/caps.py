"""Co-activation patterns: k-means on single volumes (Liu and Duyn 2013)."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search
from boldtile.engine.algorithms.segmentation.partition import record_states
from boldtile.engine.algorithms.segmentation.regions import MIN_LOADING, mask_members
from boldtile.engine.algorithms.state_baselines import centroids, common
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field


class CapsParameters(common.StateBaselineParameters):
    n_states: int = common.make_state_count_field(8)
    distance: Literal["correlation", "euclidean"] = make_field(
        "correlation", "Distance", "Between volumes. Correlation ignores their mean and amplitude."
    )
    starts: int = common.make_starts_field(5)


def extract_frames(series: NDArray[np.float32], by_correlation: bool) -> NDArray[np.float32]:
    """Return volumes x regions. For `by_correlation`, the product of two rows is the correlation of the volumes."""
    frames = np.ascontiguousarray(series.T)
    return centroids.normalise_rows(frames - frames.mean(axis=1, keepdims=True)) if by_correlation else frames


def _select_members(pattern: NDArray, min_rows: int) -> NDArray[np.int8]:
    """Return +1 for the regions that are high in `pattern`, -1 for those that are low, and 0 for the rest."""
    return (np.where(pattern < 0, -1, 1) * mask_members(pattern, min_rows)).astype(np.int8)


def find_coactivation_patterns(search: Search, parameters: CapsParameters) -> Biclusters:
    series, by_correlation = common.prepare_series(search, parameters), parameters.distance == "correlation"
    frames = extract_frames(series, by_correlation)
    distance: centroids.Distance = "cosine" if by_correlation else "euclidean"
    fits = centroids.iterate_kmeans(frames, parameters.n_states, distance, parameters.starts, search.seed)
    labels, *restarts = (fit.labels for fit in common.collect_fits(fits, search.is_timed_out))
    states = record_states(search, labels, parameters.n_states, parameters.min_rows, restarts, series=series)
    patterns = (series[:, states.get_columns(k)].mean(axis=1) for k in range(len(states)))
    return common.replace_regions(states, [_select_members(pattern, parameters.min_rows) for pattern in patterns])


def describe_method(parameters: CapsParameters) -> str:
    distance = "correlation" if parameters.distance == "correlation" else "Euclidean"
    return (
        f"{common.describe_preparation(parameters)} All volumes were divided into {parameters.n_states} co-activation "
        f"patterns by k-means ({distance} distance; random starts: {parameters.starts}). A pattern's regions were "
        f"those whose absolute mean was at least {MIN_LOADING} times the mean of the three largest."
    )


ALGORITHM = Algorithm(
    title="Co-activation patterns",
    help="States from k-means on single volumes: the regions that are high or low together (CAPs).",
    parameters=CapsParameters,
    search=find_coactivation_patterns,
    describe=describe_method,
    references=(
        "Liu X, Duyn JH (2013). Time-varying functional network information extracted from brief instances of "
        "spontaneous brain activity. Proceedings of the National Academy of Sciences 110:4392-4397.",
    ),
    empty_hint=common.EMPTY_HINT,
    surrogate_tests=common.SURROGATE_TESTS,
    departures=(
        common.SINGLE_SCAN,
        "Every volume is clustered, so that each has a state. The paper clusters only those in which a seed region is "
        "highest.",
        "The volumes consist of regions, not voxels, and are not thresholded before clustering.",
    ),
)
