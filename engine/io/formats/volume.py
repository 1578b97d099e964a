"""Voxel images: NIfTI-1 and -2, hdr/img pairs, AFNI, and a run that is a series of 3D files."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Note
from boldtile.engine.io import limits
from boldtile.engine.io.atlases.registry import find_atlas
from boldtile.engine.io.formats import Format
from boldtile.engine.io.recording import DECOMPOSITION_METHODS, ReadRequest, Recording
from boldtile.engine.io.region_means import compute_region_means
from boldtile.engine.io.voxels import open_image, open_series

_VOLUME_NUMBER = re.compile(r"(?<=-\d{4}-)(\d{5})-\d{6}(?=-\d\d\.)|\d+(?=\D*$)")
"""The last number in a file name, or the two preceding it in names from SPM's DICOM import."""
_DATA_SUFFIX = re.compile(r"\.(img|brik)(\.gz)?$", re.I)


def _find_header_file(path: Path) -> Path:
    suffixes = {"img": ".hdr", "IMG": ".HDR", "brik": ".head"}
    header = path.with_name(_DATA_SUFFIX.sub(lambda match: suffixes.get(match[1], ".HEAD"), path.name))
    return header if header.exists() else path


def find_data_file(path: Path) -> Path:
    """Return the data file of a header/data pair, or `path` itself for any other file."""
    suffixes = {".hdr": ".img", ".HDR": ".IMG", ".HEAD": ".BRIK", ".head": ".brik"}
    candidates = [path.with_suffix(suffixes[path.suffix] + end) for end in ("", ".gz") if path.suffix in suffixes]
    return next(filter(Path.is_file, candidates), path)


def group_volumes(paths: Sequence[Path]) -> list[list[Path]]:
    """Group 3D files in one directory whose names differ only in the last number; each 4D file is its own run."""
    groups: dict[object, list[Path]] = {}
    for path in dict.fromkeys(map(_find_header_file, paths)):
        try:
            is_3d = len(paths) > 1 and open_image(path).n_volumes == 1
        except InputError:
            is_3d = True  # keep it in its series, so that reading the series fails
        series = path.with_name(_VOLUME_NUMBER.sub("", path.name, count=1))
        groups.setdefault((series,) if is_3d else path, []).append(path)
    return [sorted(files, key=_parse_volume_number) for files in groups.values()]


def _parse_volume_number(path: Path) -> int:
    match = _VOLUME_NUMBER.search(path.name)
    return int(match[1] or match[0]) if match else 0


def read_volumes(paths: Sequence[Path], request: ReadRequest) -> Recording:
    images, name = open_series(paths), paths[0].name
    n_volumes = sum(image.n_volumes for image in images)
    if n_volumes == 1:
        raise InputError(f"{name} is a 3D image, not a time series. Provide the 4D scan, or all 3D files of the run.")
    limits.check_volume_count(paths[0], n_volumes)
    atlas_name = (request.options.atlas or "").lower()
    if atlas_name in DECOMPOSITION_METHODS:
        from boldtile.engine.io.decomposition import decompose_scan

        recording = decompose_scan(images, atlas_name, request)
    else:
        atlas = request.atlas or find_atlas("aal")
        if atlas_name == "none" or atlas.volume is None:
            requirement = "a volumetric atlas, or data-driven regions (ica or ward)"
            raise InputError(f"{name} has voxels, so it needs {requirement}.")
        if request.options.labels and not request.atlas:
            raise InputError("Region names (--labels) need the label image that they belong to (--atlas).")
        recording = compute_region_means(images, atlas, request)
    if len(images) > 1:
        recording.notes.insert(0, Note(f"Read {len(images):,} files as one run, from {name} to {paths[-1].name}."))
        if gap := next((b for a, b in pairwise(paths) if _parse_volume_number(b) - _parse_volume_number(a) != 1), None):
            recording.notes.append(Note(f"The files' numbers jump at {gap.name}. Is a volume missing?", "warning"))
    return recording


_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".img", ".img.gz", ".head", ".brik", ".brik.gz")
FORMAT = Format("images", _SUFFIXES, read_volumes, group_volumes)
