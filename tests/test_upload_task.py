import io

import numpy as np

from benchmarks.timing.files import write_image
from boldtile.engine.jobs import queue
from boldtile.engine.tasks.uploads import run_upload
from tests.support.inputs import encode_table, make_planted_series
from tests.uploading import upload_files


def run_upload_task(space, contents, **settings):
    job = queue.Job(space, queue.submit(space, run_upload, "A drop", {}))
    return run_upload(job, upload_files(space, contents), {"algorithm": "ccc", "surrogates": 0} | settings)


def test_the_image_in_a_directory_is_run_and_an_ambiguity_blocks_only_its_own_scan(space, tmp_path):
    np.savetxt(bare := io.BytesIO(), make_planted_series(), delimiter=",")
    image = write_image(tmp_path / "z.nii.gz", 6, 20).read_bytes()
    result = run_upload_task(
        space, {"a.csv": bare.getvalue(), "b.tsv": encode_table(make_planted_series()), "z.nii.gz": image}
    )
    assert space.get_owned_item("run", result["run"]).name == "z" and result["n_scans"] == 3
    assert result["skipped"] == ["a: not ready, until you answer a question on the Scans page."]
    assert space.get_owned_item("scan", run_upload_task(space, {"c.csv": bare.getvalue()})["question"]).name == "c"


def test_a_contrast_left_in_the_form_does_not_block_a_scan_without_events(space):
    result = run_upload_task(space, {"b.tsv": encode_table(make_planted_series())}, contrasts=["a - b"])
    assert space.get_owned_item("run", result["run"]).meta["n_kept"] > 0
