"""A network's response to the task, for the most significant requested contrast, or else the best-fitting one."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Result, Scan, Step
from boldtile.engine.evaluation.task import courses
from boldtile.engine.evaluation.task.design import ANY_EVENT
from boldtile.engine.evaluation.task.links import get_task_links
from boldtile.engine.evaluation.task.statistics import get_task_statistics
from boldtile.engine.evaluation.verdicts import ALPHA

STEP = Step(
    "Event-locked averages were of a network's detrended mean signal at the volumes nearest to each onset, with "
    "Student's 95% confidence interval over events; they are descriptive, since the contrast was selected for its fit."
)


@dataclass(frozen=True, eq=False)
class ConditionAverage:
    label: str
    conditions: tuple[str, ...]
    average: courses.EventAverage


@dataclass(frozen=True, eq=False)
class Response:
    course: NDArray[np.float64]
    fitted: NDArray[np.float64] | None = None
    """None if the bicluster was not tested against a task."""
    averages: tuple[ConditionAverage, ...] = ()
    """For the conditions with a positive weight and, if the contrast is an expression, those with a negative one."""


def _label_conditions(conditions: tuple[str, ...]) -> str:
    """Return the one name, else the common prefix with a wildcard, else the first name and a count."""
    if len(conditions) == 1:
        return conditions[0]
    first = conditions[0]
    length = max(n for n in range(len(first) + 1) if all(name.startswith(first[:n]) for name in conditions))
    return f"{first[:length]}*" if length else f"{first} and {len(conditions) - 1} more"


@lru_cache(maxsize=64)
def get_response(scan: Scan, result: Result, k: int) -> Response:
    """Return the mean time course of bicluster `k`, with its fit and its event-locked averages if it was tested."""
    course = courses.compute_mean_course(scan, result.biclusters, k)
    statistics, link = get_task_statistics(scan, result), get_task_links(scan, result).get(k)
    if not (statistics and link):
        return Response(course)
    p_values = dict(zip(statistics.contrasts, statistics.p_corrected[statistics.find_row(k)].tolist(), strict=True))
    requested = [contrast for contrast, p in p_values.items() if contrast.is_requested and p <= ALPHA]
    best = next(contrast for contrast in statistics.contrasts if contrast.name == link.condition)
    contrast = min(requested, key=p_values.__getitem__, default=best)
    sides = [contrast.positive] if contrast.is_condition else [contrast.positive, contrast.negative]
    averages = tuple(
        ConditionAverage(ANY_EVENT if contrast.name == ANY_EVENT else _label_conditions(side), side, average)
        for side in sides
        if (average := courses.compute_event_average(scan, course, side))
    )
    return Response(course, courses.compute_fitted_response(scan, result.biclusters, statistics, k), averages)
