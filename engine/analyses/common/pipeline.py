"""The stages of one search: biclustering, metrics and significance."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np

from boldtile.engine import algorithms
from boldtile.engine.algorithms.contract import SearchParameters, SearchResult, SurrogateTest
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.jit import Stopwatch
from boldtile.engine.core.model import Biclusters, Kind, Note, Result, Scan, Step
from boldtile.engine.core.parallel import Progress, get_thread_count, ignore_progress
from boldtile.engine.evaluation.task.design import check_contrasts
from boldtile.engine.evaluation.task.expressions import check_expressions
from boldtile.engine.storage import atomic_files

MAX_OVERLAP = 0.25
MAX_SURROGATES = 9_999
STUDY = (
    "Castanho EN, Aidos H, Madeira SC (2022). Biclustering fMRI time series: a comparative study. "
    "BMC Bioinformatics 23:192."
)


@dataclass(frozen=True)
class RunSettings:
    algorithm: str = algorithms.DEFAULT
    preset: str = "default"
    values: Mapping[str, Any] = field(default_factory=dict)
    """The algorithm's parameters, on top of the preset."""
    seed: int = 0
    surrogates: int = 99
    keep: int | None = 50
    """How many distinct biclusters to keep. None keeps every one, however much they overlap."""
    contrasts: tuple[str, ...] = ()
    """Expressions to test besides each condition, such as `2bk_* - 0bk_*`."""
    task_test: bool = True
    """Whether the biclusters of a scan with events are tested against them. Compare and Group skip it."""

    def __post_init__(self) -> None:
        if isinstance(self.contrasts, list):  # from JSON
            object.__setattr__(self, "contrasts", tuple(self.contrasts))

    def resolve_parameters(self) -> SearchParameters:
        """Return all of the algorithm's parameters. Raise InputError if any setting is invalid."""
        for name, low, high in (("seed", 0, 2**31 - 1), ("surrogates", 0, MAX_SURROGATES), ("keep", 1, 10**9)):
            value = getattr(self, name)
            if not ((type(value) is int and low <= value <= high) or (name == "keep" and value is None)):
                raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
        check_expressions(self.contrasts)
        return algorithms.get_algorithm(self.algorithm).parameters.resolve(self.values, self.preset)

    def resolve_defaults(self) -> Self:
        """Return these settings with every parameter's value, so that they outlive a change of defaults."""
        return replace(self, values=self.resolve_parameters().model_dump())


def _select_best(biclusters: Biclusters, keep: int | None) -> Biclusters:
    """Return the best `keep` distinct biclusters of each kind, with the kinds in their order of first appearance."""
    from boldtile.engine.evaluation.overlap import select_distinct

    codes = biclusters.kinds
    is_mixed = (codes != codes[:1]).any()
    kinds = [biclusters.take(codes == code) for code in dict.fromkeys(codes.tolist())] if is_mixed else [biclusters]
    if keep is not None:
        kinds = [kind.take(select_distinct(kind, MAX_OVERLAP, keep)) for kind in kinds]
    return kinds[0] if len(kinds) == 1 else Biclusters.concatenate(kinds)


def find_biclusters(
    scan: Scan, settings: RunSettings, test: SurrogateTest | None = None
) -> tuple[Biclusters, SearchResult]:
    """Return the selected biclusters and the unfiltered search output; only those that `test` needs, if given."""
    algorithm = algorithms.get_algorithm(settings.algorithm)
    if test and test.search:
        algorithm = replace(algorithm, search=test.search)
    output = algorithm.find(scan, settings.resolve_parameters(), settings.seed, settings.surrogates)
    return _select_best(output.biclusters, settings.keep), output


def measure_biclusters(scan: Scan, biclusters: Biclusters, seed: int = 0) -> Biclusters:
    """Return `biclusters` with every field that needs no surrogates."""
    from boldtile.engine.evaluation.metrics import compute_metrics
    from boldtile.engine.evaluation.significance import add_statistics

    return add_statistics(scan, biclusters.add_fields(**compute_metrics(scan.data, biclusters)), seed)


def add_task_statistics(scan: Scan, result: Result, contrasts: Sequence[str], alpha_fraction: float = 1.0) -> Result:
    """Return `result` with `task`, the field `p_task`, notes and the methods sentence, if `scan` has events."""
    from boldtile.engine.evaluation.task.statistics import compute_p_task, compute_task_statistics, describe_task_test

    watch = Stopwatch()
    with watch.measure("task"):
        task, notes = compute_task_statistics(scan, result.biclusters, contrasts, alpha_fraction, result.seed)
    result = replace(result, notes=(*result.notes, *notes))
    if task is None:
        return result
    biclusters = result.biclusters.add_fields(p_task=compute_p_task(task, len(result.biclusters)))
    steps = (*result.steps, describe_task_test(task))
    return replace(result, biclusters=biclusters, task=task, steps=steps, seconds=result.seconds | watch.seconds)


def _move_task_findings_first(result: Result) -> Result:
    """Move the activations that follow the task to the front, best first, unless a state follows it more closely."""
    from boldtile.engine.evaluation.verdicts import Verdict, classify_biclusters

    biclusters, task = result.biclusters, result.task
    verdicts, p = classify_biclusters(biclusters), biclusters.get_field("p_task")
    leading = np.flatnonzero((verdicts == Verdict.TASK) & (biclusters.kinds == Kind.ACTIVATION))
    if task is None or not len(leading):
        return result
    leading = leading[np.lexsort((-task.t[np.searchsorted(task.indices, leading)].max(axis=1), p[leading]))]
    if (p[verdicts == Verdict.STATE] < p[leading[0]]).any():
        leading = np.r_[np.flatnonzero(biclusters.kinds == Kind.STATE), leading]
    order = np.r_[leading, np.setdiff1d(np.arange(len(biclusters)), leading)]
    return replace(result, biclusters=biclusters.take(order), task=task.renumber(np.argsort(order)))


def run_search(scan: Scan, settings: RunSettings, progress: Progress = ignore_progress, scores: bool = True) -> Result:
    """Search and compute metrics. Only significance tests need the `scores`, which can take half the time."""
    from boldtile.engine.evaluation.metrics import compute_metrics
    from boldtile.engine.evaluation.significance import add_statistics
    from boldtile.engine.evaluation.ve_ratio import compute_ve_ratios

    algorithm, parameters = algorithms.get_algorithm(settings.algorithm), settings.resolve_parameters()
    check_contrasts(scan, settings.contrasts)
    progress(f"Searching with {algorithm.title}", None)
    for library in algorithm.libraries:
        import_module(library)
    watch = Stopwatch()
    with watch.measure("search"):
        selected, output = find_biclusters(scan, settings)
    progress("Scoring the biclusters", None)
    with watch.measure("metrics"):
        selected = selected.add_fields(**compute_metrics(scan.data, selected))
    with watch.measure("significance"):
        if scores:
            selected = add_statistics(scan, selected, settings.seed)
        else:
            selected = selected.add_fields(ve_ratio=compute_ve_ratios(scan, selected, settings.seed))

    notes = [*scan.notes, *output.notes]
    if not len(selected):
        notes.append(Note(f"{algorithm.title} found no bicluster. {algorithm.empty_hint}"))
    steps = [*scan.steps, Step(algorithm.describe(parameters), algorithm.references)]
    if len(selected) < len(output.biclusters):
        counts = f"Of {len(output.biclusters):,} biclusters, the best {len(selected):,} were kept"
        steps.append(Step(f"{counts} whose cells overlapped no better one's by a Jaccard index above {MAX_OVERLAP}."))
    steps.append(Step("Variance, mean squared residue, its scaling form and virtual error were computed.", (STUDY,)))
    result = Result(
        settings.algorithm,
        parameters.model_dump(),
        settings.seed,
        selected,
        len(output.biclusters),
        output.complete,
        notes=tuple(notes),
        steps=tuple(steps),
        seconds=watch.seconds,
        states=output.states,
    )
    if not settings.task_test:
        return result
    result = add_task_statistics(scan, result, settings.contrasts, algorithm.alpha_fractions.task)
    return _move_task_findings_first(result)


def estimate_test_seconds(scan: Scan, settings: RunSettings, result: Result) -> float:
    """Estimate the maximum duration of the significance tests: one search per surrogate and null model."""
    seconds, watch = 0.0, Stopwatch()
    for test in algorithms.get_algorithm(settings.algorithm).surrogate_tests if settings.surrogates else ():
        if test.search:
            with watch.measure("search"):
                find_biclusters(scan, settings, test)
        seconds += (watch if test.search else result).seconds["search"] + result.seconds["significance"]
    return settings.surrogates * seconds / get_thread_count()


def compute_significance(
    scan: Scan, settings: RunSettings, result: Result, progress: Progress = ignore_progress
) -> Iterator[Result]:
    """Yield `result` with updated p-values as surrogates are searched. The last is final."""
    from boldtile.engine.evaluation.significance import NullTest, assess

    algorithm = algorithms.get_algorithm(settings.algorithm)
    if not (settings.surrogates and len(result.biclusters) and algorithm.surrogate_tests):
        yield result
        return
    start = time.perf_counter() - result.seconds.get("significance", 0.0)

    def make_test(test: SurrogateTest) -> NullTest:
        is_tested = np.isin(result.biclusters.kinds, list(Kind) if test.kind is None else test.kind)
        return NullTest(test.null, lambda surrogate: find_biclusters(surrogate, settings, test)[0], is_tested)

    tests = [*map(make_test, algorithm.surrogate_tests)]
    fraction = algorithm.alpha_fractions.get_surrogate_fraction(result)
    for partial in assess(scan, result.biclusters, tests, settings.surrogates, settings.seed, progress, fraction):
        yield replace(
            result,
            biclusters=partial.biclusters,
            n_surrogates=partial.n_surrogates,
            null={name: np.asarray(scores, float).tolist() for name, scores in partial.null.items()},
            notes=(*result.notes, *partial.notes),
            steps=(*result.steps, *partial.steps),
            seconds=result.seconds | {"significance": time.perf_counter() - start},
        )


def run_pipeline(
    scan: Scan, settings: RunSettings, progress: Progress = ignore_progress, scores: bool = True
) -> Result:
    result = run_search(scan, settings, progress, scores)
    return deque(compute_significance(scan, settings, result, progress), maxlen=1).pop()


def load_settings(directory: Path) -> RunSettings:
    return RunSettings(**atomic_files.read_record(directory)["settings"])
