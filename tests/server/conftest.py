import pytest

from boldtile.components.application import create_app
from boldtile.components.server import access, login
from boldtile.engine.accounts.registry import Accounts
from tests.support.client import build_callback_request

PASSWORD = "a long enough password"


@pytest.fixture
def application(workspace, monkeypatch):
    """The app in this process, with accounts, on an empty workspace. It starts no job."""
    for cached in (access.get_workspace, login._get_attempt_counters):
        cached.cache_clear()
    server = create_app().server
    monkeypatch.setattr(server.extensions["job_manager"], "_monitor_queue", lambda: None)
    monkeypatch.setattr(server.extensions["job_manager"], "notify_workers", lambda: None)
    yield server
    access.get_workspace.cache_clear()


@pytest.fixture
def signed_in(application, workspace):
    """Makes an account, and returns a client that has signed in with it."""

    def sign_in(name):
        Accounts(workspace).add(name, PASSWORD)
        client = application.test_client()
        assert client.post("/login", data={"name": name, "password": PASSWORD}).status_code == 302
        return client

    return sign_in


def call_callback(client, output, values, pattern_matches=()):
    declared = next(entry for entry in client.get("/_dash-dependencies").json if output in entry["output"])
    body = build_callback_request(declared, values.get, lambda _: pattern_matches, 0)
    return client.post("/_dash-update-component", json=body).text
