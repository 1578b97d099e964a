"""Small files that declare huge sizes, and zips with excessive sizes or entries outside the archive."""

import gzip
import io
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np

from tests.support import samples


def _make_nifti(shape: tuple[int, ...]) -> bytes:
    header = nibabel.Nifti2Header()
    header.set_data_shape(shape)
    header.set_data_offset(544)
    header.set_sform(np.eye(4), 4)
    return header.binaryblock + bytes(4000)


def _make_zip(name: str, declared_size: int | None = None) -> bytes:
    """Return a zip with one small entry whose size in the central directory is `declared_size`."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, "a,b\n1,2\n3,5\n4,4\n")
        archive.filelist[0].file_size = declared_size or archive.filelist[0].file_size
    return file.getvalue()


def _make_npy(shape: tuple[int, ...]) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue() + bytes(800)


def _make_matlab(_: Path) -> bytes:
    compressed = zlib.compress(struct.pack("<II", 14, 4_000_000_000) + bytes(5000))
    return b"MATLAB 5.0".ljust(124) + b"\x00\x01IM" + struct.pack("<II", 15, len(compressed)) + compressed


def _make_hdf5(directory: Path) -> bytes:
    import h5py

    with h5py.File(path := directory / "scan.mat", "w", userblock_size=512) as file:
        file.create_dataset("ROISignals", (10_000, 19_000), "f8", chunks=True)
    return path.read_bytes()


def _expand_cell_array(raw: bytes) -> bytes:
    """Rewrite a column of nine numbers as a cell array of 200 million entries."""
    column, cells = (struct.pack("<6I", kind, 0, 5, 8, rows, 1) for kind, rows in ((6, 9), (1, 200_000_000)))
    assert column in raw
    return raw.replace(column, cells, 1)


def _patch_sample(format: str, patch: Callable[[bytes], bytes]) -> Callable[[Path], bytes]:
    data = samples.make_series(4, 9)
    return lambda root: patch(samples.write_sample(format, root / format, data).paths[0].read_bytes())


CASES: dict[str, Callable[[Path], bytes]] = {
    "voxels.nii": lambda _: _make_nifti((3000, 3000, 3000, 10)),
    "volumes.nii": lambda _: _make_nifti((4, 4, 4, 10**9)),
    "short.nii.gz": lambda _: gzip.compress(_make_nifti((300, 300, 300, 1000))),
    "extension.nii": lambda _: (
        _make_nifti((4, 4, 4, 9))[:168]
        + struct.pack("<q", 2**31 + 544)
        + _make_nifti((4, 4, 4, 9))[176:540]
        + struct.pack("<iii", 1, 2**31 - 16, 4)
        + bytes(4000)
    ),
    "volumes.dtseries.nii": _patch_sample("dtseries", lambda raw: raw[:56] + struct.pack("<q", 10**9) + raw[64:]),
    "vertices.func.gii": _patch_sample("gifti", lambda raw: raw.replace(b'Dim0="16"', b'Dim0="2000000000"')),
    "values.npy": lambda _: _make_npy((10**5, 10**5)),
    "packed.mat": _make_matlab,
    "cells.mat": _patch_sample("mat-conn", _expand_cell_array),
    "empty-chunks.mat": _make_hdf5,
    "columns.csv": lambda _: (b"1," * 300_000 + b"1\n") * 3,
    "lines.csv": lambda _: b"a,b\n" + b"1.5,2\n" * 1_000_000,
    "bomb.zip": lambda _: _make_zip("scan.csv", 50_000_000_000),
    "packed.zip": lambda _: _make_zip("scan.csv", 1_000_000_000),
    "bomb.xlsx": lambda _: _make_zip("xl/worksheets/sheet1.xml", 1_000_000_000),
    "parent.zip": lambda _: _make_zip("../outside.csv"),
    "backslash.zip": lambda _: _make_zip("a\\..\\..\\outside.csv"),
    "absolute.zip": lambda directory: _make_zip(str(directory / "outside.csv")),
}


def write_case(name: str, directory: Path) -> Path:
    (directory / name).write_bytes(CASES[name](directory))
    return directory / name
