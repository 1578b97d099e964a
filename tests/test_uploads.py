import io
import os
import time

import pytest

from boldtile.engine.core.errors import InputError
from boldtile.engine.jobs.cleanup import DAY, delete_expired_items
from boldtile.engine.workspace import uploads


def test_upload_resumes_and_ignores_chunks_with_a_wrong_offset(space):
    id = uploads.create_upload(space, [{"path": "sub-01/func/a.csv", "size": 6}, {"path": "empty.json", "size": 0}])
    assert uploads.append_chunk(space, id, 0, 0, io.BytesIO(b"abc")) == 3
    assert uploads.append_chunk(space, id, 0, 0, io.BytesIO(b"abc")) == 3
    assert uploads.append_chunk(space, id, 0, 5, io.BytesIO(b"f")) == 3
    with pytest.raises(InputError, match="is incomplete"):
        uploads.get_completed_directory(space, id)
    with pytest.raises(InputError, match="larger than its declared size"):
        uploads.append_chunk(space, id, 0, 3, io.BytesIO(b"defg"))
    assert uploads.append_chunk(space, id, 0, 3, io.BytesIO(b"def")) == 6
    assert (uploads.get_completed_directory(space, id) / "sub-01/func/a.csv").read_bytes() == b"abcdef"


@pytest.mark.parametrize("path", ["../a", "/etc/a", "a/../../b", "a//b", "", "a\0b", "x" * 300])
def test_invalid_or_escaping_path_is_rejected(space, path):
    with pytest.raises(InputError, match="cannot be the name"):
        uploads.create_upload(space, [{"path": path, "size": 1}])
    assert space.list_items("upload") == []


@pytest.mark.parametrize("paths", [["a", "a"], ["a", "a/b"]])
def test_colliding_paths_are_rejected(space, paths):
    with pytest.raises(InputError, match="same name"):
        uploads.create_upload(space, [{"path": path, "size": 1} for path in paths])


def test_empty_and_oversized_files_are_rejected(space, configure):
    configure(upload_gb=0.001)
    with pytest.raises(InputError, match="is empty"):
        uploads.create_upload(space, [{"path": "a.nii", "size": 0}])
    with pytest.raises(InputError, match=r"limit of 0\.001 GB.*boldtile extract"):
        uploads.create_upload(space, [{"path": "a.nii", "size": 1_000_001}])


def test_pending_uploads_count_against_the_quota(space, configure):
    configure(accounts=True, user_gb=0.001)
    uploads.create_upload(space, [{"path": "a", "size": 600_000}])
    with pytest.raises(InputError, match="disk quota"):
        uploads.create_upload(space, [{"path": "b", "size": 600_000}])


def test_only_stale_uploads_are_deleted(space):
    stale, active = (uploads.create_upload(space, [{"path": "a", "size": 5}]) for _ in range(2))
    for id in (stale, active):
        os.utime(space.get_owned_item("upload", id).directory, (time.time() - 2 * DAY,) * 2)
    uploads.append_chunk(space, active, 0, 0, io.BytesIO(b"a"))
    delete_expired_items(space.workspace)
    assert [item.id for item in space.list_items("upload")] == [active]
