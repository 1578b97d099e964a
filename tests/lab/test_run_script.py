"""`./run` selects the interpreter that `.python-version` names. Each test uses a copy with no requirements."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.harness import ROOT

CURRENT_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
BASE_INTERPRETER = Path(sys.executable).resolve()


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "checkout"
    directory.mkdir()
    shutil.copy(ROOT / "run", directory)
    (directory / ".python-version").write_text(f"{CURRENT_VERSION}\n")
    (directory / "requirements.txt").touch()
    (directory / "app.py").write_text("import sys; print('%d.%d' % sys.version_info[:2], sys.prefix, *sys.argv[1:])")
    return directory


def execute_script(checkout, interpreter=BASE_INTERPRETER, search_path=()):
    environment = os.environ | {"PATH": os.pathsep.join(map(str, search_path))}
    return subprocess.run([interpreter, checkout / "run"], capture_output=True, text=True, env=environment)


def find_other_interpreter():
    for directory in os.get_exec_path():
        if executable := shutil.which("python3", path=directory):
            query = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)"
            output = subprocess.run([executable, "-c", query], capture_output=True, text=True, cwd="/").stdout.split()
            if output and output[0] != CURRENT_VERSION:
                return output[1]
    pytest.skip(f"needs a python3 on PATH other than {CURRENT_VERSION}")


def test_environment_of_another_version_is_replaced_and_a_broken_shim_is_skipped(checkout, tmp_path):
    other_interpreter = find_other_interpreter()
    subprocess.run([other_interpreter, "-m", "venv", "--without-pip", checkout / ".venv"], check=True)
    shims, binaries = tmp_path / "shims", tmp_path / "bin"
    shims.mkdir()
    binaries.mkdir()
    (shims / f"python{CURRENT_VERSION}").write_text("#!/bin/sh\nexit 127\n")
    (shims / f"python{CURRENT_VERSION}").chmod(0o755)
    (binaries / f"python{CURRENT_VERSION}").symlink_to(BASE_INTERPRETER)

    process = execute_script(checkout, other_interpreter, [shims, binaries])
    assert process.stdout.splitlines()[-1] == f"{CURRENT_VERSION} {checkout / '.venv'} serve", process.stderr
    # The environment is reused, so the interpreter no longer has to be on PATH.
    process = execute_script(checkout, other_interpreter)
    assert (process.returncode, process.stderr) == (0, "")


def test_absent_interpreter_is_reported_in_one_sentence(checkout):
    (checkout / ".python-version").write_text("3.99\n")
    process = execute_script(checkout)
    assert process.returncode == 1
    assert process.stderr.count("\n") == 1 and "uv python install 3.99" in process.stderr
    assert not (checkout / ".venv").exists()


def test_every_file_requires_the_same_minimum_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    minimum_version = project["project"]["requires-python"].removeprefix(">=")
    assert project["tool"]["mypy"]["python_version"] == minimum_version
    assert project["tool"]["ruff"]["target-version"] == "py" + minimum_version.replace(".", "")
    images = {line.split()[1] for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("FROM")}
    assert images == {f"python:{minimum_version}-slim"}


def test_symbolic_links_that_git_wrote_as_text_are_reported(checkout):
    (checkout / "boldtile").mkdir()
    (checkout / "boldtile/engine").write_text("../engine")
    assert "WSL" in execute_script(checkout).stderr and not (checkout / ".venv").exists()
