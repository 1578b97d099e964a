"""Jobs on a page: submission, and the panel that shows their status. The browser's side is `assets/jobs.js`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from dash import ClientsideFunction, Input, Output, clientside_callback, dcc, html
from flask import request

from boldtile.components.server.access import get_space
from boldtile.components.server.routes import api
from boldtile.engine.jobs import queue
from boldtile.engine.workspace.store import ItemNotFoundError

_PARENT_KINDS = ("scan", "run")


def _collect_strings(value: Any) -> set[str]:
    if isinstance(value, dict | list | tuple):
        return set().union(*map(_collect_strings, value.values() if isinstance(value, dict) else value))
    return {value} if isinstance(value, str) else set()


def submit(function: Callable[..., dict[str, Any]], title: str, /, **payload: Any) -> str:
    """Queue `function(job, **payload)` for the current user. Return the job id, for a panel's `job` store.

    Deleting a scan or run whose id is in the payload stops the job and removes it.
    """
    space = get_space()
    parents = [(kind, id) for id in _collect_strings(payload) for kind in _PARENT_KINDS if space.find_item(kind, id)]
    return queue.submit(space, function, title, payload, parents)


class JobPanel:
    """Polls a page's latest job, across reloads. Earlier jobs continue in the top bar. Instantiate it at import time.

    Store ids: `job` takes the id from `submit`; `result` receives the job's published results and return value;
    `status` receives its `id`, `state` and `message` whenever the state changes.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.job, self.result, self.status = f"{name}-job", f"{name}-job-result", f"{name}-job-status"
        # On page load, Dash calls only callbacks that have an output, and an input that no other callback sets.
        dependencies = Output(f"{self.job}-view", "title"), Input(self.job, "data"), Input(self.job, "id")
        clientside_callback(ClientsideFunction("jobs", "follow"), *dependencies)

    def layout(self, job: str | None = None) -> html.Div:
        """Return the panel, which is hidden until there is a job. `job` is the id of a job to poll immediately."""
        view = html.Div(id=f"{self.job}-view", className="job-panel", role="status")
        return html.Div([dcc.Store(self.job, data=job), dcc.Store(self.result), dcc.Store(self.status), view])


@api.get("/jobs")
def list_jobs() -> dict[str, Any]:
    """List the user's waiting, running and crashed jobs, and those named in `?id=`."""
    space = get_space()
    entries = queue.list_entries(space.workspace, "running") + queue.list_entries(space.workspace, "waiting")
    jobs = {}
    for id in [entry.id for entry in entries if entry.user == space.user] + request.args.getlist("id"):
        with suppress(ItemNotFoundError):
            jobs[id] = {"title": space.get_owned_item("job", id).name, **asdict(queue.get_status(space, id))}
    return jobs


@api.delete("/jobs/<id>")
def cancel_job(id: str) -> dict[str, Any]:
    """Cancel a job or, if it has ended, delete it."""
    if queue.get_status(get_space(), id).has_ended:
        get_space().delete_items("job", id)
    else:
        queue.cancel(get_space(), id)
    return {}
