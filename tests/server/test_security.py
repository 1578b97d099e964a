import time

import pytest

from boldtile.engine.accounts.registry import Accounts
from boldtile.engine.core.errors import InputError
from boldtile.engine.workspace import links
from tests.server.conftest import PASSWORD

UPLOAD = {"json": [{"path": "a.csv", "size": 1}]}


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, 200),
        ({"headers": {"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}}, 200),
        ({"base_url": "http://[::1]:8050"}, 200),
        ({"base_url": "http://rebound.example"}, 403),
        ({"base_url": "http://localhost.rebound.example"}, 403),
        ({"headers": {"Origin": "http://other.example"}}, 403),
        ({"headers": {"Origin": "http://localhost:9000"}}, 403),
        ({"headers": {"Origin": "null"}}, 403),
        ({"headers": {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}}, 403),
        ({"headers": {"X-Forwarded-For": "192.0.2.7"}}, 403),
        ({"environ_base": {"REMOTE_ADDR": "192.0.2.7"}}, 403),
    ],
    ids=str,
)
def test_without_accounts_only_local_same_origin_requests_pass(application, configure, options, status):
    configure(accounts=False)
    assert application.test_client().post("/api/uploads", **UPLOAD, **options).status_code == status


def test_by_default_there_are_accounts_and_none_exists(application):
    client = application.test_client()
    assert client.get("/healthz").status_code == 200
    assert client.get("/scans?scan=a").location == "/login?next=scans?scan%3Da"
    assert "no account yet" in client.get("/login").text
    assert client.post("/login", data={"name": "admin", "password": ""}).status_code == 401


def test_another_site_cannot_use_a_session(signed_in):
    client = signed_in("one")
    assert client.post("/api/uploads", **UPLOAD).status_code == 200
    assert client.post("/api/uploads", **UPLOAD, headers={"Origin": "http://other.example"}).status_code == 403
    assert client.post("/logout", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}).status_code == 200


def test_cookie_flags_redirect_and_content_security_policy(application, workspace):
    Accounts(workspace).add("one", PASSWORD)
    assert PASSWORD not in Accounts(workspace).path.read_text()
    client, form = application.test_client(), {"name": " One", "password": PASSWORD}
    response = client.post("/login?next=//other.example", data=form, base_url="https://localhost")
    assert response.location == "https://localhost/other.example"
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(response.headers["Set-Cookie"].split("; "))
    page = client.get("/", base_url="https://localhost")
    policy = dict(part.strip().split(" ", 1) for part in page.headers["Content-Security-Policy"].split(";"))
    assert policy["default-src"] == "'self'" and "unsafe" not in policy["script-src"]


def test_failed_logins_are_throttled_without_blocking_other_addresses(application, workspace):
    Accounts(workspace).add("one", PASSWORD)

    def try_login(password, address="192.0.2.1"):
        form = {"name": "one", "password": password}
        return application.test_client().post("/login", data=form, environ_base={"REMOTE_ADDR": address}).status_code

    assert [try_login("wrong") for _ in range(6)] == [401] * 5 + [429]
    assert try_login(PASSWORD) == 429
    assert try_login(PASSWORD, "192.0.2.2") == 302


def test_a_new_password_or_a_removal_ends_sessions(signed_in, workspace):
    first, second = signed_in("one"), signed_in("two")
    with pytest.raises(InputError, match="at least 10"):
        Accounts(workspace).set_password("one", "short")
    assert first.get("/api/jobs").status_code == 200
    Accounts(workspace).set_password("one", PASSWORD + "!")
    Accounts(workspace).remove("two")
    Accounts(workspace).add("two", PASSWORD)
    assert [client.get("/api/jobs").status_code for client in (first, second)] == [401, 401]


def test_users_change_their_own_password_with_the_old_one(signed_in, workspace):
    client = signed_in("one")
    assert client.post("/password", data={"password": "wrong", "new": "another long one"}).status_code == 400
    assert client.post("/password", data={"password": PASSWORD, "new": "another long one"}).status_code == 302
    assert Accounts(workspace).authenticate("one", "another long one")
    assert client.get("/api/jobs").status_code == 200


def test_user_header_is_trusted_only_from_the_configured_proxy(application, configure, workspace):
    configure(proxy="192.0.2.1", user_header="Remote-User")

    def upload_from(address, **headers):
        client = application.test_client()
        return client.post("/api/uploads", **UPLOAD, headers=headers, environ_base={"REMOTE_ADDR": address}).status_code

    assert upload_from("192.0.2.2", **{"Remote-User": "one", "X-Forwarded-For": "192.0.2.1"}) == 401
    assert upload_from("192.0.2.1", **{"Remote-User": "../one"}) == 401
    assert upload_from("192.0.2.1", **{"Remote-User": "One", "X-Forwarded-For": "192.0.2.9"}) == 200
    assert len(workspace.get_space("one").list_items("upload")) == 1


@pytest.mark.parametrize("cause", ["revoked", "expired", "scan deleted", "account removed"])
def test_link_serves_only_its_page_while_valid(application, signed_in, workspace, monkeypatch, cause):
    signed_in("one")
    space, anonymous = workspace.get_space("one"), application.test_client()
    with space.create_item("scan", "s", "S"):
        pass
    with space.create_item("presentation", "p", "P", [("scan", "s")]):
        pass
    token = links.create_link(space, "p", "<h1>Slides</h1>", days=1)
    response = anonymous.get(f"/shared/{token}")
    assert response.text == "<h1>Slides</h1>"
    assert response.headers["Content-Security-Policy"].startswith("sandbox allow-scripts; default-src 'none'")
    assert anonymous.get("/api/jobs").status_code == 401
    assert anonymous.get(f"/shared/{space.list_items('link')[0].id}").status_code == 404

    after_expiry = time.time() + 86_401
    {
        "revoked": lambda: space.delete_items("link", space.list_items("link")[0].id),
        "expired": lambda: monkeypatch.setattr(links.time, "time", lambda: after_expiry),
        "scan deleted": lambda: space.delete_items("scan", "s"),
        "account removed": lambda: Accounts(workspace).remove("one"),
    }[cause]()
    assert anonymous.get(f"/shared/{token}").status_code == 404


def test_static_assets_are_cacheable_and_user_data_is_not(signed_in):
    client = signed_in("one")
    paths = ["/assets/jobs.js?m=1", "/_dash-component-suites/plotly/package_data/plotly.min.js", "/api/jobs?m=1", "/"]
    policies = [client.get(path).headers["Cache-Control"] for path in paths]
    assert policies == ["max-age=31536000, immutable", "no-cache", "no-store", "no-store"]
