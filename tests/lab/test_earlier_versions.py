"""What earlier versions stored opens completely, and the jobs that they queued finish.

Each archive in `stored/` was written by the version in its name. It holds a `workspace` with one queued job for each
of that version's 17 tasks, and one command-line result of each kind in `results`.
"""

import json
import shutil

import pytest

import boldtile
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.replay import KINDS, replay_analysis
from boldtile.engine.jobs import queue
from boldtile.engine.workspace.store import Workspace
from tests.support.harness import ROOT, Server, wait_until


@pytest.fixture(params=["0.1", "0.2"])
def stored(request, tmp_path):
    shutil.unpack_archive(ROOT / f"tests/lab/stored/version-{request.param}.tar.xz", tmp_path, filter="data")
    return tmp_path


def test_queued_jobs_finish(stored):
    space = Workspace(stored / "workspace").get_space()
    jobs = space.list_items("job")
    assert len({job.meta["task"] for job in jobs}) == 17 and all(":" in job.meta["task"] for job in jobs)
    with Server(stored):
        wait_until(lambda: all(queue.get_status(space, job.id).has_ended for job in jobs), 300)
    statuses = {job.meta["task"]: queue.get_status(space, job.id) for job in jobs}
    assert {task: status.message for task, status in statuses.items() if status.state != "done"} == {}


@pytest.mark.parametrize("kind", KINDS)
def test_result_directories_load_report_and_replay(stored, kind):
    directory = stored / "results" / kind
    result, document = boldtile.load_result(directory), json.loads((directory / "result.json").read_bytes())
    loaded = {key: result.to_dict()[key] for key in document}
    if kind == "run":  # later versions add keys to each bicluster
        pairs = zip(loaded["biclusters"], document["biclusters"], strict=True)
        loaded["biclusters"] = [{key: entry[key] for key in expected} for entry, expected in pairs]
    assert loaded == document
    for path in directory.glob("*.tsv"):
        if path.stem in result.table_names:
            assert len(result.to_frame(path.stem)) == len(path.read_text().splitlines()) - 1
    result.save_report(stored / "report.html")
    replay_analysis(directory, OutputOptions(stored / "replayed"))
    assert len(boldtile.load_result(stored / "replayed").to_frame()) > 0
