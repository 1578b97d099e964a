"""Loading, the analyses of several scans, results and plots, on in-memory inputs."""

import gc
import pickle

import nibabel
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import boldtile
from boldtile import plotting
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.model import Region
from tests.explore.factories import make_state_run
from tests.support.inputs import make_planted_series, write_table
from tests.support.samples import fill_regions

HOSTILE_NAME = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def example_result():
    return boldtile.EpisodeBiclustering(n_surrogates=19).fit(boldtile.datasets.make_example_scan()).result_


def make_arrays(count):
    return {f"sub-{index:02}": make_planted_series(index, 12, 60) for index in range(count)}


def test_every_public_name_resolves_and_has_a_docstring():
    assert all(getattr(boldtile, name).__doc__ for name in boldtile.__all__)
    assert not hasattr(boldtile, "missing")


def test_load_scan_takes_images_and_data_frames():
    series, labels = 100 + make_planted_series(0, 24, 80), np.arange(1, 25, dtype=np.int32).reshape(4, 3, 2)
    image, atlas = (
        nibabel.Nifti1Image(data, np.diag([3.0, 3, 3, 1])) for data in (fill_regions(labels, series), labels)
    )
    events = pd.DataFrame({"onset": [10.0], "duration": [20.0], "trial_type": ["listen"]})
    scan = boldtile.load_scan([image, image], atlas=atlas, tr=np.float32(2), events=events, clean="none")
    assert np.allclose(scan.data[:, :80], series, atol=1e-3) and scan.run_starts == (0, 80)
    assert (scan.tr, scan.events[0].condition, image.get_filename()) == (2, "listen", None)


def test_errors_name_keywords_instead_of_flags(tmp_path):
    with pytest.raises(boldtile.AmbiguousInputError, match=r"in seconds \(tr\)") as error:
        boldtile.load_scan(write_table(tmp_path / "scan.tsv"), high_pass=0.01)
    assert error.value.option == "tr"
    with pytest.raises(boldtile.InputError, match="no setting 'highpass'"):
        boldtile.load_scan(tmp_path / "scan.tsv", highpass=0.01)
    with pytest.raises(boldtile.InputError, match=r"^output_directory .* is not empty.* overwrite=True"):
        boldtile.compare_algorithms(make_arrays(1), ["ccc"], output_directory=tmp_path)


@pytest.mark.parametrize(
    ("scans", "options", "message"),
    [([], {}, "empty"), (["scan.tsv", np.eye(9)], {}, "not both"), (make_arrays(3), {"tr": 2}, "only to paths")],
)
def test_inconsistent_inputs_are_rejected(scans, options, message):
    with pytest.raises(boldtile.InputError, match=message):
        boldtile.analyse_group(scans, **options)


def test_the_image_has_the_voxels_of_the_biclusters_regions(example_result):
    image, regions = example_result.to_image(1), example_result.scan.regions
    voxels = nibabel.affines.apply_affine(np.linalg.inv(image.affine), [region.xyz for region in regions])
    at_centres = np.asarray(image.dataobj)[tuple(voxels.round().astype(int).T)] != 0
    assert (at_centres == example_result.rows[1]).mean() > 0.95 and at_centres.any()


def test_rows_of_the_frame_follow_the_masks(example_result):
    frame = example_result.to_frame()
    assert frame["n_regions"].tolist() == example_result.rows.sum(axis=1).tolist()
    assert frame["first_volume"].tolist() == example_result.columns.argmax(axis=1).tolist()


def test_the_preview_of_a_real_scan_starts_with_the_auditory_network(shared):
    scan = boldtile.load_scan(shared / "data/scans/moae/sub-01_task-auditory_space-MNI_bold.nii.gz")
    markup = boldtile.EpisodeBiclustering(n_surrogates=19).fit(scan).result_._repr_html_()
    assert "Heschl" in markup.partition("<tbody>")[2].partition("</tr>")[0]


def test_a_saved_result_loads_and_reports(example_result, tmp_path):
    example_result.save(tmp_path / "result")
    assert boldtile.load_result(tmp_path / "result").to_dict() == example_result.to_dict()
    example_result.save_report(tmp_path / "report.html")
    assert "Brain regions that act together" in (tmp_path / "report.html").read_text()
    with pytest.raises(boldtile.InputError, match="part of the result"):
        example_result.save_report(tmp_path / "result/result.json")
    (tmp_path / "result/result.npz").write_bytes(b"PK")
    with pytest.raises(boldtile.InputError, match="missing or damaged"):
        boldtile.load_result(tmp_path / "result")


@pytest.mark.parametrize("name", ["heatmap", "time_courses", "timeline", "participation", "significance"])
def test_plots_are_plotly_figures(example_result, name):
    plot = getattr(plotting, f"plot_{name}")
    figure = plot(example_result.scan, example_result)
    assert isinstance(figure, go.Figure) and figure.data
    assert plot(example_result.scan, example_result, 1).to_json() != figure.to_json()
    with pytest.raises(boldtile.InputError, match="has shape"):
        plot(example_result.scan.data.T, example_result)


def test_a_result_has_its_states_as_data_frames():
    result = boldtile.BiclusterResult(*make_state_run(), RunSettings())
    labels, measures, document = result.state_labels, result.state_measures, result.to_dict()
    assert result.summary == document["summary"]
    assert (labels - 1).fillna(-1).tolist() == [-1 if k is None else k for k in document["states"]["labels"]]
    assert measures["occupancy"].to_dict() == pytest.approx(labels.value_counts(normalize=True).to_dict())
    assert measures["verdict"].tolist()[2:] == ["Follows head motion", "Empty"]
    assert result.state_transitions.loc[1].to_dict() == {1: 0, 2: 6, 3: 0, 4: 0}
    signals, is_inside = result.scan.to_frame().T, (labels == 2).fillna(False)
    expected = signals[is_inside].corr() - signals[~is_inside].corr()
    assert np.allclose(result.compute_connectivity_difference(2), expected, atol=1e-4)
    for state in (0, 4, 5):
        with pytest.raises(boldtile.InputError, match=f"state={state} is not"):
            result.compute_connectivity_difference(state)
    for name in ("state_timeline", "state_connectivity", "state_dynamics", "response"):
        assert getattr(plotting, f"plot_{name}")(result.scan, result).data


def test_a_result_has_its_task_statistics_and_responses():
    result = boldtile.BiclusterResult(*make_state_run(), RunSettings())
    table = result.task_statistics.set_index(["bicluster", "contrast"])
    for entry in result.to_dict()["biclusters"][3]["task"]:
        assert {
            "contrast": entry["contrast"],
            **table.loc[4, entry["contrast"]][["effect", "t", "p_corrected"]],
        } == entry
    response = result.compute_response(3)
    assert response["signal"].corr(response["fitted"]) > 0.9 and response["fitted"].isna().sum() == 4
    tone = result.compute_event_average(3).query("condition == 'tone'")
    peak = tone.loc[tone["mean"].idxmax()]
    assert peak["time_s"] in (4, 6) and 0 < peak["ci_low"] < peak["ci_high"] and peak["n_events"] == 11


def test_a_result_without_states_or_events_says_so():
    result = boldtile.CCCBiclustering(n_surrogates=0).fit(make_planted_series()).result_
    assert result.task_statistics.empty and result.compute_response()["fitted"].isna().all()
    assert "no states" in plotting.plot_state_timeline(result.scan, result).layout.annotations[0].text
    with pytest.raises(boldtile.InputError, match="'ccc' fits no states"):
        result.state_labels  # noqa: B018
    with pytest.raises(boldtile.InputError, match="needs events and a TR"):
        result.compute_event_average()


def test_an_empty_result_converts_and_displays():
    result = boldtile.CCCBiclustering(min_rows=99).fit(make_planted_series()).result_
    assert result.rows.shape == (0, 30) and result.to_frame().empty and "found no bicluster" in result._repr_html_()
    assert plotting.plot_heatmap(result.scan, result).data


def test_names_stay_text_in_the_notebook_representation():
    regions = tuple(Region(f"{HOSTILE_NAME}{k}") for k in range(30))
    scan = boldtile.Scan.from_array(make_planted_series(), HOSTILE_NAME, regions=regions)
    markup = boldtile.EpisodeBiclustering(n_surrogates=0).fit(scan).result_._repr_html_()
    assert "<script>" not in markup and markup.count("&lt;script&gt;") > 1


def test_a_temporary_result_lasts_as_long_as_its_object(tmp_path):
    result = boldtile.compare_algorithms(make_arrays(2), "ccc", parameters={"symbols": np.arange(3, 5)}, n_surrogates=0)
    assert result.to_frame()["algorithm"].tolist() == ["ccc symbols=3", "ccc symbols=4"]
    assert all(plotting.plot_chart(result, name).layout.height for name in plotting.list_charts(result))
    with pytest.raises(TypeError, match="temporary directory"):
        pickle.dumps(result)
    result.save(tmp_path / "saved")
    directory, expected = result.directory, result.to_frame("runs")
    del result
    gc.collect()
    assert not directory.exists() and boldtile.load_result(tmp_path / "saved").to_frame("runs").equals(expected)


def test_the_example_group_has_a_module_that_separates_the_cases():
    scans, participants = boldtile.datasets.make_example_group()
    result = boldtile.analyse_group(scans, participants, predict="group", scores="score", n_surrogates=0)
    assert result.to_dict()["classification"]["auc"] > 0.75 and len(result.to_frame("predictions")) == len(scans)
    assert result.to_image().get_fdata().max() > 0.8
    assert all(plotting.plot_chart(result, name).data for name in plotting.list_charts(result))


def test_the_example_cohorts_subtypes_are_recovered():
    scans, participants = boldtile.datasets.make_example_cohort()
    result = boldtile.analyse_cohort(scans, participants, controls="group=control", score="symptoms")
    subjects = result.to_frame()
    subjects["participant_id"] = subjects["participant_id"].str.removeprefix("Simulated ")
    merged = subjects.merge(participants, on="participant_id")
    assert pd.crosstab(merged["subtype"], merged["true_subtype"]).max(axis=1).sum() > 0.95 * len(subjects)
    assert result.to_image().get_fdata().max() > 0
    assert all(plotting.plot_chart(result, name).data for name in plotting.list_charts(result))


def test_a_cohort_is_the_same_from_series_matrices_and_reordered_data_frames():
    def cluster(subjects):
        return boldtile.analyse_cohort(subjects, parameters={"subject_clusters": 2}).to_frame()

    series, names = make_arrays(14), list("abcdefghijkl")
    matrices = {name: np.corrcoef(data) for name, data in series.items()}
    frames = {name: pd.DataFrame(matrix, names, names) for name, matrix in matrices.items()}
    frames["sub-13"] = frames["sub-13"].iloc[::-1, ::-1]
    expected = cluster(series).drop(columns="scan length")
    for subjects in (matrices, frames):
        pd.testing.assert_frame_equal(cluster(subjects)[expected.columns], expected, atol=1e-3)
    stacked = cluster(np.array(list(matrices.values())))
    assert np.allclose(stacked["cluster_1"].abs().sum(), expected["cluster_1"].abs().sum(), atol=1e-2)
    features = pd.DataFrame([matrix[0, 1:] for matrix in matrices.values()], list(matrices), names[1:])
    assert set(cluster(features)["participant_id"]) <= set(series)
