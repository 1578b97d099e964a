"""Time and memory of `boldtile group`, from files to modules and a cross-validated AUC, without surrogates.

    python -m benchmarks.group_speed [cohort] [100] [1000]

A number selects a planted group of that many scans, half of them cases.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.groups import COHORT_SCANS, COHORT_TABLE, make_planted_group
from benchmarks.unit import measure_time_unit
from tests.support.harness import BOLDTILE


def measure_command(title: str, scans: Path, table: Path, count: int) -> None:
    with tempfile.TemporaryDirectory() as output_directory:
        options = ["--participants", table, "--predict", "group", "--surrogates", 0, "--out", output_directory]
        start = time.perf_counter()
        process = subprocess.Popen([*BOLDTILE, "group", scans, *map(str, options)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if status:
        sys.exit(f"{title}: the command failed")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    cpu_text = f"{cpu:.1f} s CPU ({cpu / measure_time_unit():.0f} U; {1000 * cpu / count:.0f} ms a scan)"
    print(f"{title}: {wall:.1f} s wall, {cpu_text}, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or ("cohort", "100", "1000"):
        if case == "cohort":
            measure_command("The cohort's 150 scans", COHORT_SCANS, COHORT_TABLE, 150)
        else:
            with make_planted_group(int(case) // 2, int(case) - int(case) // 2, 0) as directory:
                measure_command(f"{case} planted scans", directory / "scans", directory / "participants.tsv", int(case))
