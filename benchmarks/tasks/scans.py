"""Real task and resting scans."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.chance.scans import load_multitask
from boldtile.engine.core.model import Scan
from boldtile.engine.io.events import read_events
from boldtile.engine.io.loading import read_scan
from boldtile.engine.io.options import ScanOptions
from tests.support.inputs import SHARED, load_study_scan

TASK_DIRECTORY = SHARED / "data" / "task"
REST_COLLECTIONS = ("hcp_movie/rest", "hcp_rest", "lemon_rest", "abide", "study", "cropped")
SCHAEFER_100 = SHARED / "data/atlases/schaefer/Schaefer2018_100Parcels_7Networks_order_FSLMNI152_2mm.nii.gz"
ABIDE_SCAN_COUNT = 20


def load_real_scan(name: str, atlas: Path | None = None) -> Scan:
    """Read `moae` or `facerep` from its image, with its events."""
    directory = SHARED / "data" / "scans" / name
    values = {"events": str(next(directory.glob("*_events.tsv")))} | ({"atlas": str(atlas)} if atlas else {})
    if atlas == SCHAEFER_100:
        values["labels"] = str(atlas.with_name("Schaefer2018_100Parcels_7Networks_dseg.tsv"))
    return read_scan([next(directory.glob("*space-MNI_bold.nii.gz"))], ScanOptions.resolve(values))


def load_working_memory_scans() -> list[Scan]:
    directory = TASK_DIRECTORY / "hcp_wm"
    options = ScanOptions.resolve({"tr": 0.72, "events": str(next(directory.glob("*_events.tsv")))})
    return [read_scan([path], options) for path in sorted(directory.glob("*_timeseries.tsv"))]


def load_multitask_scans() -> list[Scan]:
    events = tuple(read_events(TASK_DIRECTORY / "multitask" / "events.tsv"))
    return [replace(scan, name=name, events=events) for name, scan in load_multitask().items()]


def _crop_scan(scan: Scan) -> Scan:
    """Return the first five minutes, a task run's usual length, with every 20th pair of volumes censored."""
    count = round(300 / (scan.tr or 1))
    return Scan.from_array(scan.data[:, :count], tr=scan.tr, censored=np.arange(count) % 40 >= 38)


def load_rest_scans(collection: str) -> list[Scan]:
    """Load one of `REST_COLLECTIONS`. ABIDE and the study's scans are band-passed; the study's TR is taken as 2 s."""
    if collection == "cropped":
        return [_crop_scan(scan) for name in REST_COLLECTIONS[:2] for scan in load_rest_scans(name)]
    if collection == "study":
        return [Scan.from_array(load_study_scan(f"sub{number}"), tr=2.0) for number in range(1, 15)]
    if collection == "abide":
        with zipfile.ZipFile(SHARED / "data/cohort/abide_cc200_timeseries.zip") as archive:
            names = sorted(name for name in archive.namelist() if name.endswith(".1D"))
            names = names[:: len(names) // ABIDE_SCAN_COUNT][:ABIDE_SCAN_COUNT]
            return [Scan.from_array(np.loadtxt(archive.open(name)).T, tr=2.0) for name in names]
    pattern, tr = {"hcp_rest": ("*.mat", 0.72), "lemon_rest": ("*series.tsv", 1.4)}.get(collection, ("*.npy", 1.0))
    options = ScanOptions.resolve({"tr": tr, "layout": f"regions-in-{'rows' if pattern == '*.mat' else 'columns'}"})
    return [read_scan([path], options) for path in sorted((TASK_DIRECTORY / collection).glob(pattern))]
