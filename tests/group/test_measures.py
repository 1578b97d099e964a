import numpy as np
import pytest

from boldtile.engine.analyses.group import conditions, occurrences
from boldtile.engine.analyses.group.design import Design, build_design, check_columns
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.analyses.group.statistics import compute_statistics
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Event
from boldtile.engine.io.participants import Participants
from tests.group import factories


def make_mask(*spans):
    return np.isin(np.arange(100), [t for start, stop in spans for t in range(start, stop)])


def test_rate_duration_and_share_exclude_censored_volumes():
    members = [factories.make_member(censored=range(15, 25)), factories.make_member()]
    result = occurrences.compute_measures({0: make_mask((10, 15), (25, 30), (60, 80))}, members)
    assert result["rate"].tolist() == pytest.approx([2 / 3, 0]) and result["share"].tolist() == pytest.approx(
        [1 / 3, 0]
    )
    assert result["duration"][0] == 30 and np.isnan(result["duration"][1])


def test_one_unknown_tr_puts_every_scan_in_volumes():
    result = occurrences.compute_measures(
        {0: make_mask((0, 20))}, [factories.make_member(), factories.make_member(tr=None)]
    )
    assert (result["rate"][0], result["duration"][0]) == (1, 20)


def test_a_module_is_associated_with_the_condition_of_each_scans_events():
    rng, starts = np.random.default_rng(0), range(5, 65, 6)
    members = [
        factories.make_member(events=(Event(0, 2 * t - 5, "rest"), Event(2 * t - 5, 50, "memory"))) for t in starts
    ]
    locked = {scan: make_mask((t, t + 20)) for scan, t in enumerate(starts)}
    shifted = {scan: np.roll(mask, rng.integers(100)) for scan, mask in locked.items()}
    first, second = conditions.match_conditions([locked, shifted], members, rng)
    assert (first["condition"], first["share"]["memory"]) == ("memory", 1) and first["p"] < 0.01 < 0.05 < second["p"]
    assert first["expected"]["memory"] == pytest.approx(0.25, abs=0.02)
    assert conditions.match_conditions([locked], [factories.make_member()] * 10, rng) == [None]


def compute_first_statistic(values, design):
    return compute_statistics([{"rate": np.array(values, float), "share": np.array(values, float)}], design, 0)[0]


def test_a_difference_has_the_sign_of_the_first_group_and_a_covariate_can_explain_it():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 20)
    age = rng.normal(-2.0 * labels, 1)
    values = age + rng.normal(0, 0.5, 40)
    result = compute_first_statistic(values, factories.make_design(labels))
    assert result["r"] > 0.5 and result["p_corrected"] < 0.01
    assert result["means"] == pytest.approx([values[:20].mean(), values[20:].mean()])
    assert (
        compute_first_statistic(values, factories.make_design(labels, covariates=[factories.make_variable(age)]))[
            "p_corrected"
        ]
        > 0.05
    )


def test_repeated_scans_of_a_subject_add_no_evidence():
    values, labels = np.random.default_rng(0).normal(size=12), np.arange(12) % 2
    single, repeated = (
        compute_first_statistic(values, factories.make_design(labels)),
        compute_first_statistic(values.repeat(5), factories.make_design(labels.repeat(5), np.arange(60) // 5)),
    )
    assert repeated["n"] == 12 and (repeated["r"], repeated["p"]) == pytest.approx((single["r"], single["p"]), abs=0.03)


def test_conditions_within_subjects_are_compared_in_pairs():
    rng, labels = np.random.default_rng(0), np.tile([0, 1], 12)
    values = rng.normal(0, 10, 12).repeat(2) + rng.normal(1 - labels, 0.2)
    assert (
        compute_first_statistic(values, factories.make_design(labels, np.arange(24) // 2))["p"]
        < 0.01
        < 0.5
        < compute_first_statistic(values, factories.make_design(labels))["p"]
    )


def test_a_score_missing_for_all_subjects_gives_nan():
    assert np.isnan(
        compute_first_statistic([1, 2, 3], Design("abc", scores=[factories.make_variable([np.nan] * 3)]))["r"]
    )


TABLE = Participants(
    "people.tsv",
    {
        "participant_id": ["sub-1", "sub-2", "sub-3", "sub-4"],
        "Group": ["Control", "patient", "n/a", "other"],
        "age": ["20", "30", "40", "50"],
    },
)


def test_scans_are_matched_to_subjects_and_controls_are_the_second_level():
    names = ["sub-01_run-1", "sub-01_run-2", "sub-02_run-1", "sub-03_run-1", "sub-09_run-1"]
    design = build_design(names, TABLE, GroupSettings(predict="group"))
    assert design.subjects == ["sub-1", "sub-1", "sub-2", "sub-3", "sub-09"]
    assert design.predict.levels == ("patient", "Control")
    np.testing.assert_equal(design.predict.values, [1, 1, 0, np.nan, np.nan])
    assert "sub-09_run-1" in design.notes[0].text and "missing for 1 scan" in design.notes[1].text
    with pytest.raises(InputError, match="Group has 3: Control, other, patient"):
        build_design(["sub-1", "sub-2", "sub-4"], TABLE, GroupSettings(predict="group"))


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (None, {"predict": "group"}, "--participants"),
        (TABLE, {"predict": "grupo"}, "no column 'grupo'"),
        (TABLE, {"covariates": ("age",)}, "--predict"),
        (TABLE, {"scores": ("age",), "covariates": ("AGE",)}, "both tested and adjusted for"),
    ],
)
def test_columns_are_checked_before_any_scan_is_read(table, settings, message):
    with pytest.raises(InputError, match=message):
        check_columns(table, GroupSettings(**settings))


def test_a_numeric_site_is_categorical():
    table = Participants("people.tsv", TABLE.columns | {"Site": ["1", "2", "7", "7"]})
    design = build_design(TABLE.columns["participant_id"], table, GroupSettings(scores=("age",), covariates=("site",)))
    assert design.covariates[0].to_design_matrix().shape == (4, 3)


def test_the_error_for_an_unknown_setting_lists_module_and_algorithm_settings():
    with pytest.raises(InputError, match=r"no setting 'max_module'.*max_modules.*min_rows"):
        GroupSettings(values={"max_module": 3}).resolve_defaults()
