"""The engine's data model: scans as input, results as output."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boldtile.engine.core.biclusters import Biclusters, Kind

__all__ = [
    "Atlas",
    "Biclusters",
    "Contrast",
    "Event",
    "Kind",
    "Note",
    "Region",
    "Result",
    "Scan",
    "StateMeasures",
    "States",
    "Step",
    "TaskStatistics",
]


@dataclass(frozen=True)
class Note:
    """A message about an automatic decision or a detected problem. It is displayed and exported."""

    text: str
    level: Literal["info", "warning"] = "info"


@dataclass(frozen=True)
class Step:
    """A processing step's sentence for the methods paragraph, and the references that it cites."""

    sentence: str
    references: tuple[str, ...] = ()


@dataclass(frozen=True)
class Region:
    name: str
    """As in the user's file or the atlas, such as `Heschl_L`. Unique within a scan."""
    id: int | None = None
    """Its label in the atlas volume; None if it has no anatomical location."""
    title: str = ""
    """The full name, such as "left Heschl's gyrus (auditory cortex)"."""
    group: str = ""
    """The name of its network or lobe."""
    hemisphere: Literal["L", "R", ""] = ""
    xyz: tuple[float, float, float] | None = None
    """Its centre in the atlas' world coordinates, in mm."""


@dataclass(frozen=True, eq=False)
class Atlas:
    name: str
    regions: tuple[Region, ...]
    volume: NDArray[np.int32] | None = None
    """Region ids on a 3D grid, 0 outside. None for an atlas on a surface."""
    affine: NDArray[np.float64] | None = None
    """Maps voxel indices to mm; x increases towards the subject's right."""
    background: NDArray[np.float32] | None = None
    """The scan's own mean image on the volume's grid, for regions that are not in MNI space. None means MNI."""
    reference: str = ""


@dataclass(frozen=True)
class Event:
    """A task event, in seconds from the first volume of the file (of the first run, if several are concatenated)."""

    onset: float
    duration: float
    condition: str


@dataclass(frozen=True, eq=False)
class Scan:
    """The time series of one scan's regions, as `load_scan` returns them.

    Attributes
    ----------
    data : ndarray of shape (n_regions, n_volumes)
        The cleaned signals. Censored volumes hold interpolated values.
    regions : tuple
        For each region, its `name`, `title`, `group`, `hemisphere` and `xyz` (in mm).
    censored : boolean ndarray of shape (n_volumes,)
        The volumes that every analysis ignores.
    tr : float or None
        Repetition time in seconds.
    events : tuple
        For each event, its `onset` and `duration` in seconds, and its `condition`.
    """

    name: str
    data: NDArray[np.float64]
    """Regions x volumes, C-ordered and finite, with every volume of the file: censored ones hold a fill value."""
    regions: tuple[Region, ...]
    censored: NDArray[np.bool_]
    """For each volume, whether it is excluded from every analysis (motion, dropped first volumes, missing values)."""
    tr: float | None = None
    run_starts: tuple[int, ...] = (0,)
    atlas: Atlas | None = None
    events: tuple[Event, ...] = ()
    motion: NDArray[np.float64] | None = None
    """Framewise displacement in mm, for each volume."""
    notes: tuple[Note, ...] = ()
    steps: tuple[Step, ...] = ()
    start_times: tuple[float, ...] = ()
    """For each run, the seconds from a volume's start to the time that it samples (`StartTime`). Empty means 0."""

    @classmethod
    def from_array(cls, data: ArrayLike, name: str = "scan", **fields: Any) -> Self:
        """Build a scan from a regions x volumes matrix; by default with regions R1, R2, ... and nothing censored."""
        matrix = np.ascontiguousarray(data, np.float64)
        fields.setdefault("regions", tuple(Region(f"R{i + 1}") for i in range(len(matrix))))
        fields.setdefault("censored", np.zeros(matrix.shape[1], bool))
        return cls(name, matrix, **fields)

    def __repr__(self) -> str:
        details = f"TR {self.tr:g} s, " if self.tr else ""
        details += f"{self.censored.sum():,} censored, {len(self.events):,} events"
        return f"<Scan {self.name!r}: {len(self.data):,} regions x {self.n_volumes:,} volumes, {details}>"

    def to_frame(self) -> Any:
        """Return a regions x volumes DataFrame, indexed by region name, with NaN in censored volumes."""
        import pandas as pd

        return pd.DataFrame(np.where(self.censored, np.nan, self.data), pd.Index(self.names, name="region"))

    @property
    def names(self) -> list[str]:
        return [region.name for region in self.regions]

    @property
    def n_volumes(self) -> int:
        return self.data.shape[1]

    @property
    def runs(self) -> list[slice]:
        return [slice(a, b) for a, b in zip(self.run_starts, (*self.run_starts[1:], self.n_volumes), strict=True)]


@dataclass(frozen=True)
class StateMeasures:
    """The summary of one state. A visit ends at a censored volume and at the end of a run."""

    occupancy: float
    """The fraction of the uncensored volumes."""
    n_visits: int
    dwell_volumes: float | None
    """The mean length of a visit; None if there is no visit."""
    transitions: tuple[int, ...]
    """The number of switches to each state between consecutive volumes; 0 for this state itself."""
    motion: float | None
    """The mean framewise displacement in mm, if it is recorded."""
    global_amplitude: float | None
    """The root mean square of the global signal, relative to that of the whole scan."""
    is_empty: bool
    """Whether it has too few volumes to be described or tested. It then has no bicluster."""
    follows_motion: bool


@dataclass(frozen=True, eq=False)
class States:
    """A partition of a scan's volumes into states, numbered from 0 in order of first appearance, empty ones last."""

    labels: NDArray[np.int16]
    """For each volume, its state; -1 where it is censored."""
    n_states: int
    p_value: float | None = None
    """Against the hypothesis that connectivity is steady. None if the algorithm has no such test."""
    restart_agreement: float | None = None
    """The mean adjusted Rand index between `labels` and the labels of the other restarts."""
    measures: tuple[StateMeasures, ...] = ()


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of the responses to conditions."""

    name: str
    """A condition, "any event" for the mean of all conditions, or the user's expression."""
    weights: tuple[float, ...]
    """One for each row of `TaskStatistics.regressors`."""
    positive: tuple[str, ...]
    """The conditions with a positive weight."""
    negative: tuple[str, ...]
    is_condition: bool = False
    is_requested: bool = False


@dataclass(frozen=True, eq=False)
class TaskStatistics:
    """Tests of biclusters against the task. The arrays from `effects` on are tested biclusters x `contrasts`."""

    contrasts: tuple[Contrast, ...]
    alpha_fraction: float
    """The fraction of alpha that these tests have. `p_corrected` is already divided by it."""
    regressors: NDArray[np.float64]
    """Regressors x volumes: the expected response to each condition."""
    indices: NDArray[np.int64]
    """The tested biclusters, ascending."""
    uses_presence: NDArray[np.bool_]
    """For each, whether its presence was tested (states and episodes) instead of its mean time course."""
    coefficients: NDArray[np.float64]
    """Tested biclusters x regressors: the fit to the mean time course."""
    effects: NDArray[np.float64]
    """In standard deviations of a region's signal; for presence, a difference in the fraction of volumes."""
    t: NDArray[np.float64]
    """The effect divided by its standard error."""
    dof: NDArray[np.float64]
    """The degrees of freedom of `t`. NaN for presence, whose null distribution is simulated."""
    r: NDArray[np.float64]
    """The correlation with the expected response; for a time course, given the rest of the design."""
    p_corrected: NDArray[np.float64]

    def renumber(self, new_indices: NDArray[np.intp]) -> Self:
        """Return the statistics for a result in which bicluster k has moved to `new_indices[k]`."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        arrays["indices"] = new_indices[self.indices]
        order = np.argsort(arrays["indices"])
        return replace(self, **{name: array[order] for name, array in arrays.items() if name != "regressors"})

    def find_row(self, k: int) -> int | None:
        """Return the row of bicluster `k` in the arrays, or None if it was not tested."""
        return next(iter(np.flatnonzero(self.indices == k).tolist()), None)


@dataclass(frozen=True, eq=False)
class Result:
    algorithm: str
    parameters: dict[str, Any]
    seed: int
    biclusters: Biclusters
    """Best first, episodes before steady networks. Rows index the scan's regions, columns its volumes."""
    n_found: int
    """The number of biclusters that the search returned, before the overlap filter and truncation."""
    complete: bool = True
    """False if the search stopped at a limit."""
    n_surrogates: int = 0
    null: dict[str, list[float]] = field(default_factory=dict)
    """The best score of each surrogate drawn, under `coupled` and `transient`."""
    notes: tuple[Note, ...] = ()
    """The scan's notes, then the run's."""
    steps: tuple[Step, ...] = ()
    seconds: dict[str, float] = field(default_factory=dict)
    states: States | None = None
    task: TaskStatistics | None = None
    """Read it through `get_task_statistics`, which computes it for results that lack it."""
