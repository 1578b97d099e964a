"""Checks that every page must pass."""

from axe_playwright_python.sync_playwright import Axe

XSS_PAYLOAD = "<img src=x onerror=alert(1)>"


def find_serious_violations(page, selector=None):
    violations = Axe().run(page, selector).response["violations"]
    return [
        (violation["id"], [node["html"][:160] for node in violation["nodes"][:3]])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]


def drop_files(page, *paths):
    """Choose files in the page's first drop zone."""
    page.locator(".dropzone input.files").first.set_input_files([str(path) for path in paths])


def confirm_deletion(page):
    """Confirm the deletion dialog once its summary has loaded, and return its text."""
    dialog = page.get_by_role("dialog", name="Confirm deletion")
    dialog.locator(".names").wait_for()
    summary = dialog.inner_text()
    dialog.get_by_role("button", name="Delete").click()
    dialog.wait_for(state="detached")
    return summary


def select_chips(page, *titles):
    """Leave exactly the chips with these titles selected."""
    chips = page.locator(".mantine-Chip-root")
    chips.first.wait_for()
    for chip in chips.all():
        if chip.locator("input").is_checked() != (chip.inner_text() in titles):
            chip.locator("label").click()
