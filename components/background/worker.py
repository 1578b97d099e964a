"""Entry points of the processes that run the background callback. They import no page.

Run as a module, this is the fork server that each web worker starts: single-threaded, with the engine loaded.
"""

from pathlib import Path

from dash import DiskcacheManager
from diskcache import Cache

from boldtile.components.background.callback import make_cache_key
from boldtile.engine.core.config import CACHE
from boldtile.engine.jobs import worker
from boldtile.engine.jobs.queue import QueueEntry
from boldtile.engine.tasks import cohort, compare, examples, group, library, precompilation, runs, uploads  # noqa: F401
from boldtile.engine.workspace.store import Workspace

RESULT_EXPIRY_SECONDS = 600


def make_job_runner(cache_directory: Path) -> worker.JobRunner:
    """Return a function that passes a job to Dash's wrapper of the callback, which writes the output to the cache."""
    manager = DiskcacheManager(Cache(cache_directory))
    manager.handle.close()  # no SQLite connection may cross a fork
    (job_fn,) = manager.func_registry.values()

    def run_callback(entry: QueueEntry) -> None:
        key = make_cache_key(entry.user, entry.id)
        job_fn(key, f"{key}-progress", [entry.id], {}, expire=RESULT_EXPIRY_SECONDS)

    return run_callback


def run_remote_worker(job_count: int) -> None:
    """Use a cache on this machine, because SQLite is unsafe on the workspace's network storage."""
    from boldtile.engine.jobs import broker

    precompilation.preload_modules()
    broker.run_worker(job_count, make_job_runner(CACHE / "callbacks"), runs.run_remote_searches)


if __name__ == "__main__":
    run_job = make_job_runner(Workspace().ensure_directory("server", "callbacks"))
    worker.run_fork_server(run_job, precompilation.preload_modules, precompilation.is_compiled)
