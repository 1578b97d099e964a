"""The entries of a comparison: algorithms with their settings, each under a unique name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

from boldtile.engine import algorithms
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.evaluation.verdicts import ALPHA

STUDY_ALGORITHMS = ("bicpam", "bimax", "ccc", "fabia", "isa", "spectral", "xmotifs")
BASELINES = ("kmeans", "spectral-clustering", "ward")
TASK_ALGORITHMS = ("states", "activations", "sliding-window", "caps", "leida", "hmm")
"""Added to the default list if a scan has events."""
AXES = ("regions", "time")
MAX_ENTRIES = 64
MANY_SCANS = 5

STUDY_SWEEP: dict[str, list[dict[str, Any]]] = {
    "bicpam": [{"coherence": coherence} for coherence in ("constant", "additive", "multiplicative")],
    "fabia": [{"loading_threshold": 2.0 * share, "factor_threshold": 0.5 * share} for share in (1, 0.5)],
    "bimax": [{"max_results": 10**power} for power in range(1, 6)],
    "xmotifs": [{"symbols": symbols} for symbols in (2, 5)],
    "spectral": [{"normalisation": method} for method in ("log", "irrc", "bistochastic")],
    "ccc": [
        {"discretisation": kind, "symbols": symbols}
        for kind, symbols in (("levels", 5), ("variation", 3), ("variation", 2))
    ],
}


@dataclass(frozen=True)
class Entry:
    name: str
    """Such as `ccc`, `ward-time` or, in a sweep, `xmotifs symbols=2`."""
    algorithm: str
    values: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        """The display name, such as "Ward on time" or "XMotifs, symbols=2"."""
        axis = "" if self.family == "biclustering" else f" on {self.family}"
        return ", ".join([algorithms.get_algorithm(self.algorithm).title + axis, *self.name.split()[1:]])

    @property
    def family(self) -> str:
        """`biclustering`, or the axis that a baseline clusters."""
        return self.values["axis"] if algorithms.get_algorithm(self.algorithm).baseline else "biclustering"


@dataclass(frozen=True)
class Plan:
    entries: tuple[Entry, ...]
    preset: str = "default"
    seed: int = 0
    surrogates: int | None = None
    """None until `resolve_inputs` sets it."""
    task_entries: tuple[Entry, ...] = ()
    """Added by `resolve_inputs` if a scan has events."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        entries = {key: tuple(Entry(**entry) for entry in stored.get(key, ())) for key in ("entries", "task_entries")}
        return cls(**{**stored, **entries})

    def resolve_inputs(self, scan_count: int, has_events: bool) -> Self:
        """Set the defaults that depend on the scans. Evidence adds up over many, so each need only reach p = 0.05."""
        entries = self.entries + self.task_entries * has_events
        alpha = ALPHA * min(algorithms.get_algorithm(entry.algorithm).alpha_fractions.surrogates for entry in entries)
        default = round(1 / alpha) - 1 if scan_count >= MANY_SCANS else RunSettings.surrogates
        return replace(
            self, entries=entries, task_entries=(), surrogates=default if self.surrogates is None else self.surrogates
        )

    def get_run_settings(self, entry: Entry) -> RunSettings:
        """Return the settings of `entry`. The study pools every bicluster, so none is filtered out."""
        surrogates = self.surrogates or 0
        return RunSettings(entry.algorithm, self.preset, entry.values, self.seed, surrogates, None, task_test=False)


def list_default_algorithms(preset: str, has_events: bool = False) -> list[str]:
    if preset != "default":
        return list(STUDY_SWEEP) if preset == "sweep" else [*STUDY_ALGORITHMS, *BASELINES]
    return ["episodes", *STUDY_ALGORITHMS, *BASELINES, *TASK_ALGORITHMS * has_events]


def list_implied_settings(algorithm: str, preset: str) -> list[str]:
    """List the settings of `algorithm` that a comparison with `preset` varies automatically."""
    return ["axis", *(STUDY_SWEEP.get(algorithm, [{}])[0] if preset == "sweep" else ())]


def _expand_axes(name: str) -> list[Entry]:
    """Expand a baseline's `name` into one entry per axis, unless it ends in an axis."""
    algorithm, _, axis = name.rpartition("-")
    if axis in AXES and algorithms.get_algorithm(algorithm).baseline:
        return [Entry(name, algorithm, {"axis": axis})]
    if algorithms.get_algorithm(name).baseline:
        return [Entry(f"{name}-{axis}", name, {"axis": axis}) for axis in AXES]
    return [Entry(name, name)]


def _has_setting(entry: Entry, key: str) -> bool:
    algorithm, _, setting = key.rpartition(".")
    declared = algorithms.get_algorithm(entry.algorithm).parameters.model_fields
    return algorithm in ("", entry.algorithm) and setting in declared


def _expand_variants(entry: Entry, values: Mapping[str, Any], study_sweep: bool) -> list[Entry]:
    general_first = sorted(values, key=lambda key: "." in key)
    applicable = {key.rpartition(".")[2]: values[key] for key in general_first if _has_setting(entry, key)}
    choices = {key: value if isinstance(value, list) else [value] for key, value in applicable.items()}
    swept = [key for key, options in choices.items() if len(options) > 1]
    if len(swept) > 3 or any(len(options) > MAX_ENTRIES for options in choices.values()):
        raise InputError(f"Sweep at most 3 settings of one algorithm, over at most {MAX_ENTRIES} values.")
    combinations = [dict(zip(choices, options, strict=True)) for options in product(*choices.values())]
    published = STUDY_SWEEP.get(entry.algorithm, [{}]) if study_sweep else [{}]
    variants = []
    for combination, study_values in product(combinations, published):
        merged = combination | study_values
        labels = (f"{key}={merged[key]}" for key in dict.fromkeys([*swept, *study_values]))
        variants.append(Entry(" ".join([entry.name, *labels]), entry.algorithm, merged | entry.values))
    return variants


def _build_entries(names: Sequence[str], preset: str, values: Mapping[str, Any]) -> tuple[Entry, ...]:
    base_entries = (entry for name in names for entry in _expand_axes(name))
    variants = (variant for entry in base_entries for variant in _expand_variants(entry, values, preset == "sweep"))
    return tuple({variant.name: variant for variant in variants}.values())


def _resolve_values(plan: Plan, entries: Sequence[Entry]) -> tuple[Entry, ...]:
    return tuple(replace(e, values=dict(plan.get_run_settings(e).resolve_defaults().values)) for e in entries)


def make_plan(
    names: Sequence[str] = (),
    preset: str = "default",
    values: Mapping[str, Any] | None = None,
    seed: int = 0,
    surrogates: int | None = None,
) -> Plan:
    """Build a plan. `preset` may also be `sweep`: the study's settings, varied as in its sweep.

    A key of `values` is `ALGORITHM.SETTING`, or `SETTING` for every algorithm that has it. A list of values is swept.
    """
    values = values or {}
    entries = _build_entries(names or list_default_algorithms(preset), preset, values)
    task_entries = _build_entries(TASK_ALGORITHMS if preset == "default" and not names else (), preset, values)
    for key in values:
        if not any(_has_setting(entry, key) for entry in entries):
            if not any(_has_setting(entry, key) for entry in task_entries):
                raise InputError(f"None of these algorithms has the setting {key!r}.")
            entries, task_entries = entries + task_entries, ()  # otherwise, without events, `key` would have no effect
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"These settings give {len(entries)} algorithms and variants; the maximum is {MAX_ENTRIES}.")
    plan = Plan((), "study" if preset == "sweep" else preset, seed, surrogates)
    if len(entries + task_entries) > MAX_ENTRIES:
        task_entries = ()
    return replace(plan, entries=_resolve_values(plan, entries), task_entries=_resolve_values(plan, task_entries))
