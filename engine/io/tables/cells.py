"""Read a small table, text or Excel, as rows of strings."""

from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.io import limits
from boldtile.engine.io.tables.text import parse_number, read_table
from boldtile.engine.io.tables.workbooks import read_sheet_rows


def read_cells(path: Path) -> list[list[str]]:
    """Read a text or xlsx table as rows of stripped cells, padded to equal width.

    Blank lines and titles above the header are skipped, and decimal commas become points.
    """
    raw_rows, decimal = (read_sheet_rows(path, None), ".") if path.suffix.lower() == ".xlsx" else read_table(path)
    rows = [[_normalise_decimal(cell.strip(), decimal) for cell in cells] for _, cells in raw_rows]
    if not rows:
        raise InputError(f"{path.name} is empty. Save or copy it again.")
    counts = [sum(map(bool, row)) for row in rows]
    median = sorted(counts)[len(counts) // 2]
    start = next(i for i, count in enumerate(counts) if 2 * count > median or count == median)
    width = max(max(i for i, cell in enumerate(row) if cell) + 1 for row in rows[start:] if any(row))
    limits.require_at_most(path, width * len(rows), limits.MAX_CELLS // 20, "cells")
    return [(row + [""] * width)[:width] for row in rows[start:]]


def _normalise_decimal(cell: str, decimal: str) -> str:
    if decimal == "," and "," in cell and (value := parse_number(cell, decimal)) is not None:
        return repr(value)
    return cell
