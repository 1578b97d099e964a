"""Load a group's scans and align their regions by name."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.common import connectivity
from boldtile.engine.analyses.common.connectivity import Connectome
from boldtile.engine.core.errors import AmbiguousInputError, InputError
from boldtile.engine.core.formatting import format_count
from boldtile.engine.core.model import Atlas, Event, Note, Region, Scan, Step
from boldtile.engine.preprocessing.scaling import compute_z_scores
from boldtile.engine.storage import serialization

MIN_GROUP_SCANS = 3
INPUT_DIRECTORY = "inputs"


@dataclass(frozen=True, eq=False)
class Member:
    """The in-memory metadata of one scan."""

    name: str
    input_index: int
    """Its index among the input scans, which is also its file name."""
    group_rows: NDArray[np.intp]
    """The group's row for each of its rows, or -1."""
    censored: NDArray[np.bool_]
    tr: float | None
    events: tuple[Event, ...]
    motion: float
    """Mean framewise displacement in mm, or NaN."""
    dvars: float
    """The root mean square change of its standardised regions from one volume to the next."""


@dataclass(frozen=True, eq=False)
class AlignedScans:
    members: list[Member]
    regions: tuple[Region, ...]
    atlas: Atlas | None
    connectivity: NDArray[np.float32]
    """Scans x connections, as Fisher's z; NaN where a scan lacks a region."""
    notes: tuple[Note, ...]
    steps: tuple[Step, ...]


def get_scan_path(directory: Path, index: int) -> Path:
    return directory / INPUT_DIRECTORY / f"{index}.npz"


def _compute_dvars(scan: Scan) -> float:
    runs = [part for run in scan.runs if (part := scan.data[:, run][:, ~scan.censored[run]]).shape[1] > 1]
    changes = [np.diff(compute_z_scores(part)) for part in runs]
    return float(np.sqrt(np.mean(np.hstack(changes) ** 2))) if changes else np.nan


def align_scans(scans: Iterable[tuple[str, Scan | InputError]], directory: Path) -> AlignedScans:
    """Align `scans` and save a copy of each in `directory`. Unreadable or unalignable scans are skipped with a note."""
    loaded: dict[str, tuple[Connectome, tuple]] = {}

    def iterate_connectomes() -> Iterator[tuple[str, Connectome | InputError]]:
        for index, (name, scan) in enumerate(scans):
            if isinstance(scan, AmbiguousInputError):
                raise scan
            if isinstance(scan, InputError):
                yield name, scan
                continue
            connectome = connectivity.from_scan(scan, str(index))
            get_scan_path(directory, index).parent.mkdir(exist_ok=True)
            serialization.save_scan(get_scan_path(directory, index), scan)
            metadata = scan.censored, scan.tr, scan.events, connectome.motion, _compute_dvars(scan)
            loaded[connectome.scan] = connectome, metadata
            yield name, connectome

    cohort = connectivity.assemble_cohort("", iterate_connectomes())
    exclusions = [Note(f"{excluded.id} was left out: {excluded.reason}", "warning") for excluded in cohort.excluded]
    if len(cohort.ids) < MIN_GROUP_SCANS:
        message = f"A group takes at least {MIN_GROUP_SCANS} scans with the same regions, not {len(cohort.ids)}."
        raise InputError(" ".join([message, *(note.text for note in exclusions[:1])]))
    for index in loaded.keys() - set(cohort.scans):
        get_scan_path(directory, int(index)).unlink()
    rows, members = {region.name: row for row, region in enumerate(cohort.regions)}, []
    for name, index in zip(cohort.ids, cohort.scans, strict=True):
        connectome, metadata = loaded[index]
        group_rows = np.where(connectome.flat, -1, [rows.get(region, -1) for region in connectome.names])
        members.append(Member(name, int(index), group_rows, *metadata))
    alignment_step = Step(f"The regions of {format_count(len(members), 'scan')} were aligned by name.")
    steps = (*loaded[cohort.scans[0]][0].steps, alignment_step)
    return AlignedScans(members, cohort.regions, cohort.atlas, cohort.values, (*exclusions, *cohort.notes), steps)
