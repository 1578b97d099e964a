"""Parse rows of cells into a numeric matrix with its header and index."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.formatting import format_count, format_list, truncate_text
from boldtile.engine.core.model import Note
from boldtile.engine.io import limits
from boldtile.engine.io.tables.text import MISSING, Row, parse_number, parse_numbers, read_table

TIME_WORDS = r"t|tp|tr|time|times|time ?points?|time_points?|seconds?|secs?|vol|volumes?|frames?|scans?|samples?"
_INDEX_NAME = re.compile(
    rf"({TIME_WORDS}|index|idx|id|unnamed: 0|regions?|rois?|parcels?|labels?|names?|nodes?|)([ _]*\(?(s|sec|ms)\)?)?",
    re.I,
)
_SPREADSHEET_ERROR = re.compile(r"#\S+[!?]|#N[/.]?[VDB]")
_HEAD_ROWS = 60
_NO_NUMBERS = "has no table of numbers. A scan needs a number for each region and volume."


@dataclass
class Table:
    values: NDArray[np.float64]
    """Lines x columns, as in the file. NaN is a missing value."""
    header: list[str] | None = None
    """A label for each column."""
    index: list[str] | None = None
    """A label for each line."""
    corner: str = ""
    """The header of the index."""
    commented: bool = False
    """Whether the header was a comment line, as in AFNI's files."""
    notes: list[Note] = field(default_factory=list)


def _is_text(cell: str, decimal: str) -> bool:
    return parse_number(cell, decimal) is None


def _count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _measure_width(cells: list[str]) -> int:
    """Return the number of cells up to the last non-blank one."""
    return next((i + 1 for i in range(len(cells) - 1, -1, -1) if cells[i].strip()), 0)


def _is_comment(cells: list[str]) -> bool:
    first = cells[0].strip()
    return first.startswith(("#", "%")) and first.lower() not in MISSING and not _SPREADSHEET_ERROR.fullmatch(first)


def _is_data(cells: list[str], decimal: str, median_width: int) -> bool:
    """Return whether a row is mostly numeric, and is not a title that contains a number."""
    sample = [cell for cell in cells[:40] if cell.strip()]
    n_text = sum(_is_text(cell, decimal) for cell in sample)
    if _is_comment(cells) or (2 * _count_filled(cells) <= median_width and (n_text or _count_filled(cells) == 1)):
        return False
    return 2 * n_text < len(sample) or (2 * n_text == len(sample) and not _is_text(sample[-1], decimal))


def _find_header(path: Path, above: list[Row], width: int, n_labels: int) -> tuple[list[str] | None, bool]:
    """Return the last row of `above` that has a cell for each column, and whether it is a comment."""
    candidates = []
    for _, cells in above:
        names = [cell.strip() for cell in cells]
        if commented := _is_comment(cells):
            names = [name.lstrip("#% ") for name in names[names[0] in "#%" and len(names) > width :]]
        is_prose = commented and len(set(map(bool, (re.search(r"[\d_]", name) for name in names)))) > 1
        if 2 * _count_filled(names) > width - n_labels and not (is_prose and _measure_width(names) != width):
            if _measure_width(names) == width - 1 and names[0] and not commented and len(names) < width:
                names = ["", *names]  # R writes no cell above the row names
            if _measure_width(names) <= width <= len(names):
                candidates.append((names[:width], commented))
    if not candidates and above and not _is_comment(above[-1][1]) and _count_filled(above[-1][1]) > max(12, width // 2):
        line, cells = above[-1]
        raise InputError(
            f"The header of {path.name} (line {line}) has {_measure_width(cells):,} names, but the lines below it have "
            f"{width:,} values. Check for a separator inside a name, or for a missing name."
        )
    distinct = [candidate for candidate in candidates if len(set(candidate[0])) == width]
    return (distinct or candidates)[-1] if candidates else (None, False)


def _make_cell_error(path: Path, row: Row, columns: list[int], header: list[str] | None, decimal: str) -> InputError:
    line, cells = row
    column = next(i for i in columns if _is_text(cells[i], decimal))
    name = f" ({truncate_text(header[column])})" if header and header[column] else ""
    if not _is_text(cells[column], "," if decimal == "." else "."):
        return InputError(f"{path.name} mixes decimal points and commas: see line {line}, column {column + 1}{name}.")
    return InputError(
        f"{path.name} has the text {truncate_text(cells[column].strip(), 30)!r} where a number belongs: line {line}, "
        f"column {column + 1}{name}. Correct it, or write n/a for a missing value."
    )


def _is_evenly_spaced(values: NDArray[np.float64]) -> bool:
    """Return whether `values` increase in equal steps, like indices or timestamps."""
    if len(values) < 3 or not (np.abs(values) < 1e12).all():
        return False
    steps = np.diff(values)
    return bool(steps[0] > 0 and np.abs(steps - steps[0]).max() <= 0.02 * steps[0])


def _is_integral(values: NDArray[np.float64]) -> bool:
    return bool((values[np.isfinite(values)] % 1 == 0).all())


def _is_counter(values: NDArray[np.float64]) -> bool:
    return _is_evenly_spaced(values) and values[0] in (0, 1) and values[1] - values[0] == 1


def _is_numeric_header(first: NDArray[np.float64], rest: NDArray[np.float64], has_corner: bool) -> bool:
    """Return whether the `first` row contains indices, label ids or times instead of data."""
    if not len(rest) or not (np.abs(first) < 1e12).all() or not (np.diff(first) > 0).all():
        return False
    if has_corner or (len(first) >= 10 and _is_counter(first) and not _is_counter(rest[0])):
        return True
    return not _is_integral(rest[:20]) and (_is_counter(first) or (len(first) >= 5 and _is_integral(first)))


def _extract_numeric_labels(table: Table) -> None:
    """Move a numeric header or index out of `table.values`."""
    values = table.values
    if table.header is None and len(values) > 1 and values.shape[1] > 1:
        blank = table.index is None and bool(np.isnan(values[0, 0]))
        named = table.index is not None and bool(_INDEX_NAME.fullmatch(table.index[0]))
        if _is_numeric_header(values[0, int(blank) :], values[1:, int(blank) :], blank or named):
            table.header = ["" if np.isnan(value) else f"{value:.10g}" for value in values[0]]
            table.values = values = values[1:]
            if table.index is not None:
                table.corner, *table.index = table.index
    if table.index is None and values.shape[1] > 1:
        first = values[:, 0]
        named = table.header is not None and bool(_INDEX_NAME.fullmatch(table.header[0]))
        counter = _is_counter(first) and not _is_counter(values[:, 1])
        counter = counter and (len(first) >= 10 or not _is_integral(values[:, 1:]))
        if (named and np.isfinite(first).all() and (_is_integral(first) or (first[1:] > first[:-1]).all())) or counter:
            table.index, table.values = [f"{value:.10g}" for value in first], values[:, 1:]
            if table.header is not None:
                table.corner, *table.header = table.header
            table.notes.append(Note("The first column counts the lines, so it was not taken for data."))


def parse_table(path: Path, rows: Iterable[Row], decimal: str = ".", numeric_labels: bool = True) -> Table:
    """Parse `rows` into a table. If `numeric_labels` is false, no number is interpreted as a label."""
    rows = iter(rows)
    head = list(islice(rows, _HEAD_ROWS))
    while len(head) >= _HEAD_ROWS and _is_comment(head[-10][1]) and (batch := list(islice(rows, _HEAD_ROWS))):
        head = head[-_HEAD_ROWS:] + batch
    widths = sorted(_measure_width(cells) for _, cells in head[-9:] if not _is_comment(cells)) or [0]
    median_width = widths[len(widths) // 2]
    limits.require_at_most(path, widths[-1], limits.MAX_VOLUMES + 10, "columns")
    start = next((i for i, (_, cells) in enumerate(head) if _is_data(cells, decimal, median_width)), None)
    if start is None:
        raise InputError(f"{path.name} {_NO_NUMBERS}")
    sample = [cells for _, cells in head[start:] if not _is_comment(cells)][:9]
    width = max(map(_measure_width, sample))
    if start and width < _measure_width(head[start - 1][1]) <= min(map(len, sample)):
        width = _measure_width(head[start - 1][1])  # the trailing columns have headers but are blank in the sample
    labels = _find_label_columns(sample, width)
    header, commented = _find_header(path, head[:start], width, len(labels))
    columns = [i for i in range(width) if i not in labels]
    if not columns:
        raise InputError(f"{path.name} {_NO_NUMBERS}")
    values, index, notes = _read_body(path, chain(head[start:], rows), width, columns, header, decimal)
    if skipped := [i for i in labels if i > columns[0]]:
        names = format_list(header[i] if header else i + 1 for i in skipped)
        notes.append(Note(f"Columns of text were left out: {names}.", "warning"))
    corner = header[columns[0] - 1] if header and index else ""
    table = Table(values, header and [header[i] for i in columns], index, corner, commented, notes)
    if numeric_labels:
        _extract_numeric_labels(table)
    return table


def _find_label_columns(sample: list[list[str]], width: int) -> list[int]:
    """Return the indices of the mostly textual columns of `sample`, and of a blank first column."""
    labels = []
    for i in range(width) if width < 50 else [*range(25), *range(width - 25, width)]:
        cells = [row[i] for row in sample if i < len(row)]
        n_text = sum(_is_text(cell, ".") and _is_text(cell, ",") for cell in cells)
        if 2 * n_text > len(sample) or (i == 0 and not _count_filled(cells) and len(sample) > 1):
            labels.append(i)
    return labels


def _read_body(
    path: Path, rows: Iterable[Row], width: int, columns: list[int], header: list[str] | None, decimal: str
) -> tuple[NDArray[np.float64], list[str] | None, list[Note]]:
    first, contiguous = columns[0], columns[-1] - columns[0] + 1 == len(columns)
    values: list[NDArray[np.float64]] = []
    index, lines = [], []
    footer: Row | None = None
    for row in rows:
        line, cells = row
        if _is_comment(cells):
            continue
        if _count_filled(cells[:3]) == 1 and width > 2 and _measure_width(cells) == 1 and _is_text(cells[0], decimal):
            footer = footer or row
            continue
        if footer or len(cells) < width or _measure_width(cells) > width:
            line, cells = footer or row
            raise InputError(
                f"Line {line} of {path.name} has {format_count(_measure_width(cells), 'value')}, and the first lines "
                f"have up to {width:,}. The file is cut short or uneven: write n/a for each missing value."
            )
        parsed = parse_numbers(cells[first : columns[-1] + 1] if contiguous else [cells[i] for i in columns], decimal)
        if parsed is None:
            raise _make_cell_error(path, row, columns, header, decimal)
        values.append(parsed)
        index.append(cells[first - 1].strip() if first else "")
        lines.append(line)
        limits.require_at_most(path, len(values), limits.MAX_VOLUMES + 1, "lines or more")
        limits.require_at_most(path, len(values) * width, limits.MAX_CELLS, "values or more")
    if not values:
        raise InputError(f"{path.name} {_NO_NUMBERS}")
    notes = [Note(f"The text from line {footer[0]} on was left out.", "warning")] if footer else []
    if skipped := lines[-1] - lines[0] + 1 - len(lines):
        amount = format_count(skipped, "line")
        notes.append(Note(f"{amount} with no values, between the others, did not count as data."))
    return np.array(values), index if any(index) else None, notes


def read_numeric_table(path: Path, numeric_labels: bool = True) -> Table:
    rows, decimal = read_table(path)
    return parse_table(path, rows, decimal, numeric_labels)


def choose_variable(path: Path, noun: str, candidates: dict[str, str], requested: str | None) -> str:
    """Return `requested`, or the only candidate. `candidates` maps variable or sheet names to display labels."""
    if requested in candidates or (requested is None and len(candidates) == 1):
        return requested or next(iter(candidates))
    problem = f"no usable {noun} {requested!r}" if requested else f"several {noun}s that could be the time series"
    labels = format_list(candidates.values())
    raise AmbiguousInputError(f"{path.name} has {problem}. Choose one (--variable): {labels}.", "variable", candidates)
