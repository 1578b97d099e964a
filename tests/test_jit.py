"""The kernel cache must never return code that was compiled from other source."""

import subprocess
import sys

from tests.support.harness import ROOT

KERNEL_SOURCE = """
from boldtile.engine.core.jit import kernel
from constants import OFFSET

@kernel
def add_offset(value):
    return value + OFFSET
"""


def call_kernel(directory, module_name):
    code = f"import sys; sys.path.append({str(ROOT)!r}); import {module_name} as m; print(m.add_offset(1))"
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=directory, text=True).strip()


def test_a_changed_constant_or_a_moved_module_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("BOLDTILE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "original.py").write_text(KERNEL_SOURCE)
    for offset in (1, 2):
        (tmp_path / "constants.py").write_text(f"OFFSET = {offset}")
        assert call_kernel(tmp_path, "original") == str(1 + offset)
    (tmp_path / "original.py").rename(tmp_path / "moved.py")
    assert call_kernel(tmp_path, "moved") == "3"
    assert len(list((tmp_path / "cache/kernels").iterdir())) == 3
