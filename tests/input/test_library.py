import io
import zipfile

import numpy as np
import pytest

from boldtile.engine.core.errors import InputError
from boldtile.engine.io.discovery import server_directories
from boldtile.engine.jobs import queue
from boldtile.engine.storage import serialization
from boldtile.engine.tasks import library as library_tasks
from boldtile.engine.workspace import library
from boldtile.engine.workspace.library.scans import set_scan_name
from tests.input.helpers import format_table, join_notes, write_mni_scan
from tests.support import samples
from tests.uploading import upload_files

DATA = samples.make_series(4, 40)
TABLE = format_table(samples.make_region_names(4), DATA.T)


def run_task(space, task, **payload):
    id = queue.submit(space, task, "Test", payload)
    queue.cancel(space, id)  # run it in this process, not in a worker
    return task(queue.Job(space, id), **payload)


def import_files(space, contents):
    return run_task(space, library_tasks.import_scans, upload=upload_files(space, contents))


def load_stored_scan(space, id):
    return serialization.load_scan(space.get_item("scan", id).directory / "scan.npz")


def change_options(space, id, **options):
    run_task(space, library_tasks.change_options, scan_id=id, options=options)


def get_pending_option(space, id):
    return space.get_item("scan", id).meta["reading"].get("question", {}).get("option")


@pytest.mark.parametrize("format", samples.WRITERS)
def test_every_format_can_be_uploaded_with_its_atlas_and_reread(format, space, tmp_path):
    sample = samples.write_sample(format, tmp_path / "in", DATA)
    result = import_files(space, [*(tmp_path / "in").iterdir()])
    assert (len(result["scans"]), len(result["atlases"]), result["skipped"]) == (1, "atlas" in sample.options, [])
    assert not space.list_items("upload")
    change_options(space, result["open"], clean="none", layout=sample.options.get("layout"))
    assert load_stored_scan(space, result["open"]).names == sample.load().names
    np.testing.assert_array_equal(load_stored_scan(space, result["open"]).data, DATA)


@pytest.mark.parametrize("zipped", [False, True])
def test_bids_directory_import_skips_only_invalid_scans(zipped, space):
    contents = {
        "study/dataset_description.json": "{}",
        "study/participants.tsv": "participant_id\tage\nsub-1\t30\n",
        "study/task-a_bold.json": '{"RepetitionTime": 1.5}',
        "study/task-a_events.tsv": "onset\tduration\n3\t1\n",
        "study/sub-3/sub-3_task-a_timeseries.json": "{ damaged",
        "study/sub-4/sub-4_task-a_timeseries.tsv": TABLE[:-20],
        **{f"study/sub-{k}/sub-{k}_task-a_timeseries.tsv": TABLE for k in (1, 2, 3)},
    }
    if zipped:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, text in contents.items():
                archive.writestr(name, text)
        contents = {"study.zip": buffer.getvalue()}
    result = import_files(space, contents)
    scans = [load_stored_scan(space, id) for id in result["ready"]]
    assert [(scan.name[:5], scan.tr, len(scan.events)) for scan in scans] == [("sub-1", 1.5, 1), ("sub-2", 1.5, 1)]
    assert [reason.count(f"sub-{k}") for k, reason in enumerate(result["skipped"], 3)] == [1, 1]


def test_misaligned_scan_requires_confirmation_per_atlas(space, tmp_path):
    write_mni_scan(path := tmp_path / "scan.nii", shift_mm=45)
    result = import_files(space, [path])
    id = result["open"]
    assert (result["ready"], library.list_ready_scans(space), get_pending_option(space, id)) == ([], [], "assume_mni")
    assert (space.get_item("scan", id).directory / "overlay.npz").exists()
    change_options(space, id, assume_mni=True)
    assert "You confirmed" in join_notes(load_stored_scan(space, id), "warning")
    change_options(space, id, atlas="aal3")
    assert (library.list_ready_scans(space), get_pending_option(space, id)) == ([], "assume_mni")


def test_input_error_leaves_the_library_unchanged(space, tmp_path):
    id = import_files(space, {"scan.tsv": TABLE})["open"]
    before = space.get_item("scan", id)
    with pytest.raises(InputError, match="is a 3D image"):
        import_files(
            space, [samples.save_image(tmp_path / "t1.nii", np.random.default_rng(0).integers(0, 999, (9, 9, 9), "i2"))]
        )
    with pytest.raises(InputError, match=r"Nyquist.* stays as it was"):
        change_options(space, id, tr=2, low_pass=0.4)
    assert library.list_ready_scans(space) == space.list_items("scan") == [before]
    np.testing.assert_array_equal(load_stored_scan(space, id).data, DATA)


def test_an_edited_file_of_the_same_name_is_a_new_scan(space):
    ids = [
        import_files(space, {"scan.tsv": format_table(samples.make_region_names(4), DATA.T + k)})["open"]
        for k in (0, 1)
    ]
    assert [load_stored_scan(space, id).name for id in ids] == ["scan", "scan (2)"]
    np.testing.assert_array_equal(load_stored_scan(space, ids[1]).data, DATA + 1)
    set_scan_name(space, ids[1], " Second  try ")
    assert space.get_item("scan", ids[1]).name == load_stored_scan(space, ids[1]).name == "Second try"


def test_associated_files_can_be_attached_and_detached(space):
    contents = {"scan.tsv": TABLE, "my_events.csv": "onset,duration\n1,1\n", "a.json": '{"RepetitionTime": 2}'}
    id = import_files(space, contents)["open"]
    assert (load_stored_scan(space, id).tr, len(load_stored_scan(space, id).events)) == (2, 1)
    change_options(space, id, events="none")
    assert not load_stored_scan(space, id).events
    run_task(
        space,
        library_tasks.attach_file,
        scan_id=id,
        role="events",
        upload=upload_files(space, {"go.txt": "0 2 1\n8 2 1\n"}),
    )
    assert [event.condition for event in load_stored_scan(space, id).events] == ["go", "go"]


def test_surface_scan_is_pending_until_an_atlas_is_attached(space, tmp_path):
    sample = samples.write_sample("dtseries", tmp_path / "in", DATA)
    id = import_files(space, sample.paths)["open"]
    assert get_pending_option(space, id) == "atlas"
    run_task(
        space,
        library_tasks.attach_file,
        scan_id=id,
        role="atlas",
        upload=upload_files(space, [sample.options["atlas"]]),
    )
    assert load_stored_scan(space, id).names == samples.make_region_names(4)


def test_scan_is_kept_when_its_uploaded_atlas_is_rejected(space, tmp_path):
    samples.write_sample("nii", tmp_path / "in", DATA)
    (tmp_path / "in/atlas.tsv").write_text("index\tname\n77\tElsewhere\n")
    result = import_files(space, [*(tmp_path / "in").iterdir()])
    assert (result["ready"], get_pending_option(space, result["open"])) == ([], "atlas")
    assert "does not belong" in result["skipped"][0]


def test_options_are_copied_to_other_scans_and_runs_join_in_order(space):
    ids = import_files(space, {f"run{k}.txt": format_table(None, DATA + k) for k in range(3)})["scans"]
    change_options(space, ids[0], layout="regions-in-rows")
    run_task(space, library_tasks.copy_options, model_id=ids[0], scan_ids=ids)
    joined = run_task(space, library_tasks.join_runs, scan_ids=[ids[2], ids[1]])["open"]
    space.delete_items("scan", ids[2])
    change_options(space, joined, tr=1)
    assert load_stored_scan(space, joined).run_starts == (0, 40)
    np.testing.assert_array_equal(load_stored_scan(space, joined).data, np.hstack([DATA + 2, DATA + 1]))


@pytest.mark.parametrize("option", ["atlas", "labels", "confounds", "events"])
def test_an_option_from_the_browser_is_never_a_path(option, space, write_file):
    id = import_files(space, {"scan.tsv": TABLE})["open"]
    text = {"confounds": TABLE, "events": "onset\n1\n"}.get(option) or "name,x,y,z\n" + "Secret,30,0,0\n" * 4
    with pytest.raises(InputError, match=r"not here|cannot be chosen"):
        change_options(space, id, tr=2, **{option: str(write_file("private.csv", text))})


def test_only_the_owner_changes_a_shared_scan(workspace):
    owner, other = workspace.get_space("ana"), workspace.get_space("ben")
    id = import_files(owner, {"scan.tsv": TABLE})["open"]
    assert not library.list_ready_scans(other)
    owner.set_shared("scan", id, True)
    assert [scan.id for scan in library.list_ready_scans(other)] == [id]
    for attempt in (lambda: change_options(other, id, tr=3), lambda: set_scan_name(other, id, "mine")):
        with pytest.raises(InputError, match="Only its owner"):
            attempt()


@pytest.fixture
def data_directory(configure, write_file, tmp_path):
    """A data directory with one scan, and symlinks to files outside it."""
    write_file("open/study/good.tsv", TABLE)
    write_file("open/.hidden/scan.tsv", TABLE)
    write_file("open-not/secret.tsv", TABLE)
    (tmp_path / "open/study/link.tsv").symlink_to(tmp_path / "open-not/secret.tsv")
    (tmp_path / "open/study/good_events.tsv").symlink_to(write_file("open-not/e.tsv", "onset\n1\n"))
    (tmp_path / "open/door").symlink_to(tmp_path / "open-not")
    configure(data_dirs=tmp_path / "open")
    return tmp_path / "open"


def test_data_directory_exposes_only_its_contents(data_directory, space, configure):
    assert [
        virtual_path
        for virtual_path, _ in server_directories.list_entries("0") + server_directories.list_entries("0/study")
    ] == [
        "0/study",
        "0/study/good.tsv",
    ]
    [id] = run_task(space, library_tasks.import_scans, places=["0"])["scans"]
    assert (load_stored_scan(space, id).name, load_stored_scan(space, id).events) == ("good", ())
    configure(data_dirs="")
    with pytest.raises(InputError, match="no longer in an opened"):
        change_options(space, id, tr=2)
    space.delete_items("scan", id)
    assert (data_directory / "study/good.tsv").read_text() == TABLE


@pytest.mark.parametrize(
    "virtual_path",
    ["0/../open-not", "0/door", "0/door/secret.tsv", "0/study/link.tsv", "0/.hidden", "1", "-1", "/", "0/\0"],
)
def test_virtual_path_cannot_leave_the_data_directories(virtual_path, data_directory):
    with pytest.raises(InputError, match="not in a data directory that the administrator has configured"):
        server_directories.resolve_virtual_path(virtual_path)


def test_workspace_inside_a_data_directory_is_inaccessible(space, configure, tmp_path):
    import_files(space, {"scan.tsv": TABLE})
    configure(data_dirs=tmp_path)
    assert not server_directories.list_entries("0")
    with pytest.raises(InputError, match="no scans here"):
        run_task(space, library_tasks.import_scans, places=["0"])
