import struct
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.io.formats import list_formats, require_format
from tests.input.helpers import join_notes, read
from tests.support import samples
from tests.support.harness import ROOT

DATA = samples.make_series(6, 24)
WITHOUT_NAMES = {"1d", "netts", "npy", "mat-v5", "mat-v7.3"}
WITH_TR = {"nii", "nii.gz", "nifti-2", "hdr-img", "afni", "dtseries", "ptseries", "gifti"}


@pytest.mark.parametrize("format", samples.WRITERS)
def test_every_format_gives_the_same_series(format, tmp_path):
    scan = samples.write_sample(format, tmp_path, DATA).load()
    np.testing.assert_array_equal(scan.data, DATA)
    assert scan.tr == (2 if format in WITH_TR else None)
    expected = [f"R{i}" for i in range(1, 7)] if format in WITHOUT_NAMES else samples.make_region_names(6)
    if format == "gifti":
        expected = [f"{name}_{side}" for name, side in zip(expected, "LLLRRR", strict=True)]
    assert scan.names == expected
    assert not join_notes(scan, "warning")


def test_every_format_has_a_sample(tmp_path):
    written = (samples.write_sample(format, tmp_path, DATA).paths[0] for format in samples.WRITERS if format != "zip")
    assert set(map(require_format, written)) == set(list_formats())


@pytest.mark.parametrize("format", sorted(set(samples.WRITERS) - {"netts"}))
def test_truncated_file_is_rejected(format, tmp_path):
    sample = samples.write_sample(format, tmp_path, DATA)
    path, *_ = *tmp_path.glob("*.img"), *tmp_path.glob("*.BRIK"), sample.paths[-1]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 - 17])
    with pytest.raises(InputError, match="cut short"):
        sample.load()


@pytest.mark.parametrize("format", ["hdr-img", "afni"])
def test_header_data_pair_is_read_from_either_file_and_needs_both(format, tmp_path):
    sample = samples.write_sample(format, tmp_path, DATA)
    [data_path] = [*tmp_path.glob("*.img"), *tmp_path.glob("*.BRIK")]
    np.testing.assert_array_equal(read(data_path, **sample.options).data, DATA)
    data_path.unlink()
    with pytest.raises(InputError, match="is missing"):
        sample.load()


def test_3d_files_are_ordered_by_number_and_a_gap_is_reported(tmp_path):
    sample = samples.write_sample("3d-files", tmp_path, DATA)
    np.testing.assert_array_equal(read(*sorted(sample.paths), **sample.options).data, DATA)
    del sample.paths[10]
    assert "jump at vol11.nii" in join_notes(sample.load(), "warning")


def test_the_names_of_spms_dicom_import_make_one_run(tmp_path):
    sample = samples.write_sample("3d-files", tmp_path, DATA)
    paths = [path.rename(tmp_path / f"fMQ01-0005-{t:05}-{t:06}-01.nii") for t, path in enumerate(sample.paths, 1)]
    np.testing.assert_array_equal(read(*paths[::-1], **sample.options).data, DATA)


def test_several_candidate_variables_are_ambiguous(tmp_path):
    savemat(path := tmp_path / "workspace.mat", {"raw": DATA, "tidy": DATA / 2, "tr": 2})
    with pytest.raises(AmbiguousInputError) as raised:
        read(path)
    assert (raised.value.option, set(raised.value.choices)) == ("variable", {"raw", "tidy"})
    np.testing.assert_array_equal(read(path, variable="tidy", layout="regions-in-rows").data, DATA / 2)


def test_matlab_element_of_unknown_type_is_rejected(tmp_path):
    [path] = samples.write_sample("mat-conn", tmp_path, DATA).paths
    path.write_bytes(path.read_bytes().replace(struct.pack("<II", 9, 8 * 24), struct.pack("<II", 9999, 8 * 24)))
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_one_numeric_sheet_is_selected_and_two_are_ambiguous(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Read me first"])
    for k, title in enumerate(("rest", "task")):
        sheet = book.create_sheet(title)
        for row in (["Signals"], [], samples.make_region_names(6), *(DATA.T + k).tolist()):
            sheet.append(row)
        book.save(path)
        if not k:
            np.testing.assert_array_equal(read(path).data, DATA)
    with pytest.raises(AmbiguousInputError, match="rest, task"):
        read(path)
    np.testing.assert_array_equal(read(path, variable="task").data, DATA + 1)


def test_a_pickle_is_never_loaded(tmp_path):
    class SideEffect:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    np.save(path := tmp_path / "objects.npy", np.array([[SideEffect()] * 3] * 3))
    with pytest.raises(InputError):
        read(path, layout="regions-in-rows")
    assert not (tmp_path / "touched").exists()


def test_vertices_are_matched_by_index_without_the_medial_wall(tmp_path):
    labels, vertices = np.array([0, 1, 1, 1, 0, 2, 2, 3, 3, 3]), [1, 2, 3, 5, 6, 7, 8, 9]
    atlas = samples.save_dlabel(tmp_path / "a.dlabel.nii", labels, {1: "A", 2: "B", 3: "C"})
    path = samples.save_dtseries(tmp_path / "s.dtseries.nii", DATA[labels[vertices] - 1], vertices, 10)
    scan = read(path, atlas=atlas)
    assert scan.names == ["A", "B", "C"]
    np.testing.assert_array_equal(scan.data, DATA[:3])
    samples.save_dtseries(path, DATA[labels[vertices] - 1], range(8), 8)
    with pytest.raises(InputError, match=r"have 8 vertices .* have 10"):
        read(path, atlas=atlas)


def test_parcels_out_of_order_keep_their_names_and_a_blank_one_is_reported(tmp_path):
    means = np.array([[3.0], [1], [np.nan], [2]]) + np.tile([-1, 1], 5)
    scan = read(samples.save_ptseries(tmp_path / "s.ptseries.nii", means, ["P3", "P1", "P4", "P2"]))
    assert dict(zip(scan.names, scan.data.mean(axis=1), strict=True)) == {"P1": 1, "P2": 2, "P3": 3}
    assert "missing values: P4" in join_notes(scan, "warning")


def test_a_table_needs_no_heavy_library(tmp_path):
    [path] = samples.write_sample("csv", tmp_path, DATA).paths
    code = "import sys, pathlib, boldtile.engine.workspace.library, boldtile.engine.io.loading as io"
    code += "; io.read_scan([pathlib.Path(sys.argv[1])]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, path], cwd=ROOT, capture_output=True, text=True, check=True)
    assert not {"nibabel", "nilearn", "pandas", "sklearn", "h5py", "openpyxl"} & set(loaded.stdout.split())
