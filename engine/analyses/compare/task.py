"""Agreement between the volumes of a run's biclusters and the conditions of the task.

A state is a bicluster too, so one measure serves every algorithm. Each condition takes the bicluster whose volumes have
the largest absolute Matthews correlation with its own. The mean over conditions is the match. It is adjusted for chance
as the Rand index is, by moving the visits at random, which removes the advantage of more biclusters or longer visits.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.formatting import format_count
from boldtile.engine.core.model import Biclusters, Event, Scan
from boldtile.engine.evaluation.task.design import DELAY, MAX_CONDITIONS, MIN_BASELINE, mask_events
from boldtile.engine.evaluation.task.presence import fit_presence

CANDIDATE_COUNT = 50
"""The number of best distinct biclusters of each kind that are matched to the conditions."""
RESPONSE_SECONDS = 5.0
"""The width at half maximum of the response to an impulse."""
SENTENCE_COUNT = 3


def _mask_response(scan: Scan, events: Sequence[Event]) -> NDArray[np.bool_]:
    """Delay `events` by `DELAY`. One of less than `RESPONSE_SECONDS` is widened to that about its centre."""
    by_delay = defaultdict(list)
    for event in events:
        by_delay[DELAY - max(RESPONSE_SECONDS - event.duration, 0) / 2].append(event)
    min_duration = max(RESPONSE_SECONDS, scan.tr or 0)
    return np.any([mask_events(scan, group, delay, min_duration) for delay, group in by_delay.items()], axis=0)


def build_targets(scan: Scan) -> tuple[NDArray[np.bool_], NDArray[np.bool_], NDArray[np.float64]]:
    """Return a mask of the scored volumes, the targets (targets x those volumes), and the targets' weights.

    The targets are the conditions, weighted by their volume counts, and the baseline, which weighs as much as all of
    them. A baseline of less than `MIN_BASELINE` between several conditions is not scored. Constant targets are dropped.
    """
    names = [name for name, _ in Counter(event.condition for event in scan.events).most_common(MAX_CONDITIONS)]
    is_baseline, is_scored = ~_mask_response(scan, scan.events), ~scan.censored
    if len(names) > 1 and is_baseline[is_scored].sum() < MIN_BASELINE * is_scored.sum():
        is_scored &= ~is_baseline
    masks = [_mask_response(scan, [event for event in scan.events if event.condition == name]) for name in names]
    targets = np.array([*masks, is_baseline])[:, is_scored]
    counts = targets[:-1].sum(axis=1, dtype=float)
    is_varying = targets.any(axis=1) & ~targets.all(axis=1)
    return is_scored, targets[is_varying], np.append(counts, counts.sum())[is_varying]


def compute_task_agreement(scan: Scan, biclusters: Biclusters) -> float | None:
    """Return (match - chance) / (1 - chance); None without events, a TR, or a condition that starts or ends."""
    if not scan.events or not scan.tr:
        return None
    is_scored, targets, weights = build_targets(scan)
    if not len(targets):
        return None
    if not len(biclusters):
        return 0.0
    indicators = biclusters.to_masks(len(scan.data), scan.n_volumes)[1][:, is_scored]
    single_run = Scan.from_array(targets)  # so that a condition may be a whole run
    correlations = fit_presence(single_run, indicators, single_run.data, np.random.default_rng(0)).correlations
    matches = np.average(np.abs(correlations, out=correlations).max(axis=0), axis=1, weights=weights)
    chance = matches[1:].mean()
    return round(float((matches[0] - chance) / (1 - chance)), 4) + 0.0 if chance < 0.999 else 0.0


def rank_by_task(summaries: Sequence[dict[str, Any]], scan_count: int) -> dict[str, Any] | None:
    """Return the names of the scored entries, best first, and a sentence. None if no scan has a score."""
    scored = [entry for entry in summaries if entry["task_agreement"]["n"]]
    if not scored:
        return None
    scored.sort(key=lambda entry: -entry["task_agreement"]["value"])
    scored_count = len({run["scan"] for entry in scored for run in entry["runs"] if run["task_agreement"] is not None})
    scope = f" in {scored_count:,} of {format_count(scan_count, 'scan')}" * (scored_count < scan_count)
    leaders = "; ".join(
        f"{entry['title']} {entry['task_agreement']['value']:z.2f}" for entry in scored[:SENTENCE_COUNT]
    )
    sentence = f"Best agreement with the task{scope} (0 is chance, 1 is perfect): {leaders}."
    return {"ranking": [entry["name"] for entry in scored], "sentence": sentence}
