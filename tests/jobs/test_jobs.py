import os
import signal
import sys
import threading
from concurrent.futures import Future

import pytest

from boldtile.engine.accounts.registry import Accounts
from boldtile.engine.core.errors import InputError
from boldtile.engine.jobs import queue
from boldtile.engine.tasks import precompilation
from tests.jobs import tasks
from tests.support.harness import ROOT, Daemon, wait_until


@pytest.fixture
def start_worker(workspace, tmp_path):
    """Start a process that works through the queue."""
    started = []

    def start(**settings):
        started.append(Daemon([sys.executable, "-m", "tests.jobs.tasks"], tmp_path / "log", **settings))
        started[-1].environment |= {"PYTHONPATH": str(ROOT)}
        started[-1].start()
        return started[-1]

    yield start
    for entry in started:
        entry.kill()


def submit(space, function, **payload):
    return queue.submit(space, function, "A job", payload)


def wait_until_ended(space, id):
    return wait_until(lambda: (status := queue.get_status(space, id)).has_ended and status)


def wait_until_running(space, id):
    return wait_until(lambda: (status := queue.get_status(space, id)).result and status)


def test_scheduling_is_round_robin_and_reports_the_queue_position(workspace, start_worker):
    busy, modest = workspace.get_space("busy"), workspace.get_space("modest")
    submitted = [(space, submit(space, tasks.add, a=i, b=1)) for i, space in enumerate([busy] * 3 + [modest] * 2)]
    assert queue.get_status(*submitted[3]).message == "Waiting: number 2 in the queue"
    start_worker()
    results = sorted((wait_until_ended(*entry).result for entry in submitted), key=lambda result: result["at"])
    assert [result["sum"] for result in results] == [1, 4, 2, 5, 3]


def test_the_queue_is_bounded_for_each_user(workspace, configure):
    configure(queue_limit=2)
    space = workspace.get_space("busy")
    first, _ = submit(space, tasks.raise_input_error), submit(space, tasks.raise_input_error)
    with pytest.raises(InputError, match="2 unfinished jobs"):
        submit(space, tasks.raise_input_error)
    submit(workspace.get_space("modest"), tasks.raise_input_error)
    queue.cancel(space, first)
    assert queue.get_status(space, first).state == "cancelled"
    submit(space, tasks.raise_input_error)


def test_cancelling_frees_the_only_slot_for_the_next_job(space, start_worker):
    slow, quick = submit(space, tasks.sleep_until_cancelled), submit(space, tasks.add, a=1, b=2)
    start_worker(job_slots=1)
    status = wait_until_running(space, slow)
    assert (status.state, status.message, status.fraction) == ("running", "Lingering", 0.5)
    start_worker(job_slots=1).process.wait()
    assert queue.get_status(space, quick).state == "queued"
    queue.cancel(space, slow)
    assert wait_until_ended(space, slow).state == "cancelled"
    assert wait_until_ended(space, quick).result["sum"] == 3


def test_a_killed_job_says_that_it_died_and_the_queue_goes_on(space, start_worker):
    slow, quick = submit(space, tasks.sleep_until_cancelled), submit(space, tasks.add, a=1, b=2)
    start_worker()
    os.kill(wait_until_running(space, slow).result["pid"], signal.SIGKILL)
    assert (wait_until_ended(space, slow).state, wait_until_ended(space, slow).message) == ("died", queue.DIED)
    assert wait_until_ended(space, quick).state == "done"


def test_failures_are_explained_and_the_log_names_no_patient(space, start_worker):
    rejected, crashed = (
        submit(space, tasks.raise_input_error),
        submit(space, tasks.raise_key_error, patient="Patient-0042"),
    )
    unknown = submit(space, tasks.add, a=1, b=2)
    space.update_item("job", unknown, task="os:getpid")
    worker = start_worker()
    assert wait_until_ended(space, rejected).message == "Not like this."
    assert "fault in boldtile (KeyError)" in wait_until_ended(space, crashed).message
    assert wait_until_ended(space, unknown).state == "failed"
    assert "in raise_key_error" in worker.log.read_text()
    assert "Patient-0042" not in worker.log.read_text()


@pytest.mark.parametrize(
    ("limit", "expected_text"), [({"job_minutes": 0.002}, "0.002 minutes"), ({"job_gb": 0.3}, "0.3 GB")]
)
def test_a_job_stops_at_its_limits(space, start_worker, limit, expected_text):
    id = submit(space, tasks.sleep_until_cancelled, megabytes=300)
    start_worker(**limit)
    assert wait_until_ended(space, id).state == "failed"
    assert expected_text in wait_until_ended(space, id).message


def test_deleting_its_scan_ends_a_job(space, start_worker):
    with space.create_item("scan", "a", "A"):
        pass
    id = queue.submit(space, tasks.sleep_until_cancelled, "A job", {}, [("scan", "a")])
    worker = start_worker()
    wait_until_running(space, id)
    space.delete_items("scan", "a")
    assert worker.process.wait(60) == 0
    assert space.list_items("job") == []


def test_what_jobs_are_forked_from_starts_no_thread(monkeypatch, configure):
    configure(threads=2)
    precompilation.precompile_kernels("episodes")
    started = []
    monkeypatch.setattr(threading.Thread, "start", started.append)
    monkeypatch.setattr(Future, "result", lambda _: pytest.fail("it waits for a thread"))
    precompilation.preload_modules()
    assert not started


def test_removing_an_account_stops_its_running_and_queued_jobs(workspace, start_worker):
    Accounts(workspace).add("removed", "a long enough password")
    space = workspace.get_space("removed")
    running_id, _ = submit(space, tasks.sleep_until_cancelled), submit(space, tasks.sleep_until_cancelled)
    start_worker(job_slots=1)
    wait_until_running(space, running_id)
    Accounts(workspace).remove("removed")
    assert not queue.is_alive(workspace, running_id)
    assert queue.list_entries(workspace, "waiting") == queue.list_entries(workspace, "running") == []
