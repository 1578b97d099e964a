"""Compute the region means of a 4D image and its coverage of the atlas."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Atlas, Note, Step
from boldtile.engine.core.parallel import Progress
from boldtile.engine.io import limits
from boldtile.engine.io.atlases import registry
from boldtile.engine.io.atlases.downloads import DOWNLOADABLE_ATLASES
from boldtile.engine.io.recording import AtlasCoverage, ReadRequest, Recording
from boldtile.engine.io.voxels import CHUNK, Image, resample_labels

MIN_ATLAS_COVERAGE = 0.75
MIN_REGION_COVERAGE = 0.5
_SAMPLED_VOLUMES = 8
_NATIVE_SPACE = re.compile(r"space-(native|t1w|t2w|anat|func|orig|individual|scanner|boldref|fsnative)|\+orig", re.I)
_ADVICE = (
    "Normalise it to MNI space, or take regions from the scan itself (--atlas ica or --atlas ward). "
    "If it is in the atlas' space and covers only part of the brain, confirm that (--assume-mni)."
)
_LOW_COVERAGE = f"and {MIN_ATLAS_COVERAGE:.0%} is needed. The scan is probably in its native space, not in MNI space."
Reducer = Callable[[NDArray, float, float], NDArray]


class RegionAverager:
    """Compute region means from the values at `voxels`. Non-finite values count as 0, as in nilearn."""

    def __init__(self, labels: NDArray) -> None:
        inside = np.flatnonzero(labels)
        self.voxels = inside[np.argsort((inside // CHUNK << 32) + labels[inside], kind="stable")]
        self.starts = np.flatnonzero(np.diff(labels[self.voxels], prepend=0))
        self.ids, self.rows = np.unique(labels[self.voxels[self.starts]], return_inverse=True)
        self.sizes = np.bincount(self.rows, np.diff(self.starts, append=len(inside)))

    def _compute_means(self, values: NDArray) -> NDArray[np.float64]:
        return np.bincount(self.rows, np.add.reduceat(values.astype(np.float64), self.starts)) / self.sizes

    def __call__(self, values: NDArray, slope: float, intercept: float) -> NDArray[np.float64]:
        if not len(self.ids):
            return np.empty(0)
        if np.isfinite(means := self._compute_means(values)).all():
            return means * slope + intercept
        finite = np.isfinite(values)
        scaled = np.where(finite, values * np.float64(slope) + intercept, 0)
        return self._compute_means(scaled) if finite.any() else np.full(len(means), np.nan)


def reduce_volumes(
    images: Sequence[Image], voxels: NDArray[np.intp], reduce: Reducer, progress: Progress
) -> tuple[NDArray, NDArray[np.float32], NDArray[np.bool_]]:
    """Return `reduce` of each volume's `voxels` (one column per volume), the mean image and the signal mask.

    The last two use `_SAMPLED_VOLUMES` evenly spaced volumes, which suffice to separate brain from background.
    """
    *offsets, total = accumulate((image.n_volumes for image in images), initial=0)
    sampled = set(np.linspace(0, total - 1, _SAMPLED_VOLUMES).round().astype(int).tolist())
    parts = (image.iter_volumes(voxels, {t - t0 for t in sampled}) for image, t0 in zip(images, offsets, strict=True))
    columns: list[NDArray] = []
    sums = minima = maxima = np.empty(0, np.float32)
    with np.errstate(all="ignore"):
        for t, (volume, slope, intercept, selected) in enumerate(chain.from_iterable(parts)):
            progress("Reading the image", t / total)
            columns.append(reduce(selected, slope, intercept))
            if t in sampled:
                values = volume.astype(np.float32, copy=False)
                if (slope, intercept) != (1, 0):
                    values = values * np.float32(slope) + np.float32(intercept)
                if not np.isfinite(values).all():
                    values = np.nan_to_num(values, posinf=0, neginf=0)
                if t == 0:
                    sums, minima, maxima = np.zeros_like(values), values.copy(), values.copy()
                sums += values
                np.minimum(minima, values, out=minima)
                np.maximum(maxima, values, out=maxima)
        mean, signal = _compute_signal_mask(sums / len(sampled), maxima - minima)
    shape = images[0].shape
    return np.transpose(columns), mean.reshape(shape, order="F"), signal.reshape(shape, order="F")


def _compute_signal_mask(mean: NDArray, ranges: NDArray) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Return a display image and the mask of voxels above half the brain's median (2% of its range if demeaned)."""
    mean, ranges = mean.clip(-1e30, 1e30), ranges.clip(-1e30, 1e30)
    has_baseline = mean.sum(dtype=float) > 2 * ranges.sum(dtype=float)
    image = mean if has_baseline else ranges
    bright = image[image > image.mean(dtype=float) / 2]
    median = np.median(bright[:: 1 + len(bright) // 20_000]) if len(bright) else np.inf
    return image, image > median * (0.5 if has_baseline else 0.02)


def _compute_coverage(atlas: Atlas, image: Image, in_grid: dict[int, float]) -> tuple[dict[int, float], float]:
    """Return the fraction with signal per region and overall; `in_grid` is that fraction within the scan's grid."""
    coarse = registry.downsample_atlas(atlas)
    assert coarse.volume is not None and coarse.affine is not None
    sizes = visible = registry.count_region_voxels(coarse.volume)
    if coarse.volume.shape != image.shape or not np.allclose(coarse.affine, image.affine):
        # Count on the atlas' grid, so that coverage does not depend on how a coarse scan samples a region.
        padded, shift = np.pad(np.ones(image.shape, bool), 1), np.eye(4)
        shift[:3, 3] = -1
        in_view = resample_labels(padded, image.affine @ shift, coarse.volume.shape, coarse.affine)
        visible = registry.count_region_voxels(coarse.volume * in_view.astype(bool))
    fractions = {id: visible.get(id, 0) / size * in_grid.get(id, 0) for id, size in sizes.items()}
    return fractions, sum(fractions[id] * size for id, size in sizes.items()) / sum(sizes.values())


def _is_native_atlas(image: Image, atlas: Atlas, request: ReadRequest) -> bool:
    """Return whether a custom `atlas` is in the native space of `image`, by its grid or file name."""
    atlas_name = request.options.atlas or "aal"
    is_builtin = atlas_name.lower() in (*registry.BUNDLED_ATLASES, *DOWNLOADABLE_ATLASES)
    if is_builtin or atlas.volume is None or atlas.affine is None:
        return False
    same_grid = atlas.volume.shape == image.shape and np.allclose(atlas.affine, image.affine, atol=0.01)
    return bool(same_grid or _NATIVE_SPACE.search(Path(atlas_name).name))


def _is_small_mni_atlas(atlas: Atlas) -> bool:
    """Return whether `atlas` has the field of view of an MNI template and labels under a third of a brain."""
    assert atlas.volume is not None and atlas.affine is not None
    extent = np.abs(atlas.affine[:3, :3]) @ atlas.volume.shape
    litres = np.count_nonzero(atlas.volume) * abs(np.linalg.det(atlas.affine)) / 1e6
    return bool((extent > (150, 180, 150)).all() and litres < 0.5)


def _format_alignment_warning(image: Image, atlas: Atlas, overall: float, signal: NDArray, request: ReadRequest) -> str:
    name = image.path.name
    if overall < MIN_ATLAS_COVERAGE:
        return f"Only {overall:.0%} of the {atlas.name} atlas has signal in {name}, {_LOW_COVERAGE} {_ADVICE}"
    if _is_native_atlas(image, atlas, request):
        return ""
    if _is_small_mni_atlas(atlas):  # a few subcortical regions have signal even in a misaligned scan
        brain = registry.load_default_atlas()
        assert brain.volume is not None and brain.affine is not None
        fraction = resample_labels(signal, image.affine, brain.volume.shape, brain.affine)[brain.volume > 0].mean()
        if fraction < MIN_ATLAS_COVERAGE:
            return f"Only {fraction:.0%} of the brain in MNI space has signal in {name}, {_LOW_COVERAGE} {_ADVICE}"
    if _NATIVE_SPACE.search(name):
        return f"By its name, {name} is in its native space, and the {atlas.name} atlas is not. {_ADVICE}"
    if not image.has_orientation:
        return f"The header of {name} has no left-right orientation, so the atlas may be mirrored. {_ADVICE}"
    return ""


def compute_region_means(images: Sequence[Image], atlas: Atlas, request: ReadRequest) -> Recording:
    assert atlas.volume is not None and atlas.affine is not None
    first = images[0]
    regions = [region for region in atlas.regions if region.id is not None]
    limits.check_scan_size(first.path, len(regions), sum(image.n_volumes for image in images))
    if math.prod(first.shape) > 2**21:
        next(first.iter_volumes())  # verify that the file holds a volume before allocating a large label grid
    labels = resample_labels(atlas.volume, atlas.affine, first.shape, first.affine)
    averager = RegionAverager(labels.ravel("F"))
    means, mean_image, signal = reduce_volumes(images, averager.voxels, averager, request.progress)
    ids, in_grid = averager.ids.tolist(), averager(signal.ravel("F")[averager.voxels], 1, 0)
    fractions, overall = _compute_coverage(atlas, first, dict(zip(ids, in_grid.tolist(), strict=True)))
    coverage = {region.name: fractions.get(region.id or 0, 0.0) for region in regions}
    rows = {id: row for row, id in enumerate(ids)}
    covered = [region for region in regions if coverage[region.name] >= MIN_REGION_COVERAGE]

    display = registry.to_display_atlas(atlas)
    if _NATIVE_SPACE.search(first.path.name) and _is_native_atlas(first, atlas, request):
        display = replace(atlas, volume=labels.astype(np.int32), affine=first.affine, background=mean_image)
    notes, step = describe_coverage(atlas, coverage)
    notes.insert(0, Note(f"{overall:.0%} of the {atlas.name} atlas has signal in this scan."))
    if absent := [region.name for region in atlas.regions if region.id is None]:
        notes.append(Note(f"Named, but not in the atlas' image: {format_list(absent, 10)}."))
    if unnamed := [region.id for region in atlas.regions if region.name == f"R{region.id}"]:
        notes.append(Note(f"No names were given for the atlas' values {format_list(unnamed, 10)}."))
    data = means[[rows[region.id] for region in covered]]
    fit = AtlasCoverage(mean_image, first.affine, coverage, overall)
    recording = Recording(data, covered, display, is_image=True, tr=first.tr, fit=fit, notes=notes, steps=[step])
    return replace(recording, alignment_warning=_format_alignment_warning(first, atlas, overall, signal, request))


def describe_coverage(atlas: Atlas, coverage: dict[str, float]) -> tuple[list[Note], Step]:
    """Return a warning about the regions below `MIN_REGION_COVERAGE`, if any, and the methods step."""
    dropped = [name for name, fraction in coverage.items() if fraction < MIN_REGION_COVERAGE]
    text = f"Dropped {format_count(len(dropped), 'region')} under half covered by signal: {format_list(dropped, 200)}."
    sentence = f"The signal was averaged in {len(coverage) - len(dropped)} regions of the {atlas.name} atlas"
    sentence += f", leaving out {len(dropped)} that were less than half covered." if dropped else "."
    return [Note(text, "warning")] if dropped else [], Step(sentence, (atlas.reference,) if atlas.reference else ())
