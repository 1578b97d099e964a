"""Sentences that describe a run and its biclusters to non-specialists."""

from statistics import median

import numpy as np

from boldtile.components.figures import marks
from boldtile.components.report_content.run.findings import Findings
from boldtile.engine.core.formatting import format_count, truncate_text
from boldtile.engine.core.model import Kind, Scan
from boldtile.engine.evaluation.task.design import ANY_EVENT
from boldtile.engine.evaluation.task.links import TaskLink
from boldtile.engine.evaluation.verdicts import Verdict
from boldtile.engine.export import region_descriptions
from boldtile.engine.export.answer import spell_number, summarise_result, summarise_timing

BLOCK_SECONDS = 8.0
"""Conditions with at least this median duration are called a task; shorter ones are called events."""
_CLAIMS = {
    Verdict.TRANSIENT: ("Beyond chance", " more than in the rest of the scan."),
    Verdict.QUIET: ("Beyond chance", " than in the rest of the scan. That does not show that they moved together."),
    Verdict.STEADY: ("Beyond chance", "."),
    Verdict.STATE: ("Beyond chance", "."),
    Verdict.TASK: ("Tied to the task beyond chance", "."),
    Verdict.DESCRIPTIVE: ("Descriptive only", ". Every network is at times, so that alone is not a finding."),
    Verdict.MOTION: ("Follows head motion", ". This coincides with a change in head movement, so it is not a finding."),
    Verdict.COUPLED: ("Nothing special about this moment", ", but no more than they do in the rest of the scan."),
    Verdict.CHANCE: ("Could be chance", ", but no more than chance would give."),
    Verdict.UNTESTED: ("Not tested against chance", ". Whether that is more than chance has not been tested."),
}


def _describe_condition(scan: Scan, name: str) -> str:
    """Return a phrase such as "the “memory” task"."""
    durations = [event.duration for event in scan.events if event.condition == name]
    label = truncate_text(name.replace("_", " "), 40)
    if not durations or name.lower() == "task":
        return "the task"
    if name.lower() in ("rest", "baseline", "fixation"):
        return name.lower()
    return f"the “{label}” {'task' if median(durations) >= BLOCK_SECONDS else 'events'}"


def _format_tenths(seconds: float) -> str:
    minutes, remainder = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{remainder:04.1f}"


def _format_span(scan: Scan, first: int, stop: int) -> tuple[str, str]:
    if not scan.tr:
        return f"image {first + 1}", f"image {stop}"
    start, end = first * scan.tr, stop * scan.tr
    format_time = marks.format_clock if end - start >= 2 else _format_tenths
    return format_time(start), format_time(end)


def _describe_time(findings: Findings, k: int) -> str:
    scan, columns = findings.scan, findings.biclusters.get_columns(k)
    if findings.is_steady[k] or k in findings.locked:
        return "Throughout the scan"
    if findings.get_kind(k) in (Kind.STATE, Kind.ACTIVATION):
        return f"For {marks.get_occupancy(scan, findings.result, k):.0%} of the scan"
    first, stop = int(columns[0]), int(columns[-1]) + 1
    start, end = _format_span(scan, first, stop)
    if np.count_nonzero(~scan.censored[first:stop]) > len(columns):
        return f"At {format_count(len(marks.find_intervals(columns)), 'separate moment')} between {start} and {end}"
    return f"From {start} to {end}"


def _describe_overlap(findings: Findings, k: int) -> str:
    link = findings.links.get(k)
    if not (link and link.is_in_condition):
        return ""
    name = link.conditions[0] if len(link.conditions) == 1 else ""
    return f"{'mostly ' * ((link.share or 0) < 0.9)}during {_describe_condition(findings.scan, name)}"


def _describe_regions(findings: Findings, k: int) -> str:
    regions = findings.get_regions(k)
    landmarks = region_descriptions.list_landmarks(regions)[: 2 if k in findings.locked else 0]
    location = region_descriptions.describe_location(regions)
    phrases = location, f"including {region_descriptions.join_with_and(landmarks)}" if landmarks else ""
    apposition = "".join(f", {phrase}" for phrase in phrases if phrase)
    return format_count(len(regions), "region") + (f"{apposition}," if apposition else "")


def _is_comparison(link: TaskLink) -> bool:
    """Whether the link's contrast is the user's expression, whose sign does not say that activity rose or fell."""
    return link.condition != ANY_EVENT and link.conditions != (link.condition,)


def _describe_locking(findings: Findings, link: TaskLink) -> str:
    if _is_comparison(link):
        return (
            f"were {'positive' if link.t > 0 else 'negative'} for the comparison “{truncate_text(link.condition, 60)}”"
        )
    task = _describe_condition(findings.scan, link.condition)
    return f"rose and fell in step with {task}" if link.r > 0 else f"grew quieter with {task}"


def _describe_state(findings: Findings, k: int) -> str:
    """Return the predicate, with its caveat."""
    change, verdict = findings.biclusters.get_field("coupling_change")[k], findings.get_verdict(k)
    predicate = f"moved together {'less' if change < 0 else 'more'} than at other times"
    caveat = _CLAIMS[verdict][1] if verdict.is_finding or verdict == Verdict.MOTION else ". That is only descriptive."
    return (predicate if np.isfinite(change) else "took on a recurring pattern") + caveat


def describe_bicluster(findings: Findings, k: int) -> str:
    phrases = (describe(findings, k) for describe in (_describe_time, _describe_overlap, _describe_regions))
    opening = ", ".join(filter(None, phrases))
    n_opposite = int((findings.biclusters.get_signs(k) < 0).sum())
    remark = f" {n_opposite:,} of them moved the opposite way." if n_opposite else ""
    if k in findings.locked:
        return f"{opening} {_describe_locking(findings, findings.links[k])}.{remark}"
    if findings.get_kind(k) == Kind.STATE:
        return f"{opening} {_describe_state(findings, k)}{remark}"
    if findings.get_kind(k) == Kind.ACTIVATION:
        return f"{opening} were more active than usual{_CLAIMS[Verdict.DESCRIPTIVE][1]}"
    if findings.get_verdict(k) == Verdict.QUIET:
        return f"{opening} were quieter{_CLAIMS[Verdict.QUIET][1]}"
    return f"{opening} rose and fell together{_CLAIMS[findings.get_verdict(k)][1]}{remark}"


def _format_state_title(findings: Findings, k: int, state: int) -> str:
    name, link = f"State {state + 1}", findings.links.get(k)
    if findings.get_verdict(k) == Verdict.MOTION:
        return f"{name} follows head motion: not a finding"
    if not findings.get_verdict(k).is_finding:
        return f"{name}: not a finding"
    overlap = _describe_overlap(findings, k) if link and link.is_locked else ""
    return f"{name} holds {overlap}" if overlap else f"{name}: a distinct pattern of connections"


def format_title(findings: Findings, k: int) -> str:
    if (state := marks.get_state(findings.result, k)) is not None:
        return _format_state_title(findings, k, state)
    heading = region_descriptions.format_heading(findings.get_regions(k))
    if k in findings.locked:
        link = findings.links[k]
        return f"{heading} {'follow' if link.r > 0 or _is_comparison(link) else 'quieten with'} the task"
    if not findings.get_verdict(k).is_finding:
        return f"{heading}: not a finding"
    if findings.get_verdict(k) == Verdict.QUIET:
        return f"{heading} go quiet for a while"
    return f"{heading} {'form a steady network' if findings.is_steady[k] else 'join up for a while'}"


def format_verdict(findings: Findings, k: int) -> str:
    return _CLAIMS[Verdict.TASK if k in findings.locked else findings.get_verdict(k)][0]


def format_scan_length(scan: Scan) -> str:
    if not scan.tr:
        return format_count(scan.n_volumes, "image")
    seconds = scan.n_volumes * scan.tr
    return format_count(round(seconds), "second") if seconds < 120 else format_count(round(seconds / 60), "minute")


def _format_count(number: int, noun: str) -> str:
    """Format a count that starts a sentence, with small numbers as words."""
    return f"{spell_number(number).capitalize()} {noun}{'s' * (number > 1)}"


def _describe_null_result(findings: Findings) -> str:
    if (findings.codes == Verdict.UNTESTED).any():
        return "Nothing here has been tested against chance, so nothing is a finding yet."
    if not len(findings.biclusters):
        return "Nothing in this scan is beyond chance: the search found no regions that act together."
    if (findings.codes == Verdict.COUPLED).any():
        return (
            "No moment in this scan is beyond chance. Some regions move together, but no more at one time than another."
        )
    return "Nothing in this scan is beyond chance: the same search finds patterns as strong in random signals."


def summarise_findings(findings: Findings) -> str:
    """Return the run's answer. That of a search for episodes alone is reworded for non-specialists."""
    if findings.result.states or (findings.biclusters.kinds == Kind.ACTIVATION).any():
        return summarise_result(findings.scan, findings.result)
    episodes, locked, networks = map(len, (findings.episodes, findings.locked, findings.networks))
    if not (episodes or locked or networks):
        return _describe_null_result(findings)
    untested = bool((findings.codes == Verdict.UNTESTED).any())
    quiet = len(findings.quiet)
    together = episodes - quiet
    parts = [
        summarise_timing(findings.scan, findings.result),
        together and f"{_format_count(together, 'group')} of regions acted together for a while, more than usual.",
        quiet and f"{_format_count(quiet, 'group')} of regions went quiet for a while.",
        networks and f"{_format_count(networks, 'other network' if locked else 'network')} moved together throughout.",
        untested and "The rest has not been tested against chance.",
        not (episodes or untested) and "No stretch of time stood out from the rest of the scan.",
    ]
    return " ".join(str(part) for part in parts if part)
