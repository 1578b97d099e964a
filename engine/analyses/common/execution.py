"""Run an analysis into a directory. The command line, the server and the Python API all use this module."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from boldtile.engine.analyses.common import pipeline
from boldtile.engine.analyses.output.transaction import OutputTransaction
from boldtile.engine.core.errors import InputError, format_error_message
from boldtile.engine.core.jit import get_wall_time
from boldtile.engine.core.model import Result, Scan
from boldtile.engine.core.parallel import Progress, ignore_progress, map_in_threads
from boldtile.engine.storage import serialization

REFRESH_SECONDS = 0.4


class SearchRequest(NamedTuple):
    input_index: int
    """The scan's position among the inputs, counting those that were left out."""
    scan_path: Path
    settings: pipeline.RunSettings
    summarise: Callable[[Scan, Result, str | None], Any]
    """Reduces the result to what the analysis keeps. The last argument is the id of the stored run, if any."""
    needs_scores: bool = True


type SearchExecutor = Callable[[Sequence[SearchRequest]], Iterator[tuple[int, Any]]]
"""Yields, in any order, each request's index with its summary or with the InputError that explains its failure."""


def run_searches_in_threads(requests: Sequence[SearchRequest]) -> Iterator[tuple[int, Any]]:
    load_scan = lru_cache(maxsize=4)(serialization.load_scan)

    def run_request(request: SearchRequest) -> Any:
        try:
            scan = load_scan(request.scan_path)
            result = pipeline.run_pipeline(scan, request.settings, scores=request.needs_scores)
            return request.summarise(scan, result, None)
        except Exception as error:
            return InputError(format_error_message(error))

    return enumerate(map_in_threads(run_request, requests, ahead=len(requests)))


@dataclass
class AnalysisContext:
    directory: Path
    """It changes when the server publishes a draft as a workspace item."""
    progress: Progress = ignore_progress
    run_searches: SearchExecutor = run_searches_in_threads
    writes_partial_results: bool = False
    read_seconds: float = 0.0


@dataclass(frozen=True)
class Analysis[Inputs, Settings, Staged, Output]:
    kind: str
    """As in `record.json`."""
    stage_inputs: Callable[[Inputs, Settings, Path], Staged]
    """Validates the inputs, and writes them and the record to the directory."""
    compute_results: Callable[[Staged, Settings, AnalysisContext], Iterator[Output]]
    """Yields partial results, then the final one."""
    write_result: Callable[[Output, Path], None]
    write_exports: Callable[[Output, Path], None]
    """Writes the files that follow from the result. The server generates the same ones when they are downloaded."""
    read_inputs: Callable[[Path], tuple[Inputs, Settings]]

    def iterate_results(self, staged: Staged, settings: Settings, context: AnalysisContext) -> Iterator[Output]:
        """Yield each result that is written: the final one and, on request, partial ones for a fifth of the time."""
        due_time, is_written = -math.inf if context.writes_partial_results else math.inf, False
        for index, result in enumerate(self.compute_results(staged, settings, context)):
            if is_written := (start_time := time.monotonic()) >= due_time:
                self.write_result(result, context.directory)
                if index:  # the first result may be empty, so the second is never delayed
                    due_time = time.monotonic() + max(REFRESH_SECONDS, 4 * (time.monotonic() - start_time))
                yield result
        if not is_written:
            self.write_result(result, context.directory)
            yield result

    def run(self, read_inputs: Callable[[], Inputs], settings: Settings, output: OutputOptions) -> Output:
        """Write the complete result to `output.directory`, or leave it unchanged. It is checked before any reading."""
        with OutputTransaction(output.directory, self.kind, output.overwrite, output.input_paths) as transaction:
            start_time, inputs = get_wall_time(), read_inputs()
            context = AnalysisContext(transaction.staging_directory, output.progress)
            context.read_seconds = get_wall_time() - start_time
            staged = self.stage_inputs(inputs, settings, context.directory)
            transaction.check_same_analysis()
            (result,) = self.iterate_results(staged, settings, context)
            output.progress("Saving", None)
            self.write_exports(result, context.directory)
        return result


class OutputOptions(NamedTuple):
    directory: Path
    progress: Progress = ignore_progress
    overwrite: bool = False
    input_paths: Sequence[Path | None] = ()
    """Files that are read, and so must not be replaced."""
