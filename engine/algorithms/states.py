"""Connectivity states: recurring patterns of covariance, found without a window."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.algorithms.segmentation.measures import mask_empty_states
from boldtile.engine.algorithms.segmentation.partition import record_states, resolve_tr
from boldtile.engine.algorithms.state_search.blocks import MAX_STATES, BlockLayout, count_required_volumes
from boldtile.engine.algorithms.state_search.fitting import fit_labels
from boldtile.engine.algorithms.state_search.significance import run_state_test
from boldtile.engine.algorithms.state_search.similarity import EXCLUDED_SECONDS, embed_volumes
from boldtile.engine.core.model import Biclusters, Note
from boldtile.engine.core.parameters import make_field
from boldtile.engine.evaluation.significance import REFERENCES
from boldtile.engine.evaluation.verdicts import ALPHA
from boldtile.engine.evaluation.whitening import whiten

MIN_SURROGATES = 99
"""The state count depends on the test, so this many are drawn even if the run's surrogates are turned off."""


class StateParameters(SearchParameters):
    n_states: int | None = make_field(
        None, "States", "How many states to fit. Auto: selected by a test, which may find none.", low=1, high=MAX_STATES
    )


def fit_states(values: NDArray[np.float64], tr: float, n_states: int, seed: int = 0) -> NDArray[np.int64]:
    """Return each volume's state for one uncensored run (regions x volumes), without the test."""
    whitened = whiten(values, np.ones(values.shape[1], bool), [slice(0, values.shape[1])])
    return fit_labels(BlockLayout(embed_volumes(whitened, tr), tr), n_states, seed)[0]


def search_states(search: Search, parameters: StateParameters, alpha_fraction: float = 1.0) -> Biclusters:
    """The p-value is divided by `alpha_fraction`, for a caller that spends the rest of alpha on other tests."""
    tr, whitened = resolve_tr(search), whiten(*search.expand_columns())
    record = partial(record_states, search, min_rows=max(parameters.min_rows, 2))
    one_state = np.zeros(len(search.volumes), np.int64)
    n_usable, n_required = np.count_nonzero(whitened.usable), count_required_volumes(tr)
    if n_usable < n_required:
        search.notes.append(Note(f"The test for states needs {n_required} usable volumes, and there are {n_usable}."))
        return record(one_state, 1)
    if not whitened.values.any():  # nothing but drift
        return record(one_state, 1)
    layout = BlockLayout(embed_volumes(whitened, tr), tr)
    test = run_state_test(layout, max(search.n_surrogates, MIN_SURROGATES), search.seed, ALPHA * alpha_fraction)
    p_value = min(test.p_value / alpha_fraction, 1.0)
    n_selected = test.n_states if p_value <= ALPHA else 1
    n_states = parameters.n_states or n_selected
    if n_states != n_selected:
        search.notes.append(Note(f"n_states is fixed at {n_states}; the test would have selected {n_selected}."))
    if n_states == 1:
        return record(one_state, 1, p_value=p_value)
    for count in range(n_states, 1, -1):  # too many states are all faint, and can merge into fewer than there are
        labels, *restarts = (labels[search.volumes] for labels in fit_labels(layout, count, search.seed))
        if np.count_nonzero(~mask_empty_states(np.bincount(labels))) >= min(n_selected, count):
            break
    if not parameters.n_states:
        used, labels = np.unique(labels, return_inverse=True)
        n_states = len(used)
    series = layout.embedding.series[:, search.volumes] * whitened.usable[search.volumes]
    biclusters = record(labels, n_states, restarts=restarts, p_value=p_value, series=series)
    return biclusters.add_fields(p_transient=np.full(len(biclusters), p_value))


def describe_states(parameters: StateParameters) -> str:
    count = f"fixed at {parameters.n_states}" if parameters.n_states else "that of the large eigenvalues, plus one"
    return (
        "For connectivity states, series were detrended, prewhitened and whitened across regions. The similarity of "
        f"two volumes more than {EXCLUDED_SECONDS:g} s apart was the squared cosine between their leading principal "
        "components, and volumes were assigned to states by kernel k-means with a Markov chain over time. The leading "
        "eigenvalues of the smoothed similarity matrix were tested against permuted time blocks and against "
        f"phase-randomised surrogates (at least {MIN_SURROGATES} of each), and the larger p-value counted. The number "
        f"of states was {count}. A state's regions were those that loaded on the leading change in covariance."
    )


ALGORITHM = Algorithm(
    title="States",
    help="Recurring patterns of connectivity, with a test for whether there are any. It needs no window length.",
    parameters=StateParameters,
    search=search_states,
    describe=describe_states,
    references=REFERENCES[:1],
    empty_hint="Connectivity looks steady. Set the number of states to divide the scan regardless.",
    surrogate_tests=(),
    precompile_settings=({"n_states": 2},),
)
