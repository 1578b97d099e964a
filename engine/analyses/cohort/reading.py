"""Read a cohort from time series, connectivity matrices, or one table of features."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.cohort.variables import add_table_note
from boldtile.engine.analyses.common import connectivity
from boldtile.engine.analyses.common.connectivity import Connectome
from boldtile.engine.analyses.common.subjects import Cohort, check_cohort_size
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Note, Region, Step
from boldtile.engine.core.parallel import Progress, ignore_progress
from boldtile.engine.io import limits
from boldtile.engine.io.archives import extract_zip
from boldtile.engine.io.atlases.labels import deduplicate_names
from boldtile.engine.io.discovery import scan_files
from boldtile.engine.io.file_names import strip_format_suffixes
from boldtile.engine.io.loading import read_scans
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.participants import ID_HEADERS, Participants, normalise_header, read_participants
from boldtile.engine.io.recording import ReadRequest
from boldtile.engine.io.region_matching import assign_regions
from boldtile.engine.io.tables.cells import read_cells
from boldtile.engine.io.tables.parsing import Table, parse_table, read_numeric_table

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".1d", ".dat")
_SUBJECT_PATTERN = re.compile(r"(sub|subj|subject|patient|participant)[ _-]?\d+", re.I)
_PARTICIPANTS_PATTERN = re.compile(r"participants\.(tsv|csv|txt|xlsx)", re.I)
_SUMMARY_LABELS = ("total", "sum", "mean", "average", "median", "sd", "std")
_MISSING_CODES = (-9999, -999)


def _read_table(path: Path) -> Table | None:
    """Read `path` as a raw numeric table; None if its format cannot hold a plain matrix or a stack of matrices."""
    suffix = path.suffix.lower()
    if suffix in _TEXT_SUFFIXES:
        return read_numeric_table(path)
    if suffix == ".xlsx":
        return parse_table(path, enumerate(read_cells(path), 1))
    with limits.translate_read_errors(path, "array"):
        if suffix == ".npy":
            array = np.load(path, mmap_mode="r", allow_pickle=False)
            check_cohort_size(1, array.size // 2)
            return Table(array if array.dtype == np.float32 else np.array(array, np.float64))
        if suffix == ".mat":
            from scipy.io import loadmat, whosmat

            matrices = [name for name, shape, kind in whosmat(path) if kind in ("double", "single") and min(shape) > 2]
            if len(matrices) == 1:
                return Table(np.array(loadmat(path, variable_names=matrices)[matrices[0]], np.float64))
    return None


def _to_symmetric(values: NDArray) -> NDArray | None:
    """Return `values` as a symmetric matrix, or None. Mirror a single triangle; convert covariances to correlations."""
    if values.ndim != 2 or values.shape[0] != values.shape[1] or len(values) < 3:
        return None
    filled, below = np.nan_to_num(values, posinf=0, neginf=0), np.tri(len(values), k=-1, dtype=bool)
    if not filled[below].any() or not filled[below.T].any():
        values = np.where(below if filled[below].any() else below.T, values, values.T)
    elif not np.allclose(filled, filled.T, atol=1e-3 * np.abs(filled).max()):
        return None
    variances = np.diag(filled)
    if (variances >= 0).all() and (varying := variances[variances > 0]).size and np.ptp(varying) > 1e-3 * varying.max():
        spread = np.sqrt(np.where(variances > 0, variances, np.nan))
        return np.clip(values / spread / spread[:, None], -1, 1)
    return values


def _read_text_columns(path: Path, table: Table) -> list[tuple[str, list[str]]]:
    """Return the header and cells of each non-numeric column, at any position."""
    if not (table.header and (table.index or table.notes)):
        return []
    header, *rows = read_cells(path)
    numeric = set(table.header)
    columns = [(name, [row[k] for row in rows]) for k, name in enumerate(header) if name not in numeric]
    return columns if len(rows) == len(table.values) else []


def _find_row_names(path: Path, table: Table) -> list[str] | None:
    """Return the row names of `table` if most of them are also column names."""
    names = set(table.header or ())
    if not (len(names) > 2 and abs(len(table.values) - len(names)) <= 2):
        return None
    candidates = [table.index] if table.index else [cells for _, cells in _read_text_columns(path, table)]
    return next((cells for cells in candidates if 2 * len(names.intersection(cells)) > len(names)), None)


def _build_connectome(path: Path, table: Table | None, request: ReadRequest) -> Connectome:
    table = table and replace(table, index=_find_row_names(path, table) or table.index)
    if table and table.header and table.index and sorted(table.header) == sorted(table.index):
        table = replace(table, values=table.values[np.argsort(table.index)[np.argsort(np.argsort(table.header))]])
    if table is None or (matrix := _to_symmetric(table.values)) is None:
        remedy = "Remove rows and columns that are not regions."
        raise InputError(f"{path.name} is not a square, symmetric matrix. {remedy}")
    names = table.header or table.index
    regions, atlas, _ = assign_regions(path, names and deduplicate_names(names), len(matrix), request)
    return connectivity.from_matrix(matrix, regions, atlas)


def _is_matrix(path: Path) -> bool:
    try:
        table = _read_table(path)
        return table is not None and bool(_to_symmetric(table.values) is not None or _find_row_names(path, table))
    except InputError:
        return False  # the scan reader reports the error


def _read_matrices(files: Sequence[Path], request: ReadRequest) -> Iterator[connectivity.SubjectEntry]:
    names = scan_files.make_run_names(scan_files.group_into_runs(files))
    for k, (name, path) in enumerate(zip(names, files, strict=True)):
        request.progress(f"Reading matrix {k + 1:,} of {len(files):,}", k / len(files))
        try:
            yield name, _build_connectome(path, _read_table(path), request)
        except InputError as error:
            yield name, error


def _split_stack(path: Path, values: NDArray, request: ReadRequest) -> Iterator[tuple[str, Connectome]]:
    """Yield the matrices along the first axis of `values` or, as in MATLAB, the last."""
    for k, matrix in enumerate(values if _to_symmetric(values[0]) is not None else np.moveaxis(values, 2, 0)):
        yield str(k + 1), _build_connectome(path, Table(matrix), request)


def _index_by_subject(path: Path, table: Table) -> Table:
    """Return `table` with one row per subject, indexed by subject id if it has ids."""
    header = table.header or []
    if header and all(map(_SUBJECT_PATTERN.fullmatch, header)):
        return Table(table.values.T, table.index, header)
    if normalise_header(table.corner) in ID_HEADERS:
        return table
    if (k := next((k for k, name in enumerate(header) if normalise_header(name) in ID_HEADERS), None)) is not None:
        ids = [f"{id:.15g}" for id in table.values[:, k]]
        return Table(np.delete(table.values, k, axis=1), header[:k] + header[k + 1 :], ids, notes=table.notes)
    if table.index and len(set(table.index)) == len(table.index):
        return table
    # A non-unique index column is a group or a site, not an id.
    id_columns = (cells for name, cells in _read_text_columns(path, table) if normalise_header(name) in ID_HEADERS)
    return replace(table, index=next(id_columns, None))


def _drop_summary_rows(table: Table) -> Table:
    """Drop trailing summary rows, such as a spreadsheet's totals or means."""
    end = len(table.values)
    while table.index and end and normalise_header(table.index[end - 1]) in _SUMMARY_LABELS:
        end -= 1
    if not table.index or end == len(table.values):
        return table
    note = Note(f"Not taken for subjects: {format_list(table.index[end:])}.")
    return replace(table, values=table.values[:end], index=table.index[:end], notes=[*table.notes, note])


def _build_feature_cohort(path: Path, table: Table) -> Cohort:
    table = _drop_summary_rows(_index_by_subject(path, table))
    n_rows, n_columns = table.values.shape
    check_cohort_size(n_rows, n_columns)
    values, notes, n_codes = np.empty((n_rows, n_columns), np.float32), list(table.notes), 0
    for target, row in zip(values, table.values, strict=True):
        codes = np.isin(row, _MISSING_CODES)
        target[:], n_codes = np.where(codes | ~(np.abs(row) < 1e30), np.nan, row), n_codes + int(codes.sum())
    if n_codes:
        notes.append(Note(f"{format_count(n_codes, 'value')} of -999 or -9999 counted as missing."))
    if not table.index:
        notes.append(Note(f"{path.name} has no column of ids, so each line is a subject, numbered from 1.", "warning"))
    return Cohort(
        strip_format_suffixes(path),
        tuple(id or f"line {i + 1}" for i, id in enumerate(table.index or map(str, range(1, n_rows + 1)))),
        values,
        columns=tuple(deduplicate_names(table.header or [f"F{j + 1}" for j in range(n_columns)])),
        notes=tuple(notes),
        steps=(Step(f"Each subject was described by {format_count(n_columns, 'feature')}, as given."),),
    )


def list_cohort_files(paths: Sequence[Path], temp_directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the subject data files and the participants tables in `paths`, unpacking zips into `temp_directory`."""
    files, tables = [], []
    for index, path in enumerate(paths):
        if not path.exists():
            raise InputError(f"There is no file or directory {path.name}. Check the path.")
        if path.is_file() and path.suffix.lower() == ".zip":
            extract_zip(path, path := temp_directory / str(index) / strip_format_suffixes(path))
        if not path.is_dir():
            files.append(path)
            continue
        entries = scan_files.list_files_recursively(path)
        zips = [file for file in entries if file.suffix.lower() == ".zip"]
        matches = list(filter(scan_files.is_scan_candidate, entries)) or [f for f in entries if "_relmat." in f.name]
        tables += [file for file in entries if _PARTICIPANTS_PATTERN.fullmatch(file.name)]
        if not matches and zips and not path.is_relative_to(temp_directory):
            matches, nested_tables = list_cohort_files(zips, temp_directory / f"in-{index}")
            tables += nested_tables
        files += matches
    return files, tables


def _read_files(name: str, files: list[Path], request: ReadRequest, regions: Sequence[Region]) -> Cohort:
    if len(files) == 1 and (table := _read_table(files[0])) is not None:
        if table.values.ndim == 3:
            return connectivity.assemble_cohort(name, _split_stack(files[0], table.values, request), regions)
        if table.values.ndim == 2 and not regions:
            return _build_feature_cohort(files[0], table)
    probes = files[:: max(len(files) // 3, 1)]
    if 2 * sum(map(_is_matrix, probes)) > len(probes):
        return connectivity.assemble_cohort(name, _read_matrices(files, request), regions)
    scans = read_scans(files, request.options, request.progress)
    subjects = ((id, scan if isinstance(scan, InputError) else connectivity.from_scan(scan, id)) for id, scan in scans)
    return connectivity.assemble_cohort(name, subjects, regions)


def read_cohort(
    paths: Sequence[Path],
    options: ScanOptions | None = None,
    participants: Path | None = None,
    progress: Progress = ignore_progress,
    regions: Sequence[Region] = (),
    discover_table: bool = True,
) -> tuple[Cohort, Participants | None]:
    """Read the cohort in `paths` (files, directories, zips), aligned to `regions` if any, and its participants table.

    If `participants` is None and `discover_table` is set, use the file named `participants.*` if there is exactly one.
    """
    table = read_participants(participants) if participants else None
    with tempfile.TemporaryDirectory() as temp_directory:
        files, tables = list_cohort_files(paths, Path(temp_directory))
        if participants and len(files) > 1:
            files = [file for file in files if not file.samefile(participants)]
        if not files:
            raise InputError(f"{paths[0].name} holds no time series, connectivity matrices or table of features.")
        request = ReadRequest(options or ScanOptions(), progress)
        cohort = _read_files(strip_format_suffixes(paths[0].resolve()), files, request, regions)
        if discover_table and table is None and len(tables) == 1:
            table = read_participants(tables[0])
            cohort = add_table_note(cohort, table)
    return cohort, table
