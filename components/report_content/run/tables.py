"""A run's tables of states, task statistics and responses. States are numbered from 1, as on screen."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from boldtile.components.figures import marks
from boldtile.components.report_content.run.findings import Findings
from boldtile.engine.analyses.common.tables import Table
from boldtile.engine.core.model import Result, Scan, States, TaskStatistics
from boldtile.engine.evaluation.state_connectivity import iterate_connectivity_differences
from boldtile.engine.evaluation.task.responses import Response, get_response
from boldtile.engine.evaluation.task.statistics import get_task_statistics
from boldtile.engine.export.result_document import list_algorithms

MAX_MATRIX_REGIONS = 2_000
"""A scan with more regions has no table of connectivity differences."""
TASK_HEADER = ["bicluster", "algorithm", "contrast", "effect", "t", "p_corrected", "tested"]
_STATE_HEADER = [
    *("state", "bicluster", "verdict", "occupancy", "n_visits", "dwell_volumes", "dwell_s"),
    *("motion_mm", "global_amplitude", "is_empty", "follows_motion"),
]

Rows = Iterator[tuple[Any, ...]]


def _to_seconds(scan: Scan, volume_count: float | None) -> float | None:
    return round(volume_count * scan.tr, 6) if scan.tr and volume_count is not None else None


def _iter_states(findings: Findings, states: States) -> Rows:
    indices = marks.index_states(findings.result)
    for state, measures in enumerate(states.measures):
        k, dwell = indices.get(state), measures.dwell_volumes
        unlisted = None, "Empty" if measures.is_empty else None
        yield (
            state + 1,
            *(unlisted if k is None else (k + 1, findings.get_verdict(k).label)),
            *(measures.occupancy, measures.n_visits, dwell, _to_seconds(findings.scan, dwell)),
            *(measures.motion, measures.global_amplitude, measures.is_empty, measures.follows_motion),
        )


def _iter_labels(scan: Scan, states: States) -> Rows:
    for volume, label in enumerate(states.labels.tolist()):
        yield volume, _to_seconds(scan, volume), label + 1 if label >= 0 else None


def _iter_transitions(states: States) -> Rows:
    return ((state, *measures.transitions) for state, measures in enumerate(states.measures, 1))


def _iter_differences(scan: Scan, states: States) -> Rows:
    for state, difference in iterate_connectivity_differences(scan, states):
        for name, values in zip(scan.names, difference.astype(float).round(4).tolist(), strict=True):
            yield state + 1, name, *values


def list_state_tables(findings: Findings) -> list[Table]:
    if not (states := findings.result.states):
        return []
    scan, has_several = findings.scan, states.n_states > 1
    report_columns = [name for name in _STATE_HEADER[:-2] if name != ("dwell_volumes" if scan.tr else "dwell_s")]
    transition_header = ["from_state", *(f"to_state_{number}" for number in range(1, states.n_states + 1))]
    tables: list[Table] = [
        Table(
            "states", "States", _STATE_HEADER, partial(_iter_states, findings, states), has_several and report_columns
        ),
        Table(
            "state_labels",
            "State of each volume",
            ["volume", "time_s", "state"],
            partial(_iter_labels, scan, states),
            False,
        ),
        Table(
            "state_transitions",
            "Transitions between states",
            transition_header,
            partial(_iter_transitions, states),
            False,
        ),
    ]
    if has_several and len(scan.regions) <= MAX_MATRIX_REGIONS:
        header, rows = ["state", "region", *scan.names], partial(_iter_differences, scan, states)
        tables.append(Table("state_connectivity", "Connectivity difference of each state", header, rows, False))
    return tables


def _iter_task(findings: Findings, task: TaskStatistics) -> Rows:
    """Yield the rows by ascending p, so that the report's first rows are the significant ones."""
    algorithms, cells = list_algorithms(findings.result), []
    for row, k in enumerate(task.indices.tolist()):
        columns = task.effects[row].tolist(), task.t[row].tolist(), task.p_corrected[row].tolist()
        for contrast, *values in zip(task.contrasts, *columns, strict=True):
            cells.append(
                (k + 1, algorithms[k], contrast.name, *values, "presence" if task.uses_presence[row] else "signal")
            )
    return iter(sorted(cells, key=lambda cell: cell[TASK_HEADER.index("p_corrected")]))


def list_task_tables(findings: Findings) -> list[Table]:
    task = get_task_statistics(findings.scan, findings.result)
    return [Table("task", "Task statistics", TASK_HEADER, partial(_iter_task, findings, task))] if task else []


def _iter_response(scan: Scan, response: Response) -> Rows:
    fitted = [None] * scan.n_volumes if response.fitted is None else response.fitted.tolist()
    for volume, values in enumerate(zip(response.course.tolist(), fitted, strict=True)):
        yield volume, _to_seconds(scan, volume), *values


def _iter_averages(response: Response) -> Rows:
    for entry in response.averages:
        average = entry.average
        columns = average.times.round(6), average.mean, average.low, average.high, average.counts
        for values in zip(*(column.tolist() for column in columns), strict=True):
            yield entry.label, *values


def list_response_tables(scan: Scan, result: Result, k: int) -> list[Table]:
    """Return the mean signal of bicluster `k` with its fit and, if it was tested, its event-locked average."""
    response = get_response(scan, result, k)
    header, rows = ["volume", "time_s", "signal", "fitted"], partial(_iter_response, scan, response)
    tables: list[Table] = [Table("response", f"Mean signal and fit of #{k + 1}", header, rows)]
    if response.averages:
        header, rows = (
            ["condition", "time_s", "mean", "ci_low", "ci_high", "n_events"],
            partial(_iter_averages, response),
        )
        tables.append(Table("event-average", f"Event-locked average of #{k + 1}", header, rows))
    return tables
