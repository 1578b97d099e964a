"""Jobs on other machines, through Celery. Messages carry ids only: the data are in the shared workspace."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from celery import Celery
from kombu.exceptions import OperationalError

from boldtile.engine.core.config import get_config
from boldtile.engine.jobs import queue, worker
from boldtile.engine.workspace.store import Workspace

EXPIRY_SECONDS = 10
"""The expiry of a notification. The server repeats it for as long as any job waits."""

celery = Celery("boldtile", broker=get_config().broker)
celery.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    worker_prefetch_multiplier=1,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": 2},
)


def notify_workers() -> None:
    with suppress(OperationalError):  # the broker is down; the notification is repeated
        celery.send_task("boldtile.drain", expires=EXPIRY_SECONDS)


def request_remote_workers(user: str, job_id: str, count: int) -> None:
    """Open a new connection: a job's process must not use those that it inherited through the fork."""
    with suppress(OperationalError), celery.connection_for_write() as connection:
        for _ in range(count):
            celery.send_task("boldtile.assist", (user, job_id), connection=connection)


def run_worker(job_count: int, run_job: worker.JobRunner, run_searches: Callable[[queue.Job], None]) -> None:
    """Run a Celery worker with `job_count` processes until it is stopped."""

    @celery.task(name="boldtile.drain")
    def execute_waiting_jobs() -> None:
        worker.execute_waiting_jobs(run_job)

    @celery.task(name="boldtile.assist")
    def run_remote_searches(user: str, job_id: str) -> None:
        """Execute some of the searches of another worker's job, for as long as that job runs."""
        space = Workspace().get_space(user)
        if (item := space.find_item("job", job_id)) and not queue.get_status(space, job_id).has_ended:
            job = queue.Job(space, job_id)
            os.waitpid(worker.fork(partial(worker.supervise, item, job, partial(run_searches, job), lambda _: None)), 0)

    flags = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    celery.worker_main(["worker", f"--concurrency={job_count}", f"--hostname={os.getpid()}@%h", *flags])
