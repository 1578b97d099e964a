import os
import shutil
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import benchmarks  # noqa: F401  (keeps BLAS on one thread, so it comes before numpy)
from boldtile.cli import commands as cli
from boldtile.engine.core.config import get_config
from boldtile.engine.workspace.store import Workspace
from tests.support.inputs import SHARED

# Whatever a test forgets, it never touches the workspace of whoever runs it.
_scratch = tempfile.TemporaryDirectory(prefix="boldtile-tests-")
os.environ["BOLDTILE_WORKSPACE"] = _scratch.name

settings.register_profile(
    "quick", max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker(pytest.mark.public_data)


@pytest.fixture(scope="session")
def shared(pytestconfig):
    """Without the data, skip the test, unless `-m public_data` asked for it."""
    if not (SHARED / "data").is_dir():
        report = pytest.fail if "public_data" in pytestconfig.option.markexpr else pytest.skip
        report("needs the public scans and reference outputs in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def require_program():
    """Skip a test for lack of a program, except in CI, which installs them all."""

    def check_program(program):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")

    return check_program


@pytest.fixture
def configure(monkeypatch):
    """Set the installation's settings for one test, as in `configure(upload_gb=1)`."""

    def set_values(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"BOLDTILE_{name.upper()}", str(value))
        get_config.cache_clear()

    yield set_values
    get_config.cache_clear()


@pytest.fixture
def workspace(tmp_path, configure):
    configure(workspace=tmp_path / "workspace")
    return Workspace()


@pytest.fixture
def space(workspace):
    return workspace.get_space()


@pytest.fixture
def boldtile(capsys, monkeypatch):
    """Run a command line in this process: its exit status, and what it printed."""
    monkeypatch.setattr(cli, "_tune_process", lambda: None)

    def run_command(line):
        with pytest.raises(SystemExit) as exit_info:
            cli.main(line.split())
        return exit_info.value.code, *capsys.readouterr()

    return run_command
