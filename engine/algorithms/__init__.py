"""The registry. Each algorithm is a module that defines `ALGORITHM`; shared code lives in subpackages."""

import importlib
from typing import Any

from boldtile.engine.algorithms.contract import Algorithm
from boldtile.engine.core.errors import InputError

DEFAULT = "auto"
_NAMES = (
    DEFAULT,
    "activations",
    "bicpam",
    "bimax",
    "caps",
    "ccc",
    "coclustering",
    "consensus",
    "episodes",
    "fabia",
    "hmm",
    "isa",
    "kmeans",
    "leida",
    "sliding-window",
    "spectral",
    "spectral-clustering",
    "states",
    "ward",
    "xmotifs",
)
"""Public, and stored with results. Each is defined in the module of the same name, with `_` for `-`."""


def list_names() -> list[str]:
    """List the algorithm names, default first, without importing their modules."""
    return list(_NAMES)


def get_algorithm(name: str) -> Algorithm[Any]:
    if name not in _NAMES:
        raise InputError(f"There is no algorithm {name!r}. Choose one of {', '.join(_NAMES)}.")
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").ALGORITHM
