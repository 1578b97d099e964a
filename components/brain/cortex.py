"""The cortical surface (fsaverage5, from nilearn), and the region label of each vertex."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from boldtile.components.brain.grids import Grid

TO_MNI152 = np.array(
    [[0.9975, -0.0073, 0.0176, -0.0429], [0.0146, 1.0009, -0.0024, 1.5496], [-0.0130, -0.0093, 0.9971, 1.1840]]
)
"""FreeSurfer's published affine from the surface's space, MNI305."""
INFLATION = 0.45
"""Fraction of full inflation: it exposes the sulci but keeps the brain's shape."""
MAX_DISTANCE_MM = 6.0
DEPTHS = (0.0, 0.5, 1.0)
"""Depths at which the atlas is sampled, from the white matter (0) to the pial surface (1)."""


def locate_nilearn_file(name: str) -> Path:
    """Return the path of a nilearn data file without importing nilearn, which takes seconds."""
    return Path(str(distribution("nilearn").locate_file(f"nilearn/datasets/data/{name}")))


@dataclass(frozen=True)
class Hemisphere:
    side: int
    """-1 for the left, 1 for the right."""
    white: NDArray
    pial: NDArray
    vertices: NDArray
    """Vertices x 3, in mm: the partly inflated surface that is rendered."""
    faces: NDArray
    depth: NDArray
    """Sulcal depth of each vertex."""
    is_cortex: NDArray[np.bool_]
    smoother: sparse.csr_array
    """Averages each vertex with its neighbours."""


def _load_hemisphere(name: str, side: int) -> Hemisphere:
    import nibabel

    def read(part: str) -> list[NDArray]:
        return [array.data for array in nibabel.load(locate_nilearn_file(f"fsaverage5/{part}_{name}.gii.gz")).darrays]

    white, pial = (read(part)[0] @ TO_MNI152[:, :3].T + TO_MNI152[:, 3] for part in ("white", "pial"))
    inflated, faces = read("infl")
    fitted = pial.min(axis=0) + (inflated - inflated.min(axis=0)) * np.ptp(pial, axis=0) / np.ptp(inflated, axis=0)
    edges = sparse.csr_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())))
    adjacency = edges + 2 * sparse.eye_array(len(pial))
    smoother = sparse.csr_array(sparse.diags_array(1 / adjacency.sum(axis=1)) @ adjacency)
    vertices = smoother @ (pial + INFLATION * (fitted - pial))
    is_cortex = smoother @ (smoother @ (read("thick")[0] > 0.5)) > 0.5
    return Hemisphere(side, white, pial, vertices, faces, read("sulc")[0], is_cortex, smoother)


@cache
def load_hemispheres() -> tuple[Hemisphere, Hemisphere]:
    return _load_hemisphere("left", -1), _load_hemisphere("right", 1)


def _mask_cortical_voxels(surface: Hemisphere, points: NDArray, labels: NDArray, n_labels: int) -> NDArray[np.bool_]:
    """Mask the voxels of this hemisphere's cortical regions, excluding adjacent deep or contralateral regions."""
    sample = slice(None, None, max(len(points) // 100_000, 1))
    middle = KDTree((surface.white + surface.pial)[surface.is_cortex] / 2)
    close = np.isfinite(middle.query(points[sample], distance_upper_bound=4.0)[0])
    on_side = points[:, 0] * surface.side >= 0

    def count_labels(mask: NDArray) -> NDArray:
        return np.bincount(labels[sample][mask], minlength=n_labels + 1)

    side_counts, totals = count_labels(on_side[sample]), count_labels(np.ones(len(close), bool))
    is_cortical = (count_labels(close & on_side[sample]) >= 0.4 * side_counts) & (side_counts >= 0.25 * totals)
    return is_cortical[labels] & on_side


def label_vertices(surface: Hemisphere, grid: Grid, n_labels: int) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """Return each vertex' label (0 for none) and its margin over the second label (1 to 255), for smooth borders."""
    points, labels = grid.get_points()
    mask = _mask_cortical_voxels(surface, points, labels, n_labels)
    tree, voxel_labels = KDTree(points[mask], balanced_tree=False), np.append(labels[mask], 0)
    positions = np.stack([surface.white + depth * (surface.pial - surface.white) for depth in DEPTHS], axis=1)
    max_distance = max(MAX_DISTANCE_MM, grid.step.max())
    samples = voxel_labels[tree.query(positions, distance_upper_bound=max_distance)[1]] * surface.is_cortex[:, None]

    vertices = np.repeat(np.arange(len(samples)), len(DEPTHS))
    votes = sparse.csr_array((np.full(samples.size, 1 / len(DEPTHS)), (vertices, samples.ravel())))
    votes = surface.smoother @ (surface.smoother @ (surface.smoother @ votes))
    order = np.lexsort((-votes.data, np.repeat(np.arange(len(samples)), np.diff(votes.indptr))))
    first = votes.indptr[:-1]
    second = np.where(np.diff(votes.indptr) > 1, np.append(votes.data[order], 0)[first + 1], 0)
    margin = votes.data[order[first]] - second
    return votes.indices[order[first]].astype(np.uint16), np.clip(np.round(255 * margin), 1, 255).astype(np.uint8)
