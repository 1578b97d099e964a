"""The algorithm interface, and the input filtering and result limits common to all algorithms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.jit import get_cpu_time
from boldtile.engine.core.model import Biclusters, Kind, Note, Result, Scan, States
from boldtile.engine.core.parameters import Parameters, make_field
from boldtile.engine.preprocessing.scaling import compute_z_scores

MAX_MEMBERS = 100_000_000
"""Memory limit: rows plus columns, summed over the biclusters that a search stores (400 MB)."""


class SearchParameters(Parameters):
    """Parameters common to all algorithms. A subclass redeclares a field to override its default."""

    min_rows: int = make_field(2, "Fewest regions", "Smaller biclusters are dropped.", low=1, high=100_000)
    min_columns: int = make_field(2, "Fewest volumes", "Shorter biclusters are dropped.", low=1, high=100_000)
    max_results: int = make_field(
        2_000_000, "Most biclusters", "The search holds no more than this.", low=1, high=20_000_000, advanced=True
    )
    max_seconds: float = make_field(
        120.0, "Time limit (s)", "The search stops here with what it has.", low=0.001, high=86_400, advanced=True
    )


def find_spans(labels: NDArray) -> list[slice]:
    """Return the slice of each sequence of equal `labels`, such as `Search.runs` or `Search.segments`."""
    bounds = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    return [slice(start, stop) for start, stop in pairwise(bounds)]


@dataclass(eq=False)
class Search:
    """The input, deadline and notes of one search."""

    values: NDArray[np.float64]
    """A private copy of the scan, at least 2 x 2, without constant regions and censored volumes."""
    volumes: NDArray[np.int32]
    """The scan's volume index of each column."""
    segments: NDArray[np.int32]
    """The contiguous segment index of each column. A contiguous bicluster, lags included, lies in one segment."""
    runs: NDArray[np.int32]
    """The run index of each column."""
    seed: int
    deadline: float
    """In `engine.core.jit.work_time` seconds, so that neither system load nor compilation changes the result."""
    complete: bool = True
    notes: list[Note] = field(default_factory=list)
    tr: float | None = None
    motion: NDArray[np.float64] | None = None
    """The framewise displacement of each column in mm, if it is recorded."""
    states: States | None = None
    """Set by an algorithm that partitions the volumes, with one label for each column."""
    n_surrogates: int = 0
    """The run's setting, for an algorithm that has its own test."""

    @cached_property
    def z_scores(self) -> NDArray[np.float32]:
        """`values` with each region z-scored within each run. Cached: do not modify."""
        runs = (np.ascontiguousarray(self.values[:, span]) for span in find_spans(self.runs))
        return np.hstack([*map(compute_z_scores, runs)], dtype=np.float32)

    def expand_columns(self) -> tuple[NDArray[np.float64], NDArray[np.bool_], list[slice]]:
        """Return the values on the scan's time axis, with 0 where censored, the mask of the columns, and the runs."""
        usable = np.zeros(self.volumes[-1] + 1, bool)
        usable[self.volumes] = True
        data = self.values
        if not usable.all():
            data = np.zeros((len(data), len(usable)))
            data[:, usable] = self.values
        runs = (self.volumes[span] for span in find_spans(self.runs))
        return data, usable, [slice(int(run[0]), int(run[-1]) + 1) for run in runs]

    def mark_incomplete(self, reason: str) -> None:
        """Record that a limit was reached. `reason` completes the sentence "The search was cut short: "."""
        note = Note(f"The search was cut short: {reason}.", "warning")
        self.complete = False
        if note not in self.notes:
            self.notes.append(note)

    def is_timed_out(self) -> bool:
        """Check `deadline` and record a timeout. Call between work units, from the thread that runs the search."""
        if timed_out := get_cpu_time() > self.deadline:
            self.mark_incomplete("it reached its time limit (max_seconds)")
        return timed_out


@dataclass(frozen=True)
class SearchResult:
    biclusters: Biclusters
    complete: bool
    notes: tuple[Note, ...]
    states: States | None = None


class SurrogateTest(NamedTuple):
    """A test that repeats a search on surrogate scans."""

    null: Literal["transient", "coupled"]
    search: Callable[[Search, Any], Biclusters] | None = None
    """The part of the algorithm's search that finds the tested biclusters; None for all of it."""
    kind: Kind | None = None
    """The kind of the tested biclusters; None for all."""


class AlphaFractions(NamedTuple):
    """The fraction of the error rate that each of an algorithm's tests has. Its p-values are divided by that."""

    states: float = 1.0
    task: float = 1.0
    surrogates_with_task: float = 1.0
    surrogates: float = 1.0

    def get_surrogate_fraction(self, result: Result) -> float:
        return self.surrogates_with_task if result.task else self.surrogates


@dataclass(frozen=True)
class Algorithm[P: SearchParameters]:
    """An algorithm's metadata and search function. Each algorithm module assigns an instance to `ALGORITHM`."""

    title: str
    help: str
    """A one-line description for the settings form."""
    parameters: type[P]
    search: Callable[[Search, P], Biclusters]
    """Returns biclusters in the indices of `Search.values`, best first by the algorithm's own criterion."""
    describe: Callable[[P], str]
    """The sentence for the methods paragraph."""
    references: tuple[str, ...] = ()
    contiguous: bool = False
    """Whether the columns of each bicluster, except steady networks, are consecutive volumes."""
    baseline: bool = False
    """Whether it clusters one axis only."""
    empty_hint: str = "Lower the fewest regions or volumes."
    """Which setting to relax when the result is empty."""
    departures: tuple[str, ...] = ()
    """Differences from the published algorithm, for the reference page."""
    libraries: tuple[str, ...] = ()
    """Slow modules that the search imports lazily. They are loaded before timing starts."""
    precompile_settings: tuple[Mapping[str, Any], ...] = ({},)
    """Parameter sets that together call every kernel, for precompilation."""
    surrogate_tests: tuple[SurrogateTest, ...] = (SurrogateTest("transient"), SurrogateTest("coupled"))
    alpha_fractions: AlphaFractions = field(default_factory=AlphaFractions)

    def find(self, scan: Scan, parameters: P, seed: int = 0, n_surrogates: int = 0) -> SearchResult:
        """Search `scan`, enforce the size and count limits, and return biclusters in the scan's indices."""
        volumes = np.flatnonzero(~scan.censored).astype(np.int32)
        values = scan.data.take(volumes, axis=1)
        varies = (values != values[:, :1]).any(axis=1)
        rows = np.flatnonzero(varies).astype(np.int32)
        notes = []
        if not varies.all():
            names = ", ".join(scan.regions[i].name for i in np.flatnonzero(~varies))
            notes.append(Note(f"Set aside because their signal never changes: {names}.", "warning"))
            values = values[rows]
        if min(values.shape) < 2:
            notes.append(Note("There is nothing to search: it takes two changing regions and two volumes.", "warning"))
            return SearchResult(Biclusters.from_lists(), True, tuple(notes))

        runs = (np.searchsorted(scan.run_starts, volumes, side="right") - 1).astype(np.int32)
        segments = np.cumsum(np.r_[False, (np.diff(volumes) > 1) | (np.diff(runs) > 0)], dtype=np.int32)
        search = Search(values, volumes, segments, runs, seed, get_cpu_time() + parameters.max_seconds, notes=notes)
        search.tr, search.motion = scan.tr, None if scan.motion is None else scan.motion[volumes]
        search.n_surrogates = n_surrogates
        biclusters = self.search(search, parameters)

        large_enough = (biclusters.n_rows >= parameters.min_rows) & (biclusters.n_columns >= parameters.min_columns)
        if not large_enough.all():
            biclusters = biclusters.take(large_enough)
        if len(biclusters) > parameters.max_results:
            biclusters = biclusters.take(slice(parameters.max_results))
            search.mark_incomplete(f"only the best {parameters.max_results:,} biclusters are kept (max_results)")
        if len(rows) < len(scan.data):
            biclusters = replace(biclusters, rows=rows[biclusters.rows])
        if len(volumes) < scan.n_volumes:
            biclusters = replace(biclusters, columns=volumes[biclusters.columns])
        if states := search.states:
            labels = np.full(scan.n_volumes, -1, np.int16)
            labels[volumes] = states.labels
            states = replace(states, labels=labels)
        return SearchResult(biclusters, search.complete, tuple(search.notes), states)
