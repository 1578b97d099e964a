import pytest
from playwright.sync_api import expect

from boldtile.engine.storage import serialization
from boldtile.engine.workspace import library
from tests.browser.checks import drop_files
from tests.support.harness import Server, wait_until
from tests.support.inputs import make_planted_series, write_table

CHUNK_BYTES = 8 * 2**20


@pytest.fixture(scope="module")
def limited_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("strict"), upload_gb=0.02) as instance:
        yield instance


def wait_for_newest_scan(space, count):
    scans = wait_until(lambda: len(ready := library.list_ready_scans(space)) == count and ready)
    return serialization.load_scan(scans[0].directory / "scan.npz").data


def test_empty_or_oversized_file_reports_the_cause_and_an_alternative(page, limited_server, tmp_path):
    page.goto(f"{limited_server.url}/scans")
    for size, expected_message in (
        (0, "is empty"),
        (20_000_001, "limit of 0.02 GB. Turn it into a table with `boldtile extract`"),
    ):
        (tmp_path / "scan.nii").write_bytes(bytes(size))
        drop_files(page, tmp_path / "scan.nii")
        expect(page.locator(".dropzone .message").first).to_contain_text(expected_message)
    page.errors.clear()  # the browser logs each 400 response


def test_repeated_upload_reads_the_current_file_content(page, server, tmp_path):
    space, path = server.get_space(), write_table(tmp_path / "scan.tsv")
    page.goto(f"{server.url}/scans")
    drop_files(page, path)
    wait_for_newest_scan(space, 1)
    space.delete_items("scan", library.list_ready_scans(space)[0].id)
    drop_files(page, path)
    assert (wait_for_newest_scan(space, 1) == make_planted_series(0)).all()
    drop_files(page, write_table(path, seed=1))
    assert (wait_for_newest_scan(space, 2) == make_planted_series(1)).all()
    page.errors.clear()  # the page may have requested the scan that the test deleted


def test_an_upload_resumes_after_a_reload(page, server, tmp_path):
    path, offsets = write_table(tmp_path / "long.tsv", regions=200, volumes=6000), []
    page.on("request", lambda sent: offsets.append(int(sent.url.rsplit("/", 1)[1])) if sent.method == "PUT" else None)
    page.goto(f"{server.url}/scans")
    page.route(f"**/0/{CHUNK_BYTES}", lambda route: route.abort())
    drop_files(page, path)
    expect(page.locator(".dropzone .message").first).to_contain_text("Connection lost")
    page.reload()
    page.unroute(f"**/0/{CHUNK_BYTES}")
    page.errors.clear()
    drop_files(page, path)
    assert (wait_for_newest_scan(server.get_space(), 1) == make_planted_series(0, 200, 6000)).all()
    page.wait_for_timeout(1)  # dispatches the pending request events
    assert offsets.count(0) == 1 and offsets[-1] == CHUNK_BYTES


def test_from_scans_to_every_other_page_without_an_error(page, server, tmp_path):
    page.goto(f"{server.url}/scans")
    drop_files(page, *(write_table(tmp_path / f"sub-{seed}.tsv", seed) for seed in range(12)))
    expect(page.locator("#scans-check")).to_contain_text("sub-")
    for name in ("Compare", "Group", "Cohort"):
        page.get_by_role("link", name=name).click()
        expect(page.locator(f"#{name.lower()}-start")).to_be_visible()
    expect(page.get_by_text("Drop a cohort here")).to_be_visible()  # whatever the library holds
