"""Request one user's items through every route and callback: as the owner, as another user and anonymously.

All the owner's items have the same id, so one request covers every kind. An audit hook records each file access.
"""

import json
import re
import shutil
import sys
from contextlib import suppress
from dataclasses import asdict
from itertools import product

import dash
import pytest

from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.analyses.compare.plan import make_plan
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Region, Scan
from boldtile.engine.jobs import queue
from boldtile.engine.storage import atomic_files, serialization
from boldtile.engine.tasks import runs
from boldtile.engine.tasks.compare import compare_scans
from tests.support.client import build_callback_request
from tests.support.harness import ROOT
from tests.support.inputs import make_planted_series

ID, SECRET = "0123456789abcdef0123", "Confidential"
SOURCES = [path.read_text() for package in ("engine", "components") for path in (ROOT / package).rglob("*.py")]
KIND_PATTERN = r'(?:\.(?:\w*items?)\(\s*|\b(?:\w*KIND|FILES|ASSIGNMENT) = )"([a-z-]+)"'
KINDS = sorted({kind for text in SOURCES for kind in re.findall(KIND_PATTERN, text)})
PAYLOADS = [
    ID,
    [ID],
    {**dict.fromkeys([*KINDS, "id", "open"], ID), "kind": "run", "ready": [ID], "scans": [ID], "ids": [ID]},
    1,
]
PUBLIC_ENDPOINTS = {"site.check_health", "site.log_in", "site.serve_shared_page", "_dash_assets.static"}
OWNER_PATH_PATTERN = re.compile(r"/spaces/owner/(?!shared$|link/\w{40}/)")
"""Matches the owner's paths, except the directory of share markers and the lookup of a link with another token."""

accessed_paths = None


def _record_access(event, arguments):
    if accessed_paths is not None and event.startswith(("open", "os.", "shutil.")):
        accessed_paths.extend(path for argument in arguments[:2] if OWNER_PATH_PATTERN.search(path := str(argument)))


sys.addaudithook(_record_access)


def track_file_access(action):
    global accessed_paths
    accessed_paths = paths = []
    try:
        return action(), paths
    finally:
        accessed_paths = None


@pytest.fixture
def restore_items(workspace, tmp_path):
    """Create one item of every kind for the owner, each with the files of a run and of a comparison."""
    source_space, backup, space = workspace.get_space("maker"), tmp_path / "kept", workspace.get_space("owner")
    scan = Scan.from_array(
        make_planted_series(), SECRET, regions=tuple(Region(f"{SECRET}{index}") for index in range(30))
    )
    with source_space.create_item("scan", ID, SECRET) as directory:
        serialization.save_scan(directory / "scan.npz", scan)
    run = source_space.get_owned_item("run", runs.ensure_run(source_space, ID, RunSettings("ccc", surrogates=0)))
    comparison = compare_scans(queue.Job(source_space, "j"), [ID], asdict(make_plan(["ccc"], surrogates=0)))["compare"]
    for kind in KINDS:
        source = source_space.get_owned_item("compare", comparison) if kind == "compare" else run
        shutil.copytree(source.directory, backup / kind / ID)
        parents = [] if kind == "scan" else [f"owner/{'presentation' if kind == 'link' else 'scan'}/{ID}"]
        meta = {"parents": parents, "files": [["record.json", 10**6]], "expires": 2e10, "task": "a:b"}
        atomic_files.write_json(backup / kind / ID / "meta.json", run.meta | meta)
    workspace.remove_directory(source_space.root)

    def restore_backup():
        shutil.rmtree(space.root, ignore_errors=True)
        shutil.copytree(backup, space.root)

    restore_backup()
    return restore_backup


def generate_route_requests(application):
    query = "&".join(f"{key}={ID}" for key in [*KINDS, "id"]) + "&kind=run&b=0"
    for rule in application.url_map.iter_rules():
        if rule.endpoint == "site.log_out":
            continue
        options = []
        for name in sorted(rule.arguments):
            converter = rule._converters[name]
            numeric = type(converter).__name__ == "IntegerConverter"
            options.append(getattr(converter, "items", None) or ([0] if numeric else KINDS if name == "kind" else [ID]))
        for method, values in product(rule.methods - {"HEAD", "OPTIONS"}, product(*options)):
            path = rule.build(dict(zip(sorted(rule.arguments), values, strict=True)))[1]
            yield rule.endpoint, {"method": method, "path": path, "query_string": query, "json": PAYLOADS[2]}


def iterate_properties(node):
    if isinstance(node, dict) and isinstance(node.get("props", {}).get("id"), str):
        yield from ((f"{node['props']['id']}.{name}", value) for name, value in node["props"].items())
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from iterate_properties(child)


def match_pattern(pattern, value):
    wildcards = {
        key: "run" if key in ("share", "kind") else ID for key, part in pattern.items() if isinstance(part, list)
    }
    return [] if "form" in pattern else [(pattern | wildcards, value)]


def generate_callback_requests(owner):
    """Yield requests with the property values of the owner's pages, and the owner's ids where those are empty."""

    def make_request(dependency, get_value, payload, input_index):
        body = build_callback_request(
            dependency, get_value, lambda pattern: match_pattern(pattern, payload), input_index
        )
        name = dependency["output"] + json.dumps(dependency["inputs"])
        return name, {"method": "POST", "path": "/_dash-update-component", "json": body}

    dependencies = [entry for entry in owner.get("/_dash-dependencies").json if not entry.get("clientside_function")]
    (router,) = (entry for entry in dependencies if "_pages_content" in entry["output"])
    page_values = {}
    for page, search in product(dash.page_registry.values(), (f"?id={ID}&kind=run", f"?run={ID}", f"?scan={ID}")):
        location = {"_pages_location.pathname": page["path"], "_pages_location.search": search}
        yield (request := make_request(router, location.get, None, 0))
        page_values |= {name: value for name, value in iterate_properties(owner.open(**request[1]).json) if value}
    for dependency, payload in product([entry for entry in dependencies if entry is not router], PAYLOADS):
        for input_index in range(len(dependency["inputs"])):
            with suppress(IndexError):  # a form field, which contains no id
                yield make_request(
                    dependency, lambda name, payload=payload: page_values.get(name, payload), payload, input_index
                )


def read_all_files(space):
    return {path: path.read_bytes() for path in space.root.rglob("*") if path.is_file()}


def test_other_users_cannot_read_change_or_cancel_an_owners_items(
    application, signed_in, workspace, restore_items, configure, caplog
):
    caplog.set_level("CRITICAL", "boldtile")  # most of these requests are malformed
    configure(queue_limit=1000)
    owner, other, anonymous = signed_in("owner"), signed_in("other"), application.test_client()
    requests, space = (
        [*generate_route_requests(application), *generate_callback_requests(owner)],
        workspace.get_space("owner"),
    )

    # Positive control: these requests do access the owner's items, and the checks below would detect it.
    reached, revealed = set(), set()
    for name, request in requests:
        if name not in reached & revealed:
            response, paths = track_file_access(lambda request=request: owner.open(**request).get_data())
            reached |= {name} if paths else set()
            revealed |= {name} if SECRET.encode() in response else set()
            if paths and request["method"] != "GET":
                restore_items()
    assert len(reached) >= 20 and len(revealed) >= 5 and {"api.cancel_job", "api.upload_chunk"} <= reached

    restore_items()
    before = read_all_files(space)
    for name, request in requests:
        response, paths = track_file_access(lambda request=request: other.open(**request))
        assert not paths and SECRET.encode() not in response.get_data(), name
        response, paths = track_file_access(lambda request=request: anonymous.open(**request))
        assert SECRET.encode() not in response.get_data(), name
        assert name in PUBLIC_ENDPOINTS or (response.status_code in (302, 401) and not paths), name

    other_space = workspace.get_space("other")
    for job in (item for item in other_space.list_items("job") if ID in json.dumps(item.meta["payload"])):

        def run_task(job=job, task=queue.TASKS[job.meta["task"]]):
            with pytest.raises((InputError, TypeError)):
                task(queue.Job(other_space, job.id), **job.meta["payload"])

        assert not track_file_access(run_task)[1], job.meta["task"]
    assert read_all_files(space) == before
