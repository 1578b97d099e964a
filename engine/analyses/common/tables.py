"""The table type of exported TSV files and reports."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boldtile.engine.storage import atomic_files

Rows = Iterable[Sequence[Any]]


@dataclass(frozen=True)
class Table[**P = []]:
    """Exported in full as `{key}.tsv`; the report shows its first rows. `P` is the parameter list of `rows`."""

    key: str
    title: str
    header: Sequence[str]
    rows: Callable[P, Rows]
    in_report: bool | Sequence[str] = True
    """Whether the report shows it, or the subset of columns to show."""


def encode_tsv(table: Table) -> bytes:
    return atomic_files.to_tsv(table.header, table.rows())


def write_tsv_files(directory: Path, tables: Iterable[Table]) -> None:
    for table in tables:
        atomic_files.write_bytes(directory / f"{table.key}.tsv", encode_tsv(table))
