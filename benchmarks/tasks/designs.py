"""Invented task designs."""

import numpy as np

from boldtile.engine.core.model import Event

DESIGN_KINDS = ("periodic blocks", "mixed blocks", "fast events", "slow events")


def invent_design(kind: str, seconds: float, rng: np.random.Generator) -> tuple[tuple[Event, ...], tuple[str, ...]]:
    """Return the events of a scan of `seconds`, with conditions c0, c1, ..., and a contrast if there are several."""
    if kind == "periodic blocks":
        duration = rng.uniform(10, min(60, seconds / 5))
        onsets, condition_count = np.arange(rng.uniform(0, 2 * duration), seconds, 2 * duration), rng.integers(1, 3)
    elif kind == "mixed blocks":
        duration, condition_count = rng.uniform(15, max(30, seconds / 9)), rng.integers(2, 5)
        gaps = rng.uniform(0, rng.choice([2, 20, 40]), int(seconds / duration) + 1)
        onsets = np.cumsum(gaps + duration) - duration
    else:
        duration, condition_count = float(rng.choice([0, 1, 2])), rng.integers(1, 5)
        intervals = 2 + rng.exponential(3, int(seconds)) if kind == "fast events" else rng.uniform(12, 30, int(seconds))
        onsets = np.cumsum(intervals)
    onsets = onsets[onsets < seconds - 10]
    labels = np.arange(len(onsets)) % condition_count
    labels = labels if kind == "periodic blocks" else rng.permutation(labels)
    events = tuple(Event(float(t), float(duration), f"c{label}") for t, label in zip(onsets, labels, strict=True))
    return events, ("c0 - c1",) if labels.max() > 0 else ()
