"""Invariants of every registered algorithm, with both presets and no exemptions."""

import numpy as np
import pytest

from boldtile.engine import algorithms
from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.common.pipeline import RunSettings
from boldtile.engine.core.model import Scan
from boldtile.engine.core.parameters import PRESETS
from tests.support.inputs import simulate_ar1, simulate_state_series

pytestmark = pytest.mark.parametrize("name", algorithms.list_names())
presets = pytest.mark.parametrize("preset", PRESETS)


@pytest.fixture(scope="module")
def data():
    values = simulate_ar1(20, 48, seed=1)
    values[2:10, 10:30] = 0.3 * values[2:10, 10:30] + 2 * simulate_ar1(1, 20, seed=2)
    values.flags.writeable = False
    return values


def run_algorithm(scan, name, preset="default", seed=0, **values):
    return pipeline.run_pipeline(scan, RunSettings(name, preset, values, seed, surrogates=0, keep=None))


def list_members(biclusters):
    arrays = (
        biclusters.row_offsets,
        biclusters.rows,
        biclusters.column_offsets,
        biclusters.columns,
        biclusters.all_signs,
        biclusters.all_lags,
    )
    return [array.tolist() for array in arrays]


def assert_well_formed(biclusters, scan):
    for offsets, values, count in (
        (biclusters.row_offsets, biclusters.rows, len(scan.data)),
        (biclusters.column_offsets, biclusters.columns, scan.n_volumes),
    ):
        assert ((values >= 0) & (values < count)).all()
        owner = np.repeat(np.arange(len(biclusters)), np.diff(offsets))
        assert (np.diff(owner * count + values) > 0).all(), "members must ascend"
    assert not scan.censored[biclusters.columns].any()


def test_metadata_is_complete(name):
    algorithm = algorithms.get_algorithm(name)
    assert algorithm.title and algorithm.help.endswith(".")
    for preset in PRESETS:
        assert algorithm.describe(algorithm.parameters.resolve({}, preset)).endswith(".")
    assert all(declaration.title and declaration.help for declaration in algorithm.parameters.get_declarations())


@presets
def test_the_same_seed_gives_the_same_result_on_one_core_or_two(name, preset, data, configure):
    scan, results = Scan.from_array(data.copy()), []
    for threads in (1, 2):
        configure(threads=threads)
        results.append(run_algorithm(scan, name, preset, seed=3).biclusters)
    assert list_members(results[0]) == list_members(results[1])
    assert np.array_equal(scan.data, data)
    assert_well_formed(results[0], scan)


def test_default_result_is_non_empty_and_scale_invariant(name, data):
    if name == "states":  # it finds none in a scan without states
        data, _ = simulate_state_series(np.repeat([0, 1] * 3, 40), 0.8, regions=20)
    biclusters = run_algorithm(Scan.from_array(data), name).biclusters
    assert len(biclusters)
    assert list_members(run_algorithm(Scan.from_array(data * 1024), name).biclusters) == list_members(biclusters)


@presets
def test_a_constant_region_is_reported_and_excluded(name, preset, data):
    scan = Scan.from_array(np.where(np.arange(10)[:, None] == 4, 0.0, data[:10, :30]))
    result = run_algorithm(scan, name, preset)
    assert 4 not in result.biclusters.rows
    assert any("R5" in note.text for note in result.notes)
    assert_well_formed(result.biclusters, scan)


@presets
@pytest.mark.parametrize("tiny", [[[1, 0], [0, 0]], [[1, 2], [3, 5]], [[1, 2, 3]] * 3, [[0, 0], [0, 0]]], ids=str)
def test_a_tiny_input_gives_a_result(name, preset, tiny):
    scan = Scan.from_array(tiny)
    assert_well_formed(pipeline.run_pipeline(scan, RunSettings(name, preset, surrogates=3)).biclusters, scan)


def test_an_empty_result_names_the_setting_to_relax(name, data):
    result = pipeline.run_pipeline(Scan.from_array(data), RunSettings(name, values={"min_rows": 21}))
    assert len(result.biclusters) == 0
    assert algorithms.get_algorithm(name).empty_hint in result.notes[-1].text


def test_limits_are_enforced_and_reported(name, data):
    uncapped = run_algorithm(Scan.from_array(data), name, min_rows=3, min_columns=3)
    assert (uncapped.biclusters.n_rows >= 3).all() and (uncapped.biclusters.n_columns >= 3).all()
    capped = run_algorithm(Scan.from_array(data), name, min_rows=3, min_columns=3, max_results=1)
    assert len(capped.biclusters) <= 1
    if len(uncapped.biclusters) > 1:
        assert not capped.complete
        assert any("cut short" in note.text for note in capped.notes)


def test_biclusters_exclude_censored_volumes_and_contiguous_ones_stay_in_one_segment(name, data):
    scan = Scan.from_array(data, censored=np.isin(np.arange(48), [0, 15, 16]), run_starts=(0, 26))
    biclusters = run_algorithm(scan, name).biclusters
    assert_well_formed(biclusters, scan)
    if algorithms.get_algorithm(name).contiguous:
        for k in np.flatnonzero(biclusters.get_field("steady") != 1):
            columns = biclusters.get_columns(k)
            assert (np.diff(columns) == 1).all()
            assert not columns[0] < 26 <= columns[-1]
