"""Time and memory of reading: `python -m benchmarks.reading [image] [formats] [limits]`.

Memory is the peak resident size of a dedicated process. Times are CPU seconds.
"""

import multiprocessing
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import oversized
from benchmarks.unit import measure_cpu_seconds, measure_time_unit
from boldtile.engine.core.errors import InputError
from boldtile.engine.io.atlases.registry import load_default_atlas
from tests.support import samples
from tests.support.samples import Sample

_PER_REGION = dict.fromkeys(("nii", "nii.gz", "nifti-2", "hdr-img", "3d-files", "afni", "dtseries", "gifti"), 101)
"""Voxels or vertices in a region."""


def _get_peak_megabytes() -> float:
    """Read VmHWM, because a new process inherits its parent's getrusage peak."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def run_in_subprocess(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _measure_read(sample: Sample, repeats: int = 1) -> tuple[float, float]:
    return measure_cpu_seconds(sample.load, repeats), _get_peak_megabytes()


def _measure_both_sizes(small: Sample, large: Sample) -> list[tuple[float, float]]:
    small.load()  # loads the format's libraries
    return [_measure_read(small, 3), _measure_read(large)]


def _measure_rejection(path: Path) -> tuple[float, float, str]:
    start, outcome = time.process_time(), "NOT REJECTED"
    try:
        Sample([path]).load()
    except InputError as error:
        outcome = str(error)
    return time.process_time() - start, _get_peak_megabytes(), outcome


def _save_scan(path: Path, n_volumes: int) -> None:
    """91 x 109 x 91 float32 with noise in the brain and 0 around it, as after fMRIPrep with a mask."""
    import nibabel
    from isal import igzip
    from scipy.ndimage import binary_dilation

    atlas = load_default_atlas()
    assert atlas.volume is not None
    brain, rng = binary_dilation(atlas.volume > 0, iterations=2).ravel("F"), np.random.default_rng(0)
    header = nibabel.Nifti1Header()
    header.set_data_shape((*atlas.volume.shape, n_volumes))
    header.set_sform(atlas.affine, 4)
    header.set_data_offset(352)
    with igzip.open(path, "wb", compresslevel=1) as file:
        file.write(header.binaryblock + bytes(4))
        for _ in range(n_volumes):
            volume = np.zeros(len(brain), np.float32)
            volume[brain] = 1000 + 20 * rng.standard_normal(brain.sum(), np.float32)
            file.write(volume.tobytes())


def _decompress(path: Path) -> None:
    from isal import igzip

    with igzip.open(path) as file:
        while file.read(1 << 18):
            pass


def _measure_nilearn(path: Path, atlas: Path) -> tuple[float, float, Any]:
    from nilearn.maskers import NiftiLabelsMasker

    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        means = NiftiLabelsMasker(atlas, standardize=None, reports=False).fit_transform(path)
    return time.process_time() - start, _get_peak_megabytes(), means.T


def benchmark_image(directory: Path) -> None:
    default = load_default_atlas()
    assert default.volume is not None
    atlas = samples.save_image(directory / "atlas.nii", default.volume, default.affine)
    _save_scan(path := directory / "scan.nii.gz", 300)
    sample = Sample([path], {"atlas": atlas})
    means = sample.load().data
    pairs = [(measure_cpu_seconds(sample.load, 1), measure_cpu_seconds(lambda: _decompress(path), 1)) for _ in range(5)]
    seconds, baseline = np.median(pairs, axis=0)
    nilearn_time, nilearn_peak, expected = run_in_subprocess(_measure_nilearn, path, atlas)
    print(f"{default.volume.shape} x 300, {path.stat().st_size / 1e6:.0f} MB packed")
    _, peak = run_in_subprocess(_measure_read, sample)
    print(f"boldtile {seconds:.2f} s ({seconds / measure_time_unit():.1f} U), {peak:.0f} MB")
    print(f"unpacking alone {baseline:.2f} s: boldtile takes {seconds / baseline:.2f} times that")
    print(f"nilearn {nilearn_time:.2f} s, {nilearn_peak:.0f} MB: {nilearn_time / seconds:.1f} times boldtile's time")
    print(f"largest relative difference {np.abs(means / expected - 1).max():.1e}")
    _save_scan(path, 1200)
    seconds, peak = run_in_subprocess(_measure_read, Sample([path]))
    print(f"1,200 volumes, with the default atlas: {seconds:.2f} s, {peak:.0f} MB")


def benchmark_formats(directory: Path) -> None:
    print("200 regions x 200 volumes, and x 2,000")
    print("| format | file, MB | seconds | peak MB | time grows |\n|---|---|---|---|---|")
    data = samples.make_series(200, 2000) + np.random.default_rng(1).random((200, 2000)).round(3)
    for format in samples.WRITERS:
        per_region = _PER_REGION.get(format, 1)
        pair = [samples.write_sample(format, directory / str(n), data[:, :n], per_region) for n in (200, 2000)]
        sizes = [sum(path.stat().st_size for path in sample.paths[0].parent.iterdir()) / 1e6 for sample in pair]
        seconds, peaks = np.transpose(run_in_subprocess(_measure_both_sizes, *pair))
        cells = "{:.1f}, {:.0f}".format(*sizes), "{:.3f}, {:.2f}".format(*seconds), "{:.0f}, {:.0f}".format(*peaks)
        print(f"| {format} | {' | '.join(cells)} | {seconds[1] / seconds[0]:.1f}x |", flush=True)


def benchmark_limits(directory: Path) -> None:
    for name in oversized.CASES:
        result = run_in_subprocess(_measure_rejection, oversized.write_case(name, directory))
        print("{:22} {:.2f} s {:4.0f} MB  {:.110}".format(name, *result), flush=True)
    np.save(directory / "large.npy", np.random.default_rng(0).standard_normal((5000, 20_000), np.float32))
    large = Sample([directory / "large.npy"], {"layout": "regions-in-rows"})
    seconds, peak = run_in_subprocess(_measure_read, large)
    print(f"5,000 regions x 20,000 volumes are read in {seconds:.1f} s and {peak:.0f} MB")


if __name__ == "__main__":
    parts = {"image": benchmark_image, "formats": benchmark_formats, "limits": benchmark_limits}
    for part_name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[part_name](Path(temporary))
    print(f"1 U = {measure_time_unit():.2f} s")
