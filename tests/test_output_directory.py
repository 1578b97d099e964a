"""`--out` never destroys or mixes results."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cohort.files import simulate_subjects, write_series
from tests.support.harness import BOLDTILE, ROOT, wait_until
from tests.support.inputs import write_table

FIRST_SCAN, SECOND_SCAN = "scans/sub-001_timeseries.tsv", "scans/sub-002_timeseries.tsv"
RUN_OPTIONS = "--algorithm ward --surrogates 0"
COMPARE_OPTIONS = "--algorithms ward-regions --surrogates 0"
COMMANDS = {
    "run": f"run {FIRST_SCAN} {RUN_OPTIONS}",
    "score": f"score {FIRST_SCAN} biclusters.json",
    "compare": f"compare scans {COMPARE_OPTIONS}",
    "group": f"group scans {RUN_OPTIONS}",
    "cohort": "cohort scans --set draws=99",
}
OTHER_INPUT_COMMANDS = {
    "run": f"run {SECOND_SCAN} {RUN_OPTIONS}",
    "score": f"score {SECOND_SCAN} biclusters.json",
    "compare": f"compare {FIRST_SCAN} {COMPARE_OPTIONS}",
    "group": f"group other {RUN_OPTIONS}",
    "cohort": "cohort other --set draws=99",
}


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["scans", "other"]):
        write_series(tmp_path / name, simulate_subjects(patients=12, controls=0, seed=seed)[0])
    Path("biclusters.json").write_text('[{"rows": [0, 1, 2], "columns": [0, 1, 2]}]')


def read_tree(directory="result"):
    return {
        str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in Path(directory).rglob("*")
    }


def remove_manifest(directory="result"):
    """Make the record what version 0.2 wrote."""
    path = Path(directory, "record.json")
    record = json.loads(path.read_text())
    record.pop("files", None)
    path.unlink() if record["kind"] == "score" else path.write_text(json.dumps(record))


@pytest.mark.parametrize("kind", COMMANDS)
def test_different_analysis_is_rejected_and_same_analysis_is_repeated(boldtile, kind):
    assert boldtile(f"{COMMANDS[kind]} --out result")[0] == 0
    Path("result/notes.txt").write_text("user notes")
    expected_tree = read_tree()
    other_kind = COMMANDS["cohort" if kind == "run" else "run"]
    other_settings = f"{COMMANDS[kind]} {'--tr 2' if kind == 'score' else '--seed 1'}"
    for command in (other_kind, OTHER_INPUT_COMMANDS[kind], other_settings):
        status, _, error = boldtile(f"{command} --out result")
        assert status == 2 and "--overwrite" in error, command
        assert read_tree() == expected_tree
    assert boldtile(f"{COMMANDS[kind]} --out result")[0] == 0
    assert read_tree().keys() == expected_tree.keys()


def test_changed_contents_under_the_same_file_name_are_another_input(boldtile):
    boldtile(f"{COMMANDS['run']} --out result")
    shutil.copy(SECOND_SCAN, FIRST_SCAN)
    assert boldtile(f"{COMMANDS['run']} --out result")[0] == 2


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("kind", COMMANDS)
def test_overwrite_deletes_the_old_result_and_no_other_file(boldtile, kind, has_manifest):
    boldtile(f"{COMMANDS[kind]} --out result")
    if not has_manifest:
        remove_manifest()
    user_files = {"notes.txt": b"a", "scans/99.npz": b"b", "inputs/own.npz": b"c", "figures/result.json": b"d"}
    for name, content in user_files.items():
        Path("result", name).parent.mkdir(exist_ok=True)
        Path("result", name).write_bytes(content)
    assert boldtile(f"{OTHER_INPUT_COMMANDS['run']} --out result --overwrite")[0] == 0
    files = {name: content for name, content in read_tree().items() if content}
    assert files.keys() == {"record.json", "result.json", "result.npz", "scan.npz", *user_files}
    assert user_files.items() <= files.items()


@pytest.mark.parametrize("kind", ["run", "compare", "group", "cohort"])
def test_directory_without_manifest_accepts_the_same_analysis(boldtile, kind):
    boldtile(f"{COMMANDS[kind]} --out result")
    remove_manifest()
    assert boldtile(f"{OTHER_INPUT_COMMANDS[kind]} --out result")[0] == 2
    assert boldtile(f"{COMMANDS[kind]} --out result")[0] == 0


def test_smaller_comparison_leaves_no_data_of_other_subjects(boldtile):
    boldtile(f"{COMMANDS['compare']} --out result")
    assert boldtile(f"{OTHER_INPUT_COMMANDS['compare']} --out result --overwrite")[0] == 0
    assert [name for name, content in read_tree().items() if content and b"sub-002" in content] == []
    assert len(list(Path("result/runs").iterdir())) == 1


def test_replay_follows_the_same_rules(boldtile):
    boldtile(f"{COMMANDS['run']} --out source")
    boldtile(f"{OTHER_INPUT_COMMANDS['run']} --out result")
    statuses = [boldtile(f"replay source --out result {option}")[0] for option in ("", "--overwrite", "")]
    assert statuses == [2, 0, 0]
    assert read_tree()["scan.npz"] == read_tree("source")["scan.npz"]


def test_user_file_with_the_name_of_a_result_file_is_never_replaced(boldtile):
    Path("result").mkdir()
    Path("result/result.json").write_text("user data")
    for option, expected_message in (("", "not empty"), ("--overwrite", "did not write")):
        status, _, error = boldtile(f"{COMMANDS['run']} --out result {option}")
        assert status == 2 and expected_message in error
        assert read_tree() == {"result.json": b"user data"}


def test_manifest_cannot_name_a_file_outside_the_directory(boldtile):
    boldtile(f"{COMMANDS['run']} --out result")
    record = json.loads(Path("result/record.json").read_text())
    record["files"] += ["../biclusters.json", str(Path(SECOND_SCAN).resolve())]
    Path("result/record.json").write_text(json.dumps(record))
    assert boldtile(f"{COMMANDS['run']} --out result")[0] == 0
    assert Path("biclusters.json").exists() and Path(SECOND_SCAN).exists()


@pytest.mark.parametrize(
    "command",
    [
        f"extract {FIRST_SCAN} --out result/result.json",
        "report result --out result/record.json",
        f"score {FIRST_SCAN} result/result.json --out result --overwrite",
    ],
)
def test_result_file_is_not_replaced_by_a_single_file_or_while_it_is_an_input(boldtile, command):
    boldtile(f"{COMMANDS['run']} --out result")
    expected_tree = read_tree()
    assert boldtile(command)[0] == 2
    assert read_tree() == expected_tree


def test_comparison_inside_the_input_directory_does_not_read_its_own_tables(boldtile):
    assert [boldtile(f"{COMMANDS['compare']} --out scans/result")[0] for _ in range(2)] == [0, 0]
    assert json.loads(Path("scans/result/record.json").read_text())["settings"]["notes"] == []


WRITE_AND_KILL = """
import os, sys
from pathlib import Path
from boldtile.engine.storage import atomic_files as storage
from boldtile.engine.analyses.output import transaction

label, moves_before_kill = sys.argv[1], int(sys.argv[2])
move_file = transaction._move_file

def move_or_exit(*arguments):
    global moves_before_kill
    if (moves_before_kill := moves_before_kill - 1) == -1:
        os._exit(9)
    move_file(*arguments)

transaction._move_file = move_or_exit
with transaction.OutputTransaction(Path("result"), "run", overwrite=True) as output:
    storage.write_record(output.staging_directory, "run", label)
    for name in ("result.json", f"{label}.tsv"):
        (output.staging_directory / name).write_text(label)
"""


@pytest.mark.parametrize("moves_before_kill", range(6))
def test_kill_during_commit_never_mixes_results_and_is_rolled_back(boldtile, moves_before_kill):
    def write_result(label, move_count):
        command = [sys.executable, "-c", WRITE_AND_KILL, label, str(move_count)]
        return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}).returncode

    assert write_result("old", -1) == 0
    expected_tree = read_tree()
    assert write_result("new", moves_before_kill) == 9
    visible_files = {path.name: path.read_bytes() for path in Path("result").glob("[!.]*")}
    assert len({b'"old"' in content or content == b"old" for content in visible_files.values()}) <= 1
    assert "record.json" not in visible_files or len(visible_files) == 3
    assert boldtile(f"{COMMANDS['score']} --out result")[0] == 2
    assert read_tree() == expected_tree


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_command_leaves_the_old_result_and_excludes_a_concurrent_one(boldtile, signal_number):
    boldtile(f"{COMMANDS['run']} --out result")
    expected_tree = read_tree()
    scan = write_table(Path("large.tsv"), regions=200, volumes=1000)
    command = [*BOLDTILE, "run", scan, "--surrogates", "999", "--out", "result", "--overwrite"]
    with subprocess.Popen(command) as process:
        wait_until(lambda: list(Path("result").glob(".*/new/record.json")) or process.poll() is not None)
        status, _, error = boldtile(f"{COMMANDS['run']} --out result")
        process.send_signal(signal_number)
    assert status == 2 and "Another boldtile command" in error
    assert process.returncode == -signal_number
    assert read_tree() == expected_tree
