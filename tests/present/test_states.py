"""States and activations in the slides, the report and the exported files."""

from dataclasses import replace

import numpy as np
import pytest

from boldtile.components.figures import style
from boldtile.components.report_content.run import build_run_content
from boldtile.engine.algorithms.auto import ALPHA_FRACTIONS
from boldtile.engine.export.answer import summarise_result
from tests.explore.factories import make_state_run
from tests.present import factories
from tests.present.test_files import list_exports, parse_tsv
from tests.present.test_slides import JARGON, get_text


def get_slides(scan, result):
    return {slide.key: slide for slide in build_run_content(scan, result).slides}


def test_slides_open_with_the_answer_and_show_only_findings():
    scan, result = make_state_run()
    slides = get_slides(scan, result)
    assert slides["overview"].sentence == summarise_result(scan, result) and slides["overview"].chart()["data"]
    shown = [key for key, slide in slides.items() if slide.shown]
    assert shown == ["overview", "bicluster-1", "bicluster-2", "states", "bicluster-4", "trust"]
    assert (slides["bicluster-3"].title, slides["bicluster-3"].tone) == (
        "State 3 follows head motion: not a finding",
        "chance",
    )
    assert slides["bicluster-5"].verdict == "Descriptive only"
    fraction = ALPHA_FRACTIONS.get_surrogate_fraction(result)
    assert fraction < 1 and f"1 copy in {round(20 / fraction)} " in slides["trust"].sentence
    assert not [text for text in map(get_text, slides.values()) if JARGON.search(text)]


def test_a_state_and_an_activation_have_their_own_charts_and_colours():
    slides = get_slides(*make_state_run())
    state, activation = slides["bicluster-2"], slides["bicluster-4"]
    assert state.title == "State 2 holds during the “memory” task" and "less than at other times" in state.sentence
    assert {*state.brain.overlay.colours.values(), *(span[2] for span in state.timeline.spans)} == {style.STATES[1]}
    assert state.chart()["data"][0]["type"] == "image"
    assert activation.chart()["layout"]["xaxis"]["title"]["text"] == "Time from onset"
    assert np.nanmean(np.abs(np.subtract(activation.timeline.course, activation.timeline.fitted))) < 0.15


def test_untested_states_are_labelled_as_descriptive():
    scan, result = make_state_run()
    biclusters = result.biclusters.take([0, 1]).add_fields(p_transient=np.full(2, np.nan), p_task=np.full(2, np.nan))
    result = replace(
        result, algorithm="hmm", biclusters=biclusters, states=replace(result.states, p_value=None), task=None
    )
    content = build_run_content(replace(scan, events=()), result)
    assert [slide.key for slide in content.slides if slide.shown] == ["overview", "trust"]
    assert all(slide.tone != "finding" for slide in content.slides)
    assert "only descriptive" in content.slides[0].sentence and "only descriptive" in content.figures[1].caption


def test_exports_have_the_states_the_task_statistics_and_the_response(space):
    scan, result = make_state_run()
    run = factories.store_run(space, scan, result.biclusters, states=result.states, task=result.task, algorithm="auto")
    files = list_exports(run.directory)
    biclusters, states, task = (parse_tsv(files[f"{name}.tsv"]()) for name in ("biclusters", "states", "task"))
    assert [(row["kind"], row["algorithm"], row["state"]) for row in biclusters[1:3]] == [
        ("state", "states", "2"),
        ("activation", "activations", "n/a"),
    ]
    assert [row["verdict"] for row in states[2:]] == ["Follows head motion", "Empty"]
    assert len(task) == 5 * 4 and task[0]["bicluster"] == "4"
    assert float(task[0]["p_corrected"]) == pytest.approx(result.task.p_corrected.min())
    assert [row["state"] for row in parse_tsv(files["state_labels.tsv"]())[99:101]] == ["2", "n/a"]
    assert len(parse_tsv(files["state_connectivity.tsv"]())) == 3 * len(scan.regions)
    assert {row["condition"] for row in parse_tsv(files["bicluster-4_event-average.tsv"]())} == {"tone", "memory"}
    methods, report = files["methods.txt"]().decode(), files["report.html"]().decode()
    assert "connectivity difference" in methods and "Event-locked averages" in methods
    titles = "State timeline", "Occupancy and transitions", "State 3 (motion) on the brain", "Response of #4"
    assert all(title in report for title in titles) and "<h3>State 3" not in report
