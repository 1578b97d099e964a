"""The cases of `benchmarks.algorithms` and `benchmarks.agreement`: each module lists `TIMINGS` and `AGREEMENTS`."""

import gzip
import importlib
import json
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.peers import Peer
from boldtile.engine import algorithms
from boldtile.engine.core.model import Biclusters, Scan
from tests.support.inputs import SHARED, load_study_scan, simulate_ar1

STUDY_SCANS = {"first": "aod_subject", "001": "aod_subject_001", "002": "aod_subject_002"}


@dataclass(frozen=True)
class Timing:
    algorithm: str
    input: str
    """An input name for `load_input_matrix`."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """Overrides of the study preset."""
    peers: tuple[Peer, ...] = ()
    prepare: Callable[[NDArray[np.float64]], Callable[[], int]] | None = None
    """For a case that is not an algorithm: takes the input and returns the call to time, which returns a count."""


@dataclass(frozen=True)
class Agreement:
    algorithm: str
    peer_algorithm: str
    peer_parameters: str
    """With `peer_algorithm`, selects the rows of the reference summaries to compare with, on all their inputs."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """Overrides of the study preset."""
    seeds: int = 20
    r_call: tuple[str, str] | None = None
    """The `package` and `call` for `benchmarks.peers.run_r_biclustering`, if the peer can be rerun."""


def collect_cases(kind: str) -> list[Any]:
    """Return the `TIMINGS` or the `AGREEMENTS` of all modules."""
    modules = (importlib.import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__))
    return [case for module in modules for case in getattr(module, kind, ())]


def load_planted(name: str) -> tuple[NDArray[np.float64], Biclusters]:
    """Return the matrix `planted_const` or `planted_signal`, and its planted blocks."""
    content = json.loads(gzip.decompress((SHARED / "reference" / f"{name}.json.gz").read_bytes()))
    rows, columns = ([sorted(block[axis]) for block in content["truth"]] for axis in ("rows", "cols"))
    return np.array(content["matrix"]), Biclusters.from_lists(rows, columns)


@cache
def load_input_matrix(name: str) -> NDArray[np.float64]:
    """Load `first`, `001`, `002` (simulated), `sub1`... (real), `planted_...`, or AR(1) noise such as `1000x1200`."""
    if "x" in name:
        rows, volumes = map(int, name.split("x"))
        return simulate_ar1(rows, volumes)
    return load_planted(name)[0] if name.startswith("planted") else load_study_scan(STUDY_SCANS.get(name, name))


def make_search_function(
    name: str, data: NDArray, values: Mapping[str, Any], preset: str = "study"
) -> Callable[..., Biclusters]:
    """Return a function that takes a seed and returns all biclusters of the algorithm `name`."""
    algorithm, scan = algorithms.get_algorithm(name), Scan.from_array(data)
    parameters = algorithm.parameters.resolve(values, preset)
    return lambda seed=0: algorithm.find(scan, parameters, seed).biclusters
