import shutil

import numpy as np
import pytest
from scipy.io import savemat

from boldtile.engine.analyses.cohort import adjustment
from boldtile.engine.analyses.cohort.reading import read_cohort
from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.cohort.variables import join_participants
from boldtile.engine.core.errors import InputError
from boldtile.engine.io.participants import Participants, read_participants
from tests.cohort.files import REGIONS, simulate_subjects, write_participants, write_series

SERIES, TRUTH = simulate_subjects(8, 4)
MATRICES = np.array([np.corrcoef(x) for x in SERIES.values()])
EXPECTED = np.arctanh(MATRICES[:, *np.triu_indices(len(REGIONS), 1)])


def read(*paths, participants=None, **settings):
    return join_participants(*read_cohort(paths, None, participants), CohortSettings(**settings))


def test_a_zip_of_time_series_gives_fisher_z_and_includes_its_participants(tmp_path):
    write_participants(write_series(tmp_path / "study", SERIES) / "participants.tsv", SERIES, TRUTH)
    shutil.make_archive(tmp_path / "study", "zip", tmp_path, "study")
    cohort = read(tmp_path / "study.zip", controls="Group=CONTROL", score="outcome")
    assert (cohort.ids, cohort.controls) == (tuple(SERIES), tuple(TRUTH < 0))
    assert np.allclose(cohort.values, EXPECTED, atol=1e-3)


def _write_labelled_matrix(path, matrix, order):
    lines = [",".join([REGIONS[i], *(f"{matrix[i, j]:.6f}" for j in order)]) for i in order]
    path.write_text("\n".join([",".join(["", *(REGIONS[i] for i in order)]), *lines]))


WRITERS = {
    "plain": lambda path, m: np.savetxt(path.with_suffix(".txt"), m),
    "one triangle": lambda path, m: np.savetxt(path.with_suffix(".csv"), np.triu(m), delimiter=","),
    "covariances": lambda path, m: np.save(path, m * np.outer(*[np.arange(1, len(m) + 1)] * 2)),
    "matlab": lambda path, m: savemat(path.with_suffix(".mat"), {"FC": m}),
    "labelled": lambda path, m: _write_labelled_matrix(
        path.with_suffix(".csv"), m, np.roll(range(len(m)), 5 * ("5" in path.name))
    ),
}


@pytest.mark.parametrize("form", WRITERS)
def test_matrices_give_the_same_as_time_series(tmp_path, form):
    for id, matrix in zip(SERIES, MATRICES, strict=True):
        WRITERS[form](tmp_path / f"{id}_conn", matrix)
    cohort = read(tmp_path)
    assert cohort.ids == tuple(SERIES)
    assert np.allclose(cohort.values, EXPECTED, atol=1e-4)


@pytest.mark.parametrize("axis", [0, 2])
def test_matrices_may_be_stacked_on_the_first_or_last_axis(tmp_path, axis):
    np.save(tmp_path / "stack.npy", np.moveaxis(MATRICES, 0, axis))
    assert np.allclose(read(tmp_path / "stack.npy").values, EXPECTED, atol=1e-4)


def test_regions_are_aligned_by_name_and_every_exclusion_has_its_reason(tmp_path):
    series = {id: x.copy() for id, x in SERIES.items()}
    series["sub-003"][[2, 5]] = 7.0
    series["sub-008"] = series["sub-007"]
    series["sub-099"] = series.pop("sub-006")
    directory = write_series(tmp_path / "scans", series)
    write_series(directory, {"sub-001": series["sub-001"][::-1]}, REGIONS[::-1])
    write_series(directory, {"sub-002": series["sub-002"]}, [f"Other{k}" for k in range(len(REGIONS))])
    (directory / "sub-004_timeseries.tsv").write_text("")
    table = write_participants(tmp_path / "people.tsv", SERIES, TRUTH)
    cohort = adjustment.filter_subjects(read(directory, participants=table, controls="group=control"), [], 0.05)
    reasons = {exclusion.id: exclusion.reason for exclusion in cohort.excluded}
    expected = {2: "are not the cohort's", 3: "(Area2, Area5)", 4: "empty", 6: "no data", 8: "sub-007", 99: "No rows"}
    assert len(reasons) == len(expected)
    assert all(fragment in reasons[f"sub-{number:03d}"] for number, fragment in expected.items())
    assert np.allclose(cohort.values[0], EXPECTED[0], atol=1e-3)


def test_a_table_of_features_keeps_ids_codes_and_the_score_out_of_the_features(tmp_path):
    lines = [f"{7 + i};{i},5;{-9999 if i == 2 else i * i};{20 - i}" for i in range(6)]
    (path := tmp_path / "all.csv").write_text("\n".join(["Study 4", "", "Subject;a;b;HAMD", *lines]))
    cohort = read(path, participants=path, score="hamd")
    assert (cohort.ids[:2], cohort.columns) == (("7", "8"), ("a", "b"))
    assert np.array_equal(cohort.values[1:3], [[1.5, 1], [2.5, np.nan]], equal_nan=True)
    assert cohort.variables["score"].values.tolist() == [20, 19, 18, 17, 16, 15]


@pytest.mark.parametrize(
    ("ids", "names"),
    [
        (["sub-1", "sub-10", "sub-2"], ["sub-10_run-1_bold", "sub-02_run-1_bold", "sub-01_run-2_bold"]),
        (["1", "10", "2"], ["ROISignals_010", "ROISignals_002", "ROISignals_001"]),
        (["200", "50010", "50002.0"], ["NYU_0050010_rois_cc200", "Yale_0050002_rois_cc200", "USM_0000200_rois_cc200"]),
        (["a1", "B10", "b2"], ["b10", "B2", "A1"]),
    ],
)
def test_ids_match_across_formats(ids, names):
    assert Participants("t", {"participant_id": ids}).match_names(names).rows.tolist() == [1, 2, 0]


def test_missing_codes_are_parsed_and_text_among_numbers_is_rejected(tmp_path):
    (path := tmp_path / "p.csv").write_text("id,srs,iq,sex\n1,-9999,100,M\n2,n/a,high,m\n3,99,90,F\n4,999,95,\n")
    table = read_participants(path)
    assert table.parse_variable("SRS").to_cells() == [None, None, 99, None]
    assert table.parse_variable("sex").to_cells() == ["M", "M", "F", None]
    with pytest.raises(InputError, match="holds numbers, and also 'high'"):
        table.parse_variable("iq")
    with pytest.raises(InputError, match="Its columns are: id, srs, iq, sex"):
        table.parse_variable("age")


@pytest.mark.parametrize(
    "text",
    [
        "a,b,id\n1.5,2,x7\n3,4,x2\n5,6,x4",
        "id,group,a,b\nx7,p,1.5,2\nx2,p,3,4\nx4,c,5,6",
        "id,a,b\nx7,1.5,2\nx2,3,4\nx4,5,6\nTotal,9.5,12",
        "a,id,b\n1.5,7,2\n3,2,4\n5,4,6",
    ],
)
def test_ids_are_found_in_any_column_and_a_total_row_is_dropped(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text)
    cohort = read(path)
    assert ([id.lstrip("x") for id in cohort.ids], cohort.values.tolist()) == (list("724"), [[1.5, 2], [3, 4], [5, 6]])


def test_a_matrix_is_never_read_as_a_time_series(tmp_path):
    (path := tmp_path / "m.csv").write_text("C,B,A,\n0.2,0.1,1,A\n0.3,1,0.1,B\n1,0.3,0.2,C")
    assert np.tanh(read_cohort([path, path])[0].values[0]) == pytest.approx([0.3, 0.2, 0.1])
    path.write_text(",A,B,C\nA,1,0.1,0.2\nB,0.1,1,0.3\nC,0.2,0.3,1\nTotal,1.3,1.4,1.5")
    with pytest.raises(InputError, match="not a square, symmetric matrix"):
        read_cohort([path, path])
