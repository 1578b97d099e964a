"""Time each command as a whole process."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.timing.measure import Measurement, measure_action
from boldtile.engine import algorithms
from tests.support.harness import BOLDTILE

COMPARED_ALGORITHMS = ("episodes", "ccc", "isa", "ward")


def time_command(line: str, directory: Path) -> Measurement:
    def run_command() -> None:
        subprocess.run([*BOLDTILE, *line.split()], cwd=directory, check=True, stdout=subprocess.DEVNULL)

    return measure_action(run_command, psutil.Process().children)


def benchmark_commands(directory: Path) -> Iterator[tuple[str, Measurement]]:
    subjects, names = "subjects --participants subjects.tsv", ",".join(COMPARED_ALGORITHMS)
    lines = {
        "`--help`": "--help",
        "`extract` an image": "extract bold.nii.gz --out extracted.tsv",
        "`run`, all defaults": "run table.tsv --out run",
        **{
            f"`run` {name}, no surrogates": f"run table.tsv --algorithm {name} --surrogates 0 --out {name}"
            for name in algorithms.list_names()
        },
        "`score`": "score table.tsv run/result.json --out score",
        "`report`": "report run --out report.html",
        "`replay` of the CCC run": "replay ccc --out replay",
        "`compare` five, no surrogates": f"compare scans --algorithms {names} --surrogates 0 --out compare",
        "`group` and classify, no surrogates": f"group {subjects} --predict group --surrogates 0 --out group",
        "`cohort`": f"cohort {subjects} --score score --out cohort",
    }
    for name, line in lines.items():
        yield name, time_command(line, directory)
