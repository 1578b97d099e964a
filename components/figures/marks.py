"""Shared parts of a run's figures: bicluster colours, traces, the time axis and the region order."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.components.figures import style
from boldtile.engine.core.model import Biclusters, Kind, Region, Result, Scan, States
from boldtile.engine.evaluation.selection import get_verdict_codes
from boldtile.engine.evaluation.verdicts import Verdict
from boldtile.engine.export.region_descriptions import to_sentence_case

Figure = dict[str, Any]
"""Plotly's `data` and `layout`, unvalidated: building a `go.Figure` takes longer than rendering it."""
Highlights = Mapping[int, str]
"""Colour by index of the biclusters to highlight. The first has the focus."""

PIN_COLOURS = tuple(style.CATEGORIES[i] for i in (2, 3, 7, 6, 5, 1))
"""The category colours that cannot be confused with `style.FINDING`."""
OPPOSITE_COLOUR = "#a61e7c"
"""For members with a negative sign."""
FIXED_AXIS = {"fixedrange": True, "automargin": False, "showgrid": False, "ticklabelstandoff": 4}
"""Options for an axis that neither zooms nor changes the margins."""
TONE_COLOURS = {"finding": style.FINDING, "coupled": style.COUPLED, "chance": style.CHANCE}


def get_tone(verdict: Verdict) -> str:
    """Return the key of `TONE_COLOURS` for `verdict`."""
    return "finding" if verdict.is_finding else "coupled" if verdict == Verdict.COUPLED else "chance"


def get_kind(result: Result, k: int) -> Kind:
    return Kind(result.biclusters.kinds[k])


def get_states(result: Result) -> States | None:
    """Return `result.states` if there are at least two."""
    return result.states if result.states and result.states.n_states > 1 else None


def get_state(result: Result, k: int) -> int | None:
    """Return the index of the state that bicluster `k` describes, or None if it is of another kind."""
    return int(result.biclusters.fields["state"][k]) if result.states and get_kind(result, k) == Kind.STATE else None


def index_states(result: Result) -> dict[int, int]:
    """Return the index of each state's bicluster, by state. An empty state has none."""
    indices = np.flatnonzero(result.biclusters.kinds == Kind.STATE).tolist()
    return {int(result.biclusters.fields["state"][k]): k for k in indices}


def get_state_colour(state: int) -> str:
    return style.STATES[state % len(style.STATES)]


def get_state_flag(states: States, state: int) -> str:
    """Return "empty", "motion" or ""."""
    measures = states.measures[state]
    return "empty" if measures.is_empty else "motion" if measures.follows_motion else ""


def format_state(states: States, state: int) -> str:
    flag = get_state_flag(states, state)
    return f"State {state + 1}" + f" ({flag})" * bool(flag)


def _get_default_colour(result: Result, k: int) -> str:
    if (state := get_state(result, k)) is not None:
        return get_state_colour(state)
    return TONE_COLOURS[get_tone(Verdict(get_verdict_codes(result.biclusters)[k]))]


def assign_colours(result: Result, selected: int | None = None, pinned: Sequence[int] = ()) -> dict[int, str]:
    """Give each pinned bicluster its pin colour, and the selected one its verdict colour (accent in place of grey).

    A state has its own colour in either case.
    """
    pins = dict(zip(pinned, cycle(PIN_COLOURS)))
    pins |= {k: _get_default_colour(result, k) for k in pins if get_state(result, k) is not None}
    if selected is None:
        return pins
    colour = _get_default_colour(result, selected)
    accent = style.ACCENT_BESIDE_STATES if get_states(result) else style.ACCENT
    return {selected: accent if colour == style.CHANCE else colour} | pins


def get_colour(result: Result, k: int, highlights: Highlights) -> str:
    return highlights.get(k) or _get_default_colour(result, k)


def make_figure(traces: Sequence[Mapping[str, Any]], **layout: Any) -> Figure:
    return {"data": list(traces), "layout": {"template": style.TEMPLATE, "showlegend": False, **layout}}


def make_empty_figure(message: str) -> Figure:
    hidden = {"visible": False, "fixedrange": True}
    return make_figure([], xaxis=hidden, yaxis=hidden, annotations=[make_label(message, 0.5, 0.5, font={"size": 13})])


def make_label(text: str, x: float, y: float, **options: Any) -> dict[str, Any]:
    """Build an annotation, in paper coordinates unless `xref` or `yref` is passed."""
    position = {"x": x, "y": y, "xref": "paper", "yref": "paper"}
    return {"text": style.escape_text(text), "showarrow": False, **position, **options}


def format_legend_entry(symbol: str, colour: str, text: str) -> str:
    """Return Plotly markup for one entry of a legend that is an annotation."""
    return f'<span style="color:{colour}">{symbol}</span> {style.escape_text(text)}'


def make_margin(left: int, right: int, top: int, bottom: int) -> dict[str, Any]:
    """Build fixed margins, because Plotly renders a figure twice to fit automatic ones."""
    return {"l": left, "r": right, "t": top, "b": bottom, "autoexpand": False}


def get_time_step(scan: Scan) -> float:
    """Return the length of a volume on the time axis: the TR in seconds, or 1 if the TR is unknown."""
    return scan.tr or 1.0


def make_time_axis(scan: Scan, start: int = 0, stop: int | None = None) -> dict[str, Any]:
    """Build the axis from volume `start` up to `stop`. Volume t spans steps t to t + 1."""
    unit = {"ticksuffix": " s"} if scan.tr else {"tickprefix": "volume ", "showtickprefix": "first"}
    span = [start * get_time_step(scan), (scan.n_volumes if stop is None else stop) * get_time_step(scan)]
    return {"range": span, "showgrid": False, "ticks": "outside", "ticklen": 3, "tickcolor": style.GRID, **unit}


def format_clock(seconds: float) -> str:
    minutes, remainder = divmod(round(seconds), 60)
    return f"{minutes}:{remainder:02}"


def format_time(scan: Scan, volume: int) -> str:
    return f"{round(volume * scan.tr, 1):g} s" if scan.tr else f"volume {volume}"


def format_length(scan: Scan, volume_count: float) -> str:
    """Format a duration in seconds or, if the TR is unknown, in volumes."""
    length = volume_count * get_time_step(scan)
    return f"{round(length, 1 if length < 10 else None):,g} {'s' if scan.tr else 'vol.'}"


def format_signed(number: float, digits: int = 2) -> str:
    return f"{number:+z.{digits}f}".replace("-", "−")


def format_window(scan: Scan, columns: NDArray) -> str:
    """Summarise a bicluster's volumes as a time range or a count."""
    first, last = int(columns[0]), int(columns[-1])
    skipped = np.count_nonzero(~scan.censored[first : last + 1]) - len(columns)
    if len(columns) >= np.count_nonzero(~scan.censored):
        return "whole scan"
    if skipped > 0:
        return f"{len(columns)} volumes"
    if not scan.tr:
        return f"vol. {first}–{last}"
    digits = 0 if scan.tr >= 0.5 else 1
    return f"{first * scan.tr:.{digits}f}–{(last + 1) * scan.tr:.{digits}f} s"


def get_occupancy(scan: Scan, result: Result, k: int) -> float:
    """Return the fraction of the uncensored volumes that bicluster `k` contains."""
    return len(result.biclusters.get_columns(k)) / max(int((~scan.censored).sum()), 1)


def format_timing(scan: Scan, result: Result, k: int) -> str:
    """Return a few words on when bicluster `k` holds."""
    if (state := get_state(result, k)) is not None:
        return f"state {state + 1}"
    if get_kind(result, k) == Kind.ACTIVATION:
        return f"high {get_occupancy(scan, result, k):.0%}"
    return format_window(scan, result.biclusters.get_columns(k))


def format_name(result: Result, k: int) -> str:
    """Return "State 2" for a state, and "#3" for a bicluster of another kind."""
    state = get_state(result, k)
    return format_state(result.states, state) if result.states and state is not None else f"#{k + 1}"


def format_caption(scan: Scan, result: Result, k: int) -> str:
    timing = "activation" if get_kind(result, k) == Kind.ACTIVATION else format_timing(scan, result, k)
    return f"#{k + 1}: {len(result.biclusters.get_rows(k))} regions, {timing}"


def get_region_title(region: Region) -> str:
    return to_sentence_case(region.title) or region.name


def truncate_middle(text: str, length: int) -> str:
    """Truncate in the middle, because a region's name ends with its hemisphere or number."""
    return text if len(text) <= length else f"{text[: length - 4].rstrip()}…{text[-3:]}"


def find_intervals(indices: NDArray) -> NDArray[np.int64]:
    """Return the (start, stop) of each consecutive run in the ascending `indices`, as an n x 2 array."""
    if not len(indices):
        return np.empty((0, 2), np.int64)
    breaks = np.flatnonzero(np.diff(indices) != 1)
    return np.column_stack([indices[np.r_[0, breaks + 1]], indices[np.r_[breaks, -1]] + 1]).astype(np.int64)


def list_members(biclusters: Biclusters, k: int) -> list[list[int]]:
    """Return [row, sign, lag] of each member of bicluster `k`."""
    return np.column_stack([biclusters.get_rows(k), biclusters.get_signs(k), biclusters.get_lags(k)]).tolist()


def join_with_gaps(lines: NDArray) -> NDArray[np.float64]:
    """Flatten lines x points to one NaN-separated series, so that a single trace draws all lines."""
    return np.column_stack([lines, np.full(len(lines), np.nan)]).ravel()


def make_line_trace(x: Any, y: Any, **options: Any) -> dict[str, Any]:
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, **options}


def make_marker_trace(x: Any, y: Any, **options: Any) -> dict[str, Any]:
    return make_line_trace(x, y, mode="markers") | options


def make_boxes(left: Any, right: Any, top: Any, bottom: Any, **options: Any) -> dict[str, Any]:
    """Build one trace of many rectangles. The four sides broadcast."""
    x0, x1, y0, y1 = (side.ravel() for side in np.broadcast_arrays(left, right, top, bottom))
    x, y = join_with_gaps(np.column_stack([x0, x1, x1, x0, x0])), join_with_gaps(np.column_stack([y0, y0, y1, y1, y0]))
    return make_line_trace(x, y, fill="toself", hoverinfo="skip") | options


def highlight(trace: dict[str, Any]) -> dict[str, Any]:
    """Tag `trace` as part of the selection, which the Explore page redraws without the other traces.

    Supported traces: lines, `make_boxes`, and dots or rings of one size and colour.
    """
    return trace | {"meta": "highlight", "hoverinfo": "skip"}


def get_focused_page(indices: NDArray, highlights: Highlights, page_size: int) -> list[int]:
    """Return the page of `indices` that contains the focused bicluster, or else the first page."""
    position = np.flatnonzero(indices == next(iter(highlights), -1))
    first = int(position[0]) // page_size * page_size if len(position) else 0
    return indices[first : first + page_size].tolist()


def make_hover_targets(x: Any, y: Any, hover: Sequence[str], links: Sequence[str]) -> dict[str, Any]:
    """Build invisible points to hover and click. `links` are Explore query strings, such as `b=3`."""
    return make_line_trace(x, y, line={"width": 0}, hovertext=hover, hoverinfo="text", customdata=links)


@lru_cache(maxsize=4)
def standardise_scan(scan: Scan) -> NDArray[np.float32]:
    """Z-score each region over the uncensored volumes; censored volumes are NaN."""
    uncensored = scan.data[:, ~scan.censored] if not scan.censored.all() else scan.data
    std = uncensored.std(axis=1, keepdims=True)
    values = ((scan.data - uncensored.mean(axis=1, keepdims=True)) / np.where(std > 0, std, 1)).astype(np.float32)
    values[:, scan.censored] = np.nan
    return values


def order_by_group(scan: Scan) -> NDArray[np.intp]:
    """Return the rows sorted by network or lobe, with groups in order of first appearance."""
    group_ranks: dict[str, int] = {}
    ranks = [group_ranks.setdefault(region.group, len(group_ranks)) for region in scan.regions]
    return np.argsort(ranks, kind="stable")


def find_bands(names: Sequence[str]) -> list[tuple[str, int, int]]:
    """Return (name, start, stop) of each run of equal names."""
    starts = [i for i, name in enumerate(names) if i == 0 or name != names[i - 1]]
    return [(names[a], a, b) for a, b in zip(starts, [*starts[1:], len(names)], strict=False)]


def make_region_ticks(names: Sequence[str], pixels: float, spacing: float, length: int = 13) -> dict[str, Any]:
    """Label the middle of each band of equal names, at least `spacing` pixels apart, larger bands first."""
    labels: dict[float, str] = {}
    for name, start, stop in sorted(find_bands(names), key=lambda band: band[1] - band[2]):
        middle = (start + stop) / 2
        if name and all(abs(middle - other) * pixels / len(names) >= spacing for other in labels):
            labels[middle] = style.escape_text(truncate_middle(name, length))
    positions = sorted(labels)
    return {"tickmode": "array", "tickvals": positions, "ticktext": [labels[value] for value in positions], "ticks": ""}


def make_region_axis(scan: Scan) -> dict[str, Any]:
    """Build a horizontal axis of regions in `order_by_group` order, with labels on two alternating lines."""
    ticks = make_region_ticks(get_band_names(scan, order_by_group(scan)), 500, 28, 11)
    ticks["ticktext"] = [f" <br>{text}" if i % 2 else f"{text}<br> " for i, text in enumerate(ticks["ticktext"])]
    return {"range": [0, len(scan.regions)], "tickangle": 0, **FIXED_AXIS, **ticks}


def make_group_stripes(scan: Scan, xref: str, low: float, high: float) -> list[dict[str, Any]]:
    """Shade every other group of a region axis, between the paper heights `low` and `high`."""
    stripe = {"type": "rect", "layer": "below", "yref": "paper", "y0": low, "y1": high, "line": {"width": 0}}
    fill = style.to_rgba(style.CHANCE, 0.12)
    groups = find_bands([scan.regions[row].group for row in order_by_group(scan)])[1:40:2]
    return [{**stripe, "xref": xref, "x0": a, "x1": b, "fillcolor": fill} for _, a, b in groups]


def get_band_names(scan: Scan, rows: NDArray) -> list[str]:
    """Return the label of each row: its group or, if the scan has no groups, its name."""
    regions = (scan.regions[row] for row in rows.tolist())
    if not any(region.group for region in scan.regions):
        return [region.name for region in regions]
    return [to_sentence_case(region.group.removesuffix(" lobe").removesuffix(" network")) for region in regions]
