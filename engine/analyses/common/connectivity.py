"""Assemble subjects' scans or matrices into one subjects x connections array, with regions aligned by name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.common.subjects import Cohort, Exclusion, check_cohort_size
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Atlas, Note, Region, Scan, Step
from boldtile.engine.io.participants import Variable

MAX_MISSING_FRACTION = 0.1
"""A region is dropped for all subjects if more than this fraction of them lack it."""
_MAX_CORRELATION = 0.999999


@dataclass(frozen=True, eq=False)
class Connectome:
    """One subject's connections, in the order of `numpy.triu_indices`."""

    regions: tuple[Region, ...]
    values: NDArray[np.float32]
    flat: NDArray[np.bool_]
    """For each region, whether it has no signal. Its connections are NaN."""
    atlas: Atlas | None = None
    volumes: float = np.nan
    motion: float = np.nan
    steps: tuple[Step, ...] = ()
    warnings: tuple[Note, ...] = ()
    scan: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(region.name for region in self.regions)


type SubjectEntry = tuple[str, Connectome | InputError]
"""A subject's name, and their connectome or the error from reading it."""


def _make_upper_mask(size: int) -> NDArray[np.bool_]:
    return ~np.tri(size, dtype=bool)


def from_matrix(matrix: NDArray, regions: Sequence[Region], atlas: Atlas | None = None) -> Connectome:
    """Build a connectome from a symmetric `matrix`. A region whose connections are all 0 or missing is flat."""
    check_cohort_size(3, matrix.size // 2)
    matrix = np.where(np.isfinite(matrix), matrix, np.nan)
    np.fill_diagonal(matrix, 0)
    flat = ~(np.abs(matrix) > 0).any(axis=1)
    matrix[flat], matrix[:, flat] = np.nan, np.nan
    return Connectome(tuple(regions), matrix[_make_upper_mask(len(matrix))].astype(np.float32), flat, atlas)


def from_scan(scan: Scan, id: str = "") -> Connectome:
    """Compute Pearson correlations over the uncensored volumes, with each run demeaned separately."""
    check_cohort_size(3, len(scan.data) ** 2 // 2)
    runs = [part for run in scan.runs if (part := scan.data[:, run][:, ~scan.censored[run]]).size]
    varies = np.any([np.ptp(part, axis=1) > 0 for part in runs], axis=0)
    centred = np.hstack([part - part.mean(axis=1, keepdims=True) for part in runs])
    centred /= np.where(varies, np.linalg.norm(centred, axis=1), np.inf)[:, None]
    return replace(
        from_matrix(np.clip(centred @ centred.T, -1, 1), scan.regions, scan.atlas),
        volumes=centred.shape[1],
        motion=np.nan if scan.motion is None else float(scan.motion.mean()),
        steps=scan.steps,
        warnings=tuple(note for note in scan.notes if note.level == "warning"),
        scan=id,
    )


def _align_regions(subject: Connectome, names: Sequence[str]) -> NDArray[np.float32]:
    """Return the connections of `subject` among the regions `names`; NaN for a region that it lacks."""
    if subject.names == tuple(names):
        return subject.values
    size, indices = len(subject.regions), {name: i for i, name in enumerate(subject.names)}
    matrix = np.full((size + 1, size + 1), np.nan, np.float32)
    matrix[:size, :size][_make_upper_mask(size)] = matrix.T[:size, :size][_make_upper_mask(size)] = subject.values
    rows = [indices.get(name, size) for name in names]
    return matrix[np.ix_(rows, rows)][_make_upper_mask(len(rows))]


def _is_numbered(names: Sequence[str]) -> bool:
    """Return whether `names` are consecutive numbers, which may be positions that shift if a region is omitted."""
    digits = [name.lstrip("RVX#") for name in names]
    return any(digits == [str(i + first) for i in range(len(names))] for first in (0, 1))


def _describe_mismatch(names: Sequence[str], expected: Sequence[str]) -> str | None:
    """Return the reason why the regions `names` cannot be aligned with `expected`, or None if they can."""
    if 2 * len(set(names) & set(expected)) <= len(expected):
        return f"Its regions ({format_list(names, 3)}) are not the cohort's ({format_list(expected, 3)})."
    if len(names) != len(expected) and _is_numbered(names) and _is_numbered(expected):
        return f"It has {len(names):,} regions, not {len(expected):,}, and no names that would say which differ."
    return None


def _select_common_regions(subjects: dict[str, Connectome], template: Connectome) -> tuple[list[Region], list[Note]]:
    region_by_name = {region.name: region for subject in (*subjects.values(), template) for region in subject.regions}
    counts = Counter(name for c in subjects.values() for name in np.compress(~c.flat, c.names).tolist())
    ordered = list(dict.fromkeys([*template.names, *region_by_name]))
    dropped = [name for name in ordered if counts[name] < (1 - MAX_MISSING_FRACTION) * len(subjects)]
    if len(ordered) - len(dropped) < 3:
        raise InputError("The subjects have fewer than 3 regions with signal in common. Use one atlas for all of them.")
    text = f"Dropped for everyone, since over {MAX_MISSING_FRACTION:.0%} of the subjects lack them or have them flat: "
    notes = [Note(f"{text}{format_list(dropped)}.", "warning")] if dropped else []
    return [region_by_name[name] for name in ordered if name not in dropped], notes


def _merge_warnings(subjects: dict[str, Connectome]) -> list[Note]:
    """Return each distinct reader warning once, with the subjects it applies to."""
    names_by_text: dict[str, list[str]] = {}
    for name, subject in subjects.items():
        for note in subject.warnings:
            if not note.text.startswith("Constant"):  # flat regions get a separate note or exclusion
                names_by_text.setdefault(note.text, []).append(name)
    notes = [Note(f"{format_list(names, 3)}: {text}", "warning") for text, names in names_by_text.items()]
    return notes if len(notes) <= 10 else [*notes[:10], Note(f"{len(notes) - 10:,} more such warnings.", "warning")]


def _partition_subjects(subjects: Iterable[SubjectEntry]) -> tuple[dict[str, Connectome], list[Exclusion]]:
    """Split `subjects` into connectomes and exclusions. Raise the first error if there is no connectome."""
    connectomes: dict[str, Connectome] = {}
    errors: list[tuple[str, InputError]] = []
    for name, subject in subjects:
        if isinstance(subject, InputError):
            errors.append((name, subject))
        else:
            connectomes[name if name not in connectomes else f"{name} ({len(connectomes) + 1})"] = subject
            check_cohort_size(len(connectomes), len(subject.values))
    if not connectomes:
        raise errors[0][1] if errors else InputError("There are no subjects.")
    return connectomes, [Exclusion(name, str(error)) for name, error in errors]


def assemble_cohort(name: str, subjects: Iterable[SubjectEntry], regions: Sequence[Region] = ()) -> Cohort:
    """Build a cohort of the readable `subjects`, aligned to `regions` or, by default, to the most common regions."""
    by_id, excluded = _partition_subjects(subjects)
    layouts = Counter(subject.names for subject in by_id.values())
    modal_names = max(layouts, key=lambda names: (layouts[names], len(names)))
    template = next(subject for subject in by_id.values() if subject.names == modal_names)
    expected = [region.name for region in regions] or modal_names
    reasons = {names: _describe_mismatch(names, expected) for names in layouts}
    if all(reasons.values()):
        raise InputError(f"No subject can be aligned with the cohort. {reasons[modal_names]}")
    excluded += [Exclusion(id, reason) for id, subject in by_id.items() if (reason := reasons[subject.names])]
    by_id = {id: subject for id, subject in by_id.items() if not reasons[subject.names]}
    common, notes = (list(regions), []) if regions else _select_common_regions(by_id, template)
    names = [region.name for region in common]
    values = np.empty((len(by_id), len(common) * (len(common) - 1) // 2), np.float32)
    for row, subject in zip(values, by_id.values(), strict=True):
        row[:] = _align_regions(subject, names)
    if len({subject.names for subject in by_id.values()}) > 1:
        notes.append(Note("The subjects list different regions, or in different orders; they were aligned by name."))

    measured = {"scan length": [c.volumes for c in by_id.values()], "motion": [c.motion for c in by_id.values()]}
    variables = {role: Variable(role, np.array(x, float)) for role, x in measured.items() if np.isfinite(x).any()}
    description = f"{format_count(values.shape[1], 'connection')} among {format_count(len(common), 'region')}"
    if max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None)) <= 1.0001:
        np.arctanh(np.clip(values, -_MAX_CORRELATION, _MAX_CORRELATION, out=values), out=values)
        step = Step(f"Each subject was described by the Fisher z-transformed correlations of {description}.")
    else:
        step = Step(f"Each subject was described by {description}, as given.")
        notes.append(Note("Some values are beyond -1 to 1, so they are no correlations and were taken as they are."))
    return Cohort(
        name,
        tuple(by_id),
        values,
        tuple(common),
        atlas=template.atlas,
        variables=variables,
        scans=tuple(subject.scan for subject in by_id.values() if template.scan),
        excluded=tuple(excluded),
        notes=(*notes, *_merge_warnings(by_id)),
        steps=(*template.steps, step),
    )
