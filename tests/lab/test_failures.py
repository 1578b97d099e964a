"""After any process is killed, finished results load intact, and other work resumes or reports the failure."""

import os
import resource
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests

from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.errors import DISK_FULL
from boldtile.engine.core.model import Scan
from boldtile.engine.jobs import queue
from boldtile.engine.storage import serialization
from tests.support.client import Client
from tests.support.harness import Redis, Server, make_celery_worker, wait_until
from tests.support.inputs import encode_table, make_planted_series

SCAN, LATER_SCAN = encode_table(make_planted_series(0)), encode_table(make_planted_series(1, volumes=2000))


class Lab:
    """A server with one finished run."""

    def __init__(self, server, pauses):
        self.server, self.pauses, self.client, self.seeds = server, pauses, Client(server.url), iter(range(1, 99))
        self.scan = self.client.add_scan("first.tsv", SCAN)
        self.finished_run_id = self.client.wait_for_result(self.start_run(0))["run"]
        self.expected_listing = self.client.send_request("GET", f"/api/explore/list?run={self.finished_run_id}")

    def start_run(self, seed):
        return self.client.start_run(self.scan, "ccc", seed=seed, surrogates=9)

    def start_paused_run(self, stage):
        """Start a run and pause it at breakpoint `stage`. Return its seed, job id and process id."""
        (self.pauses / stage).touch()
        job = self.start_run(seed := next(self.seeds))
        (marker,) = wait_until(lambda: list(self.pauses.glob(f"{stage}.*")))
        return seed, job, int(marker.suffix[1:])

    def resume_runs(self):
        for path in self.pauses.iterdir():
            path.unlink()

    def start_partial_upload(self):
        """Send half of an upload's only chunk. Return the upload id and the open connection."""
        upload, connection = self.client.create_upload("later.tsv", LATER_SCAN), socket.socket()
        connection.connect(("127.0.0.1", self.server.port))
        headers = (
            f"PUT /api/uploads/{upload}/0/0 HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(LATER_SCAN)}\r\n\r\n"
        )
        connection.sendall(headers.encode() + LATER_SCAN[: len(LATER_SCAN) // 2])
        return upload, connection

    def load_result(self, run):
        return serialization.load_run(self.server.get_space().get_owned_item("run", run).directory)[1]

    def check_run(self, job, seed):
        expected = pipeline.run_pipeline(
            Scan.from_array(make_planted_series(0)), RunSettings("ccc", seed=seed, surrogates=9)
        )
        actual = self.load_result(self.client.wait_for_result(job)["run"])
        assert (actual.null, list(actual.biclusters.rows)) == (expected.null, list(expected.biclusters.rows))

    def check_stored_runs(self):
        assert self.client.send_request("GET", f"/api/explore/list?run={self.finished_run_id}") == self.expected_listing
        assert all(len(self.load_result(run.id).biclusters) for run in self.server.get_space().list_items("run"))

    def check_recovery(self, kill, expected_status):
        upload, connection = self.start_partial_upload()
        paused = [self.start_paused_run("run"), self.start_paused_run("write")]
        kill([pid for _, _, pid in paused])
        connection.close()
        self.resume_runs()
        for seed, job, _ in paused:
            status = self.client.wait_for_job(job)
            assert (status["state"], status["message"]) == expected_status
            self.check_stored_runs()
            self.check_run(self.start_run(seed), seed)
        later = self.server.get_space().get_owned_item("scan", self.client.add_scan("later.tsv", LATER_SCAN, upload))
        assert (
            serialization.load_scan(later.directory / "scan.npz").data == make_planted_series(1, volumes=2000)
        ).all()


@pytest.fixture(scope="module")
def pauses(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAUSES", str(directory := tmp_path_factory.mktemp("pauses")))
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("pauses")))
        yield directory


@pytest.fixture(scope="module")
def lab(tmp_path_factory, pauses):
    with Server(tmp_path_factory.mktemp("lab")) as server:
        yield Lab(server, pauses)


@pytest.fixture(scope="module")
def distributed_lab(tmp_path_factory, pauses, require_program):
    require_program("redis-server")
    directory = tmp_path_factory.mktemp("spread")
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(directory))
        server = stack.enter_context(Server(directory, broker=redis.url))
        worker = stack.enter_context(make_celery_worker(server, redis, jobs=2))
        yield Lab(server, pauses), redis, worker


def restart_daemon(daemon):
    daemon.kill()
    daemon.start()


def test_jobs_survive_a_killed_web_worker(lab):
    lab.check_recovery(lambda _: [worker.kill() for worker in lab.server.list_web_workers()], ("done", ""))


def test_killed_jobs_report_the_died_state(lab):
    lab.check_recovery(lambda pids: [os.kill(pid, signal.SIGKILL) for pid in pids], ("died", queue.DIED))


def test_queued_job_runs_automatically_after_a_server_crash(lab):
    queued_jobs = []

    def kill_server(_):
        queued_jobs.append(lab.client.start_run(lab.scan, "ccc", seed=99, surrogates=9))
        restart_daemon(lab.server)

    lab.check_recovery(kill_server, ("died", queue.DIED))
    lab.check_run(queued_jobs[0], 99)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_full_disk_is_reported_without_data_loss(lab):
    def limit_file_size(size):
        for process in lab.server.list_processes():
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    upload = lab.client.create_upload("later.tsv", LATER_SCAN)
    limit_file_size(20_000)
    with pytest.raises(requests.HTTPError, match=r"507: The disk is full"):
        lab.client.send_remaining_bytes(upload, LATER_SCAN)
    assert lab.client.wait_for_job(lab.start_run(100))["message"] == DISK_FULL
    lab.check_stored_runs()
    limit_file_size(resource.RLIM_INFINITY)
    lab.check_run(lab.start_run(100), 100)
    assert lab.client.add_scan("later.tsv", LATER_SCAN, upload)


def test_recovery_from_a_killed_celery_worker(distributed_lab):
    lab, _, worker = distributed_lab
    lab.check_recovery(lambda _: restart_daemon(worker), ("died", queue.DIED))


def test_a_restart_of_redis_loses_neither_running_nor_new_jobs(distributed_lab):
    lab, redis, _ = distributed_lab
    outage_jobs = []

    def simulate_outage(_):
        redis.kill()
        outage_jobs.append(lab.start_run(99))
        redis.start()

    lab.check_recovery(simulate_outage, ("done", ""))
    lab.check_run(outage_jobs[0], 99)


def test_comparison_is_distributed_over_workers(distributed_lab):
    lab = distributed_lab[0]
    (lab.pauses / "write").touch()
    job = lab.client.start_comparison([lab.scan], ["isa", "xmotifs", "ccc"], "default", 0)
    wait_until(lambda: len(list(lab.pauses.glob("write.*"))) == 2)
    lab.resume_runs()
    assert lab.server.get_space().get_owned_item("compare", lab.client.wait_for_result(job)["compare"])
