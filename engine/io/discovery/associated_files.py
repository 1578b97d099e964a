"""Find the sidecar, confounds and events files of a run by BIDS, SPM and FSL naming conventions."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import orjson

from boldtile.engine.core.errors import InputError
from boldtile.engine.io import limits
from boldtile.engine.io.file_names import strip_format_suffixes
from boldtile.engine.io.tables.text import read_text

_ROLE_PATTERNS = {
    "confounds": re.compile(r"confounds.*\.(tsv|txt|csv|1d)$|^rp_.*\.txt$|\.par$|_motion\.tsv$", re.I),
    "events": re.compile(r"(^|_)events\.(tsv|csv|txt)$", re.I),
    "sidecar": re.compile(r"^(?!.*(confounds|events|dseg|description|participants)).*\.json$", re.I),
}
_RUN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run", "echo")


@dataclass(frozen=True)
class RunFiles:
    files: tuple[Path, ...]
    sidecar: Path | None = None
    confounds: Path | None = None
    events: Path | None = None


def detect_role(path: Path) -> str | None:
    """Return `confounds`, `events` or `sidecar` if the file name matches that role."""
    return next((name for name, pattern in _ROLE_PATTERNS.items() if pattern.search(path.name)), None)


def parse_entities(path: Path) -> dict[str, str]:
    # Not nilearn's `parse_bids_filename`, whose import nearly doubles the CPU time of a run on a small table.
    return dict(re.findall(r"(?:^|_)([a-zA-Z]+)-([^_.]+)", path.name))


def _score_association(scan: Path, candidate: Path) -> int | None:
    """Score how specifically the name of `candidate` refers to `scan`; return None if it does not."""
    scan_name, name = strip_format_suffixes(scan), strip_format_suffixes(candidate)
    if name == scan_name:
        return 100
    if candidate.name.startswith("rp_") or candidate.suffix == ".par":
        return 50 if scan_name.endswith(name.removeprefix("rp_")) else None  # SPM adds a prefix at each step
    scan_entities, file_entities = parse_entities(scan), parse_entities(candidate)
    if any(scan_entities.get(key) != value for key, value in file_entities.items() if key in _RUN_ENTITIES):
        return None
    suffix = re.sub(r"[a-zA-Z]+-[^_]+_", "", name).lower()
    if candidate.suffix.lower() == ".json":
        applies = suffix == "bold" and bool(file_entities)
    elif suffix == "events":
        applies = True
    else:  # confounds are specific to one run, and are not inherited
        applies = "sub" in file_entities and not {"ses", "task", "dir", "run"} & (scan_entities.keys() - file_entities)
    if applies:
        return sum(scan_entities.get(key) == value for key, value in file_entities.items())
    prefix = re.sub(r"_(confounds|events)$", "", name)
    return 40 if prefix != name and scan_name == prefix else None


@lru_cache(maxsize=16)
def _list_associated_files(directory: Path, mtime_ns: int) -> list[Path]:
    names = sorted(os.listdir(directory))  # noqa: PTH208
    return [directory / name for name in names if detect_role(Path(name)) and not name.startswith(".")]


def find_candidates(scan: Path) -> list[Path]:
    """List the associated files in the directory of `scan` and, within a BIDS dataset, in its ancestors."""
    parents = list(scan.absolute().parents[:4])
    root_depth = next((i for i, parent in enumerate(parents) if (parent / "dataset_description.json").exists()), 0)
    del parents[root_depth + 1 :]
    try:
        return [path for parent in parents for path in _list_associated_files(parent, parent.stat().st_mtime_ns)]
    except OSError:
        return []


def attach_best_matches(run: RunFiles, candidates: Iterable[Path]) -> RunFiles:
    """Return `run` with the highest-scoring candidate for each role."""
    best: dict[str, tuple[int, Path]] = {}
    for path in candidates:
        kind, score = detect_role(path), _score_association(run.files[0], path)
        if kind is None or score is None or score <= best.get(kind, (-1,))[0]:
            continue
        if kind != "sidecar" or _has_repetition_time(path):
            best[kind] = score, path
    return replace(run, **{kind: path for kind, (_, path) in best.items()})  # type: ignore[arg-type]


def _has_repetition_time(sidecar: Path) -> bool:
    """Return True for a corrupt `sidecar` too, so that it is attached and fails only its own scan."""
    try:
        return read_sidecar_tr(sidecar) is not None
    except InputError:
        return True


def _read_sidecar_value(path: Path, key: str) -> object:
    with limits.translate_read_errors(path, "JSON"):
        limits.require_at_most(path, path.stat().st_size, limits.SMALL_BYTES // 10, "bytes")
        content = orjson.loads(read_text(path))
    return content.get(key) if isinstance(content, dict) else None


def read_sidecar_start_time(path: Path) -> float:
    """Return `StartTime`, the seconds by which slice-timing correction moved the sampling; 0 if it is not a number."""
    value = _read_sidecar_value(path, "StartTime")
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else 0.0


def read_sidecar_tr(path: Path) -> float | None:
    value = _read_sidecar_value(path, "RepetitionTime")
    if isinstance(value, int | float) and 0.01 <= value <= 100_000:
        return value / 1000 if value > 100 else float(value)
    return None
