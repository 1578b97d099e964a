"""The cohort model applied to one scan, with regions as subjects and volumes as features."""

from itertools import takewhile

import numpy as np

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.core.references import TOKUDA


class CoclusteringParameters(SearchParameters):
    row_clusters: int = make_field(12, "Most region clusters", "The model may use fewer.", low=2, high=100)
    column_clusters: int = make_field(15, "Most volume clusters", "In each view; it may use fewer.", low=2, high=100)
    views: int = make_field(
        1, "Most views", "Each view groups the regions anew, for its own volumes.", low=1, high=10, advanced=True
    )
    restarts: int = make_field(3, "Restarts", "The best bound is kept.", low=1, high=1000, advanced=True)


def _find_biclusters(search: Search, settings: CoclusteringParameters) -> Biclusters:
    from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
    from boldtile.engine.algorithms.bayesian_coclustering.initialisation import FitConfig
    from boldtile.engine.algorithms.bayesian_coclustering.search import run_restart

    values = search.values
    values -= values.mean(axis=1, keepdims=True)
    values /= np.abs(values).max(axis=1, keepdims=True)  # so that squares neither overflow nor underflow
    values /= values.std(axis=1, keepdims=True)
    data, config = FeatureMatrix(values), FitConfig(settings.views, settings.column_clusters, settings.row_clusters)
    indices = takewhile(lambda i: i == 0 or not search.is_timed_out(), range(settings.restarts))
    states = (run_restart(data, config, search.seed, i, search.is_timed_out).state for i in indices)
    best = max(states, key=lambda state: state.bound)

    blocks = []
    view_labels, column_labels = best.compute_feature_labels()
    for index, view in enumerate(best.views):
        row_labels, (count, total, _) = view.subjects.weights.argmax(axis=0), view.statistics
        for (k, g), strength in np.ndenumerate(np.abs(total) / np.sqrt(count + 1)):
            rows = np.flatnonzero(row_labels == k)
            columns = np.flatnonzero((view_labels == index) & (column_labels == g))
            if len(rows) and len(columns):
                blocks.append((strength, rows, columns))
    blocks.sort(key=lambda block: -block[0])
    return Biclusters.from_lists([rows for _, rows, _ in blocks], [columns for _, _, columns in blocks])


def _describe_method(settings: CoclusteringParameters) -> str:
    views = f" in each of up to {settings.views} views" if settings.views > 1 else ""
    return (
        "Biclusters were the blocks of a Bayesian co-clustering of the z-scored regions, with up to "
        f"{settings.row_clusters} region clusters and {settings.column_clusters} volume clusters{views}, fitted by "
        f"variational inference (restarts: {settings.restarts})."
    )


ALGORITHM = Algorithm(
    title="Bayesian co-clustering",
    help="Cuts the scan into a checkerboard, and chooses how many groups of regions and of volumes it needs.",
    parameters=CoclusteringParameters,
    search=_find_biclusters,
    describe=_describe_method,
    references=(TOKUDA,),
    departures=(
        "It starts from k-means, and merges and splits clusters when that raises the bound; the original starts at "
        "random and only updates.",
        "Regions are z-scored first, since the priors are not free of scale.",
        "Blocks are ranked by how far their mean is from 0, weighted by the square root of their area.",
    ),
)
