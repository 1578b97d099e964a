import json
from types import SimpleNamespace

import pytest

from boldtile.engine.core.errors import InputError
from boldtile.engine.workspace.store import ItemNotFoundError, Workspace


def add_item(space, kind, id, *parents):
    with space.create_item(kind, id, f"name of {id}", parents) as directory:
        (directory / "content").write_text(id)


def test_an_interrupted_item_does_not_exist(space):
    with pytest.raises(KeyError), space.create_item("scan", "a", "A") as directory:
        (directory / "half").touch()
        raise KeyError
    assert space.list_items("scan") == []
    assert list((space.root / "scan").iterdir()) == []


def test_an_existing_item_is_never_replaced(space):
    add_item(space, "scan", "a")
    with space.create_item("scan", "a", "other") as directory:
        (directory / "content").write_text("other")
    assert (space.get_item("scan", "a").directory / "content").read_text() == "a"


def test_items_are_private_until_shared_and_then_read_only(workspace):
    owner, other = workspace.get_space("owner"), workspace.get_space("other")
    add_item(owner, "scan", "a")
    with pytest.raises(ItemNotFoundError):
        other.get_item("scan", "a")
    assert other.list_items("scan") == []

    owner.set_shared("scan", "a", True)
    assert [item.owner for item in other.list_items("scan")] == ["owner"]
    for change in (other.delete_items, other.update_item, lambda *item: other.set_shared(*item, False)):
        with pytest.raises(InputError, match="Only its owner"):
            change("scan", "a")

    owner.set_shared("scan", "a", False)
    with pytest.raises(ItemNotFoundError):
        other.get_item("scan", "a")


@pytest.mark.parametrize("id", ["../../owner/scan/a", "", ".", "a/", "a\n", None, 3, ["a"]])
def test_an_id_is_never_a_path(workspace, id):
    add_item(workspace.get_space("owner"), "scan", "a")
    add_item(workspace.get_space("other"), "scan", "a")
    with pytest.raises(ItemNotFoundError):
        workspace.get_space("other").get_item("scan", id)


def test_deleting_a_scan_removes_all_that_anyone_derived_from_it_and_no_more(workspace):
    owner, other, third = (workspace.get_space(name) for name in ("owner", "other", "third"))
    add_item(owner, "scan", "a")
    add_item(owner, "scan", "b")
    add_item(third, "scan", "a")
    add_item(third, "run", "r", ("scan", "a"))
    owner.set_shared("scan", "a", True)
    add_item(other, "run", "r", ("scan", "a"))
    add_item(other, "presentation", "p", ("run", "r"))
    add_item(owner, "group", "g", ("scan", "a"), ("scan", "b"))

    owner.delete_items("scan", "a")
    remaining = {str(path.parent.relative_to(workspace.root / "spaces")) for path in workspace.root.rglob("content")}
    assert remaining == {"owner/scan/b", "third/scan/a", "third/run/r"}


def test_creation_fails_if_a_parent_is_deleted_meanwhile(space):
    add_item(space, "scan", "a")
    with pytest.raises(ItemNotFoundError), space.create_item("run", "r", "R", [("scan", "a")]):
        space.delete_items("scan", "a")
    assert space.list_items("run") == []


def test_newer_format_is_rejected_and_not_modified(tmp_path):
    (tmp_path / "workspace.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        Workspace(tmp_path)
    assert [(path.name, json.loads(path.read_text())) for path in tmp_path.iterdir()] == [
        ("workspace.json", {"format": 2})
    ]


def test_disk_quota_is_enforced(space, configure):
    configure(accounts=True, user_gb=1e-6)
    add_item(space, "scan", "a")
    space.check_disk_quota(500)
    with pytest.raises(InputError, match="disk quota"):
        space.check_disk_quota(1000)


def test_full_disk_releases_the_reserve_and_rejects_new_data(workspace, monkeypatch):
    workspace.update_disk_reserve()
    reserve = workspace.root / "server/reserve"
    assert reserve.stat().st_size > 10**6
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=reserve.exists() * 10**6))
    workspace.update_disk_reserve()
    assert not reserve.exists()
    with pytest.raises(InputError, match="disk is full"):
        workspace.get_space().check_disk_quota()
