"""The estimators against scikit-learn's conventions and against the algorithms' declarations."""

import inspect
import os
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import consensus_score
from sklearn.model_selection import ParameterGrid
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

import boldtile
from boldtile import estimators
from boldtile.engine import algorithms
from boldtile.engine.core.parallel import map_in_threads
from tests.support.inputs import make_planted_series, simulate_state_series

CLASSES = [getattr(boldtile, name) for name in estimators.__all__]
for_each_class = pytest.mark.parametrize("estimator_class", CLASSES)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Graph is not fully connected")
@parametrize_with_checks([cls(n_surrogates=0) for cls in CLASSES])
def test_scikit_learn_check(estimator, check):
    """No check is expected to fail. scikit-learn skips its array API check unless SCIPY_ARRAY_API is set."""
    check(estimator)


def test_each_algorithm_has_one_estimator():
    assert sorted(cls._algorithm for cls in CLASSES) == sorted(algorithms.list_names())


@for_each_class
def test_keywords_match_the_declarations(estimator_class):
    keywords = inspect.signature(estimator_class).parameters
    declarations = algorithms.get_algorithm(estimator_class._algorithm).parameters.get_declarations()
    common = {"n_surrogates", "max_biclusters", "contrasts", "random_state", "n_jobs"}
    assert set(keywords) == {field.name for field in declarations} | common
    study = estimator_class.from_preset("study")
    for field in declarations:
        assert (keywords[field.name].default, getattr(study, field.name)) == (field.default, field.study)
        assert not field.choices or get_args(keywords[field.name].annotation) == field.choices
    assert all(f"\n{name} : " in estimator_class.__doc__ for name in keywords)


@for_each_class
def test_a_clone_gives_the_same_biclusters_on_another_number_of_threads(estimator_class):
    data = make_planted_series(1, 20, 60)
    fitted = estimator_class(n_surrogates=0, random_state=3, n_jobs=1)
    if estimator_class is boldtile.StateBiclustering:  # it finds none in a scan without states
        data, _ = simulate_state_series(np.repeat([0, 1] * 3, 40), 0.8, regions=20)
    fitted.fit(data)
    copy = clone(fitted).set_params(n_jobs=2)
    with pytest.raises(NotFittedError):
        _ = copy.rows_
    assert consensus_score(fitted.biclusters_, copy.fit(data).biclusters_) == 1
    assert fitted.rows_.shape == (len(fitted.result_), 20) and fitted.columns_.shape == (
        len(fitted.result_),
        data.shape[1],
    )
    assert fitted.get_submatrix(0, data).shape == fitted.get_shape(0)


def test_planted_biclusters_are_recovered_from_a_plain_array():
    data, rows, columns = boldtile.datasets.make_biclusters(noise=0.3)
    environment, original = dict(os.environ), data.copy()
    estimator = boldtile.EpisodeBiclustering(n_surrogates=19).fit(data)
    significant = (estimator.result_.to_frame()["p_transient"] <= 0.05).to_numpy()
    assert consensus_score((estimator.rows_[significant], estimator.columns_[significant]), (rows, columns)) > 0.8
    assert dict(os.environ) == environment and np.array_equal(data, original)
    assert not np.shares_memory(data, estimator.result_.scan.data)


def test_the_index_of_a_data_frame_names_the_regions():
    frame = pd.DataFrame(make_planted_series(), index=[f"area {k}" for k in range(30)])
    result = boldtile.EpisodeBiclustering(n_surrogates=0).fit(frame).result_
    assert result.to_frame()["regions"][0] == ", ".join(frame.index[result.rows[0]])
    assert result.scan.to_frame().equals(frame)


def test_numpy_values_from_a_parameter_grid_are_accepted():
    (values,) = ParameterGrid({name: np.array([3]) for name in ("clusters", "n_surrogates", "random_state")})
    assert len(boldtile.WardBaseline(**values).fit(make_planted_series()).result_) == 3


@pytest.mark.parametrize("name", ["min_rows", "n_surrogates", "max_biclusters", "random_state"])
def test_an_invalid_parameter_is_named_by_its_keyword(name):
    with pytest.raises(ValueError, match=f"^{name} must be a whole number"):
        boldtile.ISA(**{name: -1}).fit(make_planted_series())


def test_worker_threads_limit_openmp_without_the_environment_variable(monkeypatch, configure):
    def count_openmp_threads(_):
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "openmp"}

    configure(threads=2)
    monkeypatch.delenv("OMP_NUM_THREADS")
    with threadpool_limits(2):
        assert list(map_in_threads(count_openmp_threads, range(2))) == [{1}, {1}]
