import re

from playwright.sync_api import expect

from boldtile.engine.accounts.registry import Accounts
from boldtile.engine.core.model import Note
from boldtile.engine.storage import serialization
from tests.browser.checks import XSS_PAYLOAD, find_serious_violations
from tests.present import factories
from tests.server.conftest import PASSWORD
from tests.support.harness import Server

DISCLAIMER = "Research use, not for decisions about a patient"
FIND_CLIPPED = """() => [...document.querySelectorAll(".slide-words, .deck, .deck-foot")]
  .filter((each) => each.scrollHeight > each.clientHeight + 1 || each.scrollWidth > each.clientWidth + 1)
  .map((each) => each.className)"""
GET_COLOURED_ROWS = "Object.keys(boldtile.brain(document.querySelector('.brain')).colours).map(Number)"


def open_presentation(page, server, query=""):
    page.goto(f"{server.url}/present?kind=run&id=r{query}")
    expect(page.locator(".brain")).to_have_attribute("data-state", "drawn")


def test_from_the_first_open_to_a_finding_in_two_clicks(page, server):
    page.goto(server.url)
    page.get_by_role("link", name="Present").click()
    expect(page.locator(".slide .sentence")).to_contain_text("on both sides are active during")
    page.get_by_role("button", name="Next slide").click()
    expect(page.locator(".slide .sentence")).to_have_text(re.compile(r"\d+ regions.* in step with the"))
    expect(page.locator(".slide-chart")).to_contain_text("Time from onset")
    expect(page.locator(".slide .brain")).to_have_attribute("data-state", "drawn")
    expect(page.locator(".deck-labels span")).to_have_text(["Simulated data, not a person", DISCLAIMER])
    expect(page.locator(".top-bar")).to_be_hidden()
    page.get_by_role("link", name="Close").click()
    expect(page.locator(".top-bar")).to_be_visible()
    expect(page.get_by_role("link", name="Present")).to_be_visible()


def test_regions_are_highlighted_during_playback(page, space):
    scan = factories.make_memory_scan()
    factories.open_standalone(page, factories.store_run(space, scan))
    frontal, visual = (factories.make_three_biclusters(scan).get_rows(k).tolist() for k in (0, 1))
    assert page.evaluate(GET_COLOURED_ROWS) == sorted(frontal + visual)
    for seconds, rows in ((280, frontal), (150, []), (8, [])):
        page.get_by_role("slider").fill(str(seconds))
        assert page.evaluate(GET_COLOURED_ROWS) == rows
    page.get_by_role("button", name="Play").click()
    page.wait_for_function(f"() => `${{{GET_COLOURED_ROWS}}}` === '{','.join(map(str, visual))}'")
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    page.keyboard.press("ArrowRight")
    assert page.evaluate(GET_COLOURED_ROWS) == frontal


def test_the_arrangement_persists_across_a_reload_and_in_the_saved_file(page, server, tmp_path):
    factories.store_run(server.get_space(), factories.make_memory_scan())
    open_presentation(page, server, "&pin=2")
    assert factories.SUBJECT not in page.content()
    page.get_by_role("button", name="Slides").click()
    page.get_by_label("Show: Which brain").uncheck()
    page.get_by_label("Move up: Occipital").click()
    page.get_by_label("Note on: Occipital").fill(f"Eyes open {XSS_PAYLOAD}")
    page.get_by_label("Show subject and file names").check()
    expect(page.locator(".deck-title")).to_contain_text(factories.SUBJECT)
    expect(page.locator(".arranger [role=status]")).to_have_text("Saved")
    assert not find_serious_violations(page)

    open_presentation(page, server)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    download.value.save_as(tmp_path / "slides.html")
    for is_standalone in (False, True):
        if is_standalone:
            page.context.set_offline(True)
            page.goto((tmp_path / "slides.html").as_uri())
        expect(page.locator(".slide .note")).to_have_text(f"Eyes open {XSS_PAYLOAD}")
        expect(page.locator(".brain")).to_have_attribute("data-state", "drawn")
        for title in ("Occipital regions", "Frontal and parietal", "not a finding", "How far"):
            expect(page.locator("h1")).to_contain_text(title)
            page.keyboard.press("ArrowRight")
        expect(page.locator(".deck-controls [role=status]")).to_have_text("4 / 4")


def test_slides_update_when_the_significance_test_finishes(page, server):
    scan, space = factories.make_memory_scan(), server.get_space()
    run = factories.store_run(
        space, scan, factories.make_three_biclusters(scan, [float("nan")] * 3, [float("nan")] * 3)
    )
    space.update_item("run", "r", chance="pending")
    open_presentation(page, server)
    expect(page.locator(".slide .verdict")).to_have_text("Not tested against chance")
    serialization.save_result(
        run.directory / "result.npz", factories.make_result(factories.make_three_biclusters(scan))
    )
    space.update_item("run", "r", chance="done")
    expect(page.locator(".slide .verdict")).to_have_text("Beyond chance")


def test_every_slide_fits_and_escapes_names_in_both_sizes(page, space):
    run = factories.store_run(space, *factories.make_hostile_run(), notes=(Note(XSS_PAYLOAD),))
    page.emulate_media(color_scheme="dark")
    factories.open_standalone(page, run, names=True, notes={"bicluster-1": "Long. " * 66})
    for width, height in ((1920, 1080), (1366, 768)):
        page.set_viewport_size({"width": width, "height": height})
        for key in ("End", "ArrowLeft", "ArrowLeft", "ArrowLeft"):
            page.keyboard.press(key)
            assert not page.evaluate(FIND_CLIPPED) and not page.locator("main img").count()
            expect(page.get_by_text(DISCLAIMER)).to_be_in_viewport()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".sentence")).to_contain_text(f"during the “{XSS_PAYLOAD}” task")
    assert not find_serious_violations(page)


def test_a_shared_link_shows_an_anonymous_user_the_selected_slides_without_names(page, tmp_path):
    with Server(tmp_path, accounts=True, web_workers=1) as server:
        Accounts(server.get_space().workspace).add("head", PASSWORD)
        factories.store_run(server.get_space("head"), factories.make_memory_scan())
        page.request.post(f"{server.url}/login", form={"name": "head", "password": PASSWORD}, max_redirects=0)
        open_presentation(page, server)
        page.get_by_role("button", name="Slides").click()
        page.get_by_label("Show: Which brain").uncheck()
        page.get_by_role("button", name="Share").click()
        page.locator("#present-days").click()
        page.get_by_role("option", name="30 days").click()
        page.get_by_role("dialog").get_by_label("Close").click()
        expect(page.locator("#present-days")).to_be_hidden()
        page.get_by_role("button", name="Share").click()
        expect(page.locator("#present-days")).to_have_value("30 days")
        page.get_by_role("button", name="Make a link").click()
        link = page.locator("#new-link").input_value()
        expect(page.locator("#present-link")).to_contain_text("for 30 days")
        page.goto("about:blank")
        page.context.clear_cookies()
        assert factories.SUBJECT not in page.goto(link).text()
        expect(page.locator("h1")).to_contain_text("Frontal and parietal")
        expect(page.locator(".brain")).to_have_attribute("data-state", "drawn")
        expect(page.locator(".deck-controls [role=status]")).to_have_text("1 / 3")
