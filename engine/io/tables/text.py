"""Read text tables with any common encoding, separator and decimal mark."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.io import limits

Row = tuple[int, list[str]]
"""A 1-based line number and the cells of that line."""

MISSING = frozenset({"", "n/a", "na", "nan", "#n/a", "null", "none", "."})
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of priority: almost any byte sequence is valid cp1252."""
_WITH_COMMA = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")
_NUMERAL = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")
_GROUPED = {
    decimal: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{group} '\u00a0\u202f]\d{{3}})+([{decimal}]\d*)?")
    for decimal, group in (".,", ",.")
}


def read_text(path: Path) -> str:
    with limits.translate_read_errors(path, "text"):
        limits.require_at_most(path, path.stat().st_size, limits.MAX_TABLE_BYTES, "bytes", "Save it as .npy.")
        matches = from_bytes(path.read_bytes(), 1, 64, 10.0, _ENCODINGS, preemptive_behaviour=False)
    # Not `matches.best()`, which decodes some valid UTF-8 as cp1252.
    match = min(matches, key=lambda candidate: _ENCODINGS.index(candidate.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path.name} is not a text file. Check that its extension matches its format.")
    return text


def parse_number(cell: str, decimal: str = ".") -> float | None:
    """Parse `cell`; return NaN for a missing-value marker and None for text."""
    cell = cell.strip().replace("\u2212", "-")
    if cell.lower() in MISSING:
        return math.nan
    group = "," if decimal == "." else "."
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[{group}\s']", "", cell)
    try:
        return None if group in cell or "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return None


def parse_numbers(cells: Sequence[str], decimal: str = ".") -> NDArray[np.float64] | None:
    """Apply `parse_number` to `cells`; return None if any of them is text."""
    # Not `pandas.read_csv`: importing pandas adds about 20% to the CPU time of a run on a small table.
    joined = "\0".join(cells)
    if "_" not in joined and (decimal == "." or "." not in joined):
        try:
            return np.array(cells if decimal == "." else joined.replace(",", ".").split("\0"), np.float64)
        except ValueError:
            pass
    values = [parse_number(cell, decimal) for cell in cells]
    return None if None in values else np.array(values, np.float64)


def _split_line(line: str, separator: str | None) -> list[str]:
    if '"' in line:
        with suppress(csv.Error):
            text = line if separator else line.strip()
            return next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True))
    return line.split(separator)


def _detect_separator(sample: list[str]) -> str | None:
    """Return the separator of most lines in `sample`, or None for whitespace."""
    for separator in "\t;|,":
        if 2 * sum(len(_split_line(line, separator)) > 1 for line in sample) > len(sample):
            tokens = sample[-1].split()[1:50]
            spaced_with_decimal_commas = len(tokens) > 1 and all(map(_WITH_COMMA.fullmatch, tokens))
            return None if separator == "," and spaced_with_decimal_commas else separator
    return None


def _detect_decimal_mark(path: Path, cells: list[str], separator: str | None) -> str:
    numerals = [cell for cell in map(str.strip, cells) if _NUMERAL.fullmatch(cell)]
    with_comma = [cell for cell in numerals if "," in cell]
    if not with_comma:
        return "."
    only_point = sum(parse_number(cell, ",") is None for cell in numerals)
    only_comma = sum(parse_number(cell, ".") is None for cell in with_comma)
    if only_point or only_comma:
        return "," if only_comma > only_point else "."
    if separator == ";" or 10 * len(with_comma) > 9 * len(numerals):
        return ","
    advice = "Save the numbers without thousands separators."
    raise InputError(f"In {path.name}, the comma in {with_comma[0]} may mark decimals or thousands. {advice}")


def read_table(path: Path) -> tuple[Iterator[Row], str]:
    """Return a lazy iterator over the non-blank rows, with unstripped cells, and the decimal mark."""
    text = read_text(path)
    limits.require_at_most(path, max(map(text.count, "\r\n")), 3 * limits.MAX_VOLUMES, "lines")
    lines = text.splitlines()
    non_blank = [line for line in lines if line.strip(' \t;,|"')]
    if not non_blank:
        raise InputError(f"{path.name} is empty. Save or copy it again.")
    body = [line for line in non_blank if not line.lstrip().startswith("#")] or non_blank
    sample = [line[:4000] for line in body[len(body) // 2 :: max(1, len(body) // 16)]]
    separator = _detect_separator(sample)
    cells = [cell for line in sample for cell in _split_line(line, separator)[:100]]
    rows = enumerate((_split_line(line, separator) for line in lines), 1)
    return (row for row in rows if any(map(str.strip, row[1]))), _detect_decimal_mark(path, cells, separator)
