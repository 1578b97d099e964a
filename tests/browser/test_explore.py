import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import nibabel
import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.explore import store_run, store_scan
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.model import Biclusters, Event, Note, Result, Scan
from boldtile.engine.io.atlases.registry import load_default_atlas
from boldtile.engine.jobs import queue
from boldtile.engine.storage import serialization
from boldtile.engine.tasks import runs
from tests.browser.checks import XSS_PAYLOAD, confirm_deletion, drop_files, find_serious_violations
from tests.browser.conftest import TIMEOUT_MS
from tests.explore.factories import MEMBERS, get_member_rows, make_small_result, make_small_scan, make_state_run
from tests.support.harness import wait_until

# Returns the points of the brain canvas that lie well inside a coloured patch. The brain itself is grey.
FIND_COLOURED_POINTS = """(canvas) => {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const vivid = (x, y) => {
    const [r, g, b, a] = data.subarray(4 * (y * width + x));
    return a > 200 && Math.max(r, g, b) - Math.min(r, g, b) > 70;
  };
  const points = [];
  for (let y = 4; y < height * 0.82; y += 3)
    for (let x = 4; x < width - 4; x += 3)
      if ([-2, 0, 2].every((d) => vivid(x + d, y + d) && vivid(x + d, y - d))) points.push({ x, y });
  return points;
}"""


def get_query(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).query))


def wait_until_idle(page):
    page.locator("#explore[aria-busy=false]").wait_for()


def open_run(page, server, run, query=""):
    page.goto(f"{server.url}/?run={run}{query}")
    wait_until_idle(page)


def get_row_headers(page):
    return page.locator(".rows tbody th")


def get_selection_title(page):
    return page.locator(".details h2")


def select_algorithm(page, algorithm):
    page.locator("#explore-algorithm").click()
    page.get_by_role("listbox", name="Algorithm").get_by_role("option", name=algorithm, exact=True).click()


def enter_settings(page, **fields):
    page.locator("#explore-settings").click()
    for label, value in fields.items():
        page.get_by_role("textbox", name=label.replace("_", " "), exact=True).fill(str(value))
    page.locator("#explore-settings").click()


def find_coloured_points(page):
    """Return the coloured points of the brain, by side of the canvas."""
    page.locator(".brain[data-state=drawn]").wait_for()
    wait_until_idle(page)
    canvas = page.locator(".brain canvas")
    middle, points = canvas.bounding_box()["width"] / 2, canvas.evaluate(FIND_COLOURED_POINTS)
    return {"left": [p for p in points if p["x"] < middle], "right": [p for p in points if p["x"] >= middle]}


def locate_point(page, selector, seconds, row=None):
    """Return the page coordinates of a time and a heatmap row or timeline lane."""
    return page.locator(selector).evaluate(
        """(plot, [seconds, row]) => {
          const [frame, corner] = [boldtile.explore.plot.frame(plot), plot.getBoundingClientRect()];
          const { order } = plot.layout.meta;
          const y = row === null ? frame.top + 3 : frame.y(order ? order.indexOf(row) + 0.5 : row);
          return [corner.left + frame.x(seconds), corner.top + y];
        }""",
        [seconds, row],
    )


def write_left_signal_image(path):
    """Write noise in LAS order, with a shared signal in three left-hemisphere regions from volume 20 to 40."""
    atlas, rng = load_default_atlas(), np.random.default_rng(0)
    stride = round(4 / abs(atlas.affine[0, 0]))
    labels = nibabel.Nifti1Image(atlas.volume, atlas.affine).slicer[::stride, ::stride, ::stride]
    labels = nibabel.as_closest_canonical(labels).slicer[::-1]
    series, wave = rng.standard_normal((atlas.volume.max() + 1, 60)), rng.choice([-3, 3], 20)
    volume = np.asarray(labels.dataobj)
    for region in atlas.regions:
        if region.name in MEMBERS[0]:
            assert nibabel.affines.apply_affine(labels.affine, np.argwhere(volume == region.id))[:, 0].mean() < -20
            series[region.id, 20:40] = wave
    image = nibabel.Nifti1Image(((1000 + 20 * series[volume]) * (volume > 0)[..., None]).astype("i2"), labels.affine)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = 2
    image.to_filename(path)
    return path


@pytest.fixture(scope="module")
def context(browser):
    """Share one context across these tests, so that the scripts are fetched and compiled once."""
    with browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce") as shared_context:
        shared_context.set_default_timeout(TIMEOUT_MS)
        shared_context.new_page()  # keeps the window open between tests
        yield shared_context


@pytest.fixture
def page(page):
    yield page
    page.close()


@pytest.fixture
def small_run(server):
    scan = make_small_scan()
    return store_run(server.get_space(), scan, make_small_result(scan))


def test_first_open_shows_a_labelled_example_with_findings(page, server):
    page.goto(server.url)
    expect(page.locator(".head .summary")).to_contain_text("3 episodes go beyond steady connectivity")
    expect(page.locator(".example-label")).to_be_visible()
    expect(page.locator(".ruling")).to_have_text("Follows the task, beyond chance")
    assert all(find_coloured_points(page).values())
    assert page.evaluate("document.documentElement.scrollHeight") <= 768

    page.get_by_role("slider", name="Noise in the example").press("End")
    expect(page.locator("h1")).to_have_text("Simulated example, noise 3")


def test_from_a_dropped_image_to_the_correct_side_of_the_brain_and_an_exported_figure(
    page, server, small_run, tmp_path
):
    open_run(page, server, small_run)
    select_algorithm(page, "CCC")
    enter_settings(page, Surrogates=0)
    drop_files(page, write_left_signal_image(tmp_path / "left_space-MNI_bold.nii"))
    expect(page.locator("h1")).to_contain_text("left")
    expect(page.locator(".settings-shown")).to_contain_text("CCC")
    get_row_headers(page).first.click()
    expect(page.locator(".members button")).to_have_count(3)
    assert set(page.locator(".members button").all_inner_texts()) == set(MEMBERS[0])
    sides = find_coloured_points(page)
    assert sides["left"] and not sides["right"]
    expect(page.locator(".verdict.finding")).to_have_count(0)
    expect(page.locator(".modebar-btn")).to_have_count(0)
    before = get_query(page)
    page.get_by_role("link", name="Explore").click()

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name=re.compile(r"heatmap.*, SVG", re.IGNORECASE)).first.click()
    assert "Frontal" in download.value.path().read_text()
    assert get_query(page) == before and len(server.get_space().list_items("job")) == 1


def test_members_of_a_real_scan_are_coloured_in_their_hemisphere(page, server, small_run, shared):
    open_run(page, server, small_run)
    select_algorithm(page, "CCC")
    enter_settings(page, Surrogates=0)
    drop_files(page, shared / "data/scans/facerep/sub-01_task-facerep_space-MNI_bold.nii.gz")
    expect(page.locator("h1")).to_contain_text("facerep")
    expect(page.locator(".settings-shown")).to_contain_text("CCC")
    scan, result = serialization.load_run(server.get_space().get_item("run", get_query(page)["run"]).directory)
    regions = [[scan.regions[row] for row in result.biclusters.get_rows(k)] for k in range(1, 50)]
    k, members = max(enumerate(regions, 1), key=lambda entry: sum("lobe" in region.group for region in entry[1]))
    get_row_headers(page).nth(k).click()
    expect(get_selection_title(page)).to_contain_text(f"#{k + 1}:")
    sides = find_coloured_points(page)
    assert any(sides.values())
    for side, points in sides.items():
        titles = {region.title.lower() for region in members if region.hemisphere == side[0].upper()}
        for point in points[:: len(points) // 4 + 1]:
            page.locator(".brain canvas").hover(position=point)
            assert page.locator(".brain-tip strong").inner_text().lower() in titles


def test_the_views_are_linked_both_ways_and_stored_in_the_url(page, server, small_run):
    scan = make_small_scan()
    open_run(page, server, small_run)
    expect(get_selection_title(page)).to_have_text("#1: 3 regions, 20–60 s")
    expect(page.locator(".details")).to_contain_text("lies in memory")

    page.keyboard.press("p")
    page.keyboard.press("ArrowDown")
    expect(get_selection_title(page)).to_contain_text("#2:")
    assert all(find_coloured_points(page).values())
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(get_selection_title(page)).to_have_text("Selection")
    assert not any(find_coloured_points(page).values())

    cell = locate_point(page, ".main .heatmap .plot", 161, scan.names.index("Occipital_Mid_R"))
    page.mouse.move(*cell)
    value = scan.data[scan.names.index("Occipital_Mid_R"), 80]
    expect(page.locator(".main .tip")).to_contain_text(f"{value:.4g}")
    page.mouse.click(*cell)
    expect(get_row_headers(page)).to_have_text(["3"])
    expect(get_selection_title(page)).to_contain_text("#3:")

    page.keyboard.press("Escape")
    page.get_by_role("button", name="Whole scan").click()
    wait_until_idle(page)
    page.mouse.click(*locate_point(page, ".courses .plot", 110))
    expect(get_row_headers(page)).to_have_text(["2"])
    expect(get_selection_title(page)).to_contain_text("#2:")

    page.keyboard.press("Escape")
    page.locator(".brain canvas").click(position=find_coloured_points(page)["right"][0])
    expect(page.locator(".lookup")).to_contain_text("Holds")
    assert int(get_query(page)["region"]) in get_member_rows(scan, 1)

    page.go_back()
    expect(get_row_headers(page)).to_have_count(3)
    page.get_by_role("button", name="Glass").click()
    page.get_by_role("button", name="Timeline").click()
    wait_until_idle(page)
    page.mouse.move(*locate_point(page, ".chart .plot", 150, 2))
    expect(page.locator(".chart .hovertext")).to_contain_text("#3:")
    page.mouse.down()
    page.mouse.up()
    expect(get_selection_title(page)).to_contain_text("#3:")
    page.reload()
    expect(get_selection_title(page)).to_contain_text("#3:")
    expect(page.locator(":is(.tabs, .brain-tabs) [aria-pressed=true]")).to_have_text(["Timeline", "Glass"])


def test_sorting_filtering_zooming_and_a_second_run(page, server, small_run):
    scan = make_small_scan("Other")
    biclusters = Biclusters.from_lists(
        [get_member_rows(scan, k % 3) for k in range(120)], [range(k % 90, 99) for k in range(120)]
    )
    other = store_run(server.get_space(), scan, make_small_result(scan, biclusters=biclusters, n_found=120))
    open_run(page, server, small_run)
    page.locator("[data-sort=rows]").click()
    expect(get_row_headers(page)).to_have_text(["3", "1", "2"])
    page.locator(".filter-menu summary").click()
    page.get_by_label("Length: at most").fill("40")
    page.keyboard.press("Enter")
    expect(get_row_headers(page)).to_have_text(["1", "2"])
    page.get_by_label("Verdict", exact=True).select_option(label="Could be chance")
    expect(page.locator(".nothing")).to_contain_text("Relax one under Filter")
    page.get_by_role("button", name="Clear all").click()
    expect(get_row_headers(page)).to_have_count(3)
    page.keyboard.press("Escape")

    page.mouse.move(*locate_point(page, ".main .heatmap .plot", 41, 20))
    page.mouse.down()
    page.mouse.move(*locate_point(page, ".main .heatmap .plot", 99, 20), steps=3)
    page.mouse.up()
    expect(page.get_by_role("button", name="Zoom out")).to_be_visible()
    assert get_query(page)["volumes"] == "20,50"

    page.locator(".history-menu summary").click()
    page.get_by_role("button", name="Side by side").click()
    expect(page.locator(".beside .match")).to_contain_text("100% of regions shared")

    open_run(page, server, other, "&b=49")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".pager .place")).to_have_text("51–100")
    expect(page.locator(".rows [aria-selected=true] th")).to_have_text("51")
    page.locator("#explore-scans").select_option(label="Small")
    expect(get_selection_title(page)).to_contain_text("#1:")
    assert get_query(page) == {"run": small_run, "b": "0"}

    page.locator(".history-menu summary").click()
    page.get_by_role("button", name="Delete").click()
    assert "Its scan stays" in confirm_deletion(page)
    expect(page.locator(".history-menu li")).to_have_count(1)
    assert [run.id for run in server.get_space().list_items("run")] == [small_run]


def test_states_and_activations_have_linked_views_and_contrasts_are_stored(page, server):
    run = store_run(server.get_space(), *make_state_run())
    open_run(page, server, run)
    expect(page.locator(".head .summary")).to_contain_text("The third follows head motion, and is not a finding")
    strip = page.locator(".main .heatmap .plot").evaluate(
        """(plot) => {
          const frame = boldtile.explore.plot.frame(plot, plot.layout.meta.states);
          const corner = plot.getBoundingClientRect();
          return [corner.left + frame.x(280), corner.top + frame.y(0.5)];
        }"""
    )
    page.mouse.click(*strip)
    expect(page.locator(".ruling")).to_have_text("Follows head motion, so it is not a finding")
    expect(page.locator(".courses")).to_contain_text("State 3 minus other times")

    page.locator(".tabs").get_by_role("button", name="States").click()
    wait_until_idle(page)
    title = page.locator(".chart .textpoint", has_text="State 2").bounding_box()
    page.mouse.move(title["x"] + 20, title["y"] + 50)
    expect(page.locator(".chart .hovertext")).to_contain_text("State 2: 39% of the scan")
    page.mouse.down()
    page.mouse.up()
    expect(get_selection_title(page)).to_contain_text("state 2")

    page.locator(".filter-menu summary").click()
    page.get_by_label("Kind").select_option(label="Activations")
    expect(get_row_headers(page)).to_have_text(["4", "5"])
    get_row_headers(page).first.click()
    expect(page.locator(".courses")).to_contain_text("Time from onset")
    expect(page.locator(".task-table .significant th").first).to_have_text("tone - memory")
    assert not find_serious_violations(page, "#explore .stage")

    select_algorithm(page, "Activations")
    enter_settings(page, Contrasts="tone - faces")
    page.locator("#explore-run").click()
    expect(page.get_by_text("The conditions are: memory, tone.")).to_be_visible()
    enter_settings(page, Contrasts="memory - tone\n\n t* \n")
    page.locator("#explore-run").click()
    expect(page.locator(".settings-shown")).to_have_text("Activations, contrasts memory - tone; t*")
    page.reload()
    page.locator(".history-menu summary").click()
    expect(page.locator(".history-menu li").first).to_contain_text("contrasts memory - tone; t*")
    page.locator("#explore-settings").click()
    expect(page.get_by_role("textbox", name="Contrasts", exact=True)).to_have_value("memory - tone\nt*")


def get_run_lock(server, scan_id, **settings):
    """Return a run's id and its lock, which blocks the run as a slow search would."""
    id = runs.compute_run_id(server.get_space(), scan_id, RunSettings(**settings))
    return id, server.get_space().workspace.get_lock(f"run.{id}")


def count_active_jobs(server):
    workspace = server.get_space().workspace
    return len(queue.list_entries(workspace, "running") + queue.list_entries(workspace, "waiting"))


def store_tiny_scan(server, name="Tiny", seed=0):
    return store_scan(server.get_space(), Scan.from_array(np.random.default_rng(seed).standard_normal((12, 60)), name))


def test_a_reload_during_a_run_preserves_the_job_and_its_settings(page, server):
    scan = store_tiny_scan(server)
    page.goto(f"{server.url}/?scan={scan}")
    select_algorithm(page, "CCC")
    id, lock = get_run_lock(server, scan, algorithm="ccc")
    with lock:
        page.locator("#explore-run").click()
        expect(page.locator("#explore .job")).to_be_visible()
        page.reload()
        expect(page.locator("#explore .job")).to_be_visible()
    expect(page.locator(".head .summary")).to_contain_text("Nothing here is beyond chance")
    expect(page.locator("#explore-algorithm")).to_have_value("CCC")
    assert get_query(page)["run"] == id


def test_runs_neither_cancel_each_other_nor_appear_under_another_scan(page, server):
    first, second = store_tiny_scan(server, "First"), store_tiny_scan(server, "Second", seed=1)
    (first_id, first_lock), (second_id, second_lock) = (
        get_run_lock(server, first, algorithm="ccc", surrogates=0, seed=n) for n in (0, 1)
    )
    page.goto(f"{server.url}/?scan={first}")
    select_algorithm(page, "CCC")
    with first_lock, second_lock:
        for seed in (0, 1):
            enter_settings(page, Surrogates=0, Seed=seed)
            page.locator("#explore-run").click()
            wait_until(lambda: count_active_jobs(server) == seed + 1)  # noqa: B023
        expect(page.locator("#job-list")).to_contain_text("1 job under way")
        page.locator("#explore-scans").select_option(second)
        expect(page.locator("h1")).to_have_text("Second")
    wait_until(lambda: server.get_space().find_item("run", first_id) and server.get_space().find_item("run", second_id))
    expect(page.locator("#explore .job")).to_have_count(0)
    assert get_query(page) == {"scan": second}
    expect(get_row_headers(page)).to_have_count(0)

    page.locator("#explore-run").click()
    expect(page.locator(".settings-shown")).to_contain_text("seed 1")
    assert server.get_space().get_item("run", get_query(page)["run"]).find_parent_id("scan") == second
    page.go_back()
    expect(get_row_headers(page)).to_have_count(0)
    page.locator("#explore-run").click()
    expect(get_row_headers(page).first).to_be_visible()

    get_row_headers(page).last.click()
    enter_settings(page, Fewest_regions=12, Fewest_volumes=50)
    page.locator("#explore-run").click()
    expect(page.locator(".nothing")).to_contain_text("lower the fewest regions or volumes")
    expect(get_selection_title(page)).to_have_text("Selection")


def test_verdicts_update_and_the_selection_moves_to_the_finding(page, server):
    space, scan = server.get_space(), make_small_scan()
    tested = make_small_result(scan)
    tested = replace(tested, biclusters=tested.biclusters.take([2, 1, 0]))
    run = store_run(space, scan, Result("ccc", {}, 0, replace(tested.biclusters, fields={}), 3), chance="pending")
    with space.workspace.get_lock(f"run.{run}"):
        open_run(page, server, run)
        expect(page.locator(".head .summary")).to_contain_text("Testing against chance")
        expect(page.locator(".rows .verdict")).to_have_text(["Not tested"] * 3)
        serialization.save_result(space.get_item("run", run).directory / "result.npz", tested)
        expect(get_selection_title(page)).to_contain_text("#3:")
        expect(get_row_headers(page)).to_have_text(["3", "2", "1"])
        space.update_item("run", run, chance="done")


def test_a_slow_test_needs_confirmation_and_a_truncated_search_is_flagged(page, server):
    space = server.get_space()
    settings = RunSettings("ccc", values={"max_results": 5}, surrogates=19)
    run = runs.ensure_run(space, store_tiny_scan(server), settings, max_estimate=0)
    space.update_item("run", run, estimate=300)
    open_run(page, server, run)
    page.get_by_role("button", name="Search cut short").click()
    expect(page.locator(".notes-menu .warning").first).to_contain_text("max_results")
    page.keyboard.press("Escape")
    expect(page.locator(".ruling")).to_have_text("Not tested against chance")
    page.get_by_role("button", name="Test against chance (up to 5 min)").click()
    expect(page.locator(".ruling")).to_have_text("Could be chance")
    expect(page.locator("#explore-test")).to_be_hidden()


def test_a_corrupt_file_keeps_the_open_run_and_an_ambiguous_one_opens_the_scans_page(page, server, small_run, tmp_path):
    (broken := tmp_path / "broken.nii.gz").write_bytes(b"\x1f\x8b\x08" + bytes(40))
    np.savetxt(square := tmp_path / "square.csv", np.random.default_rng(0).random((30, 30)), delimiter=",")
    open_run(page, server, small_run)
    drop_files(page, broken)
    expect(page.locator("#explore .job[data-state=failed]")).to_contain_text("broken.nii.gz")
    expect(get_row_headers(page)).to_have_count(3)
    drop_files(page, square)
    page.wait_for_url(re.compile(r"/scans\?scan="))


def test_names_are_escaped_and_both_themes_are_accessible(page, server):
    original = make_small_scan(XSS_PAYLOAD)
    regions = tuple(
        replace(entry, name=XSS_PAYLOAD + entry.name, title=XSS_PAYLOAD, group=XSS_PAYLOAD)
        for entry in original.regions
    )
    scan = replace(original, regions=regions, events=(Event(15, 40, XSS_PAYLOAD),))
    result = make_small_result(original, notes=(Note(XSS_PAYLOAD, "warning"),), complete=False)
    open_run(page, server, store_run(server.get_space(), scan, result))
    expect(page.locator("h1")).to_have_text(XSS_PAYLOAD)
    page.mouse.move(*locate_point(page, ".main .heatmap .plot", 31, 3))
    expect(page.locator(".main .tip")).to_contain_text(f"Task: {XSS_PAYLOAD}")
    page.locator(".filter-menu summary").click()
    assert not find_serious_violations(page)

    page.locator("#theme").click()
    for view in ("Graph", "Chance", "Regions"):
        page.locator(".tabs").get_by_role("button", name=view).click()
        wait_until_idle(page)
    page.locator(".main .chart").hover()
    expect(page.locator(".chart .hovertext")).to_contain_text(XSS_PAYLOAD)
    page.locator("#explore-settings").click()
    assert not find_serious_violations(page)
    expect(page.locator("#explore img")).to_have_count(0)
