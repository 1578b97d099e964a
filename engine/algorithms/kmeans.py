"""k-means on regions or on time: a baseline."""

from numpy.typing import NDArray

from boldtile.engine.algorithms.partitions.baseline import BaselineParameters, make_baseline
from boldtile.engine.core.parameters import make_field


class KMeansParameters(BaselineParameters):
    starts: int = make_field(3, "Random starts", "The best is kept.", low=1, high=100, study=1, advanced=True)


def _fit_labels(points: NDArray, settings: KMeansParameters, seed: int) -> NDArray:
    from sklearn.cluster import KMeans

    return KMeans(settings.clusters, n_init=settings.starts, random_state=seed).fit_predict(points)


ALGORITHM = make_baseline(
    "k-means",
    "A baseline: groups whole regions, or whole volumes, around their averages.",
    KMeansParameters,
    _fit_labels,
    lambda settings: f"k-means (random starts: {settings.starts})",
    "Lloyd SP (1982). Least squares quantization in PCM. IEEE Transactions on Information Theory 28:129-137.",
)
