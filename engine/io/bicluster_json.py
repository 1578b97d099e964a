"""Read biclusters from JSON: a `result.json`, or only its `biclusters` list."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters, Scan


def _parse_integers(entry: dict[str, Any], key: str, default: list[int] | None = None) -> NDArray[np.int64]:
    values = entry.get(key) or default
    if not (isinstance(values, list) and all(type(value) is int and abs(value) < 2**31 for value in values)):
        raise InputError(f'"{key}" must be a list of integers')
    return np.array(values)


def _parse_indices(entry: dict[str, Any], key: str, length: int) -> NDArray[np.int64]:
    values = _parse_integers(entry, key)
    if values.min() < 0 or values.max() >= length:
        raise InputError(f'"{key}" must be from 0 to {length - 1}')
    if len(set(values.tolist())) < len(values):
        raise InputError(f'"{key}" has a duplicate index')
    return values


def _parse_bicluster(entry: Any, scan: Scan, row_map: NDArray[np.int64]) -> tuple[NDArray, ...]:
    if not isinstance(entry, dict):
        raise InputError('it must be an object with "rows" and "columns"')
    rows = row_map[_parse_indices(entry, "rows", len(row_map))]
    columns = np.sort(_parse_indices(entry, "columns", scan.n_volumes))
    signs, lags = _parse_integers(entry, "signs", [1] * len(rows)), _parse_integers(entry, "lags", [0] * len(rows))
    if rows.min() < 0:
        raise InputError("it has a region that this scan lacks")
    if len(signs) != len(rows) or len(lags) != len(rows) or (abs(signs) != 1).any():
        raise InputError('it needs one of "signs" (1 or -1), and one of "lags", for each row')
    volumes = columns + np.unique(lags)[:, None]
    if volumes.min() < 0 or volumes.max() >= scan.n_volumes or scan.censored[volumes].any():
        raise InputError("it has volumes that are censored, or lagged out of the scan")
    order = np.argsort(rows)
    return rows[order], columns, signs[order], lags[order]


def read_biclusters(path: Path, scan: Scan) -> Biclusters:
    """Read the biclusters in `path`. If the file has `regions`, rows are matched to `scan` by region name."""
    try:
        content = orjson.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path.name} is not JSON: {error}.") from None
    document = content if isinstance(content, dict) else {"biclusters": content}
    names = document.get("regions") or scan.names
    if not isinstance(document.get("biclusters"), list) or not isinstance(names, list):
        raise InputError(f'{path.name} must hold a list of biclusters, alone or under "biclusters".')
    row_by_name = {name: i for i, name in enumerate(scan.names)}
    row_map = np.array([row_by_name.get(str(name), -1) for name in names])
    members = []
    for index, entry in enumerate(document["biclusters"]):
        try:
            members.append(_parse_bicluster(entry, scan, row_map))
        except InputError as error:
            raise InputError(f"Bicluster {index} of {path.name}, counting from 0: {error}.") from None
    biclusters = Biclusters.from_lists(*zip(*members, strict=True))
    # An activation is tested against the task by its time course, and any other subset of volumes by its presence.
    is_activation = np.array([entry.get("kind") == "activation" for entry in document["biclusters"]], bool)
    return biclusters.add_fields(activation=is_activation) if is_activation.any() else biclusters
