"""Scans and runs on disk. A run's directory holds `record.json`, `scan.npz` and `result.npz`."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import orjson
from isal import isal_zlib
from numpy.typing import NDArray
from pydantic import TypeAdapter

from boldtile.engine.core.model import (
    Atlas,
    Biclusters,
    Contrast,
    Event,
    Note,
    Region,
    Result,
    Scan,
    StateMeasures,
    States,
    Step,
    TaskStatistics,
)
from boldtile.engine.storage import atomic_files

_MEMBERS = ("row_offsets", "rows", "column_offsets", "columns", "signs", "lags")
_get_adapter: Any = cache(TypeAdapter)
_packed_atlases: WeakKeyDictionary[Atlas, NDArray[np.uint8]] = WeakKeyDictionary()


def _parse_regions(stored: list[dict[str, Any]]) -> tuple[Region, ...]:
    return tuple(replace(Region(**entry), xyz=entry["xyz"] and (*entry["xyz"],)) for entry in stored)


def parse_dataclasses[T](item_type: type[T], stored: list[dict[str, Any]]) -> tuple[T, ...]:
    return tuple(map(_get_adapter(item_type).validate_python, stored))


def parse_notes_and_steps(header: dict[str, Any]) -> dict[str, Any]:
    return {"notes": parse_dataclasses(Note, header["notes"]), "steps": parse_dataclasses(Step, header["steps"])}


def _pack_atlas(atlas: Atlas) -> NDArray[np.uint8]:
    """A line of JSON, then the volume and the background, all compressed: label volumes are mostly repeats."""
    header = {name: getattr(atlas, name) for name in ("name", "regions", "affine", "reference")}
    header["shape"] = None if atlas.volume is None else atlas.volume.shape
    grids = [(atlas.volume, "<i4"), (atlas.background, "<f4")]
    content = b"".join(grid.astype(dtype).tobytes() for grid, dtype in grids if grid is not None)
    return np.frombuffer(isal_zlib.compress(atomic_files.to_json(header) + b"\n" + content, 3), np.uint8)


@lru_cache(maxsize=4)
def _unpack_atlas(packed: bytes) -> Atlas:
    """Scans with the same atlas share one copy of it."""
    line, content = isal_zlib.decompress(packed).split(b"\n", 1)
    header = orjson.loads(line)
    grids = list(np.frombuffer(content, "<i4").reshape(-1, *header["shape"])) if header["shape"] else []
    atlas = Atlas(
        header["name"],
        _parse_regions(header["regions"]),
        grids[0] if len(grids) else None,
        None if header["affine"] is None else np.array(header["affine"], float),
        grids[1].view("<f4") if len(grids) > 1 else None,
        header["reference"],
    )
    _packed_atlases[atlas] = np.frombuffer(packed, np.uint8)
    return atlas


def save_scan(path: Path, scan: Scan) -> None:
    header = {name: getattr(scan, name) for name in ("name", "regions", "tr", "run_starts", "events", "notes", "steps")}
    if scan.start_times:
        header["start_times"] = scan.start_times
    if scan.atlas and scan.atlas not in _packed_atlases:
        _packed_atlases[scan.atlas] = _pack_atlas(scan.atlas)
    atlas = _packed_atlases[scan.atlas] if scan.atlas else None
    arrays = {"data": scan.data, "censored": scan.censored, "motion": scan.motion, "atlas": atlas}
    atomic_files.write_arrays(path, header, arrays)


def load_scan(path: Path, content: bytes | None = None) -> Scan:
    header, arrays = atomic_files.read_arrays(path, content)
    return Scan(
        header["name"],
        arrays["data"],
        _parse_regions(header["regions"]),
        arrays["censored"],
        header["tr"],
        tuple(header["run_starts"]),
        _unpack_atlas(arrays["atlas"].tobytes()) if "atlas" in arrays else None,
        tuple(Event(**event) for event in header["events"]),
        arrays.get("motion"),
        **parse_notes_and_steps(header),
        start_times=tuple(header.get("start_times", ())),
    )


def iterate_stored_scans(directory: Path, paths: Iterable[Path]) -> Iterator[Scan]:
    with atomic_files.reject_damaged_files(directory):
        yield from map(load_scan, paths)


def save_result(path: Path, result: Result) -> None:
    header = {field.name: getattr(result, field.name) for field in fields(Result) if field.name != "biclusters"}
    arrays = {name: getattr(result.biclusters, name) for name in _MEMBERS}
    if task := header.pop("task"):
        task_arrays = {name: value for name, value in vars(task).items() if isinstance(value, np.ndarray)}
        header["task"] = {name: value for name, value in vars(task).items() if name not in task_arrays}
        arrays |= {f"task.{name}": value for name, value in task_arrays.items()}
    atomic_files.write_arrays(path, header, arrays | {f"field.{k}": v for k, v in result.biclusters.fields.items()})


def load_result(path: Path) -> Result:
    header, arrays = atomic_files.read_arrays(path)
    members = {name: arrays.pop(name) for name in _MEMBERS if name in arrays}
    if task := header.get("task"):
        task |= {name.removeprefix("task."): arrays.pop(name) for name in list(arrays) if name.startswith("task.")}
        header["task"] = TaskStatistics(**task | {"contrasts": parse_dataclasses(Contrast, task["contrasts"])})
    biclusters = Biclusters(**members, fields={name.removeprefix("field."): array for name, array in arrays.items()})
    header["null"] = {name: np.array(scores, float).tolist() for name, scores in header["null"].items()}
    if states := header.get("states"):
        labels, measures = np.array(states["labels"], np.int16), parse_dataclasses(StateMeasures, states["measures"])
        header["states"] = States(**states | {"labels": labels, "measures": measures})
    return Result(**header | parse_notes_and_steps(header), biclusters=biclusters)


@atomic_files.cache_by_file_version(maxsize=16)
def _load_cached(path: Path) -> Any:
    return load_scan(path) if path.name == "scan.npz" else load_result(path)


def load_cached_scan(directory: Path) -> Scan:
    """Cached until the file changes, so treat its arrays as read-only."""
    return _load_cached(directory / "scan.npz")


def load_run(directory: Path) -> tuple[Scan, Result]:
    """Cached like `load_cached_scan`."""
    return load_cached_scan(directory), _load_cached(directory / "result.npz")
