"""A randomisation test of the volumes in which a bicluster is present.

An indicator with a few long visits is far from Gaussian, so its null distribution is simulated. Each draw keeps the
order and lengths of a run's visits, scales each gap between them by an exponential variate, and shifts the run
circularly. Shifts alone would reproduce the observed fit whenever they map the design onto itself.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Scan
from boldtile.engine.evaluation.artefacts import find_true_intervals
from boldtile.engine.evaluation.task.design import remove_drift

MIN_DRAWS = 1_000
MAX_DRAWS = 20_000
_MAX_CELLS = 2_000_000
"""The number of draws falls, down to `MIN_DRAWS`, so that draws x (visits + tests) stays below this."""


class PresenceFit(NamedTuple):
    slopes: NDArray[np.float64]
    """Biclusters x contrasts: the regression of the indicator on the contrast's regressor."""
    correlations: NDArray[np.float32]
    """Biclusters x draws x contrasts. Draw 0 is the observed one."""


def _list_visits(indicator: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the start and the length of each stretch of True."""
    starts, stops = find_true_intervals(indicator).T
    return starts, stops - starts


def draw_visits(
    indicator: NDArray[np.bool_], shifts: NDArray, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the starts (draws x visits) and lengths of the visits on a circle. The first draw is `indicator`."""
    starts, lengths = _list_visits(indicator)
    gaps = np.diff(starts, append=starts[0] + len(indicator)) - lengths
    factors = rng.standard_exponential((len(shifts), len(gaps))) + 1e-12
    factors[0] = 1
    cumulative = np.cumsum(factors * gaps, axis=1)
    offsets = np.rint(cumulative[:, :-1] * (gaps.sum() / cumulative[:, -1:])).astype(np.intp) + np.cumsum(lengths[:-1])
    return (starts[0] + shifts[:, None] + np.pad(offsets, ((0, 0), (1, 0)))) % len(indicator), lengths


def fit_presence(scan: Scan, indicators: NDArray[np.bool_], expected: NDArray, rng: np.random.Generator) -> PresenceFit:
    """Correlate `indicators` (biclusters x volumes) with `expected` (contrasts x volumes) within runs."""
    expected = remove_drift(scan, expected, 0)
    visit_count = sum(len(_list_visits(indicator[~scan.censored])[0]) for indicator in indicators)
    test_count = len(indicators) * len(expected)
    draw_count = int(np.clip(_MAX_CELLS // (visit_count + test_count), MIN_DRAWS, MAX_DRAWS))
    sums = np.zeros((len(indicators), draw_count, len(expected)), np.float32)
    for run in scan.runs:
        if not len(volumes := run.start + np.flatnonzero(~scan.censored[run])):
            continue
        # All biclusters share the shifts, so that the correction accounts for their dependence.
        shifts = np.r_[0, rng.integers(len(volumes), size=draw_count - 1)]
        integral = np.pad(np.tile(expected[:, volumes].T, (2, 1)).cumsum(axis=0), ((1, 0), (0, 0)))
        for total, indicator in zip(sums, indicators[:, volumes], strict=True):
            if indicator.any() and not indicator.all():
                total += _sum_visits(integral, *draw_visits(indicator, shifts, rng))
    indicator_norms = np.linalg.norm(remove_drift(scan, indicators, 0), axis=1)
    expected_norms = np.maximum(np.linalg.norm(expected, axis=1), 1e-9)
    slopes = sums[:, 0] / expected_norms**2
    sums /= np.maximum(indicator_norms, 1e-9)[:, None, None] * expected_norms
    return PresenceFit(slopes, sums)


def _sum_visits(integral: NDArray, starts: NDArray, lengths: NDArray) -> NDArray[np.float64]:
    """Return draws x contrasts: the sum over each draw's visits, from the cumulative sums in `integral`."""
    from scipy.sparse import csr_array

    edges = np.hstack([starts, starts + lengths])
    signs = np.tile(np.repeat([-1.0, 1.0], len(lengths)), len(starts))
    row_offsets = np.arange(len(starts) + 1) * edges.shape[1]
    return csr_array((signs, edges.ravel(), row_offsets), (len(starts), len(integral))) @ integral
