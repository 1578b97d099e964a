import inspect
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest
import requests
from nilearn import datasets

from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.io.atlases.downloads import DOWNLOADABLE_ATLASES
from boldtile.engine.io.atlases.labels import is_label_table, read_labels
from boldtile.engine.io.atlases.registry import find_atlas, to_display_atlas
from tests.input.helpers import format_table, join_notes, read, write_mni_scan
from tests.support.samples import fill_regions, make_series, save_image

XML = "<atlas><header><type>{}</type></header><data>"
XML += '<label index="{}">Left_A</label><label index="{}">Right_B</label></data></atlas>'
LABEL_FILES = {
    "dseg.tsv": "index\tname\tcolor\n2\tLeft_A\t#ff0000\n7\tRight_B\t#00ff00\n",
    "excel.csv": "\ufeffMy atlas;\r\n\r\nName;Index\r\nLeft_A;2\r\n;\r\nRight_B;7\r\n",
    "freesurfer.txt": "#No. Label Name: R G B A\n0 Unknown 0 0 0 0\n\n2   Left_A   245 245 245 0\n7 Right_B 20 1 3 0\n",
    "mricron.txt": "2 Left_A 2001\r\n7 Right_B 2002\r\n",
    "spm.txt": "FAG\tLeft_A\t2\nFAD\tRight_B\t7\n",
    "workbench.txt": "Left_A\n2 10 20 30 255\nRight_B\n7 1 2 3 255\n",
    "fsl_labels.xml": XML.format("Label", 2, 7),
    "fsl_maps.xml": XML.format("Probabilistic", 1, 6),
}


@pytest.mark.parametrize("name", LABEL_FILES)
def test_every_label_file_format_is_parsed(name, write_file):
    path = write_file(name, LABEL_FILES[name])
    named = [(region.id, region.name, region.hemisphere) for region in read_labels(path) if region.id]
    assert named == [(2, "Left_A", "L"), (7, "Right_B", "R")]
    assert is_label_table(path)


def test_labels_of_another_atlas_are_rejected(tmp_path, write_file):
    atlas = save_image(tmp_path / "a.nii", np.arange(100, 127, dtype=np.int16).reshape(3, 3, 3))
    with pytest.raises(InputError, match="does not belong to this atlas"):
        find_atlas(str(atlas), write_file("n.tsv", LABEL_FILES["dseg.tsv"]))


def test_non_integer_image_is_rejected_as_atlas(tmp_path):
    with pytest.raises(InputError, match="not a label image"):
        find_atlas(str(save_image(tmp_path / "t1.nii", np.random.default_rng(0).random((4, 4, 4)))))


def test_coordinates_become_spheres_in_the_correct_hemisphere(tmp_path, write_file):
    expected = write_mni_scan(path := tmp_path / "scan.nii")
    points = write_file(
        "points.csv", format_table(["Name", "X", "Y", "Z"], [["left", -24, 4, 2], ["right", 28, 4, 2]], ";")
    )
    scan = read(path, atlas=points)
    for row, name in zip(scan.data, ("Putamen_L", "Putamen_R"), strict=True):
        assert np.corrcoef(row, expected[name])[0, 1] > 0.7


def test_misalignment_is_detected_with_a_small_subcortical_atlas(tmp_path, write_file):
    write_mni_scan(path := tmp_path / "scan.nii", shift_mm=45)
    with pytest.raises(AmbiguousInputError, match="of the brain in MNI space has signal"):
        read(path, atlas=write_file("points.csv", "name,x,y,z\nleft,-24,4,47\nright,28,4,47\n"))


def test_table_is_matched_to_atlas_by_header_ids(tmp_path, write_file):
    atlas = save_image(tmp_path / "a.nii", np.repeat([2, 7, 9], 9).reshape(3, 3, 3).astype(np.int16))
    scan = read(
        write_file("s.1D", format_table(["#7", "#2"], make_series(2, 9).T)),
        atlas=atlas,
        labels=write_file("n.tsv", LABEL_FILES["dseg.tsv"]),
    )
    assert scan.names == ["Right_B", "Left_A"]
    assert "by their numbers" in join_notes(scan)


def test_custom_atlas_is_not_downsampled(tmp_path):
    labels = np.repeat([1, 2], 256).reshape(8, 8, 8).astype(np.uint8)
    np.testing.assert_array_equal(
        to_display_atlas(find_atlas(str(save_image(tmp_path / "a.nii", labels, np.eye(4))))).volume, labels
    )


@pytest.mark.parametrize("key", DOWNLOADABLE_ATLASES)
def test_fetch_arguments_match_nilearn_signatures(key, monkeypatch, tmp_path):
    name = f"fetch_atlas_{DOWNLOADABLE_ATLASES[key].fetcher}"
    signature, labels = inspect.signature(getattr(datasets, name)), np.repeat([1, 2], 32).reshape(4, 4, 4)

    def fetch_stub(**arguments):
        signature.bind(**arguments)
        lut = {"index": [0, 1, 2], "name": ["Background", "7Networks_LH_Vis_1", "7Networks_RH_Default_PFC_2"]}
        return SimpleNamespace(maps=nibabel.Nifti1Image(labels.astype("f4"), np.diag([3.0, 3, 3, 1])), lut=lut)

    monkeypatch.setattr(datasets, name, fetch_stub)
    scan = read(save_image(tmp_path / "scan.nii", fill_regions(labels, make_series(2, 9))), atlas=key)
    assert [(region.group, region.hemisphere) for region in scan.regions] == [
        ("Visual network", "L"),
        ("Default network", "R"),
    ]
    assert DOWNLOADABLE_ATLASES[key].reference in scan.steps[0].references


def test_nilearn_schaefer_fetcher_maps_ids_to_names(monkeypatch, tmp_path, write_file):
    names = write_file("order.txt", "".join(f"{i}\t7Networks_LH_Vis_{i}\t120\t18\t{i}\t0\n" for i in range(1, 101)))
    image = save_image(tmp_path / "atlas.nii.gz", np.arange(125, dtype="f4").reshape(5, 5, 5) % 101)
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path))
    monkeypatch.setattr("nilearn.datasets.atlas.fetch_files", lambda *_, **__: [str(names), str(image)])
    regions = find_atlas("schaefer100").regions
    assert [(region.id, region.name) for region in regions] == [(i, f"7Networks_LH_Vis_{i}") for i in range(1, 101)]


def test_failed_download_raises_input_error(monkeypatch):
    def raise_connection_error(**_):
        raise requests.ConnectionError

    monkeypatch.setattr(datasets, "fetch_atlas_schaefer_2018", raise_connection_error)
    with pytest.raises(InputError, match=r"may be offline\. Use aal"):
        find_atlas("schaefer100")


@pytest.mark.parametrize("name", ["Виве Ремоми", "Größe", "côté −1", "島"])
def test_utf8_names_are_not_decoded_as_another_encoding(name, write_file):
    assert read_labels(write_file("n.tsv", f"index\tname\n2\t{name}\n5\tCuneus\n"))[0].name == name


def test_non_integer_id_does_not_fall_back_to_positions(write_file):
    with pytest.raises(InputError, match="'Total' under index"):
        read_labels(write_file("n.tsv", LABEL_FILES["dseg.tsv"] + "Total\t2\t\n"))
