"""Episodes: groups of regions that covary during a time interval, beyond their steady connectivity."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.algorithms.contract import Algorithm, Search, SearchParameters, SurrogateTest
from boldtile.engine.algorithms.episode_search.local_search import MAX_ROUNDS, Episodes, Rules, run_local_search
from boldtile.engine.algorithms.episode_search.networks import find_networks
from boldtile.engine.algorithms.episode_search.redundancy import STRONG_SCORE, find_redundant_episodes
from boldtile.engine.algorithms.episode_search.refinement import MAX_SHIFT, refine_episode
from boldtile.engine.algorithms.episode_search.seeds import Seeds, find_seeds
from boldtile.engine.core.biclusters import compute_offsets
from boldtile.engine.core.model import Biclusters
from boldtile.engine.core.parameters import make_field
from boldtile.engine.evaluation.background import Background, drop_factors, prepare_background
from boldtile.engine.evaluation.likelihood import STRENGTHS
from boldtile.engine.evaluation.overlap import select_distinct
from boldtile.engine.evaluation.scores import QUIET_VARIANCE, WEAK_SIGNAL_COST, compute_scores
from boldtile.engine.evaluation.simd import transpose_rows
from boldtile.engine.evaluation.whitening import Whitened
from boldtile.engine.preprocessing.scaling import flip_to_majority

ROUNDS_PER_VOLUME = {False: 1.2, True: 0.6}
"""Local search rounds per scan volume, keyed by `marginal`."""
MAX_LENGTH_FRACTION = 0.6
"""The fraction of a scan above which a group is a steady network, not an episode."""
LARGE_CELL_COUNT = 450
"""Independent cell count above which the size-dependent minimum strength may have limited an episode's growth."""
WEAK_EPISODES, WEAK_EPISODE_SPAN = 8, 600
"""Episodes kept without reaching `STRONG_SCORE`: this many per span of volumes, or per scan if it is shorter."""


class EpisodeParameters(SearchParameters):
    min_rows: int = make_field(3, "Fewest regions", "Smaller episodes and networks are dropped.", low=1, high=100_000)
    min_columns: int = make_field(8, "Fewest volumes", "No episode is shorter.", low=1, high=100_000)


def _find_bounds(labels: NDArray[np.int32], volumes: NDArray[np.int32]) -> NDArray[np.int64]:
    """Return the (start, stop) scan volumes of each sequence of columns with equal `labels`."""
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    return np.column_stack([volumes[starts], volumes[np.append(starts[1:], 0) - 1] + 1]).astype(np.int64)


def _initialise_episodes(seeds: Seeds, n_regions: int, max_count: int) -> Episodes:
    members, seed_scores = seeds.members[:max_count], seeds.scores[:max_count]
    signs = np.zeros((len(seed_scores), n_regions + 1), np.int8)
    np.put_along_axis(signs, np.abs(members), np.sign(members), axis=1)
    states = np.column_stack([seeds.windows[:max_count], np.full(len(signs), STRENGTHS.index(0.46))])
    return Episodes(np.ascontiguousarray(signs[:, 1:]), states, seed_scores.copy())


def _build_biclusters(signs: NDArray[np.int8], columns: list[NDArray], steady: bool) -> Biclusters:
    """Flip each row of `signs` so that most members have +1."""
    signs = flip_to_majority(signs)
    row_offsets, column_offsets = (
        compute_offsets(np.count_nonzero(signs, axis=1)),
        compute_offsets([*map(len, columns)]),
    )
    volumes, fields = np.concatenate([np.empty(0, int), *columns]), {"steady": np.full(len(signs), steady)}
    rows = signs.nonzero()[1].astype(np.int32)
    return Biclusters(row_offsets, rows, column_offsets, volumes, signs[signs != 0], fields=fields)


def _to_biclusters(episodes: Episodes) -> Biclusters:
    return _build_biclusters(episodes.signs, [np.arange(*state[:2]) for state in episodes.states], steady=False)


def _select_episodes(episodes: Episodes, n_weak: int) -> NDArray[np.intp]:
    """Select the distinct, non-redundant episodes: all above `STRONG_SCORE`, then the best `n_weak` others."""
    n_strong = np.count_nonzero(episodes.scores > STRONG_SCORE)
    order = np.argsort(-episodes.scores, kind="stable")[: np.count_nonzero(episodes.scores > -np.inf)]
    order = order[: n_strong + 5 * n_weak]
    order = order[select_distinct(_to_biclusters(episodes.take(order)))]
    order = order[~find_redundant_episodes(episodes.take(order))]
    return order[: np.count_nonzero(episodes.scores[order] > STRONG_SCORE) + n_weak]


def _refine_in_place(background: Background, episodes: Episodes, k: int, rules: Rules, phi: float) -> None:
    start, stop, level = episodes.states[k].tolist()
    (first, last), middle = rules.limits[start].tolist(), (start + stop - 1) // 2
    starts = max(first, start - MAX_SHIFT), min(start + MAX_SHIFT, middle), start
    stops = max(stop - MAX_SHIFT, middle + 1), min(last, stop + MAX_SHIFT), stop
    if phi > 0.1 and background.volume_weights[starts[0] : stops[1] + 1].all():
        signs, edges = episodes.signs[k].copy(), np.array([starts, stops])
        refine_episode(background, signs, edges, rules.marginal, STRENGTHS[level], phi)
        start, stop = edges[:, 2].tolist()
        if stop - start >= rules.min_length and np.count_nonzero(signs) >= rules.min_rows:
            episodes.signs[k], episodes.states[k, :2] = signs, (start, stop)


def _is_amplitude_drop(background: Background, episode: Episodes) -> bool:
    """Return whether the mean variance is below `QUIET_VARIANCE` both in the members and in all regions."""
    window = slice(*episode.states[0, :2])
    power = (background.values[:, window] ** 2).sum(axis=1)
    threshold = QUIET_VARIANCE * np.count_nonzero(background.volume_weights[window])
    return bool(max(power[episode.signs[0] != 0].mean(), power.mean()) < threshold)


def _extend_episode(background: Background, episodes: Episodes, k: int, rules: Rules) -> None:
    """Extend a large, strong episode to less correlated members, unless it lies in an amplitude drop."""
    extended = episodes.take(np.array([k]))
    n_cells = np.count_nonzero(extended.signs) * background.volume_weights[slice(*extended.states[0, :2])].sum()
    if n_cells > LARGE_CELL_COUNT and not _is_amplitude_drop(background, extended):
        run_local_search(background, extended, rules._replace(strict=False), MAX_ROUNDS)
        if extended.scores[0] > episodes.scores[k] + WEAK_SIGNAL_COST and not _is_amplitude_drop(background, extended):
            episodes.signs[k], episodes.states[k] = extended.signs[0], extended.states[0]


def _find_episodes(background: Background, phi: float, search: Search, parameters: EpisodeParameters) -> Episodes:
    n_regions, n_volumes = background.values.shape
    segments = _find_bounds(search.segments, search.volumes)
    limits = np.zeros((n_volumes, 2), np.int64)
    limits[search.volumes] = segments[search.segments]
    segments = segments[np.diff(segments)[:, 0] >= parameters.min_columns]
    max_length = max(int(MAX_LENGTH_FRACTION * len(search.volumes)), parameters.min_columns)
    views = (False, True) if background.basis.size else (False,)
    values, residuals = (
        transpose_rows(array, np.arange(n_regions)) for array in (background.values, background.residuals)
    )
    min_rows, min_length = max(parameters.min_rows, 2), parameters.min_columns
    rules = [Rules(view, min_rows, min_length, max_length, limits, values, residuals) for view in views]
    parts = []
    for view in rules:
        budget = int(ROUNDS_PER_VOLUME[view.marginal] * max(n_volumes, 100))
        seeds = find_seeds(background, segments, view.marginal, search.is_timed_out)
        parts.append(_initialise_episodes(seeds, n_regions, budget))
        run_local_search(background, parts[-1], view, budget)
    episodes = Episodes(*map(np.concatenate, zip(*parts, strict=True)))
    selected = _select_episodes(episodes, WEAK_EPISODES * max(n_volumes, WEAK_EPISODE_SPAN) // WEAK_EPISODE_SPAN)
    for k in selected.tolist():
        view = rules[k >= len(parts[0].scores)]
        if episodes.scores[k] > STRONG_SCORE:
            _extend_episode(background, episodes, k, view)
        _refine_in_place(background, episodes, k, view, phi)
    episodes = episodes.take(selected)
    return episodes.take(~find_redundant_episodes(episodes))  # refinement may create redundancy


def _prepare_search(search: Search) -> tuple[NDArray[np.bool_], Whitened, Background]:
    """Return the mask of the scan's volumes that are columns of `search`, and the models on the scan's time axis."""
    data, usable, runs = search.expand_columns()
    return usable, *prepare_background(data, usable, runs)


def _rank_biclusters(biclusters: Biclusters, background: Background, usable: NDArray, transient: bool) -> Biclusters:
    """Sort by descending score, and convert the scan's volume indices to the column indices of the search."""
    scores = compute_scores(background, biclusters, ~usable, transient).max(axis=1)
    ranked = biclusters.take(np.argsort(-scores, kind="stable"))
    return replace(ranked, columns=(np.cumsum(usable) - 1)[ranked.columns])


def search_transient_episodes(search: Search, parameters: EpisodeParameters) -> Biclusters:
    """Find the episodes, best first. The transient null needs only this search."""
    usable, whitened, background = _prepare_search(search)
    episodes = _to_biclusters(_find_episodes(background, whitened.ar_coefficient, search, parameters))
    return _rank_biclusters(episodes, background, usable, transient=True)


def search_steady_networks(search: Search, parameters: EpisodeParameters) -> Biclusters:
    """Find the steady networks, best first."""
    usable, _, background = _prepare_search(search)
    members = find_networks(background.values, float(background.volume_weights.sum()), max(parameters.min_rows, 2))
    networks = _build_biclusters(members, [search.volumes] * len(members), steady=True)
    return _rank_biclusters(networks, drop_factors(background), usable, transient=False)


def search_episodes(search: Search, parameters: EpisodeParameters) -> Biclusters:
    parts = search_transient_episodes(search, parameters), search_steady_networks(search, parameters)
    return Biclusters.concatenate(parts)


ALGORITHM = Algorithm(
    title="Episodes",
    help="Regions that move together for a stretch of time, beyond their usual connectivity; and steady networks.",
    parameters=EpisodeParameters,
    search=search_episodes,
    describe=lambda p: (
        f"Episodes of at least {p.min_rows} regions and {p.min_columns} consecutive volumes were found by maximising "
        "the likelihood ratio of a shared signal against a factor model of steady connectivity, on prewhitened "
        "series, without factors that were confined to one stretch; members and edges were settled by Gibbs sampling "
        "where the filter was of first order. Steady networks were grown from the most closely correlated regions."
    ),
    contiguous=True,
    surrogate_tests=(SurrogateTest("transient", search_transient_episodes), SurrogateTest("coupled")),
)
