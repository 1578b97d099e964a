"""GIFTI series of one hemisphere or both, averaged by GIFTI labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.io import limits
from boldtile.engine.io.formats import Format
from boldtile.engine.io.recording import ReadRequest, Recording
from boldtile.engine.io.tables.text import parse_number
from boldtile.engine.io.voxels import convert_time_step

_NON_SERIES_INTENTS = (1002, 1008, 1009)
"""The intent codes of labels, points and triangles."""


def group_hemispheres(paths: Sequence[Path]) -> list[list[Path]]:
    """Group files whose names differ only in the hemisphere into one run, left first."""
    from boldtile.engine.io.atlases.surfaces import parse_hemisphere, strip_hemisphere

    groups: dict[Path, list[Path]] = {}
    for path in paths:
        groups.setdefault(strip_hemisphere(path), []).append(path)
    return [sorted(set(files), key=parse_hemisphere) for files in groups.values()]


def _iter_blocks(hemispheres: list[list[NDArray]]) -> Iterator[NDArray[np.float64]]:
    for arrays in hemispheres:
        for start in range(0, len(arrays[0]), 2048):
            yield np.column_stack([array[start : start + 2048] for array in arrays]).astype(np.float64)


def read_gifti(paths: Sequence[Path], request: ReadRequest) -> Recording:
    from boldtile.engine.io.atlases.surfaces import Grayordinates, load_gifti, parse_hemisphere
    from boldtile.engine.io.vertex_means import compute_vertex_means, read_selected_parcellation

    path, images = paths[0], [load_gifti(file) for file in paths]
    if any(not image.darrays or image.darrays[0].intent in _NON_SERIES_INTENTS for image in images):
        raise InputError(f"{path.name} contains a surface or its labels, not a time series.")
    hemispheres = [[array.data for array in image.darrays] for image in images]
    lengths = {sum(array.size // len(array) for array in arrays) for arrays in hemispheres}
    if len(lengths) > 1:
        raise InputError(f"{path.name} and its other hemisphere differ in length, so they are not one run.")
    limits.check_volume_count(path, n_volumes := lengths.pop())
    parcellation = read_selected_parcellation(path, request, [parse_hemisphere(file) for file in paths])
    grayordinates = Grayordinates.from_meshes([len(arrays[0]) for arrays in hemispheres])
    recording = compute_vertex_means(path, grayordinates, _iter_blocks(hemispheres), n_volumes, parcellation, request)
    step = parse_number(images[0].darrays[0].meta.get("TimeStep") or images[0].meta.get("TimeStep") or "0")
    return replace(recording, tr=convert_time_step(step or 0, "unknown"))


FORMAT = Format("GIFTI", (".gii",), read_gifti, group_hemispheres)
