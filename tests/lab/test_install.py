"""Installed outside the checkout. The dependencies are borrowed from the environment of the tests."""

import json
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
import venv

import pytest

from tests.support.harness import ROOT, Server
from tests.support.inputs import write_table

API_SCRIPT = """
import importlib.util, os, sys
import boldtile
assert not {"dash", "numpy"} & sys.modules.keys()
assert not importlib.util.find_spec("engine") and not importlib.util.find_spec("components")
assert boldtile.CCCBiclustering(n_surrogates=0).fit(boldtile.datasets.make_biclusters()[0]).rows_.any()
assert not {"dash", "flask", "plotly"} & sys.modules.keys()
print(boldtile.__file__)
"""


def run_command(*command, **options):
    completed = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert completed.returncode == 0, completed.stderr
    return completed.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory, require_program):
    """The working tree, committed in a repository of its own."""
    require_program("git")
    directory = tmp_path_factory.mktemp("repository")
    ignore = shutil.ignore_patterns(".*", "__pycache__", "tests", "node_modules")
    shutil.copytree(ROOT, directory, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    for line in ("init", "add .", "-c user.name=tests -c user.email=tests@localhost commit --no-gpg-sign -m tree"):
        run_command("git", *line.split(), cwd=directory)
    return directory


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_serves_and_runs(repository, tmp_path, source):
    venv.create(environment := tmp_path / "environment", symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": environment})
    (tmp_path / packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        run_command(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository)  # via the sdist
        (package,) = tmp_path.glob("*.whl")
    run_command(
        environment / "bin/python", "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", package
    )

    assert str(environment) in run_command(environment / "bin/python", "-c", API_SCRIPT, cwd=tmp_path)
    boldtile = [str(environment / "bin/boldtile")]
    scan, settings = write_table(tmp_path / "scan.tsv"), ("--algorithm", "ccc", "--surrogates", "0")
    run_command(*boldtile, "run", scan, *settings, "--out", "out", cwd=tmp_path)
    assert json.loads((tmp_path / "out/result.json").read_text())["biclusters"]
    with Server(tmp_path, boldtile) as server:
        for path, expected in (("/login", "boldtile"), ("/assets/upload.js", "dropzone"), ("/_dash-layout", "Explore")):
            with urllib.request.urlopen(server.url + path) as response:
                assert expected in response.read().decode()
