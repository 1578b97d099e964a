"""Repeat a stored analysis from the inputs in its directory."""

import importlib
from pathlib import Path

from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.core.errors import InputError
from boldtile.engine.storage import atomic_files

KINDS = ("run", "compare", "group", "cohort")


def replay_analysis(source: Path, output: OutputOptions) -> list[str]:
    """Return a description of each library whose version differs from the one in the record of `source`."""
    record = atomic_files.read_record(source)
    if record.get("kind") not in KINDS:
        raise InputError(f"{source.name} holds no analysis that this boldtile can replay.")
    if output.directory.exists() and output.directory.samefile(source):
        raise InputError("Replay into another directory, so that the original stays as it is.")
    analysis = importlib.import_module(f"{__package__}.{record['kind']}.workflow").ANALYSIS
    with atomic_files.reject_damaged_files(source):
        inputs, settings = analysis.read_inputs(source)
    analysis.run(lambda: inputs, settings, output)
    old, new = record.get("versions", {}), atomic_files.read_record(output.directory)["versions"]
    return [f"{name} was {old[name]} and is {new[name]}" for name in new if old.get(name, new[name]) != new[name]]
