"""Strips along a time axis: the task's events, the states and head motion. Each spans y from 0 to 1 by default."""

from collections.abc import Iterable, Sequence
from itertools import cycle, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import marks, style
from boldtile.engine.core.model import Event, Scan, States

CHAR_WIDTH = 6
MIN_EVENT_PIXELS = 1.5
BLOCK_COLOUR = style.to_rgba(style.CHANCE, 0.3)

Traces = list[dict[str, Any]]


def get_event_spans(events: Iterable[Event], pixel_seconds: float) -> NDArray[np.float64]:
    """Return the starts and the stops. Each event is at least `MIN_EVENT_PIXELS` wide, even with a duration of 0."""
    onsets, durations = np.array([(event.onset, event.duration) for event in events], float).reshape(-1, 2).T
    return np.array([onsets, onsets + np.maximum(durations, MIN_EVENT_PIXELS * pixel_seconds)])


def _assign_condition_colours(scan: Scan) -> dict[str, str]:
    return dict(zip(dict.fromkeys(event.condition for event in scan.events), cycle(marks.PIN_COLOURS)))


def _make_labels(times: Sequence[float], texts: Sequence[str], colour: str | list[str]) -> dict[str, Any]:
    options = {"text": [*map(style.escape_text, texts)], "textfont": {"color": colour, "size": 10}}
    return marks.make_line_trace(times, [0.5] * len(times), mode="text", hoverinfo="skip", **options)


def can_label_blocks(scan: Scan, pixel_seconds: float) -> bool:
    """Whether no events overlap, and each is wide enough for its condition's name."""
    events = sorted(scan.events, key=lambda event: event.onset)
    is_separate = all(a.onset + a.duration <= b.onset + pixel_seconds for a, b in pairwise(events))
    return is_separate and all(e.duration / pixel_seconds >= CHAR_WIDTH * (len(e.condition) + 1) for e in events)


def make_labelled_blocks(scan: Scan, pixel_seconds: float) -> Traces:
    """Draw the events in grey with their names, so that colour is left to the states."""
    starts, stops = get_event_spans(scan.events, pixel_seconds)
    boxes = marks.make_boxes(starts, stops - pixel_seconds, 0, 1, fillcolor=BLOCK_COLOUR, line={"width": 0})
    names = [event.condition for event in scan.events]
    return [boxes, _make_labels(((starts + stops) / 2).tolist(), names, style.DARK_TEXT_COLOUR)]


def make_task_strip(scan: Scan, pixel_seconds: float) -> Traces:
    traces = []
    for condition, colour in _assign_condition_colours(scan).items():
        starts, stops = get_event_spans((e for e in scan.events if e.condition == condition), pixel_seconds)
        traces.append(marks.make_boxes(starts, stops, 0, 1, fillcolor=colour, line={"width": 0}))
    return traces


def format_task_legend(scan: Scan, pixels: float) -> str:
    """List the conditions that fit on one line, as Plotly markup; Plotly's legend would wrap out of view."""
    entries, colours = [], _assign_condition_colours(scan)
    for condition, colour in list(colours.items())[: len(marks.PIN_COLOURS)]:
        name = marks.truncate_middle(condition, 16)
        if (pixels := pixels - CHAR_WIDTH * (len(name) + 4)) < 0:
            break
        entries.append(marks.format_legend_entry("■", colour, name))
    return "    ".join(entries + [f"+{len(colours) - len(entries)}"] * (len(entries) < len(colours)))


def find_visits(scan: Scan, states: States, state: int) -> NDArray:
    """Return the (start, stop) of each stretch of volumes in `state`, in axis units."""
    return marks.find_intervals(np.flatnonzero(states.labels == state)) * marks.get_time_step(scan)


def make_state_strip(scan: Scan, states: States, pixel_seconds: float) -> Traces:
    """Draw each visit in its state's colour, with the longest label that fits. Censored volumes are blank."""
    traces, times, texts, colours = [], [], [], []
    for state in range(states.n_states):
        visits, colour = find_visits(scan, states, state), marks.get_state_colour(state)
        traces.append(marks.make_boxes(visits[:, 0], visits[:, 1], 0, 1, fillcolor=colour, line={"width": 0}))
        flag = marks.get_state_flag(states, state)
        candidates = [f"{state + 1} ({flag})"] * bool(flag) + [str(state + 1)]
        for start, stop in visits.tolist():
            pixels = (stop - start) / pixel_seconds
            if text := next((text for text in candidates if CHAR_WIDTH * (len(text) + 1) <= pixels), ""):
                times.append((start + stop) / 2)
                texts.append(text)
                colours.append(style.get_contrasting_colour(colour))
    return [*traces, _make_labels(times, texts, colours)]


def make_motion_strip(scan: Scan) -> Traces:
    """The y values are in mm."""
    times = (np.arange(scan.n_volumes) + 0.5) * marks.get_time_step(scan)
    fill = {"fill": "tozeroy", "fillcolor": style.to_rgba(style.CHANCE, 0.4)}
    line = {"color": style.CHANCE, "width": 1}
    return [marks.make_line_trace(times, scan.motion, line=line, hoverinfo="skip", showlegend=False, **fill)]
