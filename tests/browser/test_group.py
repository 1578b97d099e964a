import re

from playwright.sync_api import expect

from boldtile.engine.storage import serialization
from tests.browser.checks import XSS_PAYLOAD, drop_files, find_serious_violations
from tests.group import factories


def test_from_scans_and_a_table_to_a_subjects_bicluster(page, server, tmp_path):
    space = server.get_space()
    for scan in factories.simulate_scans(5, 5):
        with space.create_item("scan", scan.name, f"{scan.name} {XSS_PAYLOAD}") as directory:
            serialization.save_scan(directory / "scan.npz", scan)
    lines = [f"sub-{k:02};{XSS_PAYLOAD if k <= 5 else 'control'};{k},5" for k in range(1, 11)]
    (tmp_path / "people.csv").write_text("\n".join(["Subject;Group;Age", *lines]))
    (tmp_path / "empty.csv").write_text("Subject;Group\n")
    page.goto(f"{server.url}/group")
    expect(page.get_by_text("What do your scans share?")).to_be_visible()

    drop_files(page, tmp_path / "empty.csv")
    expect(page.get_by_text("empty.csv has a header but no subjects")).to_be_visible()
    drop_files(page, tmp_path / "people.csv")
    expect(page.locator("#group-predict")).to_have_value("Group")
    page.get_by_role("button", name="Find modules").click()
    verdict = page.locator("#group-verdict")
    expect(verdict).to_contain_text("1 module recurs beyond chance: 10 regions, in 5 of 10 scans")
    expect(page.get_by_role("radio", name="Module 1")).to_contain_text("Recurs beyond chance")
    expect(page.locator("#group-grid a")).to_have_count(5)
    assert not find_serious_violations(page)

    page.get_by_role("tab", name="Statistics").click()
    expect(verdict).to_contain_text(f"in “{XSS_PAYLOAD}” than in “control”")
    expect(page.locator("#group-closest-0 .point")).to_have_count(10)
    page.get_by_role("tab", name="Classification").click()
    expect(page.locator("#group-roc .legend")).to_contain_text("Motion alone")
    assert not find_serious_violations(page)

    page.get_by_role("tab", name="Modules").click()
    bar = page.locator("#group-raster .bars .point path").first
    bar.hover(force=True)
    expect(page.locator("#group-raster .hovertext")).to_contain_text("onerror")
    bar.click(force=True)
    page.wait_for_url(re.compile(r"\?run=\w+&b=\d+"))
    run, k = re.search(r"run=(\w+)&b=(\d+)", page.url).groups()
    assert set(
        serialization.load_run(space.get_owned_item("run", run).directory)[1].biclusters.get_rows(int(k))
    ) >= set(factories.CORE[1:-1])


def test_the_example_is_labelled_and_has_its_two_modules(page, server):
    page.goto(f"{server.url}/group")
    page.locator("#group-surrogates").fill("0")
    page.get_by_role("button", name="Try the simulated example").click()
    expect(page.locator("#group-verdict")).to_contain_text("Simulated example")
    expect(page.get_by_role("radio", name="Module 1")).to_contain_text("during memory")
    expect(page.locator("#group-raster .legend")).to_contain_text("memory")
    page.get_by_role("radio", name="Module 2").click()
    expect(page.locator("#group-core")).to_contain_text("Hippocampus")

    page.locator("#group-grid a").first.click()
    page.wait_for_url(re.compile(r"\?run=\w+&b=\d+"))
    page.go_back()
    expect(page.get_by_role("heading", name="When each scan shows module 2")).to_be_visible()
    assert len(server.get_space().list_items("job")) == 1
    page.get_by_role("link", name="Present").click()
    expect(page.get_by_text("What do these scans share?").first).to_be_visible()
    expect(page.get_by_text("Simulated data").first).to_be_visible()
