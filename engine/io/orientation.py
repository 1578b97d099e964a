"""Determine a table's orientation from its labels, its format or the selected atlas, never from its shape alone."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Note
from boldtile.engine.io import limits
from boldtile.engine.io.atlases.labels import deduplicate_names
from boldtile.engine.io.atlases.region_names import is_tissue
from boldtile.engine.io.options import Layout
from boldtile.engine.io.recording import ReadRequest, Recording
from boldtile.engine.io.region_matching import assign_regions, read_selected_regions
from boldtile.engine.io.tables.parsing import TIME_WORDS, Table
from boldtile.engine.io.tables.text import parse_number

ROWS: Layout = "regions-in-rows"
COLUMNS: Layout = "regions-in-columns"
LayoutDecision = tuple[Layout, str]
"""A layout and the reason for it, as display text."""

_TIME = re.compile(rf"({TIME_WORDS})[ _.=-]*\d+([.,]\d+)?s?|\d+([.,]\d+)? ?(s|sec|ms)|\d+(:\d\d)+([.,]\d+)?", re.I)
_COUNTER = re.compile(r"(v|x|var|col|column)[ _.]?\d+", re.I)


def _classify_labels(labels: list[str] | None) -> str:
    """Classify `labels` as `times`, `numbers` (evenly spaced), `ids`, `counters` (V1, V2), `names` or `none`."""
    if not labels or (len(labels) > 2 and 2 * len(set(labels)) <= len(labels)):
        return "none"
    if all(map(_TIME.fullmatch, labels)):
        return "times"
    if all(parse_number(label) is not None or parse_number(label, ",") is not None for label in labels):
        steps = np.diff([parse_number(label.replace(",", ".")) or 0 for label in labels])
        return "numbers" if len(steps) < 2 or np.allclose(steps, steps[0], rtol=0.02) else "ids"
    return "counters" if all(map(_COUNTER.fullmatch, labels)) else "names"


def _infer_layout(table: Table) -> LayoutDecision | None:
    header, index = _classify_labels(table.header), _classify_labels(table.index)
    if header == "times":
        return ROWS, "the header names times"
    if index == "times" or re.fullmatch(rf"({TIME_WORDS})\b.*", table.corner.replace("_", " "), re.I):
        return COLUMNS, "the first column names times"
    if header == "names" or (header == "counters" and index != "names"):
        return COLUMNS, "the header names the regions"
    if index == "names" or re.fullmatch("region|roi|parcel|label", table.corner, re.I):
        return ROWS, "the first column names the regions"
    if header == "ids" or (header == "numbers" and table.commented):
        return COLUMNS, "the header numbers the regions"
    return None


def _resolve_layout(path: Path, table: Table, default: LayoutDecision | None, request: ReadRequest) -> LayoutDecision:
    if request.options.layout:
        return request.options.layout, "you chose so"
    if decision := _infer_layout(table):
        return decision
    n_lines, n_columns = table.values.shape
    n_regions = len(read_selected_regions(request))
    if (n_lines == n_regions) != (n_columns == n_regions):
        return ROWS if n_lines == n_regions else COLUMNS, f"the atlas has {n_regions:,} regions"
    if default:
        return default
    raise AmbiguousInputError(
        f"The orientation of {path.name} is ambiguous: it has {n_lines:,} lines and {n_columns:,} columns. Specify "
        "whether a line is a region (--layout regions-in-rows) or a volume (--layout regions-in-columns).",
        "layout",
        {ROWS: f"{n_lines:,} regions, {n_columns:,} volumes", COLUMNS: f"{n_columns:,} regions, {n_lines:,} volumes"},
    )


def _reject_non_series(path: Path, table: Table) -> None:
    names = {name.lower() for name in table.header or ()}
    if names & {"framewise_displacement", "framewisedisplacement", "trans_x", "std_dvars"}:
        raise InputError(f"{path.name} contains confounds, not regions. Provide it with a scan (--confounds).")
    if {"onset", "duration"} <= names:
        raise InputError(f"{path.name} contains events, not regions. Provide it with a scan (--events).")
    if table.corner.lower() in ("participant_id", "subject_id", "sub_id"):
        raise InputError(f"{path.name} has a line for each subject, not a time series. It is for a group or a cohort.")
    values, (n_lines, n_columns) = table.values, table.values.shape
    if min(n_lines, n_columns) == 1:
        raise InputError(f"{path.name} has one series of {values.size:,} values. Biclusters need several regions.")
    is_symmetric = n_lines == n_columns > 10 and np.array_equal(values, values.T, equal_nan=True)
    if is_symmetric and values.std() > 0 and np.abs(values).max() <= 1 and len(np.unique(values)) > n_lines:
        raise InputError(f"{path.name} is a symmetric matrix, such as correlations. Provide the time series instead.")


def from_table(path: Path, table: Table, request: ReadRequest, convention: LayoutDecision | None = None) -> Recording:
    """Convert `table` to a recording. `convention` is the standard layout of the file format, if it has one."""
    table.values[~np.isfinite(table.values)] = np.nan
    _reject_non_series(path, table)
    layout, reason = _resolve_layout(path, table, convention, request)
    data, names = (table.values, table.index) if layout == ROWS else (table.values.T, table.header)
    limits.check_scan_size(path, *data.shape)
    sizes = f"{format_count(data.shape[0], 'region')} and {format_count(data.shape[1], 'volume')}"
    notes = [Note(f"Read as {sizes}, one line a {'region' if layout == ROWS else 'volume'}, because {reason}.")]
    if (inferred := _infer_layout(table)) and inferred[0] != layout:
        notes.append(Note(f"The labels suggest the other layout: {inferred[1]}.", "warning"))
        names = None
    if names and _classify_labels(names) == "numbers" and not table.commented and not read_selected_regions(request):
        names = [f"R{name}" for name in names] if names[0] != "0" else None
    recording = from_series(path, data, names, request)
    return replace(recording, layout=layout, notes=notes + table.notes + recording.notes)


def from_series(path: Path, data: np.ndarray, names: list[str] | None, request: ReadRequest) -> Recording:
    """Convert `data` (regions x volumes) to a recording, separating tissue signals as confounds."""
    notes, tissue = [], {}
    if names:
        original = [name or f"R{i + 1}" for i, name in enumerate(names)]
        names = deduplicate_names(original)
        if duplicates := [new for new, old in zip(names, original, strict=True) if new != old]:
            notes.append(Note(f"Repeated region names were numbered: {format_list(duplicates)}.", "warning"))
        if tissue := {name: data[i] for i, name in enumerate(names) if is_tissue(original[i])}:
            data, names = data[[name not in tissue for name in names]], [name for name in names if name not in tissue]
            notes.append(Note(f"Set aside as tissue signals, which can be regressed out: {format_list(tissue)}."))
    regions, atlas, match_notes = assign_regions(path, names, len(data), request)
    return Recording(np.ascontiguousarray(data, np.float64), regions, atlas, tissue=tissue, notes=notes + match_notes)
