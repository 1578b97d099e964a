"""Match the series of a table to atlas regions: by name, by id or, if an atlas is selected, by position."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.formatting import format_count, format_list
from boldtile.engine.core.model import Atlas, Note, Region
from boldtile.engine.io.atlases.labels import assign_region_names, read_labels
from boldtile.engine.io.atlases.region_names import parse_region_name
from boldtile.engine.io.atlases.registry import BUNDLED_ATLASES, find_atlas, read_bundled_labels, to_display_atlas
from boldtile.engine.io.recording import DECOMPOSITION_METHODS, ReadRequest

_NUMBERED_NAME = re.compile(r"(?:#|r|v|x|roi|region|parcel|label|nzmean|mean)?[ _.-]*(\d{1,9})(?:\.0)?", re.I)
Names = Sequence[str] | None
RegionAssignment = tuple[list[Region], Atlas | None, list[Note]]


def _normalise_name(name: str) -> str:
    unprefixed = re.sub(r"^(\d+networks_|aal3?[._]|atlas\.)", "", name.casefold().strip())
    return re.sub(r"[\s_.-]+", "_", unprefixed).replace("cerebellum", "cerebelum")


def _match_by_name(names: Sequence[str], regions: Sequence[Region]) -> list[Region | None]:
    by_name = {_normalise_name(region.name): region for region in regions}
    return [by_name.pop(_normalise_name(name), None) for name in names]


def _detect_atlas(names: Sequence[str]) -> Atlas | None:
    """Return the bundled atlas that contains at least 80% of `names`, if any."""
    matches = {key: sum(map(bool, _match_by_name(names, read_bundled_labels(key)))) for key in BUNDLED_ATLASES}
    best = max(matches, key=lambda key: matches[key])
    return find_atlas(best) if matches[best] >= 0.8 * len(names) else None


def _parse_ids(names: Sequence[str]) -> list[int] | None:
    matches = [_NUMBERED_NAME.fullmatch(name) for name in names]
    return [int(match[1]) for match in matches if match] if all(matches) else None


def read_selected_regions(request: ReadRequest) -> list[Region]:
    """Return the regions of the atlas or labels file selected in `request`."""
    if request.atlas:
        return [region for region in request.atlas.regions if region.id is not None]
    if not request.options.labels:
        return []
    labels = read_labels(path := Path(request.options.labels))
    ids = [region.id for region in labels if region.id] or range(1, len(labels) + 1)
    return assign_region_names(ids, labels, path.name)


def _match_regions(path: Path, names: Names, n_regions: int, regions: list[Region]) -> tuple[list[Region], Note]:
    ids = names and _parse_ids(names)
    if names and not ids and 2 * sum(map(bool, matches := _match_by_name(names, regions))) > n_regions:
        pairs = list(zip(names, matches, strict=True))
        matched = [replace(match, name=name) if match else parse_region_name(name) for name, match in pairs]
        if unmatched := [name for name, match in pairs if not match]:
            return matched, Note(f"These regions are not in the atlas: {format_list(unmatched)}.", "warning")
        return matched, Note("Regions were matched to the atlas by name.")
    by_id = {region.id: region for region in regions}
    if ids and len(set(ids)) == n_regions and set(ids) <= by_id.keys():
        return [by_id[id] for id in ids], Note("Regions were matched to the atlas by their numbers.")
    if n_regions != len(regions):
        raise InputError(
            f"{path.name} has {format_count(n_regions, 'region')} and the atlas has {len(regions):,}, and neither "
            "names nor ids match. Choose the atlas that the table was made with, or none."
        )
    if names and not ids:
        by_position = zip(names, regions, strict=True)
        matched = [replace(parse_region_name(name), id=match.id, xyz=match.xyz) for name, match in by_position]
        return matched, Note("The names differ from the atlas', so regions were matched by position.", "warning")
    return regions, Note("Regions were matched to the atlas by position.")


def assign_regions(path: Path, names: Names, n_regions: int, request: ReadRequest) -> RegionAssignment:
    """Return the regions of `n_regions` series, their atlas if any, and a note on how they were matched."""
    atlas_name = (request.options.atlas or "").lower()
    if atlas_name in DECOMPOSITION_METHODS:
        raise InputError(f"{atlas_name} needs the voxels of a 4D image, and {path.name} has regions already.")
    atlas, regions = request.atlas, read_selected_regions(request)
    if not atlas_name and not regions and names and not _parse_ids(names) and (atlas := _detect_atlas(names)):
        regions = [region for region in atlas.regions if region.id is not None]
    if not regions:
        return [parse_region_name(name) for name in names or (f"R{i + 1}" for i in range(n_regions))], None, []
    matched, note = _match_regions(path, names, n_regions, regions)
    if atlas is None or atlas.volume is None:
        return [replace(region, id=None) for region in matched], None, [note]
    return matched, to_display_atlas(atlas), [replace(note, text=note.text.replace("the atlas ", f"{atlas.name} ", 1))]
