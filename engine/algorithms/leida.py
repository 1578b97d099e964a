"""Leading eigenvector dynamics analysis (Cabral et al. 2017)."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search
from boldtile.engine.algorithms.segmentation.partition import record_states, resolve_tr
from boldtile.engine.algorithms.state_baselines import centroids, common, phases
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field


class LeidaParameters(common.StateBaselineParameters):
    n_states: int = common.make_state_count_field(5)
    low_hz: float = make_field(
        0.0, "Band from (Hz)", "Slower waves are removed before phases are taken; 0 removes none.", low=0, high=50
    )
    high_hz: float = make_field(0.0, "Band to (Hz)", "Faster waves are removed; 0 removes none.", low=0, high=50)
    distance: Literal["euclidean", "cosine"] = make_field(
        "euclidean", "Distance", "Between eigenvectors.", advanced=True
    )
    starts: int = common.make_starts_field(5)


def _resolve_band(search: Search, parameters: LeidaParameters) -> tuple[float, float]:
    """Return the cut-offs in cycles per volume."""
    low, high = parameters.low_hz, parameters.high_hz
    if high and low >= high:
        raise InputError(f"low_hz={low:g} must be below high_hz={high:g}.")
    tr = resolve_tr(search) if low or high else 1.0
    if low * tr >= 0.5:
        raise InputError(f"low_hz={low:g} must be below the Nyquist frequency, {0.5 / tr:.3g} Hz at a TR of {tr:g} s.")
    return low * tr, high * tr


def _select_community(centre: NDArray, min_rows: int) -> NDArray[np.int8]:
    """Mark the regions that are out of phase with the majority; all regions if fewer than `min_rows` are."""
    is_minority = centre > 0
    return (is_minority | (is_minority.sum() < min_rows)).astype(np.int8)


def find_phase_states(search: Search, parameters: LeidaParameters) -> Biclusters:
    series = common.prepare_series(search, parameters)
    vectors = phases.compute_leading_eigenvectors(series, search.segments, *_resolve_band(search, parameters))
    fits = centroids.iterate_kmeans(vectors, parameters.n_states, parameters.distance, parameters.starts, search.seed)
    labels, *restarts = (fit.labels for fit in common.collect_fits(fits, search.is_timed_out))
    states = record_states(search, labels, parameters.n_states, parameters.min_rows, restarts, series=series)
    centres = (vectors[states.get_columns(k)].mean(axis=0) for k in range(len(states)))
    return common.replace_regions(states, [_select_community(centre, parameters.min_rows) for centre in centres])


def describe_method(parameters: LeidaParameters) -> str:
    cutoffs = (("high-pass", parameters.low_hz), ("low-pass", parameters.high_hz))
    filters = " and ".join(f"a {kind} filter at {hz:g} Hz" for kind, hz in cutoffs if hz)
    return (
        f"{common.describe_preparation(parameters)} Phases were estimated by the Hilbert transform"
        f"{filters and f', after {filters}'}. The leading eigenvectors of the volumes' phase coherence matrices were "
        f"divided into {parameters.n_states} states by k-means ({parameters.distance.replace('eu', 'Eu')} distance; "
        f"random starts: {parameters.starts})."
    )


ALGORITHM = Algorithm(
    title="LEiDA",
    help="States from k-means on the leading eigenvector of each volume's phase coherence.",
    parameters=LeidaParameters,
    search=find_phase_states,
    describe=describe_method,
    references=(
        "Cabral J, Vidaurre D, Marques P, et al. (2017). Cognitive performance in healthy older adults relates to "
        "spontaneous switching between states of functional connectivity during rest. Scientific Reports 7:5135.",
    ),
    empty_hint=common.EMPTY_HINT,
    surrogate_tests=common.SURROGATE_TESTS,
    departures=(
        common.SINGLE_SCAN,
        "The filter and the Hilbert transform are applied to each uninterrupted stretch alone. Its first and last "
        "volumes, whose phases are least reliable, are kept.",
        "A state's regions are those with a positive mean element, the majority being negative. If there are fewer "
        "than `min_rows`, the state is one of global coherence, and has all regions.",
    ),
    libraries=("scipy.fft",),
)
