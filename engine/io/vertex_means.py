"""Region means over the vertices of a surface."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.model import Atlas
from boldtile.engine.io import limits
from boldtile.engine.io.atlases.surfaces import SUFFIXES, Grayordinates, Parcellation, read_parcellation
from boldtile.engine.io.recording import ReadRequest, Recording
from boldtile.engine.io.region_matching import assign_regions
from boldtile.engine.io.region_means import MIN_REGION_COVERAGE, describe_coverage


def read_selected_parcellation(path: Path, request: ReadRequest, hemispheres: Iterable[str] = "") -> Parcellation:
    """Read the surface atlas from `--atlas`, or from `--labels` if `--atlas` is its volumetric counterpart."""
    for option in (request.options.labels, request.options.atlas):
        if option and option.lower().endswith(SUFFIXES):
            return read_parcellation(Path(option), hemispheres)
    suffix = ".label.gii" if path.name.lower().endswith(".gii") else ".dlabel.nii"
    message = f"{path.name} has a series for each vertex. Provide a {suffix} file on the same surface (--atlas)."
    raise AmbiguousInputError(message, "atlas")


def _label_grayordinates(path: Path, grayordinates: Grayordinates, parcellation: Parcellation) -> NDArray[np.int64]:
    """Return the label of each of `grayordinates`, matched by vertex index and never by position in the file."""
    atlas, labels = parcellation.grayordinates, np.zeros(len(grayordinates), np.int64)
    common = grayordinates.indices.keys() & atlas.indices.keys()
    if not common or any(grayordinates.meshes.get(name) != atlas.meshes.get(name) for name in common):
        raise InputError(
            f"{path.name} and {parcellation.name} are on different surfaces: the scan's have "
            f"{sum(grayordinates.meshes.values()):,} vertices and the atlas' have {sum(atlas.meshes.values()):,}."
        )
    for name in common:
        _, in_scan, in_atlas = np.intersect1d(grayordinates.indices[name], atlas.indices[name], return_indices=True)
        labels[grayordinates.rows[name][in_scan]] = parcellation.labels[atlas.rows[name][in_atlas]]
    return labels


def compute_vertex_means(
    path: Path,
    axis: Grayordinates,
    blocks: Iterable[NDArray],
    n_volumes: int,
    parcellation: Parcellation,
    request: ReadRequest,
) -> Recording:
    """Average `blocks` (grayordinates x volumes, in order) by region, skipping non-finite and all-zero vertices."""
    from scipy.sparse import csr_array

    ids = np.array([0, *(region.id for region in parcellation.regions)])
    limits.check_scan_size(path, len(ids) - 1, n_volumes)
    rows = np.searchsorted(ids, _label_grayordinates(path, axis, parcellation))
    sums, counts, start = np.zeros((len(ids), n_volumes)), np.zeros(len(ids)), 0
    for block in blocks:
        request.progress("Reading the surface", start / len(rows))
        block_rows = rows[start : (start := start + len(block))]
        finite = np.flatnonzero(np.isfinite(block).all(axis=1))
        present, inverse = np.unique(block_rows[finite], return_inverse=True)
        sums[present] += csr_array((np.ones(len(finite)), (inverse, finite)), (len(present), len(block))) @ block
        counts += np.bincount(block_rows[finite], np.count_nonzero(block, axis=1)[finite] > 0, len(ids))
    fractions = (counts / np.bincount(np.searchsorted(ids, parcellation.labels), minlength=len(ids)).clip(1))[1:]
    covered = np.flatnonzero(fractions >= MIN_REGION_COVERAGE)
    coverage = dict(zip((region.name for region in parcellation.regions), fractions.tolist(), strict=True))
    names = [parcellation.regions[k].name for k in covered]
    has_volume_atlas = request.options.atlas and not request.options.atlas.lower().endswith(SUFFIXES)
    options = request.options.model_copy(update={"labels": None} | ({} if has_volume_atlas else {"atlas": None}))
    regions, atlas, match_notes = assign_regions(path, names, len(names), ReadRequest(options, request.progress))
    notes, step = describe_coverage(Atlas(parcellation.name, ()), coverage)
    data, notes = sums[covered + 1] / counts[covered + 1, None], [*parcellation.notes, *notes, *match_notes]
    return Recording(data, regions, atlas, is_image=True, notes=notes, steps=[step])
