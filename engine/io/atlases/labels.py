"""Read atlas label files: BIDS dseg, FSL XML, FreeSurfer LUT, AAL and Workbench text, and coordinates."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import truncate_text
from boldtile.engine.core.model import Region
from boldtile.engine.io import limits
from boldtile.engine.io.atlases.region_names import NETWORKS, parse_region_name
from boldtile.engine.io.tables.cells import read_cells
from boldtile.engine.io.tables.text import parse_number, read_text

_ID_HEADERS = ("index", "id", "roi_id", "label_id", "value", "number", "no", "roi label", "label", "roi")
_SPECIFIC_NAME_HEADERS = ("name", "label_name", "region_name", "roi_name", "roi name")
_NAME_HEADERS = (*_SPECIFIC_NAME_HEADERS, "label", "region", "roi", "roi_id", "parcel")
_GROUP_HEADERS = ("network", "network_label", "network_name", "lobe", "group")
_MAX_BYTES, _MAX_LINE_BYTES = 2_000_000, 250
"""The maximum size of a label table and of its average line, in bytes."""
_INTEGER = re.compile(r"\d{1,9}(\.0*)?")


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Append a number to each duplicate in `names`, keeping the order."""
    seen: Counter[str] = Counter()
    taken, result = set(names), []
    for name in names:
        seen[name] += 1
        candidate = name
        while seen[name] > 1 and (candidate := f"{name} ({seen[name]})") in taken:
            seen[name] += 1
        taken.add(candidate)
        result.append(candidate)
    return result


def make_labelled_region(id: int, name: str) -> Region:
    return replace(parse_region_name(name), id=id)


def _read_xml(path: Path) -> list[Region]:
    from xml.etree import ElementTree

    with limits.translate_read_errors(path, "an FSL atlas description"):
        root = ElementTree.parse(path).getroot()
        # A probabilistic atlas indexes its maps from 0, and its label image stores that index plus one.
        offset = "probabal" in (kind := (root.findtext("header/type") or "").lower()) or "probabil" in kind
        nodes = root.iter("label")
        return [make_labelled_region(int(node.attrib["index"]) + offset, (node.text or "").strip()) for node in nodes]


def _parse_workbench(lines: list[str]) -> list[Region] | None:
    """Parse alternating lines: a name, then an id and an RGBA colour."""
    colours = [line.split() for line in lines[1::2]]
    if len(lines) % 2 or not all(len(row) == 5 and all(map(_INTEGER.fullmatch, row)) for row in colours):
        return None
    return [make_labelled_region(int(float(row[0])), name) for name, row in zip(lines[::2], colours, strict=True)]


def _read_columns(path: Path) -> list[Region] | None:
    """Parse a table whose header identifies its columns."""
    rows = [row for row in read_cells(path) if not re.match("#.", row[0])]
    headers = {*_ID_HEADERS, *_NAME_HEADERS, "x"}
    start = next((i for i, row in enumerate(rows[:5]) if headers.intersection(map(str.lower, row))), None)
    if start is None or any(map(_INTEGER.fullmatch, rows[start])):
        return None
    columns = {name.lower(): cells for name, *cells in zip(*rows[start:], strict=True)}
    integral = {name for name, cells in columns.items() if all(map(_INTEGER.fullmatch, cells))}
    size = len(rows) - start - 1
    for key in () if integral.intersection(_ID_HEADERS) else sorted(columns.keys() & _ID_HEADERS):
        if 2 * len(invalid := [cell for cell in columns[key] if not _INTEGER.fullmatch(cell)]) < size:
            value = truncate_text(invalid[0])
            raise InputError(f"{path.name} has {value!r} under {key}, where a region id is expected.")
    id_key = next((key for key in _ID_HEADERS if key in integral), None)
    ids = [int(float(cell)) for cell in columns[id_key]] if id_key else range(1, size + 1)
    names = next((columns[key] for key in _NAME_HEADERS if key in columns and key not in integral), None)
    groups = next((columns[key] for key in _GROUP_HEADERS if key in columns), [""] * size)
    axes = next((keys for keys in ("xyz", "ras", ("x.mni", "y.mni", "z.mni")) if set(keys) <= set(columns)), "")
    if names is None and not axes:
        return None
    regions = []
    for i, id in enumerate(ids):
        region = make_labelled_region(id, (names and names[i]) or f"R{id}")
        group = "" if groups[i].lower() == "n/a" else NETWORKS.get(groups[i], groups[i])
        xyz = _parse_point([columns[key][i] for key in axes])
        regions.append(replace(region, group=group or region.group, xyz=xyz))
    return regions


def _parse_point(cells: list[str]) -> tuple[float, float, float] | None:
    values = [value for value in map(parse_number, cells) if value is not None and abs(value) < 1000]
    return (values[0], values[1], values[2]) if len(values) == 3 else None


def _parse_headerless(lines: list[str]) -> list[Region]:
    """Parse headerless lines: `id name ...`, `abbreviation name id`, `x y z`, or only a name."""
    fields = (line.split("\t") if "\t" in line else re.split(r"[\s;,]+", line) for line in lines)
    rows = [[cell.strip(' "') for cell in cells if cell.strip()] for cells in fields]
    if all(len(row) == 3 and _parse_point(row) for row in rows):
        return [Region(f"R{i}", i, xyz=_parse_point(row)) for i, row in enumerate(rows, 1)]
    numbered = [" ".join(row).split() for row in rows if len(row) > 1 and _INTEGER.fullmatch(row[0])]
    if 2 * len(numbered) > len(rows):
        # The name may be followed by a colour (three or four numbers) or a unique code, on every line alike.
        n_integers = min(len([*takewhile(_INTEGER.fullmatch, tokens[:1:-1])]) for tokens in numbered)
        n_trailing = next((n for n in (4, 3, 1) if n <= n_integers), 0)
        if n_trailing == 1 and len({tokens[-1] for tokens in numbered}) < len(numbered):
            n_trailing = 0
        return [make_labelled_region(int(float(row[0])), " ".join(row[1 : len(row) - n_trailing])) for row in numbered]
    if all(len(row) == 3 and _INTEGER.fullmatch(row[2]) for row in rows):
        return [make_labelled_region(int(float(row[2])), row[1]) for row in rows]
    return [make_labelled_region(0, line) for line in lines]


def read_labels(path: Path) -> list[Region]:
    """Return every entry of the file, including background. In a list of names without ids, all ids are 0."""
    if path.is_file():
        limits.require_at_most(path, path.stat().st_size, limits.SMALL_BYTES // 10, "bytes")
    if path.suffix.lower() == ".xml":
        regions = _read_xml(path)
    elif path.suffix.lower() == ".xlsx":
        regions = _read_columns(path) or []
    else:
        lines = [line for line in map(str.strip, read_text(path).splitlines()) if line and not line.startswith("#")]
        regions = lines and (_parse_workbench(lines) or _read_columns(path) or _parse_headerless(lines))  # type: ignore[assignment]
    if not regions:
        raise InputError(f"{path.name} lists no regions. Provide a table with the columns index and name.")
    if repeated := [id for id, n in Counter(region.id for region in regions).items() if id and n > 1]:
        raise InputError(f"{path.name} names region {repeated[0]} more than once. Keep one line for each region.")
    return regions


def is_label_table(path: Path) -> bool:
    """Return whether `path` contains region names or coordinates, and not time series."""
    if path.suffix.lower() in (".xml", ".lut"):
        return True
    try:
        if path.suffix.lower() not in (".tsv", ".txt", ".csv") or (size := path.stat().st_size) > _MAX_BYTES:
            return False
        if size > _MAX_LINE_BYTES * (path.read_bytes().count(b"\n") + 1):
            return False
        regions, lines = read_labels(path), [" ".join(row) for row in read_cells(path) if not row[0].startswith("#")]
    except InputError, OSError:
        return False
    header, text = set(" ".join(lines[:1]).lower().split()), " ".join(lines)
    if all(region.xyz for region in regions):
        return bool(header & {"x", "r", "x.mni"}) and max(abs(mm) for region in regions for mm in region.xyz or ()) > 20
    if re.search(r"(?<![\w.])\d+\.\d*[1-9]", text) or any(re.fullmatch(r"t\d+", token) for token in header):
        return False
    tokens = [token for region in regions for token in re.split(r"[\s;,]+", region.name)]
    return 3 * sum(parse_number(token) is not None for token in tokens) < len(tokens)


def assign_region_names(ids: Sequence[int], labels: Sequence[Region], source: str) -> list[Region]:
    """Return a region for each of the label image's `ids`, named by id and never by position."""
    by_id = {region.id: region for region in labels}
    if labels and set(by_id) == {0}:
        names = [region.name for region in labels[labels[0].name.lower() in ("background", "unknown") :]]
        if len(names) != len(ids) and len(names) != max(ids):
            raise InputError(
                f"{source} lists {len(names):,} names without ids, and the atlas has {len(ids):,} regions. "
                "Provide a table with the columns index and name."
            )
        keys = ids if len(names) == len(ids) else range(1, len(names) + 1)
        by_id = {id: make_labelled_region(id, name) for id, name in zip(keys, names, strict=True)}
    elif labels and 2 * len(by_id.keys() & set(ids)) < len(ids):
        raise InputError(
            f"{source} does not belong to this atlas: it names only {len(by_id.keys() & set(ids))} of the "
            f"{len(ids):,} values in the image, which run from {min(ids)} to {max(ids)}."
        )
    regions = [by_id.get(id) or Region(f"R{id}", id) for id in ids]
    names = deduplicate_names([region.name or f"R{region.id}" for region in regions])
    return [replace(region, name=name) for region, name in zip(regions, names, strict=True)]
