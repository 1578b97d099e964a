"""Atlases that users import from files. A scan's stored options refer to such an atlas by its item id."""

from boldtile.engine.io.atlases.downloads import DOWNLOADABLE_ATLASES
from boldtile.engine.io.atlases.registry import BUNDLED_ATLASES, read_atlas
from boldtile.engine.io.discovery.classification import AtlasFiles
from boldtile.engine.io.recording import DECOMPOSITION_METHODS
from boldtile.engine.workspace.library import original_files
from boldtile.engine.workspace.store import UserWorkspace, generate_id

BUILTIN_NAMES = ("none", *BUNDLED_ATLASES, *DOWNLOADABLE_ATLASES, *DECOMPOSITION_METHODS)


def add_atlas(space: UserWorkspace, atlas_files: AtlasFiles) -> str:
    id, root = generate_id(), space.workspace.root
    meta: dict[str, object] = {}
    with space.create_item("atlas", id, atlas_files.files[0].name, deferred_meta=meta) as directory:
        file = original_files.store_files(atlas_files.files, directory, root)[0]
        labels = original_files.store_files([atlas_files.labels], directory, root)[0] if atlas_files.labels else None
        atlas = read_atlas(directory / file, directory / labels if labels else None)
        meta.update(file=file, labels=labels, n_regions=sum(region.id is not None for region in atlas.regions))
    return id


def resolve_atlas_options(space: UserWorkspace, name_or_id: str | None) -> dict[str, str | None]:
    """Return the `atlas` and `labels` of `ScanOptions` for a built-in name or an item id, never for a path."""
    if name_or_id is None or name_or_id in BUILTIN_NAMES:
        return {"atlas": name_or_id, "labels": None}
    item = space.get_item("atlas", name_or_id)
    names = {"atlas": item.meta["file"], "labels": item.meta["labels"]}
    return {key: name and str(original_files.resolve_file(item.directory, name)) for key, name in names.items()}
