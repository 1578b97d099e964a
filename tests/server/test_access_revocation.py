"""Access ends with the share, the session or the account that granted it."""

import io
import json
import os
import sys
import time

import pytest

from benchmarks.explore import store_scan
from boldtile.engine.accounts.registry import Accounts
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.jobs import queue
from boldtile.engine.jobs.cleanup import delete_expired_items
from boldtile.engine.tasks import library
from boldtile.engine.tasks.library import join_runs
from boldtile.engine.workspace import links, sessions
from boldtile.engine.workspace.store import ItemNotFoundError
from tests.server.conftest import PASSWORD, call_callback
from tests.support.inputs import encode_table, make_planted_series
from tests.uploading import upload_files

PATIENT_NAME = "Patient name"


def create_item(space, kind, id, *parents, name=PATIENT_NAME):
    with space.create_item(kind, id, name, parents):
        pass


def create_link(space, kind, id, name=PATIENT_NAME):
    create_item(space, "presentation", f"{kind}-{id}", (kind, id), name=name)
    return f"/shared/{links.create_link(space, f'{kind}-{id}', PATIENT_NAME, days=1)}"


def get_links_page(client):
    return call_callback(client, "_pages_content", {"_pages_location.pathname": "/links", "_pages_location.search": ""})


def revoke_link(client, link):
    call_callback(client, "links.children", {}, [({"revoke-link": link.id}, 1)])


@pytest.fixture
def spaces(workspace):
    """The workspaces of `owner`, who has a scan and a run of it, and of `reader`."""
    for name in ("owner", "reader"):
        Accounts(workspace).add(name, PASSWORD)
    owner = workspace.get_space("owner")
    create_item(owner, "scan", "s")
    create_item(owner, "run", "r", ("scan", "s"))
    return owner, workspace.get_space("reader")


def log_in(application, name):
    client = application.test_client()
    assert client.post("/login", data={"name": name, "password": PASSWORD}).status_code == 302
    return client


@pytest.mark.parametrize("shared_item", [("run", "r"), ("scan", "s")])
def test_unsharing_ends_other_users_links_permanently(application, spaces, shared_item):
    owner, reader = spaces
    owner.set_shared(*shared_item, True)
    if shared_item[0] == "scan":
        create_item(reader, "run", "r", ("scan", "s"))
    reader_url, owner_url = create_link(reader, "run", "r"), create_link(owner, "run", "r")
    client = application.test_client()
    assert client.get(reader_url).text == PATIENT_NAME
    owner.set_shared(*shared_item, False)
    assert (client.get(reader_url).status_code, client.get(owner_url).status_code) == (404, 200)
    with pytest.raises(InputError, match="no longer shares"):
        links.create_link(reader, "run-r", PATIENT_NAME, days=1)
    owner.set_shared(*shared_item, True)
    assert client.get(reader_url).status_code == 404


def test_link_that_version_0_2_left_open_after_unsharing_is_not_served(application, spaces):
    owner, reader = spaces
    owner.set_shared("run", "r", True)
    url = create_link(reader, "run", "r")
    (owner.root / "shared/run.r").unlink()
    assert application.test_client().get(url).status_code == 404
    owner.set_shared("run", "r", True)
    assert application.test_client().get(url).status_code == 404


def test_unsharing_ends_the_shares_of_derived_items(workspace, spaces):
    owner, reader = spaces
    owner.set_shared("scan", "s", True)
    create_item(reader, "group", "g", ("scan", "s"))
    reader.set_shared("group", "g", True)
    owner.set_shared("scan", "s", False)
    with pytest.raises(ItemNotFoundError):
        workspace.get_space("third").get_item("group", "g")
    with pytest.raises(InputError, match="no longer shares"):
        reader.set_shared("group", "g", True)
    assert reader.get_owned_item("group", "g")


def test_link_to_a_joined_scan_ends_with_its_sources(application, spaces):
    owner, reader = spaces
    for space in spaces:
        create_item(space, "job", "j")
    tables = {f"run{seed}.tsv": encode_table(make_planted_series(seed)) for seed in range(2)}
    scan_ids = library.import_scans(queue.Job(owner, "j"), upload_files(owner, tables))["scans"]
    for scan_id in scan_ids:
        owner.set_shared("scan", scan_id, True)
    url = create_link(reader, "scan", join_runs(queue.Job(reader, "j"), scan_ids)["open"])
    assert application.test_client().get(url).status_code == 200
    owner.delete_items("scan", scan_ids[1])
    assert application.test_client().get(url).status_code == 404


def test_owner_lists_and_revokes_every_link_to_their_data_and_no_other(application, spaces):
    owner, reader = spaces
    owner.set_shared("scan", "s", True)
    create_item(reader, "group", "g", ("scan", "s"), name="Private analysis")
    url = create_link(reader, "group", "g", name="Private analysis")
    create_item(reader, "run", "private", name="Private run")
    private_url = create_link(reader, "run", "private", name="Private run")
    client = log_in(application, "owner")
    page = get_links_page(client)
    assert PATIENT_NAME in page and '"reader"' in page and "Private" not in page
    for link in reader.list_items("link"):
        revoke_link(client, link)
    assert (client.get(url).status_code, client.get(private_url).status_code) == (404, 200)
    assert "No link is open" in get_links_page(client)


@pytest.mark.parametrize("signs_in_again", [False, True])
def test_sign_out_ends_copies_of_the_cookie_and_no_other_session(application, spaces, signs_in_again):
    client, other_device, copy = log_in(application, "owner"), log_in(application, "owner"), application.test_client()
    copy.set_cookie("boldtile", client.get_cookie("boldtile").value)
    assert copy.get("/api/scans").status_code == 200
    if signs_in_again:
        client.post("/login", data={"name": "owner", "password": PASSWORD})
    client.post("/logout")
    assert [session.get("/api/scans").status_code for session in (client, copy, other_device)] == [401, 401, 200]


@pytest.fixture
def user_command(boldtile, monkeypatch):
    def run_command(arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"{PASSWORD}\n"))
        status, output, error = boldtile(f"user {arguments}")
        assert status == 0, error
        return output

    return run_command


def find_stored_names(workspace):
    return [json.loads(path.read_text())["name"] for path in workspace.root.rglob("meta.json")]


@pytest.mark.parametrize("removed_by_version_0_2", [False, True])
def test_new_account_inherits_nothing_and_an_administrator_can_restore_the_data(
    application, workspace, spaces, user_command, removed_by_version_0_2
):
    owner, reader = spaces
    owner.set_shared("scan", "s", True)
    create_item(reader, "group", "g", ("scan", "s"))
    if removed_by_version_0_2:
        Accounts(workspace).path.write_text("[]")
    else:
        user_command("remove owner")
    output = user_command("add owner")
    assert log_in(application, "owner").get("/api/scans").json["scans"] == []
    assert user_command("list --removed").strip() in output

    create_item(owner, "scan", "s", name="Same id, other person")
    owner.delete_items("scan", "s")
    assert reader.find_item("group", "g")

    user_command("restore owner")
    assert owner.get_owned_item("run", "r").name == PATIENT_NAME and not owner.get_owned_item("scan", "s").is_shared
    assert user_command("list --removed") == ""
    owner.delete_items("scan", "s")
    assert find_stored_names(workspace) == []


def test_data_can_be_deleted_after_the_account(workspace, spaces, user_command):
    owner, reader = spaces
    owner.set_shared("scan", "s", True)
    create_item(reader, "group", "g", ("scan", "s"))
    user_command("remove owner")
    assert len(find_stored_names(workspace)) == 3
    output = user_command("remove owner --delete-data")
    assert find_stored_names(workspace) == []
    assert "1 scan, 1 run" in output and "1 group analysis" in output


def test_deleting_a_new_accounts_data_keeps_the_archive_of_its_predecessor(workspace, spaces, user_command):
    user_command("remove owner")
    archive_name = user_command("list --removed").strip()
    user_command("add owner")
    create_item(spaces[0], "scan", "new", name="New")
    user_command("remove owner --delete-data")
    assert find_stored_names(workspace) == [PATIENT_NAME] * 2
    user_command(f"remove {archive_name} --delete-data")
    assert find_stored_names(workspace) == []


def test_account_named_local_opens_the_data_stored_without_a_login(workspace, user_command):
    create_item(workspace.get_space(), "scan", "s")
    user_command("add local")
    assert workspace.get_space("local").find_item("scan", "s")


def test_default_scan_selection_excludes_shared_scans(application, spaces):
    _, reader = spaces
    for space in spaces:
        for seed in range(3):
            space.set_shared(
                "scan", store_scan(space, Scan.from_array(make_planted_series(seed), f"{space.user} {seed}")), True
            )
    values = {"group-start.n_clicks": 1, "group-source.value": "library", "group-algorithm.value": "ward"}
    call_callback(log_in(application, "reader"), "group-job.data", values | {"group-surrogates.value": 0})
    (job,) = reader.list_items("job")
    assert set(job.meta["payload"]["scan_ids"]) == {scan.id for scan in reader.list_items("scan", shared=False)}


def test_cleanup_deletes_expired_sessions_only(workspace):
    expired_token = sessions.create_session(workspace)
    (marker_path,) = sessions.list_marker_paths(workspace)
    os.utime(marker_path, (0, time.time() - sessions.LIFETIME.total_seconds() - 1))
    current_token = sessions.create_session(workspace)
    delete_expired_items(workspace)
    assert [sessions.is_registered(workspace, token) for token in (expired_token, current_token)] == [False, True]
