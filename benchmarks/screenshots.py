"""Regenerate the docs' screenshots, using only the simulated examples."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tests.support.harness import BOLDTILE, ROOT, Server, launch_chromium

OUTPUT_DIRECTORY = ROOT / "docs/images"


def _save_screenshot(page: Any, name: str, ready: str) -> None:
    page.wait_for_selector(ready)
    page.wait_for_selector(".job", state="detached")
    page.mouse.move(0, 0)
    page.wait_for_timeout(2500)
    page.screenshot(path=OUTPUT_DIRECTORY / f"{name}.png")


def main() -> None:
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    subprocess.run([*BOLDTILE, "prepare"], check=True)
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server, launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(600_000)
        page.goto(server.url)
        _save_screenshot(page, "explore", ".brain[data-state=drawn]")
        page.get_by_role("link", name="Present").click()
        page.get_by_role("button", name="Next slide").click()
        _save_screenshot(page, "present", ".slide .brain[data-state=drawn]")
        page.emulate_media(color_scheme="dark")
        page.goto(f"{server.url}/cohort")
        page.locator(".charts .empty button").first.click()
        _save_screenshot(page, "cohort", ".charts .main-svg")


if __name__ == "__main__":
    main()
