import pytest
from playwright.sync_api import expect

from tests.browser.checks import XSS_PAYLOAD
from tests.present import factories

READ_PANELS = """() => {
  const brain = boldtile.brain(document.querySelector(".brain"));
  const corner = brain.canvas.getBoundingClientRect();
  const letters = brain.scene.ops.filter(({ text }) => text === "L" || text === "R");
  return brain.scene.panels.map(({ panel, frame }) => {
    const [left, top, width, height] = frame.map(Math.round);
    const { data } = brain.canvas.getContext("2d").getImageData(left, top, width, height);
    const lit = [];
    for (let p = 0; p < width * height; p++)
      if (data[4 * p + 3] > 200 && data[4 * p] - data[4 * p + 2] > 70) lit.push([left + (p % width), top + p / width]);
    const within = ({ x, y }) => x >= left - 1 && x <= left + width + 1 && y >= top && y <= top + height + 1;
    const mean = (axis) => lit.reduce((sum, point) => sum + point[axis], 0) / lit.length;
    return {
      name: panel.name, lit: lit.length, middle: left + width / 2, xs: lit.map(([x]) => x),
      centre: [corner.left + mean(0), corner.top + mean(1)],
      letters: Object.fromEntries(letters.filter(within).map(({ text, x }) => [text, x])),
    };
  });
}"""
"""Returns, for each panel, its orange pixels and the positions of its L and R labels."""


@pytest.mark.parametrize(("order", "atlas_order"), [("LAS", None), ("RAS", "LAS")])
def test_a_left_signal_is_on_the_left_in_every_view(page, space, tmp_path, order, atlas_order):
    run = factories.store_run(space, *factories.load_left_signal_scan(tmp_path, order, atlas_order)[:2])
    factories.open_standalone(page, run, shown={"overview": False})
    for view, expected in {
        "Surface": {"left lateral", "glass top"},
        "Glass": {"glass left", "glass back", "glass top"},
        "Slices": {"slice x", "slice y", "slice z"},
        "3D": {"3d"},
    }.items():
        page.get_by_role("button", name=view, exact=True).click()
        if view == "3D":
            page.evaluate("boldtile.brain(document.querySelector('.brain')).turn(-95, 70)")  # from behind and above
        coloured = [panel for panel in page.evaluate(READ_PANELS) if panel["lit"]]
        assert expected <= {panel["name"] for panel in coloured}
        for panel in coloured:
            assert "L" in panel["letters"], panel["name"]
            if "R" in panel["letters"]:
                assert panel["letters"]["L"] < panel["middle"] < panel["letters"]["R"]
                assert max(panel["xs"]) < panel["middle"], panel["name"]


def test_a_name_is_escaped_on_hover(page, space):
    factories.open_standalone(page, factories.store_run(space, *factories.make_hostile_run()))
    page.evaluate("boldtile.brain(document.querySelector('.brain')).paint({colours: {43: '#e8590c'}})")
    page.mouse.move(*next(panel for panel in page.evaluate(READ_PANELS) if panel["name"] == "glass top")["centre"])
    expect(page.locator(".brain-tip strong")).to_have_text(XSS_PAYLOAD)
    assert not page.locator("main img").count()


def test_a_late_response_does_not_replace_a_newer_anatomy(page, server):
    factories.store_run(server.get_space(), factories.make_memory_scan())
    factories.store_run(server.get_space(), *factories.make_hostile_run(), id="slow")
    page.goto(f"{server.url}/present?kind=run&id=r")
    expect(page.locator(".brain")).to_have_attribute("data-state", "drawn")
    pending_routes = []
    page.route("**/api/brain/run/slow", lambda route: pending_routes.append(route))
    with page.expect_request("**/api/brain/run/slow"):
        page.evaluate(
            "window.brain = boldtile.brain(document.querySelector('.brain')); window.late = brain.show('run/slow'); 0"
        )
    page.evaluate("brain.show('run/r')")
    pending_routes[0].continue_()
    assert page.evaluate("late.then(() => brain.anatomy.titles[43])").startswith("right calcarine")
