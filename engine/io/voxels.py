"""Read voxel images one volume at a time, so that memory use is independent of the number of volumes."""

import itertools
import logging
import math
import struct
import warnings
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from isal import igzip
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.io import limits

Shape = tuple[int, int, int]
_DEFLATE_LIMIT = 1032
"""The maximum compression ratio of gzip."""
_MAX_EXTENSIONS = 1000
_NO_VOXELS = np.empty(0, np.intp)
CHUNK = 1 << 16
"""Voxels decompressed at a time: few enough to stay in the CPU cache."""


def check_header_size(path: Path) -> None:
    """Check the declared sizes of NIfTI extensions, which nibabel would allocate without a limit."""
    with open_bytes(path, 0) as file:
        head = file.read(544)
        for order, (size, code, field_offset) in itertools.product("<>", ((348, "f", 108), (540, "q", 168))):
            if head.startswith(struct.pack(f"{order}i", size)) and any(head[size : size + 1]):
                position, [end] = size + 4, struct.unpack_from(order + code, head, field_offset)
                for _ in range(_MAX_EXTENSIONS):
                    file.seek(position)
                    if position <= end < position + 16 or len(size_field := file.read(4)) < 4:
                        return
                    if (length := struct.unpack(f"{order}I", size_field)[0]) < 8:
                        break
                    position += length
                    limits.require_at_most(path, position, limits.SMALL_BYTES, "bytes in its header")
                raise ValueError


def load_header(path: Path) -> Any:
    """Return the nibabel image without reading its data."""
    import nibabel

    check_header_size(path)
    logging.getLogger("nibabel.global").disabled = True
    with warnings.catch_warnings(action="ignore"):
        try:
            return nibabel.load(path)
        except FileNotFoundError as error:
            raise _make_missing_pair_error(path, Path(error.filename or "its other file")) from None


def _make_missing_pair_error(path: Path, partner: Path) -> InputError:
    return InputError(f"{path.name} is one of a header/data pair, and {partner.name} is missing. Provide both files.")


def convert_time_step(step: float, unit: str) -> float | None:
    """Convert a header's time `step` to seconds; return None for placeholder and implausible values."""
    step *= {"msec": 1e-3, "usec": 1e-6}.get(unit, 1)
    if step > 100:
        step /= 1000  # milliseconds under the wrong unit
    return round(step, 6) if 0.01 <= step <= 100 and (step, unit) != (1, "unknown") else None


def open_bytes(path: Path, n_bytes: int) -> IO[bytes]:
    """Open `path`, decompressing on read, after checking that it can contain the declared `n_bytes`."""
    compressed = path.suffix.lower() in (".gz", ".mgz")
    limits.require_at_most(path, n_bytes, limits.MAX_IMAGE_BYTES, "bytes by its header")
    if n_bytes > path.stat().st_size * (_DEFLATE_LIMIT if compressed else 1):
        raise InputError(f"{path.name} is cut short: its header declares {n_bytes:,} bytes. Save or copy it again.")
    return igzip.open(path, "rb") if compressed else path.open("rb")


def read_array(file: IO[bytes], dtype: np.dtype, length: int) -> NDArray:
    return np.frombuffer(file.read(length * dtype.itemsize), dtype, length)


class Volume(NamedTuple):
    values: NDArray
    """Unscaled and flat, with x varying fastest. Empty unless the full volume was requested."""
    slope: float
    intercept: float
    selected: NDArray


@dataclass(frozen=True)
class Image:
    path: Path
    shape: Shape
    n_volumes: int
    affine: NDArray[np.float64]
    tr: float | None
    has_orientation: bool
    """Whether the header specifies the left-right orientation."""
    source: Any

    def iter_volumes(
        self, voxels: NDArray[np.intp] = _NO_VOXELS, full_volumes: Container[int] | None = None
    ) -> Iterator[Volume]:
        """Yield each volume's values at `voxels` (flat indices sorted by chunk), and all if it is in `full_volumes`.

        Values are selected while their chunk is in the CPU cache. The yielded arrays are reused.
        """
        proxy = self.source.dataobj
        scaling = getattr(proxy, "scaling", None)  # AFNI has a factor for each volume
        data_path, size, dtype = Path(proxy.file_like), math.prod(self.shape), proxy.dtype
        if not data_path.exists():
            raise _make_missing_pair_error(self.path, data_path)
        n_bytes = proxy.offset + size * self.n_volumes * dtype.itemsize
        with limits.translate_read_errors(data_path, "an image"), open_bytes(data_path, n_bytes) as file:
            file.seek(proxy.offset)
            volume, selected, starts = np.empty(size, dtype), np.empty(len(voxels), dtype), range(0, size, CHUNK)
            splits = np.searchsorted(voxels // CHUNK, np.arange(1, len(starts)))
            chunks = list(zip(starts, np.split(voxels % CHUNK, splits), np.split(selected, splits), strict=True))
            for t in range(self.n_volumes):
                is_full = full_volumes is None or t in full_volumes
                for start, indices, target in chunks:
                    chunk = read_array(file, dtype, min(CHUNK, size - start))
                    chunk.take(indices, out=target, mode="clip")
                    if is_full:
                        volume[start : start + CHUNK] = chunk
                slope = float(proxy.slope if scaling is None else scaling[t])
                yield Volume(volume[: size * is_full], slope, float(proxy.inter), selected)
            file.read(1)  # gzip verifies its checksum at end of file


def open_image(path: Path) -> Image:
    with limits.translate_read_errors(path, "an image"):
        source = load_header(path)
        header, dimensions = source.header, [int(length) for length in source.shape]
        shape = (*dimensions, 1, 1)[:3]
        n_volumes = math.prod(dimensions[3:])
        if min(dimensions) < 1 or sum(length > 1 for length in dimensions[3:]) > 1:
            raise InputError(f"{path.name} has the shape {tuple(dimensions)}. A scan has three spatial axes and time.")
        limits.require_at_most(path, math.prod(shape), limits.MAX_VOXELS, "voxels in a volume", "Resample it.")
        limits.require_at_most(path, n_volumes, limits.MAX_VOLUMES, "volumes", "Split it into runs.")
        if source.dataobj.dtype.kind not in "iuf":
            raise InputError(f"{path.name} contains RGB or complex values, not one real value for each voxel.")
        affine = np.array(source.affine, float)
        if not np.isfinite(affine).all() or np.abs(affine).max() > 1e6 or abs(np.linalg.det(affine)) < 1e-9:
            raise InputError(f"The header of {path.name} has no valid voxel size and position. Repair its affine.")
        is_nifti = hasattr(header, "get_xyzt_units")
        zooms = header.get_zooms()
        unit = {8: "sec", 16: "msec", 24: "usec"}.get(int(header["xyzt_units"]) & 56) if is_nifti else None
        tr = convert_time_step(float(zooms[3]), unit or "unknown") if n_volumes > 1 else None
        oriented = header["sform_code"] or header["qform_code"] if is_nifti else "Analyze" not in str(type(source))
        return Image(path, shape, n_volumes, affine, tr, bool(oriented), source)  # type: ignore[arg-type]


def open_series(paths: Sequence[Path]) -> list[Image]:
    """Open the files of one run, which must have the same shape."""
    images = [open_image(path) for path in paths]
    for image in images:
        if image.shape != images[0].shape:
            raise InputError(f"{image.path.name} and {paths[0].name} have different grids, so they are not one run.")
    return images


def resample_labels(volume: NDArray, affine: NDArray, shape: Shape, target: NDArray) -> NDArray:
    """Resample to the `target` grid by nearest neighbour, with 0 outside. Ties break as in scipy and nilearn."""
    if volume.shape == shape and np.allclose(affine, target):
        return volume
    transform = np.linalg.inv(affine) @ target
    matrix, offset = transform[:3, :3], transform[:3, 3]
    grid = np.ix_(*map(np.arange, shape))
    is_diagonal = (np.diag(np.diag(matrix)) == matrix).all()
    inside, nearest = np.ones(shape, bool), []
    for axis, length in enumerate(volume.shape):
        if is_diagonal:
            position = (grid[axis] + offset[axis] / matrix[axis, axis]) * matrix[axis, axis]
        else:
            position = sum((grid[k] * matrix[axis, k] for k in range(3) if matrix[axis, k]), start=offset[axis])
        inside &= (position >= 0) & (position <= length - 1)
        nearest.append(np.floor(np.clip(position, 0, length - 1) + 0.5).astype(np.int32))
    return np.where(inside, volume[tuple(nearest)], 0)
