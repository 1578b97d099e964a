"""Latency of the Explore page in Chromium: `python -m benchmarks.explore`; `--help` lists the options.

Each wall time runs from the user's action to the frame after the last view is redrawn. The CPU times depend less
on the machine's load.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from numpy.typing import NDArray

from boldtile.engine.analyses.common.pipeline import RunSettings, run_search
from boldtile.engine.core.biclusters import compute_offsets
from boldtile.engine.core.model import Atlas, Biclusters, Event, Kind, Region, Result, Scan
from boldtile.engine.evaluation.selection import METRICS
from boldtile.engine.io.atlases.registry import load_default_atlas
from boldtile.engine.storage import atomic_files, serialization
from boldtile.engine.workspace.store import UserWorkspace, generate_id
from tests.support.harness import Server, launch_chromium
from tests.support.inputs import SHARED, load_study_scan, simulate_ar1

# Resolves with the time at which the page has rendered the state in its URL and `ready` returns true.
IDLE_SCRIPT = """window.settled = (ready = () => true) => new Promise((done) => {
  const watcher = new MutationObserver(look);
  function look() {
    if (!document.querySelector("#explore[aria-busy=false] .brain[data-state]") || !ready()) return;
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now())));
  }
  watcher.observe(document, { subtree: true, attributeFilter: ["aria-busy", "aria-selected", "data-state"] });
  look();
});"""
HAS_BRAIN = "() => document.querySelector('.brain[data-state=drawn]')"


def store_scan(space: UserWorkspace, scan: Scan) -> str:
    id = generate_id()
    with space.create_item("scan", id, scan.name) as directory:
        serialization.save_scan(directory / "scan.npz", scan)
    return id


def save_run(directory: Path, scan: Scan, result: Result, settings: RunSettings) -> None:
    """Write the files of a run whose `result` no search produced."""
    serialization.save_scan(directory / "scan.npz", scan)
    serialization.save_result(directory / "result.npz", result)
    atomic_files.write_record(directory, "run", settings.resolve_defaults())


def store_run(space: UserWorkspace, scan: Scan, result: Result, **meta: Any) -> str:
    """Store a run with a synthetic `result` on a new library scan."""
    id, parents = generate_id(), [("scan", store_scan(space, scan))]
    defaults = {"algorithm": result.algorithm, "n_kept": len(result.biclusters), "chance": "done", "estimate": 1}
    with space.create_item("run", id, scan.name, parents, defaults | meta) as directory:
        save_run(directory, scan, result, RunSettings(result.algorithm))
    return id


def _make_fine_atlas(n_regions: int) -> Atlas:
    """Split the default atlas' regions into `n_regions` slabs."""
    coarse = load_default_atlas()
    assert coarse.volume is not None
    volume, regions = np.zeros_like(coarse.volume), list[Region]()
    for region, indices in zip(coarse.regions, np.array_split(range(n_regions), len(coarse.regions)), strict=True):
        slabs = np.array_split(np.flatnonzero(coarse.volume == region.id), len(indices))
        for i, voxels in zip(indices.tolist(), slabs, strict=True):
            volume.flat[voxels] = i + 1
            regions.append(replace(region, name=f"{region.name}_{i}", id=i + 1))
    return replace(coarse, name="Fine", regions=tuple(regions), volume=volume)


def make_large_run(count: int, n_regions: int = 400, n_volumes: int = 1200) -> tuple[Scan, Result]:
    """Generate `count` biclusters of 3 to 40 scattered regions and 5 to 150 consecutive volumes, with random scores."""
    rng, atlas = np.random.default_rng(0), _make_fine_atlas(n_regions)
    events = tuple(Event(onset, 20, "AB"[onset // 60 % 2]) for onset in range(0, int(0.72 * n_volumes), 60))
    motion, data = rng.gamma(2, 0.05, n_volumes), simulate_ar1(n_regions, n_volumes)
    scan = Scan.from_array(data, "Large", regions=atlas.regions, atlas=atlas, tr=0.72, events=events, motion=motion)
    heights, lengths = rng.integers(3, 41, count), rng.integers(5, 151, count)

    def draw_progressions(sizes: NDArray, strides: NDArray, limit: int) -> tuple[NDArray, NDArray]:
        offsets, starts = compute_offsets(sizes), rng.integers(0, limit - (sizes - 1) * strides)
        within = np.arange(offsets[-1]) - np.repeat(offsets[:-1], sizes)
        return offsets, np.repeat(starts, sizes) + within * np.repeat(strides, sizes)

    rows = draw_progressions(heights, rng.integers(1, n_regions // 40, count), n_regions)
    columns = draw_progressions(lengths, np.ones(count, int), n_volumes)
    fields = {name: rng.random(count) for name in (*METRICS, "score_transient", "score_coupled")}
    null = {name: rng.random(99).tolist() for name in ("transient", "coupled")}
    return scan, Result("ccc", {}, 0, Biclusters(*rows, *columns, fields=fields), count, n_surrogates=99, null=null)


class Timing(NamedTuple):
    """In milliseconds: wall time, and CPU time of the page's main thread and of the web server."""

    wall: float
    page: float
    server: float


def _get_server_cpu_seconds() -> float:
    """Sum the web workers' CPU time. Jobs are excluded, because they continue after the result is shown."""
    masters = [process for process in psutil.Process().children() if "serve" in process.cmdline()]
    return sum(sum(worker.cpu_times()[:2]) for master in masters for worker in master.children())


def _measure(page: Any, action: Callable[[], float]) -> Timing:
    session, before = page.context.new_cdp_session(page), _get_server_cpu_seconds()
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    elapsed = action()
    metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    return Timing(elapsed, 1000 * metrics["TaskDuration"], 1000 * (_get_server_cpu_seconds() - before))


def time_action(page: Any, action: str, ready: str = "") -> Timing:
    """Time the script `action` until the page is idle."""
    script = f"async () => {{ const start = performance.now(); {action}; return await settled({ready}) - start; }}"
    return _measure(page, lambda: page.evaluate(script))


def _make_click_script(selector: str) -> str:
    return f"document.querySelector('#explore {selector}').click()"


def _make_query_script(changes: str) -> str:
    return f"boldtile.explore.address.change({changes})"


def _print_timings(label: str, times: list[Timing], target: float | None = None) -> None:
    wall, page, server = np.median(times, axis=0)
    outcome = "" if target is None else f"  target {target:g}: {'holds' if wall < target else 'MISSES'}"
    cpu = f"CPU: page {page:4.0f}, server {server:4.0f}"
    print(f"{label:<42} median {wall:5.0f} ms, worst {max(times).wall:5.0f} ({cpu}){outcome}", flush=True)


def _time_page_load(page: Any, url: str) -> Timing:
    def load() -> float:
        page.goto(url)
        return page.evaluate(f"settled({HAS_BRAIN})")

    return _measure(page, load)


def benchmark_browsing(page: Any, server: Server, count: int) -> None:
    scan, result = make_large_run(count)
    first, *others = [store_run(server.get_space(), scan, result) for _ in range(4)]
    url = f"{server.url}/?run={first}"
    _print_timings("First load ever, with nothing cached", [_time_page_load(page, url)])
    _print_timings("Open a stored run: load the page", [_time_page_load(page, url) for _ in range(5)], 1500)
    opening = [time_action(page, f"boldtile.explore.address.open({{run: '{id}'}})", HAS_BRAIN) for id in others]
    _print_timings("Open a stored run: from the history", opening, 1500)

    def select(rows: range) -> list[Timing]:
        return [time_action(page, _make_click_script(f".rows tbody tr:nth-child({row})")) for row in rows]

    _print_timings("Select: table, heatmap, courses, brain", select(range(2, 32)), 100)
    sort_scripts = [_make_click_script(f"[data-sort={key}]") for key in ("rows", "start", "metric", "rank") * 2]
    _print_timings("Sort", [time_action(page, script) for script in sort_scripts], 300)
    filters = ["{min_rows: 10}", "{max_time: 60}", "{low: 0.3}", "{verdict: 1}", "{region: 200}", "{moment: 600}"]
    _print_timings("Filter or look up", [time_action(page, _make_query_script(change)) for change in filters], 300)
    time_action(page, _make_click_script(".filter-menu .text-button"))
    overlap_scripts = [_make_query_script(f"{{overlap: {x}}}") for x in (0.5, 0.25, 0.1, 0, "null")]
    _print_timings("Filter by overlap", [time_action(page, script) for script in overlap_scripts], 300)
    for view in ("timeline", "regions", "graph", "chance"):
        time_action(page, _make_query_script(f"{{view: '{view}'}}"))
        _print_timings(f"Select, with the {view} view", select(range(2, 17)), 100)
    time_action(page, _make_query_script("{view: null, gather: 1}"))
    _print_timings("Select, with rows gathered", select(range(2, 17)), 100)


def benchmark_states(page: Any, server: Server, n_regions: int) -> None:
    """Time selections in a default run of `n_regions` x 1200 volumes with six planted states."""
    scan = make_large_run(1, n_regions)[0]
    rng, labels = np.random.default_rng(0), np.arange(scan.n_volumes) // 100 % 6
    for state in range(6):
        scan.data[rng.random(n_regions) < 0.2] += scan.data.std() * (labels == state) * rng.standard_normal(len(labels))
    result = run_search(scan, RunSettings(values={"n_states": 6}))
    url = f"{server.url}/?run={store_run(server.get_space(), scan, result)}"
    _print_timings(f"{n_regions} regions: open a run with states", [_time_page_load(page, url)])

    def select(kind: Kind) -> list[Timing]:
        indices = np.flatnonzero(result.biclusters.kinds == kind)[::-1]
        assert len(indices) > 1, f"each selection must differ from the last, and {kind!r} has {len(indices)} biclusters"
        return [time_action(page, _make_query_script(f"{{b: {k}}}")) for k in np.resize(indices, 18)]

    _print_timings("Select a state", select(Kind.STATE), 100)
    _print_timings("Select an activation", select(Kind.ACTIVATION), 100)
    tab_scripts = [_make_query_script(f"{{view: {view}}}") for view in ("null", "'states'") * 4]
    _print_timings("Switch between Heatmap and States", [time_action(page, script) for script in tab_scripts], 100)
    _print_timings("Select a state, with the states view", select(Kind.STATE), 100)


def benchmark_runs(page: Any, server: Server) -> None:
    """Time from Run to result, on a new library scan each time so that no stored run is reused."""
    real = (SHARED / "data/study").is_dir()
    data = load_study_scan("sub1") if real else simulate_ar1(463, 94)
    page.goto(f"{server.url}/?scan={store_scan(server.get_space(), Scan.from_array(data))}")
    for algorithm in ("Episodes", "CCC"):
        page.locator("#explore-algorithm").click()
        page.get_by_role("option", name=algorithm).click()
        times = []
        for _ in range(6):
            scan_id = store_scan(server.get_space(), Scan.from_array(data))
            time_action(page, f"boldtile.explore.address.open({{scan: '{scan_id}'}})")
            page.wait_for_timeout(500)
            ready = "() => document.querySelector('.rows [aria-selected=true]')"
            times.append(time_action(page, _make_click_script("#explore-run"), ready))
            page.locator("#explore-job-view .job").wait_for(state="detached")
        _print_timings(f"Run to result: {algorithm} on {'sub1' if real else 'noise of its size'}", times[1:], 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--biclusters", type=int, default=100_000, help="0 leaves out the browsing")
    parser.add_argument("--no-run", action="store_true", help="leave out the time from Run to result")
    parser.add_argument("--state-regions", type=int, nargs="*", default=[500, 1000], help="sizes of runs with states")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server, launch_chromium() as browser:
        page, errors = browser.new_page(viewport={"width": 1366, "height": 768}), list[str]()
        page.set_default_timeout(300_000)
        page.add_init_script(IDLE_SCRIPT)
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: errors.append(str(error)))
        if options.biclusters:
            benchmark_browsing(page, server, options.biclusters)
        for n_regions in options.state_regions:
            benchmark_states(page, server, n_regions)
        if not options.no_run:
            benchmark_runs(page, server)
        print(f"Console errors: {errors or 'none'}")


if __name__ == "__main__":
    main()
