"""Occupancy, visits, transitions, head motion and global amplitude of each state."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import StateMeasures

MIN_VOLUMES, MIN_OCCUPANCY = 5, 0.02
"""A state below either limit is empty."""
MIN_MOTION_RATIO, MIN_MOTION_Z = 1.2, 3.0
"""A state follows motion if its displacement exceeds that of the other volumes by this ratio and this z-score."""


def mask_empty_states(counts: NDArray) -> NDArray[np.bool_]:
    return counts < max(MIN_VOLUMES, MIN_OCCUPANCY * counts.sum())


def _is_motion_higher(motion: NDArray[np.float64], is_inside: NDArray[np.bool_]) -> bool:
    """Compare the displacement in a state with the rest, allowing for its first-order autocorrelation."""
    if is_inside.all() or not motion[is_inside].mean() > MIN_MOTION_RATIO * motion[~is_inside].mean():
        return False
    values = np.sqrt(motion.clip(0))  # displacement is skewed to the right
    inside, outside = values[is_inside].mean(), values[~is_inside].mean()
    residuals = values - np.where(is_inside, inside, outside)
    phi = np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-12), 0, 0.95)
    variance = residuals.var() * (1 + phi) / (1 - phi) * (1 / is_inside.sum() + 1 / (~is_inside).sum())
    return bool(inside - outside > MIN_MOTION_Z * np.sqrt(variance))


def measure_states(
    labels: NDArray, n_states: int, segments: NDArray, global_signal: NDArray, motion: NDArray[np.float64] | None
) -> tuple[StateMeasures, ...]:
    """Summarise each state. The arrays have one entry per uncensored volume; no visit spans two `segments`."""
    counts = np.bincount(labels, minlength=n_states)
    is_continued = np.diff(segments) == 0
    is_switch = is_continued & (np.diff(labels) != 0)
    visits = np.bincount(labels[np.r_[True, is_switch | ~is_continued]], minlength=n_states)
    transitions = np.zeros((n_states, n_states), int)
    np.add.at(transitions, (labels[:-1][is_switch], labels[1:][is_switch]), 1)
    power = global_signal**2 / max(float(np.mean(global_signal**2)), 1e-30)
    is_empty = mask_empty_states(counts)
    follows_motion = np.array(
        [motion is not None and not is_empty[k] and _is_motion_higher(motion, labels == k) for k in range(n_states)]
    )
    if follows_motion.any() and np.count_nonzero(~follows_motion & ~is_empty) == 1:
        follows_motion = ~is_empty  # the remaining state is only the absence of motion
    return tuple(
        StateMeasures(
            occupancy=count / len(labels),
            n_visits=int(visits[k]),
            dwell_volumes=count / int(visits[k]) if count else None,
            transitions=tuple(transitions[k].tolist()),
            motion=float(motion[labels == k].mean()) if count and motion is not None else None,
            global_amplitude=float(np.sqrt(power[labels == k].mean())) if count else None,
            is_empty=bool(is_empty[k]),
            follows_motion=bool(follows_motion[k]),
        )
        for k, count in enumerate(counts.tolist())
    )
