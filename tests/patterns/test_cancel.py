import numpy as np

from boldtile.engine.core.model import Scan
from boldtile.engine.jobs import queue
from boldtile.engine.storage import serialization
from boldtile.engine.tasks import runs
from tests.jobs.test_jobs import start_worker, wait_until_ended  # noqa: F401  (a fixture)
from tests.support.harness import wait_until


def test_a_long_running_search_can_be_cancelled(space, start_worker):  # noqa: F811
    with space.create_item("scan", "noise", "Noise") as directory:
        serialization.save_scan(
            directory / "scan.npz", Scan.from_array(np.random.default_rng(0).standard_normal((30, 200)))
        )
    settings = {"algorithm": "bicpam", "preset": "study", "values": {"min_patterns": 10**7, "rounds": 50}}
    job = queue.submit(space, runs.run_scan, "A run", {"scan_id": "noise", "settings": settings})
    start_worker()
    wait_until(lambda: queue.get_status(space, job).message == "Searching with BicPAM")
    queue.cancel(space, job)
    assert wait_until_ended(space, job).state == "cancelled"
    wait_until(lambda: not queue.is_alive(space.workspace, job))
    assert not list(space.list_items("run"))
