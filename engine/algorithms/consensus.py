"""Consensus biclustering: an ensemble of several algorithms."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boldtile.engine import algorithms
from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters
from boldtile.engine.algorithms.ensemble.graph import build_graph, detect_communities
from boldtile.engine.algorithms.partitions.embedding import compute_projections
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters, Note
from boldtile.engine.core.parameters import make_field
from boldtile.engine.evaluation.overlap import select_distinct
from boldtile.engine.preprocessing.scaling import compute_majority_signs, compute_z_scores

MAX_OVERLAP = 0.5
"""Near-duplicates above this overlap are dropped, so that an algorithm's votes go to distinct biclusters."""


class ConsensusParameters(SearchParameters):
    algorithms: str = make_field("ccc,fabia,isa,spectral,xmotifs", "Algorithms", "Their names, with commas between.")
    presets: Literal["default", "study"] = make_field(
        "default", "Their settings", "The preset that each of them runs with.", study="study"
    )
    best: int = make_field(50, "Biclusters from each", "Its best that differ from one another.", low=1, high=200)
    min_algorithms: int = make_field(
        2, "Fewest algorithms", "How many must have a bicluster in a group for it to count.", low=1, high=20, study=1
    )
    votes: Literal["algorithms", "biclusters"] = make_field(
        "algorithms",
        "One vote for each of the",
        "In a group, each algorithm votes once, with its best bicluster there; or every bicluster votes.",
        study="biclusters",
        advanced=True,
    )
    share: float = make_field(
        0.35,
        "Share of votes",
        "A region or volume joins if more than this share of its group's votes hold it.",
        low=0,
        high=0.99,
        study=0.1,
    )
    similarity: Literal["fowlkes-mallows", "jaccard", "overlap", "bray-curtis"] = make_field(
        "jaccard", "Similarity", "Of two biclusters' cells.", study="fowlkes-mallows", advanced=True
    )

    @property
    def names(self) -> list[str]:
        names = list(dict.fromkeys(self.algorithms.lower().replace(",", " ").split()))
        if "consensus" in names:
            raise InputError("algorithms must not include 'consensus' itself. Remove it from the list.")
        if len(names) < self.min_algorithms:
            raise InputError(f"algorithms must name at least {self.min_algorithms} (min_algorithms), not {len(names)}.")
        return names


def _run_member(algorithm: Algorithm, search: Search, settings: ConsensusParameters) -> Biclusters:
    """Return the best distinct biclusters of `algorithm`, within the deadline of `search`."""
    member_search = replace(search, values=search.values.copy(), notes=[], complete=True)
    parameters = algorithm.parameters.resolve(preset=settings.presets)
    biclusters = algorithm.search(member_search, parameters)
    search.complete &= member_search.complete
    search.notes += [Note(f"{algorithm.title}: {note.text}", note.level) for note in member_search.notes]
    is_large = (biclusters.n_rows >= parameters.min_rows) & (biclusters.n_columns >= parameters.min_columns)
    biclusters = biclusters.take(is_large)
    return biclusters.take(select_distinct(biclusters, MAX_OVERLAP, settings.best))


def _compute_signs(z: NDArray, group: Biclusters, rows: NDArray, columns: NDArray) -> NDArray:
    """Return 0 outside `rows`, else 1; if `group` has negative signs, -1 for rows opposed to the dominant pattern."""
    signs = rows.astype(float)
    if (group.all_signs < 0).any() and rows.any() and columns.any():
        signs[rows] = np.where(compute_projections(z[np.ix_(rows, columns)], 1, skip=0)[0].sum(axis=0) < 0, -1, 1)
    return signs


def combine_results(results: list[Biclusters], values: NDArray, settings: ConsensusParameters, seed: int) -> Biclusters:
    """Return one bicluster per community, ranked by number of supporting algorithms, then by total similarity."""
    pool = Biclusters.concatenate(results)
    if len(pool) < 2:
        return Biclusters.from_lists()
    sources = np.repeat(np.arange(len(results)), [len(result) for result in results])
    weights = build_graph(pool, values.shape, settings.similarity, np.random.default_rng(seed))
    labels = detect_communities(weights)
    groups = [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]
    groups = [group for group in groups if len(set(sources[group])) >= settings.min_algorithms]
    groups.sort(key=lambda group: (-len(set(sources[group])), -weights[np.ix_(group, group)].sum()))

    z, (n, m) = compute_z_scores(values), values.shape
    signs, columns = np.zeros((len(groups), n)), np.zeros((len(groups), m), bool)
    for k, group in enumerate(groups):
        best_per_algorithm = group[np.unique(sources[group], return_index=True)[1]]
        voters = pool.take(best_per_algorithm if settings.votes == "algorithms" else group)
        vote_threshold = settings.share * len(voters)
        columns[k] = np.bincount(voters.columns, minlength=m) > vote_threshold
        signs[k] = _compute_signs(z, voters, np.bincount(voters.rows, minlength=n) > vote_threshold, columns[k])
    n_algorithms = np.array([len(set(sources[group])) for group in groups])
    biclusters = Biclusters.from_masks(signs != 0, columns, n_algorithms=n_algorithms)
    return replace(biclusters, signs=compute_majority_signs(signs))


def _find_biclusters(search: Search, settings: ConsensusParameters) -> Biclusters:
    members = [algorithms.get_algorithm(name) for name in settings.names]
    results = [_run_member(member, search, settings) for member in members if not search.is_timed_out()]
    return combine_results(results, search.values, settings, search.seed) if results else Biclusters.from_lists()


def _describe_method(settings: ConsensusParameters) -> str:
    titles = ", ".join(algorithms.get_algorithm(name).title for name in settings.names)
    voters = "its members" if settings.votes == "biclusters" else "the best members from each algorithm"
    return (
        f"The best {settings.best} distinct biclusters of each of {titles} ({settings.presets} settings) were linked "
        f"where their {settings.similarity} similarity passed a threshold set against random biclusters. Each Louvain "
        f"community drawn from at least {settings.min_algorithms} of the algorithms gave one bicluster, of the regions "
        f"and volumes in more than {settings.share:.0%} of {voters}."
    )


ALGORITHM = Algorithm(
    title="Consensus",
    help="Runs several algorithms and keeps what they agree on.",
    parameters=ConsensusParameters,
    search=_find_biclusters,
    describe=_describe_method,
    references=(
        "Rose TD, Bechtler T, Ciora OA, et al. (2022). MoSBi: automated signature mining for molecular "
        "stratification and subtyping. PNAS 119:e2118210119.",
    ),
    empty_hint="Lower share or min_algorithms, or add algorithms.",
    departures=(
        "The study has no consensus: its preset takes MoSBi's settings, and the study's for each algorithm.",
        "Only each algorithm's best distinct biclusters are pooled, so one with thousands cannot outvote the rest.",
        "The default gives each algorithm one vote in a group, and drops groups that only one algorithm found.",
        "Groups are ranked by how many algorithms found them, then by how alike their members are.",
        "Lags are ignored. Where a member mirrors regions, signs come from the combined block's first singular vector.",
    ),
    libraries=("scipy.sparse.linalg",),
)
