"""The settings of a cohort analysis."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.parameters import Parameters, make_field

MAX_SUBJECT_CLUSTERS = 20
_MEAN_PATTERN = re.compile(r"mean([ _-]?connectivity)?", re.I)


class CohortParameters(Parameters):
    model: Literal["co-clustering", "multiple", "multiple-co-clustering"] = make_field(
        "co-clustering",
        "Model",
        "co-clustering groups the subjects once, and the connections into clusters. multiple finds several views, "
        "each grouping the subjects by its own connections. multiple-co-clustering also clusters each view's "
        "connections.",
    )
    subject_clusters: str = make_field(
        "auto",
        "Number of subtypes",
        "auto reports subtypes only if the cohort has gaps. A number forces that many groups. free lets the model's "
        "bound choose, which on connectivity gives far too many.",
        study="free",
    )
    regress: str | None = make_field(
        None,
        "Regress out",
        "Any of site, motion, age, sex, mean or a column's name, with commas between. none regresses out nothing, "
        "not even mean connectivity.",
    )
    remove_mean: bool | None = make_field(
        None,
        "Remove mean connectivity",
        "Otherwise groups tend to follow each subject's overall level. auto removes it from connectivity, and from a "
        "table whose features all rise and fall together.",
        study=False,
    )
    feature_clusters: int = make_field(
        15, "Most connection clusters", "In each view; the model may use fewer.", low=1, high=50, advanced=True
    )
    views: int = make_field(5, "Most views", "For the two models that have views.", low=2, high=10, advanced=True)
    restarts: int = make_field(5, "Restarts", "The best bound is kept.", low=1, high=1000, study=100, advanced=True)
    search: Literal["moves", "published"] = make_field(
        "moves",
        "Search",
        "moves starts from k-means, and merges and splits clusters. published starts at random and only updates.",
        study="published",
        advanced=True,
    )
    max_missing: float = make_field(
        0.05,
        "Most missing",
        "A subject who lacks a larger share of the features is excluded. Lacking one region is always allowed.",
        low=0,
        high=0.9,
        advanced=True,
    )
    outliers: Literal["exclude", "keep"] = make_field(
        "exclude",
        "Outliers",
        "A subject far from everyone else takes a cluster for themselves, and hides any subtypes.",
        advanced=True,
    )
    draws: int = make_field(999, "Null cohorts", "Drawn for the test of subtypes.", low=99, high=9999, advanced=True)

    @property
    def n_groups(self) -> int | None:
        """The number of subject clusters, if one is forced."""
        return int(self.subject_clusters) if self.subject_clusters.isdecimal() else None

    @property
    def _regress_terms(self) -> list[str]:
        return [term.strip() for term in (self.regress or "").replace("+", ",").split(",") if term.strip()]

    @property
    def covariates(self) -> list[str]:
        """The columns named by `regress`."""
        return [term for term in self._regress_terms if term.lower() != "none" and not _MEAN_PATTERN.fullmatch(term)]

    @property
    def mean_removed(self) -> bool | None:
        """Whether `regress` or `remove_mean` removes mean connectivity; None if neither specifies it."""
        if any(map(_MEAN_PATTERN.fullmatch, self._regress_terms)):
            return True
        return False if self.remove_mean is None and "none" in map(str.lower, self._regress_terms) else self.remove_mean


@dataclass(frozen=True)
class CohortSettings:
    preset: str = "default"
    values: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    controls: str | None = None
    """COLUMN=VALUE of the participants table. Controls define the scale; all other subjects are clustered."""
    score: str | None = None
    """The column to relate the clusters to."""

    def resolve_parameters(self) -> CohortParameters:
        values = dict(self.values)
        if "subject_clusters" in values:
            count = values["subject_clusters"] = str(values["subject_clusters"]).strip().lower() or "auto"
            if count not in ("auto", "free", *map(str, range(1, MAX_SUBJECT_CLUSTERS + 1))):
                allowed = f"auto, free or a whole number from 1 to {MAX_SUBJECT_CLUSTERS}"
                raise InputError(f"subject_clusters must be {allowed}, not {count!r}.")
        if self.controls is not None and not all(part.strip() for part in self.controls.partition("=")):
            raise InputError(f"Name the controls as COLUMN=VALUE, such as group=control, not {self.controls!r}.")
        return CohortParameters.resolve(values, self.preset)

    def resolve_defaults(self) -> Self:
        """Return a copy with every parameter explicit, so that a replay does not depend on later defaults."""
        return replace(self, values=self.resolve_parameters().model_dump())
