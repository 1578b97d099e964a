"""Convert the arguments of the Python API to the engine's types, and its error messages to the API's terms."""

import numbers
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Region, Scan
from boldtile.engine.core.parallel import limit_threads
from boldtile.engine.io import limits
from boldtile.engine.io.atlases.labels import deduplicate_names
from boldtile.engine.io.options import ScanOptions

type PathLike = str | os.PathLike[str]

_KEYWORD_BY_FLAG = {"out": "output_directory", "overwrite": "overwrite=True"}


@contextmanager
def translate_flags() -> Iterator[None]:
    """In an InputError, name the keyword argument instead of the command-line flag."""
    try:
        yield
    except InputError as error:
        flag = r"(?<![\w/-])--([a-z][a-z-]*)"
        error.args = (re.sub(flag, lambda m: _KEYWORD_BY_FLAG.get(m[1], m[1].replace("-", "_")), str(error)),)
        raise


@contextmanager
def limit_all_threads(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads, each with single-threaded BLAS and OpenMP, so that results do not depend on the cores."""
    import scipy.linalg  # noqa: F401  (the limit applies only to libraries that are already loaded)
    import sklearn  # noqa: F401
    from threadpoolctl import threadpool_limits

    if n_jobs is not None and not (isinstance(n_jobs, numbers.Integral) and n_jobs):
        raise InputError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")
    if n_jobs is not None and n_jobs < 0:
        n_jobs = max(1, (os.process_cpu_count() or 1) + 1 + n_jobs)
    with limit_threads(n_jobs), threadpool_limits(1), translate_flags():
        yield


def to_builtin(value: Any) -> Any:
    """Convert NumPy scalars and arrays, as parameter grids produce them, and tuples, to plain values and lists."""
    if isinstance(value, Mapping):
        return {key: to_builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(to_builtin, value))
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def to_seed(random_state: int | np.random.RandomState | None) -> int:
    from sklearn.utils import check_random_state

    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def to_path(value: Any, stem: Path) -> Path:
    """Return a path unchanged. Write a nibabel image or a table to `stem` plus a suffix, for the file readers."""
    if is_path(value):
        return Path(value).expanduser()
    if hasattr(value, "to_filename") and hasattr(value, "affine"):
        value.__class__.from_image(value).to_filename(path := stem.with_suffix(".nii"))
    elif hasattr(value, "to_csv"):
        has_labels = value.index.name is not None or value.index.dtype.kind not in "iu"
        value.to_csv(path := stem.with_suffix(".tsv"), sep="\t", index=has_labels, na_rep="n/a")
    else:
        raise InputError(f"{stem.name} must be a path, a NIfTI image or a DataFrame, not {type(value).__name__}.")
    return path


def to_scan_options(options: Mapping[str, Any], temporary_directory: Path) -> ScanOptions:
    values = {name: to_builtin(value) for name, value in options.items() if value is not None}
    for name in values.keys() & {"atlas", "labels", "confounds", "events"}:
        values[name] = str(to_path(options[name], temporary_directory / name))
    return ScanOptions.resolve(values)


def to_scan(data: Any, name: str = "X") -> Scan:
    """Return a Scan unchanged, and copy a regions x volumes matrix. A DataFrame's index names the regions."""
    from sklearn.utils import check_array

    if isinstance(data, Scan):
        return data
    matrix = check_array(data, dtype=np.float64, order="C", copy=True, ensure_min_samples=2, ensure_min_features=2)
    limits.check_scan_size(Path(name), *matrix.shape)
    if hasattr(data, "columns") and hasattr(data, "index") and data.index.dtype.kind not in "iu":
        return Scan.from_array(matrix, name, regions=tuple(map(Region, deduplicate_names([*map(str, data.index)]))))
    return Scan.from_array(matrix, name)
