import csv
import gzip
import io
import json
import zipfile
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from boldtile.components.export.catalogue import list_export_files
from boldtile.components.export.report import MAX_REPORT_ROWS, render_report
from boldtile.components.report_content import load_content
from boldtile.components.report_content.model import ContentOptions
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.analyses.replay import replay_analysis
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters, Scan, Step
from boldtile.engine.export.events import encode_bids_events
from boldtile.engine.export.methods import Methods
from boldtile.engine.io.atlases.registry import find_atlas
from boldtile.engine.storage import serialization
from boldtile.engine.tasks import runs
from boldtile.engine.workspace.presentation import Arrangement
from tests.browser.checks import XSS_PAYLOAD
from tests.present import factories


def list_exports(directory, *selected):
    options = ContentOptions(selected=selected)
    sections = list_export_files(directory, load_content(directory, options), options, Arrangement())
    return {file.filename: file.make for section in sections.values() for file in section}


def parse_tsv(content):
    return list(csv.DictReader(io.StringIO(content.decode()), delimiter="\t"))


@pytest.mark.parametrize(("order", "atlas_order"), [("RAS", None), ("LAS", None), ("RAS", "LAS"), ("LAS", "RAS")])
def test_the_map_has_a_left_signal_on_the_left_and_overlays_its_atlas(space, tmp_path, order, atlas_order):
    scan, biclusters, atlas_file = factories.load_left_signal_scan(tmp_path, order, atlas_order)
    content = list_exports(factories.store_run(space, scan, biclusters).directory)["bicluster-1_map.nii.gz"]()
    image = nibabel.Nifti1Image.from_bytes(gzip.decompress(content))
    values = np.asarray(image.dataobj)
    mm = nibabel.affines.apply_affine(image.affine, np.argwhere(values))
    assert mm[:, 0].max() < 0 and np.linalg.norm(mm - factories.LEFT_POINT, axis=1).min() < 6

    if atlas_file:
        original = nibabel.load(atlas_file)
        volume, affine = np.asarray(original.dataobj), original.affine
    else:
        volume, affine = find_atlas("aal").volume, find_atlas("aal").affine
        assert scan.names[biclusters.rows[0]] == "Precentral_L"
    assert np.array_equal(values, volume == scan.regions[biclusters.rows[0]].id)
    assert np.array_equal(image.get_sform(), affine) and np.allclose(image.get_qform(), affine)


def test_events_split_at_gaps_and_count_from_each_runs_start():
    scan = Scan.from_array(np.zeros((2, 30)), tr=0.72, run_starts=(0, 10, 20))
    written = encode_bids_events(scan, np.array([1, 2, 8, 9, 10, 11, 12]), "b")
    assert written == {
        1: b"onset\tduration\ttrial_type\n0.72\t1.44\tb\n5.76\t1.44\tb\n",
        2: b"onset\tduration\ttrial_type\n0.0\t2.16\tb\n",
    }
    assert not encode_bids_events(replace(scan, tr=None), np.array([1]), "b")


def test_files_cover_the_selected_biclusters_and_a_stale_index_is_ignored(space):
    directory = factories.store_run(space, factories.make_memory_scan()).directory
    files = list_exports(directory, 1, 40)
    assert [name for name in files if name.startswith("bicluster-")] == [
        "bicluster-2_map.nii.gz",
        "bicluster-2_events.tsv",
    ]
    assert parse_tsv(files["bicluster-2_events.tsv"]()) == [
        {"onset": "15.0", "duration": "75.0", "trial_type": "bicluster_2"}
    ]


def test_tables_agree_with_the_result_and_list_findings_first(space):
    scan = factories.make_memory_scan()
    files = list_exports(
        factories.store_run(space, scan, factories.make_three_biclusters(scan, (0.9, 0.9, 0.01))).directory
    )
    result, table_rows = json.loads(files["result.json"]()), parse_tsv(files["biclusters.tsv"]())
    members = parse_tsv(files["members.tsv"]())
    assert [row["bicluster"] for row in table_rows] == ["3", "1", "2"]
    for row in table_rows:
        stored = result["biclusters"][int(row["bicluster"]) - 1]
        regions = [result["regions"][entry] for entry in stored["rows"]]
        assert row["regions"].split(", ") == regions
        assert [entry["region"] for entry in members if entry["bicluster"] == row["bicluster"]] == regions
        assert (float(row["p_transient"]), float(row["start_s"])) == (stored["p_transient"], 3 * stored["columns"][0])
    assert float(parse_tsv(files["timeseries.tsv"]())[7]["Insula_R"]) == scan.data[scan.names.index("Insula_R"), 7]


def test_names_are_escaped_in_every_table_and_document(space):
    files = list_exports(factories.store_run(space, *factories.make_hostile_run()).directory)
    for name in ("biclusters.tsv", "members.tsv", "regions.tsv", "timeseries.tsv"):
        cells = [cell for row in csv.reader(io.StringIO(files[name]().decode()), delimiter="\t") for cell in row]
        assert any(cell.startswith("'=1+1") for cell in cells) and not any(cell.startswith("=") for cell in cells)
    for name in ("report.html", "slides.html"):
        page = files[name]().decode()
        assert XSS_PAYLOAD not in page and XSS_PAYLOAD in json.dumps(factories.parse_embedded_data(page))


def test_everything_is_exported_from_an_empty_result_without_an_atlas(space):
    scan = Scan.from_array(np.random.default_rng(0).standard_normal((4, 20)))
    directory = factories.store_run(space, scan, Biclusters.from_lists()).directory
    written = {name: make() for name, make in list_exports(directory, 3).items()}
    assert parse_tsv(written["biclusters.tsv"]) == [] and len(parse_tsv(written["regions.tsv"])) == 4
    assert b"No bicluster was found" in written["report.html"]
    assert b"the search found no regions" in written["slides.html"]


def test_a_report_notes_a_truncated_table(space):
    biclusters = Biclusters.from_lists([[0, 1]] * 100, [[k, k + 1] for k in range(100)])
    page = render_report(factories.store_run(space, factories.make_memory_scan(events=()), biclusters).directory)
    assert page.count("<tr><td") == MAX_REPORT_ROWS and f"The first {MAX_REPORT_ROWS} rows" in page


@pytest.mark.parametrize("length", [0, 500])
def test_a_report_of_a_truncated_result_is_rejected(space, length):
    path = factories.store_run(space, factories.make_memory_scan()).directory / "result.npz"
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        render_report(path.parent)


def test_methods_number_each_reference_once_in_order_of_citation():
    steps = [Step("One.", ("B", "A")), Step("Two."), Step("Three.", ("A", "C")), Step("Two.")]
    assert Methods.from_steps(steps, "1.2").to_text() == (
        "The analysis was done with boldtile 1.2. One [1, 2]. Two. Three [2, 3].\n\n[1] B\n[2] A\n[3] C\n"
    )


@pytest.mark.parametrize("has_events", [True, False])
def test_methods_mention_the_task_only_if_it_was_tested(space, has_events):
    scan = factories.make_memory_scan() if has_events else factories.make_memory_scan(events=())
    text = list_exports(factories.store_run(space, scan).directory)["methods.txt"]().decode()
    assert "It was searched [1]." in text
    assert ("haemodynamic response" in text) == ("Westfall" in text) == has_events


def test_the_record_replays_to_the_same_result(space, tmp_path):
    scan = Scan.from_array(np.random.default_rng(0).standard_normal((12, 40)), tr=2.0)
    with space.create_item("scan", "s", "S") as directory:
        serialization.save_scan(directory / "scan.npz", scan)
    run = space.get_item("run", runs.ensure_run(space, "s", RunSettings("ccc", seed=5, surrogates=9, keep=7)))
    files = list_exports(run.directory)
    archive = zipfile.ZipFile(io.BytesIO(b"".join(files["record.zip"]())))
    assert "record/meta.json" not in archive.namelist()
    archive.extractall(tmp_path)
    assert replay_analysis(tmp_path / "record", OutputOptions(tmp_path / "again")) == []
    before, after = json.loads(files["result.json"]()), json.loads((tmp_path / "again/result.json").read_bytes())
    assert len(before["biclusters"]) == 7 and before | {"seconds": 0} == after | {"seconds": 0}
