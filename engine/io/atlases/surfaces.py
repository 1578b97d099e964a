"""Read CIFTI and GIFTI files, and their surface atlases (dlabel, label.gii)."""

import base64
import math
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np
from nibabel.affines import apply_affine
from nibabel.cifti2 import BrainModelAxis, LabelAxis
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Atlas, Note, Region
from boldtile.engine.io import limits
from boldtile.engine.io.atlases.labels import assign_region_names, make_labelled_region
from boldtile.engine.io.file_names import strip_format_suffixes
from boldtile.engine.io.voxels import check_header_size, open_bytes, read_array

SUFFIXES = (".dlabel.nii", ".gii")
_HEMISPHERE = re.compile(r"(?<=hemi-)[LR]|(?<=[._])[LR](?=[._])|(?<![a-z])[lr](?=h[._])")
_BACKGROUND = re.compile(r"^\?\?\?$|unknown|medial.?wall|background", re.I)
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Grayordinates:
    """The vertices and voxels to which the values of a file belong."""

    indices: dict[str, NDArray[np.int64]]
    """The vertex indices of each structure. All voxels form one structure, indexed by position in mm."""
    rows: dict[str, NDArray[np.intp]]
    """The file rows of each structure."""
    meshes: dict[str, int]
    """The vertex count of each full surface, including the medial wall."""

    def __len__(self) -> int:
        return sum(map(len, self.rows.values()))

    @classmethod
    def from_meshes(cls, sizes: list[int]) -> Grayordinates:
        meshes = {f"surface {k + 1}": size for k, size in enumerate(sizes)}
        indices = {name: np.arange(size) for name, size in meshes.items()}
        return cls(indices, {name: indices[name] + sum(sizes[:k]) for k, name in enumerate(meshes)}, meshes)

    @classmethod
    def from_cifti(cls, axis: Any) -> Grayordinates:
        rows = {name: np.flatnonzero((axis.name == name) & axis.surface_mask) for name in axis.nvertices}
        indices = {name: axis.vertex[selection].astype(np.int64) for name, selection in rows.items()}
        if axis.volume_mask.any():
            rows["voxels"] = np.flatnonzero(axis.volume_mask)
            millimetres = apply_affine(axis.affine, axis.voxel[rows["voxels"]])
            indices["voxels"] = np.rint(10 * millimetres).astype(np.int64) @ [1 << 40, 1 << 20, 1]
        return cls(indices, rows, dict(axis.nvertices))


@dataclass(frozen=True)
class Parcellation:
    name: str
    grayordinates: Grayordinates
    labels: NDArray[np.int64]
    regions: list[Region]
    notes: tuple[Note, ...] = ()


class CiftiFile:
    """A CIFTI-2 file that is read in blocks. `nibabel.load` rejects real files whose voxel size is 0."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with (
            limits.translate_read_errors(path, "CIFTI"),
            path.open("rb") as file,
            warnings.catch_warnings(action="ignore"),
        ):
            check_header_size(path)
            self.header = nibabel.Nifti2Header.from_fileobj(file, check=False)
            self.n_maps, self.n_rows = (int(item) for item in self.header["dim"][5:7])
            self.dtype, self.offset = self.header.get_data_dtype(), self.header.get_data_offset()
            limits.require_at_most(path, self.n_maps, limits.MAX_VOLUMES, "volumes")
            limits.require_at_most(path, self.n_rows, limits.MAX_VERTICES, "vertices")
            self.size = self.offset + self.n_maps * self.n_rows * self.dtype.itemsize
            open_bytes(path, self.size).close()
            [xml] = (item.get_content() for item in self.header.extensions if item.get_code() == 32)
            for model in xml.matrix.get_index_map(1).brain_models:
                limits.require_at_most(path, model.index_count, self.n_rows, "vertices in one structure")
            self.maps, self.spatial_axis = xml.get_axis(0), xml.get_axis(1)
            if (len(self.maps), len(self.spatial_axis)) != (self.n_maps, self.n_rows) or self.dtype.kind not in "iuf":
                raise ValueError

    def iter_blocks(self) -> Iterator[NDArray[np.float64]]:
        """Yield blocks of grayordinates x maps in file order."""
        slope, intercept = self.header.get_slope_inter()
        step = max(1, _BLOCK_VALUES // self.n_maps)
        with open_bytes(self.path, self.size) as file:
            file.seek(self.offset)
            for start in range(0, self.n_rows, step):
                stored = read_array(file, self.dtype, min(step, self.n_rows - start) * self.n_maps)
                yield stored.reshape(-1, self.n_maps) * np.float64(slope or 1) + (intercept or 0)


def load_gifti(path: Path) -> Any:
    """Load with nibabel, after checking that all arrays are embedded and no larger than declared."""
    with limits.translate_read_errors(path, "GIFTI"), warnings.catch_warnings(action="ignore"):
        total = 0
        for _, element in ElementTree.iterparse(path):
            if element.tag.endswith("DataArray"):
                if element.get("ExternalFileName") or "external" in element.get("Encoding", "").lower():
                    raise InputError(f"{path.name} stores its values in an external file. Save it with them embedded.")
                size = math.prod(int(element.attrib[f"Dim{k}"]) for k in range(int(element.attrib["Dimensionality"])))
                limits.require_at_most(path, total := total + size, 4 * limits.MAX_CELLS, "values or more")
                limits.check_extracted_size(path, 4 * total, limits.MAX_IMAGE_BYTES)
                if "gz" in element.get("Encoding", "").lower():
                    decompressor = zlib.decompressobj()
                    decompressor.decompress(base64.b64decode(element.findtext("{*}Data") or ""), 8 * max(size, 0) + 1)
                    if not decompressor.eof:
                        raise ValueError
                element.clear()
        return nibabel.GiftiImage.from_filename(path)


def strip_hemisphere(path: Path) -> Path:
    return path.with_name(_HEMISPHERE.sub("", path.name))


def swap_hemisphere(path: Path) -> Path:
    return path.with_name(_HEMISPHERE.sub(lambda side: side[0].translate(str.maketrans("LRlr", "RLrl")), path.name))


def parse_hemisphere(path: Path) -> str:
    """Return `L`, `R` or an empty string, from the file name."""
    return match[0].upper() if (match := _HEMISPHERE.search(path.name)) else ""


def _build_parcellation(path: Path, axis: Grayordinates, labels: NDArray, names: dict[int, str]) -> Parcellation:
    ids = np.nan_to_num(labels).clip(0, 2**31 - 1).astype(np.int64)
    background_ids = [id for id, name in names.items() if _BACKGROUND.search(name)]
    ids[np.isin(ids, background_ids)] = 0
    present = np.unique(ids[ids > 0]).tolist()
    if not present:
        raise InputError(f"{path.name} has no regions.")
    limits.check_scan_size(path, len(present), 1)
    regions = [make_labelled_region(id, name) for id, name in names.items() if id]
    return Parcellation(strip_format_suffixes(path), axis, ids, assign_region_names(present, regions, path.name))


def _read_dlabel(path: Path) -> Parcellation:
    file = CiftiFile(path)
    if not isinstance(file.maps, LabelAxis) or not isinstance(file.spatial_axis, BrainModelAxis):
        raise InputError(f"{path.name} contains no labels. A surface atlas is a .dlabel.nii or .label.gii file.")
    labels = np.concatenate([block[:, 0] for block in file.iter_blocks()])
    names = {id: name for id, (name, _) in file.maps.label[0].items()}
    notes = (Note(f"{path.name} has {file.n_maps} maps; the first was used."),) if file.n_maps > 1 else ()
    return replace(_build_parcellation(path, Grayordinates.from_cifti(file.spatial_axis), labels, names), notes=notes)


def _read_gifti_labels(paths: list[Path]) -> Parcellation:
    """Read one file per hemisphere, offsetting the ids of the second by the largest id of the first."""
    parts: list[NDArray] = []
    names: dict[int, str] = {}
    for path in paths:
        image, offset = load_gifti(path), max((int(part.max()) for part in parts), default=0)
        values = image.darrays[0].data.ravel().astype(np.int64)
        parts.append(np.where(values > 0, values + offset, 0))
        for id, name in image.labeltable.get_labels_as_dict().items():
            is_unambiguous = len(paths) == 1 or make_labelled_region(id, name).hemisphere
            if id > 0 and id + offset <= parts[-1].max():
                names[id + offset] = name if is_unambiguous else f"{name}_{parse_hemisphere(path)}"
    return _build_parcellation(paths[0], Grayordinates.from_meshes([*map(len, parts)]), np.concatenate(parts), names)


def read_parcellation(path: Path, hemispheres: Iterable[str] = "") -> Parcellation:
    """Read a surface atlas. For GIFTI, the file of each of `hemispheres` is located by name."""
    with limits.translate_read_errors(path, "a surface atlas"), np.errstate(all="ignore"):
        if not path.name.lower().endswith(".gii"):
            return _read_dlabel(path)
        file_side = parse_hemisphere(path)
        paths = [path if not side or file_side in ("", side) else swap_hemisphere(path) for side in hemispheres]
        if len(set(paths)) < len(paths) or not all(file.is_file() for file in paths):
            raise InputError(f"{path.name} labels one hemisphere. Add the other's file, named alike, to its directory.")
        return _read_gifti_labels(paths or [path])


def read_surface_atlas(path: Path) -> Atlas:
    """Read only the regions of a surface atlas, which suffices for tables."""
    both = path.name.lower().endswith(".gii") and swap_hemisphere(path) != path and swap_hemisphere(path).is_file()
    parcellation = read_parcellation(path, "LR" if both else "")
    return Atlas(parcellation.name, tuple(parcellation.regions))
