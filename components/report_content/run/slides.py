"""A run's slides: an overview, one per finding, and the limitations."""

from dataclasses import replace
from functools import partial

import numpy as np

from boldtile.components.figures import marks, responses, states, style
from boldtile.components.report_content.model import Brain, Slide, Timeline
from boldtile.components.report_content.run import sentences
from boldtile.components.report_content.run.findings import Findings
from boldtile.engine import algorithms
from boldtile.engine.core.formatting import format_count
from boldtile.engine.core.model import Kind, Scan
from boldtile.engine.evaluation.task.responses import get_response
from boldtile.engine.evaluation.verdicts import ALPHA, Verdict
from boldtile.engine.export import region_descriptions
from boldtile.engine.export.answer import summarise_timing

MAX_EPISODES, MAX_LOCKED, MAX_NETWORKS, MAX_FINDINGS = 5, 3, 2, 6
"""Slides in the default arrangement: per kind of finding, and in total. Up to `MAX_STATES` states come on top."""
MAX_STATES = 6
OVERVIEW_SIZE, DYNAMICS_SIZE, MATRIX_SIZE, AVERAGE_SIZE = (560, 330), (480, 260), (340, 250), (300, 230)
"""In pixels, before a chart is scaled to the slide."""
MAX_OPTIONAL = 15
"""Slides that the presenter can choose from, per kind of finding and of the other biclusters."""


def _make_timeline(scan: Scan, course: np.ndarray, spans: list, follows_course: bool = False) -> Timeline:
    events = [(event.onset, event.onset + event.duration, event.condition) for event in scan.events if scan.tr]
    return Timeline(marks.get_time_step(scan), bool(scan.tr), course.tolist(), spans, events, follows_course)


def _list_spans(findings: Findings, k: int, colour: str) -> list[tuple[float, float, str, list[int]]]:
    windows = marks.find_intervals(findings.biclusters.get_columns(k)) * marks.get_time_step(findings.scan)
    return [(start, end, colour, findings.biclusters.get_rows(k).tolist()) for start, end in windows.tolist()]


def _deduplicate_heading(headings: dict[int, str], k: int) -> str:
    duplicates = [other for other, heading in headings.items() if heading == headings[k]]
    return f"{headings[k]} ({duplicates.index(k) + 1})" if len(duplicates) > 1 else headings[k]


def _make_overview(findings: Findings) -> Slide:
    scan = findings.scan
    activations = [k for k in findings.leading if k not in findings.states]
    top = [*activations, *findings.episodes] or findings.locked or findings.networks
    # Activations recur throughout the scan, so several would hide the episodes.
    coloured = [*activations[:1], *findings.episodes] if findings.episodes else top
    colours = dict(zip(coloured, style.CATEGORIES[:MAX_EPISODES], strict=False))
    headings = {k: region_descriptions.format_heading(findings.get_regions(k)) for k in colours}
    entries = {k: (colour, _deduplicate_heading(headings, k)) for k, colour in colours.items()}
    spans = [span for k in colours if not findings.is_steady[k] for span in _list_spans(findings, k, colours[k])]
    length = sentences.format_scan_length(scan)
    details = [f"One functional MRI scan: {format_count(len(scan.regions), 'region')}, {length}"]
    tested = not (findings.codes == Verdict.UNTESTED).any()
    answer, timing = sentences.summarise_findings(findings), summarise_timing(scan, findings.result)
    if findings.leading and answer.startswith(timing) and answer != timing:
        answer, details = timing, [answer.removeprefix(timing).strip(" ."), *details]
    slide = Slide(
        "overview",
        "Which brain regions act together, and when?",
        answer,
        "Beyond chance" if colours else "Nothing beyond chance" if tested else "Not tested against chance",
        "finding" if colours else "chance",
        details + [f"{len(colours)} of the findings are in colour"] * (len(top) > len(colours)),
        Brain(findings.combine_overlays(entries)),
        timeline=_make_timeline(scan, np.full(scan.n_volumes, np.nan), spans) if spans else None,
    )
    if not findings.states or findings.leading[0] not in findings.states:
        return slide
    chart = partial(states.plot_state_overview, scan, findings.result, OVERVIEW_SIZE, scale=2)
    details.append("In each square, red marks pairs of regions that move together more in that state")
    slide = replace(slide, verdict="Beyond chance", tone="finding", details=details)
    return replace(slide, brain=None, timeline=None, chart=chart, chart_width=OVERVIEW_SIZE[0])


def _make_dynamics_slide(findings: Findings) -> Slide:
    """Without a verdict, because the measures are descriptive."""
    measures = findings.result.states.measures if findings.result.states else ()
    switch_count = sum(sum(state.transitions) for state in measures)
    return Slide(
        "states",
        "How the time divides between the states",
        f"The scan switched from one state to another {'once' if switch_count == 1 else f'{switch_count:,} times'}.",
        details=[
            "Occupancy is a state's share of the scan, and dwell how long it lasts on average",
            *["A state marked “motion” follows head movement"] * any(state.follows_motion for state in measures),
            *["A state marked “empty” is too rare to describe"] * any(state.is_empty for state in measures),
            *["These states are only descriptive, and are not findings"] * (not findings.states),
        ],
        chart=partial(states.plot_state_dynamics, findings.scan, findings.result, DYNAMICS_SIZE),
        shown=bool(findings.states),
        chart_width=DYNAMICS_SIZE[0],
    )


def _make_signal_timeline(findings: Findings, k: int, colour: str) -> Timeline:
    scan, response = findings.scan, get_response(findings.scan, findings.result, k)
    scale = np.nanquantile(abs(response.course), 0.99) or 1
    course, spans = (response.course / scale).clip(-1, 1).round(2), _list_spans(findings, k, colour)
    timeline = _make_timeline(scan, course, spans, bool(findings.is_steady[k]))
    if k not in findings.locked or response.fitted is None:
        return timeline
    return replace(timeline, fitted=(response.fitted / scale).clip(-1, 1).round(2).tolist(), label="Signal and fit")


def _plot_event_average(findings: Findings, k: int, colour: str) -> marks.Figure:
    figure = responses.plot_event_average(findings.scan, findings.result, {k: colour}, AVERAGE_SIZE[0])
    return figure | {"layout": figure["layout"] | {"height": AVERAGE_SIZE[1]}}


def _make_finding_slide(findings: Findings, k: int, shown: bool) -> Slide:
    scan, result, state = findings.scan, findings.result, marks.get_state(findings.result, k)
    tone = "finding" if k in findings.locked else marks.get_tone(findings.get_verdict(k))
    colour = marks.TONE_COLOURS[tone] if state is None else marks.get_state_colour(state)
    slide = Slide(
        f"bicluster-{k + 1}",
        sentences.format_title(findings, k),
        sentences.describe_bicluster(findings, k),
        sentences.format_verdict(findings, k),
        tone,  # type: ignore[arg-type]
        region_descriptions.list_full_names(findings.get_regions(k), 6),
        Brain(findings.make_overlay(k, colour)),
        shown=shown,
        label=marks.format_caption(scan, result, k),
    )
    if result.states and state is not None:
        timeline = _make_timeline(scan, np.full(scan.n_volumes, np.nan), _list_spans(findings, k, colour))
        chart = partial(states.plot_state_matrix, scan, result.states, state, MATRIX_SIZE, 2)
        return replace(
            slide, timeline=replace(timeline, label=f"State {state + 1}"), chart=chart, chart_width=MATRIX_SIZE[0]
        )
    slide = replace(slide, timeline=_make_signal_timeline(findings, k, colour))
    if k in findings.locked:
        return replace(slide, chart=partial(_plot_event_average, findings, k, colour), chart_width=AVERAGE_SIZE[0])
    return slide


def _describe_test(findings: Findings) -> str:
    result, opening = findings.result, "A search finds patterns even in random signals"
    if result.n_surrogates or (result.states and result.states.p_value is not None):
        fractions = algorithms.get_algorithm(result.algorithm).alpha_fractions
        count = int(1 / (ALPHA * fractions.get_surrogate_fraction(result)))
        return (
            f"{opening}. So the same search was run on scrambled copies of this scan, and a pattern counts only if at "
            f"most 1 copy in {count} gave one as strong."
        )
    if result.task and np.isin(result.biclusters.kinds, (Kind.STATE, Kind.ACTIVATION)).any():
        return (
            f"{opening}. So it was not told the task, and a pattern counts only if it follows the task beyond chance."
        )
    return f"{opening}, and these have not been compared with what chance gives."


def _make_limitations_slide(findings: Findings) -> Slide:
    scan, result = findings.scan, findings.result
    n_censored = int(scan.censored.sum())
    limits = [
        "The scan measures blood oxygen, which trails activity by about 5 seconds",
        "Head movement, breathing and drowsiness can also make regions move together",
        "Moving together does not show that one region drives another",
        *["The search was not told the task; the tie to it was tested afterwards"] * bool(findings.locked),
        *[f"{n_censored:,} of the {scan.n_volumes:,} images were left out"] * bool(n_censored),
        *["The search was cut short, so it may have missed something"] * (not result.complete),
        "This is one scan: it says nothing about health, or about other people",
    ]
    return Slide("trust", "How far can this be trusted?", _describe_test(findings), details=limits)


def build_slides(findings: Findings) -> list[Slide]:
    episodes, locked, networks = findings.episodes, findings.locked, findings.networks
    activations = [k for k in findings.leading if k not in findings.states]
    # A steady network that follows the task usually repeats an activation, if there is one.
    top = [*activations[:MAX_LOCKED], *episodes[:MAX_EPISODES], *([] if activations else locked[:MAX_LOCKED])]
    top = [*top, *networks[:MAX_NETWORKS]][: max(MAX_FINDINGS - len(findings.states), len(activations[:MAX_LOCKED]))]
    leading = sorted(k for k in [*findings.states[:MAX_STATES], *top] if k in findings.leading)
    shown = list(dict.fromkeys([*leading, *top, *findings.selected]))
    kinds = (
        list(marks.index_states(findings.result).values()),
        episodes,
        locked,
        networks,
        range(len(findings.biclusters)),
    )
    optional = [k for kind in kinds for k in kind[:MAX_OPTIONAL]]
    main = [_make_finding_slide(findings, k, True) for k in shown]
    if marks.get_states(findings.result):
        position = max((index + 1 for index, k in enumerate(leading) if k in findings.states), default=len(main))
        main.insert(position, _make_dynamics_slide(findings))
    extra = [_make_finding_slide(findings, k, False) for k in dict.fromkeys(optional) if k not in shown]
    return [_make_overview(findings), *main, _make_limitations_slide(findings), *extra]
