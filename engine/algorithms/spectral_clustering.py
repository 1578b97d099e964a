"""Spectral clustering on regions or on time: a baseline."""

import warnings

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.partitions.baseline import BaselineParameters, check_pairwise_size, make_baseline
from boldtile.engine.core.parameters import make_field

EIGEN_TOLERANCE = 1e-5
"""A nearly disconnected graph has many eigenvalues near 0, which no solver can separate to full precision."""
MIN_EXPONENT = -200.0
"""Affinities are clipped at exp of this, so that they do not underflow and disconnect the graph."""

# The result already shows the cluster count. The filter is process-wide: `catch_warnings` is not thread-safe.
warnings.filterwarnings("ignore", "Number of distinct clusters", module="sklearn")


class SpectralClusteringParameters(BaselineParameters):
    gamma: float | None = make_field(
        None,
        "Gamma",
        "Affinity is exp(-gamma x squared distance). Auto: two over the mean squared distance.",
        low=0,
        study=1.0,
        advanced=True,
    )


def _fit_labels(points: NDArray, settings: SpectralClusteringParameters, seed: int) -> NDArray:
    from sklearn.cluster import spectral_clustering
    from sklearn.metrics import euclidean_distances

    check_pairwise_size(points, settings)
    distances = euclidean_distances(points, squared=True)
    distances *= -2 / distances.mean() if settings.gamma is None else -settings.gamma
    affinity = np.exp(distances.clip(MIN_EXPONENT, out=distances), out=distances)
    return spectral_clustering(affinity, n_clusters=settings.clusters, random_state=seed, eigen_tol=EIGEN_TOLERANCE)


def _format_method(settings: SpectralClusteringParameters) -> str:
    gamma = "two over the mean squared distance" if settings.gamma is None else f"{settings.gamma:g}"
    return f"spectral clustering with a Gaussian affinity (gamma: {gamma})"


ALGORITHM = make_baseline(
    "Spectral clustering",
    "A baseline: cuts the graph of likeness between whole regions, or whole volumes.",
    SpectralClusteringParameters,
    _fit_labels,
    _format_method,
    "Shi J, Malik J (2000). Normalized cuts and image segmentation. "
    "IEEE Transactions on Pattern Analysis and Machine Intelligence 22:888-905.",
    departures=(
        "No affinity is below exp(-200), so the graph stays connected whatever the scan's units.",
        "Eigenvectors are solved to a tolerance of 1e-5, not to full precision.",
        "The default sets gamma from the scan's own distances; the study's 1 makes nearly all of a real scan's "
        "affinities vanish.",
    ),
)
