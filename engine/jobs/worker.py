"""Execute jobs, each in its own process, within limits on time and memory.

The child process that claims a job passes it to a `JobRunner`, which must call `execute_job`.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import psutil
from filelock import Timeout

from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import format_error_message
from boldtile.engine.core.parallel import get_thread_count
from boldtile.engine.jobs import queue
from boldtile.engine.jobs.queue import Job, QueueEntry, Status
from boldtile.engine.workspace.store import Item, Workspace

POLL_SECONDS = 0.03
NICENESS = 10

type JobRunner = Callable[[QueueEntry], None]


def fork(function: Callable[[], object]) -> int:
    """Call `function` in a child process, which never returns into the caller's code."""
    if pid := os.fork():
        return pid
    try:
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        function()
    except BaseException as error:
        format_error_message(error)
    finally:
        os._exit(0)


def _lower_priority() -> None:
    os.nice(max(0, NICENESS - os.nice(0)))


def _check_limits(item: Item, started: float) -> Status | None:
    if (item.directory / "cancel").exists() or not item.directory.exists():
        return Status("cancelled", "Cancelled.")
    if time.monotonic() - started > get_config().job_minutes * 60:
        return Status("failed", f"This job was stopped at its limit of {get_config().job_minutes:g} minutes.")
    if psutil.Process().memory_info().rss > get_config().job_gb * 1e9:
        return Status("failed", f"This job was stopped at its limit of {get_config().job_gb:g} GB of memory.")
    return None


def supervise(item: Item, job: Job, function: Callable[[], object], report: Callable[[Status], None]) -> Status:
    """Call `function` on a thread until it returns or must stop. The caller must then end the process."""
    from boldtile.engine.core.jit import COMPILING, monitor_compilation

    compiling = threading.Event()

    def call_function() -> None:
        try:
            with monitor_compilation(compiling.set, compiling.clear):
                result = function()
            job.status = Status("done", result=result if isinstance(result, dict) else {})
        except BaseException as error:
            job.status = Status("failed", format_error_message(error), result=job.status.result)

    _lower_priority()
    thread = threading.Thread(target=call_function, daemon=True)
    thread.start()
    started, reported = time.monotonic(), None
    while True:
        thread.join(POLL_SECONDS)
        status = job.status
        if status.has_ended:
            return status
        if stop := _check_limits(item, started):
            return replace(stop, result=status.result)
        if compiling.is_set():
            status = replace(status, message=COMPILING)
        if status != reported:
            with suppress(OSError):  # a failed progress update must not end the job
                report(status)
            reported = status


def execute_job(job_id: str) -> Status:
    """Execute the job that this process has claimed, and store and return its final status."""
    workspace = Workspace()
    user = next(entry.user for entry in queue.list_entries(workspace, "running") if entry.id == job_id)
    space = workspace.get_space(user)
    if not (item := space.find_item("job", job_id)):
        return Status("cancelled")
    job = Job(space, job_id)

    def call_task() -> object:
        return queue.TASKS[queue.get_task_name(item)](job, **item.meta["payload"])

    final_status = supervise(item, job, call_task, partial(queue.write_status, item))
    with suppress(OSError):  # the job was deleted or the disk is full: `queue.get_status` reports which
        queue.write_status(item, final_status)
    return final_status


def _claim_next_job(workspace: Workspace, run_job: JobRunner) -> None:
    for entry in queue.list_entries(workspace, "waiting"):
        running_path = workspace.ensure_directory("running") / str(entry)
        with suppress(Timeout, FileNotFoundError), queue.get_job_lock(workspace, entry.id).acquire(blocking=False):
            (workspace.root / "waiting" / str(entry)).rename(running_path)
            try:
                return run_job(entry)
            finally:
                running_path.unlink()
    time.sleep(POLL_SECONDS)  # other workers are claiming the remaining entries


def execute_waiting_jobs(run_job: JobRunner) -> None:
    """Execute waiting jobs in priority order until there are none."""
    workspace = Workspace()
    while queue.list_entries(workspace, "waiting"):
        os.waitpid(fork(partial(_claim_next_job, workspace, run_job)), 0)


def execute_in_slot(run_job: JobRunner) -> None:
    """Drain the queue, unless all of this machine's job slots are in use."""
    workspace = Workspace()
    for index in range(get_config().job_slots or max(2, get_thread_count())):
        slot = workspace.get_lock(f"slot.{index}")
        with suppress(Timeout):
            # Checking again after the release catches a job that arrived in between and found no slot.
            while queue.list_entries(workspace, "waiting"):
                with slot.acquire(blocking=False):
                    execute_waiting_jobs(run_job)
            return


def run_fork_server(run_job: JobRunner, preload: Callable[[], bool], is_compiled: Callable[[], bool]) -> None:
    """Fork a worker for each byte on standard input. `preload` returns False if the kernels are not compiled yet."""
    _lower_priority()  # the first page is rendered meanwhile
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    is_loaded = preload()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # no zombies
    while os.read(sys.stdin.fileno(), 1):
        fork(partial(execute_in_slot, run_job))
        if not is_loaded and is_compiled():
            is_loaded = preload()
