"""Dash's background-callback manager, changed so that it never forks the web worker.

The stock manager forks a threaded process, which can hang on an inherited lock or, after OpenMP has run, return
wrong numbers. This one signals the fork server in `background.worker`, or Celery if a broker is set.
Progress, partial results and cancellation use the job's directory, so they outlive the page and the web worker.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from dash import DiskcacheManager
from diskcache import Cache

from boldtile.components.background.callback import make_cache_key
from boldtile.components.server.access import get_space, get_workspace
from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError
from boldtile.engine.jobs import queue
from boldtile.engine.jobs.cleanup import delete_expired_items

CHECK_SECONDS = 2
CLEANUP_SECONDS = 3600


class JobManager(DiskcacheManager):
    def __init__(self) -> None:
        get_workspace().update_disk_reserve()
        super().__init__(Cache(get_workspace().ensure_directory("server", "callbacks")))
        self.handle.close()  # no connection may cross gunicorn's fork
        self._lock = threading.Lock()
        self._fork_server: subprocess.Popen[bytes] | None = None
        self._started_in: int | None = None

    def start(self) -> None:
        """Start the monitor thread, once in each web worker."""
        with self._lock:
            is_first, self._started_in = self._started_in != os.getpid(), os.getpid()
        if is_first:
            threading.Thread(target=self._monitor_queue, daemon=True).start()

    def _monitor_queue(self) -> None:
        """Start jobs whose notification was lost to a closed tab or a restart, and delete expired items hourly."""
        self.notify_workers()
        cleanup_time = 0.0
        while True:
            time.sleep(CHECK_SECONDS)
            with suppress(OSError):
                get_workspace().update_disk_reserve()
                if queue.list_entries(get_workspace(), "waiting"):
                    self.notify_workers()
                if time.time() - cleanup_time > CLEANUP_SECONDS:
                    cleanup_time = time.time()
                    delete_expired_items(get_workspace())

    def notify_workers(self) -> None:
        if get_config().broker:
            from boldtile.engine.jobs.broker import notify_workers

            notify_workers()
            return
        with self._lock:
            if self._fork_server is None or self._fork_server.poll() is not None:
                self._fork_server = subprocess.Popen(
                    [sys.executable, "-m", "boldtile.components.background.worker"],
                    stdin=subprocess.PIPE,
                    bufsize=0,
                    cwd=Path(__file__).parents[3],
                    env=os.environ | {"BOLDTILE_WORKSPACE": str(get_workspace().root)},
                )
            with suppress(BrokenPipeError):  # it has just died; the next call starts another
                assert self._fork_server.stdin
                self._fork_server.stdin.write(b"\n")

    def build_cache_key(self, fn: Any, args: list[str], *_: Any, **__: Any) -> str:
        return make_cache_key(get_space().user, args[0])

    def call_job_fn(self, key: str, job_fn: Any, args: list[str], context: Any) -> str:
        """Signal the workers, which have their own `job_fn`. `context` holds cookies, so it is discarded."""
        if get_space().find_item("job", args[0]):
            self.notify_workers()
        return args[0]

    def job_running(self, job: str) -> bool:
        """The job's lock is released only after the callback's output is in the cache."""
        with suppress(InputError):
            return not queue.get_status(get_space(), job).has_ended or queue.is_alive(get_workspace(), job)
        return False

    def terminate_job(self, job: str) -> None:
        """Dash calls this when the callback fires again. A second job must not end the first."""
