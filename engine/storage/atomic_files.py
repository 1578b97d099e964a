"""Atomic writes of JSON, arrays and tables, and the record of an analysis."""

import csv
import io
import math
import os
import secrets
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from boldtile._version import __version__
from boldtile.engine.core.errors import InputError

FORMAT = 1


@contextmanager
def open_atomic(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path` if the block succeeds."""
    temporary_path = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with temporary_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def to_json(value: Any) -> bytes:
    """Serialise plain values, dataclasses and arrays, with `null` for NaN and infinity."""
    return orjson.dumps(value, default=lambda array: array.tolist(), option=orjson.OPT_SERIALIZE_NUMPY)


def write_bytes(path: Path, content: bytes) -> None:
    with open_atomic(path) as file:
        file.write(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, to_json(value))


def read_json(path: Path) -> Any:
    return orjson.loads(path.read_bytes())


def cache_by_file_version[T](maxsize: int) -> Callable[[Callable[[Path], T]], Callable[[Path], T]]:
    """Decorate `load(path)` with an LRU cache keyed by `path`, its inode and its modification time."""

    def decorate(load: Callable[[Path], T]) -> Callable[[Path], T]:
        load_version = lru_cache(maxsize)(lambda path, *_version: load(path))

        def load_cached(path: Path) -> T:
            status = path.stat()
            return load_version(path, status.st_ino, status.st_mtime_ns)

        return load_cached

    return decorate


def check_format(actual: Any, subject: str) -> None:
    if actual != FORMAT:
        raise InputError(f"{subject} has format {actual}, and this boldtile reads format {FORMAT}. Upgrade boldtile.")


def write_arrays(path: Path, header: Mapping[str, Any], arrays: Mapping[str, NDArray | None]) -> None:
    """Write an npz file with a JSON header, omitting the arrays that are None."""
    present: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
    with open_atomic(path) as file:
        text = np.frombuffer(to_json({"format": FORMAT, **header}), np.uint8)
        np.savez(file, header=text, allow_pickle=False, **present)


def _parse_header(encoded_header: NDArray[np.uint8], path: Path) -> dict[str, Any]:
    header = orjson.loads(encoded_header.tobytes())
    check_format(header.pop("format"), path.name)
    return header


def read_arrays(path: Path, content: bytes | None = None) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """`content` is that of `path`, if the caller has already read it."""
    with np.load(io.BytesIO(content) if content else path, allow_pickle=False) as file:
        arrays = dict(file)
    return _parse_header(arrays.pop("header"), path), arrays


def read_header(path: Path) -> dict[str, Any]:
    """Read the header that `write_arrays` wrote, without loading the arrays."""
    with np.load(path, allow_pickle=False) as file:
        return _parse_header(file["header"], path)


def _format_cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet runs a cell that starts like a formula; an apostrophe keeps it text.
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "n/a" if value is None or (isinstance(value, float | np.floating) and not math.isfinite(value)) else value


def to_tsv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """Format a table with formulas escaped and NaN as `n/a`. Importing pandas for it would add 0.2 s to a command."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(map(_format_cell, header))
    writer.writerows(map(_format_cell, row) for row in rows)
    return text.getvalue().encode()


@cache
def _get_versions() -> dict[str, str]:
    return {"boldtile": __version__} | {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "nilearn")}


def write_record(directory: Path, kind: str, settings: Any) -> None:
    """Write `record.json`: the kind of analysis, its settings and the library versions."""
    record = {"format": FORMAT, "kind": kind, "settings": settings, "versions": _get_versions()}
    write_json(directory / "record.json", record)


def read_record(directory: Path) -> dict[str, Any]:
    try:
        record = read_json(directory / "record.json")
        format_version = record["format"]
    except OSError, ValueError, KeyError, TypeError:
        raise InputError(f"{directory} has no readable record.json. Give a directory that boldtile wrote.") from None
    check_format(format_version, "record.json")
    return record


@contextmanager
def reject_damaged_files(directory: Path) -> Iterator[None]:
    """Turn a failure to read a stored analysis into an InputError."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError, KeyError, TypeError:
        raise InputError(f"A file of the analysis in {directory.name} is missing or damaged.") from None
