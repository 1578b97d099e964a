"""Write the current format's fixture: `python -m tests.lab.make_stored`. Never regenerate a released format."""

import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from boldtile.engine.accounts.registry import Accounts
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.analyses.compare.plan import make_plan
from boldtile.engine.export.result_document import make_result_document
from boldtile.engine.jobs.queue import Job
from boldtile.engine.storage import atomic_files, serialization
from boldtile.engine.tasks import cohort as cohorts
from boldtile.engine.tasks import library, runs
from boldtile.engine.tasks.compare import compare_scans
from boldtile.engine.tasks.group import analyse_group
from boldtile.engine.tasks.library import attach_file
from boldtile.engine.workspace import links, participant_tables, presentation
from boldtile.engine.workspace.store import Workspace
from tests.support.inputs import encode_table, make_planted_series
from tests.support.samples import fill_regions, save_image
from tests.uploading import upload_files

USER, PASSWORD = "owner", "only for this fixture"


def collect_invariants(space):
    """Return the values that every later version must load unchanged."""
    invariants = {}
    for item in space.list_items("scan"):
        scan = serialization.load_scan(item.directory / "scan.npz")
        invariants[item.id] = [item.name, scan.names, scan.tr, len(scan.events), scan.data[:, 3].tolist()]
    for item in space.list_items("run"):
        biclusters = make_result_document(*serialization.load_run(item.directory))["biclusters"][:2]
        invariants[item.id] = [
            [bicluster[key] for key in ("rows", "columns", "ve", "p_transient")] for bicluster in biclusters
        ]
    return invariants


def populate_workspace(workspace, scratch):
    Accounts(workspace).add(USER, PASSWORD)
    space = workspace.get_space(USER)
    with space.create_item("job", "job", "Filling the fixture"):
        pass
    job, labels = Job(space, "job"), np.arange(1, 25, dtype=np.int32).reshape(4, 3, 2)
    image = {
        "sub-a_task-x_bold.nii": save_image(
            scratch / "b.nii", fill_regions(labels, 100 + make_planted_series(9, 24, 80))
        ).read_bytes(),
        "sub-a_task-x_events.tsv": b"onset\tduration\ttrial_type\n40\t40\tlisten\n",
    }
    (scan,) = library.import_scans(job, upload_files(space, image))["scans"]
    attach_file(
        job, scan, upload_files(space, {"parcels.nii": save_image(scratch / "a.nii", labels).read_bytes()}), "atlas"
    )
    run = space.get_owned_item("run", runs.ensure_run(space, scan, RunSettings(surrogates=19)))
    space.set_shared("run", run.id, True)
    slides = presentation.save_arrangement(space, run, presentation.Arrangement(notes={"overview": "A note"}))

    tables = {f"sub-{n}.tsv": encode_table(make_planted_series(n, 10, 60).round(2)) for n in range(12)}
    participants = atomic_files.to_tsv(
        ["participant_id", "group", "score"], [[f"sub-{n}", "ab"[n % 2], n**0.5] for n in range(12)]
    )
    table_id = participant_tables.store_upload(space, upload_files(space, {"participants.tsv": participants}))
    scans = library.import_scans(job, upload_files(space, dict(list(tables.items())[:6])))["ready"]
    compare_scans(job, scans[:2], asdict(make_plan(["ccc", "ward-time"], surrogates=0)))
    analyse_group(job, scans, {"surrogates": 19, "scores": ["score"]}, table_id)
    source = {"files": cohorts.import_cohort_files(job, upload_files(space, tables))["files"]}
    cohorts.analyse_cohort(job, source, {"score": "score"}, table_id)

    token = links.create_link(space, slides, "<h1>Slides</h1>", 1)
    space.update_item("link", space.list_items("link")[0].id, expires=1e11)
    atomic_files.write_json(workspace.root / "expected.json", {"token": token, "facts": collect_invariants(space)})
    space.delete_items("job", "job")
    shutil.rmtree(workspace.root / "locks")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        populate_workspace(stored_workspace := Workspace(Path(directory, "workspace")), Path(directory))
        name = Path(__file__).with_name("stored") / f"format-{atomic_files.FORMAT}"
        print(shutil.make_archive(str(name), "xztar", stored_workspace.root))
