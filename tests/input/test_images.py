import json

import nibabel
import numpy as np
import pytest
from nilearn.maskers import NiftiLabelsMasker

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.model import Atlas, Region
from boldtile.engine.io.overlay import make_overlay
from boldtile.engine.io.recording import AtlasCoverage
from tests.input.helpers import format_table, join_notes, read, write_mni_scan
from tests.support.samples import fill_regions, make_series, save_image

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

ATLAS_AFFINE = np.array([[2.0, 0, 0, -15], [0, 2, 0, -17], [0, 0, 2, -13], [0, 0, 0, 1]])
ROTATION = np.array([[0.98, -0.17, 0, 0], [0.17, 0.98, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
GRIDS = {
    "same": (ATLAS_AFFINE, (16, 18, 14)),
    "coarser": (np.array([[3.0, 0, 0, -18], [0, 3, 0, -18], [0, 0, 3.5, -14.5], [0, 0, 0, 1]]), (13, 13, 9)),
    "on voxel borders": (np.array([[3.0, 0, 0, -15], [0, 3, 0, -17], [0, 0, 3, -13], [0, 0, 0, 1]]), (11, 12, 9)),
    "flipped": (np.array([[-2.0, 0, 0, 15], [0, 2, 0, -17], [0, 0, 2, -13], [0, 0, 0, 1]]), (16, 18, 14)),
    "axes swapped": (np.array([[0, 0, 2.5, -16], [-2.5, 0, 0, 18], [0, 2.5, 0, -14], [0, 0, 0, 1]]), (15, 12, 14)),
    "oblique": (
        ROTATION @ np.array([[2.5, 0, 0, -20], [0, 2.5, 0, -21], [0, 0, 2.5, -15], [0, 0, 0, 1]]),
        (17, 18, 13),
    ),
}


@pytest.mark.parametrize("dtype", ["<f4", "<i2", ">i2"])
@pytest.mark.parametrize("grid", GRIDS)
def test_region_means_match_nilearn(grid, dtype, tmp_path, monkeypatch):
    for module in ("voxels", "region_means"):
        monkeypatch.setattr(f"boldtile.engine.io.{module}.CHUNK", 700)
    x, y, z = np.indices((14, 16, 12))
    atlas = save_image(
        tmp_path / "atlas.nii", np.pad(3 + x // 5 + 10 * (y // 6) + 50 * (z // 6), 1).astype("f4"), ATLAS_AFFINE
    )
    affine, shape = GRIDS[grid]
    values = np.random.default_rng(0).normal(900, 40, (*shape, 6))
    image = nibabel.Nifti1Image(values, affine, nibabel.Nifti1Header(endianness=dtype[0]), dtype=dtype)
    nibabel.save(image, path := tmp_path / "scan.nii.gz")
    assert (nibabel.load(path).dataobj.slope != 1) == ("i" in dtype)
    expected = NiftiLabelsMasker(atlas, standardize=None, reports=False).fit_transform(path)
    np.testing.assert_allclose(read(path, atlas=atlas).data, expected.T, rtol=1e-5)


def make_slab_labels(*ids):
    return np.repeat(ids, 4)[:, None, None] * np.ones((1, 4, 4), np.float32)


@pytest.mark.parametrize("cause", ["a coarser scan", "a mask"])
def test_dropped_region_is_reported_and_the_others_keep_their_names(cause, tmp_path, write_file):
    labels, data = make_slab_labels(1, 3), make_series(3, 10)
    labels[3, 1, 1] = 2
    write_file("atlas.tsv", format_table(["index", "name"], [[1, "A"], [2, "B"], [3, "C"]]))
    atlas, values = save_image(tmp_path / "atlas.nii", labels), fill_regions(labels, data)
    if cause == "a mask":
        path = save_image(tmp_path / "scan.nii", values * (labels != 2)[..., None])
    else:
        path = save_image(tmp_path / "scan.nii", values[::2], np.diag([6.0, 3, 3, 1]))
    scan = read(path, atlas=atlas, assume_mni=True)
    assert scan.names == ["A", "C"]
    np.testing.assert_array_equal(scan.data, data[[0, 2]])
    assert "under half covered by signal: B" in join_notes(scan, "warning")


@pytest.mark.parametrize(
    ("ids", "listed"), [((3, 4, 5), (1, 2, 3, 4, 5)), ((2, 41, 1001, 2035), (1001, 7, 2035, 2, 41))]
)
def test_regions_are_named_by_id_and_not_by_position(ids, listed, tmp_path, write_file):
    data, names = (
        make_series(len(ids), 10),
        write_file("names.tsv", format_table(["index", "name"], ([id, f"Area{id}"] for id in listed))),
    )
    path = save_image(tmp_path / "scan.nii", fill_regions(make_slab_labels(*ids), data, ids))
    scan = read(path, atlas=save_image(tmp_path / "atlas.nii", make_slab_labels(*ids)), labels=names)
    assert [(region.name, region.id) for region in scan.regions] == [(f"Area{id}", id) for id in ids]
    np.testing.assert_array_equal(scan.data, data)
    assert f"not in the atlas' image: Area{min(set(listed) - set(ids))}" in join_notes(scan)


def test_default_atlas_names_series_and_drops_regions_without_signal(tmp_path):
    expected = write_mni_scan(path := tmp_path / "scan.nii", keep=lambda labels: labels * (labels > 2))
    scan = read(path)
    assert "Precentral_L, Precentral_R" in join_notes(scan, "warning")
    assert len(scan.regions) > 105
    assert all(region.title and region.group for region in scan.regions)
    for name, row in zip(scan.names, scan.data, strict=True):
        assert np.corrcoef(row, expected[name])[0, 1] > 0.99


@pytest.mark.parametrize(
    ("name", "shift", "cause"), [("scan", 45, "75% is needed"), ("s_space-T1w_bold", 0, "By its name")]
)
def test_misaligned_scan_requires_confirmation(name, shift, cause, tmp_path):
    write_mni_scan(path := tmp_path / f"{name}.nii", shift_mm=shift)
    with pytest.raises(AmbiguousInputError, match=f"{cause}.*native space.*--atlas ica.*--assume-mni"):
        read(path)
    assert "You confirmed" in join_notes(read(path, assume_mni=True), "warning")


def test_3d_image_is_rejected(tmp_path):
    with pytest.raises(InputError, match="is a 3D image"):
        read(save_image(tmp_path / "anatomy.nii", make_slab_labels(1, 2)))


@pytest.mark.parametrize(("header", "warns"), [(1, True), (0, False), (2000, False), (2, False)])
def test_sidecar_tr_overrides_header_tr(header, warns, tmp_path, write_file):
    atlas = save_image(tmp_path / "atlas.nii", make_slab_labels(1, 2))
    path = save_image(tmp_path / "scan.nii", fill_regions(make_slab_labels(1, 2), make_series(2, 50)), tr=header)
    if not header:
        with pytest.raises(AmbiguousInputError, match="needs the TR"):
            read(path, atlas=atlas, low_pass=0.1)
    write_file("scan.json", json.dumps({"RepetitionTime": 2}))
    scan = read(path, atlas=atlas)
    assert scan.tr == 2
    assert "The TR is 2 s, from the sidecar" in join_notes(scan)
    assert ("header says 1 s" in join_notes(scan, "warning")) == warns


@pytest.mark.parametrize("method", ["ward", "ica"])
def test_decomposition_recovers_planted_sources(method, tmp_path):
    rng, labels = np.random.default_rng(0), np.zeros((20, 20, 12), int)
    for id, (x, y) in enumerate([(2, 2), (2, 13), (13, 8)], 1):
        labels[x : x + 5, y : y + 5, 3:9] = id
    sources = 10 * rng.standard_normal((3, 60))
    path = save_image(tmp_path / "scan.nii", fill_regions(labels, sources) + rng.normal(500, 2, (*labels.shape, 60)))
    scan = read(path, atlas=method, components=3 if method == "ica" else 8)
    assert scan.atlas.background.shape == labels.shape
    for id, source in enumerate(sources, 1):
        correlations = np.corrcoef(source, scan.data)[0, 1:]
        assert correlations.max() > 0.95
        assert (scan.atlas.volume[labels == id] == scan.regions[correlations.argmax()].id).mean() > 0.8


@pytest.mark.parametrize("flip", [1, -1])
def test_overlay_orientation_is_independent_of_storage_order(flip):
    volume = np.ones((20, 20, 20), np.int32)
    volume[10:] = 2
    affine = np.array([[4.0, 0, 0, -38], [0, 4, 0, -38], [0, 0, 4, -38], [0, 0, 0, 1]])
    atlas = Atlas("halves", (Region("left", 1), Region("right", 2)), volume, affine)
    mean = np.where(volume == 1, 100, 50).astype(np.float32)[::flip]
    overlay = make_overlay(AtlasCoverage(mean, np.diag([flip, 1, 1, 1]) @ affine, {}, 1), atlas)
    middle = overlay.labels.shape[1] // 2
    for cut in (0, 4):
        assert overlay.labels[cut, middle, [middle - 40, middle + 40]].tolist() == [1, 2]
        assert overlay.grey[cut, middle, [middle - 40, middle + 40]].tolist() == [255, 127]
