import os
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Error, expect

from tests.support.harness import Server, launch_chromium

TIMEOUT_MS = 90_000
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="session")
def browser():
    with ExitStack() as stack:
        try:
            instance = stack.enter_context(launch_chromium())
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("needs Chromium")
        yield instance


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as instance:
        yield instance


@pytest.fixture
def server(running_server):
    """A single-user server with an empty workspace. `server.get_space()` gives access to its items."""
    yield running_server
    space = running_server.get_space()
    space.workspace.remove_directory(space.root)


@pytest.fixture
def context(browser):
    browser_context = browser.new_context(viewport={"width": 1366, "height": 768})
    browser_context.set_default_timeout(TIMEOUT_MS)
    yield browser_context
    browser_context.close()


@pytest.fixture
def page(context):
    """Fails the test on a console error, a dialog or a request to another host, unless it clears `page.errors`."""
    browser_page = context.new_page()
    problems = browser_page.errors = []

    def check_host(request):
        url = urlsplit(request.url)
        if url.scheme.startswith(("http", "ws")) and url.hostname != "127.0.0.1":
            problems.append(f"request to {request.url}")

    browser_page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
    browser_page.on("pageerror", lambda error: problems.append(str(error)))
    browser_page.on("dialog", lambda dialog: (problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    browser_page.on("request", check_host)
    yield browser_page
    assert not problems
