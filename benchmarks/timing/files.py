"""Benchmark inputs in two sizes."""

from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
from isal import igzip

from boldtile.engine.io.atlases.registry import load_default_atlas
from boldtile.engine.storage import atomic_files
from tests.support.inputs import make_planted_series, write_table

SEED = 4711


@dataclass(frozen=True)
class InputSize:
    table: tuple[int, int]
    image: tuple[int, int]
    """Voxel size in millimetres, and number of volumes."""
    scans: int
    """Number of 100 x 150 scans for `compare`."""
    subjects: int
    """Number of subjects, each with one 100 x 150 scan, for `group` and `cohort`."""


SIZES = {"small": InputSize((100, 150), (3, 60), 3, 20), "large": InputSize((500, 1200), (2, 600), 140, 400)}
"""`large` is ten times the typical size: a 200 x 300 table, 200 volumes at 3 mm, 14 scans and 40 subjects."""


def write_image(path: Path, millimetres: int, volumes: int, seed: int = SEED) -> Path:
    """Write an MNI image: a `make_planted_series` row per region of the default atlas, plus noise per voxel."""
    atlas, rng = load_default_atlas(), np.random.default_rng(seed)
    assert atlas.volume is not None and atlas.affine is not None
    step = max(1, round(millimetres / abs(atlas.affine[0, 0])))
    labels = np.asfortranarray(atlas.volume[::step, ::step, ::step])
    levels = np.zeros((volumes, labels.max() + 1), np.int16)
    series = make_planted_series(seed, len(atlas.regions), volumes)
    levels[:, [region.id or 0 for region in atlas.regions]] = 1000 + 20 * series.T
    values, inside = np.zeros((*labels.shape, volumes), np.int16, order="F"), labels > 0
    for t in range(volumes):
        values[..., t][inside] = levels[t][labels[inside]] + rng.integers(-20, 21, inside.sum())
    image = nibabel.Nifti1Image(values, atlas.affine @ np.diag([step, step, step, 1]))
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = 2
    path.write_bytes(igzip.compress(image.to_bytes(), 1))
    return path


def write_subjects(directory: Path, count: int, regions: int = 100, volumes: int = 150) -> Path:
    """Write `count` scans to `directory`, and DIRECTORY.tsv with a `group` and a `score` for each."""
    directory.mkdir()
    rng, ids = np.random.default_rng(SEED), [f"sub-{index:03}" for index in range(count)]
    for index, id in enumerate(ids):
        write_table(directory / f"{id}.tsv", SEED + index, regions, volumes)
    rows = [[id, ("control", "patient")[index % 2], rng.normal()] for index, id in enumerate(ids)]
    directory.with_suffix(".tsv").write_bytes(atomic_files.to_tsv(["participant_id", "group", "score"], rows))
    return directory


def write_inputs(directory: Path, size: InputSize) -> None:
    write_table(directory / "table.tsv", SEED, *size.table)
    write_image(directory / "bold.nii.gz", *size.image)
    write_subjects(directory / "scans", size.scans)
    write_subjects(directory / "subjects", size.subjects)
