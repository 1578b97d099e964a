"""Join a cohort with its participants table: subject ids, controls, the score and confounds."""

import os
import re
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.common.subjects import Cohort, Exclusion
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Note
from boldtile.engine.io.participants import ROLE_HEADERS, Participants, Variable, find_bids_subject, normalise_header

SCORE = "score"
_CATEGORICAL_ROLES = ("site", "sex", "diagnosis")


def _find_duplicates(ids: Sequence[str], names: Sequence[str]) -> dict[int, str]:
    first = {id: i for i, id in reversed(list(enumerate(ids)))}
    return {
        i: f"{names[i]} is a further scan of this subject; only {names[first[id]]} is used."
        for i, id in enumerate(ids)
        if first[id] != i
    }


def _derive_ids(cohort: Cohort) -> list[str]:
    """Return each file name's BIDS subject label or, failing that, the names without their common suffix."""
    if not cohort.regions:
        return list(cohort.ids)
    if all(labels := [find_bids_subject(name) or "" for name in cohort.ids]):
        return labels
    suffix = os.path.commonprefix([name[::-1] for name in cohort.ids])[::-1]  # noqa: RUF071  (not paths)
    shared = re.search(r"[_. -].*", suffix) if len(cohort.ids) > 1 else None
    return [name.removesuffix(shared[0] if shared else "") or name for name in cohort.ids]


def resolve_subject_ids(cohort: Cohort, table: Participants | None) -> Cohort:
    """Use the ids in `table`, or shortened file names. A subject's additional scans keep their full names."""
    ids = table.match_names(cohort.ids).ids if table else _derive_ids(cohort)
    duplicates = _find_duplicates(ids, cohort.ids)
    return replace(cohort, ids=tuple(cohort.ids[i] if i in duplicates else id for i, id in enumerate(ids)))


def _read_score(table: Participants, column: str) -> Variable:
    score = table.parse_variable(column)
    if len(score.levels) > 2:
        levels = format_list(score.levels, 5)
        raise InputError(f"The score must hold numbers or two categories, and {score.column} has {levels}.")
    return score


def _read_variables(
    table: Participants, settings: CohortSettings, measured: Container[str]
) -> tuple[dict[str, Variable], list[Note]]:
    requested = {name.lower(): name for name in settings.resolve_parameters().covariates}
    variables, notes = {}, []
    for role in filter(table.find_column, ROLE_HEADERS):
        try:
            variables[role] = table.parse_variable(role, category=role in _CATEGORICAL_ROLES)
        except InputError as error:
            if role in requested:
                raise
            notes.append(Note(f"The table of confounds lacks {role}. {error}", "warning"))
    used_columns = {variable.column for variable in variables.values()}
    for role, name in requested.items():
        if role not in ROLE_HEADERS and role not in measured and table.find_column(name) not in used_columns:
            variables[role] = table.parse_variable(name)
    if settings.score:
        variables[SCORE] = _read_score(table, settings.score)
    for variable in {variable.column: variable for variable in variables.values() if variable.coded}.values():
        codes = format_count(variable.coded, "code")
        notes.append(Note(f"In {variable.column}, {codes} such as -9999 counted as missing."))
    return variables, notes


def _select_controls(table: Participants, rows: NDArray, selector: str) -> tuple[NDArray[np.bool_], dict[int, str]]:
    column, _, value = selector.partition("=")
    group = table.parse_variable(column, category=True).select_rows(rows)
    controls = group.match_value(value)
    if not controls.any():
        raise InputError(f"No subject has {group.column} = {value}. Its values are: {format_list(group.levels, 12)}.")
    unknown = np.flatnonzero(np.isnan(group.values)).tolist()
    return controls, dict.fromkeys(unknown, f"{group.column} is missing, so they may be a control or not.")


def _drop_variable_columns(cohort: Cohort) -> Cohort:
    """Drop feature columns that are also variables, such as the score or age, which would correlate with themselves."""
    variable_names = {normalise_header(variable.column) for variable in cohort.variables.values()}
    shared = np.array([normalise_header(name) in variable_names for name in cohort.columns], bool)
    if not shared.any():
        return cohort
    names = np.array(cohort.columns)
    note = Note(f"Not taken for features, since they describe the participants: {format_list(names[shared])}.")
    columns = tuple(names[~shared].tolist())
    return replace(cohort, values=cohort.values[:, ~shared], columns=columns, notes=(*cohort.notes, note))


def add_table_note(cohort: Cohort, table: Participants) -> Cohort:
    return replace(cohort, notes=(*cohort.notes, Note(f"Participants are from {table.name}.")))


def join_participants(cohort: Cohort, table: Participants | None, settings: CohortSettings) -> Cohort:
    """Return `cohort` with subject ids and, from `table`, the control flags, the score and the confounds."""
    names, ids = cohort.ids, _derive_ids(cohort)
    if table is None:
        if settings.controls or settings.score:
            raise InputError("Controls and a score are columns of a participants table. Give one (--participants).")
        return replace(cohort, ids=tuple(ids)).exclude(_find_duplicates(ids, names))
    match = table.match_names([*names, *(entry.id for entry in cohort.excluded)])
    rows, problems = match.rows[: len(names)], {i: reason for i, reason in match.errors.items() if i < len(names)}
    ids = [ids[i] if match.ids[i] == names[i] and i in problems else match.ids[i] for i in range(len(names))]
    variables, notes = _read_variables(table, settings, cohort.variables)
    controls, reasons = np.zeros(0, bool), dict[int, str]()
    if settings.controls:
        controls, reasons = _select_controls(table, rows, settings.controls)
        reasons |= problems
    elif problems:
        unmatched = format_list(ids[i] for i in problems)
        notes.append(Note(f"Clustered, but without a row of their own in {table.name}: {unmatched}.", "warning"))
    excluded = [replace(entry, id=id) for entry, id in zip(cohort.excluded, match.ids[len(names) :], strict=True)]
    excluded += [Exclusion(id, f"Listed in {table.name}, but there are no data.") for id in match.unused_ids]
    variables = {**cohort.variables, **{role: variable.select_rows(rows) for role, variable in variables.items()}}
    cohort = replace(cohort, ids=tuple(ids), variables=variables, controls=tuple(controls.tolist()))
    cohort = replace(cohort, excluded=tuple(excluded), notes=(*cohort.notes, *notes))
    return _drop_variable_columns(cohort).exclude(reasons | _find_duplicates(ids, names))
