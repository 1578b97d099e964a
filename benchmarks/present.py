"""Latency of Present and the brain viewer in Chromium, on the example: from a click to the next frame."""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from boldtile.engine.tasks.examples import ensure_example
from tests.support.harness import Server, launch_chromium

CLICK = """(button) => new Promise((done) => {
  const start = performance.now();
  button.click();
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
})"""


def _time_clicks(page: Any, name: str, labels: list[str]) -> None:
    """Print wall time and the page's CPU time, which is more reliable on a loaded machine."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def get_cpu_ms() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    wall_times, cpu_times = [], []
    for label in labels:
        button = page.get_by_role("button", name=label, exact=True).element_handle()
        before = get_cpu_ms()
        wall_times.append(button.evaluate(CLICK))
        cpu_times.append(get_cpu_ms() - before)
    medians = f"median {median(wall_times):.0f} ms (CPU {median(cpu_times):.0f})"
    print(f"{name}: {medians}, at most {max(wall_times):.0f} ({max(cpu_times):.0f})")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server, launch_chromium() as browser:
        run = ensure_example(server.get_space())
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(f"{server.url}/present?kind=run&id={run}")
        page.wait_for_selector(".brain[data-state=drawn]", timeout=120_000)
        _time_clicks(page, "Turn a slide", ["Next slide"] * 6 + ["Previous slide"] * 5)
        for view in ("Glass", "Slices", "3D"):
            _time_clicks(page, f"{view}, first opened", [view])
        _time_clicks(page, "Change the view", ["Surface", "Glass", "Slices", "3D"] * 3)


if __name__ == "__main__":
    main()
