"""Regions as a NIfTI image that overlays their atlas voxel for voxel."""

import gzip
from collections.abc import Mapping, Sequence

import numpy as np

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Atlas, Region


def can_map(regions: Sequence[Region], atlas: Atlas | None) -> bool:
    return atlas is not None and atlas.volume is not None and any(region.id for region in regions)


def _restore_resolution(atlas: Atlas) -> Atlas:
    """Return a bundled atlas at full resolution; a scan stores it on a coarser grid."""
    from boldtile.engine.io.atlases.registry import BUNDLED_ATLASES, find_atlas

    key = next((key for key, identity in BUNDLED_ATLASES.items() if identity == (atlas.name, atlas.reference)), None)
    return find_atlas(key) if key else atlas


def encode_region_map(regions: Sequence[Region], atlas: Atlas | None, values: Mapping[int, float]) -> bytes:
    """Return a .nii.gz file with each row's value in its region's voxels, and 0 elsewhere."""
    import nibabel

    atlas = atlas and _restore_resolution(atlas)
    if atlas is None or atlas.volume is None:
        raise InputError("These regions have no atlas image, so they cannot be written as NIfTI.")
    by_id = {0: 0.0} | {id: value for row, value in values.items() if (id := regions[row].id)}
    ids = np.array(sorted(by_id))
    inside = np.isin(atlas.volume, ids[1:])
    voxels = np.zeros(atlas.volume.shape, np.float32)
    voxels[inside] = np.array([by_id[id] for id in ids])[np.searchsorted(ids, atlas.volume[inside])]

    image = nibabel.Nifti1Image(voxels, atlas.affine)
    space = "mni" if atlas.background is None else "aligned"
    image.set_sform(atlas.affine, space)
    image.set_qform(atlas.affine, space)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), 3, mtime=0)
