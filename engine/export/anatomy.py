"""An analysis' regions and atlas, stored in its directory for rendering and export."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from boldtile.engine.core.model import Atlas, Region, Scan
from boldtile.engine.storage import serialization


def save_anatomy(directory: Path, regions: Sequence[Region], atlas: Atlas | None) -> None:
    """Write `anatomy.npz`, for a `directory` that has no `scan.npz`."""
    scan = Scan.from_array(np.empty((len(regions), 0)), regions=tuple(regions), atlas=atlas)
    serialization.save_scan(directory / "anatomy.npz", scan)


def load_anatomy(directory: Path) -> tuple[tuple[Region, ...], Atlas | None]:
    """Return no regions and no atlas if `directory` has neither file."""
    for path in (directory / "anatomy.npz", directory / "scan.npz"):
        if path.exists():
            scan = serialization.load_scan(path)
            return scan.regions, scan.atlas
    return (), None
