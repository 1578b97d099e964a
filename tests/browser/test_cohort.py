import re
import shutil

import pytest
from playwright.sync_api import expect

from boldtile.engine.core.model import Region, Scan
from boldtile.engine.storage import serialization
from tests.browser.checks import XSS_PAYLOAD, confirm_deletion, drop_files, find_serious_violations
from tests.cohort.files import REGIONS, simulate_subjects, write_participants, write_series


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def select_option(page, field, option):
    page.locator(f"#cohort-{field}").click()
    page.get_by_role("option", name=option, exact=True).click()


def test_the_example_from_its_verdict_to_a_cluster_and_a_scan(page, server):
    page.goto(f"{server.url}/cohort")
    page.get_by_role("button", name="Example with subtypes").click()
    expect(page.locator("#cohort-verdict")).to_contain_text("Simulated example. Evidence of 3 subtypes")
    expect(page.locator("#cohort-confounds")).to_contain_text("Motion")
    assert not find_serious_violations(page)

    open_tab(page, "Heatmaps")
    image = page.locator("#cohort-charts .wide .im image").first
    initial_source = image.evaluate("image => image.href.baseVal")
    box = page.locator("#cohort-charts .wide .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 90)
    page.mouse.down()
    page.mouse.move(box["x"] + 120, box["y"] + 90, steps=3)
    page.mouse.up()
    page.wait_for_function("old => document.querySelector('.wide .im image').href.baseVal !== old", arg=initial_source)

    open_tab(page, "Clusters")
    expect(page.locator("#cohort-brain")).to_have_attribute("data-state", "drawn")
    page.get_by_role("radio", name="2", exact=True).click()
    expect(page.get_by_role("heading", name="Cluster 2 in each subject")).to_be_visible()
    assert not find_serious_violations(page)

    open_tab(page, "Subjects")
    page.get_by_text("sub-003").click()
    expect(page).to_have_url(re.compile(r"/\?(scan|run)="))
    assert [scan.name for scan in server.get_space().list_items("scan") if scan.meta.get("simulated")] == [
        "Simulated sub-003"
    ]


@pytest.fixture
def cohort_zip(tmp_path):
    series, truth = simulate_subjects()
    series["sub-002"][:3] = 0
    directory = write_series(tmp_path / "study", series, [XSS_PAYLOAD, *REGIONS[1:]])
    write_participants(directory / "participants.tsv", series, truth)
    return shutil.make_archive(directory, "zip", directory)


def test_a_dropped_cohort_is_analysed_assigned_to_and_deleted(page, server, cohort_zip, tmp_path):
    page.goto(f"{server.url}/cohort")
    drop_files(page, cohort_zip)
    expect(page.locator("#cohort-controls")).to_have_value("group=control")
    select_option(page, "score", "outcome")
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator("#cohort-verdict")).to_contain_text("Evidence of 3 subtypes among 35 subjects")

    open_tab(page, "Subjects")
    expect(page.locator("#cohort-excluded")).to_contain_text(f"3 regions flat or missing ({XSS_PAYLOAD}")
    new = write_series(tmp_path / "new", simulate_subjects(2, 0, seed=6)[0], [XSS_PAYLOAD, *REGIONS[1:]])
    page.locator(".cohort-assign input.files").set_input_files(sorted(new.iterdir()))
    expect(page.locator("#cohort-assigned")).to_contain_text("sub-002")
    open_tab(page, "Subtypes")
    expect(page.locator("#cohort-confounds")).to_be_visible()
    open_tab(page, "Subjects")
    expect(page.locator("#cohort-assigned")).to_contain_text("sub-002")
    page.reload()
    open_tab(page, "Subjects")
    with page.expect_download() as download:
        page.get_by_text("Download as TSV").click()
    lines = download.value.path().read_text().splitlines()
    assert [line.split("\t")[:2] for line in lines[1:]] == [["sub-001", "3"], ["sub-002", "2"]]

    page.get_by_role("button", name="Delete these files").click()
    summary = confirm_deletion(page)
    assert all(text in summary for text in ("1 cohort analysis", "1 subtype assignment", "participants.tsv"))
    expect(page.get_by_text("Are there subtypes among your patients?")).to_be_visible()
    assert not [item for kind in ("cohort", "cohort-files", "upload") for item in server.get_space().list_items(kind)]


def test_stored_files_are_analysed_with_their_table_after_a_reload(page, server, cohort_zip):
    page.goto(f"{server.url}/cohort")
    drop_files(page, cohort_zip)
    expect(page.locator("#cohort-controls")).to_have_value("group=control")
    page.reload()
    select_option(page, "files", "study")
    expect(page.locator("#cohort-participants")).to_have_value("participants.tsv")
    expect(page.locator("#cohort-controls")).to_have_value("group=control")
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator("#cohort-verdict")).to_contain_text("among 35 subjects")
    expect(page.locator("#cohort-verdict")).to_contain_text("Participants are from participants.tsv")
    expect(page.locator("#cohort-confounds")).to_contain_text("Site")

    page.get_by_label("Use no table").click()
    expect(page.locator("#cohort-controls")).to_have_value("")
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator("#cohort-verdict")).to_contain_text("47 subjects")
    expect(page.locator("#cohort-verdict")).not_to_contain_text("Participants are from")


def test_a_library_cohort_without_subtypes_links_to_its_scans(page, server):
    for id, x in simulate_subjects(14, 0, subtypes=1)[0].items():
        with server.get_space().create_item("scan", id, id) as directory:
            serialization.save_scan(directory / "scan.npz", Scan.from_array(x, id, regions=tuple(map(Region, REGIONS))))
    page.goto(f"{server.url}/cohort")
    page.get_by_text("My scans").click()
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator("#cohort-verdict")).to_contain_text("No evidence of subtypes: the 14 subjects")
    page.locator("#cohort-charts .scatterlayer .point").first.click(force=True)
    expect(page).to_have_url(re.compile(r"/\?scan=sub-001"))
