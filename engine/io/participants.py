"""Read a participants table: parse its columns as variables, and match scan names to its rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_list
from boldtile.engine.io.tables.cells import read_cells
from boldtile.engine.io.tables.text import MISSING, parse_number

_SUBJECT_HEADERS = ("participantid", "participant", "subjectid", "subject", "subid", "subjid", "subj", "sub")
ID_HEADERS = (*_SUBJECT_HEADERS, "patientid", "id", "fileid", "file", "filename")
ROLE_HEADERS = {
    "site": ("site", "siteid", "sitename", "scanner", "centre", "center"),
    "motion": ("motion", "meanfd", "funcmeanfd", "fdmean", "fd", "meanframewisedisplacement", "framewisedisplacement"),
    "age": ("age", "ageatscan", "ageyears"),
    "sex": ("sex", "gender"),
    "diagnosis": ("diagnosis", "dx", "dxgroup", "group"),
}
"""The conventional headers of each role, in lowercase without punctuation."""
MISSING_CODES = (-9999, -999, -99, 999, 9999)
_MISSING_CELLS = (MISSING - {"none"}) | {"-", "--", "?", "missing", "unknown"}
_BIDS_SUBJECT = re.compile(r"(?<![a-z0-9])sub-[a-z0-9]+", re.I)
_MAX_TOKENS = 10

Tokens = tuple[str, ...]


def normalise_header(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def find_bids_subject(name: str) -> str | None:
    """Return the last `sub-LABEL` in `name`."""
    return (_BIDS_SUBJECT.findall(name) or [None])[-1]


def _tokenise(name: str) -> Tokens:
    """Split `name` into alphabetic and numeric tokens, so that sub-007, 007 and 7 are equal."""
    tokens = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(\d+)\.0$", r"\1", name.casefold()))
    return tuple(token.lstrip("0") or "0" for token in tokens if token not in ("sub", "subj", "subject"))


@dataclass(frozen=True, eq=False)
class Variable:
    """One column of a participants table, with one value per subject."""

    column: str
    values: NDArray[np.float64]
    """Numbers or, for a categorical variable, indices into `levels`. NaN is missing."""
    levels: tuple[str, ...] = ()
    coded: int = 0
    """The number of missing-value codes, such as -9999, that were replaced by NaN."""

    def select_rows(self, rows: NDArray) -> Self:
        """Select `rows`; row -1 gives a missing value."""
        return replace(self, values=np.append(self.values, np.nan)[rows])

    def to_design_matrix(self) -> NDArray[np.float64]:
        """Return a subjects x 1 matrix, or subjects x levels if categorical, with NaN for missing values."""
        column = self.values[:, None]
        return np.where(np.isnan(column), np.nan, column == np.arange(len(self.levels))) if self.levels else column

    def to_cells(self) -> list[float | str | None]:
        """Return the values as numbers or level names, with None for missing values."""
        return [None if np.isnan(x) else self.levels[int(x)] if self.levels else x for x in self.values.tolist()]

    def match_value(self, value: str) -> NDArray[np.bool_]:
        """Return a mask of the subjects with `value`, ignoring case and treating 1 as 1.0."""
        if not self.levels:
            return self.values == parse_number(value)
        target = _normalise_level(value)
        return np.isin(self.values, [k for k, level in enumerate(self.levels) if _normalise_level(level) == target])


def _normalise_level(cell: str) -> str:
    value = parse_number(cell)
    return cell.strip().casefold() if value is None or np.isnan(value) else f"{value:.12g}"


def _build_numeric_variable(column: str, values: NDArray[np.float64]) -> Variable:
    """Replace `MISSING_CODES` by NaN, but only where they are far outside the range of the other values."""
    values[np.isinf(values)] = np.nan
    is_code = np.isin(values, MISSING_CODES)
    valid = values[~is_code & ~np.isnan(values)]
    is_outlier = (np.abs(values) > 3 * np.abs(valid).max(initial=0)) | (values < 0) & (valid >= 0).all()
    return Variable(column, np.where(is_code & is_outlier, np.nan, values), coded=int((is_code & is_outlier).sum()))


@dataclass(frozen=True)
class ParticipantMatch:
    rows: NDArray[np.intp]
    """The table row of each name, or -1."""
    ids: list[str]
    """The table id of each name, or the name itself if it has no row. Ids may repeat."""
    errors: dict[int, str]
    """The reason for each unmatched name, by index."""
    unused_ids: list[str]
    """The ids of the rows that match no name."""


@dataclass(frozen=True)
class Participants:
    name: str
    columns: dict[str, list[str]]

    def find_column(self, requested: str) -> str | None:
        """Return the header equal to `requested` ignoring case and punctuation, or conventional for that role."""
        if requested in self.columns:
            return requested
        headers = {normalise_header(header): header for header in reversed(self.columns)}
        candidates = (normalise_header(requested), *ROLE_HEADERS.get(requested.lower(), ()))
        return next((headers[key] for key in candidates if key in headers), None)

    def parse_variable(self, requested: str, category: bool = False) -> Variable:
        """Parse a column as numeric, or as categorical if it contains text or `category` is set."""
        if (column := self.find_column(requested.strip())) is None:
            available = format_list(self.columns, 30)
            raise InputError(f"{self.name} has no column {requested!r}. Its columns are: {available}.")
        cells = ["" if cell.casefold() in _MISSING_CELLS else cell for cell in self.columns[column]]
        parsed = [parse_number(cell) for cell in cells]
        texts = [cell for cell, value in zip(cells, parsed, strict=True) if value is None]
        if not category and not texts:
            return _build_numeric_variable(column, np.array(parsed, float))
        if not category and 2 * len(texts) < sum(map(bool, cells)):
            advice = "Correct it, or write n/a for a missing value."
            raise InputError(f"Column {column} of {self.name} holds numbers, and also {texts[0]!r}. {advice}")
        keys = ["" if x in MISSING_CODES else _normalise_level(cell) for cell, x in zip(cells, parsed, strict=True)]
        levels = dict(sorted({key: cell for key, cell in zip(keys[::-1], cells[::-1], strict=True) if key}.items()))
        indices = {key: k for k, key in enumerate(levels)}
        return Variable(column, np.array([indices.get(key, np.nan) for key in keys], float), tuple(levels.values()))

    def match_names(self, names: Sequence[str]) -> ParticipantMatch:
        """Match `names` to rows, using the id column and the token range that together match the most names.

        One token range applies to all names, so that the 1 of `run-1` or the 200 of `cc200` is not read as an id.
        """
        headers = [header for key in ID_HEADERS for header in self.columns if normalise_header(header) == key]
        named = [header for header in self.columns if not normalise_header(header).startswith("unnamed")]
        indexes = {header: self._index_rows(header) for header in headers or named[:1] if header}
        if not indexes:
            raise InputError(f"{self.name} has no header. Its first line must name the columns.")
        candidates = ((keys, header) for keys in _generate_id_candidates(names) for header in indexes)
        keys, header = max(candidates, key=lambda pair: len(indexes[pair[1]].keys() & set(pair[0])))
        matches = [indexes[header].get(key, []) for key in keys]
        if not any(matches):
            raise InputError(
                f"No id in {self.name} (such as {format_list(self.columns[header][:2])}) is in a subject's name (such "
                f"as {format_list(names[:2])}). Provide the ids in a column named participant_id."
            )
        rows = np.array([hits[0] if len(hits) == 1 else -1 for hits in matches])
        ids = self.columns[next(iter(indexes))]
        errors = {
            i: f"{len(hits) or 'No'} rows of {self.name} have this id" + (", and they differ." if hits else ".")
            for i, hits in enumerate(matches)
            if len(hits) != 1
        }
        used = {row for hits in matches for row in hits}
        unused = [ids[hits[0]] for hits in indexes[header].values() if not used.intersection(hits)]
        matched_ids = [(ids[hits[0]] or name) if hits else name for name, hits in zip(names, matches, strict=True)]
        return ParticipantMatch(rows, matched_ids, errors, unused)

    def _index_rows(self, header: str) -> dict[Tokens, list[int]]:
        """Map each id in column `header` to its rows; identical rows count once."""
        index: dict[Tokens, dict[Tokens, int]] = {}
        for row, cells in enumerate(zip(self.columns[header], *self.columns.values(), strict=True)):
            if key := _tokenise(re.sub(r"(\.[A-Za-z]{3,4}|\.1D)(\.gz)?$", "", cells[0])):
                index.setdefault(key, {}).setdefault(cells, row)
        return {key: list(rows.values()) for key, rows in index.items()}


def _generate_id_candidates(names: Sequence[str]) -> Iterator[list[Tokens]]:
    """Yield each candidate list of ids for `names`: whole names, BIDS labels, or a range of tokens."""
    tokens = [_tokenise(name) for name in names]
    yield tokens
    labels = [find_bids_subject(name) for name in names]
    if all(labels):
        yield [_tokenise(label or "") for label in labels]
        return
    max_length = min(max(map(len, tokens)), _MAX_TOKENS)
    for start in (*range(max_length), *range(-max_length, 0)):
        for end in (None, *range(-1, -max_length, -1), *range(max_length, 0, -1)):
            keys = [parts[start:end] for parts in tokens]
            if len(set(keys)) > len(names) // 8 + (len(names) > 1):  # ids differ; run and session numbers repeat
                yield keys


def read_participants(path: Path) -> Participants:
    header, *rows = read_cells(path)
    if not rows:
        raise InputError(f"{path.name} has a header but no subjects.")
    header = [name or f"Unnamed {k + 1}" for k, name in enumerate(header)]
    if repeated := [name for name, n in Counter(header).items() if n > 1]:
        raise InputError(f"{path.name} has more than one column named {format_list(repeated)}. Rename one.")
    return Participants(path.name, {name: [row[k] for row in rows] for k, name in enumerate(header)})
