"""Significance categories of biclusters, and their descriptions."""

from enum import IntEnum
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Biclusters, Kind

ALPHA = 0.05


class Verdict(IntEnum):
    """A significance category. The codes appear in page URLs; `RANKED` defines their order."""

    UNTESTED = 0
    CHANCE = 1
    COUPLED = 2
    STEADY = 3
    TRANSIENT = 4
    QUIET = 5
    STATE = 6
    TASK = 7
    DESCRIPTIVE = 8
    MOTION = 9

    @property
    def label(self) -> str:
        """Short text for a badge or a table cell."""
        return _TEXTS[self][0]

    @property
    def clause(self) -> str:
        """A clause in lower case."""
        return _TEXTS[self][1]

    @property
    def explanation(self) -> str:
        """A sentence or two, for a tooltip or a legend."""
        return _TEXTS[self][2]

    @property
    def is_finding(self) -> bool:
        """Whether it rejects the null hypothesis appropriate to its type. Only these may be displayed as findings."""
        return self in FINDINGS


FINDINGS = (Verdict.STATE, Verdict.TASK, Verdict.TRANSIENT, Verdict.QUIET, Verdict.STEADY)
RANKED = (*FINDINGS, Verdict.MOTION, Verdict.DESCRIPTIVE, Verdict.COUPLED, Verdict.CHANCE, Verdict.UNTESTED)
"""From strongest to weakest."""

_TEXTS = {
    Verdict.UNTESTED: (
        "Not tested",
        "not tested against chance",
        "It has not been compared with surrogate scans. A search finds biclusters in pure noise too.",
    ),
    Verdict.CHANCE: (
        "Could be chance",
        "could be chance",
        "The same search finds one as strong in surrogate scans, in which nothing happens.",
    ),
    Verdict.COUPLED: (
        "Coupled, as usual",
        "regions are coupled, but no more than during the rest of the scan",
        "These regions are not independent, but their steady connectivity is enough to explain these volumes.",
    ),
    Verdict.STEADY: (
        "Steady network",
        "regions are coupled throughout the scan",
        "Over the whole scan these regions move together more than any that the search finds among independent ones.",
    ),
    Verdict.TRANSIENT: (
        "Beyond steady connectivity",
        "beyond steady connectivity",
        "It is stronger than what the same search finds in surrogate scans with the same, but steady, connectivity.",
    ),
    Verdict.QUIET: (
        "Quieter than usual",
        "regions go quiet together, beyond chance",
        "These regions vary less in these volumes than in any stretch that the same search finds in steady surrogate "
        "scans. That is no evidence of a signal that they share, and the rest of the brain may be quiet too.",
    ),
    Verdict.STATE: (
        "Connectivity state",
        "connectivity changes between states, beyond chance",
        "Connectivity changes more over this scan than in surrogate scans with steady connectivity. This state is one "
        "of the patterns that it takes.",
    ),
    Verdict.TASK: (
        "Follows the task",
        "follows the task, beyond chance",
        "It was found without the events, and follows them more closely than noise would.",
    ),
    Verdict.DESCRIPTIVE: (
        "Descriptive only",
        "describes the scan, and is not a finding",
        "Every network is high for part of any scan, at rest too. It is a finding only if it follows the events.",
    ),
    Verdict.MOTION: (
        "Follows head motion",
        "follows head motion, so it is not a finding",
        "This state coincides with a change in head motion, which alters measured connectivity by itself.",
    ),
}


def classify_biclusters(biclusters: Biclusters) -> NDArray[np.int8]:
    """Return the `Verdict` code of each bicluster: the first whose rule holds, else UNTESTED."""
    coupled, transient = biclusters.get_field("p_coupled"), biclusters.get_field("p_transient")
    # The transient test comes first, so beside a known p_coupled a missing p_transient is undefined, not pending.
    whole_scan, significant, quiet = np.isnan(transient), transient <= ALPHA, biclusters.get_field("quiet") == 1
    is_state, is_activation = (biclusters.kinds == kind for kind in (Kind.STATE, Kind.ACTIVATION))
    rules = {
        Verdict.MOTION: biclusters.get_field("follows_motion") == 1,
        Verdict.STATE: is_state & significant,
        Verdict.TASK: (is_state | is_activation) & (biclusters.get_field("p_task") <= ALPHA),
        Verdict.DESCRIPTIVE: is_activation,
        Verdict.QUIET: significant & quiet,
        Verdict.TRANSIENT: significant,
        Verdict.STEADY: (coupled <= ALPHA) & whole_scan,
        Verdict.COUPLED: coupled <= ALPHA,
        Verdict.CHANCE: (coupled > ALPHA) | (transient > ALPHA),
    }
    return np.select(list(rules.values()), list(rules), Verdict.UNTESTED).astype(np.int8)


def rank_verdicts(codes: NDArray[np.int8]) -> NDArray[np.intp]:
    """Map verdict `codes` to sort keys that ascend from weakest to strongest."""
    ranks = np.argsort(RANKED[::-1])
    ranks[Verdict.TASK] = ranks[Verdict.STATE]  # the order of the result decides between these
    return ranks[codes]


def mask_findings(biclusters: Biclusters) -> NDArray[np.bool_]:
    """Return a mask of the biclusters whose verdict `is_finding`."""
    return np.isin(classify_biclusters(biclusters), FINDINGS)


def count_verdicts(biclusters: Biclusters) -> dict[Verdict, int]:
    totals = np.bincount(classify_biclusters(biclusters), minlength=len(Verdict))
    return dict(zip(Verdict, totals.tolist(), strict=True))


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"


def summarise_verdicts(biclusters: Biclusters) -> str:
    """Summarise the verdicts of episodes and steady networks in one sentence."""
    if not len(biclusters):
        return "No bicluster was found."
    count = count_verdicts(biclusters)
    transient, quiet, steady = count[Verdict.TRANSIENT], count[Verdict.QUIET], count[Verdict.STEADY]
    networks = _format_count(steady, "steady network is", "steady networks are") + " coupled beyond chance"
    if transient or quiet:
        episodes = _format_count(transient, "episode goes", "episodes go") + " beyond steady connectivity"
        drops = _format_count(quiet, "episode is", "episodes are") + " quieter than usual"
        *first, last = compress([episodes, drops, networks], [transient, quiet, steady])
        return f"{', '.join(first)}, and {last}." if first else f"{last}."
    if count[Verdict.UNTESTED]:
        untested = _format_count(count[Verdict.UNTESTED], "bicluster has", "biclusters have")
        return f"{untested} not been tested against chance, so nothing here is a finding yet."
    if steady:
        return f"No episode goes beyond steady connectivity; {networks}."
    if coupled := count[Verdict.COUPLED]:
        return (
            f"No episode goes beyond steady connectivity: in {_format_count(coupled, 'bicluster', 'biclusters')} "
            "the regions are coupled, but no more than during the rest of the scan."
        )
    return "Nothing here is beyond chance: the same search finds biclusters as strong in noise."
