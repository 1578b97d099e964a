"""Local search on the evidence lower bound, and selection of the best of several restarts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from boldtile.engine.algorithms.bayesian_coclustering import initialisation, moves
from boldtile.engine.algorithms.bayesian_coclustering.data import FeatureMatrix
from boldtile.engine.algorithms.bayesian_coclustering.initialisation import FitConfig
from boldtile.engine.algorithms.bayesian_coclustering.variational import State, View
from boldtile.engine.core.parallel import Progress, ignore_progress, map_in_threads

TOLERANCE = 1e-6
MAX_SWEEPS = 200
MAX_UPDATES = 6
"""Consecutive updates of the subject or the feature memberships. Only the first takes a pass over the data."""


@dataclass
class LocalSearch:
    """One restart. `trace` is the bound after every update and every accepted move."""

    config: FitConfig
    trace: list[float]
    out_of_time: Callable[[], bool] = lambda: False

    def _is_improvement(self, new: State, old: State) -> bool:
        return new.bound - old.bound > TOLERANCE * abs(old.bound)

    def _record_bound(self, state: State) -> State:
        self.trace.append(state.bound)
        return state

    def _refine_subjects(self, view: View) -> View:
        """Apply the merges and splits of subject clusters that raise the bound with the feature memberships fixed."""
        while self.config.moves and self.config.free:
            proposals = chain(
                moves.propose_subject_merges(view), moves.propose_subject_splits(view, self.config.subject_clusters)
            )
            updated = (new.update_subjects().update_subjects() for new in proposals)
            if (accepted := next((new for new in updated if new.bound > view.bound + 1e-3), None)) is None:
                break
            view = accepted
        return view

    def _run_sweep(self, state: State, record: Callable[[State], State] = lambda state: state) -> State:
        for update in (State.update_features, State.update_subjects):
            for _ in range(MAX_UPDATES if self.config.moves else 1):
                before, state = state, record(update(state))
                if not self._is_improvement(state, before):
                    break
        for index, view in enumerate(state.views):
            state = state.replace_view(index, self._refine_subjects(view))
        while self.config.moves:
            proposals = chain(
                moves.propose_transfers(state, self.config.feature_clusters), moves.propose_feature_merges(state)
            )
            if (accepted := next((new for new in proposals if new.bound > state.bound), None)) is None:
                break
            state = record(accepted)
        return record(state)

    def _run_to_convergence(self, state: State) -> State:
        for _ in range(MAX_SWEEPS):
            before, state = state, self._run_sweep(state, self._record_bound)
            if not self._is_improvement(state, before) or self.out_of_time():
                break
        return state

    def _propose_refitted_moves(self, state: State) -> Iterator[State]:
        """Yield moves that raise the bound only after the feature memberships have been updated."""
        for merged in moves.propose_view_merges(state, self.config.feature_clusters):
            yield self._run_sweep(self._run_sweep(merged))
        for split in (
            moves.propose_view_splits(state) if self.config.free and len(state.views) < self.config.views else ()
        ):
            refined = replace(split, views=tuple(map(self._refine_subjects, split.views)))
            before, after = (sum(len(view.subjects) for view in candidate.views) for candidate in (split, refined))
            if after < before - 1:
                yield self._run_sweep(refined)
        views = enumerate(state.views if self.config.free else ())
        merges = (state.replace_view(i, new) for i, view in views for new in moves.propose_subject_merges(view))
        for candidate in chain(merges, moves.propose_feature_splits(state, self.config.feature_clusters)):
            for _ in range(MAX_UPDATES):
                candidate = candidate.update_features()
            yield candidate

    def maximise_bound(self, state: State) -> State:
        state = self._run_to_convergence(self._record_bound(state))
        while self.config.moves and not self.out_of_time():
            proposals = self._propose_refitted_moves(state)
            if (accepted := next((new for new in proposals if self._is_improvement(new, state)), None)) is None:
                break
            state = self._run_to_convergence(self._record_bound(accepted))
        return state


@dataclass(frozen=True)
class FitResult:
    state: State
    """The final state of the restart with the highest bound."""
    traces: list[list[float]]
    labels: list[np.ndarray]
    """For each restart, the subject clusters of its largest view."""


def run_restart(
    data: FeatureMatrix, config: FitConfig, seed: int, index: int, out_of_time: Callable[[], bool] = lambda: False
) -> FitResult:
    search = LocalSearch(config, [], out_of_time)
    state = search.maximise_bound(
        initialisation.initialise_state(data, config, np.random.default_rng([seed, index]), index)
    )
    largest = state.views[state.view_sizes.argmax()]
    return FitResult(state, [search.trace], [largest.subjects.weights.argmax(axis=0)])


def fit_coclustering(
    data: FeatureMatrix, config: FitConfig, restarts: int = 5, seed: int = 0, progress: Progress = ignore_progress
) -> FitResult:
    """Run the restarts on all cores. The result does not depend on the number of threads."""
    progress("Co-clustering", 0.0)
    _ = data.profiles  # fill the cache once, instead of once per thread
    best, traces, labels = None, [], []
    for result in map_in_threads(partial(run_restart, data, config, seed), range(restarts), ahead=1):
        traces += result.traces
        labels += result.labels
        best = result.state if best is None or result.state.bound > best.bound else best
        progress("Co-clustering", len(traces) / restarts)
    assert best is not None
    return FitResult(best, traces, labels)
