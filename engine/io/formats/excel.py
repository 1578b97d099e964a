"""Excel workbooks: one sheet, laid out like a text table."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from boldtile.engine.io.formats import Format
from boldtile.engine.io.orientation import from_table
from boldtile.engine.io.recording import ReadRequest, Recording
from boldtile.engine.io.tables.parsing import parse_table
from boldtile.engine.io.tables.workbooks import read_sheet_rows


def read_excel(paths: Sequence[Path], request: ReadRequest) -> Recording:
    [path] = paths
    with closing(read_sheet_rows(path, request.options.variable)) as rows:
        table = parse_table(path, rows)
    return from_table(path, table, request)


FORMAT = Format("Excel", (".xlsx",), read_excel)
