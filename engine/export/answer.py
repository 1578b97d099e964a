"""The answer that a run opens with, in plain language."""

import re
from collections.abc import Sequence

import numpy as np

from boldtile.engine.core.formatting import format_count, truncate_text
from boldtile.engine.core.model import Kind, Region, Result, Scan, TaskStatistics
from boldtile.engine.evaluation.task.design import ANY_EVENT, DELAY, mask_events
from boldtile.engine.evaluation.task.links import MIN_OVERLAP, TaskLink, get_task_links, list_task_locked
from boldtile.engine.evaluation.verdicts import ALPHA, mask_findings, summarise_verdicts
from boldtile.engine.export.region_descriptions import format_heading, join_with_and, to_sentence_case

NUMBER_WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_PLURALS = {"gyrus": "gyri", "lobule": "lobules", "area": "areas"}
MAX_NAMED_STATES, MAX_NAMED_CONTRASTS = 4, 3


def spell_number(number: int) -> str:
    return NUMBER_WORDS[number - 1] if 1 <= number <= len(NUMBER_WORDS) else f"{number:,}"


def _name_state(index: int) -> str:
    return f"the {_ORDINALS[index]}" if index < len(_ORDINALS) else f"number {index + 1}"


def _quote_conditions(conditions: Sequence[str]) -> str:
    names = [f"“{truncate_text(name, 40)}”" for name in conditions]
    return join_with_and(names if len(names) <= 4 else [*names[:2], f"{len(names) - 2} other conditions"])


def _name_regions(regions: Sequence[Region]) -> str:
    """Return a plural subject: "Both superior temporal gyri", "R1 and R7" or "Auditory regions on both sides"."""
    titles = {re.sub(r"^(left|right) | \(.*", "", region.title) for region in regions}
    is_bilateral = {"L", "R"} <= {region.hemisphere for region in regions}
    stem, _, noun = next(iter(titles)).rpartition(" ")
    if len(titles) == 1 and is_bilateral and noun in _PLURALS:
        return f"Both {stem} {_PLURALS[noun]}"
    heading = format_heading(regions)
    if heading[0].isdigit():  # no anatomy dominates
        names = [truncate_text(region.name, 40) for region in regions]
        return join_with_and(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3:,} other regions"])
    return heading + " on both sides" * is_bilateral


def _name_network(scan: Scan, result: Result, k: int) -> str:
    """Return the subject and verb of a sentence about bicluster `k`."""
    rows = result.biclusters.get_rows(k)
    return f"{_name_regions([scan.regions[row] for row in rows])} {'is' if len(rows) == 1 else 'are'}"


def _describe_contrast(scan: Scan, result: Result, task: TaskStatistics, column: int) -> str:
    """Name the best network in each direction for one of the user's contrasts."""
    name, t, p = _quote_conditions([task.contrasts[column].name]), task.t[:, column], task.p_corrected[:, column]
    sentences = []
    for sign, direction in ((1, "higher"), (-1, "lower")):
        rows = np.flatnonzero(~task.uses_presence & (p <= ALPHA) & (sign * t > 0))
        if len(rows):
            k = task.indices[rows[np.lexsort((-sign * t[rows], p[rows]))[0]]]
            sentences.append(f"{_name_network(scan, result, k)} {direction} for {name}.")
    return " ".join(sentences) or ("" if (p <= ALPHA).any() else f"Nothing differs beyond chance for {name}.")


def _describe_activity(scan: Scan, result: Result, links: dict[int, TaskLink]) -> str:
    """Answer the user's contrasts, then name the network that follows a condition best."""
    sentences, requested = [], []
    if task := result.task:
        columns = [column for column, contrast in enumerate(task.contrasts) if contrast.is_requested]
        sentences = [_describe_contrast(scan, result, task, column) for column in columns[:MAX_NAMED_CONTRASTS]]
        requested = [task.contrasts[column].name for column in columns]
    kinds, locked = result.biclusters.kinds, [k for k in list_task_locked(links) if links[k].condition not in requested]
    if locked:
        k, count = min(locked, key=lambda k: kinds[k] != Kind.ACTIVATION), len(locked) - 1
        link = links[k]
        events = "the task's events" if link.condition == ANY_EVENT else _quote_conditions([link.condition])
        others = f"; {spell_number(count)} other network{' follows' if count == 1 else 's follow'} the task"
        verb = "active" if link.t > 0 else "less active"
        sentences.append(f"{_name_network(scan, result, k)} {verb} during {events}{others * bool(count)}.")
    return " ".join(filter(None, sentences))


def _describe_blocks(scan: Scan, columns: np.ndarray, conditions: Sequence[str]) -> str:
    """Return "both “memory” blocks" or "2 of the 3 “math” blocks"; the conditions alone if it fills no block."""
    events = [event for event in scan.events if event.condition in conditions]
    is_inside = np.isin(np.arange(scan.n_volumes), columns)
    blocks = [mask for event in events if (mask := mask_events(scan, [event], DELAY) & ~scan.censored).any()]
    count, name = sum(bool(is_inside[block].mean() >= MIN_OVERLAP) for block in blocks), _quote_conditions(conditions)
    if len(blocks) < 2 or not count:
        return name
    if count < len(blocks):
        return f"{spell_number(count)} of the {spell_number(len(blocks))} {name} blocks"
    return f"both {name} blocks" if count == 2 else f"all {spell_number(count)} {name} blocks"


def _describe_states(scan: Scan, result: Result, links: dict[int, TaskLink]) -> str:
    biclusters, states = result.biclusters, result.states
    indices = np.flatnonzero(biclusters.kinds == Kind.STATE).tolist()
    if not states or not indices:
        return ""
    names = {k: _name_state(int(biclusters.fields["state"][k])) for k in indices}
    moving = [k for k in indices if biclusters.get_field("follows_motion")[k] == 1]
    sentence = to_sentence_case(f"{spell_number(len(indices))} state{'s' * (len(indices) > 1)}")
    if moving == indices:
        return f"{sentence} follow head motion, and are not findings."
    finding_names = [names[k] for k in np.flatnonzero(mask_findings(biclusters)).tolist() if k in names]
    if states.p_value is None:
        sentence += " were fitted" + ("" if finding_names else ", which is only descriptive")
    elif states.p_value > ALPHA:
        sentence += " were fitted, but steady connectivity could give as much"
    linked = [k for k in indices if k not in moving and k in links and links[k].is_locked and links[k].is_in_condition]
    clauses = [
        f"{names[k]} {'holds ' * (not position)}during "
        + _describe_blocks(scan, biclusters.get_columns(k), links[k].conditions)
        for position, k in enumerate(linked[:MAX_NAMED_STATES])
    ]
    if clauses:
        sentence += f"; {join_with_and(clauses)}"
    elif states.p_value is not None and states.p_value <= ALPHA:
        sentence += " of connectivity" + ("; none follows the task beyond chance" if links else "")
        if np.count_nonzero(np.diff(states.labels[states.labels >= 0])) < len(indices):
            sentence += ". None recurs, so this may be a gradual drift"
    elif finding_names:
        sentence += f"; {join_with_and(finding_names)} {'is' if len(finding_names) == 1 else 'are'} beyond chance"
    if moving:
        verbs = "follows head motion, and is not a finding" if len(moving) == 1 else "follow head motion"
        sentence += f". {to_sentence_case(join_with_and([names[k] for k in moving]))} {verbs}"
    return f"{sentence}."


def _describe_absence(result: Result, is_task_tested: bool) -> str:
    """Say which of the searches for states and activations gave no finding."""
    sentences, n_activations = [], np.count_nonzero(result.biclusters.kinds == Kind.ACTIVATION)
    if result.states and result.states.n_states == 1:
        is_steady = (result.states.p_value or 0) > ALPHA
        sentences.append("No evidence of connectivity states." if is_steady else "No states were fitted.")
    if is_task_tested:
        sentences.append("No network follows the task beyond chance.")
    elif n_activations:
        count = format_count(int(n_activations), "activation")
        sentences.append(f"Without task events, {count} {'is' if n_activations == 1 else 'are'} only descriptive.")
    return " ".join(sentences)


def summarise_timing(scan: Scan, result: Result) -> str:
    """Return the findings on states and on networks that follow the task, in the order of the result; else ""."""
    links = get_task_links(scan, result)
    sentences = [_describe_activity(scan, result, links), _describe_states(scan, result, links)]
    is_state_first = result.biclusters.kinds[:1].tolist() == [Kind.STATE]
    return " ".join(filter(None, sentences[::-1] if is_state_first else sentences))


def summarise_result(scan: Scan, result: Result) -> str:
    """Return a few sentences: the findings first, then what was not found."""
    biclusters = result.biclusters
    is_other = np.isin(biclusters.kinds, (Kind.EPISODE, Kind.STEADY))
    others = biclusters if is_other.all() else biclusters.take(is_other)
    timing = summarise_timing(scan, result)
    if len(others) == len(biclusters) and not result.states:
        return " ".join(filter(None, [timing, summarise_verdicts(biclusters)]))
    if timing:
        return f"{timing} {summarise_verdicts(others)}" if mask_findings(others).any() else timing
    sentences = [_describe_absence(result, bool(get_task_links(scan, result)))]
    if len(others):
        has_episode = mask_findings(others)[others.kinds == Kind.EPISODE].any()
        sentences.insert(0 if has_episode else 1, summarise_verdicts(others))
    return " ".join(filter(None, sentences)) or summarise_verdicts(biclusters)
