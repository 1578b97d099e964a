"""Volumes on RAS grids (x to the subject's right, y anterior, z superior), whatever their stored orientation."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

MAX_SIDE = 200
"""Voxels per axis. Finer grids are downsampled: a screen resolves no more."""
MARGIN = 3
SPHERE_MM = 6.0


@dataclass(frozen=True)
class Grid:
    values: NDArray
    origin: NDArray[np.float64]
    """The centre of the first voxel, in mm."""
    step: NDArray[np.float64]

    def get_points(self) -> tuple[NDArray[np.float64], NDArray]:
        """Return the coordinates in mm, and the value, of every nonzero voxel."""
        voxels = np.nonzero(self.values)
        return self.origin + self.step * np.transpose(voxels), self.values[voxels]


def resample_to_ras(volume: NDArray, affine: NDArray, order: int = 0) -> Grid:
    """Crop `volume` to its nonzero part plus a margin, in RAS. A flipped or transposed grid keeps its voxels."""
    box = (ndimage.find_objects((volume != 0).view(np.uint8)) or [(slice(0, 1),) * 3])[0]
    corners = np.array(list(product(*((span.start, span.stop - 1) for span in box)))) @ affine[:3, :3].T + affine[:3, 3]
    low, extent = corners.min(axis=0), np.ptp(corners, axis=0)
    voxel = np.linalg.norm(affine[:3, :3], axis=0)
    step = np.maximum(voxel[abs(affine[:3, :3] / voxel).argmax(axis=1)], extent.max() / MAX_SIDE)
    origin, shape = low - MARGIN * step, np.round(extent / step).astype(int) + 1 + 2 * MARGIN
    to_mm = np.eye(4)
    to_mm[:3] = np.column_stack([np.diag(step), origin])
    to_voxels = np.linalg.solve(affine, to_mm)
    values = ndimage.affine_transform(volume, to_voxels, output_shape=tuple(shape), order=order, mode="grid-constant")
    return Grid(values, origin, step)


def relabel(grid: Grid, ids: list[int]) -> Grid:
    """Replace the ascending `ids` by 1, 2, ..., and any other value by 0."""
    known = np.array(ids)
    index = np.searchsorted(known, grid.values).clip(max=len(ids) - 1)
    return Grid(np.where(known[index] == grid.values, index + 1, 0).astype(np.uint16), grid.origin, grid.step)


def make_spheres(centres: NDArray) -> Grid:
    """Label a sphere around each centre (mm), from 1. Overlapping voxels go to the nearest centre."""
    step = np.full(3, max(1.5, (np.ptp(centres, axis=0).max() + 4 * SPHERE_MM) / MAX_SIDE))
    origin = centres.min(axis=0) - 2 * SPHERE_MM
    shape = np.ceil((np.ptp(centres, axis=0) + 4 * SPHERE_MM) / step).astype(int) + 1
    voxels = origin + step * np.indices(tuple(shape)).reshape(3, -1).T
    distance, nearest = KDTree(centres).query(voxels, distance_upper_bound=SPHERE_MM)
    return Grid(np.where(np.isfinite(distance), nearest + 1, 0).astype(np.uint16).reshape(shape), origin, step)


def quantise(grid: Grid) -> Grid:
    """Convert to bytes: 0 outside the head and 64 grey levels inside, which compress far better than 255."""
    values = np.nan_to_num(grid.values)
    white_level = np.percentile(values[values > 0], 99) if (values > 0).any() else 1.0
    components = ndimage.label(values > 0.2 * white_level)[0]
    inside = ndimage.binary_fill_holes(components == np.bincount(components.ravel(), components.ravel() > 0).argmax())
    levels = 3 + 4 * np.round(63 * np.clip(values / white_level, 0, 1))
    return Grid(np.where(inside, levels, 0).astype(np.uint8), grid.origin, grid.step)


def compute_relief(image: Grid, axis: int, from_high: bool) -> NDArray[np.uint8]:
    """Project the sulci along `axis`: the image's mean just below its surface, and 0 outside it."""
    values = np.moveaxis(image.values, axis, 0)[:: -1 if from_high else 1]
    depths = np.round(np.arange(3, 10) / image.step[axis]).astype(int)
    layers = np.minimum((values > 0).argmax(axis=0) + depths[:, None, None], len(values) - 1)
    samples = np.take_along_axis(values, layers, axis=0)
    mean = samples.sum(axis=0) / np.maximum((samples > 0).sum(axis=0), 1)
    return np.where(values.any(axis=0), np.where(mean > 0, mean, 160), 0).astype(np.uint8)
