"""Baseline algorithms: scikit-learn clusters one axis, and each cluster spans the whole of the other."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.scaling import compute_z_scores

MAX_PAIRWISE_POINTS = 6000
"""The maximum number of regions or volumes for a method that stores a pairwise matrix."""

SCIKIT_LEARN = (
    "Pedregosa F, Varoquaux G, Gramfort A, et al. (2011). Scikit-learn: machine learning in Python. "
    "Journal of Machine Learning Research 12:2825-2830."
)


class BaselineParameters(SearchParameters):
    axis: Literal["regions", "time"] = make_field(
        "regions", "Cluster", "Regions, each cluster over the whole scan; or time, each over all regions."
    )
    clusters: int = make_field(8, "Clusters", "Fewer if the scan does not have so many.", low=1, high=1000)
    standardise: bool = make_field(
        True, "Z-score regions", "So that a region's mean and units do not count.", study=False, advanced=True
    )


def check_pairwise_size(points: NDArray, settings: BaselineParameters) -> None:
    if len(points) > MAX_PAIRWISE_POINTS:
        limit = f"{MAX_PAIRWISE_POINTS:,} {'regions' if settings.axis == 'regions' else 'volumes'}"
        raise InputError(f"This method compares at most {limit}, and the scan has {len(points):,}. Use kmeans.")


def _label_duplicates(points: NDArray) -> NDArray:
    """Assign the same label to points that are equal up to rounding error."""
    rounded = np.round(points / (np.abs(points).max() or 1), 9) + 0.0  # the sum turns -0 into 0
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(point.tobytes(), len(seen)) for point in rounded])


def _build_biclusters(z: NDArray, labels: NDArray, axis: str) -> Biclusters:
    """Rank the clusters by the sum of squares that their mean explains. `z` has one row per element of `labels`."""
    members = labels == np.unique(labels)[:, None]
    explained = ((members @ z) ** 2).sum(axis=1) / members.sum(axis=1)
    members = members[np.argsort(-explained, kind="stable")]
    full_axis = np.ones((len(members), z.shape[1]), bool)
    return Biclusters.from_masks(*((members, full_axis) if axis == "regions" else (full_axis, members)))


def make_baseline[B: BaselineParameters](
    title: str,
    help: str,
    parameters: type[B],
    fit_labels: Callable[[NDArray, B, int], NDArray],
    format_method: Callable[[B], str],
    reference: str,
    departures: tuple[str, ...] = (),
) -> Algorithm[B]:
    """`fit_labels(points, settings, seed)` clusters the rows; `format_method` names it in the methods paragraph."""

    def find_biclusters(search: Search, settings: B) -> Biclusters:
        z = compute_z_scores(search.values)
        points = z if settings.standardise else search.values
        if settings.axis == "time":
            points, z = np.ascontiguousarray(points.T), z.T
        labels = _label_duplicates(points)
        if settings.clusters == 1:
            labels[:] = 0
        elif labels.max() >= settings.clusters:
            if search.is_timed_out():
                return Biclusters.from_lists()
            labels = fit_labels(points, settings, search.seed)
        return _build_biclusters(z, labels, settings.axis)

    def describe_method(settings: B) -> str:
        noun = "regions" if settings.axis == "regions" else "volumes"
        scaled = ", after each region was z-scored" if settings.standardise else ""
        return f"The {noun} were divided into up to {settings.clusters} clusters by {format_method(settings)}{scaled}."

    return Algorithm(
        title,
        help,
        parameters,
        find_biclusters,
        describe_method,
        references=(reference, SCIKIT_LEARN),
        baseline=True,
        empty_hint="Ask for fewer clusters, or lower the fewest regions or volumes.",
        departures=(
            *departures,
            "The default z-scores each region first; the study clustered the values as they are.",
            "Clusters are ranked by the sum of squares of the z-scored scan that their mean explains.",
            "The fit is one call to scikit-learn: the time limit is checked before it, and Cancel ends it.",
        ),
        libraries=("sklearn.cluster",),
    )
