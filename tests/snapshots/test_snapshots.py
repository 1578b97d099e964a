"""Public and stored names, and each algorithm's seeded result, must equal the JSON files in this directory.

After an intended change, rewrite them with `BOLDTILE_UPDATE_SNAPSHOTS=1 ./run test tests/snapshots`.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import typer

from boldtile.cli import commands as cli
from boldtile.engine import algorithms
from boldtile.engine.analyses.cohort.settings import CohortParameters
from boldtile.engine.analyses.group.settings import GroupParameters
from boldtile.engine.core.config import Config
from boldtile.engine.datasets.patterns import Simulation
from boldtile.engine.io.options import ScanOptions
from tests.support.assertions import assert_equivalent
from tests.support.inputs import write_table


def assert_matches_snapshot(name, actual, is_exact=True):
    path = Path(__file__).with_name(f"{name}.json")
    if os.environ.get("BOLDTILE_UPDATE_SNAPSHOTS"):
        entries = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in actual.items())
        path.write_text("{\n" + ",\n".join(entries) + "\n}\n")
    if is_exact:
        assert actual == json.loads(path.read_text())
    else:
        assert_equivalent(actual, json.loads(path.read_text()))


def list_key_paths(value, prefix=""):
    if isinstance(value, dict):
        return {prefix}.union(*(list_key_paths(child, f"{prefix}.{key}") for key, child in value.items()))
    return {prefix}.union(*(list_key_paths(child, prefix) for child in value)) if isinstance(value, list) else {prefix}


def describe_file(path):
    if path.suffix == ".tsv":
        return path.read_text().partition("\n")[0].split("\t")
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return sorted({*arrays, *list_key_paths(json.loads(arrays["header"].tobytes()))})
    return sorted(list_key_paths(json.loads(path.read_bytes()))) if path.suffix == ".json" else []


def iterate_commands(command, name):
    yield name, [option for p in command.params for option in p.opts + p.secondary_opts if option.startswith("-")]
    for child_name, child in getattr(command, "commands", {}).items():
        yield from iterate_commands(child, f"{name} {child_name}")


def test_command_line_flags():
    assert_matches_snapshot("flags", dict(iterate_commands(typer.main.get_command(cli.app), "boldtile")))


def test_parameter_names_and_defaults():
    models = {"config": Config, "scan": ScanOptions, "group": GroupParameters, "cohort": CohortParameters}
    models |= {"simulation": Simulation} | {
        name: algorithms.get_algorithm(name).parameters for name in algorithms.list_names()
    }
    actual = {
        name: {field.name: [field.default, field.study, *field.choices] for field in model.get_declarations()}
        for name, model in models.items()
    }
    assert_matches_snapshot("parameters", actual)


def test_result_keys_and_table_headers(boldtile, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    for index in range(14):
        write_table(Path(f"scans/sub-{index:02}.tsv"), index, 20, 100)
    rows = [f"sub-{index:02}\t{'ab'[index % 2]}\t{index**0.5}\t{30 + index * 7 % 11}\n" for index in range(14)]
    Path("subjects.tsv").write_text("participant_id\tgroup\tscore\tage\n" + "".join(rows))
    for command_line in (
        "run scans/sub-00.tsv --surrogates 19 --out out/run",
        "score scans/sub-00.tsv out/run/result.json --out out/score",
        "compare scans/sub-00.tsv scans/sub-01.tsv --algorithms ccc,ward-time --surrogates 19 --out out/compare",
        "group scans --participants subjects.tsv --predict group --score score --covariate age --out out/group",
        "cohort scans --participants subjects.tsv --score score --set subject_clusters=2 --out out/cohort",
        "assign out/cohort scans --out out/assign.tsv",
        "extract scans/sub-00.tsv --out out/extract.tsv",
    ):
        exit_status, _, error_output = boldtile(command_line)
        assert exit_status == 0, error_output
    assert_matches_snapshot("files", {str(path): describe_file(path) for path in sorted(Path("out").rglob("*.*"))})


@pytest.mark.parametrize("preset", ["default", "study"])
def test_seeded_biclusters(preset, boldtile, tmp_path):
    scan_path, actual = write_table(tmp_path / "scan.tsv", 3, 20, 48), {}
    for name in algorithms.list_names():
        options = f"--algorithm {name} --preset {preset} --seed 7 --surrogates {19 * (name == 'episodes')} --keep 3"
        assert boldtile(f"run {scan_path} {options} --out {tmp_path / name}")[0] == 0
        result = json.loads((tmp_path / name / "result.json").read_bytes())
        actual[name] = [result["n_found"]] + [
            [bicluster["rows"], bicluster["columns"], *(bicluster[key] and round(bicluster[key], 4) for key in keys)]
            for bicluster in result["biclusters"]
            for keys in [("ve", "score", "p_transient")]
        ]
    assert_matches_snapshot(f"biclusters-{preset}", actual, is_exact=False)
