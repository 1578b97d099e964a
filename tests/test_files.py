import csv
import io
import os
from dataclasses import asdict

import numpy as np
import pytest

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Atlas, Biclusters, Event, Note, Region, Result, Scan, Step
from boldtile.engine.storage import atomic_files, serialization


def test_a_scan_comes_back_whole(tmp_path):
    regions = (Region("é\n", 2, "left e", "Lobe", "L", (1.0, 2.0, 3.0)), Region("=1+1"))
    grid = np.asfortranarray(np.arange(24, dtype=np.int32).reshape(2, 3, 4))
    scan = Scan.from_array(
        np.random.default_rng(0).random((2, 5)),
        regions=regions,
        censored=np.arange(5) == 3,
        tr=0.72,
        run_starts=(0, 2),
        atlas=Atlas("atlas", regions, grid, np.diag([-2.0, 2, 2, 1]), grid.astype(np.float32) / 3, "Someone 2000"),
        events=(Event(1.0, 2.0, "task"),),
        motion=np.arange(5.0),
        notes=(Note("careful", "warning"),),
        steps=(Step("Done.", ("Someone 2000",)),),
    )
    serialization.save_scan(tmp_path / "scan.npz", scan)
    np.testing.assert_equal(asdict(serialization.load_scan(tmp_path / "scan.npz")), asdict(scan))


def test_a_result_comes_back_whole(tmp_path):
    found = Biclusters.from_lists([[0, 1]], [[2, 3]], [[1, -1]], [[0, 1]], ve=[np.nan], steady=[True])
    result = Result("ccc", {"symbols": 5}, 3, found, 10, False, 19, {"coupled": [1.5]}, (Note("n"),), (), {"read": 1.0})
    serialization.save_result(tmp_path / "result.npz", result)
    np.testing.assert_equal(asdict(serialization.load_result(tmp_path / "result.npz")), asdict(result))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError), atomic_files.open_atomic(tmp_path / "a") as file:
        file.write(b"half")
        raise OSError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_arrays_of_a_newer_format_are_rejected(tmp_path):
    atomic_files.write_arrays(tmp_path / "a.npz", {"format": 2}, {})
    with pytest.raises(InputError, match="Upgrade"):
        atomic_files.read_arrays(tmp_path / "a.npz")


def test_text_stays_text_in_a_table():
    table = atomic_files.to_tsv(["=1+1", "a\tb\n=2"], [["@x", -1.5], [" +1", float("nan")]]).decode()
    assert list(csv.reader(io.StringIO(table), delimiter="\t")) == [
        ["'=1+1", "a\tb\n=2"],
        ["'@x", "-1.5"],
        ["' +1", "n/a"],
    ]


def test_file_cache_reloads_a_replaced_file_with_the_same_modification_time(tmp_path):
    path, read_cached = tmp_path / "result.json", atomic_files.cache_by_file_version(maxsize=2)(atomic_files.read_json)
    atomic_files.write_json(path, [1])
    assert read_cached(path) is read_cached(path)
    status = path.stat()
    atomic_files.write_json(path, [2])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert read_cached(path) == [2]
