"""Figures of the states: their timeline, connectivity differences, occupancy and transitions."""

from typing import Any

import numpy as np

from boldtile.components.figures import marks, state_matrices, strips, style
from boldtile.components.figures.marks import Figure, Highlights
from boldtile.components.figures.pixel_canvas import PixelCanvas
from boldtile.components.figures.state_matrices import COLOUR_BAR_WIDTH, LABEL_WIDTH, get_state_differences
from boldtile.engine.core.model import Result, Scan, States

NO_STATES = "This result has no states."
_LINE_HEIGHT, _TITLE_HEIGHT, _AXIS_HEIGHT, _GAP = 12, 20, 22, 10
_TIMELINE_LEFT, _TIMELINE_RIGHT = 104, 20
_FLAG_WIDTH, _TRANSITION_SHADES = 42, 4

Size = tuple[int, int]
"""Width and height in pixels."""


def _list_links(result: Result) -> dict[int, str]:
    """Return the Explore query string that selects each state's bicluster."""
    return {state: f"b={k}" for state, k in marks.index_states(result).items()}


def _list_highlighted(result: Result, highlights: Highlights | None) -> list[int]:
    return [state for k in highlights or () if (state := marks.get_state(result, k)) is not None]


def _describe_state(scan: Scan, states: States, state: int) -> str:
    measures = states.measures[state]
    dwell = f", dwell time {marks.format_length(scan, measures.dwell_volumes)}" if measures.dwell_volumes else ""
    return f"{marks.format_state(states, state)}: {measures.occupancy:.0%} of the scan{dwell}"


def _add_timeline(canvas: PixelCanvas, scan: Scan, result: Result, states: States, bottom: float) -> dict[str, Any]:
    """Draw a lane for the task and one for each state, above `bottom`. Return the layout of the axes, x2 and y2."""
    pixels = max(canvas.width - _TIMELINE_LEFT - _TIMELINE_RIGHT, 1)
    pixel_seconds, has_task = scan.n_volumes * marks.get_time_step(scan) / pixels, bool(scan.events and scan.tr)
    top, traces, annotations, labels = 6, [], [], dict[float, str]()
    if has_task and strips.can_label_blocks(scan, pixel_seconds):
        traces = strips.make_labelled_blocks(scan, pixel_seconds)
    elif has_task:
        top, traces = 20, strips.make_task_strip(scan, pixel_seconds)
        legend = marks.make_label("", _TIMELINE_LEFT, 10, xref="x", yref="y", xanchor="left")
        annotations = [legend | {"text": strips.format_task_legend(scan, pixels)}]
    bottom = max(bottom - _AXIS_HEIGHT, top + 1)
    first, stop = -0.1 if has_task else 1.2, states.n_states + 1.2
    stride, links = int(np.ceil(_LINE_HEIGHT * (stop - first) / (bottom - top))), _list_links(result)
    lanes = 1.7 + np.arange(states.n_states)
    track = {"fillcolor": style.to_rgba(style.CHANCE, 0.1), "line": {"width": 0}}
    traces.append(marks.make_boxes(0, pixels * pixel_seconds, lanes - 0.42, lanes + 0.42, **track))
    for state, y in enumerate(lanes.tolist()):
        visits, colour = strips.find_visits(scan, states, state), marks.get_state_colour(state)
        traces.append(
            marks.make_boxes(visits[:, 0], visits[:, 1], y - 0.42, y + 0.42, fillcolor=colour, line={"width": 0})
        )
        labels |= {y: marks.format_state(states, state)} if state % stride == 0 else {}
    times = np.linspace(0, pixels * pixel_seconds, 40).round(1)
    hover = [_describe_state(scan, states, state) for state in range(states.n_states) for _ in times]
    queries = [links.get(state, "") for state in range(states.n_states) for _ in times]
    traces.append(marks.make_hover_targets(np.tile(times, len(lanes)), lanes.repeat(len(times)), hover, queries))
    canvas.traces += [trace | {"xaxis": "x2", "yaxis": "y2"} for trace in traces]
    labels |= {0.5: "Task"} if has_task else {}
    ticks = {"tickvals": list(labels), "ticktext": list(labels.values()), "range": [stop, first]}
    x_domain = [_TIMELINE_LEFT / canvas.width, (_TIMELINE_LEFT + pixels) / canvas.width]
    y_domain = [1 - bottom / canvas.height, 1 - top / canvas.height]
    return {
        "xaxis2": marks.make_time_axis(scan) | marks.FIXED_AXIS | {"anchor": "y2", "domain": x_domain},
        "yaxis2": {"anchor": "x2", "domain": y_domain, **ticks, **marks.FIXED_AXIS},
        "annotations": annotations,
    }


def _add_matrices(
    canvas: PixelCanvas, scan: Scan, result: Result, states: States, top: float, highlighted: list[int], scale: int
) -> None:
    """Fill the canvas below `top` with the grid that gives the largest matrices."""
    differences, links = get_state_differences(scan, states), _list_links(result)
    if not (count := len(differences.by_state)):
        return
    width, height = canvas.width - LABEL_WIDTH - COLOUR_BAR_WIDTH, canvas.height - top
    sizes = {
        n: min((width + _GAP) / n - _GAP, height / -(-count // n) - _TITLE_HEIGHT - 6) for n in range(1, count + 1)
    }
    column_count = max(sizes, key=sizes.__getitem__)
    size, row_count = max(sizes[column_count], 4), -(-count // column_count)
    left = LABEL_WIDTH + (width + _GAP - column_count * (size + _GAP)) / 2
    top += (height - row_count * (size + _TITLE_HEIGHT + 6)) / 2 + _TITLE_HEIGHT
    for position, state in enumerate(differences.by_state):
        row, column = divmod(position, column_count)
        x, y, colour = (
            left + column * (size + _GAP),
            top + row * (size + _TITLE_HEIGHT + 6),
            marks.get_state_colour(state),
        )
        state_matrices.draw_matrix(canvas, differences, state, (x, y, size), scale)
        canvas.add_boxes(x, x + 9, y - 15, y - 6, colour)
        title = marks.format_state(states, state)
        canvas.add_text(title if size > 6 * len(title) + 8 else str(state + 1), x + 13, y - 10, is_heading=True)
        hover, offsets = _describe_state(scan, states, state), np.arange(min(10, size / 2), size, 24).tolist()
        for dx in offsets:
            for dy in offsets:
                canvas.add_target(x + dx, y + dy, hover, links.get(state, ""))
        if column == 0:
            state_matrices.draw_network_labels(canvas, differences, (x, y, size))
        if position == column_count - 1:
            state_matrices.draw_colour_bar(canvas, differences.limit, (x, y, size))
        if state in highlighted:
            frame = {"fillcolor": "rgba(0,0,0,0)", "line": {"color": colour, "width": 2.5}}
            canvas.traces.append(marks.highlight(marks.make_boxes(x - 1, x + size + 1, y - 1, y + size + 1, **frame)))


def _add_transitions(canvas: PixelCanvas, states: States, left: float, top: float, cell: tuple[float, float]) -> None:
    counts, (width, height) = np.array([measures.transitions for measures in states.measures]), cell
    shades = np.ceil(_TRANSITION_SHADES * counts / max(counts.max(), 1))
    for shade in range(_TRANSITION_SHADES + 1):
        rows, columns = np.nonzero((shades == shade) & ~np.eye(len(counts), dtype=bool))
        x, y, colour = left + columns * width, top + rows * height, style.to_rgba(style.CHANCE, 0.09 + 0.13 * shade)
        canvas.add_boxes(x + 0.5, x + width - 0.5, y + 0.5, y + height - 0.5, colour)
    has_numbers = width >= 6.5 * len(str(counts.max())) + 2 and height >= _LINE_HEIGHT
    for (source, target), count in np.ndenumerate(counts):
        x, y = left + (target + 0.5) * width, top + (source + 0.5) * height
        if source != target:
            canvas.add_target(x, y, f"From state {source + 1} to state {target + 1}: {count}")
        if count and has_numbers:
            canvas.add_text(str(count), x, y, "middle", is_heading=True)
    for state in range(0, states.n_states, int(np.ceil(7 * len(str(states.n_states)) / width))):
        canvas.add_text(str(state + 1), left + (state + 0.5) * width, top - 8, "middle")


def _add_dynamics(
    canvas: PixelCanvas, scan: Scan, result: Result, states: States, left: float, highlighted: list[int]
) -> None:
    """Fill the canvas to the right of `left` with a row for each state: occupancy, dwell time and transitions."""
    count, links, right = states.n_states, _list_links(result), canvas.width - 6
    height = max(min((canvas.height - 40) / count, 36), 1)
    top = 36 + (canvas.height - 40 - count * height) / 2
    cell_width = max(min(0.32 * (right - left) / count, 36), 1)
    matrix_left = right - max(count * cell_width, 64)
    bar_left, dwell_right = left + 54, matrix_left - 10
    bar_width = max(dwell_right - 46 - 32 - bar_left, 10)
    canvas.add_text("Occupancy", bar_left, top - 10, is_heading=True)
    canvas.add_text("Dwell", dwell_right, top - 10, "end", is_heading=True)
    canvas.add_text("Switches to", matrix_left, top - 24, is_heading=True)
    flags, stride = [marks.get_state_flag(states, state) for state in range(count)], int(np.ceil(_LINE_HEIGHT / height))
    # The longest bars that leave room for each row's flag.
    rows = list(zip(states.measures, flags, strict=True))
    scale = min(max(bar_width - _FLAG_WIDTH * bool(flag), 16) / max(entry.occupancy, 1e-6) for entry, flag in rows)
    for state, (measures, flag) in enumerate(rows):
        y, colour, length = top + (state + 0.5) * height, marks.get_state_colour(state), scale * measures.occupancy
        if state in highlighted:
            canvas.add_boxes(left, matrix_left - 4, y - height / 2, y + height / 2, style.to_rgba(colour, 0.14))
        canvas.add_boxes(bar_left, bar_left + length, y - 0.28 * height, y + 0.28 * height, colour)
        for x in np.arange(left + 10, dwell_right, 30).tolist():
            canvas.add_target(x, y, _describe_state(scan, states, state), links.get(state, ""))
        if state % stride == 0:
            canvas.add_text(f"State {state + 1}", left + 4, y, is_heading=state in highlighted)
            canvas.add_text(f"{measures.occupancy:.0%}{', ' * bool(flag)}{flag}", bar_left + length + 4, y)
            dwell = marks.format_length(scan, measures.dwell_volumes) if measures.dwell_volumes else "–"
            canvas.add_text(dwell, dwell_right, y, "end")
    _add_transitions(canvas, states, matrix_left, top, (cell_width, height))


def _add_labelled_matrix(
    canvas: PixelCanvas, scan: Scan, states: States, state: int, width: float, scale: int
) -> float:
    """Draw one matrix within `width` from the left, and return the x at which it ends."""
    differences = get_state_differences(scan, states)
    if state not in differences.by_state:
        return 0
    size = max(min(width - LABEL_WIDTH - COLOUR_BAR_WIDTH, canvas.height - _TITLE_HEIGHT - 4), 4)
    box = LABEL_WIDTH, (canvas.height - size + _TITLE_HEIGHT - 4) / 2, size
    canvas.add_text(f"State {state + 1} minus other times", box[0] + size / 2, box[1] - 10, "middle", is_heading=True)
    state_matrices.draw_matrix(canvas, differences, state, box, scale)
    state_matrices.draw_network_labels(canvas, differences, box)
    state_matrices.add_network_targets(canvas, differences, state, box)
    state_matrices.draw_colour_bar(canvas, differences.limit, box)
    return LABEL_WIDTH + size + COLOUR_BAR_WIDTH


def get_timeline_height(states: States) -> int:
    return 20 + _AXIS_HEIGHT + min(20 * (states.n_states + 1), 260)


def plot_state_timeline(scan: Scan, result: Result, size: Size) -> Figure:
    """Plot when each state holds, below the task's events."""
    if not (states := marks.get_states(result)):
        return marks.make_empty_figure(NO_STATES)
    canvas = PixelCanvas(*size)
    return canvas.to_figure(**_add_timeline(canvas, scan, result, states, canvas.height))


def plot_state_matrices(scan: Scan, result: Result, size: Size, scale: int = 1) -> Figure:
    """Plot every state's connectivity difference on one colour scale. `scale` multiplies the images' resolution."""
    if not (states := marks.get_states(result)):
        return marks.make_empty_figure(NO_STATES)
    canvas = PixelCanvas(*size)
    _add_matrices(canvas, scan, result, states, 0, [], scale)
    return canvas.to_figure()


def plot_state_overview(
    scan: Scan, result: Result, size: Size, highlights: Highlights | None = None, scale: int = 1
) -> Figure:
    """Plot the timeline above the matrices. The highlighted states' matrices have a frame."""
    if not (states := marks.get_states(result)):
        return marks.make_empty_figure(NO_STATES)
    canvas, bottom = PixelCanvas(*size), min(get_timeline_height(states), 0.48 * size[1])
    layout = _add_timeline(canvas, scan, result, states, bottom)
    _add_matrices(canvas, scan, result, states, bottom + 4, _list_highlighted(result, highlights), scale)
    return canvas.to_figure(**layout)


def plot_state_dynamics(scan: Scan, result: Result, size: Size) -> Figure:
    """Plot each state's occupancy and dwell time, and the number of switches from it to each other state."""
    if not (states := marks.get_states(result)):
        return marks.make_empty_figure(NO_STATES)
    canvas = PixelCanvas(*size)
    _add_dynamics(canvas, scan, result, states, 6, [])
    return canvas.to_figure()


def plot_state_matrix(scan: Scan, states: States, state: int, size: Size, scale: int = 1) -> Figure:
    """Plot one state's connectivity difference."""
    canvas = PixelCanvas(*size)
    _add_labelled_matrix(canvas, scan, states, state, canvas.width, scale)
    return canvas.to_figure()


def plot_state_details(scan: Scan, result: Result, states: States, highlights: Highlights, size: Size) -> Figure:
    """Plot the first highlighted state's connectivity difference, beside the dynamics of all states."""
    canvas, highlighted = PixelCanvas(*size), _list_highlighted(result, highlights)
    right = _add_labelled_matrix(canvas, scan, states, highlighted[0], 0.49 * canvas.width, 1)
    _add_dynamics(canvas, scan, result, states, right + 0.015 * canvas.width, highlighted)
    return canvas.to_figure()
