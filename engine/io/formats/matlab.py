"""MATLAB files, v5 and v7.3: a matrix among other variables, or the layouts of CONN and DPABI."""

import math
import struct
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_list
from boldtile.engine.core.model import Note
from boldtile.engine.io import limits
from boldtile.engine.io.atlases.region_names import is_tissue
from boldtile.engine.io.atlases.registry import from_coordinates
from boldtile.engine.io.formats import Format
from boldtile.engine.io.orientation import COLUMNS, from_series, from_table
from boldtile.engine.io.recording import ReadRequest, Recording
from boldtile.engine.io.tables.parsing import Table, choose_variable

_NUMERIC = {"double", "single", "logical", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}
_MATRIX, _COMPRESSED, _PRIMITIVE_TYPES = 14, 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _COMPLEX, _PRIMITIVE_CLASSES = 1, 0x800, {4, *range(6, 16)}
Contents = dict[str, tuple[tuple[int, ...], str]]
"""Each variable's shape and MATLAB class."""


class MatFileV5:
    """A v5 file of (type, size)-tagged elements. scipy segfaults on invalid tags, so they are validated first."""

    def __init__(self, path: Path) -> None:
        from scipy.io import whosmat

        self.path, self.size = path, path.stat().st_size
        with path.open("rb") as file:
            self.order = {b"IM": "<", b"MI": ">"}[file.read(128)[126:]]
            starts, total = [], 0
            while (start := file.tell()) < self.size:
                starts.append(start)
                total += self._parse_tag(self._read_variable(file, 8))[1]
        limits.check_extracted_size(path, total, limits.MAX_TABLE_BYTES)
        listed = whosmat(path)
        self.contents: Contents = {name: (shape, kind) for name, shape, kind in listed}
        self.starts = {name: start for (name, *_), start in reversed([*zip(listed, starts, strict=True)])}

    def _parse_tag(self, content: bytes | memoryview) -> tuple[int, int]:
        return struct.unpack_from(f"{self.order}II", content)

    def _read_variable(self, file: IO[bytes], length: int) -> bytes:
        """Read the first `length` decompressed bytes of the next variable."""
        kind, size = self._parse_tag(head := file.read(8))
        if (end := file.tell() + size) > self.size:
            raise EOFError
        stored = file.read(min(size, 2 * length + 1024))
        file.seek(end)
        return zlib.decompressobj().decompress(stored, length) if kind == _COMPRESSED else head + stored

    def _iter_elements(self, matrix: memoryview) -> Iterator[tuple[int, memoryview]]:
        while len(matrix):
            kind, size = self._parse_tag(matrix)
            kind, size, start = (kind, size, 8) if kind < 2**16 else (kind % 2**16, kind >> 16, 4)  # a short tag
            if start + size > (len(matrix) if start == 8 else 8):
                raise EOFError
            yield kind, matrix[start : start + size]
            matrix = matrix[start + size + -(start + size) % 8 :]

    def _validate_matrix(self, matrix: memoryview) -> None:
        """Raise ValueError unless `matrix` is numeric, text or a cell array, with elements matching its header."""
        (_, flags), (_, shape), _, *parts = self._iter_elements(matrix)
        bits, entries = self._parse_tag(flags)[0], math.prod(np.frombuffer(shape, f"{self.order}u4").tolist())
        if bits % 256 == _CELL:
            kinds, n_parts = {_MATRIX}, entries
        else:
            kinds, n_parts = _PRIMITIVE_TYPES if bits % 256 in _PRIMITIVE_CLASSES else set(), 1 + bool(bits & _COMPLEX)
        if len(flags) != 8 or entries > len(matrix) or len(parts) != n_parts or {kind for kind, _ in parts} - kinds:
            raise ValueError
        for kind, content in parts:
            if kind == _MATRIX and len(content):
                self._validate_matrix(content)

    def read_matrix(self, name: str) -> NDArray:
        from scipy.io import loadmat

        with self.path.open("rb") as file:
            file.seek(self.starts[name])
            size = self._parse_tag(self._read_variable(file, 8))[1]
            file.seek(self.starts[name])
            self._validate_matrix(memoryview(self._read_variable(file, 8 + size))[8 : 8 + size])
        return loadmat(self.path, variable_names=[name])[name]

    def read_cell_array(self, name: str) -> list[Any]:
        return ["".join(cell) if cell.dtype.kind == "U" else cell for cell in self.read_matrix(name).ravel("F")]


class MatFileV73:
    """A v7.3 (HDF5) file, in which every array is transposed. External links and storage are never followed."""

    def __init__(self, path: Path) -> None:
        import h5py

        self.path, self.file, self.bytes_read = path, h5py.File(path, "r"), 0
        internal = (name for name in self.file if isinstance(self.file.get(name, getlink=True), h5py.HardLink))
        arrays = {name: self.file[name] for name in internal if isinstance(self.file[name], h5py.Dataset)}
        self.contents: Contents = {name: (array.shape[::-1], self._get_class(array)) for name, array in arrays.items()}

    @staticmethod
    def _get_class(array: Any) -> str:
        kind = array.attrs.get("MATLAB_class", "double" if array.dtype.kind in "iuf" else "other")
        return kind.decode() if isinstance(kind, bytes) else str(kind)

    def _read_dataset(self, array: Any) -> Any:
        if array.external or array.is_virtual:
            advice = "Save it with the values embedded."
            raise InputError(f"{self.path.name} stores its values in an external file. {advice}")
        self.bytes_read += array.nbytes
        limits.check_extracted_size(self.path, self.bytes_read, limits.MAX_TABLE_BYTES)
        if array.attrs.get("MATLAB_empty"):
            return np.empty((0, 0))
        values = array[()]
        return values.astype("<u2").tobytes().decode("utf-16-le") if self._get_class(array) == "char" else values.T

    def read_matrix(self, name: str) -> NDArray:
        return self._read_dataset(self.file[name])

    def read_cell_array(self, name: str) -> list[Any]:
        return [self._read_dataset(self.file[reference]) for reference in self.read_matrix(name).ravel("F")]


def _read_conn(path: Path, file: MatFileV5 | MatFileV73, request: ReadRequest) -> Recording:
    """Read CONN's cell arrays of series, names and centres, which include tissues and covariates, for all sessions."""
    for name in ("data", "names", "xyz"):
        limits.check_scan_size(path, int(np.prod(file.contents.get(name, ((),))[0], dtype=object)), 1)
    names, series = [str(name) for name in file.read_cell_array("names")], file.read_cell_array("data")
    centres: list[Any] = file.read_cell_array("xyz") if "xyz" in file.contents else [np.ones(3)] * len(names)
    tissue: dict[str, NDArray[np.float64]] = {}
    regions = []
    for k, (name, values, centre) in enumerate(zip(names, series, centres, strict=True)):
        if values.shape[1] == 1 and not is_tissue(name) and np.size(centre) == 3 and np.isfinite(centre).all():
            regions.append(k)
        elif is_tissue(name):
            tissue |= {f"{name} {j + 1}": column.astype(float) for j, column in enumerate(values.T)}
    data = np.array([series[k][:, 0] for k in regions], np.float64)
    limits.check_scan_size(path, *data.shape)
    recording = from_series(path, data, [names[k].removeprefix("atlas.") for k in regions], request)
    if excluded := [name for k, name in enumerate(names) if k not in set(regions)]:
        recording.notes.append(Note(f"Set aside as tissue signals or covariates: {format_list(excluded)}."))
    if "xyz" in file.contents and not request.options.atlas and not recording.atlas:
        pairs = enumerate(zip(regions, recording.regions, strict=True), 1)
        points = [replace(region, id=id, xyz=tuple(centres[k].ravel().tolist())) for id, (k, region) in pairs]
        if all(np.abs(point.xyz or 0).max() < 110 for point in points) and len({point.xyz for point in points}) > 1:
            recording.atlas = from_coordinates("CONN's region centres", points)
            recording.regions = recording.atlas.regions
    if "data_sessions" in file.contents and len(sessions := file.read_matrix("data_sessions").ravel()) == data.shape[1]:
        recording.run_starts = (0, *(np.flatnonzero(np.diff(sessions)) + 1).tolist())
    return replace(recording, tissue=tissue)


def _read_recording(path: Path, file: MatFileV5 | MatFileV73, request: ReadRequest) -> Recording:
    requested = request.options.variable
    cell_arrays = {name for name, (_, kind) in file.contents.items() if kind == "cell"}
    if requested in (None, "data") and {"data", "names"} <= cell_arrays:
        return _read_conn(path, file, request)
    sizes = {name: [n for n in shape if n != 1] for name, (shape, kind) in file.contents.items() if kind in _NUMERIC}
    candidates = {name: size for name, size in sizes.items() if len(size) == 2 and min(size) > 1 and max(size) > 2}
    if not candidates:
        variables = (f"{name} ({' x '.join(map(str, shape))})" for name, (shape, _) in file.contents.items())
        summary = format_list(variables, 12) or "none"
        raise InputError(f"{path.name} has no matrix of time series. Its variables are: {summary}.")
    labels = {name: f"{name} ({a:,} x {b:,})" for name, (a, b) in candidates.items()}
    name = choose_variable(path, "variable", labels, requested)
    limits.require_matrix(path, tuple(candidates[name]))
    values = file.read_matrix(name).squeeze()
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} in {path.name} is not a matrix of real numbers.")
    table = Table(values.astype(np.float64), notes=[Note(f"The time series are the variable {name}.")])
    recording = from_table(path, table, request, (COLUMNS, "DPABI writes it so") if name == "ROISignals" else None)
    return replace(recording, variables=labels if len(labels) > 1 else {})


def read_matlab(paths: Sequence[Path], request: ReadRequest) -> Recording:
    [path] = paths
    with path.open("rb") as raw:
        is_hdf5 = b"\x89HDF" in raw.read(516)[512:] or raw.seek(0) or raw.read(4) == b"\x89HDF"
    with warnings.catch_warnings(action="ignore"):
        if not is_hdf5:
            return _read_recording(path, MatFileV5(path), request)
        with (file := MatFileV73(path)).file:
            return _read_recording(path, file, request)


FORMAT = Format("MATLAB", (".mat",), read_matlab)
