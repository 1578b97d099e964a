"""Compare the results of the study preset with the summaries of the reference programs.

    python -m benchmarks.agreement [NAME...] [--input INPUT] [--rerun SEEDS]

Each cell is boldtile / peer, as means over seeds. `!` marks a statistic that differs from the peer's by over 25%, or
a recovery of planted blocks more than 0.05 below the peer's. The exit status is 1 if a recovery is marked.

The summaries cover few seeds. `--rerun SEEDS` runs both R and boldtile on SEEDS seeds.
"""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from benchmarks.cases import Agreement, collect_cases, load_input_matrix, load_planted, make_search_function
from benchmarks.peers import run_r_biclustering
from boldtile.engine.core.model import Biclusters
from boldtile.engine.evaluation.matching import compute_recovery
from boldtile.engine.evaluation.metrics import compute_metrics
from tests.support.inputs import SHARED

STATISTICS = ("kept", "median_rows", "median_cols", "median_VE", "recovery")
TOLERANCE = 0.25
RECOVERY_TOLERANCE = 0.05

Summary = dict[str, float]


def _average_summaries(summaries: Iterable[Summary]) -> Summary:
    """Return the mean of each statistic over the runs that have it."""
    values = defaultdict(list)
    for summary in summaries:
        for name, value in summary.items():
            values[name].append(value)
    return {name: float(np.mean(samples)) for name, samples in values.items()}


def read_peer_summaries(case: Agreement) -> dict[str, Summary]:
    """Return the peer's mean summary for each input name."""
    runs = defaultdict(list)
    with (SHARED / "reference/summaries.tsv").open() as file:
        for line in csv.DictReader(file, delimiter="\t"):
            if (line["algorithm"], line["parameters"]) == (case.peer_algorithm, case.peer_parameters):
                name = line["input"].split()[0].split("/")[-1].lower()
                runs[name].append({key: float(line[key]) for key in STATISTICS if line[key]})
    if not runs:
        raise LookupError(f"The reference has no {case.peer_algorithm} with {case.peer_parameters}.")
    return {name: _average_summaries(summaries) for name, summaries in runs.items()}


def _summarise(biclusters: Biclusters, input_name: str) -> Summary:
    summary = {"kept": float(len(biclusters))}
    if len(biclusters):
        summary["median_rows"] = float(np.median(biclusters.n_rows))
        summary["median_cols"] = float(np.median(biclusters.n_columns))
        summary["median_VE"] = float(np.nanmedian(compute_metrics(load_input_matrix(input_name), biclusters)["ve"]))
    if input_name.startswith("planted"):
        summary["recovery"] = compute_recovery(biclusters, load_planted(input_name)[1])
    return summary


def compute_summary(case: Agreement, input_name: str) -> Summary:
    search = make_search_function(case.algorithm, load_input_matrix(input_name), case.values)
    return _average_summaries(_summarise(search(seed), input_name) for seed in range(case.seeds))


def rerun_peer(case: Agreement, input_name: str) -> Summary:
    runs = run_r_biclustering(*case.r_call, load_input_matrix(input_name), case.seeds) if case.r_call else None
    if runs is None:
        sys.exit("--rerun needs R with biclust and isa2: see docs/peers.md.")
    return _average_summaries(_summarise(run.take((run.n_rows > 1) & (run.n_columns > 1)), input_name) for run in runs)


def find_discrepancies(actual: Summary, expected: Summary) -> list[str]:
    """Return the names of the statistics that are outside the tolerance around `expected`."""

    def is_discrepant(name: str) -> bool:
        if name == "recovery":
            return actual[name] < expected[name] - RECOVERY_TOLERANCE
        return abs(actual[name] - expected[name]) > TOLERANCE * expected[name] + 1e-9

    return [name for name in STATISTICS if name in actual and name in expected and is_discrepant(name)]


def _format_cell(name: str, actual: Summary, expected: Summary) -> str:
    digits = 2 if name in ("median_VE", "recovery") else 1
    pair = [f"{summary[name]:.{digits}f}" if name in summary else "-" for summary in (actual, expected)]
    return "" if pair == ["-", "-"] else " / ".join(pair) + " !" * (name in find_discrepancies(actual, expected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="algorithms; all if none is given")
    parser.add_argument("--input", help="only this input, such as first or sub1")
    parser.add_argument("--rerun", type=int, metavar="SEEDS")
    arguments = parser.parse_args()
    cases = [case for case in collect_cases("AGREEMENTS") if case.algorithm in (arguments.names or [case.algorithm])]
    if arguments.rerun:
        cases = [replace(case, seeds=arguments.rerun) for case in cases if case.r_call]
    print("| algorithm | input | count | regions | volumes | VE | recovery |\n|---|---|---|---|---|---|---|")
    recovered = True
    for case in cases:
        title = " ".join([case.algorithm, *(f"{name}={value}" for name, value in case.values.items())])
        for input_name, recorded in read_peer_summaries(case).items():
            if arguments.input not in (None, input_name):
                continue
            expected = rerun_peer(case, input_name) if arguments.rerun else recorded
            actual = compute_summary(case, input_name)
            recovered &= "recovery" not in find_discrepancies(actual, expected)
            cells = " | ".join(_format_cell(name, actual, expected) for name in STATISTICS)
            print(f"| {title} | {input_name} | {cells} |", flush=True)
    sys.exit(0 if recovered else 1)


if __name__ == "__main__":
    main()
