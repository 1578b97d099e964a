import io
import json
import subprocess
import sys

import numpy as np
import pytest

from boldtile.engine.accounts.registry import Accounts
from tests.support.harness import BOLDTILE, ROOT
from tests.support.inputs import make_planted_series, write_table


@pytest.fixture
def scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_table(tmp_path / "scan.tsv")


def read_result(directory):
    with open(f"{directory}/result.json") as file:  # noqa: PTH123
        return json.load(file)


def test_a_run_finds_the_planted_episode_and_writes_the_documented_result(scan, boldtile):
    assert boldtile("run scan.tsv --tr 2 --out out")[0] == 0
    found = read_result("out")
    assert (found["format"], found["algorithm"], found["n_volumes"], found["tr"]) == (1, "auto", 120, 2)
    assert found["regions"][:2] == ["area0", "area1"] and found["complete"] and found["n_surrogates"] == 99
    assert {"parameters", "seed", "censored", "n_found", "notes"} <= set(found)
    assert set(found["seconds"]) == {"read", "search", "metrics", "significance"}
    best = found["biclusters"][0]
    assert {"var", "msr", "smsr", "ve", "score", "ve_ratio", "p_coupled"} <= set(best)
    assert (best["rows"], best["kind"]) == (list(range(6)), "episode") and best["p_transient"] <= 0.05
    assert len(set(best["columns"]) ^ set(range(30, 60))) <= 6


def test_keep_all_filters_nothing_and_no_surrogates_gives_no_p(scan, boldtile):
    boldtile("run scan.tsv --algorithm ccc --surrogates 0 --keep all --set min_rows=3 --out all")
    boldtile("run scan.tsv --algorithm ccc --surrogates 0 --keep 5 --set min_rows=3 --out few")
    every, few = read_result("all"), read_result("few")
    assert len(every["biclusters"]) == every["n_found"] == few["n_found"] > len(few["biclusters"]) == 5
    assert all(len(each["rows"]) >= 3 and each["p_transient"] is None for each in every["biclusters"])


def test_score_gives_a_run_its_own_metrics_and_replay_its_own_result(scan, boldtile):
    boldtile("run scan.tsv --algorithm isa --surrogates 9 --seed 3 --out out")
    assert boldtile("score scan.tsv out/result.json --out scored")[0] == 0
    scan.unlink()
    assert boldtile("replay out --out again")[0] == 0
    first = read_result("out")
    assert first["biclusters"] and read_result("again") | {"seconds": None} == first | {"seconds": None}
    for key in ("rows", "columns", "var", "msr", "ve"):
        assert [each[key] for each in read_result("scored")["biclusters"]] == [
            each[key] for each in first["biclusters"]
        ]


def test_extract_writes_a_line_a_volume_and_never_over_its_input(scan, boldtile):
    assert boldtile("extract scan.tsv --out copy.tsv")[0] == 0
    np.testing.assert_array_equal(np.loadtxt("copy.tsv", skiprows=1).T, make_planted_series())
    assert boldtile("extract scan.tsv --out scan.tsv")[0] == 2


def test_compare_names_each_baseline_by_its_axis(scan, boldtile):
    assert boldtile("compare scan.tsv --algorithms ccc,ward --surrogates 0 --out out")[0] == 0
    entries = read_result("out")["algorithms"]
    assert [each["name"] for each in entries] == ["ccc", "ward-regions", "ward-time"]
    assert all(each[key] > 0 for each in entries for key in ("n_found", "median_ve", "median_rows", "seconds"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run absent.tsv --out out", "absent.tsv"),
        ("run scan.tsv --out scan.tsv", "scan.tsv"),
        ("run scan.tsv --out out --algorithm magic", "episodes"),
        ("run scan.tsv --out out --preset mine", "study"),
        ("run scan.tsv --out out --set min_rows=-1", "min_rows"),
        ("run scan.tsv --out out --set colour=red", "colour"),
        ("run scan.tsv --out out --set min_rows", "KEY=VALUE"),
        ("run scan.tsv --out out --keep some", "--keep"),
        ("run scan.tsv --out out --tr soon", "tr"),
        ("run bare.csv --out out", "--layout"),
        ("score scan.tsv scan.tsv --out out", "not JSON"),
        ("score scan.tsv far.json --out out", "from 0 to 29"),
        ("compare scan.tsv --out out --algorithms ccc --set colour=red", "colour"),
        ("replay . --out out", "record.json"),
        ("report . --out out.html", "record.json"),
        ("worker", "BOLDTILE_BROKER"),
    ],
)
def test_an_input_error_is_one_line_and_status_two(scan, boldtile, line, words):
    np.savetxt("bare.csv", make_planted_series(), delimiter=",")
    scan.with_name("far.json").write_text('[{"rows": [0, 30], "columns": [0, 1]}]')
    status, out, error = boldtile(line)
    assert (status, out, error.count("\n")) == (2, "", 1) and words in error
    assert not list(scan.parent.glob("out*"))


def test_accounts_are_managed_with_a_password_from_standard_input(boldtile, workspace, monkeypatch):
    def score_document(password, line):
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"{password}\n"))
        return boldtile(f"user {line}")

    assert [score_document("first password", f"add {name}")[0] for name in ("One", "two", "two", "../x")] == [
        0,
        0,
        2,
        2,
    ]
    assert score_document("second password", "passwd two")[0] == 0 and Accounts(workspace).authenticate(
        "two", "second password"
    )
    assert boldtile("user list")[1] == "one\tadministrator\ntwo\n"
    assert boldtile("user remove two")[0] == 0 and list(Accounts(workspace).load_all()) == ["one"]


@pytest.mark.parametrize(
    ("line", "spared"),
    [
        ("--help", {"numpy", "numba", "dash"}),
        ("run scan.tsv --algorithm ccc --surrogates 0 --out out", {"dash", "pandas", "sklearn", "nilearn", "nibabel"}),
    ],
)
def test_quick_commands_load_no_slow_library(scan, line, spared):
    command = [BOLDTILE[0], "-X", "importtime", str(ROOT / "app.py"), *line.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {entry.rsplit("|", 1)[-1].strip() for entry in imports.splitlines()}
    assert "typer" in loaded and not loaded & spared
