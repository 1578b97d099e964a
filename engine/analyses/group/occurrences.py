"""A module's occurrences in each scan: regions, times, rate, duration and share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.group.inputs import Member
from boldtile.engine.analyses.group.modules import Module
from boldtile.engine.analyses.group.pool import Pool
from boldtile.engine.core.model import Biclusters
from boldtile.engine.evaluation.artefacts import find_true_intervals


def build_volume_masks(
    module: Module, pool: Pool, pooled: Biclusters, members: Sequence[Member]
) -> dict[int, NDArray[np.bool_]]:
    """Return a mask of the module's volumes for each scan in which it occurs."""
    masks: dict[int, NDArray[np.bool_]] = {}
    for k in module.occurrences:
        scan = int(pool.scans[k])
        masks.setdefault(scan, np.zeros(len(members[scan].censored), bool))[pooled.get_columns(k)] = True
    return masks


def has_repetition_times(members: Sequence[Member]) -> bool:
    """Whether times are in seconds. If any TR is unknown, they are in volumes for all scans."""
    return all(member.tr for member in members)


def compute_measures(masks: dict[int, NDArray[np.bool_]], members: Sequence[Member]) -> dict[str, NDArray[np.float64]]:
    """Return per scan: intervals per minute (or per 100 volumes), their mean duration, and their share of the scan.

    Censored volumes are ignored, and do not split an interval.
    """
    rate, share, duration = np.zeros(len(members)), np.zeros(len(members)), np.full(len(members), np.nan)
    use_seconds = has_repetition_times(members)
    for scan, mask in masks.items():
        uncensored = mask[~members[scan].censored]
        step, rate_period = (members[scan].tr or 1.0, 60) if use_seconds else (1.0, 100)
        interval_count = len(find_true_intervals(uncensored))
        rate[scan] = rate_period * interval_count / (len(uncensored) * step)
        duration[scan], share[scan] = uncensored.sum() * step / interval_count, uncensored.mean()
    return {"rate": rate, "duration": duration, "share": share}


def list_occurrences(module: Module, pool: Pool, pooled: Biclusters) -> list[dict[str, Any]]:
    """List each occurrence's scan, index in that scan's run, regions (as the group's rows) and time windows."""
    return [
        {
            "scan": int(pool.scans[k]),
            "bicluster": int(pooled.fields["index"][k]),
            "best": bool(best),
            "rows": (rows := np.flatnonzero(pool.members[:, k])).tolist(),
            "extra_rows": np.setdiff1d(rows, module.core).tolist(),
            "windows": find_true_intervals(np.bincount(pooled.get_columns(k)) > 0).tolist(),
        }
        for k, best in zip(module.occurrences, np.isin(module.occurrences, module.best), strict=True)
    ]
