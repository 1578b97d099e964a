"""Jobs run through the body of the Dash background callback, and in no other way."""

import pytest
from diskcache import Cache

from boldtile.components.background import callback
from boldtile.components.background.worker import make_job_runner
from boldtile.engine.accounts.registry import Accounts
from boldtile.engine.core.model import Scan
from boldtile.engine.jobs import queue, worker
from boldtile.engine.storage import serialization
from boldtile.engine.tasks import runs
from boldtile.engine.workspace.store import Workspace
from tests.jobs import tasks
from tests.server.conftest import application, call_callback, signed_in  # noqa: F401
from tests.support.client import Client, build_callback_request
from tests.support.harness import Server, wait_until
from tests.support.inputs import make_planted_series

PASSWORD = "a long enough password"


def start_callback(client, job_id):
    """Fire the callback as a browser does. Return a function that polls it once."""
    declared = next(entry for entry in client.callbacks if entry["output"] == f"{callback.FINAL_STATE}.data")
    body = build_callback_request(declared, lambda _: job_id, lambda _: [], 0)
    handles = client.send_request("POST", "/_dash-update-component", json=body)
    return lambda: client.send_request("POST", "/_dash-update-component", json=body, params=handles) or {"response": {}}


def test_the_callback_outputs_the_final_state_to_the_owner_only(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    for user in ("owner", "other"):
        Accounts(workspace).add(user, PASSWORD)
    space = workspace.get_space("owner")
    with space.create_item("scan", "a", "A") as directory:
        serialization.save_scan(directory / "scan.npz", Scan.from_array(make_planted_series()))
    with Server(tmp_path, accounts=True) as server:
        payload = {"scan_id": "a", "settings": {"algorithm": "ccc", "surrogates": 0}}
        job_id = queue.submit(space, runs.run_scan, "Run", payload)
        poll_as_other = start_callback(Client(server.url, "other", PASSWORD), job_id)
        poll_as_owner = start_callback(Client(server.url, "owner", PASSWORD), job_id)
        wait_until(lambda: queue.get_status(space, job_id).has_ended and not queue.is_alive(workspace, job_id))
        assert not poll_as_other().get("response")
        assert poll_as_owner()["response"] == {callback.FINAL_STATE: {"data": "done"}}


@pytest.mark.parametrize(("has_body", "expected_state"), [(True, "done"), (False, "died")])
def test_no_job_finishes_without_the_callback_body(space, tmp_path, monkeypatch, has_body, expected_state):
    def raise_error(job_id):
        raise KeyError("Patient-0042")

    monkeypatch.setattr(worker, "NICENESS", 0)
    if not has_body:
        monkeypatch.setattr(callback, "execute_job", raise_error)
    job_id = queue.submit(space, tasks.add, "A job", {"a": 1, "b": 2})
    worker._claim_next_job(space.workspace, make_job_runner(tmp_path / "cache"))
    assert queue.get_status(space, job_id).state == expected_state
    assert Cache(tmp_path / "cache")[callback.make_cache_key(space.user, job_id)] == expected_state


def test_the_web_process_never_runs_the_callback_body(signed_in, workspace):  # noqa: F811
    client, space = signed_in("owner"), workspace.get_space("owner")
    job_id = queue.submit(space, tasks.add, "A job", {"a": 1, "b": 2})
    assert "cacheKey" in call_callback(client, callback.FINAL_STATE, {f"{callback.LAUNCH}.data": job_id})
    assert queue.get_status(space, job_id).state == "queued"
