"""Subjects with their features and variables, before any modelling."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Atlas, Note, Region, Step
from boldtile.engine.io.participants import Variable

MAX_SUBJECTS = 5000
MAX_VALUES = 400_000_000


@dataclass(frozen=True)
class Exclusion:
    id: str
    reason: str


@dataclass(frozen=True, eq=False)
class Cohort:
    name: str
    ids: tuple[str, ...]
    values: NDArray[np.float32]
    """Subjects x features; NaN is missing. Connections are in the order of `numpy.triu_indices`."""
    regions: tuple[Region, ...] = ()
    """Empty unless the features are connections."""
    columns: tuple[str, ...] = ()
    """The features' names, if they are not connections."""
    atlas: Atlas | None = None
    variables: Mapping[str, Variable] = field(default_factory=dict)
    """By role: score, site, motion, age, sex, diagnosis, scan length, or the name of a column to regress out."""
    controls: tuple[bool, ...] = ()
    """For each subject, whether they are a control. Empty if there are no controls."""
    scans: tuple[str, ...] = ()
    """For each subject, their scan's id in the library or its name among the files. Empty if there are no scans."""
    excluded: tuple[Exclusion, ...] = ()
    notes: tuple[Note, ...] = ()
    steps: tuple[Step, ...] = ()
    simulated: bool = False

    @cached_property
    def pairs(self) -> NDArray:
        """2 x connections: the region indices of each connection."""
        return np.array(np.triu_indices(len(self.regions), 1))

    @property
    def is_control(self) -> NDArray[np.bool_]:
        return np.array(self.controls or [False] * len(self.ids), bool)

    @property
    def noun(self) -> str:
        return "connection" if self.regions else "feature"

    def exclude(self, reasons: Mapping[int, str]) -> Self:
        """Return a copy with the subjects at the indices in `reasons` moved to `excluded`."""
        if not reasons:
            return self
        rows = np.array([i for i in range(len(self.ids)) if i not in reasons], np.intp)
        return replace(
            self,
            ids=tuple(self.ids[i] for i in rows),
            values=self.values[rows],
            variables={role: variable.select_rows(rows) for role, variable in self.variables.items()},
            controls=tuple(self.controls[i] for i in rows if self.controls),
            scans=tuple(self.scans[i] for i in rows if self.scans),
            excluded=(*self.excluded, *(Exclusion(self.ids[i], reasons[i]) for i in sorted(reasons))),
        )


def check_cohort_size(n_subjects: int, n_features: int) -> None:
    if n_subjects > MAX_SUBJECTS or n_subjects * n_features > MAX_VALUES:
        raise InputError(
            f"{n_subjects:,} subjects x {n_features:,} features is more than the limit of {MAX_SUBJECTS:,} subjects "
            f"and {MAX_VALUES:,} values. Use fewer regions, and check that a table has one row per subject."
        )
