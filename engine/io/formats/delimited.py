"""Text tables: CSV, TSV, whitespace-separated, and AFNI's .1D and .netts."""

from collections.abc import Sequence
from pathlib import Path

from boldtile.engine.io.formats import Format
from boldtile.engine.io.orientation import COLUMNS, ROWS, LayoutDecision, from_table
from boldtile.engine.io.recording import ReadRequest, Recording
from boldtile.engine.io.tables.parsing import read_numeric_table

_CONVENTIONS: dict[str, LayoutDecision] = {
    "*.netts": (ROWS, "3dNetCorr writes it so"),
    "*.1d": (COLUMNS, "AFNI writes time series so"),
    "roisignals_*": (COLUMNS, "DPABI writes it so"),
    "*_meants.csv": (ROWS, "ciftify writes it so"),
    "*fslmeants*": (COLUMNS, "fslmeants writes it so"),
    "dr_stage1_*": (COLUMNS, "FSL's dual regression writes it so"),
    "sub-*_timeseries.tsv": (COLUMNS, "BIDS has it so"),
}


def read_delimited(paths: Sequence[Path], request: ReadRequest) -> Recording:
    [path] = paths
    convention = next((rule for name, rule in _CONVENTIONS.items() if Path(path.name.lower()).match(name)), None)
    return from_table(path, read_numeric_table(path), request, convention)


FORMAT = Format("text tables", (".csv", ".tsv", ".txt", ".1d", ".netts", ".dat", ".tab"), read_delimited)
