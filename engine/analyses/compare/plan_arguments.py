"""Recover the arguments of `make_plan` from a stored plan, to fill the form with them."""

from dataclasses import dataclass
from typing import Any

from boldtile.engine.analyses.compare.plan import STUDY_SWEEP, Plan, list_implied_settings, make_plan
from boldtile.engine.core.errors import InputError


@dataclass(frozen=True)
class PlanArguments:
    names: list[str]
    preset: str
    values: dict[str, Any]
    """Keyed by `ALGORITHM.SETTING`. The value of a swept setting is a list."""


def _collect_arguments(plan: Plan, preset: str) -> PlanArguments:
    distinct_values: dict[str, list[Any]] = {}
    for entry in plan.entries:
        implied_keys = list_implied_settings(entry.algorithm, preset)
        for key, value in entry.values.items():
            if key not in implied_keys and value not in distinct_values.setdefault(f"{entry.algorithm}.{key}", []):
                distinct_values[f"{entry.algorithm}.{key}"].append(value)
    values = {key: choices if len(choices) > 1 else choices[0] for key, choices in distinct_values.items()}
    return PlanArguments(list(dict.fromkeys(entry.algorithm for entry in plan.entries)), preset, values)


def _list_runs(plan: Plan) -> list[tuple[str, dict[str, Any]]]:
    return [(entry.algorithm, entry.values) for entry in plan.entries]


def recover_arguments(plan: Plan) -> PlanArguments:
    """A plan stores the preset `sweep` as `study`, so this tests whether the study's sweep reproduces it."""
    if plan.preset == "study" and any(entry.algorithm in STUDY_SWEEP for entry in plan.entries):
        arguments = _collect_arguments(plan, "sweep")
        try:
            if _list_runs(make_plan(arguments.names, "sweep", arguments.values)) == _list_runs(plan):
                return arguments
        except InputError:
            pass  # the sweep would have too many entries
    return _collect_arguments(plan, plan.preset)
