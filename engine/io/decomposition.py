"""Derive regions from the scan itself, in any space, with nilearn's Ward parcellation or ICA."""

import hashlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Atlas, Note, Region, Step
from boldtile.engine.io import limits
from boldtile.engine.io.atlases.registry import from_volume
from boldtile.engine.io.recording import AtlasCoverage, ReadRequest, Recording
from boldtile.engine.io.region_means import RegionAverager, reduce_volumes
from boldtile.engine.io.voxels import Image

_MAX_VOXELS = 40_000
_MAX_VOLUMES = 400
"""Upper bounds on the sample used for fitting. The region series are computed from the full scan."""
_MIN_VOLUMES = 10
_MAX_MASK_COMPONENTS = 20
_SMOOTHING_MM = 6.0
_METHODS = {
    "ward": ("Ward parcellation", "parcel", 100, "Thirion et al. (2014). Frontiers in Neuroscience 8, 167."),
    "ica": ("ICA", "component", 20, "Varoquaux et al. (2010). NeuroImage 51, 288-299."),
}


def _downsample(volume: NDArray, step: int) -> NDArray[np.float32]:
    """Return the means of cubic blocks with a side of `step` voxels."""
    padded = np.pad(volume, [(0, -length % step) for length in volume.shape], mode="edge")
    x, y, z = (length // step for length in padded.shape)
    return padded.reshape(x, step, y, step, z, step).mean(axis=(1, 3, 5), dtype=np.float32)


def _upsample(coarse: NDArray, step: int, shape: tuple[int, ...]) -> NDArray:
    return coarse[np.ix_(*(np.arange(length) // step for length in shape))]


def _drop_small_components(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Drop small connected components (eyes, fat), which scikit-learn would compare pairwise."""
    components, _ = ndimage.label(mask)
    sizes = np.bincount(components[mask], minlength=1)
    largest = np.argsort(-sizes)[:_MAX_MASK_COMPONENTS]
    return mask & np.isin(components, largest[sizes[largest] >= 0.02 * sizes.max()])


def _sample_scan(images: Sequence[Image], brain: NDArray[np.bool_], request: ReadRequest) -> tuple[Any, Any, int]:
    """Return downsampled images of the scan and its mask, and the spatial downsampling factor."""
    first, total = images[0], sum(image.n_volumes for image in images)
    step = math.ceil((brain.sum() / _MAX_VOXELS) ** (1 / 3) - 0.15)
    step = max(1, step, math.ceil((brain.size / (10 * _MAX_VOXELS)) ** (1 / 3)))
    stride, mask = math.ceil(total / _MAX_VOLUMES), _downsample(brain, step) >= 0.5
    data = np.empty((*mask.shape, math.ceil(total / stride)), np.float32, order="F")
    for t, (volume, slope, intercept, _) in enumerate(item for image in images for item in image.iter_volumes()):
        request.progress("Sampling the image", t / total)
        if t % stride == 0:
            values = np.nan_to_num(volume.reshape(first.shape, order="F") * slope + intercept, posinf=0, neginf=0)
            data[..., t // stride] = _downsample(values, step)
    affine = first.affine @ np.diag([step, step, step, 1])
    mask = _drop_small_components(mask & (np.ptp(data, axis=3) > 0))
    # Ward clustering takes quadratic time and memory on identical voxels, so break ties with 1% noise.
    noise = np.random.default_rng(0).standard_normal((int(mask.sum()), data.shape[3]), np.float32)
    data[mask] += 0.01 * data[mask].std(axis=1, keepdims=True) * noise
    return nibabel.Nifti1Image(data, affine), nibabel.Nifti1Image(mask.astype(np.uint8), affine), step


def _fit_regions(images: Sequence[Image], method: str, brain: NDArray, request: ReadRequest) -> tuple[NDArray, Any]:
    """Return labels on the scan's grid and, for ICA, the maps (components x brain voxels)."""
    from nilearn.decomposition import CanICA
    from nilearn.regions import Parcellations

    title, noun, default, _ = _METHODS[method]
    requested, name = request.options.components or default, images[0].path.name
    sample, mask, step = _sample_scan(images, brain, request)
    voxels, volumes = int(mask.get_fdata().sum()), sample.shape[3]
    max_count = min(voxels // 2, volumes - 2 if method == "ica" else voxels)
    if max_count < (request.options.components or 2):
        raise InputError(
            f"{name} has {voxels:,} voxels with signal and {volumes:,} volumes, enough for {max(max_count, 0)} {noun}s "
            f"and not for {requested} (--components)."
        )
    request.progress(f"Finding the {noun}s ({title})", None)
    shared = {"mask": mask, "smoothing_fwhm": _SMOOTHING_MM, "detrend": True, "random_state": 0}
    shared["standardize"] = "zscore_sample"
    with warnings.catch_warnings(action="ignore"):
        if method == "ward":
            model = Parcellations("ward", min(requested, max_count), verbose=0, **shared)
            labels = np.asarray(model.fit(sample).labels_img_.dataobj).astype(np.int32)
            return _upsample(labels, step, brain.shape) * brain, None
        model = CanICA(n_components=min(requested, max_count), n_init=1, threshold=None, **shared)
        coarse = model.fit(sample).components_img_.get_fdata(dtype=np.float32)
    maps = _upsample(coarse, step, brain.shape).reshape(-1, coarse.shape[3], order="F")[brain.ravel("F")].T
    scores = maps / maps.std(axis=1, keepdims=True)
    assignments = np.where(scores.max(axis=0) > 2, scores.argmax(axis=0) + 1, 0)
    assignments[scores.argmax(axis=1)] = np.arange(len(maps)) + 1
    labels = np.zeros(brain.size, np.int32)
    labels[brain.ravel("F")] = assignments
    return labels.reshape(brain.shape, order="F"), maps


def _build_atlas(method: str, labels: NDArray, n_regions: int, image: Image, mean: NDArray[np.float32]) -> Atlas:
    """Build the atlas. Names include a hash of `labels`, so that regions of different scans never match by name."""
    title, noun, _, reference = _METHODS[method]
    digest = hashlib.sha256(labels.tobytes()).hexdigest()[:4]
    prefix = "IC" if method == "ica" else "Ward"
    named = [Region(f"{prefix}{id}_{digest}", id, f"{noun} {id}") for id in range(1, n_regions + 1)]
    atlas = from_volume(title, np.ascontiguousarray(labels, np.int32), image.affine, named)
    by_name = {region.name: region for region in atlas.regions}
    regions = tuple(by_name[region.name] for region in named if method == "ica" or by_name[region.name].id)
    return replace(atlas, regions=regions, background=np.ascontiguousarray(mean), reference=reference)


def decompose_scan(images: Sequence[Image], method: str, request: ReadRequest) -> Recording:
    """Extract the series of Ward parcels or ICA components, which are fitted on a scan's first run only."""
    first = images[0]
    if not request.fitted_state:
        if (total := sum(image.n_volumes for image in images)) < _MIN_VOLUMES:
            raise InputError(f"{first.path.name} has {total} volumes, and finding regions in it takes {_MIN_VOLUMES}.")
        _, mean, brain = reduce_volumes(images, np.empty(0, np.intp), lambda *_: np.empty(0), request.progress)
        if not brain.any():
            raise InputError(f"{first.path.name} has no voxels with signal.")
        n_regions = request.options.components or _METHODS[method][2]
        if method == "ica":
            limits.require_at_most(first.path, n_regions * int(brain.sum()), limits.MAX_CELLS, "map values")
        labels, maps = _fit_regions(images, method, brain, request)
        atlas = _build_atlas(method, labels, int(labels.max()) if maps is None else len(maps), first, mean)
        request.fitted_state.update(atlas=atlas, brain=brain, maps=maps)
    atlas, brain, maps = (request.fitted_state[key] for key in ("atlas", "brain", "maps"))
    if brain.shape != first.shape or not np.allclose(atlas.affine, first.affine, atol=0.5):
        raise InputError(f"{first.path.name} is on a different grid from the first run, so they cannot share regions.")
    if maps is None:
        averager = RegionAverager(atlas.volume.ravel("F"))
        data = reduce_volumes(images, averager.voxels, averager, request.progress)[0]
    else:
        voxels, unmixing = np.flatnonzero(brain.ravel("F")), np.linalg.pinv(maps.T.astype(np.float64))

        def project_volume(values: NDArray, slope: float, intercept: float) -> NDArray:
            return unmixing @ np.nan_to_num(values * np.float64(slope) + intercept, posinf=0, neginf=0)

        data = reduce_volumes(images, voxels, project_volume, request.progress)[0]
    details = f"{atlas.name}, nilearn, {_SMOOTHING_MM:g} mm smoothing"
    sentence = f"{len(data)} {_METHODS[method][1]}s were found in the scan itself ({details})."
    notes = [Note(f"{sentence} They cannot be compared with those of another scan.")]
    fit, steps = AtlasCoverage(atlas.background, first.affine, {}, 1.0), [Step(sentence, (atlas.reference,))]
    return Recording(data, atlas.regions, atlas, is_image=True, tr=first.tr, fit=fit, notes=notes, steps=steps)
