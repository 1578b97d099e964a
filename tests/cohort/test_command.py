import csv

import numpy as np
import pytest

from boldtile.cli import commands as cli
from boldtile.components.export.report import render_report
from boldtile.components.report_content import load_content
from boldtile.components.report_content.model import ContentOptions
from boldtile.engine.analyses.cohort import workflow
from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.replay import replay_analysis
from boldtile.engine.core.errors import InputError
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.storage import atomic_files
from tests.cohort.files import REGIONS, simulate_subjects, write_participants, write_series

FAST_VALUES = {"restarts": 1, "draws": 99}


def run_cli(*arguments):
    cli.app(list(map(str, arguments)), standalone_mode=False)


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory, (series, truth) = tmp_path_factory.mktemp("study"), simulate_subjects()
    table = write_participants(directory / "people.tsv", series, truth)
    options = ["--participants", table, "--controls", "group=control", "--score", "outcome"]
    options += ["--set", "regress=site,age"]
    run_cli("cohort", write_series(directory / "scans", series), *options, "--out", directory / "out")
    return directory


def test_the_result_and_its_tables_agree(study):
    result = atomic_files.read_json(study / "out/result.json")
    assert result["subtype_p"] <= 0.05
    assert result["views"][0]["subject_clusters"] == [2, 1, 0] * 12
    assert [int(row["subtype"]) for row in read_rows(study / "out/subjects.tsv")] == [3, 2, 1] * 12
    assert {entry["name"] for entry in result["confounds"]} == {"mean connectivity", "site", "age"}
    assert (
        len(read_rows(study / "out/features.tsv")) == sum(entry["size"] for entry in result["clusters"]) == 28 * 27 // 2
    )


def test_a_subtypes_cluster_connects_its_planted_regions(study):
    clusters = atomic_files.read_json(study / "out/result.json")["clusters"]
    highest = max(clusters, key=lambda cluster: cluster["block_means"][2])["cluster"] + 1
    members = [row for row in read_rows(study / "out/features.tsv") if int(row["cluster"]) == highest]
    assert {REGIONS.index(row[end]) % 7 for row in members for end in ("region", "other_region")} <= {0, 1}


def test_a_replay_gives_the_same_result(study, tmp_path):
    run_cli("replay", study / "out", "--out", tmp_path)
    first, second = (
        atomic_files.read_json(directory / "result.json") | {"seconds": 0} for directory in (study / "out", tmp_path)
    )
    assert first == second
    (tmp_path / "cohort.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match="missing or damaged"):
        replay_analysis(tmp_path, OutputOptions(tmp_path / "again"))


def test_new_subjects_get_their_planted_subtype(study, tmp_path):
    series, truth = simulate_subjects(12, 0, seed=5)
    series["sub-011"] = (
        np.random.default_rng(0).standard_normal((28, 3)) @ series["sub-011"][:3] + series["sub-011"] / 9
    )
    table = write_participants(tmp_path / "new.tsv", series, truth)
    table.write_text(table.read_text().replace("\tB\t", "\tC\t", 1))
    directory = write_series(tmp_path / "new", {id: x[::-1] for id, x in series.items()}, REGIONS[::-1])
    notes = workflow.assign_files(study / "out", [directory], ScanOptions(), table, tmp_path / "out.tsv")["notes"]
    row_by_id = {row["participant_id"]: row for row in read_rows(tmp_path / "out.tsv")}
    assert row_by_id.pop("sub-011")["typical"] == "no"
    assert {id: (row["subtype"], row["typical"]) for id, row in row_by_id.items()} == {
        id: (str(3 - k), "yes") for id, k in zip(series, truth, strict=True) if id not in ("sub-004", "sub-011")
    }
    assert any("sub-004" in note and "no fitted subject had" in note for note in notes)
    with pytest.raises(InputError, match="site was regressed out"):
        workflow.assign_files(study / "out", [directory], ScanOptions(), None, tmp_path / "out.tsv")


def test_one_new_subject_can_be_assigned_from_a_series_or_a_matrix(study, tmp_path):
    x = simulate_subjects(2, 0, seed=6)[0]["sub-002"]
    write_series(tmp_path, {"sub-002": x})
    np.savetxt(tmp_path / "sub-002_conn.csv", np.corrcoef(x), delimiter=",", header=",".join(REGIONS), comments="")
    for name in ("sub-002_timeseries.tsv", "sub-002_conn.csv"):
        output_path = tmp_path / "out.tsv"
        run_cli("assign", study / "out", tmp_path / name, "--participants", study / "people.tsv", "--out", output_path)
        assert [(row["participant_id"], row["subtype"]) for row in read_rows(output_path)] == [("sub-002", "2")]


def write_features(path, values, names="abcdef"):
    lines = [",".join([f"=s{i}", *map(str, row)]) for i, row in enumerate(values)]
    path.write_text("\n".join([",".join(["id", *names]), *lines]))
    return path


def test_a_table_is_assigned_by_column_name_and_never_overwritten(tmp_path):
    values = np.random.default_rng(0).standard_normal((30, 6)) + np.outer(np.arange(30) % 3 == 0, [7, 7, 7, 0, 0, -7])
    path, output_directory, settings = (
        write_features(tmp_path / "features.tsv", values),
        tmp_path / "out",
        CohortSettings(values=FAST_VALUES),
    )
    with pytest.raises(InputError, match=r"did not write .*features\.tsv"):
        workflow.analyse_files([path], ScanOptions(), settings, None, OutputOptions(tmp_path, overwrite=True))
    workflow.analyse_files([path], ScanOptions(), settings, None, OutputOptions(output_directory))
    new = write_features(tmp_path / "new.csv", values[:3, ::-1], "fedcba")
    workflow.assign_files(output_directory, [new], ScanOptions(), None, tmp_path / "new.tsv")
    assert [list(row.values())[:2] for row in read_rows(tmp_path / "new.tsv")] == [
        ["'=s0", "2"],
        ["'=s1", "1"],
        ["'=s2", "1"],
    ]
    assert "Evidence of 2 subtypes" in render_report(output_directory)


def test_without_subtypes_there_is_a_report_and_nothing_to_assign_to(tmp_path):
    path = write_features(tmp_path / "few.csv", np.random.default_rng(0).standard_normal((6, 6)))
    workflow.analyse_files(
        [path], ScanOptions(), CohortSettings(values=FAST_VALUES), None, OutputOptions(tmp_path / "out")
    )
    assert "too few to test" in render_report(tmp_path / "out")
    with pytest.raises(InputError, match="no subtypes to assign to"):
        workflow.assign_files(tmp_path / "out", [path], ScanOptions(), None, tmp_path / "new.tsv")


@pytest.mark.parametrize("names", [True, False])
def test_slides_include_subject_ids_only_if_requested(study, names):
    slides = load_content(study / "out", ContentOptions(names)).slides
    content = atomic_files.to_json([[slide.title, slide.sentence, slide.details, slide.chart()] for slide in slides])
    assert (b"sub-0" in content) == names
    assert slides[0].tone == "finding"


def test_the_report_has_the_verdict_and_the_methods(study):
    text = render_report(study / "out")
    assert "Evidence of 3 subtypes" in text
    assert "site, age, mean connectivity regressed out" in text
    assert "Tokuda" in text


def test_abide_has_no_subtypes_and_unadjusted_groups_follow_level_and_motion(shared, tmp_path):
    data = shared / "data/cohort"
    settings = CohortSettings(values=FAST_VALUES | {"regress": "none"}, controls="DX_GROUP=2", score="SRS_RAW_TOTAL")
    table = data / "Phenotypic_V1_0b_preprocessed1_subset.csv"
    result = workflow.analyse_files(
        [data / "abide_cc200_timeseries.zip"], ScanOptions(), settings, table, OutputOptions(tmp_path)
    )
    assert [("50605" in entry["id"], "8 regions flat" in entry["reason"]) for entry in result["excluded"]] == [
        (True, True)
    ]
    assert (len(result["subjects"]), result["verdict"]["state"]) == (74, "none")
    assert {"mean connectivity", "motion"} <= {entry["name"] for entry in result["confounds"] if entry["follows"]}
