"""Read public files written by third-party tools."""

import csv
import shutil

import numpy as np
import pytest
from nilearn import signal
from nilearn.interfaces.fmriprep import load_confounds_strategy

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.io.atlases.labels import read_labels
from boldtile.engine.io.atlases.surfaces import CiftiFile, load_gifti, read_parcellation
from boldtile.engine.io.confounds import read_confounds
from boldtile.engine.io.discovery.associated_files import read_sidecar_tr
from boldtile.engine.io.events import read_events
from boldtile.engine.io.voxels import open_image
from tests.input.helpers import format_table, join_notes, read
from tests.support.inputs import SHARED
from tests.support.samples import make_region_names, make_series

pytestmark = [
    pytest.mark.usefixtures("shared"),
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning"),
]

DATA = SHARED / "data"
LISTING = DATA / "formats/expected.tsv"
ROWS = list(csv.DictReader(LISTING.read_text().splitlines(), delimiter="\t")) if LISTING.exists() else []
NATIVE = DATA / "scans/facerep/sub-01_task-facerep_space-native_bold.nii.gz"
MNI_ATLASES = ["aal", "aal3", *sorted(DATA.glob("atlases/*/*.nii.gz"))]
REJECTED = {
    "fslmeants_one_region.txt": "one series of 405",
    "pymvpa_v73.mat": "no matrix of time series",
    "Conte69.MyelinAndCorrThickness.32k_fs_LR.ptseries.nii": "too few volumes",
    "Conte69.MyelinAndCorrThickness.32k_fs_LR.dtseries.nii": "too few volumes",
    "example_nifti2.nii.gz": "too few volumes",
    "sM03953_0005_0006.hdr": "3D image",
}


def select_cases(*kinds):
    selected = [row for row in ROWS if row["kind"] in kinds]
    return pytest.mark.parametrize("row", selected, ids=[row["file"].split("/")[-1] for row in selected])


def get_path(row):
    return DATA / "formats" / row["file"]


def approximate_first_value(row):
    return pytest.approx(float(row["first_value"]), rel=1e-5, abs=1e-6)


@select_cases("timeseries", "not_fmri", "cifti_ptseries")
def test_time_series(row):
    path = get_path(row)
    if path.name in REJECTED:
        with pytest.raises(InputError, match=REJECTED[path.name]):
            read(path)
        return
    try:
        scan = read(path)
    except AmbiguousInputError as error:
        [layout] = (key for key, label in error.choices.items() if label.startswith(f"{row['n_regions']} regions"))
        scan = read(path, layout=layout)
    expected_note = {"xcpd.tsv": "Dropped 3 regions", "nitime_fmri_timeseries.csv": "WM, Vent, Brain"}.get(
        path.name, ""
    )
    assert expected_note in join_notes(scan)
    assert scan.data.shape == (int(row["n_regions"]) - 3 * bool(expected_note), int(row["n_volumes"]))
    assert "WM" in expected_note or scan.data[0, 0] == approximate_first_value(row)
    assert scan.tr == (float(row["TR"]) if "cifti" in row["kind"] else None)


@select_cases("volume_4d", "volume_3d")
def test_volumes(row):
    image = open_image(path := get_path(row))
    values, slope, intercept, _ = next(image.iter_volumes())
    assert (image.n_volumes, values[0] * slope + intercept) == (int(row["n_volumes"]), approximate_first_value(row))
    assert image.tr == {"n/a": None, "2000": 2}.get(row["TR"], row["TR"] != "n/a" and float(row["TR"]))
    with pytest.raises(InputError, match=REJECTED.get(path.name, "native space")):
        read(path)
    if image.n_volumes == 3:
        with pytest.raises(InputError, match="finding regions in it takes 10"):
            read(path, atlas="ward")
    elif path.name not in REJECTED:
        assert read(path, atlas="ward", components=5).data.shape == (5, image.n_volumes)


@select_cases("cifti_dtseries", "cifti_dlabel")
def test_dense_cifti(row):
    file = CiftiFile(path := get_path(row))
    assert (file.n_rows, file.n_maps) == (int(row["n_regions"]), int(row["n_volumes"]))
    assert next(file.iter_blocks())[0, 0] == approximate_first_value(row)
    if "dlabel" in row["kind"]:
        assert f"{len(read_parcellation(path).regions)} parcels" in row["note"] or "Conte69" in path.name
    with pytest.raises(InputError, match=REJECTED.get(path.name, "is an atlas|Provide a .dlabel")):
        read(path)


def test_a_dtseries_averages_to_its_ptseries():
    directory = DATA / "formats/rewritten"
    dense = read(directory / "lemon_lh40.dtseries.nii", atlas=directory / "lemon_lh40.dlabel.nii")
    assert dense.tr == 1.4
    np.testing.assert_allclose(dense.data, read(directory / "lemon_schaefer400.ptseries.nii").data[:40], atol=1e-4)


@select_cases("gifti_func")
def test_gifti(row):
    arrays = load_gifti(get_path(row)).darrays
    assert (len(arrays[0].data), len(arrays)) == (int(row["n_regions"]), int(row["n_volumes"]))
    assert arrays[0].data.flat[0] == approximate_first_value(row)
    with pytest.raises(AmbiguousInputError, match=r"Provide a \.label\.gii"):
        read(get_path(row))


@select_cases("confounds", "events", "sidecar", "labels")
def test_associated_files(row):
    path = get_path(row)
    if row["kind"] == "confounds":
        confounds = read_confounds(path)
        assert (len(confounds.columns), len(confounds)) == (int(row["n_regions"]), int(row["n_volumes"]))
        assert next(iter(confounds.columns.values()))[0] == approximate_first_value(row)
        assert 0 < confounds.compute_displacement().mean() < 5
    elif row["kind"] == "events":
        events = read_events(path)
        assert events[0].onset == approximate_first_value(row) and f"{len(events)} events" in row["note"]
    elif row["kind"] == "labels":
        labels = read_labels(path)
        assert (len(labels), labels[0].name) == (int(row["n_regions"]), row["first_value"])
    else:
        assert read_sidecar_tr(path) == float(row["TR"])
    with pytest.raises(InputError, match=r"not regions|has no series|orientation .* is ambiguous|in no format"):
        read(path)


@pytest.mark.parametrize("atlas", MNI_ATLASES, ids=lambda atlas: str(atlas)[-40:])
def test_native_scan_is_rejected_with_every_mni_atlas(atlas):
    with pytest.raises(AmbiguousInputError, match=r"has signal.*native space.*--atlas ica or --atlas ward"):
        read(NATIVE, atlas=atlas)


@pytest.mark.parametrize(("method", "regions"), [("ward", 100), ("ica", 20)])
def test_native_scan_can_be_decomposed(method, regions):
    scan = read(NATIVE, atlas=method)
    assert scan.data.shape == (regions, 60) and scan.atlas.background is not None


def test_facerep_passes_and_matches_the_published_parcel_means():
    atlas = DATA / "atlases/schaefer/Schaefer2018_100Parcels_7Networks"
    path = NATIVE.with_name(NATIVE.name.replace("native", "MNI"))
    assert "Cerebelum_9_L" in join_notes(read(path), "warning")
    scan = read(path, atlas=f"{atlas}_order_FSLMNI152_2mm.nii.gz", labels=f"{atlas}_dseg.tsv")
    expected = read(NATIVE.with_name("sub-01_task-facerep_seg-Schaefer100_timeseries.tsv"))
    assert len(scan.names) > 90
    np.testing.assert_allclose(scan.data, expected.data[[expected.names.index(name) for name in scan.names]], rtol=1e-4)


def test_auditory_regions_correlate_best_with_the_listening_task():
    scan = read(DATA / "scans/moae/sub-01_task-auditory_space-MNI_bold.nii.gz", clean="standard", high_pass=0.004)
    seconds = np.arange(0, scan.n_volumes * scan.tr, 0.5)
    blocks = sum((event.onset <= seconds) & (seconds < event.onset + event.duration) for event in scan.events)
    expected = np.interp(np.arange(scan.n_volumes) * scan.tr, seconds + 5, blocks)
    best = [scan.regions[row] for row in np.argsort(-np.corrcoef(expected, scan.data)[0, 1:])[:2]]
    assert {region.name for region in best} == {"Temporal_Sup_L", "Temporal_Sup_R"}
    for region in best:
        x, y, z = (
            np.argwhere(scan.atlas.volume == region.id).mean(axis=0) @ scan.atlas.affine[:3, :3].T
            + scan.atlas.affine[:3, 3]
        )
        assert "auditory" in region.title
        assert np.linalg.norm([x - {"L": -55, "R": 55}[region.hemisphere], y + 21, z - 7]) < 8


@pytest.mark.parametrize("strategy", ["simple", "scrubbing", "compcor"])
def test_fmriprep_strategies_match_nilearn(strategy, tmp_path, write_file):
    source = DATA / "formats/real/test-v21_desc-confounds_timeseries"
    header, *lines = source.with_suffix(".tsv").read_text().splitlines()
    values = np.genfromtxt(lines, delimiter="\t")
    values = np.vstack([values, *[values[2:]] * 5])
    varied = np.array([not ("outlier" in name or "dvars" in name or "displacement" in name) for name in header.split()])
    values *= 1 + 0.3 * varied * np.random.default_rng(0).standard_normal(values.shape)
    for name, baseline in (("framewise_displacement", 0.1), ("std_dvars", 1)):
        values[1:, header.split().index(name)] = baseline * (1 + 9 * np.isin(np.arange(1, len(values)), [40, 43, 99]))
    write_file("sub-1_desc-confounds_timeseries.tsv", format_table(header.split(), values))
    shutil.copy(source.with_suffix(".json"), tmp_path / "sub-1_desc-confounds_timeseries.json")
    data = make_series(5, len(values))
    scan = read(
        write_file("sub-1_timeseries.tsv", format_table(make_region_names(5), data.T)),
        regress=strategy,
        clean="standard",
    )
    confounds, sample_mask = load_confounds_strategy(str(write_file("sub-1_desc-preproc_bold.nii.gz", "")), strategy)
    expected = signal.clean(
        data.T, confounds=confounds, sample_mask=sample_mask, standardize="zscore_sample", filter=False
    )
    np.testing.assert_allclose(scan.data[:, ~scan.censored], expected.T, atol=1e-5)
