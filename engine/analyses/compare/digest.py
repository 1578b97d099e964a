"""The part of a run that a comparison keeps: a row of metrics per bicluster, and the members of only the best."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from boldtile.engine import algorithms
from boldtile.engine.algorithms.contract import AlphaFractions
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.analyses.compare.task import CANDIDATE_COUNT, compute_task_agreement
from boldtile.engine.core.model import Biclusters, Kind, Result, Scan, States
from boldtile.engine.evaluation import matching
from boldtile.engine.evaluation.metrics import compute_metrics
from boldtile.engine.evaluation.overlap import select_distinct
from boldtile.engine.evaluation.surrogates import Surrogates

METRICS = ("var", "msr", "smsr", "ve")
COLUMNS = ("rows", "columns", *METRICS, "ve_ratio")
LEADER_COUNT = 10
ACCURACY_METRICS = ("recovery", "relevance", "clustering_error", "recovery_by_any")


@dataclass(frozen=True)
class Evidence:
    """A run's best score under one null, its p-value, and the best score of each surrogate."""

    score: float
    p: float
    null: list[float]
    quiet: bool
    """Whether that score belongs to an amplitude drop only."""
    is_state: bool = False


@dataclass(frozen=True)
class Subject:
    """One scan of a comparison."""

    name: str
    truth: Biclusters | None = None
    noise: float | None = None


@dataclass(frozen=True, eq=False)
class Digest:
    scan: int
    entry: int
    run: str | None = None
    """The run's id, if it is stored in a workspace."""
    failure: str = ""
    seconds: float = 0.0
    complete: bool = True
    table: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, len(COLUMNS))))
    """Biclusters x `COLUMNS`, in the run's order."""
    surrogate_table: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, len(COLUMNS))))
    """The same for one surrogate with independent regions."""
    leaders: Biclusters = field(default_factory=Biclusters.from_lists)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    accuracy: dict[str, float] = field(default_factory=dict)
    task_agreement: float | None = None
    p_states: float | None = None
    """From the algorithm's own test for states, if it has one. 1 if all of its states follow head motion."""
    alpha_fractions: AlphaFractions = field(default_factory=AlphaFractions)


def _tabulate(biclusters: Biclusters) -> NDArray[np.float64]:
    metric_columns = map(biclusters.get_field, COLUMNS[2:])
    return np.column_stack([biclusters.n_rows, biclusters.n_columns, *metric_columns])


def _collect_evidence(result: Result) -> dict[str, Evidence]:
    """Take, for each null, the best of the biclusters that were tested against it and do not follow head motion."""
    evidence: dict[str, Evidence] = {}
    for test in algorithms.get_algorithm(result.algorithm).surrogate_tests:
        if not result.null.get(null := test.null):
            continue
        biclusters, kinds = result.biclusters, result.biclusters.kinds
        is_eligible = (biclusters.get_field("follows_motion") != 1) & (test.kind is None or kinds == test.kind)
        scores = np.where(is_eligible, biclusters.get_field(f"score_{null}"), np.nan)
        if np.isfinite(scores).any():
            best = np.nanargmax(scores)
            p, is_state = biclusters.get_field(f"p_{null}")[best], bool(kinds[best] == Kind.STATE)
            quiet = null == "transient" and not is_state and bool(biclusters.get_field("quiet")[best] == 1)
            evidence[null] = Evidence(float(scores[best]), float(p), result.null[null], quiet, is_state)
    return evidence


def _get_states_p(states: States | None) -> float | None:
    if states is None or states.p_value is None:
        return None
    return 1.0 if all(state.follows_motion or state.is_empty for state in states.measures) else states.p_value


def _score_task(scan: Scan, biclusters: Biclusters) -> float | None:
    """Score the best distinct biclusters of each kind, so that many of one kind do not displace another."""
    if not scan.events:
        return None
    kinds = biclusters.kinds
    parts = (biclusters.take(kinds == kind) for kind in np.unique(kinds))
    candidates = [part.take(select_distinct(part, pipeline.MAX_OVERLAP, CANDIDATE_COUNT)) for part in parts]
    return compute_task_agreement(scan, Biclusters.concatenate(candidates))


def _compute_accuracy(biclusters: Biclusters, leaders: Biclusters, truth: Biclusters) -> dict[str, float]:
    """Score only the best `len(truth)` biclusters: a large enough result contains a match for any `truth`."""
    best = leaders.take(slice(len(truth)))
    if not len(best):
        return dict(zip(ACCURACY_METRICS, (0.0, 0.0, 1.0, 0.0), strict=True))
    scorers = matching.compute_recovery, matching.compute_relevance, matching.compute_clustering_error
    values = [score(best, truth) for score in scorers]
    return dict(zip(ACCURACY_METRICS, [*values, matching.compute_recovery(biclusters, truth)], strict=True))


def make_digest(
    index: tuple[int, int], scan: Scan, settings: RunSettings, result: Result, truth: Biclusters | None, run: str | None
) -> Digest:
    """`index` is (scan index, entry index)."""
    biclusters, null_biclusters = result.biclusters, Biclusters.from_lists()
    leaders = biclusters.take(select_distinct(biclusters, pipeline.MAX_OVERLAP, LEADER_COUNT))
    if result.n_surrogates:
        surrogate = Surrogates(scan, settings.seed).draw("coupled", 0)
        null_biclusters = pipeline.find_biclusters(surrogate, settings)[0]
        null_biclusters = null_biclusters.add_fields(**compute_metrics(surrogate.data, null_biclusters))
    return Digest(
        *index,
        run=run,
        seconds=result.seconds["search"],
        complete=result.complete,
        table=_tabulate(biclusters),
        surrogate_table=_tabulate(null_biclusters),
        leaders=leaders,
        evidence=_collect_evidence(result),
        accuracy={} if truth is None else _compute_accuracy(biclusters, leaders, truth),
        task_agreement=_score_task(scan, biclusters),
        p_states=_get_states_p(result.states),
        alpha_fractions=algorithms.get_algorithm(result.algorithm).alpha_fractions,
    )
