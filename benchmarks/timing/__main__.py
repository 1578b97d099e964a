"""Time every feature on a small input and on one ten times the typical size, with peak memory."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing.commands import benchmark_commands, time_command
from benchmarks.timing.files import SIZES, write_inputs
from benchmarks.timing.measure import Measurement
from benchmarks.timing.pages import benchmark_pages
from benchmarks.unit import measure_time_unit
from tests.support.harness import BOLDTILE
from tests.support.inputs import SHARED

PARTS = {"commands": benchmark_commands, "pages": benchmark_pages}


def benchmark_study(directory: Path) -> Iterator[tuple[str, Measurement]]:
    (directory / "study").symlink_to(SHARED / "data/study")
    simulated = " ".join(sorted(f"study/simulated/{path.name}" for path in directory.glob("study/simulated/*_0*.csv")))
    line = "run study/real/sub1.csv --algorithm ccc --surrogates 0 --out ccc"
    yield "`run` CCC on sub1", time_command(line, directory)
    for name, scans in (("simulated", simulated), ("real", "study/real")):
        line = f"compare {scans} --preset study --surrogates 0 --out {name}"
        yield f"`compare` the 14 {name} scans", time_command(line, directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "study"], default=[*PARTS, "study"])
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    arguments, rows = parser.parse_args(), dict[str, list[str]]()
    subprocess.run([*BOLDTILE, "prepare"], check=True)

    def record_measurements(measurements: Iterator[tuple[str, Measurement]]) -> None:
        for name, measurement in measurements:
            print(f"{name}: {measurement}", file=sys.stderr, flush=True)
            rows.setdefault(name, []).append(str(measurement))

    for size in arguments.sizes if set(arguments.parts) & set(PARTS) else ():
        with tempfile.TemporaryDirectory() as directory:
            write_inputs(Path(directory), SIZES[size])
            for part in (PARTS[name] for name in arguments.parts if name in PARTS):
                record_measurements(part(Path(directory)))
    if "study" in arguments.parts and (SHARED / "data/study").is_dir():
        with tempfile.TemporaryDirectory() as directory:
            record_measurements(benchmark_study(Path(directory)))
    print(f"U = {measure_time_unit():.3f} s\n\n| | {' | '.join(arguments.sizes)} |")
    print(*(f"| {name} | {' | '.join(cells)} |" for name, cells in rows.items()), sep="\n")


if __name__ == "__main__":
    main()
