"""Find which brain regions act together, and when.

The public names are imported on first use, so that importing this package loads neither NumPy nor Dash.
"""

# ruff: noqa: F401, F403  (these imports are for type checkers; `__getattr__` resolves the names)
import importlib
from typing import TYPE_CHECKING, Any

from boldtile._version import __version__

if TYPE_CHECKING:
    from boldtile import datasets, plotting
    from boldtile.analyses import *
    from boldtile.engine.core.errors import AmbiguousInputError, InputError
    from boldtile.engine.core.model import Scan
    from boldtile.estimators import *
    from boldtile.results import *
    from boldtile.scans import load_scan

_NAMES_BY_MODULE = {
    "scans": "load_scan",
    "engine.core.model": "Scan",
    "estimators": "AutoBiclustering StateBiclustering ActivationBiclustering "
    "EpisodeBiclustering BicPAM Bimax CCCBiclustering BayesianCoclustering ConsensusBiclustering FABIA "
    "ISA SpectralBiclustering XMotifs KMeansBaseline SpectralClusteringBaseline WardBaseline "
    "SlidingWindowStates CoactivationPatterns LEiDA HiddenMarkovStates",
    "analyses": "compare_algorithms analyse_group analyse_cohort",
    "results": "load_result AnalysisResult BiclusterResult ComparisonResult GroupResult CohortResult",
    "engine.core.errors": "InputError AmbiguousInputError",
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
__all__ = [*_MODULE_BY_NAME, "datasets", "plotting"]


def __getattr__(name: str) -> Any:
    if name in _MODULE_BY_NAME:
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    if name == "server":  # for `gunicorn boldtile:server`
        from boldtile.components.application import create_app

        return create_app().server
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
