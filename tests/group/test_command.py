import shutil

import numpy as np
import pytest

from boldtile.cli import commands as cli
from boldtile.components.export.report import render_report
from boldtile.components.report_content import load_content
from boldtile.components.report_content.model import ContentOptions
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.analyses.group import workflow
from boldtile.engine.analyses.group.persistence import read_result
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.analyses.replay import replay_analysis
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.datasets.group import make_correlated_noise
from boldtile.engine.io.loading import read_scan
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.participants import read_participants
from boldtile.engine.jobs.queue import Job
from boldtile.engine.storage import atomic_files, serialization
from boldtile.engine.tasks import runs
from boldtile.engine.tasks.group import analyse_group
from boldtile.engine.workspace import participant_tables
from tests.group import factories
from tests.group.factories import CORE, N_REGIONS

CASES = [f"sub-{number:02}" for number in range(1, 7)]


def run_group(scans, destination, participants=None, overwrite=False, **settings):
    group_settings = GroupSettings(**{"surrogates": 0} | settings)
    return workflow.analyse_files(
        [scans], ScanOptions(), group_settings, participants, OutputOptions(destination, overwrite=overwrite)
    )


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("group")
    factories.write_scans(directory / "scans", factories.simulate_scans(6, 5))
    lines = [f"sub-{k:02}\t{'case' if k <= 6 else 'control'}\t{k * k % 7}\tsecret{k}" for k in range(1, 12)]
    (directory / "participants.tsv").write_text("\n".join(["participant_id\tgroup\tage\taddress", *lines]))
    return directory


@pytest.fixture(scope="module")
def output_directory(input_directory):
    options = [
        "--participants",
        input_directory / "participants.tsv",
        "--predict",
        "group",
        "--covariate",
        "age",
        "--tr",
        2,
    ]
    cli.app(
        ["group", *map(str, [input_directory / "scans", "--out", input_directory / "out", *options])],
        standalone_mode=False,
    )
    return input_directory / "out"


def test_the_planted_module_is_found_with_its_scans_and_separates_the_groups(output_directory):
    result = read_result(output_directory)
    best = result["modules"][0]
    assert (best["rows"], best["scans"], best["significant"]) == (CORE, CASES, True)
    assert not any(module["significant"] for module in result["modules"][1:])
    assert np.allclose(best["duration"][:6], 50, atol=14) and best["share"][6:] == [0] * 5
    assert result["classification"]["auc"] >= 0.9 and result["statistics"][0]["p_corrected"] <= 0.05
    assert len((output_directory / "module-scans.tsv").read_text().splitlines()) == 1 + 11 * len(result["modules"])


def test_a_module_that_is_only_an_amplitude_drop_is_reported_as_quiet(output_directory, tmp_path):
    rng = np.random.default_rng(0)
    loadings = rng.normal(0, 0.6, (N_REGIONS, 3))
    scans = [Scan.from_array(make_correlated_noise(rng, loadings, 160), f"sub-{k}") for k in range(6)]
    for k, scan in enumerate(scans):
        scan.data[CORE, 15 * k : 15 * k + 50] *= 0.3
    run_group(factories.write_scans(tmp_path / "scans", scans), tmp_path / "out", surrogates=19)
    result = read_result(tmp_path / "out")
    assert result["modules"][0]["quiet"] and not read_result(output_directory)["modules"][0]["quiet"]
    assert "the regions go quiet" in result["summary"][1]
    assert any("go quiet for a while" in slide.sentence for slide in load_content(tmp_path / "out").slides)


def test_unused_participant_columns_are_not_stored(output_directory):
    assert not any(b"secret" in path.read_bytes() for path in output_directory.glob("*.*"))


def test_replay_needs_only_the_output_directory_and_gives_the_same_result(output_directory, tmp_path):
    replay_analysis(output_directory, OutputOptions(tmp_path / "again"))
    assert read_result(tmp_path / "again") == read_result(output_directory)
    shutil.rmtree(tmp_path / "again/inputs")
    with pytest.raises(InputError, match="missing or damaged"):
        replay_analysis(tmp_path / "again", OutputOptions(tmp_path / "third"))


def test_the_report_content_hides_names_on_request_and_every_part_renders(output_directory):
    content = load_content(output_directory, ContentOptions(names=False))
    charts = [slide.chart() for slide in content.slides if slide.chart] + [figure.make() for figure in content.figures]
    texts = [(slide.title, slide.sentence, slide.details) for slide in content.slides]
    assert len(charts) > 8 and b"sub-0" not in atomic_files.to_json(
        [charts, texts, [list(t.rows()) for t in content.tables]]
    )
    assert content.slides[0].tone == "finding" and not content.simulated
    assert all(
        text in render_report(output_directory) for text in ("1 module recurs beyond chance", "sub-01", "Amar D")
    )


def test_steady_connectivity_recurs_but_is_no_finding(tmp_path):
    """A strong steady network gives the same biclusters in every scan, so only the surrogate test rejects it."""
    rng, loadings = np.random.default_rng(0), 2.0 * np.isin(np.arange(N_REGIONS), CORE)[:, None]
    scans = factories.write_scans(
        tmp_path / "scans", [Scan.from_array(make_correlated_noise(rng, loadings, 60), f"s{k}") for k in range(6)]
    )
    result = run_group(scans, tmp_path / "out", algorithm="kmeans", values={"axis": "regions"}, surrogates=19)
    best = result["modules"][0]
    assert (best["rows"], best["verdict"]) == (CORE, "coupled") and best["p_overlap"] <= 0.05 < best["p_steady"]
    assert "No module goes beyond steady connectivity" in result["summary"][0]


def test_groups_in_which_nothing_recurs_give_no_finding(tmp_path):
    for seed in range(3):
        scans = factories.write_scans(tmp_path / "scans", factories.simulate_scans(0, 8, seed))
        result = run_group(scans, tmp_path / "out", overwrite=True, surrogates=19)
        assert not any(module["significant"] for module in result["modules"])
    assert "No " in render_report(tmp_path / "out") and load_content(tmp_path / "out").slides[0].tone != "finding"


def test_regions_are_aligned_by_name_and_incompatible_scans_are_excluded(tmp_path):
    scans = factories.simulate_scans(11, 0)
    orders = [np.random.default_rng(k).permutation(N_REGIONS) for k in range(11)]
    directory = factories.write_scans(
        tmp_path / "scans", scans, lambda k: orders[k] if k else np.delete(np.arange(N_REGIONS), CORE[0])
    )
    (directory / "broken.csv").write_text("a,b\n1,oops\n")
    (directory / "other.csv").write_text("x,y,z\n" + "1,2,4\n3,1,2\n2,5,1\n" * 9)
    result = run_group(directory, tmp_path / "out")
    best = result["modules"][0]
    assert {result["regions"][row] for row in best["rows"]} == {f"area R{row + 1}" for row in CORE}
    assert len(best["scans"]) == 11 and not best["significant"] and "none is a finding yet" in result["summary"][0]
    assert all(any(note.startswith(f"{name} was left out") for note in result["notes"]) for name in ("broken", "other"))
    assert len(list((tmp_path / "out/inputs").iterdir())) == len(result["scans"])


def test_an_input_error_preserves_the_previous_result_and_overwrite_removes_stale_files(
    input_directory, output_directory, tmp_path
):
    copy = shutil.copytree(output_directory, tmp_path / "out")
    before = {path: path.read_bytes() for path in copy.rglob("*.*")}
    with pytest.raises(InputError, match="at least 3 scans"):
        run_group(factories.write_scans(tmp_path / "two", factories.simulate_scans(2, 0)), copy)
    assert {path: path.read_bytes() for path in copy.rglob("*.*")} == before
    run_group(factories.write_scans(tmp_path / "four", factories.simulate_scans(4, 0)), copy, overwrite=True)
    assert len(list(copy.glob("inputs/*"))) == 4 and not (copy / "predictions.tsv").exists()


def test_results_inside_the_scan_directory_are_not_read_as_scans(tmp_path):
    scans = factories.write_scans(tmp_path / "scans", factories.simulate_scans(4, 0))
    assert run_group(scans, scans / "results") == run_group(scans, scans / "results")
    with pytest.raises(InputError, match="among the scans"):
        run_group(scans, scans)


def test_the_job_gives_the_commands_result_and_reuses_stored_runs(input_directory, output_directory, space):
    ids = [path.stem for path in sorted(input_directory.glob("scans/*"))]
    for id in ids:
        with space.create_item("scan", id, id) as directory:
            serialization.save_scan(
                directory / "scan.npz", read_scan([input_directory / "scans" / f"{id}.csv"], ScanOptions(tr=2))
            )
    existing_run_id = runs.ensure_run(space, ids[0], RunSettings("episodes"), max_estimate=0)
    table = participant_tables.save_table(space, read_participants(input_directory / "participants.tsv"))
    settings, job = {"predict": "group", "covariates": ["age"]}, Job(space, "job")
    item = space.get_owned_item("group", analyse_group(job, ids, settings, table)["group"])
    result = read_result(item.directory)
    assert all(
        result[key] == read_result(output_directory)[key] for key in ("modules", "classification", "statistics", "null")
    )
    assert result["scans"][0]["run"] == existing_run_id and job.status.result["group"] == item.id

    occurrence = result["modules"][0]["occurrences"][2]
    biclusters = serialization.load_run(
        space.get_owned_item("run", result["scans"][occurrence["scan"]]["run"]).directory
    )[1].biclusters
    assert biclusters.get_rows(occurrence["bicluster"]).tolist() == occurrence["rows"]
    creation_times = [run.created for run in space.list_items("run")]
    analyse_group(job, ids, {"surrogates": 0}, None)
    assert [run.created for run in space.list_items("run")] == creation_times and len(creation_times) == 11
    space.delete_items("scan", ids[3])
    assert not space.list_items("group")
