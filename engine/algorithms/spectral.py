"""Spectral biclustering: a checkerboard from the leading singular vectors."""

from typing import Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.algorithms.partitions.embedding import compute_projections, normalise_matrix
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.preprocessing.scaling import compute_z_scores
from boldtile.engine.stats.kmeans import find_elbow, fit_kmeans

MAX_CLUSTERS = 100


class SpectralParameters(SearchParameters):
    min_rows: int = make_field(2, "Fewest regions", "Smaller biclusters are dropped.", low=1, high=100_000, study=3)
    min_columns: int = make_field(3, "Fewest volumes", "Shorter biclusters are dropped.", low=1, high=100_000)
    normalisation: Literal["z-score", "log", "irrc", "bistochastic"] = make_field(
        "z-score",
        "Normalisation",
        "Z-score each region; centre the logarithms; or rescale rows and columns, once (irrc) or until stable.",
        study="log",
    )
    vectors: int = make_field(5, "Singular vectors", "How many the clusters are drawn from.", low=1, high=50, study=3)
    row_clusters: int | None = make_field(
        6, "Region clusters", "Auto: where more stop helping.", low=1, high=MAX_CLUSTERS, study=None
    )
    column_clusters: int | None = make_field(
        6, "Volume clusters", "Auto: where more stop helping.", low=1, high=MAX_CLUSTERS, study=None
    )
    within_variation: float | None = make_field(
        None,
        "Most variation within",
        "The mean distance of a block's regions from their average, in the scan's units. Auto: no limit.",
        low=0,
        study=1.0,
    )
    starts: int = make_field(10, "k-means starts", "The best is kept.", low=1, high=100, study=1, advanced=True)


def _cluster_points(points: NDArray, k: int | None, min_size: int, starts: int, rng: Generator) -> list[NDArray]:
    """Return the members of each cluster with at least `min_size`. `points` is vectors x points."""
    size = points.shape[1]
    if k is None:
        max_k = int(np.clip(size // max(2, min_size - 1), 1, MAX_CLUSTERS))
        labels, k = find_elbow(points, max(find_elbow(vector[None], max_k, rng)[1] for vector in points), rng, starts)
    else:
        k = min(k, max(1, size // min_size))
        labels = fit_kmeans(points, k, rng, starts)[0]
    return [members for label in range(k) if len(members := np.flatnonzero(labels == label)) >= min_size]


def _compute_variation(band: NDArray, membership: NDArray) -> NDArray:
    """Return the rows' mean distance from their mean in each column cluster. `membership` is columns x clusters."""
    return np.sqrt((band - band.mean(axis=0)) ** 2 @ membership).mean(axis=0)


def _build_blocks(values: NDArray, rows: list[NDArray], columns: list[NDArray], limit: float | None) -> Biclusters:
    """Return the blocks with variation below `limit`, in descending order of their mean z-score's sum of squares."""
    membership = np.zeros((values.shape[1], len(columns)))
    for k, members in enumerate(columns):
        membership[members, k] = 1
    blocks = []
    for members in rows:
        band = values[members]
        strength = (compute_z_scores(band).sum(axis=0) @ membership) ** 2 / (len(members) * membership.sum(axis=0))
        indices = range(len(columns)) if limit is None else np.flatnonzero(_compute_variation(band, membership) < limit)
        blocks += [(strength[k], members, columns[k]) for k in indices]
    blocks.sort(key=lambda block: -block[0])
    return Biclusters.from_lists([block[1] for block in blocks], [block[2] for block in blocks])


def _find_biclusters(search: Search, settings: SpectralParameters) -> Biclusters:
    skip = int(settings.normalisation in ("irrc", "bistochastic"))  # their first vector holds only the sums
    matrix = normalise_matrix(search.values, settings.normalisation)
    row_points, column_points = compute_projections(matrix, settings.vectors, skip)
    if not len(row_points) or search.is_timed_out():
        return Biclusters.from_lists()
    rng = np.random.default_rng(search.seed)
    rows = _cluster_points(row_points, settings.row_clusters, settings.min_rows, settings.starts, rng)
    if search.is_timed_out():
        return Biclusters.from_lists()
    columns = _cluster_points(column_points, settings.column_clusters, settings.min_columns, settings.starts, rng)
    return _build_blocks(search.values, rows, columns, settings.within_variation)


def _describe_method(settings: SpectralParameters) -> str:
    rows, columns = (f"up to {n}" if n else "elbow rule" for n in (settings.row_clusters, settings.column_clusters))
    limit = settings.within_variation
    return (
        f"Biclusters were found by spectral biclustering ({settings.normalisation} normalisation), with k-means on "
        f"{settings.vectors} singular vectors (region clusters: {rows}; volume clusters: {columns})."
        + ("" if limit is None else f" Blocks with a within-variation of {limit:g} or more were dropped.")
    )


ALGORITHM = Algorithm(
    title="Spectral",
    help="Cuts the scan into a checkerboard: groups of regions by groups of volumes, without overlap.",
    parameters=SpectralParameters,
    search=_find_biclusters,
    describe=_describe_method,
    references=(
        "Kluger Y, Basri R, Chang JT, Gerstein M (2003). Spectral biclustering of microarray data: coclustering "
        "genes and conditions. Genome Research 13:703-716.",
    ),
    empty_hint="Raise within_variation or set it to auto, or lower the fewest regions or volumes.",
    departures=(
        "Bistochastic normalisation recomputes the sums in every round, as published; R biclust reuses the first.",
        "k-means starts by k-means++, and only the cluster counts that the elbow rule looks at are fitted.",
        "The default z-scores each region, fixes the cluster counts and sets no limit on variation, because that "
        "limit depends on the scan's units and leaves nothing on real scans.",
        "Blocks are ranked by how far their mean z-score is from 0, weighted by their area.",
    ),
    libraries=("scipy.sparse.linalg",),
)
