"""Compile kernels ahead of their use, and load them before jobs are forked."""

import importlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import numba
import numpy as np

from boldtile.engine import algorithms
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.config import CACHE
from boldtile.engine.core.jit import monitor_compilation
from boldtile.engine.core.model import Scan
from boldtile.engine.core.parallel import limit_threads
from boldtile.engine.core.provenance import hash_source

LIBRARIES = ("boldtile.engine.analyses.cohort.workflow", "boldtile.engine.io.loading", "nibabel", "scipy.special")
"""Modules that jobs would otherwise spend their first second importing."""


def _get_marker_path() -> Path:
    """numba's cache is valid for one Python version and one numba version."""
    return CACHE / "compiled" / f"{hash_source()}-{sys.implementation.cache_tag}-{numba.__version__}"


def is_compiled() -> bool:
    return _get_marker_path().exists()


def mark_compiled() -> None:
    _get_marker_path().parent.mkdir(parents=True, exist_ok=True)
    _get_marker_path().touch()


def precompile_kernels(name: str) -> None:
    """Call every kernel of an algorithm, and those that score and test its biclusters."""
    rng = np.random.default_rng(0)
    data = rng.standard_normal((16, 48))
    data[:6, 10:30] = 0.2 * data[:6, 10:30] + 2 * rng.standard_normal(20)
    for t in range(1, 48):  # white series would skip the kernels that allow for autocorrelation
        data[:, t] += 0.5 * data[:, t - 1]
    for values in algorithms.get_algorithm(name).precompile_settings:
        surrogates = 1 if name == algorithms.DEFAULT else 0
        pipeline.run_pipeline(Scan.from_array(data), RunSettings(name, values=values, surrogates=surrogates))


class _NotCompiled(BaseException):
    pass


def _call_if_compiled(function: Callable[[], None]) -> None:
    def abort_compilation() -> None:
        raise _NotCompiled

    # A thread that outlived this would go on to compile, and a fork meanwhile would inherit numba's lock for ever.
    with suppress(_NotCompiled), monitor_compilation(abort_compilation), limit_threads():
        function()


def preload_modules() -> bool:
    """Import the engine, and load its most used kernels if they are compiled. Return whether they are."""
    compiled = is_compiled()
    search_libraries = (algorithms.get_algorithm(name).libraries for name in algorithms.list_names())
    for module in chain(LIBRARIES, *search_libraries):
        importlib.import_module(module)
    for name in (algorithms.DEFAULT, "ccc"):
        _call_if_compiled(partial(precompile_kernels, name))
    return compiled
