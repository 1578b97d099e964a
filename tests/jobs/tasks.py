"""Tasks that succeed or fail on demand. Run as a module, this is a worker that drains the queue."""

import os
import time

from boldtile.components.background.worker import make_job_runner
from boldtile.engine.core.errors import InputError
from boldtile.engine.jobs.queue import task
from boldtile.engine.jobs.worker import execute_in_slot
from boldtile.engine.workspace.store import Workspace


@task("test.add")
def add(job, a, b):
    return {"sum": a + b, "at": time.time_ns()}


@task("test.linger")
def sleep_until_cancelled(job, megabytes=0):
    held = b"x" * (megabytes * 10**6)
    job.report_progress("Lingering", 0.5)
    job.publish({"pid": os.getpid(), "held": len(held)})
    time.sleep(120)


@task("test.refuse")
def raise_input_error(job):
    raise InputError("Not like this.")


@task("test.crash")
def raise_key_error(job, patient):
    raise KeyError(patient)


if __name__ == "__main__":
    execute_in_slot(make_job_runner(Workspace().ensure_directory("server", "callbacks")))
