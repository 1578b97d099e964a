"""Each state's connectivity difference: Pearson's r within its volumes, minus r within the other uncensored volumes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan, States, Step
from boldtile.engine.preprocessing.scaling import compute_z_scores

MAX_REGIONS = 10_000
"""One float32 matrix of this size takes 400 MB."""
MIN_VOLUMES = 3
STEP = Step(
    "A state's connectivity difference was Pearson's correlation over its volumes minus that over the other uncensored "
    "volumes, with each region standardised within runs; it is descriptive, since the states were fitted to the same "
    "data. A visit ended at a censored volume or at the end of a run, and dwell time was the mean length of a visit."
)


def standardise_uncensored(scan: Scan, rows: NDArray | None = None) -> NDArray[np.float32]:
    """Return `rows` (default: all) x uncensored volumes, z-scored within each run."""
    data = scan.data if rows is None else scan.data[rows]
    runs = (np.ascontiguousarray(data[:, run][:, ~scan.censored[run]]) for run in scan.runs)
    return np.hstack([compute_z_scores(run) for run in runs if run.size], dtype=np.float32)


def _compute_correlations(products: NDArray, sums: NDArray, count: int) -> NDArray[np.float32]:
    """Return Pearson's r from the sums of products and the sums over `count` volumes; 0 for a constant region."""
    correlations = products - np.outer(sums, sums / count)
    squares = correlations.diagonal().copy()
    scales = 1 / np.sqrt(np.where(squares > 1e-4 * count, squares, np.inf))
    correlations *= scales
    correlations *= scales[:, None]
    return correlations


def iterate_connectivity_differences(
    scan: Scan, states: States, rows: NDArray | None = None
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Yield each state's index and its difference, `rows` x `rows` (default: all regions), with a diagonal of 0.

    A state is skipped if it is empty, or if it or the rest of the scan has fewer than `MIN_VOLUMES` volumes.
    """
    if (row_count := len(scan.data if rows is None else rows)) > MAX_REGIONS:
        raise InputError(f"A connectivity matrix can have at most {MAX_REGIONS:,} regions, not {row_count:,}.")
    series, labels = standardise_uncensored(scan, rows), states.labels[~scan.censored]
    all_products, all_sums = series @ series.T, series.sum(axis=1)
    for state, measures in enumerate(states.measures):
        inside = np.ascontiguousarray(series[:, labels == state])
        count, other_count = inside.shape[1], len(labels) - inside.shape[1]
        if measures.is_empty or min(count, other_count) < MIN_VOLUMES:
            continue
        products, sums = inside @ inside.T, inside.sum(axis=1)
        difference = _compute_correlations(products, sums, count)
        difference -= _compute_correlations(all_products - products, all_sums - sums, other_count)
        np.fill_diagonal(difference, 0)
        yield state, difference
