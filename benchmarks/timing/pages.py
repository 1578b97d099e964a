"""Time each dashboard feature from the user's action to its rendered result. Memory is the server's."""

import shutil
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from benchmarks.timing.commands import COMPARED_ALGORITHMS
from benchmarks.timing.measure import Measurement, measure_action
from boldtile.engine import algorithms
from tests.support.harness import Server, launch_chromium

DRAWN = "#explore[aria-busy=false] .brain[data-state=drawn]"
LISTED = "#explore[aria-busy=false] .rows [aria-selected=true]"
CHARTS = ".charts .js-plotly-plot .main-svg"
Steps = Iterator[tuple[str, Callable[[], object]]]
"""Named actions to time. The generator's code between them is not timed."""


def _wait_for_text(page: Any, selector: str, text: str = "") -> None:
    """Poll on every animation frame, because Playwright's locator waits back off."""
    predicate = "([css, text]) => [...document.querySelectorAll(css)].some((node) => node.textContent.includes(text))"
    page.wait_for_function(predicate, arg=[selector, text])


def _make_step(page: Any, action: Callable[[], object], selector: str, text: str = "") -> Callable[[], object]:
    def run_step() -> None:
        action()
        _wait_for_text(page, selector, text)

    return run_step


def _prepare_click(page: Any, selector: str) -> Callable[[], object]:
    _wait_for_text(page, "body")
    target = page.locator(selector).first.element_handle()
    return lambda: target.evaluate("(target) => target.click()")


def _prepare_upload(page: Any, path: Path, zone: int = 0) -> Callable[[], object]:
    chooser = page.locator(".dropzone input.files").nth(zone).element_handle()
    return lambda: chooser.set_input_files(path)


def _wait_for_jobs(page: Any) -> None:
    page.wait_for_function("() => !document.querySelector('.job')")


def _prepare_download(page: Any, label: str) -> Callable[[], object]:
    click = _prepare_click(page, f'.export-menu button[aria-label*="{label}"]')

    def run_step() -> None:
        with page.expect_download():
            click()

    return run_step


def _iterate_explore_steps(page: Any, url: str, directory: Path) -> Steps:
    yield "First page drawn", _make_step(page, lambda: page.goto(url), DRAWN)
    page.wait_for_timeout(3000)  # simulates reading time, during which the server imports the engine
    for name, title in (("bold.nii.gz", "Drop an image"), ("table.tsv", "Drop a table")):
        heading = f"#explore:has({LISTED.split(' ', 1)[1]}) h1"
        upload = _prepare_upload(page, directory / name)
        yield f"{title}, to its biclusters", _make_step(page, upload, heading, name.split(".")[0])
        yield f"{title}: then its verdicts", lambda: _wait_for_jobs(page)
    yield "Export menu", _make_step(page, _prepare_click(page, ".export-button"), ".export-menu li")
    yield "Export a PNG", _prepare_download(page, ", PNG")
    yield "Export the report", _prepare_download(page, "Report")
    page.keyboard.press("Escape")
    yield "Present", _make_step(page, _prepare_click(page, "a.present"), ".slide .sentence")


def _iterate_import_steps(page: Any, url: str, directory: Path) -> Steps:
    page.goto(f"{url}/scans")
    archive = Path(shutil.make_archive(str(directory), "zip", directory))
    last = max(directory.iterdir()).stem
    yield f"Add the {directory.name} as a zip", _make_step(page, _prepare_upload(page, archive), "main", last)
    _wait_for_jobs(page)


def _prepare_analysis(page: Any, button_selector: str) -> Callable[[], object]:
    click = _prepare_click(page, button_selector)

    def run_step() -> None:
        click()
        _wait_for_text(page, ".job")
        _wait_for_jobs(page)
        _wait_for_text(page, CHARTS)

    return run_step


def _iterate_analysis_steps(page: Any, server: Server, directory: Path) -> Steps:
    space = server.get_space()
    space.workspace.remove_directory(space.root)
    yield from _iterate_import_steps(page, server.url, directory / "scans")
    page.goto(f"{server.url}/compare")
    page.locator("#compare-surrogates").fill("0")
    titles = [algorithms.get_algorithm(name).title for name in COMPARED_ALGORITHMS]
    for chip in page.locator(".mantine-Chip-root").all():
        if chip.locator("input").is_checked() != (chip.inner_text() in titles):
            chip.locator("label").click()
    yield "Compare five algorithms, no surrogates", _prepare_analysis(page, "#compare-start")
    yield "Compare: another tab", _make_step(page, _prepare_click(page, "[role=tab]:nth-child(2)"), CHARTS, "SMSR")

    space.workspace.remove_directory(space.root)
    yield from _iterate_import_steps(page, server.url, directory / "subjects")
    page.goto(f"{server.url}/group")
    page.locator("#group-surrogates").fill("0")
    yield "Group, no surrogates", _prepare_analysis(page, "#group-start")
    page.goto(f"{server.url}/cohort")
    page.get_by_text("My scans").click()
    yield "Cohort", _prepare_analysis(page, "#cohort-start")


def benchmark_pages(directory: Path) -> Iterator[tuple[str, Measurement]]:
    server = Server(directory / "server")
    with launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768}, bypass_csp=True)
        page.set_default_timeout(600_000)
        try:
            yield "Server ready", measure_action(server.start, server.list_processes)
            explore_steps = _iterate_explore_steps(page, server.url, directory)
            for name, step in chain(explore_steps, _iterate_analysis_steps(page, server, directory)):
                yield name, measure_action(step, server.list_processes)
        finally:
            server.kill()
