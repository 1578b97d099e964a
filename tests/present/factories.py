"""Small runs with synthetic results, so that these tests run no search."""

import json
import re
from dataclasses import replace

import nibabel
import numpy as np

from benchmarks.explore import save_run
from boldtile.components.export import slides
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.model import Biclusters, Event, Result, Scan, Step
from boldtile.engine.io.atlases.registry import load_default_atlas
from boldtile.engine.io.loading import read_scan
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.storage import serialization
from boldtile.engine.workspace.presentation import Arrangement
from tests.browser.checks import XSS_PAYLOAD

SUBJECT = "sub-Meier1957"
LEFT_POINT = np.array([-42.0, -6.0, 50.0])
"""In the left precentral gyrus, in mm."""
AFFINE = np.array([[6.0, 0, 0, -90], [0, 6, 0, -126], [0, 0, 6, -72], [0, 0, 0, 1]])
SHAPE = (31, 37, 31)


def find_rows(scan, pattern):
    return [row for row, name in enumerate(scan.names) if re.match(pattern, name)]


def make_memory_scan(**changes):
    """Return eight minutes of noise, with a memory task from 3:16 to 5:55."""
    atlas = load_default_atlas()
    data = np.random.default_rng(0).standard_normal((len(atlas.regions), 160))
    scan = Scan.from_array(
        data, SUBJECT, regions=atlas.regions, atlas=atlas, tr=3.0, events=(Event(196, 159, "memory"),)
    )
    return replace(scan, **changes)


def make_three_biclusters(scan, p_transient=(0.01, 0.02, 0.9), p_coupled=(0.01, 0.01, 0.9)):
    members = [
        find_rows(scan, "Frontal_(Sup|Mid|Inf_Oper|Inf_Tri)_[LR]|Parietal|Angular|SupraMarginal|Insula"),
        find_rows(scan, "Calcarine|Cuneus|Lingual"),
        find_rows(scan, "Caudate|Putamen"),
    ]
    windows = [range(67, 120), range(5, 30), range(140, 150)]
    return Biclusters.from_lists(members, windows, p_transient=p_transient, p_coupled=p_coupled, score=(90.0, 50, 5))


def make_result(biclusters, **fields):
    steps = (Step("It was searched.", ("Someone (2020).",)),)
    return replace(Result("episodes", {}, 0, biclusters, len(biclusters), n_surrogates=99, steps=steps), **fields)


def store_run(space, scan, biclusters=None, id="r", **fields):
    """Store `scan` with a finished run, and return the run's item."""
    result = make_result(make_three_biclusters(scan) if biclusters is None else biclusters, **fields)
    with space.create_item("scan", id, scan.name) as directory:
        serialization.save_scan(directory / "scan.npz", scan)
    meta = {"algorithm": "episodes", "n_kept": len(result.biclusters), "chance": "done", "estimate": 0}
    with space.create_item("run", id, scan.name, [("scan", id)], meta) as directory:
        save_run(directory, scan, result, RunSettings())
    return space.get_item("run", id)


def make_hostile_run():
    """Return a scan and its biclusters in which every user-supplied name is markup or a formula."""
    scan = make_memory_scan(name=f"</script>{XSS_PAYLOAD}", events=(Event(196, 159, XSS_PAYLOAD), Event(0, 60, "=1+1")))
    biclusters, regions = make_three_biclusters(scan), list(scan.regions)
    renamed_rows = find_rows(scan, "Calcarine")
    for row, name in zip(renamed_rows, ("=1+1", XSS_PAYLOAD), strict=True):
        regions[row] = replace(regions[row], name=name, title="", group=f"</script>{XSS_PAYLOAD}")
    return replace(scan, regions=tuple(regions)), biclusters


def parse_embedded_data(page):
    """Parse the data embedded in a report or a stand-alone presentation."""
    return json.loads(re.search(r'<script type="application/json" id="carried">(.*?)</script>', page, re.S)[1])


def open_standalone(page, run, **arrangement):
    """Open the run's slides as a saved file, which loads much faster than the app."""
    path = run.directory / "slides.html"
    path.write_text(slides.render_slides(run.directory, Arrangement(**arrangement)))
    page.goto(path.as_uri())
    page.wait_for_selector(".brain[data-state=drawn]")


def _save_image(values, order, path):
    image = nibabel.Nifti1Image(values, AFFINE)
    image = image.as_reoriented([[0, -1], [1, 1], [2, 1]]) if order == "LAS" else image
    assert "".join(nibabel.aff2axcodes(image.affine)) == order
    image.header.set_zooms((6, 6, 6, 2)[: values.ndim])
    image.to_filename(path)
    return path


def load_left_signal_scan(directory, order, atlas_order=None):
    """Load an image with a sine wave around LEFT_POINT. Return the scan, a bicluster of the region that contains the
    wave, and the atlas file: two boxes stored in `atlas_order`, or None for the default atlas."""
    mm = nibabel.affines.apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))
    head = (((mm - (0, -18, 8)) / (78, 98, 84)) ** 2).sum(axis=-1) < 1
    left, right = (abs(mm - LEFT_POINT * (side, 1, 1)).max(axis=-1) <= 9 for side in (1, -1))
    wave = np.sin(np.arange(24))
    noise = np.random.default_rng(0).standard_normal((*SHAPE, len(wave)))
    values = (head[..., None] * (1000 + 10 * noise) + 30 * left[..., None] * wave).astype(np.float32)
    atlas = atlas_order and _save_image((7 * left + 3 * right).astype(np.int16), atlas_order, directory / "boxes.nii")
    options = ScanOptions.resolve({"assume_mni": True, **({"atlas": str(atlas)} if atlas else {})})
    scan = read_scan([_save_image(values, order, directory / "bold.nii")], options)
    row = int(np.corrcoef(wave, scan.data)[0, 1:].argmax())
    return scan, Biclusters.from_lists([[row]], [range(2, 20)], p_transient=[0.01], p_coupled=[0.01]), atlas
