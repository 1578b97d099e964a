"""Statistics of the fair view. Biclusters of one scan are not independent, so the unit of analysis is the scan."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from boldtile.engine.analyses.compare.digest import Digest
from boldtile.engine.evaluation.matching import compute_best_jaccard
from boldtile.engine.evaluation.surrogates import NULLS
from boldtile.engine.evaluation.verdicts import ALPHA

WINNER_ALPHA = 0.01
"""Stricter than `ALPHA`: up to three tests are made, and a recommendation is applied to other scans."""
STATES = "states"
"""The test for states. Like the transient null, it rejects steady connectivity."""
CLAIMS = {"transient": "an episode beyond steady connectivity", "coupled": "regions coupled beyond chance"}


def compute_mean_interval(values: Sequence[float] | NDArray) -> dict[str, float]:
    """Return the mean of the finite `values`, with Student's 95% interval."""
    defined = np.array([value for value in values if np.isfinite(value)])
    n = len(defined)
    mean = defined.mean() if n else np.nan
    margin = special.stdtrit(n - 1, 0.975) * defined.std(ddof=1) / np.sqrt(n) if n > 1 else np.nan
    return {"n": n, "value": mean, "low": mean - margin, "high": mean + margin}


def _classify_finding(run: Digest, null: str) -> str | None:
    """Return "states", "quiet" or "other" if `run` rejects `null`. States reject steady connectivity."""
    if null == "transient" and run.p_states is not None and run.p_states <= ALPHA:
        return "states"
    if (test := run.evidence.get(null)) and test.p <= ALPHA:
        return "states" if test.is_state and null == "transient" else "quiet" if test.quiet else "other"
    return None


def compute_finding_rate(runs: Sequence[Digest], null: str) -> dict[str, float]:
    """Return the share of scans with a finding at p <= `ALPHA`, with the Clopper-Pearson 95% interval."""
    counts = Counter(finding for run in runs if (finding := _classify_finding(run, null)))
    n, k, subtotals = len(runs), counts.total(), {kind: counts[kind] for kind in ("quiet", "states")}
    low = special.betaincinv(k, n - k + 1, 0.025) if k else 0.0
    high = special.betaincinv(k + 1, n - k, 0.975) if k < n else 1.0
    return {"n": n, "count": k, **subtotals, "value": k / n if n else np.nan, "low": low, "high": high}


def compute_margin(runs: Sequence[Digest], null: str) -> float:
    """Return the median over scans of the best score minus the highest surrogate score."""
    margins = [test.score - max(test.null) for run in runs if (test := run.evidence.get(null))]
    return float(np.median(margins)) if margins else np.nan


def compute_agreement(by_scan: Sequence[Sequence[Digest]], n_entries: int) -> NDArray[np.float64]:
    """Return entries x entries: the leaders' best Jaccard index, averaged over both directions and over scans."""
    total, count = np.zeros((2, n_entries, n_entries))
    for runs in by_scan:
        for a, b in combinations_with_replacement([run for run in runs if len(run.leaders)], 2):
            pair = [a.entry, b.entry], [b.entry, a.entry]
            total[pair] += np.mean([best.mean() for best in compute_best_jaccard(a.leaders, b.leaders)])
            count[pair] += 1
    return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)


def _restore_p(p: float, alpha_fraction: float) -> float:
    """Undo the algorithm's own correction, which the comparison's replaces. A p-value that was clipped stays 1."""
    return round(p * alpha_fraction, 12) if p < 1 else 1.0


def _compute_scan_p(runs: Sequence[Digest], null: str) -> float:
    """Return the p-value of a scan's best score, plus the share of each other algorithm's surrogates that reach it.

    For `STATES`, every algorithm that has that test draws the same surrogates, so their number needs no correction.
    That test stops early above `ALPHA`, where its p-value is only a lower bound and counts as 1.
    """
    if null == STATES:
        significant = (run for run in runs if (run.p_states or 1) <= ALPHA)
        return min((_restore_p(run.p_states or 1, run.alpha_fractions.states) for run in significant), default=1.0)
    tested = sorted((run for run in runs if null in run.evidence), key=lambda run: -run.evidence[null].score)
    if not tested:
        return 1.0
    best = tested[0].evidence[null]
    others = sum(np.mean(np.array(run.evidence[null].null) >= best.score) for run in tested[1:])
    return min(1.0, _restore_p(best.p, tested[0].alpha_fractions.surrogates) + others)


def compute_overall_p(by_scan: Sequence[Sequence[Digest]], null: str) -> float:
    """Test whether any algorithm exceeds `null` on any scan, by Fisher's combination over scans."""
    scan_p = [_compute_scan_p(runs, null) for runs in by_scan]
    return scan_p[0] if len(scan_p) == 1 else float(special.chdtrc(2 * len(scan_p), -2 * np.log(scan_p).sum()))


def _make_recommendation(summaries: Sequence[dict[str, Any]], null: str) -> dict[str, Any] | None:
    candidates = [entry for entry in summaries if entry["findings"][null]["count"]]
    if not candidates:
        return None

    def get_rank(entry: dict[str, Any]) -> tuple[float, bool, float]:
        """The test for states has no margin. It covers the whole scan, so it wins a tie."""
        has_states = null == "transient" and any((run["p_states"] or 1) <= ALPHA for run in entry["runs"])
        return entry["findings"][null]["value"], has_states, np.nan_to_num(entry["margin"][null], nan=np.inf)

    best, *rest = sorted(candidates, key=get_rank, reverse=True)
    share = best["findings"][null]
    scan_label = "this scan" if share["n"] == 1 else f"{share['count']} of {share['n']} scans"
    only_quiet = share["quiet"] == share["count"]
    claim = "regions going quiet" if only_quiet else CLAIMS[null]
    if share["states"]:
        claim = "states" + " or episodes" * (share["states"] < share["count"]) + " beyond steady connectivity"
    sentence = f"{best['title']} suits this data best: it finds {claim} in {scan_label}"
    tied = sum(entry["findings"][null]["value"] == share["value"] for entry in rest)
    close = [entry["title"] for entry in rest if entry["findings"][null]["high"] >= share["low"]]
    if tied and get_rank(best)[1]:
        sentence += f". {tied} other{'s find' if tied > 1 else ' finds'} states or episodes as often."
    elif tied:
        sentence += f", as {tied} other{'s do' if tied > 1 else ' does'}, and by the widest margin over its surrogates."
    elif close:
        sentence += f", though with so few scans {close[0]} may do as well."
    else:
        sentence += "; no other algorithm does." if not rest else ", more often than any other."
    if only_quiet:
        sentence += " Going quiet does not show a signal that they share."
    elif share["quiet"]:
        sentence += f" In {share['quiet']} of these scans the strongest is regions going quiet, not a shared signal."
    if null == "coupled":
        sentence += " Allowing for the number of algorithms tried, none finds more than steady connectivity."
    return {"winner": best["name"], "null": null, "sentence": sentence}


def select_winner(
    by_scan: Sequence[Sequence[Digest]], summaries: Sequence[dict[str, Any]], surrogates: int
) -> dict[str, Any]:
    """Name a winner only if the best algorithm is significant, corrected for the number of algorithms."""
    has_states_test = any(run.p_states is not None for runs in by_scan for run in runs)
    nulls = {STATES: "transient"} if has_states_test else {}
    nulls |= {null: null for null in NULLS}
    p = {test: compute_overall_p(by_scan, test) if surrogates and by_scan else np.nan for test in nulls}
    for test, null in nulls.items():
        if p[test] <= WINNER_ALPHA and (recommendation := _make_recommendation(summaries, null)):
            return recommendation | {"p": p}
    min_p = special.chdtrc(2 * len(by_scan), 2 * len(by_scan) * np.log(surrogates + 1)) if by_scan else 1.0
    if not surrogates:
        sentence = "No winner: nothing was tested against chance, and a low VE alone only means small biclusters."
    elif 1 / (surrogates + 1) > ALPHA or min_p > WINNER_ALPHA * 1.001:
        sentence = f"No winner: {surrogates} surrogates are too few to tell any algorithm from chance here. Use 99."
    else:
        sentence = "No algorithm beats chance on this data, once the number of algorithms tried is allowed for."
    return {"winner": None, "null": None, "sentence": sentence, "p": p}
