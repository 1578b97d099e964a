"""One comparison of 14 scans on one Celery worker and on two, each limited to a core. Needs Linux and Redis."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from boldtile.engine.analyses.compare.persistence import read_summary
from boldtile.engine.analyses.compare.plan import list_default_algorithms
from tests.support.client import Client
from tests.support.harness import Redis, Server, make_celery_worker
from tests.support.inputs import encode_table, make_planted_series


def time_comparison(worker_count: int) -> tuple[float, Any]:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(Redis(directory))
        server = stack.enter_context(Server(directory, broker=redis.url))
        for core in range(worker_count):
            stack.enter_context(make_celery_worker(server, redis, core=core))
        client = Client(server.url)
        tables = (encode_table(make_planted_series(seed, 200, 150)) for seed in range(14))
        scans = [client.add_scan(f"scan{seed}.tsv", table) for seed, table in enumerate(tables)]
        start = time.perf_counter()
        job_id = client.start_comparison(scans, list_default_algorithms("default"), "default", 0)
        compare_id = client.wait_for_result(job_id)["compare"]
        seconds = time.perf_counter() - start
        summary = read_summary(server.get_space().get_owned_item("compare", compare_id).directory)
        return seconds, [summary["agreement"], [(entry["n_found"], entry["spread"]) for entry in summary["algorithms"]]]


def main() -> None:
    (serial, serial_result), (parallel, parallel_result) = time_comparison(1), time_comparison(2)
    print(f"One worker {serial:.1f} s, two {parallel:.1f} s: {serial / parallel:.2f}x")
    print("The results are", "identical" if serial_result == parallel_result else "DIFFERENT")


if __name__ == "__main__":
    main()
