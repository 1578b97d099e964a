"""Ward's hierarchical clustering on regions or on time: a baseline."""

from numpy.typing import NDArray

from boldtile.engine.algorithms.partitions.baseline import BaselineParameters, check_pairwise_size, make_baseline
from boldtile.engine.core.parameters import make_field
from boldtile.engine.core.references import WARD


class WardParameters(BaselineParameters):
    clusters: int = make_field(8, "Clusters", "Fewer if the scan does not have so many.", low=1, high=1000, study=2)


def _fit_labels(points: NDArray, settings: WardParameters, seed: int) -> NDArray:
    from sklearn.cluster import AgglomerativeClustering

    check_pairwise_size(points, settings)
    return AgglomerativeClustering(settings.clusters, linkage="ward").fit_predict(points)


_HELP = "A baseline: joins the most alike regions, or volumes, step by step."
ALGORITHM = make_baseline("Ward", _HELP, WardParameters, _fit_labels, lambda _: "Ward's hierarchical method", WARD)
