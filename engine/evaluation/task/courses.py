"""A bicluster's mean time course, its fitted response and its event-locked average."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters, Scan, TaskStatistics
from boldtile.engine.evaluation.task.design import get_frame_times, remove_drift, split_events
from boldtile.engine.preprocessing.scaling import compute_z_scores

SECONDS_BEFORE = 6.0
SECONDS_AFTER = 20.0
"""The window of an event-locked average extends this far beyond the median event's end."""


@dataclass(frozen=True, eq=False)
class EventAverage:
    """The mean of a time course around the onsets of events. Each array has one entry for each of `times`."""

    times: NDArray[np.float64]
    """Seconds from the onset, in steps of the TR."""
    mean: NDArray[np.float64]
    low: NDArray[np.float64]
    """With `high`, Student's 95% interval over events; NaN for fewer than two."""
    high: NDArray[np.float64]
    counts: NDArray[np.int64]
    """The number of events that have an uncensored volume of their own run at that time."""
    duration: float
    """The median duration of the events in seconds."""


def compute_mean_course(scan: Scan, biclusters: Biclusters, k: int) -> NDArray[np.float64]:
    """Average the regions of bicluster `k`, z-scored within each run, with signs and lags; NaN where censored."""
    members = zip(biclusters.get_rows(k), biclusters.get_signs(k), biclusters.get_lags(k), strict=True)
    aligned = np.array([sign * np.roll(scan.data[row], -lag) for row, sign, lag in members])
    course = np.full(scan.n_volumes, np.nan)
    for run in scan.runs:
        if len(volumes := run.start + np.flatnonzero(~scan.censored[run])):
            course[volumes] = compute_z_scores(aligned[:, volumes]).mean(axis=0)
    return course


def compute_fitted_response(
    scan: Scan, biclusters: Biclusters, statistics: TaskStatistics, k: int
) -> NDArray[np.float64] | None:
    """Return the model's fit to `compute_mean_course`, drift included; NaN where censored. None if `k` is untested."""
    if (row := statistics.find_row(k)) is None:
        return None
    course = compute_mean_course(scan, biclusters, k)
    return course - remove_drift(scan, (course - statistics.coefficients[row] @ statistics.regressors)[None])[0]


def compute_event_average(scan: Scan, course: NDArray, conditions: Collection[str]) -> EventAverage | None:
    """Average the detrended `course` around the events of `conditions`, at the nearest volumes. None without events."""
    from scipy.special import stdtrit

    events = [event for event in scan.events if event.condition in conditions]
    if not events or not (tr := scan.tr):
        return None
    duration = float(np.median([event.duration for event in events]))
    last_lag = min(np.ceil((duration + SECONDS_AFTER) / tr), scan.n_volumes)
    lags = np.arange(-np.ceil(SECONDS_BEFORE / tr), last_lag + 1)
    values, times, epochs = remove_drift(scan, course[None])[0], get_frame_times(scan), []
    for run, run_events in zip(scan.runs, split_events(scan, events), strict=True):
        padded = np.pad(np.where(scan.censored, np.nan, values)[run], 1, constant_values=np.nan)
        onsets = np.floor((np.array([event.onset for event in run_events]) - times[run.start]) / tr + 0.5)
        epochs.append(padded[np.clip(onsets[:, None] + lags + 1, 0, len(padded) - 1).astype(int)])
    samples = np.vstack(epochs)
    counts = np.isfinite(samples).sum(axis=0)
    with np.errstate(all="ignore"):
        mean = np.nansum(samples, axis=0) / counts
        error = np.sqrt(np.nansum((samples - mean) ** 2, axis=0) / (counts * (counts - 1)))
    margin = stdtrit(counts - 1, 0.975) * error
    return EventAverage(lags * tr, mean, mean - margin, mean + margin, counts, duration)
