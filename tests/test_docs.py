"""The docs against the product."""

import ast
import importlib.util
import io
import re
import shlex
import sys

import pytest

from boldtile.cli import commands as cli
from boldtile.cli import reference
from tests.documented import write_inputs
from tests.support.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DAEMONS = {"serve": "boldtile.cli.serve.serve", "worker": "boldtile.components.background.worker.run_remote_worker"}
"""These never end, so here they are only started. `tests/lab` runs them."""


def list_commands(page, language="sh"):
    blocks = re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    lines = (line.removeprefix("$ ") for block in blocks for line in block.replace("\\\n", " ").splitlines())
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def parse_invocation(words):
    """The environment and arguments of a boldtile command line; None for another program's."""
    settings = [word for word in words if re.match("BOLDTILE_[A-Z_]+=", word)]
    program, *arguments = words[len(settings) :] or [""]
    if program == "boldtile" or (program == "./run" and arguments[:1] != ["test"]):
        return dict(entry.removeprefix("BOLDTILE_").split("=", 1) for entry in settings), arguments or ["serve"]
    return None


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    write_inputs(directory)
    return directory


@pytest.mark.parametrize(
    "page", [entry for entry in PAGES if any(map(parse_invocation, list_commands(entry)))], ids=lambda p: p.name
)
def test_every_command_runs(page, inputs, workspace, configure, monkeypatch, tmp_path, capsys):
    for path in inputs.iterdir():
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "_tune_process", lambda: None)
    configure(accounts=True)  # so that what `serve` sets is undone
    for settings, arguments in filter(None, map(parse_invocation, list_commands(page))):
        configure(**settings)
        monkeypatch.setattr(sys, "stdin", io.StringIO("a long enough password\n"))
        if arguments[0] in DAEMONS:
            monkeypatch.setattr(DAEMONS[arguments[0]], lambda *_: None)
        with pytest.raises(SystemExit) as exit_info:
            cli.main(arguments)
        assert exit_info.value.code == 0, (arguments, capsys.readouterr().err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_pictures_and_named_modules_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", entry).lower().replace(" ", "-") for entry in headings], target
    for module in re.findall(r"python -m ((?:benchmarks|engine|tests)[\w.]*\w)", text):
        assert importlib.util.find_spec(module), module
    for path in re.findall(r"`((?:engine|components|tests|benchmarks)/[a-z_/]+\.py)`", text):
        assert (ROOT / path).exists(), path


def test_the_generated_pages_are_up_to_date():
    for name, text in reference.generate_pages().items():
        assert (ROOT / "docs" / name).read_text() == text, "run: python -m boldtile.cli.reference"


def test_the_python_example_runs_as_notebook_cells(inputs, monkeypatch, tmp_path):
    for path in inputs.iterdir():
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    namespace, outputs = {}, []
    for cell in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        *statements, last_expression = ast.parse(cell).body
        exec(compile(ast.Module(statements, []), "python.md", "exec"), namespace)
        outputs.append(eval(ast.unparse(last_expression), namespace))
    assert outputs[1] > 0.8, "the planted biclusters are recovered"
    assert "<table" in outputs[4]._repr_html_() and "3 subtypes" in outputs[-1].summary
