from playwright.sync_api import expect

from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.tasks import runs
from boldtile.engine.workspace import library
from tests.browser.checks import XSS_PAYLOAD, confirm_deletion, drop_files, find_serious_violations
from tests.input.helpers import format_table, write_mni_scan
from tests.support import samples
from tests.support.harness import Server
from tests.support.inputs import write_table

DATA = samples.make_series(5, 40)


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_misaligned_scan_is_shown_and_needs_confirmation(server, page, tmp_path):
    write_mni_scan(path := tmp_path / "tilted.nii", shift_mm=45)
    page.goto(f"{server.url}/scans")
    expect(page.get_by_text("Add your first scan")).to_be_visible()
    drop_files(page, path)
    expect(page.locator(".scan-question")).to_contain_text("native space")
    expect(page.locator(".slices img")).to_have_count(6)
    assert not library.list_ready_scans(server.get_space())
    assert not find_serious_violations(page)

    get_button(page, "It is in the atlas' space: go on").click()
    expect(page.locator(".scan-facts")).to_contain_text("from the file's header")
    [scan] = library.list_ready_scans(server.get_space())
    assert page.url.endswith(f"/scans?scan={scan.id}")

    page.get_by_label("Low-pass", exact=True).fill("0.4")
    get_button(page, "Apply").click()
    expect(page.locator(".job-panel")).to_contain_text("Nyquist")
    page.get_by_label("Low-pass", exact=True).fill("")
    page.get_by_label("TR", exact=True).fill("3")
    get_button(page, "Apply").click()
    expect(page.locator(".scan-facts")).to_contain_text("3 sfrom your setting")
    expect(page.locator("#scans-check a", has_text="Explore")).to_have_attribute("href", f"/?scan={scan.id}")


def test_the_library_answers_joins_renames_searches_and_deletes(server, page, tmp_path):
    paths = [tmp_path / name for name in ("run1.txt", "run2.txt", "cut.nii")]
    for path in paths:
        path.write_text(format_table(None, DATA))
    page.goto(f"{server.url}/scans")
    expect(page.get_by_text("Add your first scan")).to_be_visible()
    drop_files(page, *paths)
    expect(page.locator(".scan-skipped")).to_contain_text("cut.nii cannot be read")
    get_button(page, "5 regions, 40 volumes").click()
    expect(page.locator(".scan-list .asks")).to_have_count(1)
    page.get_by_label("Tick all listed scans").check()
    get_button(page, "Read like this").click()
    expect(page.locator(".scan-list .asks")).to_have_count(0)
    get_button(page, "Join").click()
    expect(page.locator(".scan-facts")).to_contain_text("802 runs")

    get_button(page, "Rename this scan").click()
    page.get_by_label("Name of the scan").fill(XSS_PAYLOAD)
    page.keyboard.press("Enter")
    expect(page.locator(".scan-head h2")).to_have_text(XSS_PAYLOAD)
    page.get_by_label("Search scans").fill("onerror")
    expect(page.locator(".scan-list strong")).to_have_text([XSS_PAYLOAD])

    page.locator(".scan-settings summary").click()
    (events := tmp_path / "tones.txt").write_text("0 2 1\n8 2 1\n")
    page.locator('[data-store="scans-add-events"] input.files').set_input_files(events)
    expect(page.locator(".scan-question")).to_contain_text("need the TR")

    get_button(page, "Delete this scan").click()
    assert XSS_PAYLOAD in confirm_deletion(page)
    expect(page.locator(".scan-list")).to_have_text("No scan matches.")
    assert sorted(scan.name for scan in server.get_space().list_items("scan")) == ["run1", "run2"]


def test_scans_are_imported_from_a_server_directory(page, tmp_path):
    samples.write_sample("tsv", tmp_path / "lab/study", DATA)
    with Server(tmp_path / "server", data_dirs=tmp_path / "lab") as server:
        page.goto(f"{server.url}/scans")
        for name in ("Browse the server", "lab/", "study/"):
            get_button(page, name).click()
        page.get_by_label("scan.tsv").check()
        get_button(page, "Add 1 ticked").click()
        expect(page.locator(".scan-list")).to_contain_text("5 regions · 40 volumes")
        expect(page.locator(".scan-facts")).to_be_visible()
        assert str(tmp_path) not in page.content()


def test_deletion_skips_filtered_scans_and_lists_deleted_and_retained_items(server, page, tmp_path):
    paths = [write_table(tmp_path / f"{name}.tsv", seed) for seed, name in enumerate(["run1", "run2", "other"])]
    page.goto(f"{server.url}/scans")
    expect(page.get_by_text("Add your first scan")).to_be_visible()
    drop_files(page, *paths)
    for name in ("run1", "run2"):
        page.get_by_label(f"Tick {name}").check()
    get_button(page, "Join").click()
    expect(page.locator(".scan-list li")).to_have_count(4)
    assert page.locator(".scan-list input:checked").count() == 0

    scan_id_by_name = {scan.name: scan.id for scan in server.get_space().list_items("scan")}
    runs.ensure_run(server.get_space(), scan_id_by_name["run2"], RunSettings("ward", surrogates=0))
    page.get_by_label("Tick all listed scans").check()
    page.get_by_label("Search scans").fill("run2")
    expect(page.locator(".scan-actions")).to_contain_text("hides 3 ticked")
    get_button(page, "Delete").click()
    expect(page.locator(".deletion .names li")).to_have_text(["run2"])
    expect(page.locator(".deletion .deleted li")).to_have_text(["1 run"])
    expect(page.locator(".deletion .kept")).to_contain_text("run1 and 1 more")
    assert not find_serious_violations(page)
    get_button(page, "Cancel").click()
    assert len(server.get_space().list_items("scan")) == 4

    get_button(page, "Delete").click()
    confirm_deletion(page)
    assert sorted(scan.name for scan in server.get_space().list_items("scan")) == ["other", "run1", "run1 and 1 more"]
