"""The subject of each scan, and the participant variables that the analysis uses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Note
from boldtile.engine.io.participants import Participants, Variable, find_bids_subject

_REFERENCE_LEVEL = re.compile(r"(healthy[ _-]?)?controls?|healthy|ctrl|con|hc|nc|cn|tdc?|no|false|rest", re.I)
_LIST_ROLES = ("scores", "covariates")


@dataclass(frozen=True, eq=False)
class Design:
    """Each variable has one value per scan."""

    subjects: Sequence[str]
    predict: Variable | None = None
    """Has two levels; the second is the reference."""
    hold_out: Variable | None = None
    motion: Variable | None = None
    scores: Sequence[Variable] = ()
    covariates: Sequence[Variable] = ()
    notes: Sequence[Note] = field(default_factory=tuple)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        def parse_variable(record: Any) -> Any:
            return record and Variable(record["column"], np.array(record["values"], float), tuple(record["levels"]))

        single = {role: parse_variable(stored[role]) for role in ("predict", "hold_out", "motion")}
        lists: dict[str, Any] = {role: [parse_variable(record) for record in stored[role]] for role in _LIST_ROLES}
        return cls(stored["subjects"], **single, **lists, notes=[Note(**record) for record in stored["notes"]])

    @property
    def subject_codes(self) -> NDArray[np.intp]:
        return np.unique(self.subjects, return_inverse=True)[1]


def _binarise(variable: Variable, requirement: str) -> Variable:
    """Keep the two levels that occur, with the reference last. Otherwise raise, starting with `requirement`."""
    codes = np.unique(variable.values[np.isfinite(variable.values)]).astype(int).tolist()
    if len(codes) != 2:
        names = format_list((variable.levels[k] for k in codes), 5) or "no value"
        raise InputError(f"{requirement}, and for these scans {variable.column} has {len(codes)}: {names}.")
    if _REFERENCE_LEVEL.fullmatch(variable.levels[codes[0]]) or variable.levels[codes[0]] == "0":
        codes.reverse()
    values = np.where(np.isnan(variable.values), np.nan, variable.values == codes[1])
    return replace(variable, values=values, levels=tuple(variable.levels[k] for k in codes))


def check_columns(table: Participants | None, settings: GroupSettings) -> None:
    """Validate the columns named in `settings` against `table`, before any scan is read."""
    outcomes = [*filter(None, [settings.predict]), *settings.scores]
    requested = [*outcomes, *settings.covariates, *filter(None, [settings.hold_out])]
    if requested and table is None:
        raise InputError(f"{requested[0]!r} is a column of a participants table. Give one (--participants).")
    if requested and not outcomes:
        raise InputError("Covariates and a site to hold out need a column to predict or a score (--predict, --score).")
    if table is not None:
        categorical = settings.predict, settings.hold_out
        columns = {name: table.parse_variable(name, name in categorical).column for name in requested}
        if conflicts := {columns[name] for name in outcomes} & {columns[name] for name in requested[len(outcomes) :]}:
            raise InputError(f"{format_list(conflicts)} cannot be both tested and adjusted for. Choose one use for it.")


def _read_motion(table: Participants) -> tuple[Variable | None, list[Note]]:
    try:
        motion = table.parse_variable("motion") if table.find_column("motion") else None
    except InputError as error:
        return None, [Note(f"The table's motion is not used. {error}", "warning")]
    return None if motion is None or motion.levels else motion, []


def build_design(names: Sequence[str], table: Participants | None, settings: GroupSettings) -> Design:
    """Build the design. A scan's subject comes from its row in `table` or, without one, from its BIDS label.

    The site is categorical even if its values are numeric.
    """
    labels = [find_bids_subject(name) or name for name in names]
    if table is None:
        return Design(labels)
    match = table.match_names(names)

    def read_column(name: str, category: bool = False) -> Variable:
        return table.parse_variable(name, category).select_rows(match.rows)

    predict = read_column(settings.predict, True) if settings.predict else None
    scores = [read_column(name) for name in dict.fromkeys(settings.scores)]
    motion, notes = _read_motion(table)
    site, matches = table.find_column("site"), zip(labels, match.rows, match.ids, strict=True)
    design = Design(
        [label if row < 0 else find_bids_subject(id) or id for label, row, id in matches],
        predict and _binarise(predict, "Classification takes two groups"),
        read_column(settings.hold_out, True) if settings.hold_out else None,
        motion and motion.select_rows(match.rows),
        [_binarise(entry, "A score holds numbers or two categories") if entry.levels else entry for entry in scores],
        [read_column(name, table.find_column(name.strip()) == site) for name in dict.fromkeys(settings.covariates)],
    )
    if match.errors:
        unmatched = format_list((names[i] for i in match.errors), 10)
        notes.append(Note(f"Without a row of their own in {table.name}, so in no statistic: {unmatched}.", "warning"))
    for entry in filter(None, [design.predict, design.hold_out, *design.scores, *design.covariates]):
        if missing := int(np.count_nonzero(np.isnan(entry.values) & (match.rows >= 0))):
            scans = format_count(missing, "scan")
            notes.append(Note(f"{entry.column} is missing for {scans}, left out where it is needed."))
    return replace(design, notes=notes)
