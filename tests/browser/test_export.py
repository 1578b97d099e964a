from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from boldtile.components.export.report import render_report
from boldtile.engine.core.model import Note
from tests.browser.checks import XSS_PAYLOAD, find_serious_violations
from tests.present import factories


def open_menu(page, server, query=""):
    page.goto(f"{server.url}/?run=r{query}")
    page.locator(".export-button[data-source='run/r']").click()
    expect(page.get_by_role("heading", name="Documents")).to_be_visible()


def download_file(page, label, directory):
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_label(label).click()
    download.value.save_as(path := directory / download.value.suggested_filename)
    return path


def test_figures_are_saved_as_svg_and_300_dpi_png_and_a_failure_is_reported(page, server, tmp_path):
    factories.store_run(server.get_space(), *factories.make_hostile_run())
    open_menu(page, server, "&b=1")
    assert not find_serious_violations(page)
    for title, size, text in (("Heatmap", (720, 420), "=1+1"), ("#2 in a glass brain", (720, 220), "L")):
        svg = ElementTree.parse(download_file(page, f"{title}, SVG", tmp_path)).getroot()
        assert text in " ".join(svg.itertext()).split()
        assert not svg.findall(".//{*}img") + svg.findall(".//{*}script")
        with Image.open(download_file(page, f"{title}, PNG", tmp_path)) as image:
            assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
            assert image.size == pytest.approx(np.array(size) * 300 / 96, abs=1)
            pixels = np.asarray(image.convert("RGBA")).astype(int)
        assert pixels[..., 3].min() == 255 and (pixels[..., 0] - pixels[..., 2] > 70).mean() > 0.005
    assert download_file(page, "Times of #2", tmp_path).read_text().endswith("15.0\t75.0\tbicluster_2\n")

    server.get_space().delete_items("run", "r")
    page.get_by_label("Biclusters, TSV").click()
    expect(page.get_by_role("dialog").get_by_role("status")).to_contain_text("It may have been deleted")
    page.errors[:] = [problem for problem in page.errors if "404" not in problem]


def test_the_report_opens_offline_with_every_picture_and_fits_a_page(page, space, tmp_path):
    run = factories.store_run(space, *factories.make_hostile_run(), notes=(Note(XSS_PAYLOAD, "warning"),))
    (path := tmp_path / "report.html").write_text(render_report(run.directory))
    page.context.set_offline(True)
    page.goto(path.as_uri())
    expect(page.locator("body")).to_have_attribute("data-state", "drawn")
    assert page.locator(".picture > img").count() == page.locator(".picture").count() == page.locator("img").count() > 8
    expect(page.locator(".remarks")).to_have_text(f"Warning: {XSS_PAYLOAD}")
    assert not find_serious_violations(page)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 1000})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 672
