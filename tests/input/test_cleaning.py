import numpy as np
import pytest
from nilearn import signal

from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Event
from boldtile.engine.io.confounds import MOTION, read_confounds
from boldtile.engine.io.events import read_events
from tests.input.helpers import format_table, join_notes, read
from tests.support.samples import make_series

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")

NAMES = ["A", "B", "C", "D"]
DATA = make_series(4, 120) + np.arange(120) / 4
MOTION_VALUES = np.random.default_rng(1).standard_normal((120, 6)).cumsum(axis=0) * [0.02, 0.02, 0.02, 4e-4, 4e-4, 4e-4]


def format_fd_table(n_volumes, *outliers):
    return format_table(
        ["framewise_displacement"], [[np.nan], *([2.0 if t in outliers else 0.1] for t in range(1, n_volumes))]
    )


@pytest.mark.parametrize("censored", [(), (30, 31, 77)])
@pytest.mark.parametrize("regress", ["none", "motion"])
@pytest.mark.parametrize("band", [(None, None), (0.01, None), (None, 0.1), (0.01, 0.1)])
@pytest.mark.parametrize("level", ["standard", "detrend", "standardise", "none"])
def test_cleaned_signals_match_nilearn(level, band, regress, censored, write_file):
    outliers = np.isin(np.arange(120), censored)
    confounds = write_file(
        "c.tsv", format_table([*MOTION, "framewise_displacement"], np.column_stack([MOTION_VALUES, outliers]))
    )
    options = {"clean": level, "high_pass": band[0], "low_pass": band[1], "regress": regress, "max_fd": 0.5}
    scan = read(write_file("scan.tsv", format_table(NAMES, DATA.T)), tr=2, confounds=confounds, **options)
    expected = signal.clean(
        DATA.T.copy(),
        detrend=level in ("standard", "detrend"),
        standardize="zscore_sample" if "standard" in level else None,
        confounds=MOTION_VALUES.copy() if regress == "motion" else None,
        sample_mask=np.flatnonzero(~outliers) if censored else None,
        filter="butterworth" if any(band) else False,
        high_pass=band[0],
        low_pass=band[1],
        t_r=2,
    )
    assert scan.censored.tolist() == outliers.tolist()
    np.testing.assert_allclose(scan.data[:, ~outliers], expected.T, atol=1e-5, rtol=0)


def test_spm_and_fsl_motion_files_give_the_same_displacement(write_file):
    spm = read_confounds(write_file("rp_scan.txt", format_table(None, MOTION_VALUES, "  ")))
    fsl = read_confounds(write_file("scan.par", format_table(None, np.roll(MOTION_VALUES, 3, axis=1), " ")))
    steps = np.abs(np.diff(MOTION_VALUES, axis=0))
    np.testing.assert_allclose(
        spm.compute_displacement(), [0, *(steps[:, :3].sum(axis=1) + 50 * steps[:, 3:].sum(axis=1))]
    )
    np.testing.assert_allclose(fsl.compute_displacement(), spm.compute_displacement())


def test_only_a_first_missing_confound_is_filled(write_file):
    path = write_file("scan.tsv", format_table(NAMES, DATA.T[:20]))

    def read_with_gap(line, length=20):
        values = MOTION_VALUES[:length, :2].copy()
        values[line, 1] = np.nan
        return read(path, confounds=write_file("c.tsv", format_table(["csf", "csf_derivative1"], values)), clean=None)

    assert "filled with the second in csf_derivative1" in join_notes(read_with_gap(0))
    with pytest.raises(InputError, match="no value for csf_derivative1 at volume 10"):
        read_with_gap(10)
    with pytest.raises(InputError, match=r"19 lines .* 20 volumes"):
        read_with_gap(0, 19)


def make_planted_data():
    data = np.random.default_rng(0).standard_normal((4, 20))
    data[:3, 5:15] = [2, -2, 2, 2, -2, -2, 2, -2, 2, -2]
    return data


def find_bicluster_columns(scan):
    biclusters = pipeline.run_pipeline(
        scan, RunSettings("ccc", values={"min_rows": 3}, surrogates=0, keep=None)
    ).biclusters
    return [biclusters.get_columns(k).tolist() for k in range(len(biclusters))]


def test_no_contiguous_bicluster_spans_censored_volumes(write_file):
    path = write_file("scan.tsv", format_table(NAMES, make_planted_data().T))
    assert any({8, 11} <= set(span) for span in find_bicluster_columns(read(path)))
    scan = read(path, confounds=write_file("fd.tsv", format_fd_table(20, 9, 10)), regress="none", max_fd=0.5)
    np.testing.assert_array_equal(scan.data[:, 11:], make_planted_data()[:, 11:])
    assert any({11, 12, 13} <= set(span) for span in find_bicluster_columns(scan))
    assert all(max(span) < 9 or min(span) > 10 for span in find_bicluster_columns(scan))


def test_no_contiguous_bicluster_crosses_a_run_boundary(write_file):
    halves = np.hsplit(make_planted_data(), 2)
    scan = read(*(write_file(f"run{k}.tsv", format_table(NAMES, half.T)) for k, half in enumerate(halves)))
    assert scan.run_starts == (0, 10)
    assert find_bicluster_columns(scan) and all(
        max(span) < 10 or min(span) >= 10 for span in find_bicluster_columns(scan)
    )


def test_runs_are_joined_by_region_name_with_shifted_onsets(write_file):
    first = write_file("sub-1_run-1_timeseries.tsv", format_table(NAMES, DATA[:, :10].T))
    second = write_file("sub-1_run-2_timeseries.tsv", format_table(NAMES[::-1], DATA[::-1, 10:20].T))
    third = write_file("sub-1_run-3_timeseries.tsv", format_table(["A", "C", "D"], DATA[[0, 2, 3], 20:30].T))
    write_file("sub-1_run-2_events.tsv", "onset\tduration\ttrial_type\n4\t2\ttone\n")
    scan = read(first, second, third, tr=2)
    np.testing.assert_array_equal(scan.data, DATA[[0, 2, 3], :30])
    assert "some run lacks them: B" in join_notes(scan, "warning")
    assert scan.events == (Event(24, 2, "tone"),)


def test_censored_ends_are_not_extrapolated(write_file):
    sine = np.sin(2 * np.pi * 0.04 * 2 * np.arange(60) + np.arange(4)[:, None])
    corrupted = sine.copy()
    corrupted[:, [0, 1, 2, 57, 58, 59]] = 1e4
    options = {"confounds": write_file("fd.tsv", format_fd_table(60, 57, 58, 59)), "regress": "none", "max_fd": 0.5}
    scan = read(
        write_file("s.tsv", format_table(NAMES, corrupted.T)),
        tr=2,
        high_pass=0.01,
        low_pass=0.1,
        drop_first=3,
        **options,
    )
    assert scan.n_volumes == 60
    assert np.abs(scan.data).max() < 2
    np.testing.assert_allclose(scan.data[:, 3:57].std(axis=1), sine.std(axis=1), rtol=0.25)


@pytest.mark.parametrize(
    ("band", "reason"),
    [((None, 0.25), "below 0.25 Hz"), ((None, 0.3), "below 0.25 Hz"), ((0.1, 0.01), "band is reversed")],
)
def test_invalid_filter_band_is_rejected(band, reason, write_file):
    with pytest.raises(InputError, match=reason):
        read(write_file("scan.tsv", format_table(NAMES, DATA.T)), tr=2, high_pass=band[0], low_pass=band[1])


def test_associated_files_attach_only_to_the_matching_run(write_file):
    write_file("dataset_description.json", "{}")
    write_file("task-a_bold.json", '{"RepetitionTime": 1.5}')
    write_file("task-a_events.tsv", "onset\tduration\n1\t1\n")
    write_file("sub-1/func/sub-1_task-a_run-1_desc-confounds_timeseries.tsv", format_fd_table(120, 5))
    write_file("sub-1/func/sub-1_task-a_run-10_events.tsv", "onset\tduration\n9\t1\n")
    first, second = (
        read(write_file(f"sub-1/func/sub-1_task-a_run-{k}_timeseries.tsv", format_table(NAMES, DATA.T))) for k in (1, 2)
    )
    assert (first.tr, first.motion[5], first.events) == (1.5, 2, (Event(1, 1, "event"),))
    assert second.motion is None


@pytest.mark.parametrize(
    "text",
    [
        "onset\tduration\ttrial_type\n10\t2.5\tgo\n4.5\tn/a\tgo\n",
        "\ufeffMy task;;\r\n\r\nTrial_Type;Onset;Duration\r\ngo;4,5;0\r\ngo;10;2,5\r\n",
        "4.5 0 1\n10 2.5 1\n20 1 0\n",
    ],
)
def test_events_are_parsed_in_every_dialect(text, write_file):
    assert read_events(write_file("go.txt", text)) == [Event(4.5, 0, "go"), Event(10, 2.5, "go")]
