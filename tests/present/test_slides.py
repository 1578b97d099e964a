import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.tasks import load_real_scan
from boldtile.components.export import slides
from boldtile.components.report_content import load_content
from boldtile.components.report_content.model import ContentOptions
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Biclusters, Event, Note, Scan
from boldtile.engine.export import region_descriptions
from boldtile.engine.io.atlases.region_names import parse_region_name
from boldtile.engine.workspace.presentation import Arrangement
from tests.present import factories

JARGON = re.compile(r"bicluster|surrogate|p.value|\bp [=<≤]|\bvolumes?\b|transient|null|_[LR]\b|correlat", re.I)


def get_text(slide):
    return " ".join([slide.title, slide.sentence, slide.verdict, *slide.details])


def test_an_episode_is_described_with_its_time_task_and_anatomy(space):
    slide = load_content(factories.store_run(space, factories.make_memory_scan()).directory).slides[1]
    assert slide.sentence == (
        "From 3:21 to 6:00, during the “memory” task, 18 regions, mostly frontal and parietal, "
        "rose and fell together more than in the rest of the scan."
    )
    assert slide.details[0] == "Superior frontal gyrus, both sides"
    assert slide.timeline.spans[0][:2] == (201, 360)


def test_a_quiet_episode_is_not_described_as_coactivation(space):
    scan = factories.make_memory_scan()
    biclusters = factories.make_three_biclusters(scan, [0.01, 0.5, 0.5], [0.5] * 3).add_fields(quiet=np.ones(3, bool))
    overview, slide = load_content(factories.store_run(space, scan, biclusters).directory).slides[:2]
    assert overview.sentence == "One group of regions went quiet for a while."
    assert slide.title.endswith("go quiet for a while") and "were quieter than in the rest" in slide.sentence
    assert "rose and fell" not in get_text(slide)


def test_only_findings_are_shown_and_no_slide_has_jargon_or_names(space):
    all_slides = load_content(
        factories.store_run(space, factories.make_memory_scan()).directory, ContentOptions(names=False)
    ).slides
    assert [slide.key for slide in all_slides if slide.shown] == ["overview", "bicluster-1", "bicluster-2", "trust"]
    assert (all_slides[-1].tone, all_slides[-1].verdict) == ("chance", "Could be chance")
    assert not [text for text in map(get_text, all_slides) if JARGON.search(text) or factories.SUBJECT in text]


@pytest.mark.parametrize(
    ("transient", "coupled", "expected"),
    [
        (0.5, 0.5, "Nothing in this scan is beyond chance"),
        (0.5, 0.01, "No moment in this scan is beyond chance"),
        (np.nan, np.nan, "nothing is a finding yet"),
    ],
)
def test_the_overview_states_that_nothing_is_significant(space, transient, coupled, expected):
    scan = factories.make_memory_scan()
    content = load_content(
        factories.store_run(
            space, scan, factories.make_three_biclusters(scan, [transient] * 3, [coupled] * 3)
        ).directory
    )
    assert expected in content.slides[0].sentence
    assert [slide.key for slide in content.slides if slide.shown] == ["overview", "trust"]
    assert not content.slides[0].brain.overlay.colours
    assert all(slide.tone != "finding" for slide in content.slides)


def test_scattered_volumes_and_negative_members_are_described_without_a_tr(space):
    scan = Scan.from_array(np.random.default_rng(0).standard_normal((5, 30)))
    biclusters = Biclusters.from_lists([[0, 1, 2]], [[2, 3, 10, 20]], [[1, -1, 1]], p_transient=[0.01])
    slide = load_content(factories.store_run(space, scan, biclusters).directory).slides[1]
    assert slide.sentence.startswith("At 3 separate moments between image 3 and image 21, 3 regions rose")
    assert slide.sentence.endswith("1 of them moved the opposite way.")
    assert slide.brain.overlay.colours[1] != slide.brain.overlay.colours[0]


def test_a_short_window_at_a_short_tr_has_distinct_start_and_end_times(space):
    scan = Scan.from_array(np.random.default_rng(0).standard_normal((5, 30)), tr=0.1)
    biclusters = Biclusters.from_lists([[0, 1]], [[10, 11, 12]], p_transient=[0.01])
    assert (
        load_content(factories.store_run(space, scan, biclusters).directory)
        .slides[1]
        .sentence.startswith("From 0:01.0 to 0:01.3,")
    )


def test_a_task_locked_network_has_a_distinct_title_and_sentence(space):
    onsets = (20, 95, 130, 250, 330, 420)
    scan = factories.make_memory_scan(events=tuple(Event(onset, 20, "finger_tapping") for onset in onsets))
    tapping, other = factories.find_rows(scan, "Precentral"), factories.find_rows(scan, "Caudate")
    for onset in onsets:
        scan.data[tapping, (onset + 5) // 3 : (onset + 25) // 3] += 3
    biclusters = Biclusters.from_lists([other, tapping], [range(160)] * 2, steady=[1, 1], p_coupled=[0.01, 0.01])
    _, locked, steady, _ = load_content(factories.store_run(space, scan, biclusters).directory).slides
    assert locked.title == "Motor regions follow the task"
    assert "motor cortex of both sides, rose and fell in step with the “finger tapping” task" in locked.sentence
    assert steady.sentence == "Throughout the scan, 2 regions, all subcortical, rose and fell together."


def test_the_first_task_locked_slide_of_the_auditory_scan_names_both_auditory_cortices(shared, space):
    scan = load_real_scan("moae")
    biclusters = pipeline.run_search(scan, pipeline.RunSettings("episodes")).biclusters
    slide = next(
        candidate
        for candidate in load_content(factories.store_run(space, scan, biclusters).directory).slides
        if "task" in candidate.verdict
    )
    assert {"Temporal_Sup_L", "Temporal_Sup_R"} <= {scan.names[row] for row in slide.brain.overlay.colours}
    assert "the auditory cortex of both sides" in slide.sentence and slide.shown


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ("Heschl_L Temporal_Mid_R", "all temporal"),
        ("Heschl_L Temporal_Mid_R Temporal_Inf_R Temporal_Inf_L Insula_L", "mostly temporal"),
        ("LH_Vis_1 RH_Vis_2 LH_Default_PFC_1 LH_Default_PFC_2", "all in the visual and default networks"),
        ("Heschl_L Insula_L Cuneus_L Caudate_L Angular_L Rectus_L", ""),
        ("Heschl_L R1 R2", ""),
    ],
)
def test_a_location_is_described_only_for_a_majority(regions, expected):
    assert region_descriptions.describe_location([parse_region_name(name) for name in regions.split()]) == expected


def test_every_region_is_named_or_counted():
    regions = [parse_region_name(name) for name in ("Cuneus_L", "Cuneus_R", "Heschl_R", "R1", "R2", "R3")]
    first = ["Right Heschl's gyrus (primary auditory cortex)", "Cuneus, both sides"]
    assert region_descriptions.list_full_names(regions, 3) == [*first, "and 3 more"]
    assert region_descriptions.list_landmarks(regions) == ["the right auditory cortex"]


def test_the_order_is_preserved_when_slides_are_added_or_removed(space):
    directory = factories.store_run(space, factories.make_memory_scan()).directory
    arrangement = Arrangement(order=["trust", "gone", "bicluster-1", "overview"], chosen=[2, 99])
    shown = [slide["key"] for slide in slides.build_editable_deck(directory, arrangement)["slides"] if slide["shown"]]
    assert shown == ["trust", "bicluster-1", "bicluster-2", "bicluster-3", "overview"]


def test_standalone_slides_contain_only_the_shown_slides(space):
    scan = factories.make_memory_scan()
    directory = factories.store_run(space, scan, notes=(Note(f"Confounds are from {factories.SUBJECT}.tsv"),)).directory
    hidden = {"overview": False, "bicluster-1": False}
    arrangement = Arrangement(shown=hidden, notes={"bicluster-1": "a private doubt", "bicluster-2": "look here"})
    page = slides.render_slides(directory, arrangement)
    deck, anatomy = factories.parse_embedded_data(page)["deck"], factories.parse_embedded_data(page)["anatomy"]
    assert [slide["title"][:9] for slide in deck["slides"]] == ["Occipital", "How far c"]
    assert sum(map(bool, anatomy["titles"])) == 6
    assert "look here" in page
    assert not [
        secret for secret in (factories.SUBJECT, "private doubt", "frontal gyrus", str(directory)) if secret in page
    ]
    assert factories.SUBJECT in slides.render_slides(directory, arrangement.model_copy(update={"names": True}))
    with pytest.raises(InputError, match="No slide is chosen"):
        slides.render_slides(directory, Arrangement(shown=hidden | {"bicluster-2": False, "trust": False}))


def test_standalone_slides_contain_no_image_of_the_subjects_head(space):
    scan, pages = factories.make_memory_scan(), []
    for id in "ab":
        head = np.random.default_rng(ord(id)).uniform(1, 2, scan.atlas.volume.shape).astype(np.float32)
        run = factories.store_run(space, replace(scan, atlas=replace(scan.atlas, background=head)), id=id)
        pages.append(
            factories.parse_embedded_data(slides.render_slides(run.directory, Arrangement()))["anatomy"]["packed"]
        )
    assert pages[0] == pages[1]
