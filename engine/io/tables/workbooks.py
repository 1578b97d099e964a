"""Read the rows of an Excel sheet."""

import warnings
import zipfile
from collections.abc import Generator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from boldtile.engine.core.errors import InputError
from boldtile.engine.io import limits
from boldtile.engine.io.archives import validate_zip_entries
from boldtile.engine.io.tables.parsing import choose_variable
from boldtile.engine.io.tables.text import Row


def _has_numbers(sheet: Any) -> bool:
    rows = islice(sheet.iter_rows(values_only=True), 30)
    return sum(sum(isinstance(cell, int | float) for cell in row) >= 2 for row in rows) >= 2


def read_sheet_rows(path: Path, name: str | None) -> Generator[Row]:
    """Yield the non-blank rows of sheet `name`; by default of the only numeric sheet, or else the first sheet."""
    import openpyxl

    with limits.translate_read_errors(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(path) as archive:
            validate_zip_entries(path, archive, limits.MAX_TABLE_BYTES)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            for sheet in sheets.values():
                sheet.reset_dimensions()  # the declared dimensions are often wrong
            numeric = [title for title in sheets if len(sheets) > 1 and _has_numbers(sheets[title])]
            if name not in sheets:
                name = choose_variable(path, "sheet", {title: title for title in numeric or [*sheets][:1]}, name)
            width = 0
            for line, values in enumerate(sheets[name].iter_rows(values_only=True), 1):
                if line > 2**20:
                    raise InputError(f"{path.name} declares more rows than an Excel sheet can have.")
                cells = ["" if value is None else str(value) for value in values]
                if any(map(str.strip, cells)):
                    width = max(width, len(cells))
                    yield line, cells + [""] * (width - len(cells))
