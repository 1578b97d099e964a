"""A cohort analysis on disk.

record.json, cohort.npz, anatomy.npz    the settings and the input, for a replay
result.json                             the result
fit.npz, matrix.npy                     what figures and tables need besides
model.npz                               what new subjects are assigned with
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.common.subjects import Cohort, Exclusion
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Note, Region, Step
from boldtile.engine.export.anatomy import load_anatomy, save_anatomy
from boldtile.engine.io.participants import Variable
from boldtile.engine.storage import atomic_files, serialization

STEPS_PER_SD = 24
MISSING = -128
"""`matrix.npy` is only displayed, so it is quantised to one byte per value."""


def save_cohort(directory: Path, cohort: Cohort) -> None:
    plain = ("name", "ids", "columns", "controls", "scans", "excluded", "notes", "steps", "simulated")
    header = {name: getattr(cohort, name) for name in plain} | {"variables": dict(cohort.variables)}
    atomic_files.write_arrays(directory / "cohort.npz", header, {"values": cohort.values})
    save_anatomy(directory, cohort.regions, cohort.atlas)


def _parse_variable(stored: dict[str, Any]) -> Variable:
    return Variable(stored["column"], np.array(stored["values"], float), tuple(stored["levels"]), stored["coded"])


def read_settings(directory: Path) -> CohortSettings:
    record = atomic_files.read_record(directory)
    if record.get("kind") != "cohort":
        raise InputError(f"{directory.name} holds no cohort analysis. Give a directory that `boldtile cohort` wrote.")
    with atomic_files.reject_damaged_files(directory):
        return CohortSettings(**record["settings"])


def load_cohort(directory: Path) -> Cohort:
    (header, arrays), (regions, atlas) = atomic_files.read_arrays(directory / "cohort.npz"), load_anatomy(directory)
    return Cohort(
        header["name"],
        tuple(header["ids"]),
        arrays["values"],
        regions,
        tuple(header["columns"]),
        atlas,
        {role: _parse_variable(stored) for role, stored in header["variables"].items()},
        tuple(header["controls"]),
        tuple(header["scans"]),
        serialization.parse_dataclasses(Exclusion, header["excluded"]),
        **serialization.parse_notes_and_steps(header),
        simulated=header["simulated"],
    )


def save_matrix(directory: Path, values: NDArray[np.float32]) -> None:
    quantised = np.empty(values.shape, np.int8)
    for target, row in zip(quantised, values, strict=True):
        target[:] = np.nan_to_num(np.rint(row * STEPS_PER_SD).clip(-127, 127), nan=MISSING)
    with atomic_files.open_atomic(directory / "matrix.npy") as file:
        np.save(file, quantised, allow_pickle=False)


@dataclass(frozen=True, eq=False)
class StoredCohort:
    """A finished analysis. Its subjects are those who were clustered, and its features those in the model."""

    directory: Path
    result: dict[str, Any]
    variables: dict[str, Variable]
    scans: list[str]
    columns: list[str]
    features: NDArray
    """For each feature, its index among the cohort's."""
    cluster_of: NDArray
    typicality: NDArray
    means: NDArray
    """Subjects x clusters."""
    scores: NDArray
    """Subjects x the leading components that were tested for gaps."""

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        return load_anatomy(self.directory)[0]

    @cached_property
    def ends(self) -> NDArray:
        """2 x features: the regions that each connection joins."""
        return np.array(np.triu_indices(len(self.regions), 1))[:, self.features]

    @property
    def matrix(self) -> NDArray[np.int8]:
        return np.load(self.directory / "matrix.npy", mmap_mode="r", allow_pickle=False)

    @property
    def notes(self) -> list[Note]:
        return [Note(text, "warning" if text in self.result["warnings"] else "info") for text in self.result["notes"]]

    @property
    def steps(self) -> tuple[Step, ...]:
        return serialization.parse_dataclasses(Step, self.result["steps"])

    def get_labels(self, view: int) -> NDArray:
        return np.array(self.result["views"][view]["subject_clusters"])

    def list_clusters(self, view: int) -> list[int]:
        return [cluster["cluster"] for cluster in self.result["clusters"] if cluster["view"] == view]


@atomic_files.cache_by_file_version(maxsize=8)
def _load_cached(result_path: Path) -> StoredCohort:
    header, arrays = atomic_files.read_arrays(result_path.with_name("fit.npz"))
    header |= arrays
    header["variables"] = {role: _parse_variable(stored) for role, stored in header["variables"].items()}
    return StoredCohort(result_path.parent, atomic_files.read_json(result_path), **header)


def load_analysis(directory: Path) -> StoredCohort:
    """Cached until `result.json` changes, so treat it as read-only."""
    return _load_cached(directory / "result.json")
