"""A deletion removes what its summary says, and no analysis that does not use the deleted data."""

import shutil

import pytest

from benchmarks.explore import store_scan
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Region, Scan
from boldtile.engine.deletion.summary import delete_items, summarise_deletion
from boldtile.engine.jobs.queue import Job
from boldtile.engine.storage import atomic_files
from boldtile.engine.tasks import cohort as cohort_jobs
from boldtile.engine.tasks import library
from boldtile.engine.tasks.group import analyse_group
from boldtile.engine.tasks.library import join_runs
from tests.cohort.files import simulate_subjects, write_participants
from tests.support.inputs import encode_table, make_planted_series
from tests.uploading import upload_files


def create_item(space, kind, id, *parents):
    with space.create_item(kind, id, f"name of {id}", parents):
        pass


@pytest.fixture
def job(space):
    create_item(space, "job", "j")
    return Job(space, "j")


@pytest.fixture
def scan_ids(space):
    """The second scan has different regions from the rest, so analyses exclude it."""
    scans = [Scan.from_array(make_planted_series(seed, 10, 60), f"sub-{seed}") for seed in range(13)]
    scans[1] = Scan.from_array(
        make_planted_series(1, 10, 60), "misfit", regions=tuple(Region(f"other{k}") for k in range(10))
    )
    return [store_scan(space, scan) for scan in scans]


def run_analysis(job, kind, scan_ids):
    if kind == "group":
        return analyse_group(job, scan_ids, {"algorithm": "ward", "surrogates": 0}, None)["group"]
    return cohort_jobs.analyse_cohort(job, {"scans": scan_ids}, {"values": {"draws": 99}}, None)["cohort"]


@pytest.mark.parametrize("kind", ["group", "cohort"])
def test_analysis_survives_the_deletion_of_an_excluded_scan(space, job, scan_ids, kind):
    analysis_id = run_analysis(job, kind, scan_ids)
    space.delete_items("scan", scan_ids[1])
    assert not list(space.get_owned_item(kind, analysis_id).directory.glob("inputs/1.npz"))
    space.delete_items("scan", scan_ids[2])
    assert not space.list_items(kind)


@pytest.mark.parametrize("kind", ["group", "cohort"])
def test_analysis_stored_by_version_0_2_survives_too(space, job, scan_ids, kind):
    analysis = space.get_owned_item(kind, run_analysis(job, kind, scan_ids))
    old_meta = {key: value for key, value in analysis.meta.items() if key != "excluded_scans"}
    atomic_files.write_json(
        analysis.directory / "meta.json", old_meta | {"parents": [f"local/scan/{id}" for id in scan_ids]}
    )
    if kind == "group":
        shutil.copy(
            space.get_owned_item("scan", scan_ids[1]).directory / "scan.npz", analysis.directory / "inputs/1.npz"
        )

    summary = summarise_deletion(space, "scan", scan_ids[1:2])
    assert summary.deleted == [] and f"1 {kind} analysis" in summary.kept[0]
    delete_items(space, "scan", scan_ids[1:2])
    assert analysis.directory.exists() and not (analysis.directory / "inputs/1.npz").exists()
    assert f"1 {kind} analysis" in summarise_deletion(space, "scan", scan_ids[2:3]).deleted


def test_summary_names_the_scans_and_counts_other_users_items_without_naming_them(workspace):
    owner, other = workspace.get_space("owner"), workspace.get_space("other")
    for id in "abc":
        create_item(owner, "scan", id)
        create_item(owner, "run", id, ("scan", id))
    create_item(owner, "compare", "both", ("scan", "a"), ("scan", "b"))
    owner.set_shared("scan", "a", True)
    create_item(other, "group", "secret", ("scan", "a"))
    summary = summarise_deletion(owner, "scan", ["a", "b"])
    assert (summary.question, summary.names) == ("Delete 2 scans?", ["name of a", "name of b"])
    assert summary.deleted == ["2 runs", "1 comparison", "1 group analysis of other users"]
    assert "secret" not in str(summary)
    delete_items(owner, "scan", ["a", "b"])
    assert {item.key for item in workspace.list_all_items()} == {"owner/scan/c", "owner/run/c"}


def test_invalid_request_deletes_nothing(space):
    create_item(space, "scan", "a")
    for kind, ids in (("scan", ["a", "absent"]), ("scan", []), ("shared", ["a"])):
        with pytest.raises(InputError):
            delete_items(space, kind, ids)
    assert space.find_item("scan", "a")


def test_summary_names_the_scans_that_hold_the_same_files(space, job):
    tables = {f"sub-{seed}/bold.tsv": encode_table(make_planted_series(seed)) for seed in range(3)}
    first, second, unrelated = library.import_scans(job, upload_files(space, tables))["scans"]
    joined = space.get_owned_item("scan", join_runs(job, [first, second])["open"])
    assert summarise_deletion(space, "scan", [first]).kept[0].endswith(f": {joined.name}.")
    assert summarise_deletion(space, "scan", [joined.id]).kept[0].count("sub-") == 2
    assert summarise_deletion(space, "scan", [unrelated]).kept == []
    assert summarise_deletion(space, "scan", [first, second, joined.id]).kept == []


@pytest.fixture
def cohort_files(space, job, tmp_path):
    """The result of importing 14 time series with their participants table."""
    series, truth = simulate_subjects(14, 0)
    contents = {f"study/{name}.tsv": encode_table(data) for name, data in series.items()}
    contents["study/participants.tsv"] = write_participants(tmp_path / "table.tsv", series, truth).read_bytes()
    return cohort_jobs.import_cohort_files(job, upload_files(space, contents))


def test_cohort_summary_names_the_files_table_and_scans_that_stay(space, job, cohort_files):
    source, settings = {"files": cohort_files["files"]}, {"values": {"draws": 99}}
    analysis_id = cohort_jobs.analyse_cohort(job, source, settings, cohort_files["participants"])["cohort"]
    scan_id = cohort_jobs.open_subject_scan(job, analysis_id, 0)["scan"]
    retained_text = " ".join(summarise_deletion(space, "cohort", [analysis_id]).kept)
    assert all(text in retained_text for text in ("files stay: study", "sub-001", "table stays: participants.tsv"))
    assert "study" in summarise_deletion(space, "scan", [scan_id]).kept[0]
    delete_items(space, "cohort", [analysis_id])
    assert "sub-001" in summarise_deletion(space, "cohort-files", [source["files"]]).kept[0]


def test_table_of_cohort_files_is_read_again_if_deleted_or_not_recorded(space, cohort_files):
    files, table_id = space.get_owned_item("cohort-files", cohort_files["files"]), cohort_files["participants"]
    delete_items(space, "participants", [table_id])
    assert cohort_jobs.ensure_files_table(space, files.id) == table_id and space.find_item("participants", table_id)
    atomic_files.write_json(
        files.directory / "meta.json", {key: files.meta[key] for key in ("name", "created", "parents")}
    )
    assert cohort_jobs.ensure_files_table(space, files.id) == table_id
