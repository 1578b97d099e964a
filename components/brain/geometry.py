"""The data that the browser needs to render an atlas, as one compressed file that is built once.

The file is a JSON header line, followed by the arrays that it lists. Regions have labels 1, 2, ...
"""

import gzip
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.config import CACHE
from boldtile.engine.core.model import Atlas, Region
from boldtile.engine.export.anatomy import load_anatomy
from boldtile.engine.storage import atomic_files

if TYPE_CHECKING:
    from boldtile.components.brain.grids import Grid

MAX_LABELS = 65_535
FILE_PATTERN = "brain-*.gz"
NO_LOCATION_MESSAGE = "These regions have no place on a brain. Load the scan with its atlas to see them on one."
_SIDES = {"left": (0, False), "right": (0, True), "back": (1, False), "top": (2, True)}


@cache
def _read_source() -> bytes:
    return b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in ("geometry", "grids", "cortex"))


@lru_cache(maxsize=8)
def _hash_atlas(atlas: Atlas) -> bytes:
    header = [np.asarray(atlas.volume).shape, np.asarray(atlas.affine, float).tolist()]
    digest = hashlib.sha256(atomic_files.to_json(header))
    for grid, dtype in ((atlas.volume, np.int32), (atlas.background, np.float32)):
        digest.update(b"" if grid is None else np.ascontiguousarray(grid, dtype).data)
    return digest.digest()


@cache
def _load_template() -> Grid:
    """Load the MNI template as a greyscale grid."""
    import nibabel

    from boldtile.components.brain import cortex, grids

    path = CACHE / "brain" / f"template-{hashlib.sha256(_read_source()).hexdigest()[:16]}.npz"
    if not path.exists():
        image = nibabel.load(cortex.locate_nilearn_file("mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"))
        path.parent.mkdir(parents=True, exist_ok=True)
        grid = grids.quantise(grids.resample_to_ras(image.get_fdata(dtype="f4"), image.affine))
        atomic_files.write_arrays(path, {}, vars(grid))
    return grids.Grid(**atomic_files.read_arrays(path)[1])


def _pack(header: dict[str, Any], arrays: dict[str, NDArray]) -> bytes:
    index = {name: {"type": array.dtype.name, "shape": array.shape} for name, array in arrays.items()}
    content = b"".join(array.astype(array.dtype.newbyteorder("<")).tobytes() for array in arrays.values())
    return gzip.compress(atomic_files.to_json(header | {"arrays": index}) + b"\n" + content, 5, mtime=0)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """An analysis' regions, located by their atlas' volume or, without one, by their centres."""

    regions: Sequence[Region]
    atlas: Atlas | None

    @cached_property
    def _ids(self) -> list[int]:
        """The id of every atlas region, used or not, so that all scans with this atlas share one geometry."""
        if self.atlas is None or self.atlas.volume is None:
            return []
        return sorted({region.id for region in self.atlas.regions if region.id})

    @cached_property
    def _centres(self) -> list[tuple[float, float, float]]:
        centres = {region.xyz for region in self.regions if region.xyz and np.isfinite(region.xyz).all()}
        return [] if self._ids else sorted(centres)

    @cached_property
    def labels(self) -> list[int]:
        """The label of each region; 0 if it has no location."""
        locations: Sequence[Any] = (self._ids or self._centres)[:MAX_LABELS]
        label = {location: k + 1 for k, location in enumerate(locations)}
        return [label.get(region.id if self._ids else region.xyz, 0) for region in self.regions]

    @cached_property
    def key(self) -> str:
        volume = _hash_atlas(self.atlas) if self.atlas and self._ids else b""
        content = _read_source() + volume + atomic_files.to_json([self._ids, self._centres])
        return hashlib.sha256(content).hexdigest()[:24]

    def to_dict(self) -> dict[str, Any]:
        """Return the regions in the format of the viewer's script."""
        if not any(self.labels):
            return {"message": NO_LOCATION_MESSAGE}
        titles = [region.title or region.name for region in self.regions]
        groups = [region.group for region in self.regions]
        return {"key": self.key, "labels": self.labels, "titles": titles, "groups": groups}

    def get_geometry(self, directory: Path | None = None) -> bytes:
        """Return the geometry file. A user's atlas is cached only in `directory`, so it is deleted with their data."""
        name = FILE_PATTERN.replace("*", self.key)
        for parent in filter(None, (CACHE / "brain", directory)):
            with suppress(FileNotFoundError):
                return (parent / name).read_bytes()
        content = self._build()
        if target := CACHE / "brain" if self._is_default() else directory:
            with suppress(OSError):
                atomic_files.write_bytes(target / name, content)
        return content

    def _is_default(self) -> bool:
        from boldtile.engine.io.atlases.registry import load_default_atlas

        return self.key == Anatomy((), load_default_atlas()).key

    def _build(self) -> bytes:
        from scipy import ndimage

        from boldtile.components.brain import cortex, grids

        atlas, count = self.atlas, min(len(self._ids or self._centres), MAX_LABELS)
        native = None
        if atlas and atlas.volume is not None and atlas.affine is not None and self._ids:
            labels = grids.relabel(grids.resample_to_ras(atlas.volume, atlas.affine), self._ids[:count])
            if atlas.background is not None:
                native = grids.quantise(grids.resample_to_ras(atlas.background, atlas.affine, order=1))
        else:
            labels = grids.make_spheres(np.array(self._centres[:count]))
        image = native or _load_template()

        boxes = [box or (slice(0, 0),) * 3 for box in ndimage.find_objects(labels.values, count)]
        arrays = {
            "labels": labels.values,
            "image": image.values,
            "boxes": np.array([[(span.start, span.stop) for span in box] for box in boxes], np.uint16),
            **{f"relief.{name}": grids.compute_relief(image, *side) for name, side in _SIDES.items()},
        }
        for name, surface in () if native else zip(("left", "right"), cortex.load_hemispheres(), strict=True):
            arrays[f"{name}.labels"], arrays[f"{name}.leads"] = cortex.label_vertices(surface, labels, count)
            arrays[f"{name}.points"] = surface.vertices.astype(np.float32)
            arrays[f"{name}.faces"] = surface.faces.astype(np.uint16)
            arrays[f"{name}.depths"] = surface.depth.astype(np.float32)
        header = {
            "native": bool(native),
            "spheres": not self._ids,
            "midline": float(image.origin[0] + image.step[0] * (len(image.values) - 1) / 2) if native else 0.0,
            "grids": {name: {"origin": g.origin, "step": g.step} for name, g in (("labels", labels), ("image", image))},
        }
        return _pack(header, arrays)


@lru_cache(maxsize=16)
def _load_cached(directory: Path, version: int) -> Anatomy:
    return Anatomy(*load_anatomy(directory))


def get_anatomy(directory: Path) -> Anatomy:
    """Return the anatomy of the scan or analysis in `directory`, cached until the directory changes."""
    return _load_cached(directory, directory.stat().st_mtime_ns)


def prepare() -> None:
    """Build the default atlas' geometry in advance, so that no request waits for it."""
    from boldtile.engine.io.atlases.registry import load_default_atlas

    Anatomy((), load_default_atlas()).get_geometry()
