"""A workspace in each released format loads completely. `tests/lab/make_stored.py` generated the fixtures."""

import json
import shutil

import pytest

from boldtile.components.report_content import KINDS
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.replay import replay_analysis
from boldtile.engine.storage import atomic_files
from tests.lab.make_stored import PASSWORD, USER, collect_invariants
from tests.server.conftest import call_callback
from tests.support.harness import ROOT


@pytest.mark.parametrize("format", range(1, atomic_files.FORMAT + 1))
def test_released_format_loads_completely(format, application, workspace, tmp_path):
    shutil.unpack_archive(ROOT / f"tests/lab/stored/format-{format}.tar.xz", workspace.root, filter="data")
    expected, space = atomic_files.read_json(workspace.root / "expected.json"), workspace.get_space(USER)
    assert json.loads(atomic_files.to_json(collect_invariants(space))) == expected["facts"]

    client = application.test_client()
    assert client.get(f"/shared/{expected['token']}").text == "<h1>Slides</h1>"
    assert client.post("/login", data={"name": USER, "password": PASSWORD}).status_code == 302

    def get_api(path):
        response = client.get(f"/api/{path}")
        assert response.status_code == 200 and response.get_data(), path
        return response

    assert all(scan.name in get_api("scans").text for scan in space.list_items("scan"))
    (shared,) = workspace.get_space("colleague").list_items("run")
    assert "A note" in get_api(f"present/run/{shared.id}").text
    for path in (f"explore/selection?run={shared.id}&b=0", f"brain/run/{shared.id}/geometry"):
        get_api(path)
    for kind in KINDS:
        item = shared if kind == "run" else space.list_items(kind)[0]
        menu = get_api(f"export/{kind}/{item.id}").json
        for figure in menu["figures"]:
            get_api(f"export/{kind}/{item.id}/figure/{figure['name']}")
        for file in (entry for _, section in menu["files"] for entry in section):
            get_api(f"export/{kind}/{item.id}/file/{file['name']}")
        replay_analysis(item.directory, OutputOptions(tmp_path / kind))


def test_stored_analyses_fill_their_forms_and_have_deletion_summaries(application, workspace):
    shutil.unpack_archive(ROOT / "tests/lab/stored/format-1.tar.xz", workspace.root, filter="data")
    space, client = workspace.get_space(USER), application.test_client()
    client.post("/login", data={"name": USER, "password": PASSWORD})
    expected_text_by_kind = {"compare": "Surrogates: 0", "group": "Scores: score", "cohort": "Score: score"}
    for kind, expected_text in expected_text_by_kind.items():
        (analysis,) = space.list_items(kind)
        values = {f"{kind}-shown.value": analysis.id, f"{kind}-form-source.data": {"analysis": None}}
        assert expected_text in call_callback(client, f"{kind}-stored-settings", values)
        form = call_callback(client, f"{kind}-form.children", values)
        assert f'"{analysis.meta["parents"][0].split("/")[2]}"' in form and "toasts" not in form
    summary = client.post(
        "/api/items/scan/deletion-summary", json={"ids": [space.list_items("group")[0].find_parent_id("scan")]}
    )
    assert {"1 comparison", "1 group analysis"} <= set(summary.json["deleted"])
