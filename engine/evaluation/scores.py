"""Bicluster scores: a log-likelihood ratio minus the cost of encoding the bicluster's cells."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parallel import map_in_threads
from boldtile.engine.evaluation.background import Background
from boldtile.engine.evaluation.likelihood import (
    CURRENT,
    MEMBER_BONUS,
    STRENGTHS,
    Group,
    accept_change,
    clear_group,
    compute_drop_evidence,
    compute_length_cost,
    compute_log_binomial,
    compute_member_cost,
    create_group,
    fill_evidence,
    get_min_strength_index,
    try_change,
)
from boldtile.engine.evaluation.simd import leaf_kernel

CHUNK_SIZE = 20_000
WEAK_SIGNAL_COST = 30.0
"""The penalty, in nats, for a large episode whose strength is below `get_min_strength_index`."""
QUIET_VARIANCE = 0.9
"""Regions are quiet only below this fraction of their baseline variance."""
SHARED, QUIET = range(2)
"""The two causes of a smaller distance between regions: a shared signal, and a common amplitude drop."""


@leaf_kernel
def _sum_capped(evidence: NDArray) -> float:
    """Sum `evidence`, capping each volume at three times the third largest so that a spike cannot dominate."""
    total, first, second, third = 0.0, 0.0, 0.0, 0.0
    for ratio in evidence:
        total += ratio
        if ratio > third:
            third = min(ratio, second)
            second = max(min(ratio, first), second)
            first = max(ratio, first)
    return total - max(first - 3 * third, 0) - max(second - 3 * third, 0)


@leaf_kernel
def _is_more_coherent(background: Background, rows: NDArray, signs: NDArray, cells: NDArray, n: int) -> bool:
    """Return whether the members' mean explains more of their variance in `cells` than in the background."""
    shared, total, baseline_total = 0.0, 0.0, 0.0
    for t in range(n):
        signed = 0.0
        for i in range(len(rows)):
            signed += signs[i] * cells[0, i, t]
            total += cells[0, i, t] ** 2
        shared += signed**2
    for i in range(len(rows)):
        baseline_total += 1 / background.weights[rows[i]]
    baseline_shared = baseline_total
    for f in range(background.loadings.shape[1]):
        signed = 0.0
        for i in range(len(rows)):
            signed += signs[i] * background.loadings[rows[i], f]
            baseline_total += background.loadings[rows[i], f] ** 2
        baseline_shared += signed**2
    return shared * baseline_total > baseline_shared * total


@leaf_kernel
def _has_low_variance(series: NDArray, rows: NDArray, lags: NDArray, volumes: NDArray, weights: NDArray) -> bool:
    """Return whether the unwhitened `series` have low variance: the residuals can shrink while they do not."""
    excess = 0.0
    for i in range(len(rows)):
        for t in range(len(volumes)):
            excess += weights[t] * (series[rows[i], volumes[t] + lags[i]] ** 2 - QUIET_VARIANCE)
    return excess < 0


@leaf_kernel
def _split_evidence(
    background: Background, rows: NDArray, signs: NDArray, cells: NDArray, group: Group, min_level: int
) -> tuple[float, float]:
    """Return the capped evidence at the likeliest strength, split into (shared signal, amplitude drop).

    Each part is the maximum over both views. The shared part is 0 unless `_is_more_coherent`.
    """
    n = cells.shape[2]
    if len(rows) < 2 or n < 3:
        return 0.0, 0.0
    shared, quiet = 0.0, 0.0
    for view in range(2 if len(group.factors) else 1):
        clear_group(group, group.weights[:n])
        for i in range(len(rows)):
            row, sign = np.int64(rows[i]), np.int64(signs[i])
            try_change(background, group, view == 1, row, cells[0, i], cells[1, i], sign, np.int64(1))
            accept_change(background, group, view == 1, row, cells[0, i], sign, np.int64(1))
        drop = compute_drop_evidence(group, n, len(rows))
        for level in range(min(min_level, get_min_strength_index(0.0)), len(STRENGTHS)):
            if fill_evidence(group, np.int64(CURRENT), n, len(rows), level) > min(shared + drop, quiet):
                evidence = _sum_capped(group.evidence[:n])
                shared = max(shared, evidence - drop - WEAK_SIGNAL_COST * (level < min_level))
                quiet = max(quiet, min(evidence, drop))
    return shared * _is_more_coherent(background, rows, signs, cells, n), quiet


@kernel(fastmath=True)
def _fill_scores(background: Background, transient: bool, n_before: NDArray, lists: tuple) -> NDArray:
    """`n_before` counts the uncensored volumes before each volume; its last entry is the total."""
    row_offsets, rows, signs, lags, column_offsets, columns = lists
    table = np.empty((len(row_offsets) - 1, 2))
    group, buffer = create_group(background), np.empty(0, np.float32)
    for k in range(len(table)):
        first, last = row_offsets[k], row_offsets[k + 1]
        volumes = columns[column_offsets[k] : column_offsets[k + 1]]
        n_members, n = last - first, len(volumes)
        if len(buffer) < 2 * n_members * n:
            buffer = np.empty(2 * n_members * n, np.float32)
        cells = buffer[: 2 * n_members * n].reshape(2, n_members, n)
        for t in range(n):
            group.weights[t] = 1
        n_negative, n_lagged = 0, 0
        for i in range(n_members):
            row, lag = rows[first + i], lags[first + i]
            n_negative += signs[first + i] < 0
            n_lagged += lag != 0
            for t in range(n):
                cells[0, i, t] = background.values[row, volumes[t] + lag]
                cells[1, i, t] = background.residuals[row, volumes[t] + lag]
                group.weights[t] = min(group.weights[t], background.volume_weights[volumes[t] + lag])
        cost = compute_member_cost(len(background.values), n_members, n_negative)
        cost += compute_log_binomial(n_members, n_lagged) + n_lagged
        scattered = n > 0 and n_before[volumes[-1]] - n_before[volumes[0]] >= n
        if scattered:
            cost += compute_log_binomial(n_before[-1], min(n, n_before[-1])) * float(background.volume_weights.max())
        min_level, n_samples = 0, float(group.weights[:n].sum())
        if transient:
            min_level = get_min_strength_index(n_members * n_samples)
            cost = cost + compute_length_cost(n_samples) - MEMBER_BONUS * n_members
        members = rows[first:last]
        shared, quiet = _split_evidence(background, members, signs[first:last], cells, group, min_level)
        quiet *= transient and not scattered
        if quiet and not _has_low_variance(background.series, members, lags[first:last], volumes, group.weights):
            quiet = 0.0
        table[k, SHARED], table[k, QUIET] = shared - cost, quiet - cost
    return table


def compute_scores(
    background: Background, biclusters: Biclusters, censored: NDArray[np.bool_], transient: bool
) -> NDArray:
    """Return biclusters x (SHARED, QUIET) scores in nats; negative where the cost exceeds the evidence.

    If `transient`, the minimum strength of an episode applies. QUIET requires `transient` and contiguous volumes:
    any real scan has scattered low-variance volumes.
    """
    n_before = np.cumulative_sum(~censored, include_initial=True)
    members = biclusters.rows, biclusters.all_signs, biclusters.all_lags

    def score_chunk(start: int) -> NDArray[np.float64]:
        part = slice(start, start + CHUNK_SIZE + 1)
        lists = biclusters.row_offsets[part], *members, biclusters.column_offsets[part], biclusters.columns
        return _fill_scores(background, transient, n_before, lists)

    if len(biclusters) <= CHUNK_SIZE:
        return score_chunk(0)
    return np.concatenate(list(map_in_threads(score_chunk, range(0, len(biclusters), CHUNK_SIZE))))
