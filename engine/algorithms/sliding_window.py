"""k-means on correlations in sliding windows (Allen et al. 2014)."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search
from boldtile.engine.algorithms.segmentation.partition import record_states, resolve_tr
from boldtile.engine.algorithms.state_baselines import common, windows
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters, Note
from boldtile.engine.core.parameters import make_field

MIN_WINDOW_VOLUMES = 3
STEPS_PER_WINDOW = 10
MAX_CORRELATIONS = 2**27
"""Memory limit: windows x pairs of regions (540 MB)."""


class SlidingWindowParameters(common.StateBaselineParameters):
    n_states: int = common.make_state_count_field(7)
    window_seconds: float = make_field(44.0, "Window (s)", "The length of its rectangle.", low=1, high=3600)
    taper_seconds: float = make_field(
        6.0, "Taper (s)", "The SD of the Gaussian that smooths the rectangle; 0 for none.", low=0, high=600
    )
    step: int | None = make_field(
        None,
        "Step",
        "Volumes between windows. Auto: a tenth of the window.",
        low=1,
        high=10_000,
        study=1,
        advanced=True,
    )
    distance: Literal["euclidean", "manhattan"] = make_field(
        "euclidean", "Distance", "Manhattan takes medians as centres, and is slower.", study="manhattan", advanced=True
    )
    starts: int = common.make_starts_field(50)


def _plan_windows(search: Search, parameters: SlidingWindowParameters, tr: float) -> NDArray[np.int64]:
    """Locate the windows, and note each departure from `parameters` that the scan requires."""
    length = max(round(min(parameters.window_seconds / tr, 1e9)), MIN_WINDOW_VOLUMES)
    if length > (longest := int(np.bincount(search.segments).max())):
        text = f"The window was shortened from {length:,} volumes to {longest:,}, the longest uninterrupted stretch."
        search.notes.append(Note(text, "warning"))
        length = longest
    n_pairs = len(search.values) * (len(search.values) - 1) // 2
    step = requested_step = parameters.step or max(1, round(length / STEPS_PER_WINDOW))
    while len(bounds := windows.locate_windows(search.segments, length, step)) * n_pairs > MAX_CORRELATIONS:
        if step >= length:
            raise InputError(
                f"{len(bounds):,} windows of {len(search.values):,} regions exceed the limit of {MAX_CORRELATIONS:,} "
                "correlations. Use fewer regions or a larger window_seconds."
            )
        step += 1
    if step > requested_step:
        text = f"The step was raised from {requested_step} to {step} volumes, to store at most {MAX_CORRELATIONS:,}"
        search.notes.append(Note(f"{text} correlations.", "warning"))
    if count := np.count_nonzero(~np.isin(search.segments, search.segments[bounds[:, 0]])):
        text = f"{count:,} of {len(search.segments):,} volumes lie in stretches of less than half a window"
        search.notes.append(Note(f"{text}, and take the state of the nearest window.", "warning"))
    return bounds


def find_window_states(search: Search, parameters: SlidingWindowParameters) -> Biclusters:
    tr, series = resolve_tr(search), common.prepare_series(search, parameters)
    bounds, sigma = _plan_windows(search, parameters, tr), min(parameters.taper_seconds / tr, series.shape[1])
    features = windows.compute_window_correlations(series, search.segments, bounds, sigma)
    partitions = windows.cluster_windows(
        features, parameters.n_states, parameters.distance, parameters.starts, search.seed, search.is_timed_out
    )
    nearest = windows.find_nearest_windows(bounds, search.segments, search.runs)
    labels, *restarts = (partition[nearest] for partition in partitions)
    return record_states(search, labels, parameters.n_states, parameters.min_rows, restarts, series=series)


def describe_method(parameters: SlidingWindowParameters) -> str:
    taper = f", tapered by a Gaussian with an SD of {parameters.taper_seconds:g} s," * (parameters.taper_seconds > 0)
    step = f"{parameters.step} TR" if parameters.step else "a tenth of their length"
    return (
        f"{common.describe_preparation(parameters)} Correlations in windows of {parameters.window_seconds:g} s{taper} "
        f"in steps of {step} were Fisher-transformed and divided into {parameters.n_states} states by k-means "
        f"({parameters.distance.title()} distance), initialised on the windows of locally maximal variance (random "
        f"starts: {parameters.starts}). Each volume took the state of the nearest window."
    )


ALGORITHM = Algorithm(
    title="Sliding windows",
    help="States from k-means on the correlations in sliding windows.",
    parameters=SlidingWindowParameters,
    search=find_window_states,
    describe=describe_method,
    references=(
        "Allen EA, Damaraju E, Plis SM, Erhardt EB, Eichele T, Calhoun VD (2014). Tracking whole-brain connectivity "
        "dynamics in the resting state. Cerebral Cortex 24:663-676.",
    ),
    empty_hint=common.EMPTY_HINT,
    surrogate_tests=common.SURROGATE_TESTS,
    departures=(
        common.SINGLE_SCAN,
        "Correlations are Pearson's, between regions. The paper regularises those of independent components by the "
        "graphical lasso.",
        "The defaults are the Euclidean distance and a step of a tenth of the window; the preset has the paper's "
        "Manhattan distance and step of one volume.",
        f"The windows that initialise k-means are thinned or supplemented to about {windows.MIN_EXEMPLARS_PER_STATE} "
        f"to {windows.MAX_EXEMPLARS_PER_STATE} for each state, and there are 50 random starts; the paper has 500.",
        "A window and its taper end at a censored volume and at the end of a run. Nothing is padded.",
    ),
)
