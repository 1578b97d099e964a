"""The analyses of several scans."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from boldtile import _arguments as arguments
from boldtile._arguments import PathLike
from boldtile.engine.analyses.cohort import workflow as cohort_workflow
from boldtile.engine.analyses.cohort.settings import CohortSettings
from boldtile.engine.analyses.cohort.variables import join_participants
from boldtile.engine.analyses.common import connectivity
from boldtile.engine.analyses.common.execution import OutputOptions
from boldtile.engine.analyses.compare import workflow as compare_workflow
from boldtile.engine.analyses.compare.digest import Subject
from boldtile.engine.analyses.compare.plan import make_plan
from boldtile.engine.analyses.group import workflow as group_workflow
from boldtile.engine.analyses.group.settings import GroupSettings
from boldtile.engine.core.errors import InputError
from boldtile.engine.core.model import Scan
from boldtile.engine.io.atlases.labels import deduplicate_names
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.io.participants import Participants, read_participants
from boldtile.results import CohortResult, ComparisonResult, GroupResult

__all__ = ["analyse_cohort", "analyse_group", "compare_algorithms"]

_COMMON_PARAMETERS = """random_state : int, RandomState or None, default=0
    The same seed gives the same result on any number of threads.
n_jobs : int, optional
    Number of threads. The default is all cores, or BOLDTILE_THREADS.
output_directory : path, optional
    Like `--out`. By default the result is in a temporary directory until it is garbage-collected.
overwrite : bool, default=False
    Replace a different result in `output_directory`.
**scan_options
    How paths are read, as in `load_scan`."""


def _document_common_parameters[F](function: F) -> F:
    function.__doc__ = (function.__doc__ or "").replace("{common}", _COMMON_PARAMETERS)
    return function


@dataclass(frozen=True)
class _Call:
    """The converted arguments of one call. Exactly one of `paths` and `scans` is non-empty."""

    paths: list[Path]
    scans: list[tuple[str, Scan]]
    options: ScanOptions
    table_path: Path | None
    output: OutputOptions
    temporary_output: tempfile.TemporaryDirectory | None

    def read_participants(self) -> Participants | None:
        return read_participants(self.table_path) if self.table_path else None


def _split_inputs(inputs: Any) -> tuple[list[Path], list[tuple[str, Scan]]]:
    if isinstance(inputs, Mapping):
        return [], [(str(name), arguments.to_scan(data, str(name))) for name, data in inputs.items()]
    is_single = arguments.is_path(inputs) or getattr(inputs, "ndim", 0) == 2 or not isinstance(inputs, Iterable)
    entries = [inputs] if is_single else list(inputs)
    if all(map(arguments.is_path, entries)):
        return [Path(entry).expanduser() for entry in entries], []
    if any(map(arguments.is_path, entries)):
        raise InputError("Give either paths or loaded scans, not both. Read the paths with load_scan first.")
    scans = [arguments.to_scan(entry, f"scan-{number}") for number, entry in enumerate(entries, 1)]
    return [], list(zip(deduplicate_names([scan.name for scan in scans]), scans, strict=True))


@contextmanager
def _prepare_call(
    inputs: Any, table: Any, options: Mapping[str, Any], n_jobs: int | None, directory: PathLike | None, overwrite: bool
) -> Iterator[_Call]:
    with arguments.limit_all_threads(n_jobs), tempfile.TemporaryDirectory(prefix="boldtile-") as scratch:
        scan_options, (paths, scans) = arguments.to_scan_options(options, Path(scratch)), _split_inputs(inputs)
        if not (paths or scans):
            raise InputError("The input is empty. Give paths, Scan objects or arrays.")
        if scans and options:
            raise InputError(f"Scan options ({', '.join(options)}) apply only to paths. Pass them to load_scan.")
        table_path = None if table is None else arguments.to_path(table, Path(scratch, "participants"))
        temporary = None if directory else tempfile.TemporaryDirectory(prefix="boldtile-")
        output_path = Path(temporary.name if temporary else directory or "").expanduser().resolve()
        output = OutputOptions(output_path, overwrite=overwrite, input_paths=[table_path])
        yield _Call(paths, scans, scan_options, table_path, output, temporary)


def _write_features(subjects: Any, directory: Path) -> Any:
    """Write a table of features, or connectivity matrices, to files, whose readers validate and align them."""
    if hasattr(subjects, "to_csv"):
        return arguments.to_path(subjects, directory / "features")
    if isinstance(subjects, np.ndarray) and subjects.ndim == 2:
        raise InputError("Give a table of features as a DataFrame, with one row per subject.")
    if arguments.is_path(subjects) or not isinstance(subjects, Iterable):
        return subjects
    if isinstance(subjects, Mapping):
        matrices = dict(subjects)
    else:
        subjects = list(subjects)
        matrices = {f"scan-{number}": data for number, data in enumerate(subjects, 1)}
    if not (matrices and all(map(_is_symmetric, matrices.values()))):
        return subjects
    (directory := directory / "matrices").mkdir()
    for name, matrix in matrices.items():
        path = directory / f"{quote(str(name), safe=' ')}.npy"
        arguments.to_path(matrix, path) if hasattr(matrix, "to_csv") else np.save(path, matrix)
    return directory


def _is_symmetric(data: Any) -> bool:
    if getattr(data, "ndim", 0) != 2 or data.shape[0] != data.shape[1]:
        return False
    return np.allclose(data, np.asarray(data).T, atol=1e-5, equal_nan=True)


def _to_names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@_document_common_parameters
def compare_algorithms(
    scans: Any,
    algorithms: str | Sequence[str] = (),
    *,
    preset: str = "default",
    parameters: Mapping[str, Any] | None = None,
    n_surrogates: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    output_directory: PathLike | None = None,
    overwrite: bool = False,
    **scan_options: Any,
) -> ComparisonResult:
    """Run several algorithms on the same scans and compare them, as `boldtile compare` does.

    Parameters
    ----------
    scans : path, Scan, array of shape (n_regions, n_volumes), a list of them, or a dict of scans by name
        A path may be a file, a directory or a zip. An unreadable file is left out, with a note.
    algorithms : list of str, optional
        Names such as "ccc" or "ward-time". The default is the 2022 study's algorithms and "episodes"; if a scan has
        events, also "activations" and the algorithms that find states.
    preset : {"default", "study", "sweep"}, default="default"
        The starting values of the parameters.
    parameters : dict, optional
        Values by "ALGORITHM.KEY", or by "KEY" for every algorithm that has it. A list of values is swept.
    n_surrogates : int, optional
        Per scan and null model; 0 skips the tests. The default is 99, or 19 for five scans or more.
    {common}

    Returns
    -------
    ComparisonResult
    """
    values, seed = arguments.to_builtin(parameters), arguments.to_seed(random_state)
    with _prepare_call(scans, None, scan_options, n_jobs, output_directory, overwrite) as call:
        plan = make_plan(_to_names(algorithms), preset, values, seed, arguments.to_builtin(n_surrogates))
        if call.paths:
            compare_workflow.compare_files(call.paths, call.options, plan, call.output)
        else:
            compare_workflow.run_comparison([(Subject(name), scan) for name, scan in call.scans], plan, call.output)
    return ComparisonResult(call.output.directory, call.temporary_output)


@_document_common_parameters
def analyse_group(
    scans: Any,
    participants: Any = None,
    *,
    predict: str | None = None,
    scores: str | Sequence[str] = (),
    covariates: str | Sequence[str] = (),
    hold_out: str | None = None,
    algorithm: str = GroupSettings.algorithm,
    preset: str = "default",
    parameters: Mapping[str, Any] | None = None,
    n_surrogates: int = GroupSettings.surrogates,
    random_state: Any = 0,
    n_jobs: int | None = None,
    output_directory: PathLike | None = None,
    overwrite: bool = False,
    **scan_options: Any,
) -> GroupResult:
    """Find the modules that recur across scans, as `boldtile group` does.

    Parameters
    ----------
    scans : path, list of paths, Scans or arrays of shape (n_regions, n_volumes), or a dict of scans by name
        At least three. Regions are aligned by name.
    participants : path or DataFrame, optional
        One row per subject, with an id that occurs in the names of that subject's scans.
    predict : str, optional
        A column with two groups, to classify with cross-validation.
    scores : list of str, optional
        Columns to relate the modules to.
    covariates : list of str, optional
        Columns to adjust for.
    hold_out : str, optional
        A column, such as the site, whose levels are the cross-validation folds.
    algorithm : str, default="episodes"
        How each scan is searched.
    preset : {"default", "study"}, default="default"
        The starting values of the parameters.
    parameters : dict, optional
        The `--set` values, of the algorithm and of the module search.
    n_surrogates : int, default=19
        Per scan; 0 skips the tests.
    {common}

    Returns
    -------
    GroupResult
    """
    values, seed = arguments.to_builtin(parameters or {}), arguments.to_seed(random_state)
    columns = predict, _to_names(scores), _to_names(covariates), hold_out
    settings = GroupSettings(algorithm, preset, values, seed, arguments.to_builtin(n_surrogates), *columns)
    with _prepare_call(scans, participants, scan_options, n_jobs, output_directory, overwrite) as call:
        if call.paths:
            group_workflow.analyse_files(call.paths, call.options, settings, call.table_path, call.output)
        else:
            inputs = group_workflow.GroupInputs(call.scans, call.read_participants())
            group_workflow.ANALYSIS.run(lambda: inputs, settings.resolve_defaults(), call.output)
    return GroupResult(call.output.directory, call.temporary_output)


@_document_common_parameters
def analyse_cohort(
    subjects: Any,
    participants: Any = None,
    *,
    controls: str | None = None,
    score: str | None = None,
    preset: str = "default",
    parameters: Mapping[str, Any] | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    output_directory: PathLike | None = None,
    overwrite: bool = False,
    **scan_options: Any,
) -> CohortResult:
    """Test for subtypes, and co-cluster subjects and connections, as `boldtile cohort` does.

    Parameters
    ----------
    subjects : path, list of paths, Scans or arrays, dict of Scans or arrays by name, or DataFrame
        An array is a time series of shape (n_regions, n_volumes) or, if symmetric, a connectivity matrix.
        A DataFrame has one row of features per subject.
    participants : path or DataFrame, optional
        One row per subject, with an id that occurs in the subject's name.
    controls : str, optional
        "COLUMN=VALUE". Controls define the scale of the features, and are not clustered.
    score : str, optional
        A column to relate the clusters to.
    preset : {"default", "study"}, default="default"
        The starting values of the parameters.
    parameters : dict, optional
        The `--set` values, such as `{"subject_clusters": 3}`.
    {common}

    Returns
    -------
    CohortResult
    """
    values, seed = arguments.to_builtin(parameters or {}), arguments.to_seed(random_state)
    settings = CohortSettings(preset, values, seed, controls, score).resolve_defaults()
    with tempfile.TemporaryDirectory(prefix="boldtile-") as scratch:
        subjects = _write_features(subjects, Path(scratch))
        with _prepare_call(subjects, participants, scan_options, n_jobs, output_directory, overwrite) as call:
            if call.paths:
                cohort_workflow.analyse_files(call.paths, call.options, settings, call.table_path, call.output)
            else:
                connectomes = ((name, connectivity.from_scan(scan, name)) for name, scan in call.scans)
                table = call.read_participants()
                cohort = join_participants(connectivity.assemble_cohort("scans", connectomes), table, settings)
                cohort_workflow.ANALYSIS.run(lambda: cohort, settings, call.output)
    return CohortResult(call.output.directory, call.temporary_output)
