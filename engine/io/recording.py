"""The input and output of a format reader: `ReadRequest`, and `Recording` (uncleaned region time series)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.model import Atlas, Note, Region, Step
from boldtile.engine.core.parallel import Progress, ignore_progress
from boldtile.engine.io.atlases.registry import find_atlas
from boldtile.engine.io.options import ScanOptions

DECOMPOSITION_METHODS = ("ica", "ward")


@dataclass(frozen=True)
class AtlasCoverage:
    """The coverage of an atlas by a scan."""

    mean: NDArray[np.float32]
    affine: NDArray[np.float64]
    coverage: dict[str, float]
    """The fraction of each atlas region that has signal."""
    overall: float


@dataclass
class Recording:
    data: NDArray[np.float64]
    """Regions x volumes. A missing value is NaN."""
    regions: Sequence[Region]
    atlas: Atlas | None = None
    is_image: bool = False
    tr: float | None = None
    """The TR in the file header, in seconds."""
    layout: str | None = None
    """The orientation of the source table."""
    variables: dict[str, str] = field(default_factory=dict)
    """Candidate variable names mapped to display labels, if there are several."""
    tissue: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """Non-region signals in the same file, such as white matter and ventricles."""
    fit: AtlasCoverage | None = None
    alignment_warning: str = ""
    """Why the scan appears misaligned with its atlas. If set, analysis requires `assume_mni`."""
    notes: list[Note] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    run_starts: tuple[int, ...] = (0,)
    """The first volume of each run, for a file that contains several."""

    def split_runs(self) -> list[Recording]:
        spans = map(slice, self.run_starts, (*self.run_starts[1:], None), strict=False)
        parts = ((self.data[:, span], {name: row[span] for name, row in self.tissue.items()}) for span in spans)
        return [replace(self, data=data, tissue=tissue, run_starts=(0,)) for data, tissue in parts]


@dataclass
class ReadRequest:
    options: ScanOptions
    progress: Progress = ignore_progress
    fitted_state: dict[str, Any] = field(default_factory=dict)
    """State fitted on the first run of a scan and reused for the others, such as ICA maps."""

    @cached_property
    def atlas(self) -> Atlas | None:
        """The atlas selected in `options`, if any."""
        if (self.options.atlas or "none").lower() in ("none", *DECOMPOSITION_METHODS):
            return None
        labels = Path(self.options.labels) if self.options.labels else None
        return find_atlas(str(self.options.atlas), labels, self.progress)
