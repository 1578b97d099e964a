"""Atlases that nilearn downloads on request and caches in its data directory."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Region
from boldtile.engine.io.atlases.labels import make_labelled_region


class AtlasSource(NamedTuple):
    title: str
    reference: str
    fetcher: str
    arguments: dict[str, Any]


def _make_harvard_source(title: str, variant: str) -> AtlasSource:
    return AtlasSource(title, _HARVARD, "harvard_oxford", {"atlas_name": f"{variant}-maxprob-thr25-2mm"})


_SCHAEFER = "Schaefer et al. (2018). Cerebral Cortex 28, 3095-3114."
_HARVARD = "Desikan et al. (2006). NeuroImage 31, 968-980."
_JUELICH = "Eickhoff et al. (2005). NeuroImage 25, 1325-1335."
DOWNLOADABLE_ATLASES = {
    **{
        f"schaefer{n}": AtlasSource(f"Schaefer {n}", _SCHAEFER, "schaefer_2018", {"n_rois": n, "resolution_mm": 2})
        for n in range(100, 1001, 100)
    },
    "harvard-oxford": _make_harvard_source("Harvard-Oxford", "cort"),
    "harvard-oxford-split": _make_harvard_source("Harvard-Oxford, by hemisphere", "cortl"),
    "harvard-oxford-subcortical": _make_harvard_source("Harvard-Oxford subcortical", "sub"),
    "destrieux": AtlasSource("Destrieux", "Destrieux et al. (2010). NeuroImage 53, 1-15.", "destrieux_2009", {}),
    "juelich": AtlasSource("Jülich", _JUELICH, "juelich", {"atlas_name": "maxprob-thr25-2mm"}),
}


def fetch_atlas(key: str) -> tuple[NDArray[np.int32], NDArray[np.float64], list[Region]]:
    """Return the label volume, its affine and the regions."""
    from nilearn import datasets, image

    source = DOWNLOADABLE_ATLASES[key]
    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = getattr(datasets, f"fetch_atlas_{source.fetcher}")(**source.arguments, verbose=0)
            maps = image.load_img(dataset.maps)
    except OSError as error:
        raise InputError(
            f"The {source.title} atlas could not be downloaded; this machine may be offline. Use aal or aal3, "
            "which need no network, or add the atlas from a file."
        ) from error
    labels = zip(dataset.lut["index"], dataset.lut["name"], strict=True)
    regions = [make_labelled_region(int(id), str(name)) for id, name in labels]
    return np.rint(maps.get_fdata()).astype(np.int32), maps.affine, regions
