"""The regions and networks involved in a cluster of connections."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.cohort.persistence import StoredCohort


def compute_region_fractions(stored: StoredCohort, cluster: int) -> NDArray:
    """Return, for each region, the fraction of its connections that are in `cluster`."""
    counts = np.bincount(stored.ends[:, stored.cluster_of == cluster].ravel(), minlength=len(stored.regions))
    return counts / np.bincount(stored.ends.ravel(), minlength=len(stored.regions)).clip(1)


def find_top_regions(stored: StoredCohort, cluster: int, limit: int) -> list[tuple[int, float]]:
    fractions = compute_region_fractions(stored, cluster)
    rows = np.argsort(-fractions, kind="stable")[:limit].tolist()
    return [(row, float(fractions[row])) for row in rows if fractions[row]]


def find_top_features(stored: StoredCohort, cluster: int, limit: int) -> NDArray:
    """Return the `limit` features of `cluster` that correlate most with its mean."""
    members = np.flatnonzero(stored.cluster_of == cluster)
    return members[np.argsort(-stored.typicality[members], kind="stable")[:limit]]


def has_networks(stored: StoredCohort) -> bool:
    return len({region.group for region in stored.regions}) > 1


def compute_network_fractions(stored: StoredCohort, cluster: int) -> tuple[list[str], NDArray]:
    """Return the network names, and the fraction of connections between each pair that are in `cluster`.

    The fraction is NaN for a pair with no connections. If there are no networks, each region counts as one.
    """
    grouped = has_networks(stored)
    names = [(region.group or "Other") if grouped else region.name for region in stored.regions]
    indices = {name: k for k, name in enumerate(dict.fromkeys(names))}
    first, second = np.array([indices[name] for name in names])[stored.ends]
    cells, size = first * len(indices) + second, len(indices)
    counts, totals = (np.bincount(cells, w, size**2).reshape(size, size) for w in (stored.cluster_of == cluster, None))
    return list(indices), (counts + counts.T) / np.where(totals + totals.T, totals + totals.T, np.nan)
