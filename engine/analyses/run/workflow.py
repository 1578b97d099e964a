"""Analyses of one scan: `boldtile extract`, `run` and `score`."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.common.execution import Analysis, AnalysisContext, OutputOptions
from boldtile.engine.analyses.common.pipeline import RunSettings, load_settings
from boldtile.engine.analyses.output.contents import check_output_file
from boldtile.engine.analyses.output.transaction import OutputTransaction
from boldtile.engine.core.jit import Stopwatch
from boldtile.engine.core.model import Biclusters, Result, Scan
from boldtile.engine.core.parallel import Progress
from boldtile.engine.evaluation.task.design import check_contrasts
from boldtile.engine.evaluation.task.expressions import check_expressions
from boldtile.engine.export.result_document import make_result_document
from boldtile.engine.io.bicluster_json import read_biclusters
from boldtile.engine.io.loading import read_scan
from boldtile.engine.io.options import ScanOptions
from boldtile.engine.storage import atomic_files, serialization


def extract_series(paths: Sequence[Path], options: ScanOptions, output_path: Path, progress: Progress) -> Scan:
    """Write a table with one column per region and one row per volume; censored volumes are `n/a`."""
    check_output_file(output_path, paths)
    scan = read_scan(paths, options, progress)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    rows = np.where(scan.censored, np.nan, scan.data).T.tolist()
    atomic_files.write_bytes(output_path, atomic_files.to_tsv(scan.names, rows))
    return scan


def _stage_inputs(scan: Scan, settings: RunSettings, directory: Path) -> tuple[Scan, Result | None]:
    serialization.save_scan(directory / "scan.npz", scan)
    record = asdict(settings.resolve_defaults())
    # Earlier versions lack these keys, and their records must still compare equal to those of the same analysis.
    for name in ("contrasts", "task_test"):
        if record[name] == getattr(RunSettings, name):
            del record[name]
    atomic_files.write_record(directory, "run", record)
    return scan, None


def _compute_results(
    staged: tuple[Scan, Result | None], settings: RunSettings, context: AnalysisContext
) -> Iterator[tuple[Scan, Result]]:
    """If `staged` has the result of an earlier search, only its significance is computed."""
    scan, result = staged
    if result is None:
        result = pipeline.run_search(scan, settings, context.progress)
        yield scan, (result := replace(result, seconds={"read": context.read_seconds} | result.seconds))
    for partial_result in pipeline.compute_significance(scan, settings, result, context.progress):
        yield scan, partial_result


def _write_document(output: tuple[Scan, Result], directory: Path) -> None:
    atomic_files.write_json(directory / "result.json", make_result_document(*output))


ANALYSIS = Analysis(
    "run",
    _stage_inputs,
    _compute_results,
    lambda output, directory: serialization.save_result(directory / "result.npz", output[1]),
    _write_document,
    lambda directory: (serialization.load_scan(directory / "scan.npz"), load_settings(directory)),
)


def run_files(
    paths: Sequence[Path], options: ScanOptions, settings: RunSettings, output: OutputOptions
) -> tuple[Scan, Result]:
    settings.resolve_parameters()  # invalid settings are rejected before the scan is read
    output = output._replace(input_paths=paths)
    return ANALYSIS.run(lambda: read_scan(paths, options, output.progress), settings, output)


def _hash_score_inputs(scan: Scan, biclusters: Biclusters, contrasts: Sequence[str]) -> str:
    members = (biclusters.row_offsets, biclusters.rows, biclusters.column_offsets, biclusters.columns)
    header: list[object] = [scan.name, scan.names, scan.tr, scan.censored, *members, biclusters.signs, biclusters.lags]
    header += [scan.events, scan.start_times, contrasts] if scan.events else []
    return hashlib.sha256(atomic_files.to_json(header) + scan.data.tobytes()).hexdigest()


def score_biclusters(
    path: Path, options: ScanOptions, biclusters_path: Path, output: OutputOptions, contrasts: tuple[str, ...] = ()
) -> Result:
    """Compute the metrics of imported biclusters, in their order, and test them against the task.

    Their search is unknown, so they are not tested against surrogates.
    """
    check_expressions(contrasts)
    watch = Stopwatch()
    with OutputTransaction(output.directory, "score", output.overwrite, [path, biclusters_path]) as transaction:
        with watch.measure("read"):
            scan = read_scan([path], options, output.progress)
            biclusters = read_biclusters(biclusters_path, scan)
        check_contrasts(scan, contrasts)
        settings = {"inputs_sha256": _hash_score_inputs(scan, biclusters, contrasts)}
        atomic_files.write_record(transaction.staging_directory, "score", settings)
        transaction.check_same_analysis()
        with watch.measure("metrics"):
            biclusters = pipeline.measure_biclusters(scan, biclusters)
        result = Result("given", {}, 0, biclusters, len(biclusters), notes=scan.notes, seconds=watch.seconds)
        result = pipeline.add_task_statistics(scan, result, contrasts)
        _write_document((scan, result), transaction.staging_directory)
    return result
