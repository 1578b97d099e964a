import numpy as np

from boldtile.engine.io.atlases.registry import load_default_atlas
from tests.support.samples import Sample, fill_regions, make_series, save_image


def read(*paths, **options):
    """Read a scan, without cleaning unless `clean` is set."""
    return Sample(list(paths)).load(**options)


def join_notes(scan, level=None):
    return " ".join(note.text for note in scan.notes if level in (None, note.level))


def format_table(header, rows, separator="\t"):
    lines = ([header] if header else []) + [list(row) for row in rows]
    return "".join(separator.join("n/a" if cell != cell else str(cell) for cell in line) + "\n" for line in lines)


def write_mni_scan(path, n_volumes=20, shift_mm=0.0, keep=lambda labels: labels):
    """Write a 6 mm image of the AAL regions, shifted by `shift_mm` along z; return each region's series by name."""
    atlas = load_default_atlas()
    data, ids = make_series(len(atlas.regions), n_volumes), [region.id for region in atlas.regions]
    affine = atlas.affine @ np.diag([3, 3, 3, 1])
    affine[2, 3] += shift_mm
    labels = atlas.volume[::3, ::3, ::3]
    save_image(path, fill_regions(labels, data, ids) * (keep(labels) > 0)[..., None], affine)
    return dict(zip((region.name for region in atlas.regions), data, strict=True))
