"""End-to-end tests of a multi-user server behind nginx, under a path prefix."""

import re

import pytest
from playwright.sync_api import expect

from boldtile.engine.accounts.registry import Accounts
from boldtile.engine.workspace import links
from tests.browser.checks import drop_files, find_serious_violations
from tests.support.harness import ROOT, Daemon, Server, find_free_port, is_listening, wait_until
from tests.support.inputs import write_table

PASSWORD = "a long enough password"
NGINX_CONFIG = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{ listen 127.0.0.1:{port}; {location} }}
}}"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory, require_program):
    """A server behind nginx, configured with the `location` block from docs/server.md."""
    require_program("nginx")
    directory, port = tmp_path_factory.mktemp("lab"), find_free_port()
    (location,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.DOTALL)
    with Server(directory, prefix="/boldtile", proxy="127.0.0.1", web_workers=1) as server:
        (directory / "nginx.conf").write_text(
            NGINX_CONFIG.format(port=port, location=location.replace("8050", str(server.port)))
        )
        for name in ("head", "student"):
            Accounts(server.get_space().workspace).add(name, PASSWORD)
        with Daemon(["nginx", "-p", str(directory), "-c", "nginx.conf", "-e", "stderr"], directory / "nginx.log"):
            wait_until(lambda: is_listening(port))
            yield server, f"http://127.0.0.1:{port}/boldtile"


def log_in(page, url, name):
    page.goto(url)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    assert not find_serious_violations(page)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(url)


def click_account_menu(page, name, entry):
    page.locator("#account summary", has_text=name).click()
    page.locator("#account").get_by_text(entry).click()


def test_sign_in_upload_run_share_and_sign_out(page, lab, tmp_path):
    server, url = lab
    external_urls = []
    page.on("request", lambda entry: entry.url.startswith((url, "data:", "blob:")) or external_urls.append(entry.url))
    log_in(page, f"{url}/", "head")
    drop_files(page, write_table(tmp_path / "visit.tsv"))
    expect(page.locator("#explore h1")).to_contain_text("visit")
    page.wait_for_url(re.compile("run="))
    page.get_by_role("switch", name="Share with the lab").click()
    run = wait_until(lambda: [entry for entry in server.get_space("head").list_items("run") if entry.is_shared])[0]
    click_account_menu(page, "head", "Admin")
    expect(page.get_by_role("cell", name="head").last).to_be_visible()
    assert not find_serious_violations(page)
    click_account_menu(page, "head", "Sign out")

    log_in(page, f"{url}/admin", "student")
    expect(page.get_by_text("This page is for administrators.")).to_be_visible()
    page.goto(f"{url}/?run={run.id}")
    expect(page.get_by_text("Shared by head")).to_be_visible()
    expect(page.locator("#explore h1")).to_contain_text("visit")
    assert not external_urls and "visit" not in server.log.read_text()


def test_a_link_is_listed_and_revoked(page, browser, lab):
    server, url = lab
    with server.get_space("student").create_item("presentation", "p", "Seminar"):
        pass
    link = f"{url}/shared/{links.create_link(server.get_space('student'), 'p', '<h1>Slides</h1>', 1)}"
    with browser.new_context() as anonymous:
        assert anonymous.request.get(link).text() == "<h1>Slides</h1>"
        log_in(page, f"{url}/links", "student")
        expect(page.get_by_role("cell", name="Seminar")).to_be_visible()
        assert not find_serious_violations(page)
        page.get_by_role("button", name="Revoke").click()
        expect(page.get_by_text("No link is open")).to_be_visible()
        assert anonymous.request.get(link).status == 404


def test_slow_sign_out_does_not_race_with_background_requests(page, lab):
    """The cookie is cleared before the page unloads. A 401 in between would redirect the next user to this page."""
    _, url = lab

    def send_delayed_response(route):
        response = route.fetch(max_redirects=0)
        page.wait_for_timeout(1000)
        route.fulfill(response=response)

    log_in(page, f"{url}/admin", "head")
    page.route(f"{url}/logout", send_delayed_response)
    page.evaluate("""addEventListener("submit", () => setInterval(() => dispatchEvent(new Event("focus")), 50))""")
    click_account_menu(page, "head", "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
    assert page.url == f"{url}/login"


def test_expired_session_redirects_to_sign_in_with_next(page, lab):
    _, url = lab
    page.route("**/api/jobs?*", lambda route: route.fulfill(json={}))  # so that only Dash's requests get a 401
    log_in(page, f"{url}/admin", "head")
    expect(page.get_by_role("heading", name="Disk")).to_be_visible()
    page.context.clear_cookies()
    expect(page.get_by_label("Password")).to_be_visible()
    assert page.url == f"{url}/login?next=admin"
    page.errors[:] = [problem for problem in page.errors if "401" not in problem]
