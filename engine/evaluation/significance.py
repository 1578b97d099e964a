"""Significance tests for any algorithm: the whole search is repeated on surrogate scans."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters, Note, Scan, Step
from boldtile.engine.core.parallel import Progress, ignore_progress, map_in_threads
from boldtile.engine.evaluation.background import Background, drop_factors, get_background
from boldtile.engine.evaluation.scores import QUIET, SHARED, compute_scores
from boldtile.engine.evaluation.surrogates import NULLS, Null, Surrogates
from boldtile.engine.evaluation.ve_ratio import compute_ve_ratios
from boldtile.engine.evaluation.verdicts import ALPHA

Searcher = Callable[[Scan], Biclusters]

MIN_SURROGATES = round(1 / ALPHA) - 1
SECONDS_BETWEEN_UPDATES = 0.5
NULL_LABELS = {"transient": "steady connectivity", "coupled": "independent regions"}
REFERENCES = (
    "Prichard D, Theiler J (1994). Generating surrogate data for time series with several simultaneously measured "
    "variables. Physical Review Letters 73:951.",
    "Besag J, Clifford P (1991). Sequential Monte Carlo p-values. Biometrika 78:301.",
)


class NullTest(NamedTuple):
    null: Null
    search: Searcher
    is_tested: NDArray[np.bool_]
    """For each bicluster, whether `search` is the one that found it."""


@dataclass(frozen=True)
class Assessment:
    biclusters: Biclusters
    """With `p_transient` and `p_coupled`, each NaN until its comparison with `ALPHA` is decided."""
    null: dict[str, list[float]] = field(default_factory=dict)
    """The best score of each surrogate drawn so far."""
    notes: tuple[Note, ...] = ()
    steps: tuple[Step, ...] = ()

    @property
    def n_surrogates(self) -> int:
        """The larger of the two tests' surrogate counts."""
        return max(map(len, self.null.values()), default=0)


def _score_against(null: Null, scan: Scan, background: Background, biclusters: Biclusters) -> NDArray[np.float64]:
    """Compute scores clipped at 0. Under the transient `null`, biclusters that span the whole scan get NaN."""
    if null == "coupled":
        return compute_scores(drop_factors(background), biclusters, scan.censored, transient=False).clip(0)
    transient = (biclusters.get_field("steady") != 1) & (biclusters.n_columns < np.count_nonzero(~scan.censored))
    table = np.full((len(biclusters), 2), np.nan)
    episodes = biclusters if transient.all() else biclusters.take(transient)
    table[transient] = compute_scores(background, episodes, scan.censored, transient=True).clip(0)
    return table


def add_scores(scan: Scan, biclusters: Biclusters) -> Biclusters:
    """Add the fields `score_transient`, `score_coupled`, and `score`: the first where defined, else the second.

    The field `quiet` marks a `score_transient` that is due to an amplitude drop, not to a shared signal.
    """
    background = get_background(scan)
    transient_scores, coupled_scores = (_score_against(null, scan, background, biclusters) for null in NULLS)
    transient, coupled = transient_scores.max(axis=1), coupled_scores[:, SHARED]
    quiet = transient_scores[:, QUIET] > transient_scores[:, SHARED]
    score = np.where(np.isnan(transient), coupled, transient)
    return biclusters.add_fields(score=score, score_transient=transient, score_coupled=coupled, quiet=quiet)


def add_statistics(scan: Scan, biclusters: Biclusters, seed: int = 0) -> Biclusters:
    """Add the fields that need no surrogates: the scores and `ve_ratio`."""
    return add_scores(scan, biclusters).add_fields(ve_ratio=compute_ve_ratios(scan, biclusters, seed))


def _get_stopping_count(n_surrogates: int) -> int:
    """Return the number of surrogates reaching a score after which its p-value must exceed `ALPHA`."""
    return max(5, int(ALPHA * (n_surrogates + 1)))


def compute_p_values(observed: NDArray[np.float64], maxima: list[float], n_surrogates: int) -> NDArray[np.float64]:
    """Compute p-values from the surrogate maxima so far, out of `n_surrogates`. NaN while undecided."""
    matched = len(maxima) - np.searchsorted(np.sort(maxima), observed)
    p = (1 + matched) / (1 + n_surrogates)
    if len(maxima) < n_surrogates:
        p = np.where(matched >= _get_stopping_count(n_surrogates), np.maximum(p, matched / max(len(maxima), 1)), np.nan)
    return np.where(np.isnan(observed), np.nan, p)


def iterate_maxima(surrogates: Surrogates, null: Null, search: Searcher, top: float, limit: int) -> Iterator[float]:
    """Yield the best score of each of up to `limit` surrogates, until the observed `top` cannot be significant."""

    def score_surrogate(index: int) -> float:
        scan = surrogates.draw(null, index)
        table = _score_against(null, scan, get_background(scan), search(scan))
        return float(np.max(table, initial=0.0, where=~np.isnan(table)))

    matched = 0
    for best in map_in_threads(score_surrogate, range(limit)):
        yield best
        matched += best >= top
        if matched == _get_stopping_count(limit):
            return


def _build_notes(surrogates: Surrogates, n_surrogates: int, alpha_fraction: float) -> tuple[Note, ...]:
    notes = []
    artefacts = np.flatnonzero(~surrogates.whitened.usable & ~surrogates.scan.censored)
    if len(artefacts):
        indices = ", ".join(map(str, artefacts[:20])) + (", ..." if len(artefacts) > 20 else "")
        text = f"{len(artefacts)} of {surrogates.scan.n_volumes} volumes lie at a spike or a head movement and count "
        notes.append(Note(f"{text}for nothing in scores and verdicts (counting from 0: {indices})."))
    if n_surrogates < (n_required := round((MIN_SURROGATES + 1) / alpha_fraction) - 1):
        text = f"With fewer than {n_required} surrogates no p-value from them can reach {ALPHA}, in any scan."
        notes.append(Note(text, "warning"))
    return tuple(notes)


def _describe_test(null: dict[str, list[float]], n_surrogates: int) -> Step:
    kinds = {"transient": "phases shared by all regions", "coupled": "independent phases"}
    counts = " and ".join(f"{len(best)} with {kinds[name]} (p_{name})" for name, best in null.items())
    return Step(
        "Each bicluster tested against surrogates was scored "
        "by a log-likelihood ratio on detrended, prewhitened series, leaving out volumes "
        "with spikes or movement. The part of the ratio that lower amplitude alone explains was set apart from the "
        "part for a shared signal, and the larger counted. The score was compared with the best that the whole search "
        f"reached on each phase-randomised surrogate: {counts}. Drawing stopped at {n_surrogates}, or once "
        f"{_get_stopping_count(n_surrogates)} surrogates had matched the scan's best score.",
        REFERENCES,
    )


def assess(
    scan: Scan,
    biclusters: Biclusters,
    tests: Sequence[NullTest],
    n_surrogates: int,
    seed: int = 0,
    progress: Progress = ignore_progress,
    alpha_fraction: float = 1.0,
) -> Iterator[Assessment]:
    """Test `biclusters`, and divide their p-values by `alpha_fraction`. Yields assessments; the last is final."""
    if "score_coupled" not in biclusters.fields:
        biclusters = add_scores(scan, biclusters)
    biclusters = biclusters.add_fields(**{f"p_{null}": biclusters.get_field(f"p_{null}") for null in NULLS})
    surrogates = Surrogates(scan, seed)
    notes = _build_notes(surrogates, n_surrogates, alpha_fraction)
    null_maxima: dict[str, list[float]] = {}
    updated = time.monotonic()

    def add_p_values(null: Null, observed: NDArray, maxima: list[float]) -> Biclusters:
        p = np.minimum(compute_p_values(observed, maxima, n_surrogates) / alpha_fraction, 1)
        return biclusters.add_fields(**{f"p_{null}": np.where(np.isnan(observed), biclusters.fields[f"p_{null}"], p)})

    for stage, (null, search, is_tested) in enumerate(tests):
        observed = np.where(is_tested, biclusters.fields[f"score_{null}"], np.nan)
        if np.isnan(observed).all():
            continue
        maxima: list[float] = []
        for score in iterate_maxima(surrogates, null, search, float(np.nanmax(observed)), n_surrogates):
            maxima.append(score)
            fraction = (stage + len(maxima) / n_surrogates) / len(tests)
            progress(f"Testing against {NULL_LABELS[null]}: surrogate {len(maxima)} of up to {n_surrogates}", fraction)
            if time.monotonic() > updated + SECONDS_BETWEEN_UPDATES:
                yield Assessment(add_p_values(null, observed, maxima), null_maxima | {null: maxima.copy()}, notes)
                updated = time.monotonic()
        null_maxima[null] = maxima
        biclusters = add_p_values(null, observed, maxima)
    steps = (_describe_test(null_maxima, n_surrogates),) if null_maxima else ()
    yield Assessment(biclusters, null_maxima, notes, steps)
