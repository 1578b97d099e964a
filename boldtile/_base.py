"""The base class of the estimators."""

import textwrap
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, BiclusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from boldtile._arguments import limit_all_threads, to_builtin, to_scan, to_seed
from boldtile.engine import algorithms
from boldtile.engine.analyses.common.execution import AnalysisContext
from boldtile.engine.analyses.common.pipeline import MAX_OVERLAP, RunSettings
from boldtile.engine.analyses.run.workflow import ANALYSIS
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.results import BiclusterResult

COMMON_DOCUMENTATION = f"""n_surrogates : int, default=99
    Surrogate scans per null model. The whole search is repeated on each; 0 skips the tests.
max_biclusters : int or None, default=50
    How many to keep, of the episodes and of the steady networks, whose cells overlap no better
    one's by a Jaccard index above {MAX_OVERLAP}. None keeps every bicluster.
contrasts : sequence of str, default=()
    Expressions to test besides each condition, such as "2bk_* - 0bk_*". They need a Scan with events.
random_state : int, RandomState or None, default=0
    The same seed gives the same result on any number of threads.
n_jobs : int, optional
    Number of threads. The default is all cores, or BOLDTILE_THREADS.

Attributes
----------
rows_ : boolean ndarray of shape (n_biclusters, n_regions)
    The regions of each bicluster, significant or not: episodes, then steady networks, each best first.
columns_ : boolean ndarray of shape (n_biclusters, n_volumes)
    The volumes of each bicluster.
result_ : BiclusterResult
    The metrics, p-values, signs and lags.
"""


@dataclass(kw_only=True, eq=False, repr=False)
class BaseBiclustering(BiclusterMixin, BaseEstimator):
    """Base class of the estimators, which take keyword arguments only."""

    _algorithm: ClassVar[str]

    min_rows: int = 2
    min_columns: int = 2
    max_results: int = 2_000_000
    max_seconds: float = 120.0
    n_surrogates: int = RunSettings.surrogates
    max_biclusters: int | None = RunSettings.keep
    contrasts: Sequence[str] = ()
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None

    def __init_subclass__(cls, algorithm: str = "", **options: Any) -> None:
        """Complete the docstring of a class that names its `algorithm` from that algorithm's declarations."""
        super().__init_subclass__(**options)
        if not algorithm:
            return
        cls._algorithm, lines = algorithm, [cls.__doc__ or "", "", "Parameters", "----------"]
        for field in algorithms.get_algorithm(algorithm).parameters.get_declarations():
            kind = "{" + ", ".join(map(repr, field.choices)) + "}" if field.choices else field.type.__name__
            lines.append(f"{field.name} : {kind}{' or None' * field.optional}, default={field.default!r}")
            lines += textwrap.wrap(f"{field.title}. {field.help}", 100, initial_indent="    ", subsequent_indent="    ")
        cls.__doc__ = "\n".join([*lines, COMMON_DOCUMENTATION])

    @classmethod
    def from_preset(cls, preset: str, **parameters: Any) -> Self:
        """Return an estimator with the values of `preset`, "default" or "study", overridden by `parameters`."""
        values = algorithms.get_algorithm(cls._algorithm).parameters.resolve(preset=preset).model_dump()
        return cls(**values | parameters)

    def fit(self, X: Scan | ArrayLike, y: None = None) -> Self:
        """Find the biclusters of `X`, and test them against chance.

        Parameters
        ----------
        X : Scan or array-like of shape (n_regions, n_volumes)
            Finite values. nilearn's maskers return the transpose of this. An array is not cleaned or scaled.
            The index of a DataFrame names the regions.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        settings = self._to_settings()
        validate_data(self, X.data if isinstance(X, Scan) else X, skip_check_array=True)
        scan = to_scan(X)
        self.n_features_in_ = scan.n_volumes
        with limit_all_threads(self.n_jobs):
            ((_, result),) = deque(ANALYSIS.compute_results((scan, None), settings, AnalysisContext(Path())), maxlen=1)
        self.result_ = BiclusterResult(scan, result, settings)
        return self

    def _to_settings(self) -> RunSettings:
        names = algorithms.get_algorithm(self._algorithm).parameters.model_fields
        values, seed = {name: to_builtin(getattr(self, name)) for name in names}, to_seed(self.random_state)
        counts = to_builtin(self.n_surrogates), to_builtin(self.max_biclusters)
        contrasts = to_builtin(self.contrasts)
        try:
            return RunSettings(self._algorithm, "default", values, seed, *counts, contrasts).resolve_defaults()
        except InputError as error:
            name, _, problem = str(error).partition(" ")
            keyword = {"seed": "random_state", "surrogates": "n_surrogates", "keep": "max_biclusters"}.get(name, name)
            raise InputError(f"{keyword} {problem}") from None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    @property
    def rows_(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.result_.rows

    @property
    def columns_(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.result_.columns
