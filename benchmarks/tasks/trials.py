"""Measures of one search and its task statistics."""

from collections.abc import Sequence

import numpy as np

from boldtile.engine.algorithms import get_algorithm
from boldtile.engine.analyses.common.pipeline import RunSettings, find_biclusters
from boldtile.engine.core.model import Biclusters, Kind, Scan, TaskStatistics
from boldtile.engine.evaluation.task.design import mask_events
from boldtile.engine.evaluation.task.statistics import compute_task_statistics


def search_and_test(
    scan: Scan, contrasts: Sequence[str] = (), algorithm: str = "activations"
) -> tuple[Biclusters, TaskStatistics | None]:
    biclusters = find_biclusters(scan, RunSettings(algorithm))[0]
    fraction = get_algorithm("auto").alpha_fractions.task  # power is measured as in the default run
    return biclusters, compute_task_statistics(scan, biclusters, contrasts, fraction)[0]


def select_first_finding(biclusters: Biclusters, statistics: TaskStatistics) -> tuple[int, int]:
    """Return the row of the activation, and the contrast, with the smallest p-value, then the largest t."""
    p = np.where(biclusters.kinds[statistics.indices, None] == Kind.ACTIVATION, statistics.p_corrected, np.inf)
    cell = np.lexsort((-statistics.t.ravel(), p.ravel()))[0]
    return divmod(int(cell), len(statistics.contrasts))


def compute_block_mcc(scan: Scan, biclusters: Biclusters, k: int, delay: float) -> float:
    """Return the Matthews correlation of bicluster `k`'s volumes with the events, delayed by `delay` seconds."""
    is_present = np.isin(np.arange(scan.n_volumes), biclusters.get_columns(k))
    return float(np.corrcoef(is_present[~scan.censored], mask_events(scan, scan.events, delay)[~scan.censored])[0, 1])
