"""A group analysis on disk.

record.json, inputs/N.npz   the settings, the columns used of the participants table, and the inputs
anatomy.npz                 the aligned regions
result.json                 all that is shown, rewritten as the tests finish
"""

from pathlib import Path

from boldtile.engine.analyses.group.design import Design
from boldtile.engine.analyses.group.formatting import Document
from boldtile.engine.analyses.group.inputs import AlignedScans
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.core.model import Note, Step
from boldtile.engine.export.anatomy import save_anatomy
from boldtile.engine.storage import atomic_files, serialization


def write_plan(directory: Path, settings: GroupSettings, aligned: AlignedScans, design: Design) -> None:
    scans = [{"name": member.name, "number": member.input_index} for member in aligned.members]
    plan = {"group": settings.resolve_defaults(), "scans": scans, "design": design, "notes": aligned.notes}
    atomic_files.write_record(directory, "group", plan)
    save_anatomy(directory, aligned.regions, aligned.atlas)


def read_settings(directory: Path) -> GroupSettings:
    return GroupSettings.from_json(atomic_files.read_record(directory)["settings"]["group"])


_read_cached_json = atomic_files.cache_by_file_version(maxsize=4)(atomic_files.read_json)


def read_result(directory: Path) -> Document:
    """Cached until the file changes, so treat it as read-only."""
    return _read_cached_json(directory / "result.json")


def list_notes(result: Document) -> list[Note]:
    return list(map(Note, result["notes"], result["note_levels"], strict=False))


def list_reading_steps(result: Document) -> list[Step]:
    return list(serialization.parse_dataclasses(Step, result["steps"]))
