"""The settings of a group analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from boldtile.engine import algorithms
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.parameters import Parameters, make_field


class GroupParameters(Parameters):
    max_modules: int = make_field(8, "Most modules", "The search stops after this many.", low=1, high=50)
    min_scans: int = make_field(3, "Fewest scans", "A module occurs in at least this many.", low=2, high=100_000)
    min_core: int = make_field(3, "Smallest core", "A module has at least this many regions.", low=2, high=100_000)
    method: Literal["triclusters", "meta-biclusters"] = make_field(
        "triclusters",
        "Method",
        "Meta-biclusters are clusters of similar biclusters; triclusters refine each one's core and scans in turn.",
        advanced=True,
    )
    per_scan: int = make_field(
        20, "Biclusters a scan", "How many of each scan's best are pooled.", low=1, high=50, advanced=True
    )
    core_share: float = make_field(
        0.4,
        "Share of the core",
        "A bicluster is an occurrence only if it holds at least this share of the core.",
        low=0.1,
        high=1,
        advanced=True,
    )
    folds: int = make_field(
        5, "Folds", "For cross-validation, unless sites are held out.", low=2, high=20, advanced=True
    )


@dataclass(frozen=True)
class GroupSettings:
    algorithm: str = "episodes"
    preset: str = "default"
    values: Mapping[str, Any] = field(default_factory=dict)
    """The algorithm's parameters and the `GroupParameters`, together."""
    seed: int = 0
    surrogates: int = 19
    """Per scan. 0 skips both significance tests."""
    predict: str | None = None
    scores: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    hold_out: str | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        lists: dict[str, Any] = {name: tuple(stored.get(name) or ()) for name in ("scores", "covariates")}
        return cls(**{**stored, **lists})

    def resolve_parameters(self) -> GroupParameters:
        return GroupParameters.resolve({k: v for k, v in self.values.items() if k in GroupParameters.model_fields})

    def to_run_settings(self) -> RunSettings:
        """Return the settings for searching each scan. Significance is tested for the group, not per scan."""
        values = {k: v for k, v in self.values.items() if k not in GroupParameters.model_fields}
        return RunSettings(self.algorithm, self.preset, values, self.seed, surrogates=0, task_test=False)

    def resolve_defaults(self) -> Self:
        """Validate the settings and return them with a value for every parameter."""
        valid_names = [*GroupParameters.model_fields, *algorithms.get_algorithm(self.algorithm).parameters.model_fields]
        if unknown := [name for name in self.values if name not in valid_names]:
            raise InputError(f"There is no setting {unknown[0]!r} here. The settings are: {', '.join(valid_names)}.")
        search_parameters = replace(self.to_run_settings(), surrogates=self.surrogates).resolve_parameters()
        return replace(self, values=search_parameters.model_dump() | self.resolve_parameters().model_dump())
