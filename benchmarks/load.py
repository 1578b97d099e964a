"""Load test of one server with concurrent users: errors, hung jobs, wrong results, request latency and memory.

python -m benchmarks.load --users 20 --seconds 300
python -m benchmarks.load --users 4 --jobs 200 --pause 0 --boldtile /path/to/an/installed/boldtile
"""

import argparse
import json
import random
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from boldtile.engine.accounts.registry import Accounts
from boldtile.engine.export.result_document import make_result_document
from boldtile.engine.storage import atomic_files, serialization
from tests.support.client import Client
from tests.support.harness import BOLDTILE, Server
from tests.support.inputs import write_table

PASSWORD = "only for this benchmark"
SURROGATES = 19
Case = tuple[Path, str, int]
"""A table, an algorithm and a seed."""


@dataclass
class LoadReport:
    job_count: int = 0
    errors: list[str] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)
    """Total resident memory of the web workers, sampled once per second."""
    cpu_percent: list[float] = field(default_factory=list)


def _extract_results(document: dict[str, Any]) -> list[Any]:
    return [document[key] for key in ("biclusters", "surrogate_scores", "n_found")]


def _run_with_cli(boldtile: Sequence[str], case: Case) -> list[Any]:
    scan, algorithm, seed = case
    output_directory = scan.with_name(f"{scan.stem}-{algorithm}-{seed}")
    settings = ["--algorithm", algorithm, "--seed", str(seed), "--surrogates", str(SURROGATES)]
    subprocess.run([*boldtile, "run", scan, "--out", output_directory, *settings], check=True, capture_output=True)
    return _extract_results(atomic_files.read_json(output_directory / "result.json"))


def _request_views(client: Client, run_id: str, pause: float, rng: random.Random) -> list[float]:
    """Request the views of run `run_id` as a browsing user would, and return each latency in seconds."""
    views = [f"{view}?run={run_id}" for view in ("opened", "list", "heatmap")]
    views += [f"selection?run={run_id}&b={rng.randrange(3)}" for _ in range(3)]
    latencies = []
    for view in [*views, f"list?run={run_id}&sort=rows", f"chart?run={run_id}&view=timeline", "history"]:
        client.send_request("GET", f"/api/explore/{view}")
        latencies.append(client.latencies[-1])
        time.sleep(rng.uniform(0, 2 * pause))
    return latencies


def run_load_test(
    directory: Path, boldtile: Sequence[str], users: int, seconds: float, jobs: float, pause: float, cases: list[Case]
) -> LoadReport:
    """Each user repeatedly uploads, runs, browses and deletes, so that no result is served from the cache."""
    expected = {case: _run_with_cli(boldtile, case) for case in cases}
    report, job_counter, stop_event = LoadReport(), count(), threading.Event()

    def simulate_user(client: Client, name: str) -> None:
        rng, space = random.Random(name), server.get_space(name)
        while time.monotonic() < deadline and next(job_counter) < jobs:
            path, algorithm, seed = case = rng.choice(cases)
            try:
                scan = client.add_scan(path.name, path.read_bytes())
                job = client.start_run(scan, algorithm, seed=seed, surrogates=SURROGATES)
                report.latencies.append(client.latencies[-2])
                run = client.wait_for_result(job)["run"]
                run_directory = space.get_owned_item("run", run).directory
                document = make_result_document(*serialization.load_run(run_directory))
                if _extract_results(json.loads(atomic_files.to_json(document))) != expected[case]:
                    raise ValueError("the result differs from the command line's")
                report.latencies.extend(_request_views(client, run, pause, rng))
                space.delete_items("scan", scan)
            except Exception as error:
                report.errors.append(f"{algorithm}: {error!r}")
            job_counts[name] += 1

    def sample_resources() -> None:
        while not stop_event.wait(1):
            report.megabytes.append(sum(worker.memory_info().rss for worker in server.list_web_workers()) / 1e6)
            report.cpu_percent.append(psutil.cpu_percent())

    with Server(directory, boldtile, accounts=True, web_workers=2) as server, ThreadPoolExecutor(users + 1) as pool:
        names, job_counts = [f"user{number}" for number in range(users)], defaultdict[str, int](int)
        for name in names:
            Accounts(server.get_space().workspace).add(name, PASSWORD)
        clients = [Client(server.url, name, PASSWORD) for name in names]
        deadline, sampler = time.monotonic() + seconds, pool.submit(sample_resources)
        try:
            list(pool.map(simulate_user, clients, names))
        finally:
            stop_event.set()
        sampler.result()
        report.job_count = sum(job_counts.values())
        report.errors += [line for line in server.log.read_text().splitlines() if "Unexpected" in line]
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--users", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--jobs", type=float, default=float("inf"), help="stop after this many runs")
    parser.add_argument("--pause", type=float, default=0.5, help="mean seconds between a user's clicks")
    parser.add_argument("--boldtile", help="an installed command; default: this checkout")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        scans = [write_table(directory / f"scan{seed}.tsv", seed, 100, 200) for seed in range(2)]
        cases = list(product(scans, ("episodes", "ccc", "isa", "kmeans"), (1,)))
        boldtile = [args.boldtile] if args.boldtile else BOLDTILE
        report = run_load_test(directory, boldtile, args.users, args.seconds, args.jobs, args.pause, cases)
    median, p95 = np.percentile(report.latencies, [50, 95]) * 1000
    print(
        f"{report.job_count} uploads and runs by {args.users} users: {len(report.errors)} errors", *report.errors[:10]
    )
    print(f"{len(report.latencies)} clicks: median {median:.0f} ms, 95% within {p95:.0f} ms")
    print(f"Cores {np.mean(report.cpu_percent):.0f}% busy")
    segments = np.array_split(np.array(report.megabytes), 5)
    print("Web workers' MB, by fifths of the time:", *(f"{segment.max():.0f}" for segment in segments))


if __name__ == "__main__":
    main()
