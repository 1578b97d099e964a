"""Summarise a deletion before it happens, and perform it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.deletion.file_holders import find_file_holders, list_original_files
from boldtile.engine.jobs import queue
from boldtile.engine.workspace import links
from boldtile.engine.workspace.excluded_scans import detach_excluded_scans
from boldtile.engine.workspace.store import Item, ItemNotFoundError, UserWorkspace, select_derived_items

_NOUNS = {
    "scan": ("scan", "scans"),
    "atlas": ("atlas", "atlases"),
    "cohort-files": ("set of cohort files", "sets of cohort files"),
    "participants": ("participants table", "participants tables"),
    "run": ("run", "runs"),
    "compare": ("comparison", "comparisons"),
    "group": ("group analysis", "group analyses"),
    "cohort": ("cohort analysis", "cohort analyses"),
    "assignment": ("subtype assignment", "subtype assignments"),
    "presentation": ("presentation", "presentations"),
    "link": ("shared link", "shared links"),
    "job": ("unfinished job", "unfinished jobs"),
}
_DELETABLE_KINDS = _NOUNS.keys() - {"presentation", "link", "job"}
_RETENTION_NOTES = {
    "atlas": "Scans that were read with it keep their regions, but need another atlas to be read again.",
    "participants": "Analyses keep the columns that they used. A copy among a cohort's files stays with those files.",
    "run": "Its scan stays.",
    "assignment": "The cohort analysis and any library scans stay.",
}


@dataclass(frozen=True)
class DeletionSummary:
    question: str
    names: list[str]
    """Names of the selected items."""
    deleted: list[str]
    """Counts of the derived items, which are deleted too."""
    kept: list[str]
    """Sentences that describe the related data that remain."""


def count_items(items: Iterable[Item]) -> list[str]:
    """Return a phrase for each kind among `items`, such as "2 group analyses"."""
    counts = Counter(item.kind for item in items)
    return [f"{counts[kind]:,} {nouns[counts[kind] > 1]}" for kind, nouns in _NOUNS.items() if counts[kind]]


def _get_deletable_items(space: UserWorkspace, kind: str, ids: Sequence[str]) -> list[Item]:
    if kind not in _DELETABLE_KINDS or not ids:
        raise InputError(f"Select at least one item to delete. Valid kinds: {', '.join(sorted(_DELETABLE_KINDS))}.")
    return list({item.key: item for item in (space.get_owned_item(kind, id) for id in ids)}.values())


def _load_and_migrate_items(space: UserWorkspace, deleted_items: Sequence[Item]) -> list[Item]:
    """Return all users' items, after detaching the dependents of `deleted_items` from the scans that they excluded."""
    item_by_key = {item.key: item for item in space.workspace.list_all_items()}
    scans = [item for item in deleted_items if item.kind == "scan"]
    for dependent in select_derived_items(scans, item_by_key.values()):
        with suppress(OSError, InputError):  # a damaged analysis keeps all its parents, and is counted
            item_by_key[dependent.key] = detach_excluded_scans(space.workspace, dependent)
    return list(item_by_key.values())


def _is_active(space: UserWorkspace, item: Item) -> bool:
    """Return False for finished jobs and expired links, whose deletion loses no data."""
    if item.kind == "job":
        with suppress(ItemNotFoundError):
            return not queue.get_status(UserWorkspace(space.workspace, item.owner), item.id).has_ended
        return False
    return item.kind != "link" or links.is_valid(space.workspace, item)


def _describe_file_holders(space: UserWorkspace, items: Sequence[Item], remaining: Sequence[Item]) -> Iterator[str]:
    candidates = (item for item in remaining if item.kind in ("scan", "cohort-files"))
    holders = find_file_holders(items, candidates)
    for kind, label in (("scan", "Scans"), ("cohort-files", "Cohort files")):
        if names := [item.name for item in holders if item.kind == kind and item.owner == space.user]:
            yield f"{label} that hold the same files stay until you delete them too: {format_list(names)}."
    if foreign_count := sum(item.owner != space.user for item in holders):
        yield f"The same files stay in {format_count(foreign_count, 'scan')} of other users."
    if any(path.is_symlink() for item in items for path in list_original_files(item)):
        yield "The original files in the server's directories stay."


def _describe_analysis_inputs(space: UserWorkspace, analysis: Item) -> Iterator[str]:
    if analysis.find_parent_id("scan"):
        yield "Its scans and their runs stay."
    if files := space.find_item("cohort-files", analysis.find_parent_id("cohort-files") or ""):
        yield f"The subjects' files stay: {files.name}. Delete them under Files on the Cohort page."
    opened_scans = filter(None, (space.find_item("scan", id) for id in analysis.meta.get("opened", {}).values()))
    if names := [scan.name for scan in opened_scans]:
        yield f"Scans that were opened from it stay on the Scans page: {format_list(names)}."


def _describe_retained_data(
    space: UserWorkspace, items: Sequence[Item], derived_items: Sequence[Item], all_items: Sequence[Item]
) -> Iterator[str]:
    kind, keys = items[0].kind, {item.key for item in [*items, *derived_items]}
    if kind in _RETENTION_NOTES:
        yield _RETENTION_NOTES[kind]
    elif kind in ("scan", "cohort-files"):
        remaining_items = [item for item in all_items if item.key not in keys]
        yield from _describe_file_holders(space, items, remaining_items)
        analyses = (item for item in remaining_items if not keys.isdisjoint(item.meta.get("excluded_scans", ())))
        if counts := count_items(analyses):
            yield f"Analyses that left these scans out stay, with their names in the notes: {', '.join(counts)}."
    else:
        for analysis in items:
            yield from _describe_analysis_inputs(space, analysis)
    table_ids = (item.meta.get("participants") or "" for item in [*items, *derived_items])
    if tables := {table.id: table.name for id in table_ids if (table := space.find_item("participants", id))}:
        yield f"The participants table stays: {format_list(tables.values())}."


def summarise_deletion(space: UserWorkspace, kind: str, ids: Sequence[str]) -> DeletionSummary:
    """Describe what `delete_items` would do. Other users' items are counted, never named."""
    items = _get_deletable_items(space, kind, ids)
    all_items = _load_and_migrate_items(space, items)
    derived_items = [item for item in select_derived_items(items, all_items) if _is_active(space, item)]
    deleted = count_items(item for item in derived_items if item.owner == space.user)
    foreign_counts = count_items(item for item in derived_items if item.owner != space.user)
    deleted += [f"{phrase} of other users" for phrase in foreign_counts]
    selection = count_items(items)[0] if len(items) > 1 else f"this {_NOUNS[kind][0]}"
    retained = list(_describe_retained_data(space, items, derived_items, all_items))
    return DeletionSummary(f"Delete {selection}?", [item.name for item in items], deleted, retained)


def delete_items(space: UserWorkspace, kind: str, ids: Sequence[str]) -> None:
    """Delete the user's items `ids` of `kind`, and everything derived from them."""
    items = _get_deletable_items(space, kind, ids)
    if kind == "scan":
        _load_and_migrate_items(space, items)
    space.delete_items(kind, *(item.id for item in items))
