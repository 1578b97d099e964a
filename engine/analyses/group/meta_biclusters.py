"""Meta-biclusters: clusters of biclusters with similar regions."""

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.group.pool import Pool
from boldtile.engine.analyses.group.settings import GroupParameters

MIN_JACCARD = (0.15, 0.4)
"""The dendrogram's two cut levels: one for loose clusters, one for tight ones."""
BATCH_SIZE = 800
"""Linkage takes quadratic time, so the pool is sorted by weight and clustered in batches."""


def _cluster_biclusters(members: NDArray[np.float32]) -> list[NDArray[np.intp]]:
    """Label the rows of `members` (biclusters x regions) at each cut, by average linkage on 1 - Jaccard."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    common, sizes = members @ members.T, members.sum(axis=1)
    distances = 1 - common / np.maximum(sizes[:, None] + sizes - common, 1)
    tree = linkage(squareform(distances, checks=False), "average")
    return [fcluster(tree, 1 - threshold, "distance") - 1 for threshold in MIN_JACCARD]


def find_meta_biclusters(pool: Pool, parameters: GroupParameters, count: int) -> list[NDArray[np.intp]]:
    """Return the best `count` cores, best first: the regions in at least half of a cluster's scans, and in two."""
    scored_cores: dict[bytes, tuple[float, NDArray[np.intp]]] = {}
    order = np.argsort(-pool.weights, kind="stable")
    for batch in np.array_split(order, -(-len(order) // BATCH_SIZE)) if len(order) > 1 else ():
        members = pool.members[:, batch].T.astype(np.float32)
        for labels in _cluster_biclusters(members):
            # Each scan votes once per cluster, with its bicluster of highest weight.
            voters = np.unique(labels * len(pool.present) + pool.scans[batch], return_index=True)[1]
            clusters, sizes = labels[voters], np.bincount(labels[voters])
            votes = np.add.reduceat(members[voters], np.cumsum(sizes) - sizes)
            cores = votes >= np.maximum(sizes / 2, 2)[:, None]
            core_sizes, common = cores.sum(axis=1), (cores[clusters] & (members[voters] > 0)).sum(axis=1)
            voter_gains = pool.compute_gains(batch[voters], common, core_sizes[clusters], parameters.core_share)
            gains = np.bincount(clusters, voter_gains)
            for cluster in np.flatnonzero((core_sizes >= parameters.min_core) & (gains > 0)):
                core = np.flatnonzero(cores[cluster])
                scored_cores[core.tobytes()] = (scored_cores.get(core.tobytes(), (0.0,))[0] + gains[cluster], core)
    return [core for _, core in sorted(scored_cores.values(), key=lambda pair: -pair[0])[:count]]
