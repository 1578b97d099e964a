import re

from playwright.sync_api import expect

from boldtile.engine.core.model import Scan
from boldtile.engine.storage import serialization
from tests.browser.checks import XSS_PAYLOAD, find_serious_violations, select_chips
from tests.support.inputs import make_planted_series


def test_compare_cancel_and_click_through_to_a_bicluster(page, server):
    space = server.get_space()
    for seed in range(2):
        with space.create_item("scan", f"s{seed}", XSS_PAYLOAD) as directory:
            serialization.save_scan(directory / "scan.npz", Scan.from_array(make_planted_series(seed), XSS_PAYLOAD))
    page.goto(f"{server.url}/compare")
    expect(page.get_by_text("Which algorithm suits your data?")).to_be_visible()
    verdict, start = page.locator("#compare-verdict"), page.locator("#compare-start")

    page.locator("#compare-surrogates").fill("9999")
    start.click()
    expect(verdict).to_contain_text("runs are in")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#compare-job-view")).to_contain_text("Cancelled")

    select_chips(page, "Episodes", "CCC")
    page.locator("#compare-surrogates").fill("99")
    start.click()
    expect(verdict).to_contain_text("Episodes suits this data best")
    expect(page.locator(".charts .js-plotly-plot")).to_have_count(4)
    assert not find_serious_violations(page)

    page.get_by_role("tab", name="The study's view").click()
    top = page.get_by_role("group", name="The top 50")
    point = top.locator(".scatterlayer .trace:has(.point)").first.locator(".point").last
    point.scroll_into_view_if_needed()
    assert not find_serious_violations(page)
    point.hover(force=True)
    expect(top.locator(".hovertext")).to_contain_text("onerror")
    point.click(force=True)
    page.wait_for_url(re.compile(r"\?run=\w+&b=\d+"))
    run, k = re.search(r"run=(\w+)&b=(\d+)", page.url).groups()
    assert space.get_owned_item("run", run).meta["algorithm"] == "ccc"
    expect(page.locator("#explore .details")).to_contain_text(f"#{int(k) + 1:,}")
