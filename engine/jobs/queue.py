"""The on-disk job queue: submission, priority, status and cancellation.

A job is a workspace item. Until it ends it also has a queue entry, an empty file in `waiting/` or `running/` whose name
sorts by priority. The process that executes a job holds its lock, so a running job with a free lock has died.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from filelock import FileLock, Timeout

from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import DISK_FULL, InputError
from boldtile.engine.storage import atomic_files
from boldtile.engine.workspace.store import Item, UserWorkspace, Workspace, generate_id, list_entry_names

DIED = "This job died before it finished: it was killed, or the server stopped. Earlier work is safe; start it again."


@dataclass(frozen=True)
class Status:
    state: Literal["queued", "running", "done", "failed", "cancelled", "died"] = "queued"
    message: str = ""
    fraction: float | None = None
    result: dict[str, Any] | None = None
    """What the job last published, or returned."""

    @property
    def has_ended(self) -> bool:
        return self.state not in ("queued", "running")


@dataclass
class Job:
    """The first argument of a task. The worker writes `status` to disk a few times a second."""

    space: UserWorkspace
    id: str
    status: Status = field(default_factory=lambda: Status("running", "Starting"))

    def report_progress(self, message: str, fraction: float | None) -> None:
        self.status = replace(self.status, message=message, fraction=fraction)

    def publish(self, result: dict[str, Any]) -> None:
        """Send a partial result to the page."""
        self.status = replace(self.status, result=result)


type Task = Callable[..., dict[str, Any]]

TASKS: dict[str, Task] = {}
_RENAMED_TASKS = {
    "engine.cohort.job:import_task": "cohort.import",
    "engine.cohort.job:cohort_task": "cohort.analyse",
    "engine.cohort.job:assign_task": "cohort.assign",
    "engine.cohort.job:open_task": "cohort.open_scan",
    "engine.compare.job:compare_task": "compare.analyse",
    "engine.compare.job:simulation_task": "compare.simulate",
    "engine.dropped:drop_task": "run.from_upload",
    "engine.example:example_task": "run.example",
    "engine.group.job:group_task": "group.analyse",
    "engine.group.job:example_task": "group.example",
    "engine.library.changing:change_task": "library.change_options",
    "engine.library.changing:imitate_task": "library.copy_options",
    "engine.library.changing:attach_task": "library.attach_file",
    "engine.library.changing:join_task": "library.join_runs",
    "engine.library.importing:import_task": "library.import",
    "engine.runs:run_task": "run.analyse",
    "engine.runs:chance_task": "run.test_significance",
}
"""The task names in jobs that were queued by version 0.3 or earlier."""


def task[F: Task](name: str) -> Callable[[F], F]:
    """Register `function(job, **payload) -> dict`. Queued jobs store `name` and the payload's keys."""

    def register(function: F) -> F:
        TASKS[name] = function
        function.__dict__["task_name"] = name
        return function

    return register


def get_task_name(item: Item) -> str:
    return _RENAMED_TASKS.get(item.meta["task"], item.meta["task"])


class QueueEntry(NamedTuple):
    priority: int
    submitted: int
    id: str
    user: str

    def __str__(self) -> str:
        return f"{self.priority}.{self.submitted}.{self.id}.{self.user}"


def list_entries(workspace: Workspace, state: Literal["waiting", "running"]) -> list[QueueEntry]:
    parts = (name.split(".", 3) for name in list_entry_names(workspace.root / state))
    return sorted(QueueEntry(int(priority), int(submitted), id, user) for priority, submitted, id, user in parts)


def get_job_lock(workspace: Workspace, id: str) -> FileLock:
    return workspace.get_lock(f"job.{id}")


def is_alive(workspace: Workspace, id: str) -> bool:
    try:
        with get_job_lock(workspace, id).acquire(blocking=False):
            return False
    except Timeout:
        return True


def submit(
    space: UserWorkspace, function: Task, title: str, payload: dict[str, Any], parents: Iterable[tuple[str, str]] = ()
) -> str:
    """Queue a job. Scheduling is round-robin: no user's second job precedes another user's first."""
    space.check_disk_quota()
    workspace, id = space.workspace, generate_id()
    with workspace.get_lock("queue"):
        running = [entry for entry in list_entries(workspace, "running") if is_alive(workspace, entry.id)]
        active = running + list_entries(workspace, "waiting")
        user_priorities = [entry.priority for entry in active if entry.user == space.user]
        if len(user_priorities) >= get_config().queue_limit:
            raise InputError(f"You already have {len(user_priorities)} unfinished jobs. Wait for one, or cancel one.")
        lowest_priority = min((entry.priority for entry in active), default=0)
        current_priority = max((entry.priority for entry in running), default=lowest_priority)
        with space.create_item("job", id, title, parents, task=function.__dict__["task_name"], payload=payload):
            pass
        priority = max(current_priority, max(user_priorities, default=-1) + 1)
        (workspace.ensure_directory("waiting") / str(QueueEntry(priority, time.time_ns(), id, space.user))).touch()
    return id


def write_status(item: Item, status: Status) -> None:
    atomic_files.write_json(item.directory / "status.json", asdict(status))


def _read_status(item: Item) -> Status:
    try:
        return Status(**atomic_files.read_json(item.directory / "status.json"))
    except FileNotFoundError:
        return Status()


def get_status(space: UserWorkspace, id: str) -> Status:
    item, workspace = space.get_owned_item("job", id), space.workspace
    if (stored := _read_status(item)).has_ended:
        return stored
    # Checked in the order of the state transitions, so that a concurrent one is not reported as a death.
    waiting = [entry.id for entry in list_entries(workspace, "waiting")]
    if id in waiting:
        position = waiting.index(id) + 1
        is_busy = position > 1 or list_entries(workspace, "running")
        return Status("queued", f"Waiting: number {position} in the queue" if is_busy else "Starting")
    is_running = is_alive(workspace, id)
    if (stored := _read_status(item)).has_ended:
        return stored
    if is_running:
        return replace(stored, state="running", message=stored.message or "Starting")
    if (item.directory / "cancel").exists():
        return Status("cancelled", "Cancelled.", result=stored.result)
    return Status("died", DISK_FULL if workspace.is_disk_full() else DIED, result=stored.result)


def cancel(space: UserWorkspace, id: str) -> None:
    (space.get_owned_item("job", id).directory / "cancel").touch()
    for entry in list_entries(space.workspace, "waiting"):
        if entry.id == id:
            (space.workspace.root / "waiting" / str(entry)).unlink(missing_ok=True)
