"""Execute the Python examples in docs/contributing.md."""

import json
import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import numpy as np
import plotly.graph_objects as go
import pytest

from boldtile import InputError, estimators, load_scan
from boldtile.engine import algorithms
from boldtile.engine.core.model import Biclusters, Result, Scan
from boldtile.engine.io import formats

PAGE = Path(__file__).parents[1] / "docs" / "contributing.md"


def execute_example(path, **names):
    """Return a module made from the code block whose first line is `# path`, with `names` as its initial globals."""
    blocks = map(textwrap.dedent, re.findall(r"```python\n(.*?) *```", PAGE.read_text(), re.DOTALL))
    (source,) = (block for block in blocks if block.startswith(f"# {path}\n"))
    module = ModuleType("boldtile." + path.removeprefix("boldtile/").removesuffix(".py").replace("/", "."))
    vars(module).update(names)
    exec(compile(source, path, "exec"), vars(module))
    return module


def test_algorithm_example_finds_a_planted_block(monkeypatch):
    module = execute_example("engine/algorithms/peaks.py")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(algorithms, "_NAMES", (*algorithms.list_names(), "peaks"))
    estimator_class = execute_example("boldtile/estimators.py", **vars(estimators)).PeakBiclustering
    data = np.random.default_rng(0).normal(size=(20, 100))
    data[3:9, 40:60] += 10

    rows, columns = estimator_class(n_surrogates=0).fit(data).get_indices(0)

    assert rows.tolist() == list(range(3, 9))
    assert columns.tolist() == list(range(40, 60))


def test_format_example_reads_a_file_and_rejects_a_truncated_one(monkeypatch, tmp_path):
    all_formats = [*formats.list_formats(), execute_example("engine/io/formats/json_lines.py").FORMAT]
    monkeypatch.setattr(formats, "list_formats", lambda: all_formats)
    names, expected = ["alpha", "beta", "gamma"], np.random.default_rng(0).normal(size=(3, 40))
    path = tmp_path / "scan.jsonl"
    path.write_text("\n".join(json.dumps(dict(zip(names, volume, strict=True))) for volume in expected.T.tolist()))

    scan = load_scan(path)

    assert scan.names == names
    np.testing.assert_allclose(scan.data, expected)
    path.write_text(path.read_text()[:-5])
    with pytest.raises(InputError, match=r"scan\.jsonl"):
        load_scan(path)


def test_chart_example_is_a_valid_plotly_figure():
    plot_sizes = execute_example("components/figures/sizes.py").plot_sizes
    result = Result("peaks", {}, 0, Biclusters.from_lists([[0, 1], [1, 2, 3]], [[0, 1, 2, 3], [4, 5]]), 2)

    (trace,) = go.Figure(plot_sizes(Scan.from_array(np.zeros((4, 6))), result, {1: "#e69f00"})).data

    assert (trace.x, trace.y) == ((4, 2), (2, 3))
    assert trace.marker.color[1] == "#e69f00"
