"""The command line, the server and the Python API give the same files."""

import json
from dataclasses import asdict

import numpy as np
import pytest

import boldtile as api
from boldtile.engine.analyses.compare.plan import make_plan
from boldtile.engine.analyses.output.contents import list_result_files
from boldtile.engine.jobs import queue
from boldtile.engine.tasks import cohort, compare, group, library, runs
from boldtile.engine.workspace import participant_tables
from tests.support.assertions import assert_equivalent
from tests.support.client import Client
from tests.support.harness import Server
from tests.support.inputs import write_table
from tests.uploading import upload_files

VOLATILE_KEYS = {"seconds", "seconds_over_scans", "run", "files"}
"""Durations, the ids of the server's stored runs, and the manifest of an output directory."""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    (directory / "scans").mkdir()
    for index in range(12):
        write_table(directory / f"scans/sub-{index:02}.tsv", index, 16, 80)
    rows = "".join(f"sub-{index:02}\t{'ab'[index % 2]}\t{index**0.5}\n" for index in range(12))
    (directory / "participants.tsv").write_text("participant_id\tgroup\tscore\n" + rows)
    return directory


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


def run_job(server, function, **payload):
    client, job_id = Client(server.url), queue.submit(server.get_space(), function, "Test", payload)
    client.trigger_callback("job-launch.data", {"job-launch.data": job_id})
    return client.wait_for_result(job_id)


@pytest.fixture(scope="module")
def ids(server, inputs):
    space, paths = server.get_space(), sorted((inputs / "scans").iterdir())
    files = {f"scans/{path.name}": path.read_bytes() for path in paths}
    return {
        "scans": run_job(server, library.import_scans, upload=upload_files(space, paths))["ready"],
        "files": run_job(server, cohort.import_cohort_files, upload=upload_files(space, files))["files"],
        "table": participant_tables.store_upload(space, upload_files(space, [inputs / "participants.tsv"])),
    }


def remove_volatile_keys(value):
    if isinstance(value, dict):
        return {key: remove_volatile_keys(item) for key, item in value.items() if key not in VOLATILE_KEYS}
    return list(map(remove_volatile_keys, value)) if isinstance(value, list) else value


def parse_cell(cell):
    try:
        return list(map(float, cell.split()))
    except ValueError:
        return cell


def read_comparable(path):
    if path.suffix == ".json":
        return remove_volatile_keys(json.loads(path.read_bytes()))
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            header = remove_volatile_keys(json.loads(arrays["header"].tobytes()))
            return header, {name: array.tolist() for name, array in arrays.items() if name != "header"}
    if path.suffix == ".tsv":
        rows = [line.split("\t") for line in path.read_text().splitlines()]
        return [
            [parse_cell(cell) for cell, name in zip(row, rows[0], strict=True) if name != "seconds"] for row in rows
        ]
    return path.read_bytes()


def define_case(kind, ids):
    """Return the command line, the API call, and the task with its payload."""
    plan = asdict(make_plan(["ccc", "ward-time"], seed=5, surrogates=9))
    group_settings = {"seed": 5, "predict": "group", "scores": ["score"]}
    common = {"random_state": 5}
    return {
        "run": (
            "scans/sub-00.tsv --surrogates 19",
            lambda: api.AutoBiclustering(n_surrogates=19, random_state=5).fit(api.load_scan("scans/sub-00.tsv")),
            (runs.run_scan, {"scan_id": ids["scans"][0], "settings": {"surrogates": 19, "seed": 5}}),
        ),
        "compare": (
            "scans/sub-00.tsv scans/sub-01.tsv --algorithms ccc,ward-time --surrogates 9",
            lambda: api.compare_algorithms(
                ["scans/sub-00.tsv", "scans/sub-01.tsv"], ["ccc", "ward-time"], n_surrogates=9, **common
            ),
            (compare.compare_scans, {"scan_ids": ids["scans"][:2], "plan": plan}),
        ),
        "group": (
            "scans --participants participants.tsv --predict group --score score",
            lambda: api.analyse_group("scans", "participants.tsv", predict="group", scores="score", **common),
            (group.analyse_group, {"scan_ids": ids["scans"], "settings": group_settings, "participants": ids["table"]}),
        ),
        "cohort": (
            "scans --participants participants.tsv --score score",
            lambda: api.analyse_cohort("scans", "participants.tsv", score="score", **common),
            (
                cohort.analyse_cohort,
                {
                    "source": {"files": ids["files"]},
                    "settings": {"seed": 5, "score": "score"},
                    "participants": ids["table"],
                },
            ),
        ),
    }[kind]


@pytest.mark.parametrize("kind", ["run", "compare", "group", "cohort"])
def test_all_interfaces_give_the_same_files(kind, inputs, server, ids, boldtile, tmp_path, monkeypatch):
    monkeypatch.chdir(inputs)
    arguments, call_api, (function, payload) = define_case(kind, ids)
    assert boldtile(f"{kind} {arguments} --seed 5 --out {tmp_path / 'cli'}")[0] == 0
    names = list_result_files(tmp_path / "cli")
    assert len(names) >= 4

    getattr(returned := call_api(), "result_", returned).save(tmp_path / "api")
    assert list_result_files(tmp_path / "api") == names

    item = server.get_space().get_item(kind, run_job(server, function, **payload)[kind])
    item.directory.copy(tmp_path / "server")
    for name in names - {str(path.relative_to(item.directory)) for path in item.directory.rglob("*")}:
        response = Client(server.url).session.get(f"{server.url}/api/export/{kind}/{item.id}/file/{name}")
        (tmp_path / "server" / name).write_bytes(response.content)

    for name in sorted(names):
        for interface in ("api", "server"):
            actual, expected = (read_comparable(tmp_path / source / name) for source in (interface, "cli"))
            assert_equivalent(actual, expected, f"{interface}/{name}")
