"""Every form submits the values that it displays, and displays the settings of the stored result beside it."""

import time
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from benchmarks.explore import store_scan
from boldtile.engine import algorithms
from boldtile.engine.analyses.common.pipeline import RunSettings, load_settings
from boldtile.engine.analyses.compare.persistence import read_plan
from boldtile.engine.analyses.group.persistence import read_settings
from boldtile.engine.core.model import Region, Scan
from boldtile.engine.io.participants import read_participants
from boldtile.engine.storage import atomic_files
from boldtile.engine.tasks import runs
from boldtile.engine.workspace import participant_tables
from tests.browser.checks import find_serious_violations, select_chips
from tests.browser.conftest import TIMEOUT_MS
from tests.cohort.files import REGIONS, simulate_subjects, write_participants
from tests.support.inputs import make_planted_series

# Read the text in the DOM rather than Dash's state, because the two can differ.
READ_FIELDS = """(root) => Object.fromEntries([...root.querySelectorAll(`[id^='{"form"'][id$='}']`)].map((field) => {
  const { form, name } = JSON.parse(field.id);
  return [`${form}/${name}`, (field.querySelector("input:checked") ?? field).value];
}))"""
CHANGED_VALUES = {
    "auto": {"n_states": 2, "min_loading": 0.5},
    "states": {"n_states": 3},
    "activations": {"n_components": 3},
    "episodes": {"min_columns": 10},
    "sliding-window": {"n_states": 2, "window_seconds": 30},
    "caps": {"n_states": 2, "distance": "euclidean"},
    "leida": {"n_states": 2, "regress_global": True},
    "hmm": {"n_states": 2, "n_components": 3},
    "bicpam": {"coherence": "additive", "symbols": 4, "rounds": 1},
    "bimax": {"z": 1.25, "threshold": 0.75},
    "ccc": {"sign_changes": True, "max_lag": 1, "max_p": 0.5},
    "coclustering": {"row_clusters": 3, "restarts": 1},
    "consensus": {"algorithms": "ccc,isa", "similarity": "overlap"},
    "fabia": {"factors": 3, "signs": False},
    "isa": {"starts": 7, "row_direction": "both"},
    "kmeans": {"axis": "time", "clusters": 3},
    "spectral": {"vectors": 2, "row_clusters": 3},
    "spectral-clustering": {"gamma": 0.01, "clusters": 3},
    "ward": {"standardise": False, "clusters": 4},
    "xmotifs": {"symbols": 2, "seeds": 5},
}
RELOADED_ALGORITHMS = ("auto", "bicpam", "ccc", "consensus")
"""Between them they have every type of control. A reload is slow, and builds the form as a recall does."""


def parse_displayed_value(text):
    if text in ("", "auto"):
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return float(text)
    except ValueError:
        return text


def read_fields(root):
    return {key: parse_displayed_value(text) for key, text in root.evaluate(READ_FIELDS).items()}


def add_form_prefix(form, values):
    return {f"{form}/{name}": value for name, value in values.items()}


def assert_fields_equal(root, expected):
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while (actual := read_fields(root)) != expected and time.monotonic() < deadline:
        root.page.wait_for_timeout(30)
    assert actual == expected


def select_option(page, selector, label):
    page.locator(selector).click()
    page.get_by_role("option", name=label, exact=True).click()


def fill_fields(page, form, values):
    for name, value in values.items():
        selector = f"""[id='{{"form":"{form}","name":"{name}"}}']"""
        field = page.locator(selector)
        field.evaluate("(field) => { while ((field = field.parentElement.closest('details'))) field.open = true; }")
        if field.get_attribute("role") == "radiogroup":
            field.get_by_text("On" if value else "Off").click()
        elif field.get_attribute("readonly") is not None:
            select_option(page, selector, str(value))
        else:
            field.fill(str(value))


def get_explore_fields(settings):
    settings = settings.resolve_defaults()
    common = {"surrogates": settings.surrogates, "seed": settings.seed, "keep": settings.keep, "keep_all": False}
    common["contrasts"] = "\n".join(settings.contrasts) or None
    algorithm_form = f"explore-{settings.algorithm}-{settings.preset}"
    return add_form_prefix("explore", common) | add_form_prefix(algorithm_form, settings.values)


def assert_explore_form_shows(page, settings, then_fill=None):
    """Open the form, compare it with `settings`, fill in `then_fill` by form name, and close it."""
    expect(page.locator("#explore-algorithm")).to_have_value(algorithms.get_algorithm(settings.algorithm).title)
    page.locator("#explore-settings").click()
    form = page.get_by_role("dialog", name="Settings")
    assert_fields_equal(form, get_explore_fields(settings))
    expect(form.locator("#explore-preset input:checked")).to_have_value(settings.preset)
    for name, values in (then_fill or {}).items():
        fill_fields(page, name, values)
    page.locator("#explore-settings").click()
    expect(form).to_be_hidden()


def select_history_entry(page, index):
    page.locator(".history-menu summary").click()
    page.locator(".history-menu .open").nth(index).click()


def check_explore_algorithm(page, workspace, name, seed):
    """Starting from the newest run, switch to algorithm `name`, edit, reopen, run and recall."""
    previous = load_settings(workspace.list_items("run")[0].directory)
    select_option(page, "#explore-algorithm", algorithms.get_algorithm(name).title)
    values = CHANGED_VALUES[name] | {"min_rows": 4}
    changes = {f"explore-{name}-default": values, "explore": {"surrogates": 2, "seed": seed}}
    assert_explore_form_shows(page, replace(previous, algorithm=name, values={}), then_fill=changes)
    expected = RunSettings(name, "default", values, seed, 2, previous.keep).resolve_defaults()
    assert_explore_form_shows(page, expected)

    page.locator("#explore-run").click()
    expect(page.locator(".settings-shown")).to_contain_text(f"seed {seed},")
    recorded = load_settings(workspace.list_items("run")[0].directory)
    assert recorded == expected
    select_history_entry(page, 1)
    assert_explore_form_shows(page, previous)
    select_history_entry(page, 0)
    assert_explore_form_shows(page, recorded)
    if name in RELOADED_ALGORITHMS:
        page.reload()
        assert_explore_form_shows(page, recorded)


def test_explore_form_equals_the_record_for_every_algorithm(page, server):
    workspace = server.get_space()
    scan_id = store_scan(workspace, Scan.from_array(make_planted_series(regions=15, volumes=60), "Scan"))
    first_settings = RunSettings("ccc", "default", {"max_lag": 2}, 3, 0, 9)
    page.goto(f"{server.url}/?run={runs.ensure_run(workspace, scan_id, first_settings)}")
    assert_explore_form_shows(page, first_settings)
    for seed, name in enumerate(algorithms.list_names(), 7):
        check_explore_algorithm(page, workspace, name, seed)


def test_explore_recalls_the_open_run_and_follows_back(page, server):
    workspace = server.get_space()
    scan_id = store_scan(workspace, Scan.from_array(make_planted_series(), "Scan"))
    older, newer = RunSettings("isa", "study", surrogates=0, seed=1), RunSettings("kmeans", surrogates=0, seed=2)
    for settings in (older, newer):
        runs.ensure_run(workspace, scan_id, settings)
    page.goto(server.url)
    page.locator("#explore[aria-busy=false]").wait_for()
    for _ in range(2):
        assert_explore_form_shows(page, newer, then_fill={"explore": {"seed": 5}})
        select_history_entry(page, 0)
    select_history_entry(page, 1)
    assert_explore_form_shows(page, older)
    page.locator("#explore-settings").click()
    page.locator("#explore-preset").get_by_text("Default").click()
    page.keyboard.press("Escape")
    assert_explore_form_shows(page, replace(older, preset="default"))
    page.go_back()
    assert_explore_form_shows(page, newer)


@pytest.fixture
def library(server, tmp_path):
    """16 patients and 12 controls as library scans, and their participants table."""
    series, truth = simulate_subjects(16, 12)
    for name, data in series.items():
        store_scan(server.get_space(), Scan.from_array(data, name, regions=tuple(map(Region, REGIONS))))
    table = read_participants(write_participants(tmp_path / "people.tsv", series, truth))
    participant_tables.save_table(server.get_space(), table)


def start_analysis(page, workspace, kind):
    """Submit the form, wait until its result is shown, and return the stored item."""
    previous_url, previous_count = page.url, len(workspace.list_items(kind))
    page.locator(f"#{kind}-start").click()
    page.wait_for_function("(url) => location.href !== url", arg=previous_url)
    expect(page.locator(f"#{kind}-job-view")).to_be_empty()
    assert len(workspace.list_items(kind)) == previous_count + 1
    return workspace.list_items(kind)[0]


def check_recall(page, kind, assert_older_form, assert_newer_form):
    """The newer of two analyses is shown. Check the form after a reload, a switch, and Back from another page."""
    page.reload()
    assert_newer_form()
    page.locator(f"#{kind}-shown").click()
    page.get_by_role("option").nth(1).click()
    assert_older_form()
    page.locator(".stored-settings summary").click()
    assert not find_serious_violations(page, ".workbench > .card, .stored-settings")
    page.get_by_role("link", name="Scans").click()
    expect(page.get_by_label("Search scans")).to_be_visible()
    page.go_back()
    assert_older_form()


def test_group_form_equals_the_record(page, server, library):
    workspace, form = server.get_space(), page.locator(".workbench > .card")

    def assert_form_shows(analysis):
        settings = read_settings(analysis.directory)
        expect(page.locator("#group-algorithm")).to_have_value(algorithms.get_algorithm(settings.algorithm).title)
        algorithm_fields = add_form_prefix(f"group-{settings.algorithm}", settings.to_run_settings().values)
        assert_fields_equal(
            form, algorithm_fields | add_form_prefix("group", settings.resolve_parameters().model_dump())
        )
        expect(page.locator("#group-surrogates")).to_have_value(str(settings.surrogates))
        expect(page.locator("#group-predict")).to_have_value(settings.predict or "")
        expect(page.locator("#group-participants")).to_have_value("people.tsv" if settings.predict else "")
        expect(page.locator("#group-columns .mantine-Pill-label")).to_have_text(list(settings.scores))
        scan_count = len(analysis.meta["parents"])
        scan_pills = page.locator(".mantine-MultiSelect-root:has(#group-scans) .mantine-Pill-label")
        expect(scan_pills).to_have_count(0 if scan_count == 28 else scan_count)  # no pill means all 28 scans

    page.goto(f"{server.url}/group")
    select_option(page, "#group-algorithm", "Ward")
    fill_fields(page, "group-ward", {"clusters": 5})
    fill_fields(page, "group", {"min_core": 2})
    page.locator("#group-surrogates").fill("0")
    select_option(page, "#group-participants", "people.tsv")
    expect(page.locator("#group-predict")).to_have_value("group")
    select_option(page, "#group-scores", "outcome")
    page.keyboard.press("Escape")
    older = start_analysis(page, workspace, "group")
    assert {"clusters": 5, "min_core": 2}.items() <= read_settings(older.directory).values.items()
    assert_form_shows(older)

    select_option(page, "#group-algorithm", algorithms.get_algorithm("kmeans").title)
    fill_fields(page, "group-kmeans", {"starts": 1})
    page.locator("#group-surrogates").fill("1")
    page.get_by_label("Use no table").click()
    page.locator("#group-scans").click()
    for name in ("sub-026", "sub-027", "sub-028"):
        page.get_by_role("option", name=name).click()
    page.keyboard.press("Escape")
    newer = start_analysis(page, workspace, "group")
    assert_form_shows(newer)
    check_recall(page, "group", lambda: assert_form_shows(older), lambda: assert_form_shows(newer))
    for text in ("Ward", "Clusters: 5", "Surrogates: 0", "people.tsv", "Scores: outcome"):
        expect(page.locator(".stored-settings summary")).to_contain_text(text)
    assert read_settings(start_analysis(page, workspace, "group").directory) == read_settings(older.directory)


def test_cohort_form_equals_the_record(page, server, library):
    workspace, form = server.get_space(), page.locator(".workbench > .card")

    def read_record(analysis):
        return atomic_files.read_record(analysis.directory)["settings"]

    def assert_form_shows(analysis):
        settings = read_record(analysis)
        regress = settings["values"].pop("regress")
        displayed_values = {
            name: parse_displayed_value(str(value)) for name, value in settings["values"].items() if value is not None
        }
        assert_fields_equal(
            form, add_form_prefix(f"cohort-{settings['preset']}", settings["values"] | displayed_values)
        )
        expect(page.locator("#cohort-source input:checked")).to_have_value("library")
        expect(page.locator("#cohort-participants")).to_have_value("people.tsv")
        expect(page.locator("#cohort-controls")).to_have_value(settings["controls"])
        expect(page.locator("#cohort-score")).to_have_value(settings["score"] or "")
        expect(page.locator("#cohort-columns .mantine-Pill-label")).to_have_text([regress] if regress else [])

    page.goto(f"{server.url}/cohort")
    page.get_by_text("My scans").click()
    select_option(page, "#cohort-participants", "people.tsv")
    expect(page.locator("#cohort-controls")).to_have_value("group=control")
    fill_fields(page, "cohort-default", {"subject_clusters": 2, "draws": 99, "remove_mean": False})
    older = start_analysis(page, workspace, "cohort")
    assert {"subject_clusters": "2", "draws": 99, "remove_mean": False}.items() <= read_record(older)["values"].items()
    assert_form_shows(older)

    page.get_by_text("As published").click()
    fill_fields(page, "cohort-study", {"restarts": 2})
    select_option(page, "#cohort-score", "outcome")
    select_option(page, "#cohort-regress", "age")
    page.keyboard.press("Escape")
    newer = start_analysis(page, workspace, "cohort")
    assert_form_shows(newer)
    check_recall(page, "cohort", lambda: assert_form_shows(older), lambda: assert_form_shows(newer))
    assert read_record(start_analysis(page, workspace, "cohort")) == read_record(older)


def test_compare_form_equals_the_record(page, server):
    workspace, form = server.get_space(), page.locator(".workbench > .card")
    store_scan(workspace, Scan.from_array(make_planted_series(regions=15, volumes=60), "Scan"))

    def select_algorithms(*titles):
        select_chips(page, *titles)
        expect(page.locator("#compare-settings > details > summary")).to_have_count(len(titles))

    def assert_older_form():
        expect(page.locator("#compare-source input:checked")).to_have_value("library")
        expect(page.locator("#compare-sweep-key")).to_have_value("ward.clusters")
        expect(page.locator("#compare-sweep-values")).to_have_value("2, 3")
        expect(page.locator(".mantine-Chip-root:has(:checked)")).to_have_text(["Ward"])
        expect(page.locator("#compare-surrogates")).to_have_value("0")
        assert read_fields(form)["default-ward/min_rows"] == 3

    def assert_newer_form():
        expect(page.locator("#compare-source input:checked")).to_have_value("simulated")
        expect(page.locator("#compare-preset input:checked")).to_have_value("sweep")
        expect(page.locator("#compare-sweep-values")).to_have_value("")
        assert_fields_equal(form, submitted_fields)

    page.goto(f"{server.url}/compare")
    select_algorithms("Ward")
    fill_fields(page, "default-ward", {"min_rows": 3})
    page.get_by_text("Sweep a setting").click()
    select_option(page, "#compare-sweep-key", "ward.clusters")
    page.locator("#compare-surrogates").fill("0")
    page.locator("#compare-start").click()
    expect(page.get_by_text("A sweep needs both")).to_be_visible()
    page.locator("#compare-sweep-values").fill("2, 3")
    older = start_analysis(page, workspace, "compare")
    entries = read_plan(older.directory)[0].entries
    assert {(entry.values["clusters"], entry.values["min_rows"]) for entry in entries} == {(2, 3), (3, 3)}

    page.locator("#compare-source").get_by_text("Known answers").click()
    fill_fields(page, "simulation", {"max_noise": 0.2})
    page.get_by_text("Its sweep").click()
    expect(page.locator("#compare-settings > details")).to_have_count(6)
    select_algorithms("XMotifs")
    fill_fields(page, "sweep-xmotifs", {"seeds": 2, "sets": 2})
    page.locator("#compare-sweep-values").fill("")
    submitted_fields = read_fields(form)
    newer = start_analysis(page, workspace, "compare")
    assert {entry.values["seeds"] for entry in read_plan(newer.directory)[0].entries} == {2}
    check_recall(page, "compare", assert_older_form, assert_newer_form)
    assert read_plan(start_analysis(page, workspace, "compare").directory)[0] == read_plan(older.directory)[0]
