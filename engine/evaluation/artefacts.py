"""Detection of spikes and head movements from the signal alone."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel

MAX_ARTEFACT_FRACTION = 0.2
"""The maximum fraction of a run above the threshold; anything more frequent is signal, not artefact."""
MAX_UNTESTED_STEPS = 3
"""With at most this many artefacts, each gets a level step: an undetectably small one can still mimic an episode."""
MIN_VOLUMES = 16
"""Shorter runs are too short to estimate a baseline."""


@kernel(fastmath=True)
def _compute_energies(series: NDArray) -> NDArray:
    """Return 2 x volumes: the regions' mean square, each clipped at 2 SD, and their summed excess over 3 SD.

    Each row is scaled by its own SD, estimated with outliers clipped, and is limited to 6 SD.
    """
    n_regions, n_volumes = series.shape
    energies = np.zeros((2, n_volumes), np.float32)
    for j in range(n_regions):
        row = series[j]
        variance = np.float32(1e30)
        for _ in range(4):
            limit, total = np.float32(6.25) * variance, np.float32(0)
            for t in range(n_volumes):
                total += min(row[t] * row[t], limit)
            variance = np.float32(total / (0.978 * n_volumes) + 1e-20)
        weight = np.float32(1) / variance
        for t in range(n_volumes):
            square = min(row[t] * row[t] * weight, np.float32(36))
            energies[0, t] += min(square, np.float32(4)) / np.float32(n_regions)
            energies[1, t] += max(square - np.float32(9), np.float32(0))
    return energies


def _score_outliers(series: NDArray[np.float32]) -> NDArray:
    """Score each volume as an outlier, moderate in all regions or extreme in some. The threshold is 1."""
    overall, excess = _compute_energies(series)
    overall = np.cbrt(overall)  # makes a mean square approximately normal
    ranks = len(overall) * np.array([2, 3]) // 4
    (median, upper), (median_excess, upper_excess) = np.sort([overall, excess])[:, ranks]
    global_scores = (overall - median) / max(6.5 * (upper - median), 0.13 * median, 1e-6)
    local_scores = (excess - median_excess) / max(6.5 * (upper_excess - median_excess), 40 + 0.4 * len(series))
    return np.maximum(global_scores, local_scores)


def find_true_intervals(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the start and stop of each contiguous interval of True in `mask`: n x 2."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def find_artefacts(run: NDArray[np.float32]) -> tuple[NDArray[np.bool_], list[int]]:
    """Return a mask of the volumes with a spike or movement, and the volumes at which the level may step.

    `run` is regions x volumes, centred. Both the signal and its first difference (DVARS) are tested.
    """
    n_volumes = run.shape[1]
    artefact_mask = np.zeros(n_volumes, bool)
    if n_volumes < MIN_VOLUMES:
        return artefact_mask, []
    scores = np.maximum(_score_outliers(run), np.append(0, _score_outliers(np.diff(run))))
    if scores.max() <= 1:
        return artefact_mask, []
    floor = np.quantile(scores, 1 - MAX_ARTEFACT_FRACTION)
    for start, stop in find_true_intervals(scores > max(0.5, floor)):
        if scores[start:stop].max() > 1:
            artefact_mask[max(start - 1, 0) : stop + 1] = True
    return artefact_mask, _find_steps(run, artefact_mask)


def _find_steps(run: NDArray[np.float32], artefact_mask: NDArray[np.bool_], span: int = 6) -> list[int]:
    """Return the artefacts' ends: above `MAX_UNTESTED_STEPS`, only those where the mean of `span` volumes shifts."""
    clean = np.flatnonzero(~artefact_mask)
    joins = np.flatnonzero(np.diff(clean) > 1) + 1
    if len(joins) <= MAX_UNTESTED_STEPS or len(clean) < 4 * span:
        return clean[joins[:MAX_UNTESTED_STEPS]].tolist()
    sums = np.cumsum(np.pad(run[:, clean], ((0, 0), (1, 0))), axis=1)
    shift = _score_outliers(np.ascontiguousarray(sums[:, 2 * span :] - 2 * sums[:, span:-span] + sums[:, : -2 * span]))
    return [int(clean[i]) for i in joins if span <= i < span + len(shift) and shift[i - span] > 0.5]
