"""Convert a partition of the volumes into `States` and biclusters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Search
from boldtile.engine.algorithms.segmentation.measures import mask_empty_states, measure_states
from boldtile.engine.algorithms.segmentation.regions import compute_coupling_change, find_state_regions
from boldtile.engine.core.model import Biclusters, Note, States
from boldtile.engine.preprocessing.scaling import flip_to_majority
from boldtile.engine.stats.clustering import compute_ari

ASSUMED_TR = 2.0


def resolve_tr(search: Search) -> float:
    """Return the repetition time, for settings in seconds. If it is unknown, assume one and add a note."""
    note = Note(f"The TR is unknown, so durations assume {ASSUMED_TR:g} s. Enter it to be sure (--tr).")
    if not search.tr and note not in search.notes:
        search.notes.append(note)
    return search.tr or ASSUMED_TR


def order_by_first_visit(labels: NDArray, n_states: int) -> NDArray[np.int16]:
    """Renumber `labels` in order of first appearance, empty states last, so that no number depends on the seed."""
    first_indices = np.full(n_states, len(labels))
    np.minimum.at(first_indices, labels, np.arange(len(labels)))
    order = np.lexsort((first_indices, mask_empty_states(np.bincount(labels, minlength=n_states))))
    return np.argsort(order).astype(np.int16)[labels]


def record_states(
    search: Search,
    labels: NDArray,
    n_states: int,
    min_rows: int,
    restarts: Sequence[NDArray] = (),
    p_value: float | None = None,
    series: NDArray[np.float32] | None = None,
) -> Biclusters:
    """Set `search.states`, and return one bicluster for each non-empty state, if there are at least two.

    `labels` and each of the other `restarts` have an entry for each column. The regions are selected from `series`,
    by default the standardised values.
    """
    labels, standardised = order_by_first_visit(labels, n_states), search.z_scores
    measures = measure_states(labels, n_states, search.segments, standardised.mean(axis=0), search.motion)
    agreement = float(np.mean([compute_ari(labels, other) for other in restarts])) if restarts else None
    search.states = States(labels, n_states, p_value, agreement, measures)
    indices = np.flatnonzero([not state.is_empty for state in measures])
    if 0 < len(indices) < n_states:
        text = f"{n_states - len(indices)} of the {n_states} states have too few volumes to be described or tested."
        search.notes.append(Note(text))
    if len(indices) < 2:
        return Biclusters.from_lists()
    masks = labels == indices[:, None]
    signs = find_state_regions(standardised if series is None else series, masks, min_rows)
    changes = np.array([compute_coupling_change(standardised, *pair) for pair in zip(signs, masks, strict=True)])
    signs = flip_to_majority(signs)
    follows_motion = np.array([measures[k].follows_motion for k in indices])
    biclusters = Biclusters.from_masks(signs != 0, masks, state=indices, coupling_change=changes)
    return replace(biclusters, signs=signs[signs != 0]).add_fields(follows_motion=follows_motion)
