"""The content of a run's `result.json`."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters, Kind, Result, Scan, StateMeasures, States, TaskStatistics
from boldtile.engine.evaluation.verdicts import Verdict, classify_biclusters
from boldtile.engine.export.answer import summarise_result
from boldtile.engine.storage import atomic_files

_REPORTED = ("var", "msr", "smsr", "ve", "score", "ve_ratio", "p_coupled", "p_transient")
_KIND_FLAGS = ("steady", "activation")
_FIELD_TYPES = {"state": int, "follows_motion": bool}
"""Fields that are stored as floats when some biclusters lack them."""
_AUTO_ALGORITHMS = {Kind.STATE: "states", Kind.ACTIVATION: "activations"}


def list_algorithms(result: Result) -> list[str]:
    """Return the name of the algorithm that found each bicluster."""
    if result.algorithm != "auto":
        return [result.algorithm] * len(result.biclusters)
    return [_AUTO_ALGORITHMS.get(kind, "episodes") for kind in result.biclusters.kinds.tolist()]


def _list_values(biclusters: Biclusters, name: str) -> list[Any]:
    values, convert = biclusters.get_field(name).tolist(), _FIELD_TYPES.get(name)
    return [None if np.isnan(value) else convert(value) for value in values] if convert else values


def _list_names(enumeration: type[Kind | Verdict], codes: NDArray) -> list[str]:
    return np.array([member.name.lower() for member in enumeration], object)[codes].tolist()


def _describe_states(states: States, tr: float | None) -> dict[str, Any]:
    """Return `states` as in `result.json`: each measure is a list with one entry for each state."""
    measures = [asdict(state) for state in states.measures]
    return {
        "n_states": states.n_states,
        "p_value": states.p_value,
        "labels": [label if label >= 0 else None for label in states.labels.tolist()],
        "restart_agreement": states.restart_agreement,
        **{field.name: [state[field.name] for state in measures] for field in fields(StateMeasures)},
        "dwell_seconds": [tr and state.dwell_volumes and tr * state.dwell_volumes for state in states.measures],
    }


def _describe_task(task: TaskStatistics, bicluster_count: int) -> list[Any]:
    """Return each bicluster's `task` as in `result.json`: one entry for each contrast, or none if it is untested."""
    entries: list[Any] = [()] * bicluster_count
    for k, *rows in zip(task.indices, task.effects.tolist(), task.t.tolist(), task.p_corrected.tolist(), strict=True):
        entries[k] = [
            {"contrast": contrast.name, "effect": effect, "t": t, "p_corrected": p}
            for contrast, effect, t, p in zip(task.contrasts, *rows, strict=True)
        ]
    return entries


def make_result_document(scan: Scan, result: Result) -> dict[str, Any]:
    """Return the content of `result.json`."""
    biclusters = result.biclusters
    names = [*_REPORTED, *(name for name in biclusters.fields if name not in (*_REPORTED, *_KIND_FLAGS))]
    columns: dict[str, Any] = {
        "rows": _split_rows(biclusters.rows, biclusters.row_offsets),
        "columns": _split_rows(biclusters.columns, biclusters.column_offsets),
        **({} if biclusters.signs is None else {"signs": _split_rows(biclusters.signs, biclusters.row_offsets)}),
        **({} if biclusters.lags is None else {"lags": _split_rows(biclusters.lags, biclusters.row_offsets)}),
        "kind": _list_names(Kind, biclusters.kinds),
        "algorithm": list_algorithms(result),
        "verdict": _list_names(Verdict, classify_biclusters(biclusters)),
        **{name: _list_values(biclusters, name) for name in names},
        **({"task": _describe_task(result.task, len(biclusters))} if result.task else {}),
    }
    return {
        "format": atomic_files.FORMAT,
        "algorithm": result.algorithm,
        "parameters": result.parameters,
        "seed": result.seed,
        "summary": summarise_result(scan, result),
        "regions": scan.names,
        "n_volumes": scan.n_volumes,
        "tr": scan.tr,
        "censored": np.flatnonzero(scan.censored),
        "run_starts": scan.run_starts,
        "n_found": result.n_found,
        "complete": result.complete,
        "n_surrogates": result.n_surrogates,
        "surrogate_scores": result.null,
        "notes": [note.text for note in result.notes],
        "seconds": {"read": 0.0, "search": 0.0, "metrics": 0.0, "significance": 0.0} | result.seconds,
        **({"states": _describe_states(result.states, scan.tr)} if result.states else {}),
        "biclusters": [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)],
    }


def _split_rows(values: NDArray, offsets: NDArray) -> list[NDArray]:
    bounds = offsets.tolist()
    return [values[bounds[k] : bounds[k + 1]] for k in range(len(bounds) - 1)]
