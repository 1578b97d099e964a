"""CIFTI-2 series: parcellated, or dense and averaged with a dlabel atlas."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from boldtile.engine.core.errors import InputError
from boldtile.engine.io import limits
from boldtile.engine.io.formats import Format
from boldtile.engine.io.orientation import from_series
from boldtile.engine.io.recording import ReadRequest, Recording
from boldtile.engine.io.voxels import convert_time_step


def read_cifti(paths: Sequence[Path], request: ReadRequest) -> Recording:
    from nibabel.cifti2 import ParcelsAxis, SeriesAxis

    from boldtile.engine.io.atlases.surfaces import CiftiFile, Grayordinates
    from boldtile.engine.io.vertex_means import compute_vertex_means, read_selected_parcellation

    [path] = paths
    if path.name.lower().endswith(".dlabel.nii"):
        raise InputError(f"{path.name} is an atlas, not a time series. Provide it with a scan (--atlas).")
    file = CiftiFile(path)
    if not isinstance(file.maps, SeriesAxis):
        advice = "Provide a .dtseries.nii or .ptseries.nii file."
        raise InputError(f"{path.name} contains maps, not a time series. {advice}")
    limits.check_volume_count(path, file.n_maps)
    if isinstance(file.spatial_axis, ParcelsAxis):
        limits.check_scan_size(path, file.n_rows, file.n_maps)
        recording = from_series(path, np.vstack([*file.iter_blocks()]), file.spatial_axis.name.tolist(), request)
    else:
        parcellation, axis = read_selected_parcellation(path, request), Grayordinates.from_cifti(file.spatial_axis)
        recording = compute_vertex_means(path, axis, file.iter_blocks(), file.n_maps, parcellation, request)
    tr = convert_time_step(file.maps.step, "sec") if file.maps.unit == "SECOND" else None
    return replace(recording, is_image=True, tr=tr)


FORMAT = Format("CIFTI", (".dtseries.nii", ".ptseries.nii", ".dlabel.nii", ".dscalar.nii", ".pscalar.nii"), read_cifti)
