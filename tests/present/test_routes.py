import pytest

from tests.browser.checks import XSS_PAYLOAD
from tests.present import factories
from tests.server.conftest import application, signed_in  # noqa: F401

pytestmark = pytest.mark.usefixtures("application")


@pytest.fixture
def owner(signed_in, workspace):  # noqa: F811
    client = signed_in("one")
    factories.store_run(workspace.get_space("one"), factories.make_memory_scan())
    return client


def test_names_are_sent_only_after_the_presenter_enables_them(owner):
    assert factories.SUBJECT not in owner.get("/api/present/run/r").text
    assert factories.SUBJECT not in owner.get("/api/export/run/r/file/slides.html").headers["Content-Disposition"]
    owner.put("/api/present/run/r", json={"names": True})
    assert owner.get("/api/present/run/r").json["subject"] == factories.SUBJECT


@pytest.mark.parametrize(
    "invalid", [[], {"order": "x"}, {"notes": {"a": "x" * 401}}, {"names": "yes"}, {"chosen": [-1]}]
)
def test_an_invalid_arrangement_is_rejected_and_the_stored_one_is_unchanged(owner, invalid):
    owner.put("/api/present/run/r", json={"notes": {"trust": "kept"}})
    assert owner.put("/api/present/run/r", json=invalid).status_code == 400
    assert owner.get("/api/present/run/r").json["arrangement"]["notes"] == {"trust": "kept"}


def test_arrangements_of_a_shared_run_are_per_user_and_deleted_with_it(owner, signed_in, workspace):  # noqa: F811
    other = signed_in("two")
    paths = ["present/run/r", "export/run/r", "export/run/r/file/regions.tsv", "export/run/r/figure/heatmap"]
    assert {other.get(f"/api/{path}").status_code for path in [*paths, "brain/run/r"]} == {404}
    workspace.get_space("one").set_shared("run", "r", True)
    owner.put("/api/present/run/r", json={"notes": {"trust": "mine"}})
    assert other.get("/api/present/run/r").json["arrangement"]["notes"] == {}
    assert other.put("/api/present/run/r", json={"notes": {"trust": "theirs"}}).status_code == 200
    assert owner.get("/api/present/run/r").json["arrangement"]["notes"] == {"trust": "mine"}
    workspace.get_space("one").delete_items("scan", "r")
    assert not any(space.list_items("presentation") for space in workspace.list_spaces())


def test_everything_listed_can_be_fetched_under_a_safe_name(signed_in, workspace):  # noqa: F811
    client = signed_in("one")
    factories.store_run(workspace.get_space("one"), *factories.make_hostile_run())
    listing = client.get("/api/export/run/r?chosen=1,x,0").json
    assert XSS_PAYLOAD in listing["subject"] and len(listing["figures"]) == 9
    for entry in listing["figures"]:
        assert {"chart", "paint"} & set(client.get(f"/api/export/run/r/figure/{entry['name']}?chosen=1,0").json)
    for entry in (entry for _, section in listing["files"] for entry in section):
        response = client.get(f"/api/export/run/r/file/{entry['name']}?chosen=1,0")
        assert response.headers["Content-Disposition"] == f"attachment; filename={entry['savedAs']}"
        assert response.data and not set(entry["savedAs"]) & set("<>/=( ")
    assert "Open Export again" in client.get("/api/export/run/r/file/bicluster-9_events.tsv").text
    assert client.get("/api/export/scan/r").status_code == 404
