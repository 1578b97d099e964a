"""Co-registered slices of a scan's mean image and its atlas, for visual inspection of their alignment."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Atlas
from boldtile.engine.io.recording import AtlasCoverage
from boldtile.engine.io.voxels import resample_labels
from boldtile.engine.storage import atomic_files

_PIXELS = 256
_CUTS = ((2, 0.25), (2, 0.45), (2, 0.65), (2, 0.82), (1, 0.45), (0, 0.62))
"""For each slice: the world axis normal to it, and its position as a fraction of the atlas' extent."""


@dataclass(frozen=True)
class Overlay:
    grey: NDArray[np.uint8]
    """Slices x rows x columns, with the subject's left on the left and anterior or superior at the top."""
    labels: NDArray[np.int32]
    cuts: list[str]
    """The position of each slice, such as `z = 12`."""
    regions: dict[str, int]
    coverage: dict[str, float]
    overall: float


def _compute_bounding_box(mask: NDArray[np.bool_], affine: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the corners of the bounding box of `mask`, in mm."""
    spans = [np.flatnonzero(mask.any(axis=other_axes))[[0, -1]] for other_axes in ((1, 2), (0, 2), (0, 1))]
    return np.array(list(itertools.product(*spans))) @ affine[:3, :3].T + affine[:3, 3]


def make_overlay(fit: AtlasCoverage, atlas: Atlas) -> Overlay:
    assert atlas.volume is not None and atlas.affine is not None
    atlas_box = _compute_bounding_box(atlas.volume > 0, atlas.affine)
    foreground = fit.mean >= fit.mean.mean(dtype=float).astype(np.float32)
    corners = np.vstack([atlas_box, _compute_bounding_box(foreground, fit.affine)])
    centre = (corners.min(axis=0) + corners.max(axis=0)) / 2
    step = max(1.08 * np.ptp(corners, axis=0).max(), 10) / _PIXELS
    white = np.percentile(fit.mean[fit.mean > 0], 99) if (fit.mean > 0).any() else 1
    grey = (np.clip(fit.mean / white, 0, 1) * 255).astype(np.uint8)
    slices, cuts = [], []
    for axis, fraction in _CUTS:
        horizontal, vertical = (other for other in range(3) if other != axis)
        target = np.zeros((4, 4))
        target[vertical, 0], target[horizontal, 1], target[axis, 2], target[3, 3] = -step, step, 1, 1
        target[:3, 3] = centre - (target[:3, 0] + target[:3, 1]) * _PIXELS / 2
        target[axis, 3] = round(atlas_box[:, axis].min() + fraction * np.ptp(atlas_box[:, axis]))
        grids = ((grey, fit.affine), (atlas.volume, atlas.affine))
        slices.append([resample_labels(grid, affine, (_PIXELS, _PIXELS, 1), target)[..., 0] for grid, affine in grids])
        cuts.append(f"{'xyz'[axis]} = {target[axis, 3]:.0f}")
    images, labels = zip(*slices, strict=True)
    ids = {region.name: region.id for region in atlas.regions if region.id is not None}
    return Overlay(np.array(images, np.uint8), np.array(labels, np.int32), cuts, ids, fit.coverage, fit.overall)


def save_overlay(path: Path, overlay: Overlay) -> None:
    header = {name: getattr(overlay, name) for name in ("cuts", "regions", "coverage", "overall")}
    atomic_files.write_arrays(path, header, {"grey": overlay.grey, "labels": overlay.labels})


def load_overlay(path: Path) -> Overlay:
    header, arrays = atomic_files.read_arrays(path)
    return Overlay(**arrays, **header)  # type: ignore[arg-type]
