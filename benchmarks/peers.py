"""Third-party programs, timed on one thread. All are optional, and the product needs none.

R is `$BOLDTILE_RSCRIPT`, or `Rscript` on PATH. pyfim is imported as `fim`, so PYTHONPATH can point to it.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.unit import measure_cpu_seconds, measure_time_unit
from boldtile.engine.core.model import Biclusters

REPEAT_BELOW_SECONDS = 1.0
"""A call that is faster than this is timed three more times, and the median is reported."""

R_PREAMBLE = """
if (!suppressMessages(require({package}, quietly = TRUE))) quit(status = 3)
x <- matrix(readBin("matrix", "double", {rows} * {columns}), {rows}, byrow = TRUE)
"""
R_TIMING = """
once <- function(seed) {{
  set.seed(seed)
  spent <- system.time(count <- {{ {call} }})
  c(spent[["user.self"]] + spent[["sys.self"]], count)
}}
runs <- rbind(once(1))
if (runs[1, 1] < {quick}) runs <- rbind(once(1), once(2), once(3))
cat("\\n", median(runs[, 1]), runs[1, 2])
"""
R_MEMBERS = """
for (seed in 1:{seeds}) {{
  set.seed(seed)
  found <- {{ {call} }}
  for (k in seq_len(ncol(found[[1]]))) {{
    cat("\\nmember", seed, which(found[[1]][, k]) - 1, "|", which(found[[2]][, k]) - 1, "\\n")
  }}
}}
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    """CPU time."""
    count: int | None = None
    """The number of biclusters returned."""
    finished: bool = True
    """False if the program was stopped, so that `seconds` is a lower bound."""


@dataclass(frozen=True)
class Peer:
    name: str
    measure: Callable[[NDArray[np.float64]], Measurement | None]
    """Takes a regions x volumes matrix. Returns None if the program is not installed."""


def time_call(function: Callable[[], int]) -> Measurement:
    """Time a call that returns a count."""
    start = time.process_time()
    count = function()
    elapsed = time.process_time() - start
    return Measurement(measure_cpu_seconds(function) if elapsed < REPEAT_BELOW_SECONDS else elapsed, count)


def _run_r(package: str, script: str, data: NDArray[np.float64], timeout: int) -> str | None:
    """Return the stdout of `script`, run with `data` as `x`, or None if R or `package` is not installed."""
    program = os.environ.get("BOLDTILE_RSCRIPT") or shutil.which("Rscript")
    if program is None:
        return None
    with tempfile.TemporaryDirectory() as directory:
        data.tofile(Path(directory, "matrix"))
        preamble = R_PREAMBLE.format(package=package, rows=len(data), columns=data.shape[1])
        Path(directory, "peer.R").write_text(preamble + script)
        command = ["sh", "-c", f'ulimit -t {timeout + 2}; exec "$0" peer.R', program]  # 2 s for R to start
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if process.returncode == 3:
        return None
    if process.returncode < 0:
        raise TimeoutError(f"R {package} was stopped at its limit of {timeout} CPU seconds.")
    if process.returncode:
        raise RuntimeError(f"R {package} failed: {process.stderr}")
    return process.stdout


def make_r_peer(package: str, call: str, timeout: int = 120) -> Peer:
    """`call` is R code that searches the matrix `x` and evaluates to a count. `timeout` is in CPU seconds."""

    def measure(data: NDArray[np.float64]) -> Measurement | None:
        try:
            stdout = _run_r(package, R_TIMING.format(call=call, quick=REPEAT_BELOW_SECONDS), data, timeout)
        except TimeoutError:
            return Measurement(timeout, finished=False)
        if stdout is None:
            return None
        seconds, count = stdout.split()[-2:]
        return Measurement(float(seconds), int(float(count)))

    return Peer(f"R {package}", measure)


def run_r_biclustering(package: str, call: str, data: NDArray[np.float64], seeds: int) -> list[Biclusters] | None:
    """Return R's biclusters by seed. `call` evaluates to two logical matrices: rows and columns x biclusters."""
    stdout = _run_r(package, R_MEMBERS.format(call=call, seeds=seeds), data, timeout=60 * seeds)
    if stdout is None:
        return None
    runs: list[tuple[list, list]] = [([], []) for _ in range(seeds)]
    for seed, rows, columns in re.findall(r"^member (\d+) (.*)\|(.*)$", stdout, re.MULTILINE):
        for members, text in zip(runs[int(seed) - 1], (rows, columns), strict=True):
            members.append([int(index) for index in text.split()])
    return [Biclusters.from_lists(*run) for run in runs]


def make_python_peer(name: str, module: str, prepare: Callable[[NDArray[np.float64]], Callable[[], int]]) -> Peer:
    """`prepare` imports `module`, and returns the call to time, which returns a count."""
    return Peer(name, lambda data: time_call(prepare(data)) if importlib.util.find_spec(module) else None)


def make_recorded_peer(name: str, units: float, finished: bool = True) -> Peer:
    """Return a peer that no registry provides, with its time on this input in U as recorded on another machine."""
    return Peer(f"{name} (recorded)", lambda _: Measurement(units * measure_time_unit(), finished=finished))
